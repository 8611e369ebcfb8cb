"""Defining agents in cells."""

from __future__ import annotations

import ast
import builtins
import re
import symtable
import weakref
from collections.abc import Iterator
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import magics_class

from smlab.agent import Agent
from smlab.board import Board
from smlab.core.errors import listed
from smlab.magics.base import SmlabMagics, magic, require_board
from smlab.magics.cells import Cell, same_scope
from smlab.roster import kebab_case
from smlab.views.scene import counted

# The name under which each cell, by its id, last added agents to each board.
_added: weakref.WeakKeyDictionary[Board, dict[str, str]] = weakref.WeakKeyDictionary()


@magics_class
class AgentMagics(SmlabMagics):
    @magic
    def agent(self, cell: Cell, name: str, /, *, n: int | None = None, **attributes: Any) -> None:
        """Add an agent, or N of them named NAME-0, NAME-1 and so on.

        The cell is the body of an `Agent` subclass, or holds one whole subclass and any helpers.
        Each key=value becomes `self.key`. Running the cell again replaces its agents.

            %%agent cook -n 3 pace=2
            @smlab.when("orders", "open", value=0.2)
            async def cook(self, trigger):
                while claim := self.claim("orders", "open", lease=10):
                    await self.sleep(self.pace)
                    claim.complete()
        """
        board = require_board()
        if _is_class_body(cell.statements):
            cls = cell.define_class("".join(map(str.capitalize, re.findall(r"[^\W_]+", name))) or "Agent", Agent)
            for member in _members_used_bare(cell, cls):
                print(f"The cell is a class body, so its methods must write self.{member}, not {member}")
        else:
            cls = _whole_class(cell, name)
        add_agents(cell, board, cls, name, n, attributes)
        if cls.run is Agent.run and not cls._reactions:
            print("It has no `async def run(self)`, @smlab.when or @smlab.every, so it does nothing by itself")


def add_agents(cell: Cell, board: Board, source: Any, name: str, n: int | None, attributes: dict[str, Any]) -> None:
    """`board.add`, for a cell magic. Says what it did, and removes what the cell last added under another name."""
    if clash := sorted(attributes.keys() & {"name", "cls"}):
        raise TypeError(f"{clash[0]}= is an argument of board.add, so it cannot be an attribute; pick another name")
    replacing = _exists(board, name)
    board.add(source, n, name=name, **attributes)
    report = f"{'Replaced' if replacing else 'Added'} {name}" + ("" if n is None else f": {counted(n, 'agent')}")
    names = _added.setdefault(board, {})
    earlier = names.get(cell.id or "", name)
    for other in [other for other, taken in names.items() if taken == name]:
        del names[other]
    if cell.id is not None:
        names[cell.id] = name
    if earlier != name and _exists(board, earlier):
        board.remove(earlier)
        report += f", in place of this cell's {earlier}"
    print(report)


def _exists(board: Board, name: str) -> bool:
    return name in board.agents or name in board.groups


def _is_class_body(statements: list[ast.stmt]) -> bool:
    """A body has methods, or else no subclass that could be the agent."""
    nodes = list(same_scope(statements))
    bases = [ast.unparse(base) for node in nodes if isinstance(node, ast.ClassDef) for base in node.bases]
    functions = [node.args for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    has_methods = any(first.arg == "self" for each in functions for first in [*each.posonlyargs, *each.args][:1])
    return not bases or (has_methods and not {"Agent", "smlab.Agent"}.intersection(bases))


def _members_used_bare(cell: Cell, cls: type) -> list[str]:
    """The class's members that a method names without `self.`, where the notebook has no such name either."""
    scopes = symtable.symtable(cell.body, cell.filename, "exec").get_children()
    used = {name for scope in scopes if scope.get_name() in vars(cls) for name in _globals_read(scope)}
    return sorted(used.intersection(vars(cls)).difference(cell.shell.user_global_ns, vars(builtins)))


def _globals_read(scope: symtable.SymbolTable) -> Iterator[str]:
    if isinstance(scope, symtable.Function):
        yield from scope.get_globals()
    for inner in scope.get_children():
        yield from _globals_read(inner)


def _whole_class(cell: Cell, name: str) -> type[Agent]:
    """Run the cell, and find its agent: the class called NAME, or else the only one that no other extends."""
    classes = [each for each in cell.define().values() if isinstance(each, type) and issubclass(each, Agent)]
    leaves = [cls for cls in classes if not any(cls in other.__mro__[1:] for other in classes)]
    found = [cls for cls in classes if kebab_case(cls.__name__) == name] or leaves
    if not found:
        raise UsageError("%%agent needs methods such as `async def run(self)`, or a subclass of smlab.Agent")
    if len(found) > 1:
        raise UsageError(
            f"%%agent cannot choose between {listed([cls.__name__ for cls in found])}; give each its own cell"
        )
    found[0].__smlab_source__ = cell.source  # type: ignore[attr-defined]
    return found[0]
