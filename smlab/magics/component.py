"""`%%component`: a component's class from a cell."""

from __future__ import annotations

import ast
import inspect
import keyword
from typing import TYPE_CHECKING

from IPython.core.error import UsageError
from IPython.core.magic import magics_class

from smlab.board import current_board
from smlab.core.errors import listed, number, unknown
from smlab.magics.base import SmlabMagics, magic, require_board
from smlab.magics.cells import Cell
from smlab.magics.reports import counted

if TYPE_CHECKING:
    from smlab.components import Component

ROLES = {
    "perception": "PerceptionSystem",
    "receiver": "CommunicationReceiver",
    "risk": "RiskEstimator",
    "uncertainty": "UncertaintyEstimator",
    "controller": "Controller",
    "sender": "CommunicationSender",
}


@magics_class
class ComponentMagics(SmlabMagics):
    @magic
    def component(
        self,
        cell: Cell,
        name: str,
        /,
        *,
        role: str | None = None,
        every: float | None = None,
        on: str | None = None,
    ) -> None:
        """Define the component class NAME, and replace the running components of that name.

        The cell is the class's body, or holds the whole class. ROLE is perception, receiver, risk, uncertainty,
        controller, sender, or the name of a component class to extend. With --every, it loops by itself at that
        interval. With --on, that agent or group of the board gets one.

            %%component Home --role controller --on robot
            def _compute(self):
                return -self.agent.self_state, TimeSeries()
        """
        from smlab import components
        from smlab.components.hosting import hosts

        if not name.isidentifier() or keyword.iskeyword(name):
            raise UsageError(f"%%component binds a class, so NAME must be a Python name, not {name!r}")
        every = None if every is None else number("every", every, positive=True)
        if on is not None:
            hosts(require_board(), on)
        base = self._base(role)
        self.shell.user_ns.setdefault("TimeSeries", components.TimeSeries)
        if any(isinstance(each, ast.ClassDef) and each.name == name for each in cell.statements):
            cls = cell.define()[name]
            if not issubclass(cls, base):
                raise UsageError(f"%%component: {name} must be a subclass of smlab.components.{base.__name__}")
            cls.__smlab_source__ = cell.source
        else:
            cls = cell.define_class(name, base)
        if inspect.isabstract(cls):
            raise UsageError(f"%%component: {name} still needs {listed(sorted(cls.__abstractmethods__))}")
        if every is not None:
            cls.loop_interval = every
        self.shell.user_ns[name] = cls
        holders = [] if (board := current_board()) is None else components.install(board, cls, on)
        print(f"Defined {name}" + (f", now running in {counted(len(holders), 'agent')}" if holders else ""))

    def _base(self, role: str | None) -> type[Component]:
        from smlab import components

        wanted = "Component" if role is None else ROLES.get(role, role)
        base = getattr(components, wanted, None) or self.shell.user_ns.get(wanted)
        if not (isinstance(base, type) and issubclass(base, components.Component)):
            raise UsageError(f"%%component: {unknown('role', role, ROLES)}")
        return base
