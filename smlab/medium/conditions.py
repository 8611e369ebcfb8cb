"""What a scent can watch for: SBP's five kinds of condition, and builders for the common ones."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec.structs import force_setattr

from smlab.core.errors import number, one_of, text
from smlab.medium.models import Model, Tags, from_tagged, tag_filter

MAX_DEPTH = 32
MAX_PARTS = 1_000  # conditions in one composite, at all depths
MAX_STEPS = 100  # in one pattern
AGGREGATIONS = ("max", "sum", "avg", "count", "any")
INEQUALITIES = (">=", ">", "<=", "<")
_LOWEST = -sys.float_info.max


class ThresholdCondition(Model, frozen=True, kw_only=True):
    """Compares an aggregate of the live pheromones of one trail and type ("*" for all). Of nothing, it is 0."""

    type: Literal["threshold"] = "threshold"
    trail: str
    signal_type: str
    aggregation: str = "max"
    operator: str = ">="
    value: float
    tags: Tags = None

    def __post_init__(self) -> None:
        force_setattr(self, "trail", text("trail", self.trail))
        force_setattr(self, "signal_type", text("signal_type", self.signal_type))
        one_of("aggregation", self.aggregation, AGGREGATIONS)
        one_of("operator", self.operator, (*INEQUALITIES, "==", "!="))
        force_setattr(self, "value", number("value", self.value, _LOWEST))
        force_setattr(self, "tags", tag_filter(self.tags))


class RateCondition(Model, frozen=True, kw_only=True):
    """Compares the emits a second in a sliding window, or the intensity that they added in all."""

    type: Literal["rate"] = "rate"
    trail: str
    signal_type: str
    metric: str = "emissions_per_second"
    window_ms: float = 10_000
    operator: str = ">="
    value: float

    def __post_init__(self) -> None:
        force_setattr(self, "trail", text("trail", self.trail))
        force_setattr(self, "signal_type", text("signal_type", self.signal_type))
        one_of("metric", self.metric, ("emissions_per_second", "intensity_delta"))
        one_of("operator", self.operator, INEQUALITIES)
        force_setattr(self, "window_ms", number("window_ms", self.window_ms, positive=True))
        force_setattr(self, "value", number("value", self.value, _LOWEST))


class PatternStep(Model, frozen=True):
    trail: str
    signal_type: str
    min_intensity: float = 0.0

    def __post_init__(self) -> None:
        force_setattr(self, "trail", text("trail", self.trail))
        force_setattr(self, "signal_type", text("signal_type", self.signal_type))
        force_setattr(self, "min_intensity", number("min_intensity", self.min_intensity, 0, 1))


class PatternCondition(Model, frozen=True, kw_only=True):
    """Holds while each step has an emit of its own within the window, in order unless `ordered=False`."""

    type: Literal["pattern"] = "pattern"
    sequence: Sequence[Any]
    window_ms: float
    ordered: bool = True

    def __post_init__(self) -> None:
        if not 0 < len(self.sequence) <= MAX_STEPS:
            raise ValueError(f"sequence must have 1 to {MAX_STEPS} steps, not {len(self.sequence)}")
        force_setattr(self, "sequence", [_as_step(step) for step in self.sequence])
        force_setattr(self, "window_ms", number("window_ms", self.window_ms, positive=True))


class TraceCondition(Model, frozen=True, kw_only=True):
    """Tests the traces of one trail and key ("*" for all). `field` is a dotted path into their values."""

    type: Literal["trace"] = "trace"
    trail: str
    key: str = "*"
    operator: str = "exists"
    field: str | None = None
    expected: Any = None

    def __post_init__(self) -> None:
        force_setattr(self, "trail", text("trail", self.trail))
        force_setattr(self, "key", text("key", self.key))
        one_of("operator", self.operator, ("exists", "not_exists", "value_eq", "value_neq"))
        force_setattr(self, "field", None if self.field is None else text("field", self.field))


class CompositeCondition(Model, frozen=True, kw_only=True):
    """Combines conditions with "and", "or" or "not"."""

    type: Literal["composite"] = "composite"
    operator: str
    conditions: Sequence[Any]

    def __post_init__(self) -> None:
        one_of("operator", self.operator, ("and", "or", "not"))
        if not isinstance(self.conditions, list | tuple):
            raise TypeError(f"conditions must be a list, not {type(self.conditions).__name__}")
        if not self.conditions:
            raise ValueError("conditions must not be empty")
        _check_size(self.conditions)
        force_setattr(self, "conditions", [as_condition(condition) for condition in self.conditions])


ScentCondition = ThresholdCondition | RateCondition | PatternCondition | TraceCondition | CompositeCondition
MODELS: dict[str, type[ScentCondition]] = {
    "threshold": ThresholdCondition,
    "composite": CompositeCondition,
    "rate": RateCondition,
    "pattern": PatternCondition,
    "trace": TraceCondition,
}


def as_condition(condition: ScentCondition | Mapping[str, Any]) -> ScentCondition:
    """The condition itself, or the one that a dict describes."""
    if isinstance(condition, Mapping) and "within_ms" in condition:  # the specification's name for it
        condition = {"window_ms" if key == "within_ms" else key: value for key, value in condition.items()}
    return from_tagged("condition", condition, MODELS)


def _as_step(step: Any) -> PatternStep:
    if isinstance(step, PatternStep):
        return step
    if isinstance(step, Mapping):
        return PatternStep(**step)
    if isinstance(step, tuple | list):
        return PatternStep(*step)
    raise TypeError(f"each of sequence must be (trail, signal_type) or a dict of them, not {step!r}")


def _check_size(level: Sequence[Any]) -> None:
    parts = 0
    for _ in range(MAX_DEPTH):
        parts += len(level)
        if parts > MAX_PARTS:
            raise ValueError(f"conditions has more than {MAX_PARTS} parts")
        level = [child for each in level for child in _children(each)]
        if not level:
            return
    raise ValueError(f"conditions are nested more than {MAX_DEPTH} levels deep")


def _children(condition: Any) -> Any:
    return (
        condition.get("conditions", ()) if isinstance(condition, Mapping) else getattr(condition, "conditions", ())
    )
