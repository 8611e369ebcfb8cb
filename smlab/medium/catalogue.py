"""Finding stored pheromones by identity, trail or type."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from smlab.medium.pheromone import Pheromone

_serial = attrgetter("serial")


class Catalogue:
    def __init__(self) -> None:
        self.count = 0
        self.twins: dict[tuple[str, str, bytes], list[Pheromone]] = {}  # by identity, oldest first
        self.by_trail: dict[str, dict[int, Pheromone]] = {}
        self._by_type: dict[str, dict[str, dict[int, Pheromone]]] = {}  # and then by trail

    def add(self, pheromone: Pheromone) -> None:
        trail, type = pheromone.trail, pheromone.type
        insort(self.twins.setdefault((trail, type, pheromone.identity), []), pheromone, key=_serial)
        self.by_trail.setdefault(trail, {})[pheromone.serial] = pheromone
        self._by_type.setdefault(type, {}).setdefault(trail, {})[pheromone.serial] = pheromone
        self.count += 1

    def remove(self, pheromone: Pheromone) -> None:
        trail, type, serial = pheromone.trail, pheromone.type, pheromone.serial
        identity = (trail, type, pheromone.identity)
        _take(self.twins, identity, bisect_left(self.twins[identity], serial, key=_serial))
        _take(self.by_trail, trail, serial)
        _take(self._by_type[type], trail, serial)
        if not self._by_type[type]:
            del self._by_type[type]
        self.count -= 1

    def matching(self, trails: Sequence[str], types: Sequence[str]) -> list[Pheromone]:
        """Those of these trails and types; empty means all."""
        found: list[Pheromone] = []
        for by_trail in [self._by_type.get(type, {}) for type in types] or [self.by_trail]:
            for trail in trails or by_trail:
                if trail in by_trail:
                    found += by_trail[trail].values()
        return found


def _take(index: dict[Any, Any], key: object, place: int) -> None:
    del index[key][place]
    if not index[key]:
        del index[key]
