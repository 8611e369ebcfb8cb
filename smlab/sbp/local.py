"""The transport to a board in this process."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from smlab.board import Board, current_board
from smlab.core.errors import text
from smlab.core.runtime import running
from smlab.sbp.listeners import Listener
from smlab.sbp.shared import in_shared_handler, shared_board

_SIGNED = ("emit", "inscribe")
_serials = itertools.count()


def local_board() -> Board | None:
    """The board that a local call goes to; `None` for the shared one, to which its own handlers always keep."""
    return None if in_shared_handler.get() and running() is None else current_board()


class LocalTransport:
    """It finds its board at each call, so one client serves a notebook's cells, its agents and their replays."""

    blocks = False

    def __init__(self, agent_id: str | None, find_board: Callable[[], Board | None] = local_board) -> None:
        self._agent_id, self._find_board = agent_id, find_board
        self._name = f"client {next(_serials)}"  # tells its subscriptions from other clients'; never logged
        self._endings: dict[str, Callable[[], None]] = {}

    def call(self, operation: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._agent_id and operation in _SIGNED and not kwargs.get("source_agent"):
            runtime = running()
            if runtime is None or not runtime.scheduler.current.actor.name:  # an agent writes in its own name
                kwargs["source_agent"] = self._agent_id
        board = self._find_board()
        if board is None:
            return shared_board().call(operation, args, kwargs)
        return getattr(board, operation)(*args, **kwargs)

    def batch(self, calls: Iterable[tuple[str, dict[str, Any]]]) -> list[Any]:
        return [self.call(operation, (), kwargs) for operation, kwargs in calls]

    def subscribe(self, scent_id: str, listener: Listener) -> None:
        """The reference repeats a level scent for as long as it holds, so a late subscriber catches up."""
        self.unsubscribe(text("scent_id", scent_id))
        if (board := self._find_board()) is None:
            shared_board().subscribe(scent_id, self._name, listener)
            self._endings[scent_id] = partial(self._leave_shared, scent_id, listener)
        else:
            board.subscribe(scent_id, listener.handler, name=self._name, catch_up=True)
            self._endings[scent_id] = partial(board.unsubscribe, scent_id, name=self._name)

    def _leave_shared(self, scent_id: str, listener: Listener) -> None:
        listener.active = False
        shared_board().unsubscribe(scent_id, self._name)

    def unsubscribe(self, scent_id: str) -> None:
        if ending := self._endings.pop(scent_id, None):
            ending()

    def close(self) -> None:
        for scent_id in list(self._endings):
            self.unsubscribe(scent_id)
