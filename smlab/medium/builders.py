"""Short ways to write the common conditions."""

from __future__ import annotations

from typing import Any

from smlab.core.errors import number
from smlab.medium.conditions import (
    CompositeCondition,
    PatternCondition,
    RateCondition,
    ScentCondition,
    ThresholdCondition,
    TraceCondition,
)
from smlab.medium.models import Tags


def threshold(
    trail: str,
    signal_type: str,
    operator: str = ">=",
    value: float = 0.5,
    aggregation: str = "max",
    *,
    tags: Tags = None,
) -> ThresholdCondition:
    """An aggregate of live pheromones, compared with a value.

    >>> threshold("jobs", "open", "<", 3, "count").aggregation
    'count'
    """
    return ThresholdCondition(
        trail=trail,
        signal_type=signal_type,
        operator=operator,
        value=value,
        aggregation=aggregation,
        tags=tags,
    )


def exists(trail: str, signal_type: str) -> ThresholdCondition:
    """At least one is live."""
    return threshold(trail, signal_type, ">=", 1, "any")


def count_gte(trail: str, signal_type: str, count: int) -> ThresholdCondition:
    """At least `count` are live."""
    return threshold(trail, signal_type, ">=", count, "count")


quorum = count_gte


def high_load(trail: str, signal_type: str, threshold_count: int = 10) -> ThresholdCondition:
    """At least `threshold_count` are live."""
    return count_gte(trail, signal_type, threshold_count)


def max_gte(trail: str, signal_type: str, value: float) -> ThresholdCondition:
    """The strongest is at least `value`."""
    return threshold(trail, signal_type, ">=", value, "max")


def sum_gte(trail: str, signal_type: str, value: float) -> ThresholdCondition:
    """The intensities add up to at least `value`."""
    return threshold(trail, signal_type, ">=", value, "sum")


def avg_gte(trail: str, signal_type: str, value: float) -> ThresholdCondition:
    """The mean intensity is at least `value`."""
    return threshold(trail, signal_type, ">=", value, "avg")


def rate(
    trail: str,
    signal_type: str,
    operator: str = ">=",
    value: float = 1.0,
    window_ms: float = 10_000,
    metric: str = "emissions_per_second",
    *,
    window: float | None = None,
) -> RateCondition:
    """Emits a second over the last `window` seconds, or `window_ms` milliseconds, compared with a value."""
    window_ms = window_ms if window is None else 1000 * number("window", window, positive=True)
    return RateCondition(
        trail=trail,
        signal_type=signal_type,
        operator=operator,
        value=value,
        window_ms=window_ms,
        metric=metric,
    )


def pattern(*steps: Any, window: float, ordered: bool = True) -> PatternCondition:
    """An emit for each (trail, type) or (trail, type, min_intensity) within the last `window` seconds."""
    return PatternCondition(
        sequence=steps, window_ms=1000 * number("window", window, positive=True), ordered=ordered
    )


def and_(*conditions: ScentCondition) -> CompositeCondition:
    """All of them hold."""
    return CompositeCondition(operator="and", conditions=conditions)


def or_(*conditions: ScentCondition) -> CompositeCondition:
    """At least one holds."""
    return CompositeCondition(operator="or", conditions=conditions)


def not_(condition: ScentCondition) -> CompositeCondition:
    """It does not hold."""
    return CompositeCondition(operator="not", conditions=[condition])


def trace_exists(trail: str, key: str = "*") -> TraceCondition:
    """There is such a trace."""
    return TraceCondition(trail=trail, key=key, operator="exists")


def trace_not_exists(trail: str, key: str = "*") -> TraceCondition:
    """There is no such trace."""
    return TraceCondition(trail=trail, key=key, operator="not_exists")


def trace_equals(trail: str, key: str, field: str, expected: Any) -> TraceCondition:
    """A trace has `expected` at the dotted path `field`."""
    return TraceCondition(trail=trail, key=key, operator="value_eq", field=field, expected=expected)


def heartbeat_stale(trail: str, min_intensity: float = 0.3) -> CompositeCondition:
    """No "heartbeat" on the trail is as strong as `min_intensity`."""
    return not_(max_gte(trail, "heartbeat", min_intensity))


def unless_paused(condition: ScentCondition, pause_trail: str = "control") -> CompositeCondition:
    """The condition holds, and no "pause" of 0.5 or more is on `pause_trail`."""
    return and_(condition, not_(max_gte(pause_trail, "pause", 0.5)))


def with_cooldown_guard(
    condition: ScentCondition, guard_trail: str, guard_type: str = "processing"
) -> CompositeCondition:
    """The condition holds, and no guard pheromone is live."""
    return and_(condition, not_(exists(guard_trail, guard_type)))
