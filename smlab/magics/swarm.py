"""`%%swarm`: a compiled swarm from a cell."""

from __future__ import annotations

import ast
import re
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import magics_class

from smlab.magics.agents import add_agents
from smlab.magics.base import SmlabMagics, magic, require_board
from smlab.magics.cells import Cell

_RULES = ("start", "step")


@magics_class
class SwarmMagics(SmlabMagics):
    @magic
    def swarm(self, cell: Cell, name: str, /, *, n: int | None = None, **attributes: Any) -> None:
        """Add a swarm of N simple agents, whose one rule is compiled.

        The cell declares each agent's attributes as int, float or bool, and defines `step(agent, world)`, and
        perhaps `start`. The rest of it is ordinary code. Each key=value sets an attribute's first value, or
        `period`; with compiled=False the rule runs as plain Python, for debugging.

            %%swarm walker -n 10000 x=50 y=50
            pace: float = 1.0
            def step(walker, world):
                world.sand.move(walker, world.gauss(0, walker.pace), world.gauss(0, walker.pace))
                world.sand.deposit(walker.x, walker.y, 0.1)
        """
        from smlab.space import Swarm

        board = require_board()
        if n is None:
            raise UsageError(f"%%swarm needs a size, as in `%%swarm {name} -n 10000`")
        if any(_is_rule(each) for each in cell.statements):
            cell.run([each for each in cell.statements if not _belongs_to_swarm(each)])
            title = "".join(map(str.capitalize, re.findall(r"[^\W_]+", name))) or "Swarm"
            cls = cell.enclose("class _(base)", title, [*filter(_belongs_to_swarm, cell.statements)], base=Swarm)
        else:
            classes = [
                each for each in cell.define().values() if isinstance(each, type) and issubclass(each, Swarm)
            ]
            if not classes:
                raise UsageError("%%swarm needs `def step(agent, world)`, or a subclass of smlab.space.Swarm")
            cls = classes[-1]
            cls.__smlab_source__ = cell.source  # type: ignore[attr-defined]
        add_agents(cell, board, cls, name, n, attributes)


def _is_rule(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef) and statement.name in _RULES


def _belongs_to_swarm(statement: ast.stmt) -> bool:
    """A rule, an attribute such as `age: int = 0`, or a setting. A name in capitals is the notebook's constant."""
    if isinstance(statement, ast.AnnAssign):
        return isinstance(statement.target, ast.Name) and not statement.target.id.isupper()
    if isinstance(statement, ast.Assign):
        return ast.unparse(statement.targets[0]) in ("period", "compiled")
    return _is_rule(statement)
