"""Swarms: very many simple agents, which share one compiled rule and stand on the board as one agent."""

from __future__ import annotations

import inspect
from types import FunctionType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from smlab.board import Board
from smlab.core.errors import number, unknown, whole
from smlab.medium.journalling import exclusive
from smlab.roster import kebab_case
from smlab.space.flock import DTYPES, WORD, Flock
from smlab.space.handle import Handle
from smlab.space.host import Host, Plan

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 250_000_000  # a keyframe of more would not fit in one event
_OPTIONS = ("period", "compiled")


class _SwarmClass(type):
    def __smlab_add__(cls, board: Board, n: Any, name: str | None, attributes: dict[str, Any]) -> SwarmAgents:
        __tracebackhide__ = True
        name = kebab_case(cls.__name__) if name is None else name
        Host.add(board, name, _plan(cls, n, attributes))
        return SwarmAgents(board, name)


class Swarm(metaclass=_SwarmClass):
    """Subclass it: declare each agent's attributes as int, float or bool, and write `step(agent, world)`.

    Every agent has an `index`, and `x` and `y`, which are floats unless declared. `start(agent, world)` is
    optional, and runs once. `board.add(cls, n)` compiles both; its keywords set `period`, `compiled`, and an
    attribute's first value for all agents or for each. Agents step in order of index, once each period.

    >>> import smlab
    >>> from smlab import space
    >>> class Walker(space.Swarm):
    ...     pace: float = 1
    ...     def step(walker, world):
    ...         world.sand.move(walker, walker.pace, 0)
    ...         world.sand.deposit(walker.x, walker.y, 0.5)
    >>> board = smlab.Board(seed=1)
    >>> sand = space.add_field(board, "sand", (5, 1))
    >>> walkers = board.add(Walker, n=2, pace=[1, 2], compiled=False)
    >>> board.run(2)
    >>> walkers["x"].tolist(), sand.values.ravel().tolist()
    ([2.0, 4.0], [0.0, 0.5, 1.0, 0.0, 0.5])
    """

    period: ClassVar[float] = 1.0
    compiled: ClassVar[bool] = True


def swarm(board: Board, name: str) -> SwarmAgents:
    """The swarm of this name, on a running board or on one from `smlab.at`."""
    return SwarmAgents.on(board, name)


class SwarmAgents(Handle):
    """What `board.add` gives for a swarm. `agents["x"]` is a read-only copy of one attribute, for all."""

    _kind = Flock.kind

    def __repr__(self) -> str:
        return f"<Swarm {self.name!r} at t={self.board.now:g}: {len(self):,} agents, {self.steps:,} steps>"

    def __len__(self) -> int:
        return int(self._state().size)

    @exclusive
    def __getitem__(self, attribute: str) -> Any:
        flock: Flock = self._state()
        if attribute not in flock.attributes:
            raise KeyError(unknown("attribute", attribute, flock.attributes))
        values = flock.rows[attribute].copy()
        values.flags.writeable = False
        return values

    @property
    def steps(self) -> int:
        return int(self._state().steps)

    @property
    def totals(self) -> dict[str, float]:
        """Each `world.count`, summed over all steps so far."""
        return dict(self._state().totals)

    @exclusive
    def frame(self) -> pd.DataFrame:
        """A row for each agent."""
        import pandas as pd

        return pd.DataFrame({name: self[name] for name in self._state().attributes}).set_index("index")


def _plan(cls: Any, n: Any, given: dict[str, Any]) -> Plan:
    from smlab.space.program import Program

    if n is None:
        raise TypeError("a swarm needs a size: give n")
    attributes, size = _declared(cls), whole("n", n, 1)
    if (needed := size * len(attributes) * WORD) > MAX_BYTES:
        raise ValueError(
            f"the swarm is too large: {size:,} agents of {len(attributes)} attributes take {needed / 1e6:,.0f} MB, "
            f"and the limit is {MAX_BYTES // 10**6} MB"
        )
    settable = [name for name in attributes if name != "index"]
    for name in given.keys() - {*settable, *_OPTIONS}:
        raise TypeError(unknown("attribute or option", name, [*settable, *_OPTIONS]))
    initial = {
        name: _first(name, given.get(name, getattr(cls, name, 0)), attributes[name], size) for name in settable
    }
    period, compiled = (given.get(name, getattr(cls, name)) for name in _OPTIONS)
    if (step := _rule(cls, "step")) is None:
        raise TypeError(f"swarm {cls.__name__} needs `def step(agent, world)`")
    program = Program(_rule(cls, "start"), step, bool(compiled))
    return Plan(program, size, attributes, initial, number("period", period, positive=True))


def _declared(cls: type) -> dict[str, str]:
    attributes = {"index": "int", "x": "float", "y": "float"}
    for base in reversed(cls.__mro__):
        for name, annotation in inspect.get_annotations(base).items():
            kind = getattr(annotation, "__name__", annotation)  # it is text under `from __future__`
            if name in _OPTIONS:
                continue
            if name == "index":
                raise TypeError("every agent of a swarm has an index already; pick another name")
            if kind not in DTYPES or (kind == "bool" and name in ("x", "y")):
                raise TypeError(f"a swarm's attribute is an int, a float or a bool; {name} is declared as {kind}")
            attributes[name] = kind
    return attributes


def _first(name: str, value: Any, kind: str, size: int) -> Any:
    values = np.asarray(value)
    if values.dtype.kind not in "biuf" or values.shape not in ((), (size,)):
        raise ValueError(
            f"{name} must be a number, or {size:,} of them; not {np.array2string(values, threshold=5)}"
        )
    with np.errstate(invalid="ignore"):
        stored: Any = values.astype(DTYPES[kind])
    if kind != "float" and (stored != values).any():
        raise ValueError(f"{name} is declared as {kind}, so it cannot be {values[stored != values][0]}")
    return stored if stored.ndim else stored.item()


def _rule(cls: type, name: str) -> FunctionType | None:
    function = getattr(cls, name, None)
    if function is None:
        return None
    function = getattr(function, "py_func", function)
    plain = isinstance(function, FunctionType) and not (
        inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function)
    )
    if not plain or len(inspect.signature(function).parameters) != 2:
        raise TypeError(f"a swarm's {name} must be a plain function of two arguments: `def {name}(agent, world)`")
    return function  # type: ignore[no-any-return]
