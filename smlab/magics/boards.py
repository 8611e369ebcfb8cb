"""Starting a board."""

from __future__ import annotations

from typing import Any

from IPython.core.magic import magics_class

from smlab.board import Board, current_board, set_current_board
from smlab.magics.base import SmlabMagics, magic


@magics_class
class BoardMagics(SmlabMagics):
    @magic
    def board(self, name: str = "board", /, *, seed: int | None = None, **params: Any) -> Board:
        """Start a board and make it current."""
        if previous := current_board():
            previous.pause()
        board = Board(name, seed=seed, params=params)
        set_current_board(board)
        self.shell.user_ns.update({name: board, "board": board})
        return board
