"""Runs a cell magic's body so that it sees the notebook's names, and tracebacks show the cell's own lines."""

from __future__ import annotations

import ast
import copy
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from types import CodeType
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Cell:
    """`body` is the text below the magic's line, and `source` the whole cell.

    `id` is Jupyter's id for the cell, which outlasts edits. Not every front end sends one.

    Set `__smlab_source__ = cell.source` on what you make of it; `enclose` and `define_class` do so themselves.
    """

    def __init__(self, shell: InteractiveShell, header: str, body: str) -> None:
        if body.lstrip("\n")[:1] in (" ", "\t"):  # as pasted from a class, which IPython allows in a plain cell
            body = textwrap.dedent(body)
        self.shell, self.body, self.source = shell, body, f"{header}\n{body}"
        result = shell.displayhook.exec_result
        typed = result.info.raw_cell if result is not None else ""
        whole_cell = typed.lstrip().startswith(header)  # rather than a call of `run_cell_magic`
        self.id: str | None = result.info.cell_id or None if result is not None and whole_cell else None
        # IPython drops the blank lines above a magic, which the editor still counts.
        above = typed[: typed.find("%%")].count("\n") if whole_cell else 0
        self._python = "\n" * above + f"#{self.source}"
        number = shell.execution_count - 1 if result is None else result.execution_count
        self.filename: str = shell.compile.cache(self._python, number, typed if whole_cell else None)

    @cached_property
    def statements(self) -> list[ast.stmt]:
        """The body's syntax tree, numbered as the cell is. Raises `SyntaxError`."""
        return ast.parse(self._python, self.filename).body

    def run(self, statements: Sequence[ast.stmt] | None = None, scope: dict[str, Any] | None = None) -> None:
        """Run the body, or statements made from it, as an ordinary cell.

        Given a `scope`, its top-level names go there instead of the notebook, where functions cannot see them.
        """
        code = self.compile(self.statements if statements is None else statements)
        exec(code, self.shell.user_global_ns, self.shell.user_ns if scope is None else scope)

    def compile(self, statements: Sequence[ast.stmt]) -> CodeType:
        module = ast.fix_missing_locations(ast.Module(list(statements), []))
        return self.shell.compile(module, self.filename, "exec")  # type: ignore[arg-type]

    def enclose(self, header: str, name: str, body: list[ast.stmt], **scope: Any) -> Any:
        """The function or class that a header such as `def _(board)` makes of the body. It is not bound."""
        definition: Any = ast.parse(f"{header}: pass").body[0]
        definition.name = name
        definition.body = [each for each in body if not _is_module_only(each)] or definition.body
        self.run([each for each in body if _is_module_only(each)])
        code = self.compile([definition])
        # A traceback shows the lines of any other code only if they are indented under a header.
        parts = [part.replace(co_name="<module>") if type(part) is CodeType else part for part in code.co_consts]
        scope["__tracebackhide__"] = True
        exec(code.replace(co_consts=tuple(parts)), self.shell.user_global_ns, scope)
        made = scope[name]
        made.__name__, made.__smlab_source__ = name, self.source
        return made

    def define(self) -> dict[str, Any]:
        """Run the body as an ordinary cell, and give what its `def` and `class` statements made, in order."""
        self.run()
        names = [node.name for node in same_scope(self.statements) if isinstance(node, _DEFINITIONS)]
        return {name: self.shell.user_ns[name] for name in names if name in self.shell.user_ns}

    def define_class(self, name: str, *bases: type) -> Any:
        """Run the body as that of a class, which is not bound in the notebook.

        Its imports are the notebook's, as in any cell, so that methods can use them. Its comprehensions see
        the names above them.
        """
        opener = _ComprehensionOpener()
        body = [opener.visit(each) for each in copy.deepcopy(self.statements)]
        if imported := [*_imported_names(each for each in body if not _is_module_only(each))]:
            body.insert(int(ast.get_docstring(ast.Module(body, [])) is not None), ast.Global(imported))
        return self.enclose("class _(*bases)", name, body, bases=bases)


class _ComprehensionOpener(ast.NodeTransformer):
    """Python hides a class body's names from its comprehensions, but a cell does not look like a class."""

    def __init__(self) -> None:
        self._bound: set[str] = set()

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, _DEFINITIONS):
            self._bound.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            self._bound.add(node.id)
        elif isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp):
            return self._open(node)
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value is not None:
            node.value = self.visit(node.value)  # before its targets are bound
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                self.visit(target)
        elif not isinstance(node, ast.Lambda | ast.AnnAssign):
            self.generic_visit(node)
        return node

    def _open(self, comprehension: ast.expr) -> ast.expr:
        used = {node.id for node in ast.walk(comprehension) if isinstance(node, ast.Name)}
        names = ", ".join(sorted(used & self._bound))
        call: Any = ast.parse(f"(lambda {names}: ...)({names})", mode="eval").body
        for node in ast.walk(call):
            ast.copy_location(node, comprehension)
        call.func.body = comprehension
        return call if names else comprehension


def same_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes and all within them, in order, short of what is inside functions and classes."""
    for node in nodes:
        yield node
        if not isinstance(node, (*_DEFINITIONS, ast.Lambda)):
            yield from same_scope(ast.iter_child_nodes(node))


def _imported_names(statements: Iterable[ast.stmt]) -> Iterator[str]:
    for node in same_scope(statements):
        if isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]


def _is_module_only(statement: ast.stmt) -> bool:
    """Whether it is an import that Python refuses inside a class or a function."""
    return isinstance(statement, ast.ImportFrom) and (
        statement.module == "__future__" or statement.names[0].name == "*"
    )
