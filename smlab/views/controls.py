"""The control bar: what it shows of a board, and what its buttons do."""

from __future__ import annotations

import itertools
import math
import traceback
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from IPython.core.getipython import get_ipython

from smlab.board import Board
from smlab.core import journal
from smlab.history.wording import short
from smlab.views import assets
from smlab.views.focus import Focus
from smlab.views.scene import round_up

SPEEDS = (0.1, 0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 25.0, 100.0, math.inf)
_MAX_ERROR = 4_000  # characters
_MAX_PARAMS = 24
_BINS = 64  # of the scrubber's activity, at least

Ranges = Mapping[str, tuple[float, float]]


class Param(msgspec.Struct):
    name: str
    kind: str  # int, float, bool, str, or other, which cannot be edited
    value: Any
    low: float = 0
    high: float = 0


class Failure(msgspec.Struct):
    summary: str
    trace: list[tuple[str, str]]  # each place, and the line there


class BarFrame(msgspec.Struct):
    time: float  # on show
    now: float
    live: bool
    behind: bool  # the views have not yet read up to `now`
    playing: bool
    speed: str
    speeds: list[str]
    events: int  # up to `time`
    bin: float  # seconds
    activity: list[int]  # the events in each bin
    read_only: bool
    forkable: bool
    boards: list[str]
    board: int  # its place among them
    subject: str | int | None
    params: list[Param]
    failure: Failure | None
    notice: str


class Bar:
    """With `ranges`, which may be empty, it has a slider or a box for each param."""

    def __init__(self, focus: Focus, ranges: Ranges | None = None) -> None:
        self._focus, self._board, self._log = focus, focus.board, focus.board.runtime.log
        self._ranges = None if ranges is None else dict(ranges)
        self._before: dict[float, int] = {}  # how many events there are before each time

    def frame(self, t: float, behind: bool = False) -> BarFrame:
        focus, board, speed = self._focus, self._board, self._board.driver.speed
        live, (seconds, activity) = focus.time is None, self._activity()
        return BarFrame(
            time=t,
            now=board.now,
            live=live,
            behind=behind,
            playing=board.playing,
            speed=f"{speed:g}",
            speeds=[f"{each:g}" for each in sorted({*SPEEDS, speed})],
            events=len(self._log) if t == board.now else self._log.between(None, t).stop,
            bin=seconds,
            activity=activity,
            read_only=board.is_past,
            forkable=not board.is_past or board.origin is not None,
            boards=[each.name for each in focus.family],
            board=focus.family.index(board),
            subject=focus.subject,
            params=self._params(board.params.current if live else _params_at(board, t)),
            failure=self._failure(),
            notice=focus.notice,
        )

    def _activity(self) -> tuple[float, list[int]]:
        now, known = self._board.now, self._before
        seconds = 2.0 ** math.floor(math.log2(max(now / _BINS, 1e-12)))
        edges = [seconds * place for place in range(1, math.ceil(now / seconds))]
        self._before = {edge: known[edge] if edge in known else self._log.between(edge).start for edge in edges}
        totals = [0, *self._before.values(), len(self._log)]
        return seconds, [after - before for before, after in itertools.pairwise(totals)]

    def _params(self, values: Mapping[str, Any]) -> list[Param]:
        if self._ranges is None:
            return []
        params = []
        for name, value in list(values.items())[:_MAX_PARAMS]:
            if type(value) in (bool, str):
                params.append(Param(name, type(value).__name__, value))
            elif isinstance(value, int | float) and abs(value) < 2**53:
                low, high = self._ranges.setdefault(name, _range(value))
                low, high = self._ranges[name] = min(low, value), max(high, value)
                whole = all(isinstance(each, int) for each in (value, low, high))
                params.append(Param(name, "int" if whole else "float", float(value), float(low), float(high)))
            else:
                params.append(Param(name, "other", short(value)))
        return params

    def _failure(self) -> Failure | None:
        """An error stays on show until the board moves on."""
        focus, board = self._focus, self._board
        error, steps = board.driver.play_error, board.runtime.scheduler.steps
        if error is not None and error is not focus.reported:
            focus.failure, focus.reported = (error, steps), error
        if focus.failure is not None and (board.playing or focus.failure[1] != steps):
            focus.failure = None
        return focus.failure and _described(focus.failure[0])


def act(focus: Focus, action: str, value: Any = None) -> None:
    """Do what a control asks."""
    attempt(focus, lambda: _ACTIONS[action](focus, value))
    if action in ("play", "pause", "step", "speed", "param"):
        focus.changed()


def attempt(focus: Focus, deed: Callable[[], object]) -> None:
    """A click has no cell to raise or warn in, so that goes on the bar."""
    focus.notice = ""
    with warnings.catch_warnings(record=True) as caught:
        try:
            deed()
        except Exception as error:
            focus.failure = error, focus.board.runtime.scheduler.steps
            focus.changed()
    if caught:
        focus.notice = " ".join(str(warning.message) for warning in caught)
        focus.changed()


def _play(focus: Focus, _: None) -> None:
    focus.time = None
    focus.board.play(focus.board.driver.speed)


def _step(focus: Focus, _: None) -> None:
    """In the past, go to the next time at which anything happened."""
    board, log = focus.board, focus.board.runtime.log
    if focus.time is not None:
        following = log.between(None, focus.time).stop
        focus.time = log[following].time if following < len(log) and log[following].time < board.now else None
    elif not board.is_past:
        board.pause()
        focus.notice = "" if board.step() else "Nothing is left to do."


def _back(focus: Focus, _: None) -> None:
    log = focus.board.runtime.log
    earlier = log.between(focus.shown).start
    focus.seek(log[earlier - 1].time if earlier else 0.0)


def _speed(focus: Focus, speed: str) -> None:
    if focus.board.playing:
        focus.board.play(float(speed))
    else:
        focus.board.driver.speed = float(speed)


def _set_param(focus: Focus, change: dict[str, Any]) -> None:
    """JSON does not tell 2 from 2.0."""
    name, value = change["name"], change["value"]
    focus.board.set_params(**{name: float(value) if change["kind"] == "float" else value})


_ACTIONS: dict[str, Any] = {
    "play": _play,
    "pause": lambda focus, _: focus.board.pause(),
    "step": _step,
    "back": _back,
    "speed": _speed,
    "param": _set_param,
    "seek": lambda focus, t: focus.seek(None if t is None or t >= focus.board.now else t),
    "select": Focus.select,
    "fork": lambda focus, _: focus.fork(),
    "switch": lambda focus, place: focus.switch(focus.family[place]),
}


def _range(value: float) -> tuple[float, float]:
    """From zero to some times the value. A number that could be a probability stays one."""
    reach = 1.0 if isinstance(value, float) and abs(value) < 1 else round_up(4 * abs(value) or 10)
    reach = round_up(10 * abs(value)) if 0 < abs(value) < 0.05 else reach
    reach = math.ceil(reach) if isinstance(value, int) else reach
    return (0 if value >= 0 else -reach), reach


def _params_at(board: Board, t: float) -> dict[str, Any]:
    notes, values = board.runtime.journal.notes, {}
    for note in notes.select(notes.between(until=t), kind=[journal.PARAMS]):
        values.update(board.runtime.codec.thaw(note.blob))
    return values


def _described(error: BaseException) -> Failure:
    summary = " ".join(line.strip() for line in traceback.format_exception_only(error))[:_MAX_ERROR]
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(str(assets.PACKAGE))][-10:]
    return Failure(summary, [(f"{_place(each.filename)}, line {each.lineno}", each.line or "") for each in own])


def _place(filename: str) -> str:
    """A cell by its number, as IPython's tracebacks name it."""
    shell = get_ipython()
    named = shell.compile.format_code_name(filename) if shell else None
    return " ".join(named) if named else filename
