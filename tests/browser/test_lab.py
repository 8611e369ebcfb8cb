"""The views in real JupyterLab. Each test also checks that the page raised nothing and stayed on its origin."""

import json
import re

from playwright.sync_api import expect

START = "%load_ext smlab\n%board test --seed 1"
PINGER = """%%agent pinger -n 2
@smlab.every(1)
def ping(self):
    self.send(f"pinger-{1 - self.index}")
    self.emit("pings", "sent", decay=smlab.exponential_decay(half_life=2))"""
CUSTOMER = """%%agent customer
async def run(self):
    for order in range(100):
        self.emit("orders", "open", 1.0, payload={"order": order}, decay=smlab.exponential_decay(half_life=20))
        await self.sleep(self.rng.expovariate(1.0))"""
COOK = """%%agent cook -n 3
@smlab.when("orders", "open", value=0.2)
async def cook(self, trigger):
    while claim := self.claim("orders", "open", lease=10):
        await self.sleep(2)
        self.post_result("meal", "Meal", claim.payload)
        claim.complete()"""
MARKUP = "<img src=x onerror='window.injected=1'>"


def shown_time(view):
    return float(view.get_attribute("data-time"))


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def scrub(view, t):
    view.get_by_role("slider", name="Time").fill(f"{t}")


def test_the_tour_opens_plays_and_survives_a_reload(open_lab):
    lab = open_lab()
    assert "01-tour" in lab.page.url
    lab.run_all()
    view = lab.view(0)
    for panel in ("flow", "timeline", "trails"):
        pictures, box = set(), view.locator(f".smlab-{panel}")
        lab.until(lambda box=box, pictures=pictures: pictures.add(lab.pixels(box)) or len(pictures) > 3)
    expect(view).to_contain_text("orders")

    button(view, "Pause").click()
    expect(button(view, "Play")).to_be_visible()
    now = lab.ask("board.now")
    lab.until(lambda: shown_time(view) == now)

    lab.reload()
    assert shown_time(lab.view(0)) == now
    button(view, "Play").click()
    lab.until(lambda: shown_time(view) > now)


def test_three_views_of_a_board_that_starts_empty_share_one_bar(open_lab):
    lab = open_lab(START, "%flow\n%trails\n%timeline\n%play\n%pause", PINGER)
    lab.run(0)
    lab.run(1)
    flow, trails, timeline = views = [lab.view(index) for index in range(3)]
    expect(flow.get_by_text("No agents yet")).to_be_visible()
    expect(trails.get_by_text("No pheromones yet")).to_be_visible()
    expect(timeline.get_by_text("No agents yet")).to_be_visible()
    expect(button(lab.page, "Play")).to_have_count(1)
    lab.run(2)
    expect(flow).to_contain_text("2 agents, 0 links")

    button(flow, "Step").press("Enter")
    expect(flow).to_contain_text("2 agents, 1 link")
    expect(flow).to_contain_text("t = 1.00 s")

    flow.get_by_role("combobox", name="Speed").select_option("25\N{MULTIPLICATION SIGN}")
    button(flow, "Play").click()
    lab.until(lambda: shown_time(flow) > 20)
    assert lab.ask("[board.playing, board.driver.speed]") == [True, 25]
    button(flow, "Pause").click()
    lab.until(lambda: not lab.ask("board.playing"))
    now = lab.ask("board.now")
    lab.until(lambda: shown_time(flow) == now)

    flow.get_by_role("slider", name="Time").press("Home")
    lab.until(lambda: [shown_time(lab.view(index)) for index in range(3)] == [0, 0, 0])
    button(flow, "Play").click()  # through the past, and on
    lab.until(lambda: shown_time(flow) > now)
    button(flow, "Pause").click()

    lab.ask("len(board.add(smlab.Agent, n=30))")
    button(timeline, "Later agents").click()
    expect(timeline).to_contain_text("25 to 32 of 32 agents")

    light = [lab.pixels(view) for view in views]
    lab.do("apputils:change-theme", theme="JupyterLab Dark")
    expect(flow).to_have_css("background-color", "rgb(17, 17, 17)")
    lab.until(lambda: all(lab.pixels(view) not in (old, "") for view, old in zip(views, light, strict=True)))


def test_the_first_five_minutes_and_every_control_of_the_dashboard(open_lab):
    start = "%load_ext smlab\n%board shop --seed 1 tables=4"
    lab = open_lab(start, CUSTOMER, COOK, "%advance 30\n%dashboard\n%play", "%why cook-2 --at 12")
    lab.run_all()
    expect(lab.page.locator(".jp-OutputArea").last).to_contain_text("cook-2 posted the result meal")
    view = lab.view(0)
    inspector, events = view.locator(".smlab-inspector"), view.locator(".smlab-events")
    lab.until(lambda: shown_time(view) > 30)
    button(lab.page, "Pause").click()
    expect(button(view, "Play")).to_be_visible()
    digest = lab.ask("board.digest()")

    scrub(view, 12)
    expect(view).to_have_attribute("data-time", "12")
    expect(events).to_contain_text(f"{lab.ask('len(board.events(until=12))')} events")
    expect(view.get_by_role("slider", name="tables")).to_be_disabled()
    button(view, "Inspect cook-2").press("Enter")
    expect(inspector).to_contain_text("a claim on orders")
    button(view.locator(".smlab-names"), "customer").click()
    expect(inspector).to_contain_text("customer emitted orders/open")

    claims = lab.ask("board.events('claim', 'cook-1', until=12).id.tolist()")
    events.get_by_role("searchbox").press_sequentially("claim cook-1")
    expect(events).to_contain_text(f"{len(claims)} of")
    events.locator("tbody tr").first.press("Enter")
    expect(inspector).to_contain_text(f"Event {claims[-1]}")
    button(inspector, "Go there").click()
    lab.until(lambda: shown_time(view) == lab.ask(f"board.runtime.log[{claims[-1]}].time"))
    inspector.get_by_role("button", name=re.compile("customer emitted")).last.click()
    expect(inspector).to_contain_text(f"Event {lab.ask(f'board.runtime.log[{claims[-1]}].cause')}")
    button(inspector, "Inspect nothing").click()
    expect(inspector).to_contain_text("click an agent")
    before = shown_time(view)
    button(view, "Back").click()
    lab.until(lambda: shown_time(view) < before)
    events.get_by_role("searchbox").fill("")
    button(events, "Older events").click()
    expect(button(events, "Newer events")).to_be_enabled()
    button(view, "Go to now").click()
    lab.until(lambda: shown_time(view) == lab.ask("board.now"))

    scrub(view, 12)
    expect(view).to_have_attribute("data-time", "12")
    button(view, "Fork here").click()
    expect(view.get_by_role("status")).to_contain_text("This is shop_fork1, a fork of shop at t = 12 s")
    view.get_by_role("slider", name="tables").press("ArrowRight")
    lab.until(lambda: lab.ask("board.params.current") == {"tables": 5})
    assert lab.ask("[board is shop_fork1, board.now, shop.digest()]") == [True, 12, digest]
    view.get_by_role("combobox", name="Board").select_option("shop")
    lab.until(lambda: lab.ask("board is shop"))

    saved = lab.page.evaluate("jupyterapp.shell.currentWidget.model.toJSON()")
    assert len(json.dumps(saved)) < 150_000


def test_an_error_in_play_is_shown_and_html_stays_text_in_the_views_and_the_export(open_lab, tmp_path):
    lab = open_lab(
        START,
        f"""import warnings
warnings.simplefilter("ignore")
MARKUP = {MARKUP!r}
class Fragile(smlab.Agent):
    async def run(self):
        self.emit(MARKUP, MARKUP, payload=MARKUP)
        self.measure(MARKUP, 1)
        await self.sleep(1)
        raise ValueError(MARKUP)
board = smlab.Board("</title>" + MARKUP, seed=1, params={{MARKUP: MARKUP}})
board.add(Fragile, name=MARKUP)""",
        "%board board --use\n%dashboard",
    )
    lab.run_all()
    view = lab.view(0)
    button(view, "Play").click()
    error = view.get_by_role("alert")
    expect(error).to_contain_text(f"ValueError: {MARKUP}")
    expect(error).to_contain_text("Cell In[2], line 9")
    expect(button(view, "Play")).to_be_visible()

    def check(page, view):
        for panel in ("trails", "timeline", "measures", "events", "params"):
            expect(view.locator(f".smlab-{panel}")).to_contain_text("<img src=x")
        seat = button(view, f"Inspect {MARKUP}")
        seat.hover()
        expect(view.get_by_role("tooltip")).to_have_text(f"{MARKUP}: error")
        seat.click()
        expect(view.locator(".smlab-inspector .smlab-title")).to_have_text(MARKUP)
        view.locator(".smlab-timeline .smlab-figure").hover(position={"x": 96, "y": 12})  # the emit at t = 0
        expect(page.locator(".bk-tooltip-content")).to_contain_text(f"emit {MARKUP}")
        page.mouse.down()
        page.mouse.up()
        expect(view.locator(".smlab-inspector .smlab-title")).to_contain_text("Event")
        assert page.locator("img[src=x]").count() == 0
        assert page.evaluate("window.injected") is None

    check(lab.page, view)
    with lab.page.expect_download() as download:
        button(view, "Export").click()
    download.value.save_as(tmp_path / "run.html")
    page = lab.page.context.new_page()
    page.on("pageerror", lambda error: lab.errors.append(error.stack))
    page.goto((tmp_path / "run.html").as_uri())
    exported = page.locator(".smlab-view")
    expect(exported).to_have_attribute("data-time", "1")
    check(page, exported)
    scrub(exported, 0.5)
    expect(exported.locator(".smlab-flow .smlab-legend")).to_contain_text("ok")
    expect(exported.locator(".smlab-events")).to_contain_text("3 events")
    button(exported, "Play").click()
    expect(exported).to_have_attribute("data-time", "1")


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


def test_the_launcher_starts_a_notebook_that_the_side_panel_follows(open_lab):
    lab = open_lab(START)
    page, panel = lab.page, lab.page.locator(".smlab-sidebar")
    page.get_by_role("tab", name="smlab board").click()
    expect(panel).to_contain_text("No board here yet")
    lab.run(0)
    expect(panel).to_contain_text("seed 1")

    lab.do("launcher:create")
    page.locator(".jp-LauncherCard", has_text="smlab notebook").click()
    expect(page.get_by_text("%dashboard")).to_be_visible()
    lab.wait_for_kernel()
    lab.run_all()
    expect(panel).to_contain_text("t = 20.00 s")
    panel.get_by_role("button", name="worker-1").click()
    expect(lab.view(0).locator(".smlab-inspector .smlab-title")).to_have_text("worker-1")
    button(panel, "Play").click()
    expect(panel).not_to_contain_text("t = 20.")
    button(panel, "Pause").click()
    lab.until(lambda: not lab.ask("board.playing"))
    button(lab.view(0), "Fork here").click()
    expect(panel).to_contain_text("lab_fork1")

    (folder := lab.server.folder / "empty").mkdir()
    lab.do("smlab:tutorials", cwd="empty")
    expect(page.get_by_role("heading", name="A tour of smlab").first).to_be_visible()
    expect(panel).to_contain_text("No board here yet")
    assert (folder / "smlab-notebooks" / "01-tour.ipynb").exists()
