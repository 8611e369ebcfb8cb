"""Reading the pheromone store."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from smlab.medium.models import AggregateStats, SniffResult, TagFilter, milliseconds
from smlab.medium.pheromone import Pheromone
from smlab.medium.pheromones import Pheromones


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


def sniff(store: Pheromones, query: Query, thaw: Callable[[bytes], Any]) -> tuple[SniffResult, list[int]]:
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
    snapshots = [p.snapshot(-weakness, now, thaw) for weakness, _, p in shown]
    return SniffResult(milliseconds(now), snapshots, _aggregates(ranked)), [p.written for _, _, p in shown]


def rank(pheromones: Iterable[Pheromone], now: float) -> list[tuple[float, int, Pheromone]]:
    """(-intensity, serial, pheromone) for each: strongest first, then oldest."""
    return sorted([(-p.curve.intensity(p.level, now - p.since), p.serial, p) for p in pheromones])


def _aggregates(ranked: list[tuple[float, int, Pheromone]]) -> dict[str, AggregateStats]:
    groups: dict[str, list[float]] = {}
    for weakness, _, p in ranked:
        groups.setdefault(f"{p.trail}/{p.type}", []).append(-weakness)
    return {
        name: AggregateStats(len(levels), (total := math.fsum(levels)), levels[0], total / len(levels))
        for name, levels in groups.items()
    }
