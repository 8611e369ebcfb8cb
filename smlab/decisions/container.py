"""What a process's code is given beside the state: arguments, derived values, inputs and outputs."""

from __future__ import annotations

from collections.abc import Mapping
from io import StringIO
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NoReturn

from smlab.agent import Agent
from smlab.board import current_agent
from smlab.core.errors import unknown

if TYPE_CHECKING:
    from smlab.decisions.engine import Engine


class Values:
    """Read-only attributes. smlab writes them through `vars`."""

    _noun = "value"

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name if name.startswith("__") else unknown(self._noun, name, vars(self)))

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError(f"{self._noun} {name!r} is read-only; keep what changes in the state")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        return f"<{self._noun}s {vars(self)!r}>"


class Arguments(Values):
    _noun = "argument"


class Derived(Values):
    _noun = "derived value"


class Inputs(Values):
    _noun = "input"


class Outputs(Values):
    _noun = "output"


class Clock:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @property
    def cycles(self) -> int:
        return self._engine.cycle


class IOContainer:
    """`a`, `e`, `i` and `o` give by attribute what `args`, `elab`, `input` and `output` give by key."""

    def __init__(self, engine: Engine) -> None:
        self.a, self.e, self.i, self.o = Arguments(), Derived(), Inputs(), Outputs()
        vars(self.i)["clock"] = Clock(engine)
        vars(self.o)["log"] = StringIO()

    @property
    def args(self) -> Mapping[str, Any]:
        """The keywords of the call in progress; on a board, those of `board.add`."""
        return MappingProxyType(vars(self.a))

    @property
    def elab(self) -> Mapping[str, Any]:
        """What the elaborators derived in this cycle."""
        return MappingProxyType(vars(self.e))

    @property
    def input(self) -> Mapping[str, Any]:
        """`clock`, and each sensor's reading."""
        return MappingProxyType(vars(self.i))

    @property
    def output(self) -> Mapping[str, Any]:
        """`log`, a stream to print to, and each actuator."""
        return MappingProxyType(vars(self.o))

    @property
    def agent(self) -> Agent:
        """The agent that is running the process, through which to emit, sniff, claim, send and post."""
        agent = current_agent()
        if agent is None:
            raise RuntimeError("io.agent needs an agent to run the process: use board.add(process), then board.run")
        return agent
