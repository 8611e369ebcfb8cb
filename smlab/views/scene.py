"""What every scene shares: following a log a part at a time."""

from __future__ import annotations

import abc
import time
from typing import Generic, TypeVar

from smlab.board import Board
from smlab.core.errors import number

F = TypeVar("F")
_PART = 4_096  # events that are read between looks at the real clock
_BULK = 1 << 17  # and at once, where there is no hurry


class Scene(abc.ABC, Generic[F]):
    """Works out what to draw at a time, from the log alone. Going forward reads only the new events."""

    def __init__(self, board: Board) -> None:
        self.board, self._log = require_board(board), board.runtime.log
        self._restart()

    def at(self, t: float | None = None) -> F:
        """The frame after all events up to time `t`; by default, now."""
        t = self.board.now if t is None else number("t", t, 0, self.board.now)
        if t < self._time or self._torn:
            self._restart()
        stop = len(self._log) if t == self.board.now else self._log.between(None, t).stop
        while self._cursor < stop:
            self._read_to(min(stop, self._cursor + _BULK), t)
        return self._finish(t)

    def latest(self, seconds: float) -> F:
        """The latest frame that about this much real time is enough to reach."""
        if self._torn:
            self._restart()
        deadline, now, stop = time.perf_counter() + seconds, self.board.now, len(self._log)
        while self._cursor < stop:
            self._read_to(min(stop, self._cursor + _PART), now)
            if self._cursor < stop and time.perf_counter() >= deadline:
                return self._finish(self._log[self._cursor - 1].time)
        return self._finish(now)

    @property
    def behind(self) -> bool:
        """Whether the log has events that the last frame did not reach."""
        return self._cursor < len(self._log)

    def _restart(self) -> None:
        self._cursor, self._time, self._torn = 0, 0.0, False
        self._forget()

    def _read_to(self, stop: int, goal: float) -> None:
        self._torn = True  # stays set if an interrupt lands in between
        self._read(range(self._cursor, stop), goal)
        self._cursor, self._torn = stop, False

    def _finish(self, t: float) -> F:
        self._time, self._torn = t, True
        frame = self._frame(t)
        self._torn = False
        return frame

    @abc.abstractmethod
    def _forget(self) -> None:
        """Be as before the first event."""

    @abc.abstractmethod
    def _read(self, ids: range, goal: float) -> None:
        """Take in the next events, on the way to time `goal`."""

    @abc.abstractmethod
    def _frame(self, t: float) -> F:
        """What to draw, given the events read."""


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
