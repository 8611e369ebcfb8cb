"""Serving the current board to other processes."""

from __future__ import annotations

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import magics_class

import smlab
from smlab.board import Board
from smlab.magics.base import SmlabMagics, magic, require_board


@magics_class
class ServeMagics(SmlabMagics):
    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)
        self._served: dict[str, Board] = {}  # by name, since running `%board` again makes a namesake

    def close(self) -> None:
        while self._served:
            _stop(self._served.popitem()[1])

    @magic
    def serve(
        self,
        *,
        port: int = 0,
        host: str = "127.0.0.1",
        certfile: str | None = None,
        keyfile: str | None = None,
        insecure: bool = False,
        webhooks: str = "",
        stop: bool = False,
    ) -> None:
        """Let agents in other processes join the board, over SBP. The server is bound to `server`.

        smlab's own clients on this machine need only the address. Others need `server.url`, which has the token.

        --port      by default, a free one
        --host      beyond loopback, it needs a TLS --certfile (and --keyfile), or else --insecure
        --webhooks  the HOST or HOST:PORT that scents may post to; commas separate several
        --stop      stop serving

            %serve --port 8080
        """
        from smlab.server.serving import server_of

        board = require_board()
        if stop:
            print("Stopped serving" if _stop(board) else f"Board {board.name!r} is not being served")
            return
        for name, other in list(self._served.items()):
            holder = server_of(other)
            if other is not board and (name == board.name or holder is None or holder.port == port):
                _stop(self._served.pop(name))
        hooks = [each.strip() for each in webhooks.split(",") if each.strip()]
        try:
            server = smlab.serve(
                board, port, host=host, certfile=certfile, keyfile=keyfile, insecure=insecure, webhooks=hooks
            )
        except OSError as error:
            raise UsageError(f"%serve: {error.strerror}") from None
        self._served[board.name], self.shell.user_ns["server"] = board, server
        print(f"Serving {board.name} at {server.address}")


def _stop(board: Board) -> bool:
    from smlab.server.serving import server_of

    if server := server_of(board):
        server.close()
    return server is not None
