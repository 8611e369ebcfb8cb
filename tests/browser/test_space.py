from playwright.sync_api import expect

START = "%load_ext smlab\n%board --seed 1\nimport networkx as nx\nfrom smlab import space"
COLOUR = """(canvas, [across, down]) =>
  [...canvas.getContext("2d").getImageData(canvas.width * across, canvas.height * down, 1, 1).data]"""


def click(canvas, across, down):
    box = canvas.bounding_box()
    canvas.click(position={"x": box["width"] * across, "y": box["height"] * down})


def test_a_click_drops_food_which_shows_and_is_replayed(open_lab):
    fields = "for name in ('scent', '<b>food</b>'): food = space.add_field(board, name, (20, 10))"
    lab = open_lab(START, fields, "%trails")
    lab.run_all()
    view = lab.view(0)
    canvas = view.locator(".smlab-ground canvas")
    dark = canvas.evaluate(COLOUR, [0.775, 0.25])
    view.get_by_label("Click to drop").select_option("<b>food</b>")
    view.get_by_label("amount").fill("7")
    click(canvas, 0.775, 0.25)
    lab.until(lambda: canvas.evaluate(COLOUR, [0.775, 0.25]) != dark)
    assert canvas.evaluate(COLOUR, [0.775, 0.75]) == dark and view.locator("b").count() == 0
    assert lab.ask("[food.sample(15, 7), food.total, space.field(smlab.fork(board), food.name).total]") == [7, 7, 7]
    view.get_by_label("amount").fill("-1")
    click(canvas, 0.5, 0.5)
    expect(view).to_contain_text("Nothing was dropped: amount must be")


def test_a_swarm_moves_as_the_board_plays(open_lab):
    swarm = "%%swarm ant -n 50 compiled=False\ndef step(ant, world):\n"
    swarm += "    world.ink.move(ant, world.random(), world.random())\n    world.ink.deposit(ant.x, ant.y)"
    lab = open_lab(
        START,
        "ink = space.add_field(board, 'ink', 200, evaporation=0.1, wrap=True)",
        swarm,
        "%trails",
        "%play --speed 20",
    )
    lab.run_all()
    view, pictures = lab.view(0), set()
    expect(view).to_contain_text("200 × 200, 50 agents")  # noqa: RUF001
    lab.until(lambda: pictures.add(lab.pixels(view.locator(".smlab-ground"))) or len(pictures) > 3)


def test_a_click_strengthens_one_of_two_parallel_edges(open_lab):
    bridge = (
        "bridge = space.add_graph(board, 'b', nx.MultiGraph([(0, 1), (0, 1)]), positions={0: (0, 0), 1: (1, 0)})"
    )
    lab = open_lab(START, bridge, "%trails")
    lab.run_all()
    canvas = lab.view(0).locator(".smlab-ground canvas")
    box = canvas.bounding_box()
    above = 0.5 - 0.15 * (box["width"] - 48) / box["height"]
    click(canvas, 0.5, above)
    lab.until(lambda: canvas.evaluate(COLOUR, [0.5, above]) == [213, 94, 0, 255])
    assert canvas.evaluate(COLOUR, [0.5, 1 - above]) != [213, 94, 0, 255]
    assert lab.ask("bridge.values.tolist()") == [0, 1]
