"""Where a board's output goes when no cell is waiting for it."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from contextvars import Context
from typing import Any
from weakref import WeakKeyDictionary

from IPython.core.interactiveshell import InteractiveShell

from smlab.board import Board
from smlab.magics.base import hide_own_frames


class Outputs:
    """Sends what agents print, and the errors that stop play, to the cell that set the board running."""

    def __init__(self, shell: InteractiveShell) -> None:
        self._shell: Any = shell
        self._adopted: WeakKeyDictionary[Board, tuple[Any, Any]] = WeakKeyDictionary()  # with their earlier hooks
        self._request: Any = None  # that of the last cell to run a board

    def adopt(self, board: Board) -> Board:
        driver = board.driver
        self._adopted.setdefault(board, (driver.show_error, driver.around_slice))
        driver.show_error = self._show_error
        if hasattr(self._shell, "set_parent"):  # a kernel
            driver.around_slice, self._request = self._routed, self._shell.get_parent()
        return board

    def close(self) -> None:
        for board, hooks in list(self._adopted.items()):
            board.pause()
            board.driver.show_error, board.driver.around_slice = hooks

    @contextlib.contextmanager
    def _routed(self) -> Iterator[None]:
        """Agents run in an empty context, whose output a kernel addresses to the last message that it got."""
        shell = self._shell
        request, latest = shell.get_parent(), Context().run(shell.get_parent)
        if request.get("header", {}).get("msg_type") == "execute_request":  # rather than a button's click
            self._request = request
        Context().run(shell.set_parent, self._request)
        try:
            yield
        finally:
            Context().run(shell.set_parent, latest)

    def _show_error(self, error: BaseException) -> None:
        print("smlab: play is paused; %play continues it.", file=sys.stderr)
        if type(error) is not KeyboardInterrupt:
            hide_own_frames(error)
            self._shell.showtraceback((type(error), error, error.__traceback__), tb_offset=0)
