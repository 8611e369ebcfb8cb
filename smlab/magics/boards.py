"""Starting a board, and driving its clock."""

from __future__ import annotations

import asyncio
import contextlib
import keyword
import math
from typing import Any

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import magics_class
from IPython.display import display

from smlab import views
from smlab.board import Board, current_board, set_current_board
from smlab.core.errors import number, whole
from smlab.magics.base import SmlabMagics, magic, require_board
from smlab.magics.live import show
from smlab.magics.outputs import Outputs
from smlab.magics.reports import clock, event_lines, progress


@magics_class
class BoardMagics(SmlabMagics):
    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)
        self._outputs = Outputs(shell)
        if (board := current_board()) is not None:
            self._outputs.adopt(board)

    def close(self) -> None:
        self._outputs.close()
        if (board := current_board()) is not None:
            board.pause()

    @magic
    def board(
        self,
        name: str | None = None,
        /,
        *,
        seed: int | None = None,
        clock: str | None = None,
        on_error: str | None = None,
        path: str | None = None,
        overwrite: bool = False,
        use: bool = False,
        **params: Any,
    ) -> None:
        """Start a board and make it current. With no arguments, show the current one.

        The new board is bound to NAME and to `board`, and the one that it replaces is paused.
        Each key=value is one of `board.params`.

        --seed      repeats a run; without it, one is drawn and shown
        --clock     simulated (the default) or wall
        --on-error  raise (the default), or continue to only log agents' errors
        --path      a file to record the run to as it goes; --overwrite replaces one that exists
        --use       make the existing board NAME current instead, such as a loaded one or a fork's parent

            %board shop --seed 1 rate=0.5 policy=greedy
        """
        options: dict[str, Any] = {"seed": seed, "clock": clock, "on_error": on_error, "path": path}
        options = {key: value for key, value in options.items() if value is not None}
        if use:
            known = self.shell.user_ns.get(name or "")
            if name is None or not isinstance(known, Board) or options or params:
                raise UsageError(
                    "%board: --use takes only the name of a board that exists, as in `%board shop --use`"
                )
            self.make_current(known, name)
        elif name is not None or options or params:
            name = check_board_name("%board", "board" if name is None else name)
            self.make_current(Board(name, params=params, overwrite=overwrite, **options), name)
        display(require_board())  # type: ignore[no-untyped-call]  # returning it would keep it alive in Out

    @magic
    def advance(self, seconds: float | None = None, *, until: float | None = None) -> None:
        """Run for SECONDS of simulated time, as fast as possible.

        With --until, run to that time. With neither, run until nothing is left to do.
        After Interrupt or an agent's error, advance again to continue.

            %advance 30
        """
        board = require_board()
        before = len(board.runtime.log)
        try:
            board.run(seconds if seconds is None else number("seconds", seconds, 0, math.inf), until=until)
        except KeyboardInterrupt:
            print(progress(board, before))
            raise
        print(progress(board, before))

    @magic
    def step(self, count: int = 1) -> None:
        """Run one activity, or COUNT of them, and show what they logged.

        An activity is one agent up to its next await, or one timer. Stepping pauses background play.
        """
        board, count = require_board(), whole("count", count, 1)
        board.pause()
        before = len(board.runtime.log)
        finished = not all(board.step() for _ in range(count))
        for line in event_lines(board, before):
            print(line)
        print(progress(board, before) + ("; nothing is left to do" if finished else ""))

    @magic
    def play(self, speed: float = 1) -> None:
        """Run in the background at SPEED simulated seconds a second, and show the controls.

        Other cells stay usable, and what agents print comes here. %pause or an agent's error stops it.
        A terminal has no background, so there it plays until Ctrl-C.

            %play 10
            %play inf   # as fast as possible
        """
        board, speed = self._outputs.adopt(require_board()), number("speed", speed, 0, math.inf, positive=True)
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            board.play(speed)
            show(self.shell, "%play", views.Controls(board))
            return
        before = len(board.runtime.log)
        with contextlib.suppress(KeyboardInterrupt):
            asyncio.run(_play_in_foreground(board, speed))
        print(progress(board, before))

    @magic
    def pause(self) -> None:
        """Stop background play."""
        board = require_board()
        board.pause()
        print(f"Paused at {clock(board)}")

    def make_current(self, board: Board, name: str) -> None:
        self._outputs.adopt(board)
        if (previous := current_board()) is not None:
            previous.pause()
        set_current_board(board)
        self.shell.user_ns.update({name: board, "board": board})


def check_board_name(magic: str, name: str) -> str:
    if not str(name).isidentifier() or keyword.iskeyword(name) or name == "smlab":
        raise UsageError(f"{magic} binds its NAME in the notebook, so {name!r} will not do; try one like my_shop")
    return name


async def _play_in_foreground(board: Board, speed: float) -> None:
    board.play(speed)
    print(f"Playing from {clock(board)}; Ctrl-C pauses", flush=True)
    try:
        while board.playing:
            await asyncio.sleep(0.05)
    finally:
        board.pause()
