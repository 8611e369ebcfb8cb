"""Explaining and forking the current board."""

from __future__ import annotations

from typing import Any

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import magics_class
from IPython.display import display

import smlab
from smlab.magics.base import SmlabMagics, magic, registered, require_board
from smlab.magics.boards import BoardMagics, check_board_name


@magics_class
class HistoryMagics(SmlabMagics):
    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)
        self._parents: dict[str, smlab.Board] = {}  # by the name of each branch

    @magic
    def why(
        self,
        subject: str | None = None,
        /,
        *,
        at: float | None = None,
        scent: str | None = None,
        operator: str | None = None,
        promise: str | None = None,
    ) -> object:
        """Explain an agent's nearest action, or an event by its id; or why something did not happen.

        --at        a time; by default, now
        --scent     why this scent, or this @when method of the agent, did not fire
        --operator  why the agent did not choose this operator
        --promise   why this promise of the agent was unmet

            %why cook-2 --at 12
            %why 88
            %why cook-2 --scent cook --at 12
        """
        board = require_board()
        if scent or operator or promise:
            return smlab.why_not(board, agent=subject, at=at, scent=scent, operator=operator, promise=promise)
        if subject is None:
            raise UsageError("%why needs an agent's name or an event's id, as in `%why cook-2 --at 12`")
        if not str(subject).isdecimal() or subject in board.agents:  # brackets can give a number
            return smlab.why(board, agent=subject, at=at)
        try:
            return smlab.why(board, int(subject), at=at)
        except IndexError as error:
            raise UsageError(f"%why: {error}") from None

    @magic
    def diff(self, a: smlab.Board | None = None, b: smlab.Board | None = None) -> object:
        """Compare two boards; by default, the current fork's parent with it.

        %diff shop faster
        """
        second = require_board() if b is None else b
        first = self._parents.get(getattr(second, "name", "")) if a is None else a
        if not (isinstance(first, smlab.Board) and isinstance(second, smlab.Board)):
            raise UsageError(
                "%diff needs the names of boards, as in `%diff shop faster`, unless this one is a fork"
            )
        return smlab.diff(first, second)

    @magic
    def fork(
        self, name: str = "branch", /, *, at: float | None = None, no_interventions: bool = False, **params: Any
    ) -> None:
        """Branch the current board, and make the branch current.

        The branch is bound to NAME and to `board`. Each key=value changes a param from then on, and a cell that
        you run again changes only the branch. Compare with `%diff`.

        --at                the time to branch at; by default, now
        --no-interventions  drop what cells did to the original after that time

            %fork faster --at 12 pace=2
        """
        check_board_name("%fork", name)
        parent = require_board()
        if name == parent.name:  # the cell is being run again, so branch from the same board as before
            if name not in self._parents:
                raise UsageError(f"%fork: {name!r} is the board being forked; give the branch another NAME")
            parent = self._parents[name]
        branch = smlab.fork(parent, at, params=params, interventions=not no_interventions, name=name)
        self._parents[name] = parent
        [boards] = [group for group in registered(self.shell) if isinstance(group, BoardMagics)]
        boards.make_current(branch, name)
        display(branch)  # type: ignore[no-untyped-call]
