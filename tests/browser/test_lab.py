"""The views in real JupyterLab. Each test also checks that the page raised nothing and stayed on its origin."""

from playwright.sync_api import expect

START = "%load_ext smlab\n%board test --seed 1"
PINGER = """%%agent pinger -n 2
@smlab.every(1)
def ping(self):
    self.send(f"pinger-{1 - self.index}")
    self.emit("pings", "sent", decay=smlab.exponential_decay(half_life=2))"""


def shown_time(view):
    return float(view.get_attribute("data-time"))


def test_the_tour_opens_plays_and_survives_a_reload(open_lab):
    lab = open_lab()
    assert "01-tour" in lab.page.url
    lab.run_all()
    for index in (0, 1):
        view = lab.view(index)
        pictures = {lab.pixels(view)}
        lab.until(lambda view=view, pictures=pictures: pictures.add(lab.pixels(view)) or len(pictures) > 3)
    expect(lab.view(1)).to_contain_text("orders")

    lab.page.get_by_role("button", name="Pause").last.click()
    expect(lab.page.get_by_role("button", name="Pause")).to_have_count(0)
    now = lab.ask("board.now")
    lab.until(lambda: shown_time(lab.view(0)) == shown_time(lab.view(1)) == now)

    lab.reload()
    assert shown_time(lab.view(0)) == shown_time(lab.view(1)) == now
    lab.page.get_by_role("button", name="Play").last.click()
    lab.until(lambda: shown_time(lab.view(1)) > now)


def test_the_controls_drive_a_board_that_starts_empty(open_lab):
    lab = open_lab(START, "%flow\n%trails", PINGER)
    lab.run(0)
    lab.run(1)
    expect(lab.view(0).get_by_text("No agents yet")).to_be_visible()
    expect(lab.view(1).get_by_text("No pheromones yet")).to_be_visible()
    lab.run(2)
    flow, controls = lab.view(0), lab.page.locator(".smlab-controls")
    expect(flow).to_contain_text("2 agents, 0 links")

    controls.first.get_by_role("button", name="Step").press("Enter")
    expect(flow).to_contain_text("2 agents, 1 link")
    expect(controls.last).to_contain_text("t = 1.00 s")

    controls.first.get_by_role("combobox").select_option("25\N{MULTIPLICATION SIGN}")
    expect(controls.last.get_by_role("combobox")).to_have_value("25\N{MULTIPLICATION SIGN}")
    controls.last.get_by_role("button", name="Play").click()
    lab.until(lambda: shown_time(flow) > 20)
    assert lab.ask("[board.playing, board.driver.speed]") == [True, 25]
    controls.first.get_by_role("button", name="Pause").click()
    lab.until(lambda: not lab.ask("board.playing"))
    lab.until(lambda: shown_time(flow) == lab.ask("board.now"))

    light = lab.pixels(flow)
    lab.do("apputils:change-theme", theme="JupyterLab Dark")
    expect(flow).to_have_css("background-color", "rgb(17, 17, 17)")
    lab.until(lambda: lab.pixels(flow) not in (light, ""))


def test_an_error_in_play_is_shown_and_html_stays_text(open_lab):
    lab = open_lab(
        START,
        """import warnings
warnings.simplefilter("ignore")
MARKUP = "<img src=x onerror='window.injected=1'>"
class Fragile(smlab.Agent):
    async def run(self):
        self.emit(MARKUP, MARKUP, payload=MARKUP)
        await self.sleep(1)
        raise ValueError(MARKUP)
board.add(Fragile, name=MARKUP)""",
        "%flow",
        "%trails",
    )
    lab.run_all()
    lab.view(0)
    controls = lab.page.locator(".smlab-controls").first
    controls.get_by_role("button", name="Play").click()
    error = controls.get_by_role("alert")
    expect(error).to_contain_text("ValueError: <img src=x")
    expect(error).to_contain_text("raise ValueError(MARKUP)")
    expect(controls.get_by_role("button", name="Play")).to_be_visible()
    expect(lab.view(1).locator(".smlab-title")).to_contain_text("<img src=x")
    expect(lab.view(0).locator(".smlab-legend")).to_contain_text("error")

    figure = lab.view(0).locator(".smlab-figure")
    box = figure.bounding_box()
    tooltip = lab.page.locator(".bk-tooltip-content")
    figure.hover(position={"x": max(115, box["width"] / 2 - 400), "y": box["height"] / 2})  # the only agent's seat
    expect(tooltip).to_contain_text("<img src=x onerror='window.injected=1'>: error")
    assert lab.page.locator("img[src=x]").count() == 0
    assert lab.page.evaluate("window.injected") is None


def test_a_view_follows_a_run_that_blocks_its_own_cell(open_lab):
    blocking = """import pathlib
%trails
board.run(stop_when=lambda board: pathlib.Path("enough").exists())"""
    lab = open_lab(START, PINGER, blocking)
    lab.run(0)
    lab.run(1)
    lab.run(2, wait=False)
    view = lab.view(0)
    first = shown_time(view)
    lab.until(lambda: shown_time(view) > first)
    (lab.server.folder / "enough").touch()
    now = lab.ask("board.now")
    lab.until(lambda: shown_time(view) == now)
