"""The kernel's end of the JupyterLab side panel, which opens a comm named "smlab"."""

from __future__ import annotations

import itertools
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import magics_class

from smlab.board import Board, current_board
from smlab.magics.base import SmlabMagics
from smlab.views import palette
from smlab.views.pacing import Pacer

TARGET = "smlab"
_MAX_AGENTS = 100
_RATE = 4  # reports a second, at most


@magics_class
class SidebarMagics(SmlabMagics):
    """Reports the current board to one panel at a time, so that a page that reloads leaves nothing behind."""

    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)
        self._comm: Any = None
        self._board: Board | None = None
        self._pacer: Pacer | None = None
        self._sent: object = None
        self._manager: Any = getattr(getattr(shell, "kernel", None), "comm_manager", None)
        if self._manager is not None:
            self._manager.register_target(TARGET, self._open)
            shell.events.register("post_run_cell", self._follow)

    def close(self) -> None:
        if self._manager is not None:
            self._hang_up()
            self._manager.targets.pop(TARGET, None)
            self.shell.events.unregister("post_run_cell", self._follow)

    def _open(self, comm: Any, _: object) -> None:
        self._hang_up()
        self._comm, self._sent = comm, None
        comm.on_msg(self._on_message)
        comm.on_close(lambda _: self._hang_up())
        self._follow()

    def _hang_up(self) -> None:
        comm, self._comm = self._comm, None
        self._follow()
        if comm is not None:
            comm.close()

    def _follow(self, *_: object) -> None:
        board = current_board() if self._comm is not None else None
        if board is not self._board:
            if self._pacer is not None:
                self._pacer.close()
            self._board, self._pacer = board, None if board is None else Pacer(board, self._follow, _RATE)
        if self._comm is not None and (report := {"board": board and _summary(board)}) != self._sent:
            self._comm.send(report)
            self._sent = report

    def _on_message(self, message: dict[str, Any]) -> None:
        from smlab.views.controls import act
        from smlab.views.focus import focus_of

        request = message["content"]["data"]
        if (board := current_board()) is not None:
            act(focus_of(board), request["action"], request.get("value"))
        self._follow()


def _summary(board: Board) -> dict[str, Any]:
    states, error = board.states(), board.driver.play_error
    words = {name: palette.state_word(state.name) for name, state in itertools.islice(states.items(), _MAX_AGENTS)}
    holders = {lease.holder.name for lease in board.medium.claims.open.values()}
    words |= {name: "working" for name, word in words.items() if word == "ok" and name in holders}
    return {
        "name": board.name,
        "seed": str(board.seed),
        "now": board.now,
        "events": len(board.runtime.log),
        "playing": board.playing,
        "read_only": board.is_past,
        "error": error and repr(error),
        "agents": [(name, word, palette.STATES[word]) for name, word in words.items()],
        "more": len(states) - len(words),
    }
