"""What every magic is built on. A magic is a method whose signature is its syntax::

    @magics_class
    class GreeterMagics(SmlabMagics):
        @magic
        def greeter(self, cell: Cell, name: str, /, *, n: int | None = None, **attributes: Any) -> None:
            '''Add greeters. This first line goes in `%smlab`, and all of it in `%%greeter?`.'''
            board = require_board()
            board.add(cell.define_class("Greeter", Agent), n, name=name, **attributes)

That is `%%greeter NAME [-n N] [key=value...]`. Without the `cell` parameter it would be a line magic.
`smlab.magics.lines` says how a line is read, and `smlab.magics.cells` how to run a body.
"""

from __future__ import annotations

import dis
import functools
import inspect
from collections.abc import Callable
from types import TracebackType
from typing import Any

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import Magics, cell_magic, line_magic, no_var_expand

from smlab.board import Board, current_board
from smlab.core.errors import is_internal
from smlab.magics.cells import Cell
from smlab.magics.lines import Syntax


class SmlabMagics(Magics):
    """A group of magics. Mark each subclass `@magics_class`."""

    shell: InteractiveShell

    def close(self) -> None:
        """Called as the extension is unloaded."""


class CellSyntaxError(Exception):
    """Shows as a plain cell's `SyntaxError` does. IPython would put its own stack above a real one."""

    def __init__(self, shell: InteractiveShell, error: SyntaxError) -> None:
        super().__init__(str(error))
        self._lines: list[str] = shell.SyntaxTB.structured_traceback(type(error), error, None)

    def _render_traceback_(self) -> list[str]:
        return self._lines


def registered(shell: InteractiveShell) -> list[Magics]:
    """smlab's groups of magics in this shell."""
    groups = shell.magics_manager.registry.values()
    return [group for group in groups if type(group).__module__.startswith(f"{__package__}.")]


def require_board() -> Board:
    """The current board, or a usage error that says how to start one."""
    if (board := current_board()) is None:
        raise UsageError("there is no board yet; start one with `%board NAME --seed 1`")
    return board


def magic(method: Callable[..., Any]) -> Any:
    """Make a magic of a method, by its name and signature.

    An argument that smlab refuses gives a one-line usage error. An error in users' code keeps only their frames.
    """
    _, *parameters = inspect.signature(method).parameters.values()
    takes_cell = bool(parameters) and parameters[0].name == "cell"
    syntax = Syntax(("%%" if takes_cell else "%") + method.__name__, parameters[takes_cell:])

    @functools.wraps(method, assigned=("__module__", "__name__", "__qualname__"))
    def call(self: SmlabMagics, line: str, body: str = "") -> Any:
        __tracebackhide__ = True
        args, kwargs = syntax.parse(line, self.shell.user_ns)
        cells = [Cell(self.shell, f"{syntax.name} {line}".rstrip(), body)] if takes_cell else []
        try:
            return method(self, *cells, *args, **kwargs)
        except BaseException as error:
            if isinstance(error, SyntaxError) and any(error.filename == cell.filename for cell in cells):
                raise CellSyntaxError(self.shell, error) from None
            if _is_refusal(error):
                raise UsageError(f"{syntax.name}: {' '.join(map(str, error.args))}") from None
            hide_own_frames(error)
            raise

    call.__doc__ = f"{syntax.usage}\n\n{inspect.getdoc(method)}"
    return (cell_magic if takes_cell else line_magic)(no_var_expand(call))


def hide_own_frames(error: BaseException) -> None:
    """Take smlab's frames out of the traceback, unless it has no others and so shows a fault of smlab's."""
    kept = None
    for step in reversed(_steps(error)):
        frame = step.tb_frame
        if not (is_internal(frame) or (kept and "__tracebackhide__" in frame.f_locals)):
            kept = TracebackType(kept, frame, step.tb_lasti, step.tb_lineno)
    if kept is not None or isinstance(error, KeyboardInterrupt):
        error.__traceback__ = kept


def _is_refusal(error: BaseException) -> bool:
    """Whether smlab turned down an argument on purpose, before any of the user's code was involved."""
    steps = _steps(error)
    return (
        type(error) in (TypeError, ValueError, KeyError, AttributeError)
        and not hasattr(error, "__notes__")  # which an error in a run has, to name the agent
        and all(is_internal(step.tb_frame) for step in steps)
        and steps[-1].tb_frame.f_code.co_code[steps[-1].tb_lasti] == dis.opmap["RAISE_VARARGS"]
    )


def _steps(error: BaseException) -> list[TracebackType]:
    steps, step = [], error.__traceback__
    while step is not None:
        steps.append(step)
        step = step.tb_next
    return steps
