"""Set-up cells: ordinary code, made into a function of the board so that a replay can run it again."""

from __future__ import annotations

import ast
import hashlib
import symtable
from collections.abc import Callable
from typing import Any

from IPython.core.magic import magics_class

from smlab.board import Board
from smlab.magics.base import SmlabMagics, magic, require_board
from smlab.magics.cells import Cell
from smlab.magics.reports import progress


@magics_class
class SetupMagics(SmlabMagics):
    @magic
    def setup(self, cell: Cell, name: str | None = None, /) -> None:
        """Run set-up code as part of the run, so that a replay runs it again.

        The code sees `board`, and the names that it assigns are the notebook's. Running the cell again first
        takes back the agents, scents, pheromones, traces and faults that it made. JupyterLab knows a cell
        through its edits; elsewhere, give it a NAME.

            %%setup
            for table in range(board.params["tables"]):
                board.emit("tables", "free", payload={"table": table})
        """
        board = require_board()
        before = len(board.runtime.log)
        board.setup(_as_function(cell), name=name or cell.id or hashlib.sha256(cell.body.encode()).hexdigest())
        print(progress(board, before))


def _as_function(cell: Cell) -> Callable[[Board], None]:
    """`def setup(board): global ...; body`."""
    cell.compile(cell.statements)  # refuses return and yield, as any cell does
    names = symtable.symtable(cell.body, cell.filename, "exec").get_identifiers()
    body = [_WithoutAnnotations().visit(each) for each in cell.statements]
    if shared := [name for name in names if name != "board"]:
        body.insert(0, ast.Global(shared))
    return cell.enclose("def _(board)", "setup", body)  # type: ignore[no-any-return]


class _WithoutAnnotations(ast.NodeTransformer):
    """A function may not annotate a global."""

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.AnnAssign):
            plain = ast.Pass() if node.value is None else ast.Assign([node.target], node.value)
            return ast.copy_location(plain, node)
        return (
            node
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
            else self.generic_visit(node)
        )
