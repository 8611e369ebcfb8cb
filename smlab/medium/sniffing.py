"""Reading the pheromone store."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple

from smlab.medium.models import AggregateStats, Dumpable, PheromoneSnapshot, TagFilter, milliseconds
from smlab.medium.pheromone import Pheromone
from smlab.medium.pheromones import Pheromones

Ranked = list[tuple[float, int, Pheromone]]  # -intensity, serial, pheromone
Thaw = Callable[[Any], Any]


class Query(NamedTuple):
    """A sniff's checked arguments. Filters combine by AND, and an empty one keeps everything."""

    trails: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    min_intensity: float = 0.0
    max_age_ms: float | None = None
    tags: TagFilter | None = None
    limit: int | None = 100
    include_evaporated: bool = False

    def given(self) -> dict[str, Any]:
        """The arguments that differ from their defaults."""
        return {
            name: value
            for name, value, default in zip(self._fields, self, _DEFAULTS, strict=True)
            if value != default
        }


_DEFAULTS = Query()


class SniffResult(Dumpable):
    """`pheromones` are strongest first, then oldest. `timestamp` is in milliseconds."""

    def __init__(self, timestamp: int, pheromones: list[PheromoneSnapshot], matches: Ranked) -> None:
        self.timestamp, self.pheromones, self._matches = timestamp, pheromones, matches

    @cached_property
    def aggregates(self) -> dict[str, AggregateStats]:
        """By "trail/type", over all matches, whatever the limit."""
        groups: dict[str, list[float]] = {}
        for weakness, _, p in self._matches:
            groups.setdefault(f"{p.trail}/{p.type}", []).append(-weakness)
        return {
            name: AggregateStats(len(levels), (total := math.fsum(levels)), levels[0], total / len(levels))
            for name, levels in groups.items()
        }

    def _fields(self) -> dict[str, Any]:
        return {"timestamp": self.timestamp, "pheromones": self.pheromones, "aggregates": self.aggregates}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SniffResult) and self.model_dump() == other.model_dump()

    def __repr__(self) -> str:
        return (
            f"SniffResult(timestamp={self.timestamp}, pheromones={self.pheromones}, aggregates={self.aggregates})"
        )


def sniff(store: Pheromones, query: Query, thaw: Thaw) -> tuple[SniffResult, list[int]]:
    """The result, and the id of the latest emit of each pheromone in it."""
    now = store.catch_up()
    found = store.matching(query.trails, query.types)
    if query.include_evaporated:
        found += [p for p in store.evaporated if p.within(query.trails, query.types)]
    else:
        found = [p for p in found if p.live]
    if query.tags is not None:
        found = [p for p in found if query.tags.accepts(p.tags)]
    if query.max_age_ms is not None:
        found = [p for p in found if milliseconds(now - p.emitted_at) <= query.max_age_ms]
    ranked = rank(found, now)
    while ranked and -ranked[-1][0] < query.min_intensity:
        ranked.pop()
    shown = ranked[: query.limit]
    return SniffResult(milliseconds(now), snapshots(shown, now, thaw), ranked), [p.written for _, _, p in shown]


def rank(pheromones: Iterable[Pheromone], now: float) -> Ranked:
    """Strongest first, then oldest."""
    return sorted([(-p.curve.intensity(p.level, now - p.since), p.serial, p) for p in pheromones])


def snapshots(ranked: Ranked, now: float, thaw: Thaw) -> list[PheromoneSnapshot]:
    to_int = float.__round__  # a third of the cost of `round`
    return [
        PheromoneSnapshot(
            p.id, p.trail, p.type, -weakness, thaw(p.payload), to_int((now - p.emitted_at) * 1000.0), [*p.tags]
        )
        for weakness, _, p in ranked
    ]
