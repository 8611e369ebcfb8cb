"""What every scene shares: following a log a part at a time."""

from __future__ import annotations

import abc
import math
import time
from typing import Any, Generic, TypeVar

from smlab.board import Board
from smlab.core.errors import number

F = TypeVar("F")
_PART = 4_096  # events that are read between looks at the real clock
_BULK = 1 << 16  # and at once, where there is no hurry


class Scene(abc.ABC, Generic[F]):
    """Works out what to draw at a time, from the log alone. Each event is read once, whatever times are asked."""

    _cursor: int  # how many events have been read

    def __init__(self, board: Board) -> None:
        self.board, self._log = require_board(board), board.runtime.log
        self._restart()

    def at(self, t: float | None = None) -> F:
        """The frame after all events up to time `t`; by default, now."""
        t = self.board.now if t is None else number("t", t, 0, self.board.now)
        with self.board.runtime.lock:
            self.catch_up(math.inf, self._stop(t))
            return self.frame(t)

    def latest(self, seconds: float) -> F:
        """The latest frame that about this much real time is enough to reach."""
        return self.frame(self.catch_up(seconds))

    def frame(self, t: float) -> F:
        """The frame for time `t`, from what has been read so far."""
        self._torn = True
        frame = self._frame(t)
        self._torn = False
        return frame

    def catch_up(self, seconds: float, stop: int | None = None) -> float:
        """Read on for about this much real time at most, and give the board's time that was reached."""
        if self._torn:
            self._restart()
        deadline, stop = time.perf_counter() + seconds, len(self._log) if stop is None else stop
        while self._cursor < stop:
            ids = range(self._cursor, min(stop, self._cursor + (_PART if seconds < 0.02 else _BULK)))
            self._torn = True  # stays set if an interrupt lands in between
            self._read(ids)
            self._cursor, self._torn = ids.stop, False
            if self._cursor < stop and time.perf_counter() >= deadline:
                return self._log[self._cursor - 1].time
        return self.board.now

    def adjust(self, *args: Any, **options: Any) -> None:
        """Take a change from the panel's own controls."""
        raise TypeError(f"a {type(self).__name__} has nothing to adjust")

    @property
    def behind(self) -> bool:
        """Whether the log has events that have not been read."""
        return self._cursor < len(self._log)

    def _stop(self, t: float) -> int:
        """How many events there are up to time `t`."""
        return len(self._log) if t == self.board.now else self._log.between(None, t).stop

    def _restart(self) -> None:
        self._cursor, self._torn = 0, False
        self._forget()

    @abc.abstractmethod
    def _forget(self) -> None:
        """Be as before the first event."""

    @abc.abstractmethod
    def _read(self, ids: range) -> None:
        """Take in the next events."""

    @abc.abstractmethod
    def _frame(self, t: float) -> F:
        """What to draw at time `t`. Later events may have been read too."""


def require_board(board: object) -> Board:
    if not isinstance(board, Board):
        raise TypeError(f"board must be a Board, not {type(board).__name__}")
    return board


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "agent"), counted(1200, "agent")
    ('1 agent', '1,200 agents')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def round_up(value: float) -> float:
    """
    >>> round_up(60), round_up(13), round_up(0.7)
    (60.0, 15.0, 0.8)
    """
    unit = 10.0 ** math.floor(math.log10(value))
    step = next(step for step in (1, 1.5, 2, 3, 4, 6, 8, 10) if step * unit >= value * 0.999999)
    return float(f"{step * unit:g}")


def decimals(span: float) -> int:
    """Enough to place a time on an axis of this length."""
    return 4 - math.floor(math.log10(span))


def time_axis(t: float, span: float) -> tuple[float, float]:
    """The `span` seconds up to `t`. A young run fills a shorter axis from the left."""
    return max(0.0, t - span), max(t, min(span, 10.0))
