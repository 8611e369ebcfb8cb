"""Conditions made ready to evaluate. A probe knows its truth now, and when time alone could change it."""

from __future__ import annotations

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from smlab.core.payloads import Codec, encode
from smlab.core.runtime import Runtime
from smlab.medium import conditions as c
from smlab.medium.models import tag_filter
from smlab.medium.pheromones import Pheromones
from smlab.medium.selections import Selection
from smlab.medium.sensors import ANY, Sensor
from smlab.medium.traces import Traces, TraceSensor
from smlab.medium.windows import PatternWindow, RateWindow, Window

W = TypeVar("W", bound=Window)
_COMPARE: dict[str, Callable[[float, float], bool]] = {
    ">=": operator.ge,
    ">": operator.gt,
    "<=": operator.le,
    "<": operator.lt,
    "==": operator.eq,
    "!=": operator.ne,
}


class Probe(ABC):
    sensors: Sequence[Sensor]
    needs = 0.0  # while it is false and falling, no weaker pheromone than this can make it true
    wants_more = False  # whether only an emit, a release or a step can make it true

    @abstractmethod
    def met(self, now: float) -> bool: ...

    def value(self, now: float) -> float:
        return float(self.met(now))

    def can_turn(self, to: bool, now: float) -> bool:
        """Whether time alone might move it towards `to`. If not, nobody need wake up to look."""
        return False

    def next_change(self, now: float, horizon: float) -> float:
        """The first moment at which its truth might differ, or `horizon` if that is sooner."""
        return horizon


class Comparison(Probe):
    """A value against a threshold."""

    def __init__(self, operator: str, threshold: float) -> None:
        self._operator, self._threshold, self._compare = operator, threshold, _COMPARE[operator]

    @abstractmethod
    def only_falls(self) -> bool:
        """Whether, left alone, the value can never rise."""

    def met(self, now: float) -> bool:
        return self._compare(self.value(now), self._threshold)

    def can_turn(self, to: bool, now: float) -> bool:
        if self._operator not in c.INEQUALITIES or not self.only_falls():
            return True
        return to == (self._operator[0] == "<") and to != self.met(now)


class Threshold(Comparison):
    def __init__(self, condition: c.ThresholdCondition, selection: Selection) -> None:
        super().__init__(condition.operator, condition.value)
        self.sensors = [selection]
        self._selection, self._aggregation = selection, condition.aggregation
        self.wants_more = condition.aggregation != "avg" and condition.operator in (">=", ">")
        if condition.aggregation == "max" and self.wants_more:
            self.needs = condition.value

    def value(self, now: float) -> float:
        return self._selection.aggregate(self._aggregation, now, self._threshold)

    def only_falls(self) -> bool:
        # A mean jumps up when a weak member evaporates.
        return not self._selection.rising and (self._aggregation != "avg" or len(self._selection.entries) < 2)

    def next_change(self, now: float, horizon: float) -> float:
        horizon = min(horizon, self._selection.next_jump())
        low, high, side = now, math.nextafter(horizon, 0), self._side(now)
        if horizon == math.inf or high <= low or self._side(high) == side:
            return horizon
        while low < (middle := low + (high - low) / 2) < high:  # down to neighbouring floats
            low, high = (middle, high) if self._side(middle) == side else (low, middle)
            if high - low < (low - now) / 16 and self._selection.crowded():
                return low  # the last digits cost a scan each, and a write may yet move the crossing
        tidy = round(high, 9)  # 5.0 rather than 4.999999999999999, where both would do
        return tidy if high <= tidy <= min(horizon, high + 8 * math.ulp(high)) else high

    def _side(self, time: float) -> object:
        value = self.value(time)
        if self._operator in c.INEQUALITIES:
            return self._compare(value, self._threshold)
        return (value > self._threshold) - (value < self._threshold)


class Rate(Comparison):
    def __init__(self, condition: c.RateCondition, window: RateWindow) -> None:
        super().__init__(condition.operator, condition.value)
        self.sensors = [window]
        self._window, self._counts = window, condition.metric == "emissions_per_second"

    def value(self, now: float) -> float:
        window = self._window
        window.slide(now)
        return len(window.emits) / window.seconds if self._counts else window.added

    def only_falls(self) -> bool:
        return self._counts  # an emit may have lowered a pheromone, so a sum can rise as that emit leaves

    def next_change(self, now: float, horizon: float) -> float:
        self._window.slide(now)
        return min(horizon, self._window.emits[0][0]) if self._window.emits else horizon


class Pattern(Probe):
    def __init__(self, window: PatternWindow) -> None:
        self.sensors = [window]
        self._window = window

    def met(self, now: float) -> bool:
        return now < self._window.holds_before

    def can_turn(self, to: bool, now: float) -> bool:
        return not to and self.met(now)

    def next_change(self, now: float, horizon: float) -> float:
        return min(horizon, self._window.holds_before) if self.met(now) else horizon


class TraceTest(Probe):
    def __init__(self, operator: str, sensor: TraceSensor) -> None:
        self.sensors = [sensor]
        self._operator, self._sensor = operator, sensor

    def met(self, now: float) -> bool:
        present, equal = bool(self._sensor.present), bool(self._sensor.passing)
        if self._operator in ("exists", "not_exists"):
            return present == (self._operator == "exists")
        return equal if self._operator == "value_eq" else present and not equal


def _field_equals(codec: Codec, field: str | None, expected: Any, frozen: bytes) -> bool:
    value = codec.thaw(frozen)
    for part in field.split(".") if field else ():
        if not isinstance(value, Mapping) or part not in value:
            return False
        value = value[part]
    value, expected = (each.tolist() if hasattr(each, "tolist") else each for each in (value, expected))
    try:
        return bool(value == expected)
    except ValueError:  # there are arrays further in, which compare element by element
        return codec.freeze(value, True) == codec.freeze(expected, True)


class Composite(Probe):
    def __init__(self, operator: str, children: Sequence[Probe]) -> None:
        self._operator, self._children = operator, children
        self.sensors = [sensor for child in children for sensor in child.sensors]

    def met(self, now: float) -> bool:
        truths = (child.met(now) for child in self._children)
        return all(truths) if self._operator == "and" else any(truths) != (self._operator == "not")

    def value(self, now: float) -> float:
        return sum(child.met(now) for child in self._children)

    def can_turn(self, to: bool, now: float) -> bool:
        towards = to != (self._operator == "not")
        able = [child.can_turn(towards, now) for child in self._children]
        if self._operator == ("and" if to else "or"):  # every child must get there, or be there
            return any(able) and all(
                can or child.met(now) == to for can, child in zip(able, self._children, strict=True)
            )
        return any(able)

    def next_change(self, now: float, horizon: float) -> float:
        for child in self._children:
            horizon = child.next_change(now, horizon)
        return horizon


class Compiler:
    """Builds probes. Equal queries share one sensor, however many scents make them."""

    def __init__(self, runtime: Runtime, pheromones: Pheromones, traces: Traces) -> None:
        self._runtime, self._pheromones, self._traces = runtime, pheromones, traces

    def compile(self, condition: c.ScentCondition) -> Probe:
        match condition:
            case c.ThresholdCondition(trail=trail, signal_type=type, tags=tags):
                return Threshold(condition, self._pheromones.select(trail, type, tag_filter(tags)))
            case c.RateCondition(trail=trail, signal_type=type, window_ms=window_ms):
                return Rate(condition, self._window(RateWindow, trail, type, window_ms))
            case c.PatternCondition(sequence=steps, window_ms=window_ms, ordered=ordered):
                return Pattern(self._window(PatternWindow, steps, window_ms, ordered))
            case c.TraceCondition(operator=operator):
                return TraceTest(operator, self._trace_sensor(condition))
            case c.CompositeCondition(operator=operator, conditions=children):
                return Composite(
                    operator, [self.compile(child) for child in children[: 1 if operator == "not" else None]]
                )

    def retire(self, sensor: Sensor) -> None:
        self._pheromones.sensors.retire(sensor)
        self._traces.sensors.retire(sensor)

    def _window(self, cls: Callable[..., W], *arguments: Any) -> W:
        key: Hashable = (cls, encode(arguments))
        window: Any = self._pheromones.sensors.by_key.get(key)
        if window is None:
            window = cls(key, *arguments)
            window.recall(self._runtime)
            self._pheromones.sensors.add(window)
        return window  # type: ignore[no-any-return]

    def _trace_sensor(self, condition: c.TraceCondition) -> TraceSensor:
        codec, trail, name = self._runtime.codec, condition.trail, condition.key
        expected = codec.freeze(condition.expected) if condition.operator.startswith("value") else None
        key = (trail, name, condition.field, expected)
        sensor = self._traces.sensors.by_key.get(key)
        if not isinstance(sensor, TraceSensor):
            test = partial(_field_equals, codec, condition.field, codec.thaw(expected)) if expected else None
            sensor = TraceSensor(key, trail, name, test)
            for trace in self._traces.matching([trail], () if name == ANY else [name]):
                sensor.inscribed(trace.key, trace.value)
                sensor.last_write = max(sensor.last_write, trace.written)
            self._traces.sensors.add(sensor)
        return sensor
