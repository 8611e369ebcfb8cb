"""Play, pause, step and speed, with the clock and any error that stopped the board."""

from __future__ import annotations

import html
import math
import traceback

import ipywidgets

from smlab.board import Board
from smlab.views import assets
from smlab.views.pacing import Pacer
from smlab.views.scene import counted, require_board
from smlab.views.widgets import Panel

SPEEDS = (0.1, 0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 25.0, 100.0, math.inf)
_MAX_ERROR = 4_000  # characters


class Controls(Panel):
    """Drives a board, and follows it when a cell or another view does.

    With `follow=False` it changes only on `refresh()`, for a view that keeps it in step with a picture.
    """

    def __init__(self, board: Board, *, follow: bool = True) -> None:
        self._board = require_board(board)
        self._play = ipywidgets.Button(tooltip="Play or pause the board")
        self._step = ipywidgets.Button(description="Step", icon="step-forward", tooltip="Run one activity")
        self._speed = ipywidgets.Dropdown(description="Speed", tooltip="Simulated seconds a second")
        self._clock, self._error = ipywidgets.HTML(), ipywidgets.HTML()
        self._failure: tuple[BaseException | None, int] = (None, 0)  # and the board's step count at the time
        self._play_error: BaseException | None = None
        self._refreshing = False
        style = ipywidgets.HTML(f"<style>{assets.source('controls.css')}</style>", layout={"display": "none"})
        bar = ipywidgets.HBox([self._play, self._step, self._speed, self._clock])
        super().__init__([style, bar, self._error])
        self.add_class("smlab-controls")
        self.refresh()
        self._play.on_click(self._on_play)
        self._step.on_click(self._on_step)
        self._speed.observe(self._on_speed, "value")
        self._pacer = Pacer(board, self.refresh, rate=8) if follow else None

    def __repr__(self) -> str:
        board = self._board
        doing = f"playing at speed {board.driver.speed:g}" if board.playing else "paused"
        if (error := board.driver.play_error) is not None:
            doing = f"play stopped on {error!r}"
        return f"<Controls of board {board.name!r}: {doing}>"

    def close(self) -> None:
        if pacer := getattr(self, "_pacer", None):
            pacer.close()
        super().close()

    def refresh(self) -> None:
        """Show the board as it is. Only what has changed is sent."""
        board, speed = self._board, self._board.driver.speed
        with self._play.hold_sync():
            self._play.description, self._play.icon = ("Pause", "pause") if board.playing else ("Play", "play")
        if self._speed.value != speed:
            self._refreshing = True
            self._speed.options = [(_speed_label(each), each) for each in sorted({*SPEEDS, speed})]
            self._speed.value, self._refreshing = speed, False
        events = counted(len(board.runtime.log), "event")
        self._clock.value = f'<span class="smlab-clock">t = {_clock_label(board.now)} s</span> {events}'
        steps = board.runtime.scheduler.steps
        if board.driver.play_error is not self._play_error:
            self._play_error = board.driver.play_error
            self._report(self._play_error)
        elif self._failure[0] is not None and (board.playing or steps != self._failure[1]):
            self._report(None)

    def _report(self, error: BaseException | None) -> None:
        self._failure = error, self._board.runtime.scheduler.steps
        self._error.value = "" if error is None else _error_html(error)

    def _on_play(self, _: object) -> None:
        if self._board.playing:
            self._board.pause()
        else:
            self._board.play(self._board.driver.speed)
        self.refresh()

    def _on_step(self, _: object) -> None:
        self._board.pause()
        try:
            self._board.step()
        except Exception as error:  # a click has no cell to raise it in
            self._report(error)
        self.refresh()

    def _on_speed(self, change: dict[str, float]) -> None:
        if self._refreshing:
            return
        if self._board.playing:
            self._board.play(change["new"])
        else:
            self._board.driver.speed = change["new"]
            self._board.runtime.notify()


def _speed_label(speed: float) -> str:
    return "max" if speed == math.inf else f"{speed:g}\N{MULTIPLICATION SIGN}"


def _clock_label(now: float) -> str:
    return f"{now:.3g}" if 0 < now < 0.1 else f"{now:,.2f}"


def _error_html(error: BaseException) -> str:
    summary = " ".join(line.strip() for line in traceback.format_exception_only(error))[:_MAX_ERROR]
    frames = traceback.extract_tb(error.__traceback__)
    lines = traceback.format_list([frame for frame in frames if not frame.filename.startswith(str(assets.PACKAGE))])
    where = html.escape("".join(lines)[-_MAX_ERROR:])
    return f'<div class="smlab-error" role="alert"><b>Stopped.</b> {html.escape(summary)}<pre>{where}</pre></div>'
