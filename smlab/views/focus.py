"""What all the views of a board look at together: one time, and one agent or event."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Protocol
from weakref import WeakValueDictionary

from smlab.board import Board
from smlab.core.errors import whole
from smlab.history.past import moment
from smlab.history.searching import known_agent
from smlab.views.scene import require_board


class Follower(Protocol):
    def refocus(self, focus: Focus) -> None: ...


class Focus:
    """`time` is `None` while the views follow the board. Moving it never changes the run."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self.time: float | None = None
        self.subject: str | int | None = None
        self.notice = ""  # on what the last click did
        self.failure: tuple[BaseException, int] | None = None  # on show, and the step count when it came
        self.reported = board.driver.play_error  # the last error of play that is no longer news
        self.family = [board]  # and its forks that were made from a view
        self.on_switch: Callable[[Board], object] = lambda board: None
        self.followers: list[Follower] = []

    @property
    def shown(self) -> float:
        return self.board.now if self.time is None else self.time

    def seek(self, t: float | None) -> None:
        """Show time `t`; or with `None`, follow the board again."""
        self.time = None if t is None else moment(self.board, t, "t")
        self.changed()

    def select(self, subject: str | int | None) -> None:
        """Inspect an agent or a group by name, an event by id, or nothing."""
        if isinstance(subject, str) and subject not in self.board.groups:
            known_agent(self.board, subject)
        elif not isinstance(subject, str | None):
            subject = self.board.runtime.log[whole("an event's id", subject)].id
        self.subject = subject
        self.changed()

    def fork(self) -> Board:
        """Branch the board at the time on show, and turn its views to the branch."""
        from smlab.history.forks import fork

        names, taken = (f"{self.family[0].name}_fork{n}" for n in itertools.count(1)), {b.name for b in self.family}
        parent, branch = self.board, fork(self.board, self.time, name=next(n for n in names if n not in taken))
        self.family.append(branch)
        self.switch(branch, f"This is {branch.name}, a fork of {parent.name} at t = {branch.now:g} s.")
        return branch

    def switch(self, board: Board, notice: str = "") -> None:
        """Turn the views to another board of the family."""
        other = focus_of(board)
        other.family, other.on_switch, other.notice, other.time = self.family, self.on_switch, notice, None
        other.subject = self.subject if isinstance(self.subject, str) else None
        self.board.pause()
        self.on_switch(board)
        for follower in self.followers[:]:
            follower.refocus(other)
        self.board.runtime.notify()  # for observers that follow the current board

    def changed(self) -> None:
        for follower in self.followers[:]:
            follower.refocus(self)


_foci: WeakValueDictionary[int, Focus] = WeakValueDictionary()  # each holds its board, so an id is never stale


def focus_of(board: Board) -> Focus:
    """The focus that this board's views share. It lasts while any of them does."""
    return _foci.get(id(board)) or _foci.setdefault(id(board), Focus(require_board(board)))
