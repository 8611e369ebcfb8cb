"""The sections of `inspect`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from smlab.medium.medium import Medium
from smlab.medium.models import milliseconds


def _trails(medium: Medium) -> list[dict[str, Any]]:
    now = medium.pheromones.catch_up()
    levels: dict[str, list[float]] = {}
    for pheromone in medium.pheromones.matching():
        if pheromone.live:
            levels.setdefault(pheromone.trail, []).append(pheromone.intensity(now))
    return [
        {
            "name": trail,
            "pheromone_count": len(each),
            "total_intensity": math.fsum(each),
            "avg_intensity": math.fsum(each) / len(each),
        }
        for trail, each in sorted(levels.items())
    ]


def _scents(medium: Medium) -> list[dict[str, Any]]:
    now = medium.pheromones.catch_up()
    return [
        {
            "scent_id": scent.id,
            "agent_endpoint": scent.spec.agent_endpoint,
            "condition_met": scent.probe.met(now),
            "in_cooldown": scent.cool_at is not None and now < scent.cool_at,
            "last_triggered_at": None if scent.fired_at is None else milliseconds(scent.fired_at),
        }
        for scent in medium.scents.by_id.values()
    ]


def _traces(medium: Medium) -> list[dict[str, Any]]:
    return [
        {
            "trail": each.trail,
            "key": each.key,
            "version": each.version,
            "updated_at": milliseconds(each.updated_at),
        }
        for each in medium.traces.matching()
    ]


def _stats(medium: Medium) -> dict[str, Any]:
    stored = medium.pheromones.matching()
    return {
        "total_pheromones": len(stored) + len(medium.claims.open),
        "active_pheromones": sum(each.live for each in stored),
        "total_scents": len(medium.scents.by_id),
        "total_traces": sum(map(len, medium.traces.by_trail.values())),
        "uptime_ms": milliseconds(medium.runtime.scheduler.now - medium.started_at),
    }


SECTIONS: dict[str, Callable[[Medium], Any]] = {
    "trails": _trails,
    "scents": _scents,
    "stats": _stats,
    "traces": _traces,
}
