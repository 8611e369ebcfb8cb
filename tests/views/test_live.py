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

MAKERS = [views.FlowView, views.TrailsView, views.Controls]


class Chatter(smlab.Agent):
    async def run(self):
        while True:
            self.send(f"chatter-{self.rng.randrange(3)}")
            self.emit("news", "item", self.rng.random(), decay=smlab.exponential_decay(half_life=2))
            await self.sleep(self.rng.random())


def busy_board():
    board = smlab.Board("town", seed=1)
    board.add(Chatter, n=3)
    return board


def shown(view):
    """The frame that a page would get from the view's state."""
    return json.loads(view.children[1].frame)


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
        flow, trails, controls = (make(board) for make in MAKERS)
        board.play(50)
        await until(lambda: shown(trails)["time"] > 5)
        board.pause()
        board.run(until=3000)
        await until(lambda: shown(flow)["time"] == shown(trails)["time"] == 3000)
        await until(lambda: not [timer for timer in asyncio.get_running_loop()._scheduled if _is_views(timer)])
        assert "3,000.00" in controls.children[1].children[-1].value
        assert sent
        sent.clear()
        await asyncio.sleep(0.3)
        assert sent == []
        for view in (flow, trails, controls):
            view.close()
        return board.digest()

    unwatched = busy_board()
    unwatched.run(until=3000)
    assert asyncio.run(watch()) == unwatched.digest()


def _is_views(timer):
    return not timer.cancelled() and "Pacer" in repr(timer)


def test_a_run_on_another_thread_is_followed_to_its_end():
    async def watch():
        board = busy_board()
        view = views.FlowView(board)
        await asyncio.to_thread(board.run, 5000)
        await until(lambda: shown(view)["time"] == 5000)
        view.close()
        return board.digest()

    unwatched = busy_board()
    unwatched.run(5000)
    assert asyncio.run(watch()) == unwatched.digest()


@pytest.mark.parametrize("make", MAKERS)
def test_showing_again_leaks_no_comms_observers_or_timers(make, sent):
    async def rerun():
        board = busy_board()
        for _ in range(12):
            views.show(make(board), "cell")
            board.run(1)
            board.run(1)
        assert len(board.runtime.observers) == 1
        views.close_all()
        assert board.runtime.observers == []
        assert not any(map(_is_views, asyncio.get_running_loop()._scheduled))

    asyncio.run(rerun())
    assert sent.count("comm_open") == sent.count("comm_close") > 0


def test_a_fault_in_a_view_is_reported_and_spares_the_run(monkeypatch, capsys):
    board = busy_board()
    view = views.FlowView(board)
    monkeypatch.setattr(view.scene, "latest", lambda seconds: 1 / 0)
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
    _, bar, error = controls.children
    bar.children[1].click()
    assert "ValueError: &lt;b&gt;bad&lt;/b&gt; in agent &#x27;fragile&#x27;" in error.value
    bar.children[1].click()
    assert error.value == ""
    controls.close()


def test_text_reprs_say_what_the_picture_shows():
    board = smlab.Board("town", seed=1)
    first, _ = board.add(smlab.Agent, n=2)
    first.send("agent-1")
    board.emit("news", "item", 0.5)
    made = [make(board) for make in MAKERS]
    assert list(map(repr, made)) == [
        "FlowView of board 'town' at t=0: 2 agents, 1 link\n  agent-0 -> agent-1: 1",
        "TrailsView of board 'town' at t=0: 1 trail\n  news: 1 live, strongest 0.50",
        "<Controls of board 'town': paused>",
    ]
    for view in made:
        view.close()


@pytest.mark.parametrize("make", MAKERS[:2])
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
    assert blue_pixels(board) > 500
    assert blue_pixels(smlab.Board()) == 0


def test_importing_views_loads_no_heavy_library():
    heavy = "{'anywidget', 'bokeh', 'ipywidgets', 'numpy', 'pandas', 'PIL'}"
    code = f"import sys, smlab.views; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
