"""What an agent knows, sees and says."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypedDict

import numpy as np
from numpy.typing import NDArray

Identifier = int
Array = NDArray[Any]


def array(name: str, value: object) -> Array:
    """The argument, which must be a NumPy array."""
    if not isinstance(value, np.ndarray):
        raise TypeError(f"{name} must be a NumPy array, not {type(value).__name__}")
    return value


class TimeSeries(dict[float, Array]):
    """A dict from time to array.

    >>> TimeSeries({0: np.zeros(1), 1: np.zeros(1)}) | {1: np.ones(1)}
    TimeSeries({0: array([0.]), 1: array([1.])})
    """

    __slots__ = ()
    __smlab_dict__ = True

    def __init__(self, iterable: Mapping[float, Array] | Iterable[tuple[float, Array]] | None = None) -> None:
        if iterable is not None:
            self.update(iterable)

    def __setitem__(self, time: float, value: Array) -> None:
        if not isinstance(time, numbers.Real) or isinstance(time, bool):
            raise TypeError(f"a TimeSeries' times must be numbers, not {type(time).__name__}")
        super().__setitem__(time, array("each value of a TimeSeries", value))

    def update(self, *points: Any, **named: Any) -> None:
        for time, value in dict(*points, **named).items():
            self[time] = value

    def setdefault(self, time: float, default: Any = None) -> Array:
        if time not in self:
            self[time] = default
        return self[time]

    def copy(self) -> Self:
        return type(self)(self)

    def __or__(self, other: Any) -> Self:  # type: ignore[override]
        return self.copy().__ior__(other)

    def __ior__(self, other: Any) -> Self:  # type: ignore[override]
        self.update(other)
        return self

    def __repr__(self) -> str:
        return f"TimeSeries({super().__repr__()})"


class _Series:
    """A vector's series, made on first use: most vectors describe others, and only ever hold a state."""

    def __set_name__(self, cls: type, name: str) -> None:
        self._slot = f"_{name}"

    def __get__(self, vector: object, cls: type | None = None) -> Any:
        if vector is None:
            return self
        if (series := getattr(vector, self._slot)) is None:
            setattr(vector, self._slot, series := TimeSeries())
        return series

    def __set__(self, vector: object, series: Mapping[float, Array]) -> None:
        if not isinstance(series, Mapping):
            raise TypeError(f"{self._slot[1:]} must be a TimeSeries, not {type(series).__name__}")
        setattr(vector, self._slot, series if isinstance(series, TimeSeries) else TimeSeries(series))


@dataclass(init=False, repr=False, eq=False)  # a dataclass, so that it can travel in a message
class AwarenessVector:
    """What is believed of one agent: its `state`, and its `intent`, `risk` and `uncertainty` over time."""

    id: Identifier
    _state: Array
    _intent: TimeSeries | None
    _risk: TimeSeries | None
    _uncertainty: TimeSeries | None

    intent = _Series()
    risk = _Series()
    uncertainty = _Series()

    def __init__(
        self,
        ID: Identifier,
        current_state: Array,
        intent: TimeSeries | None = None,
        risk: TimeSeries | None = None,
        uncertainty: TimeSeries | None = None,
    ) -> None:
        self.id, self._state = ID, array("current_state", current_state)
        self._intent = self._risk = self._uncertainty = None
        if intent is not None:
            self.intent = intent
        if risk is not None:
            self.risk = risk
        if uncertainty is not None:
            self.uncertainty = uncertainty

    @property
    def state(self) -> Array:
        """It may be changed, but not its length."""
        if not self._state.flags.writeable:  # all who saw an agent share one snapshot, until they look at it
            self._state = self._state.copy()
        return self._state

    @state.setter
    def state(self, state: Array) -> None:
        if array("state", state).size != self._state.size:
            raise ValueError(f"the state of agent {self.id} has length {self._state.size}, not {state.size}")
        self._state = state

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_state": self.state}  # or copies of two vectors would share a writeable state

    def __repr__(self) -> str:
        series = (f", {name}={each}" for name in ("intent", "risk", "uncertainty") if (each := getattr(self, name)))
        return f"AwarenessVector({self.id}, {self._state!r}{''.join(series)})"


class KnowledgeDatabase(TypedDict):
    """Subclass it to declare what an agent knows. A plain dict does as well."""


MultiAgentAwarenessVector = dict[Identifier, AwarenessVector]
MultiAgentKnowledgeDatabase = dict[Identifier, Any]


@dataclass(frozen=True)
class StateObservation:
    """One sighting. It keeps a copy of the state, since simulators change their arrays in place."""

    observed_object_id: Identifier
    state: Array

    def __post_init__(self) -> None:
        object.__setattr__(self, "state", array("an observed state", self.state).copy())


@dataclass(frozen=True)
class Message:
    """Subclass it, as a frozen dataclass, to carry something."""

    sender_id: Identifier
    receiver_id: Identifier


@dataclass(frozen=True)
class InfoMessage(Message):
    """Carries what the sender believes and knows."""

    awareness_database: MultiAgentAwarenessVector
    knowledge_database: MultiAgentKnowledgeDatabase
