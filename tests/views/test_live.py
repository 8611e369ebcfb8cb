import asyncio
import base64
import io
import json
import subprocess
import sys

import comm
import pytest
from PIL import Image, ImageColor

import smlab
from smlab import views
from smlab.views import palette
from smlab.views.focus import focus_of

PICTURED = [views.FlowView, views.TrailsView, views.TimelineView, views.MeasuresView, views.Dashboard]
MAKERS = [*PICTURED, views.EventsView, views.InspectorView, views.Controls]


class Chatter(smlab.Agent):
    async def run(self):
        while True:
            self.send(f"chatter-{self.rng.randrange(3)}")
            self.emit("news", "item", self.rng.random(), decay=smlab.exponential_decay(half_life=2))
            self.measure("mood", self.rng.random())
            await self.sleep(self.rng.random())


def busy_board():
    board = smlab.Board("town", seed=1)
    board.add(Chatter, n=3)
    return board


def shown(view, panel="bar"):
    """The frame that a page would get from the view's state."""
    return json.loads(bytes(view.get_state()["_frames"][panel]))


def click(view, action, value=None):
    view._handle_custom_msg({"action": action, "value": value}, [])


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


@pytest.fixture
def sent(monkeypatch):
    """The type of each message that widgets send."""
    messages = []
    monkeypatch.setattr(comm.DummyComm, "publish_msg", lambda self, kind, **parts: messages.append(kind))
    return messages


def test_watching_changes_nothing_ends_on_the_final_state_and_then_goes_quiet(sent):
    async def watch():
        board = busy_board()
        made = [make(board) for make in MAKERS]
        board.play(50)
        await until(lambda: shown(made[1], "trails")["time"] > 5)
        for action, value in (("seek", 2), ("select", "chatter-1"), ("select", 9), ("seek", None)):
            click(made[0], action, value)
        board.pause()
        board.run(until=3000)
        await until(lambda: all(shown(view, panel)["time"] == 3000 for view in made[:4] for panel in view.scenes))
        await until(lambda: not views_timers())
        assert shown(made[-1])["time"] == 3000
        assert sent
        sent.clear()
        await asyncio.sleep(0.3)
        assert sent == []
        for view in made:
            view.close()
        return board.digest()

    unwatched = busy_board()
    unwatched.run(until=3000)
    assert asyncio.run(watch()) == unwatched.digest()


def views_timers():
    """Those that are due in this very turn of the loop too, which have left `_scheduled` but have yet to run."""
    loop = asyncio.get_running_loop()
    return [timer for timer in (*loop._scheduled, *loop._ready) if not timer.cancelled() and "Pacer" in repr(timer)]


def test_a_run_on_another_thread_is_followed_to_its_end():
    async def watch():
        board = busy_board()
        view = views.FlowView(board)
        await asyncio.to_thread(board.run, 5000)
        await until(lambda: shown(view, "flow")["time"] == 5000)
        view.close()
        return board.digest()

    unwatched = busy_board()
    unwatched.run(5000)
    assert asyncio.run(watch()) == unwatched.digest()


@pytest.mark.parametrize("make", MAKERS)
def test_showing_again_leaks_no_comms_observers_or_timers(make, sent):
    async def rerun():
        board = busy_board()
        for _ in range(50 if make is views.Controls else 4):
            views.show(make(board), "cell")
            board.run(1)
            board.run(1)
        assert len(board.runtime.observers) == 1
        views.close_all()
        assert board.runtime.observers == focus_of(board).followers == []
        assert not views_timers()

    asyncio.run(rerun())
    assert sent.count("comm_open") == sent.count("comm_close") > 0


def test_a_fault_in_a_view_is_reported_and_spares_the_run(monkeypatch, capsys):
    board = busy_board()
    view = views.FlowView(board)
    monkeypatch.setattr(view.scene, "frame", lambda t: 1 / 0)
    board.run(100)
    assert board.now == 100
    assert "ZeroDivisionError" in capsys.readouterr().err
    view.close()


def test_an_error_in_a_step_is_shown_until_the_board_moves_on():
    class Fragile(smlab.Agent):
        async def run(self):
            raise ValueError("<b>bad</b>")

    board = smlab.Board(seed=1)
    board.add(Fragile)
    board.add(Chatter, n=3)
    controls = views.Controls(board)
    click(controls, "step")
    failure = shown(controls)["failure"]
    assert failure["summary"].startswith("ValueError: <b>bad</b> in agent 'fragile'")
    assert failure["trace"][-1][1] == 'raise ValueError("<b>bad</b>")'
    click(controls, "step")
    assert shown(controls)["failure"] is None
    controls.close()


def test_text_reprs_say_what_the_picture_shows():
    board = smlab.Board("town", seed=1)
    first, _ = board.add(smlab.Agent, n=2)
    first.send("agent-1")
    board.emit("news", "item", 0.5)
    made = [make(board) for make in (views.FlowView, views.TrailsView, views.Controls)]
    assert list(map(repr, made)) == [
        "FlowView of board 'town' at t=0: 2 agents, 1 link\n  agent-0 -> agent-1: 1",
        "TrailsView of board 'town' at t=0: 1 trail\n  news: 1 live, strongest 0.50",
        "<Controls of board 'town': paused>",
    ]
    for view in made:
        view.close()


@pytest.mark.parametrize("make", PICTURED)
def test_the_output_carries_a_small_picture_of_the_board(make):
    def blue_pixels(board):
        view = make(board)
        data, _ = view._repr_mimebundle_()
        view.close()
        assert "application/vnd.jupyter.widget-view+json" in data
        assert len(data["image/png"]) < 100_000
        colours = Image.open(io.BytesIO(base64.b64decode(data["image/png"]))).convert("RGB").getcolors()
        blue = ImageColor.getrgb(palette.BLUE)
        return sum(count for count, rgb in colours if max(abs(a - b) for a, b in zip(rgb, blue, strict=True)) < 30)

    board = busy_board()
    board.run(10)
    assert blue_pixels(board) > 300
    assert blue_pixels(smlab.Board()) == 0


def test_one_scrubber_moves_every_view_of_the_board_and_steps_through_the_past():
    board = busy_board()
    board.run(20)
    dashboard, events, other = views.Dashboard(board), views.EventsView(board), views.FlowView(busy_board())
    click(events, "seek", 7.5)
    assert {shown(dashboard, panel)["time"] for panel in ("bar", *dashboard.scenes)} == {7.5}
    assert shown(events)["events"] == len(smlab.at(board, 7.5).events())
    assert shown(other)["live"]
    times = board.events().time
    click(dashboard, "step")
    assert shown(events)["time"] == times[times > 7.5].min()
    click(dashboard, "back")
    assert shown(events)["time"] == times[times <= 7.5].max()
    board.run(5)
    assert (board.now, shown(events)["time"]) == (25, times[times <= 7.5].max())
    click(dashboard, "seek", None)
    assert shown(events)["time"] == 25
    for view in (dashboard, events, other):
        view.close()


def test_in_a_long_run_the_inspector_follows_once_the_scrubber_rests():
    async def scrub():
        board = busy_board()
        board.run(1500)
        view = views.Dashboard(board)
        click(view, "select", "chatter-0")
        click(view, "seek", 100)
        assert shown(view, "flow")["time"] == 100
        await until(lambda: shown(view, "inspector")["time"] == 100)
        await until(lambda: not views_timers())
        view.close()

    asyncio.run(scrub())


def test_sliders_are_journalled_and_a_fork_takes_the_views_with_it():
    class Reader(smlab.Agent):
        @smlab.every(1)
        def look(self):
            self.measure("rate", self.params["rate"])

    board = smlab.Board("shop", seed=1, params={"rate": 0.5, "cooks": 3, "open": True, "menu": [1]})
    board.add(Reader)
    board.run(2)
    view = views.Dashboard(board, ranges={"cooks": (1, 5)})
    assert [tuple(each.values()) for each in shown(view)["params"]] == [
        ("rate", "float", 0.5, 0, 1),
        ("cooks", "int", 3, 1, 5),
        ("open", "bool", True, 0, 0),
        ("menu", "other", "[1]", 0, 0),
    ]
    click(view, "param", {"name": "rate", "kind": "float", "value": 1})
    board.run(2)
    assert type(board.params["rate"]) is float
    assert smlab.fork(board).measures().value.tolist() == [0.5, 0.5, 1, 1]

    click(view, "seek", 1)
    assert shown(view)["params"][0]["value"] == 0.5
    click(view, "fork")
    assert (view.board.name, view.board.digest()) == ("shop_fork1", smlab.at(board, 1).digest())
    assert (shown(view)["boards"], shown(view)["live"]) == (["shop", "shop_fork1"], True)
    assert board.runtime.observers == []
    click(view, "switch", 0)
    assert (view.board, shown(view, "flow")["time"]) == (board, 4)
    view.close()


def test_a_loaded_file_is_scrubbed_like_the_run_that_it_came_from(tmp_path):
    board = busy_board()
    board.run(20)
    smlab.save(board, tmp_path / "run.smlab")
    live, loaded = views.Dashboard(board), views.Dashboard(smlab.load(tmp_path / "run.smlab"))
    for view in (live, loaded):
        click(view, "seek", 9)
        click(view, "select", "chatter-2")
    for panel in live.scenes:
        assert shown(loaded, panel) == shown(live, panel)
    assert (shown(loaded)["read_only"], shown(loaded)["forkable"]) == (True, False)
    click(loaded, "fork")
    assert "trust=True" in shown(loaded)["failure"]["summary"]
    live.close()
    loaded.close()


@pytest.mark.parametrize("make", MAKERS[:-1])
def test_each_panel_gives_a_bokeh_figure_that_needs_no_board(make):
    from bokeh.embed import json_item

    board = busy_board()
    board.register_scent("busy", smlab.count_gte("news", "item", 1))
    board.run(10)
    view = make(board)
    early, late = (json.dumps(json_item(view.figure(t))) for t in (0.01, None))
    view.close()
    assert len(late) != len(early)
    assert "chatter-" in late or "news" in late


def test_fields_and_graphs_give_figures_too_and_a_noisy_one_still_makes_a_small_picture():
    import networkx as nx
    import numpy as np

    board = smlab.Board(seed=1)
    field = smlab.space.add_field(board, "smell", (400, 300))
    smlab.space.add_graph(board, "roads", nx.path_graph("abc"))
    field.deposit(10, 290, 5)
    view = views.TrailsView(board, ["smell", "roads"])
    heatmap, web = view.figure().children
    [image] = heatmap.renderers[0].data_source.data["image"]
    assert np.unravel_index(image.argmax(), image.shape) == (290, 10)
    assert len(web.renderers[0].data_source.data["xs"]) == 2
    field.fill(np.random.default_rng(0).random((400, 300)))
    assert len(view.png()) <= 100_000
    view.close()


def test_a_busy_dashboard_adds_little_to_the_notebook():
    board = smlab.Board(seed=1)
    for index in range(40):
        board.add(Chatter, n=3, name="chatter" if index == 0 else f"crowd{index}")
    board.run(30)
    view = views.Dashboard(board)
    assert len(json.dumps(view._repr_mimebundle_())) < 150_000
    view.close()


def test_a_measure_that_diverges_is_still_drawn():
    board = smlab.Board(seed=1)
    for value in (5e-324, 1e308, -1e308):
        board.measure("error", value)
        view = views.MeasuresView(board)
        assert view.png().startswith(b"\x89PNG")
        view.close()


def test_bad_arguments_are_named_and_leave_nothing_open(sent):
    board = smlab.Board(seed=1, params={"rate": 1})
    with pytest.raises(KeyError, match="did you mean 'rate'"):
        views.Dashboard(board, ranges={"rat": (0, 1)})
    with pytest.raises(TypeError, match="must be a pair"):
        views.Dashboard(board, ranges={"rate": 3})
    with pytest.raises(KeyError, match="nobody"):
        views.InspectorView(board, "nobody")
    with pytest.raises(TypeError, match="board must be a Board"):
        views.TimelineView("shop")
    assert sent == board.runtime.observers == []


def test_importing_views_loads_no_heavy_library():
    heavy = "{'anywidget', 'bokeh', 'ipywidgets', 'numpy', 'pandas', 'PIL'}"
    code = f"import sys, smlab.views; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
