"""Runs a cell magic's body so that it sees the notebook's names, and tracebacks show the cell's own lines."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def cell_id(shell: InteractiveShell) -> str | None:
    """Jupyter's id for the running cell, which outlasts edits. Not every front end sends one."""
    result = shell.displayhook.exec_result
    return None if result is None else result.info.cell_id or None


class Cell:
    """`body` is the text below the magic's line, and `source` the whole cell.

    Set `__smlab_source__ = cell.source` on what you make of it; `define_class` does so itself.
    """

    def __init__(self, shell: InteractiveShell, header: str, body: str) -> None:
        self.shell, self.body, self.source = shell, body, f"{header}\n{body}"
        self.id = cell_id(shell)
        result = shell.displayhook.exec_result
        typed = result.info.raw_cell if result is not None else ""
        # IPython drops the blank lines above a magic, which the editor still counts.
        above = typed[: typed.find("%%")].count("\n") if typed.lstrip().startswith(header) else 0
        self._python = "\n" * above + f"#{self.source}"
        number = shell.execution_count - 1 if result is None else result.execution_count
        self.filename: str = shell.compile.cache(self._python, number)

    @cached_property
    def statements(self) -> list[ast.stmt]:
        """The body's syntax tree, numbered as the cell is. Raises `SyntaxError`."""
        tree = self.shell.compile.ast_parse(self._python, self.filename)
        assert isinstance(tree, ast.Module)
        return tree.body

    def run(self, statements: Sequence[ast.stmt] | None = None, scope: dict[str, Any] | None = None) -> None:
        """Run the body, or statements made from it, as an ordinary cell.

        Given a `scope`, its top-level names go there instead of the notebook, where functions cannot see them.
        """
        module = ast.Module(list(self.statements if statements is None else statements), [])
        code = self.shell.compile(ast.fix_missing_locations(module), self.filename, "exec")  # type: ignore[arg-type]
        exec(code, self.shell.user_global_ns, self.shell.user_ns if scope is None else scope)

    def define(self) -> dict[str, Any]:
        """Run the body as an ordinary cell, and give what its `def` and `class` statements made, in order."""
        self.run()
        names = [node.name for node in same_scope(self.statements) if isinstance(node, _DEFINITIONS)]
        return {name: self.shell.user_ns[name] for name in names if name in self.shell.user_ns}

    def define_class(self, name: str, *bases: type) -> Any:
        """Run the body as that of a class, which is not bound in the notebook.

        Its imports are the notebook's, as in any cell, so that methods can use them.
        """
        imports: list[ast.stmt] = [each for each in self.statements if is_module_only(each)]
        body = [each for each in self.statements if not is_module_only(each)] or [ast.Pass()]
        if imported := list(imported_names(body)):
            body.insert(int(ast.get_docstring(ast.Module(body, [])) is not None), ast.Global(imported))
        [definition] = ast.parse("class _(*bases): pass").body
        assert isinstance(definition, ast.ClassDef)
        definition.name, definition.body = name, body
        scope: dict[str, Any] = {"bases": bases}
        self.run(imports)
        self.run([definition], scope)
        scope[name].__smlab_source__ = self.source
        return scope[name]


def same_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes and all within them, in order, short of what is inside functions and classes."""
    for node in nodes:
        yield node
        if not isinstance(node, (*_DEFINITIONS, ast.Lambda)):
            yield from same_scope(ast.iter_child_nodes(node))


def imported_names(statements: Iterable[ast.stmt]) -> Iterator[str]:
    for node in same_scope(statements):
        if isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]


def is_module_only(statement: ast.stmt) -> bool:
    """Whether it is an import that Python refuses inside a class or a function."""
    return isinstance(statement, ast.ImportFrom) and (
        statement.module == "__future__" or statement.names[0].name == "*"
    )
