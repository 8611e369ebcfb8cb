"""The live pheromones of one trail and type, kept so that aggregates and claims need no scan."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable
from heapq import heapify, heappop, heappush, heapreplace
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from smlab.medium.decay import Curve
from smlab.medium.models import TagFilter
from smlab.medium.pheromone import Pheromone
from smlab.medium.sensors import Sensor, Watcher

_FEW = 8  # up to this many, a scan is quicker than an index
_DRIFT = 1e-9  # a running sum this near its threshold is added up afresh
_serial, _changes_at = attrgetter("serial"), attrgetter("changes_at")


class Ranking:
    """A heap of entries, from which those that have ended fall as they reach the top."""

    def __init__(self, key: Callable[[Pheromone], Any], entries: Iterable[Pheromone]) -> None:
        self._key = key
        self._heap = [(key(entry), entry.serial, id(entry), entry) for entry in entries]
        heapify(self._heap)

    def __len__(self) -> int:
        return len(self._heap)

    def add(self, entry: Pheromone) -> None:
        heappush(self._heap, (self._key(entry), entry.serial, id(entry), entry))

    def first(self) -> Pheromone:
        while self._heap[0][-1].ended < math.inf:
            heappop(self._heap)
        return self._heap[0][-1]

    def first_now(self) -> Pheromone:
        """`first`, for keys that grow with time: only those that might still come first are worked out again."""
        while (key := self._key(entry := self.first())) != self._heap[0][0]:
            heapreplace(self._heap, (key, entry.serial, id(entry), entry))
        return entry


class Cohort:
    """Entries on one curve. They keep their order of strength for good, and their sum follows the curve."""

    def __init__(self, curve: Curve) -> None:
        self.curve = curve
        self.count = 0
        self.strongest = Ranking(_weakness, ())
        self._sum = self._at = 0.0

    def sum(self, now: float) -> float:
        return self.curve.intensity(self._sum, now - self._at, self.count)

    def change(self, entry: Pheromone, sign: int, now: float) -> None:
        self._sum, self._at = self.sum(now) + sign * entry.intensity(now), now
        self.count += sign
        if sign > 0:
            self.strongest.add(entry)


class Selection(Sensor):
    """Holds copies, each marked with the version at which it left, so any past state can be read later."""

    def __init__(self, key: Hashable, trail: str, type: str, tags: TagFilter | None, clock: Callable[[], float]):
        super().__init__(key, [(trail, type)])
        self.entries: dict[int, Pheromone] = {}
        self.rising: dict[int, Pheromone] = {}  # those, live or not, that a step will raise
        self._tags, self._clock = tags, clock
        self._faintness: Callable[[Pheromone], float] = lambda entry: -entry.intensity(clock())
        self._version = 0
        self._history: list[Pheromone] = []
        self._rankings: dict[Callable[[Pheromone], Any], Ranking] = {}
        self._risers = Ranking(_changes_at, ())
        self._cohorts: dict[Curve, Cohort] | None = None  # kept only for more than a few

    def put(self, pheromone: Pheromone) -> bool:
        if self._tags is not None and not self._tags.accepts(pheromone.tags):
            return False
        if pheromone.rises:
            self.rising[pheromone.serial] = riser = replace(pheromone)
            self._risers.add(riser)
        if pheromone.live:
            self.entries[pheromone.serial] = entry = replace(pheromone)
            self._history.append(entry)
            for ranking in self._rankings.values() if self._rankings else ():
                ranking.add(entry)
            if self._cohorts is not None:
                self._join(self._cohorts, entry)
            elif len(self.entries) > _FEW:
                self._rebuild()
        return True

    def drop(self, pheromone: Pheromone) -> bool:
        rose = pheromone.serial in self.rising
        if rose:
            self.rising.pop(pheromone.serial).ended = self._version
            if len(self._risers) > 2 * len(self.rising):
                self._risers = Ranking(_changes_at, self.rising.values())
        entry = self.entries.pop(pheromone.serial, None)
        if entry is None:
            return rose
        entry.ended = self._version = self._version + 1
        if len(self._history) > 2 * len(self.entries) + _FEW:
            self._rebuild()
        elif self._cohorts is not None:
            self._cohorts[entry.curve].change(entry, -1, self._clock())
            if not self._cohorts[entry.curve].count:
                del self._cohorts[entry.curve]
        return True

    def minding_removals(self) -> Iterable[Watcher]:
        return self.watchers if self.rising else self.wary  # a step could hide the dip that a removal leaves

    def crowded(self) -> bool:
        return self._cohorts is not None

    def idle(self) -> bool:
        return not (self.watchers or self.entries or self.rising)

    def _join(self, cohorts: dict[Curve, Cohort], entry: Pheromone) -> None:
        if entry.curve not in cohorts:
            cohorts[entry.curve] = Cohort(entry.curve)
        cohorts[entry.curve].change(entry, 1, self._clock())

    def _rebuild(self) -> None:
        """Forget what has ended, along with the rounding errors in the sums."""
        self._history = list(self.entries.values())  # a new list: triggers may still hold the old one
        self._rankings = {}
        self._cohorts = None
        if len(self.entries) > _FEW:
            self._cohorts = {}
            for entry in self._history:
                self._join(self._cohorts, entry)

    def remember(self) -> Callable[[], list[Pheromone]]:
        """A function that gives today's entries whenever it is called. Making it copies nothing."""
        history, size, version = self._history, len(self._history), self._version
        return lambda: [entry for entry in history[:size] if entry.ended > version]

    def _first(self, key: Callable[[Pheromone], Any]) -> Pheromone:
        if len(self.entries) <= _FEW:
            return min(self.entries.values(), key=key)
        return self._ranking(key).first()

    def _ranking(self, key: Callable[[Pheromone], Any]) -> Ranking:
        if key not in self._rankings:
            self._rankings[key] = Ranking(key, self.entries.values())
        return self._rankings[key]

    def oldest(self) -> Pheromone:
        return self._first(_serial)

    def strongest(self, now: float) -> Pheromone:
        return max(self._leaders(now), key=lambda entry: (entry.intensity(now), -entry.serial))

    def _leaders(self, now: float) -> Iterable[Pheromone]:
        """A few entries, among which is the strongest."""
        if self._cohorts is None:
            return self.entries.values()
        if len(self._cohorts) > max(_FEW, len(self.entries) // 4) and now == self._clock():  # few share a curve
            return [self._ranking(self._faintness).first_now()]
        return [cohort.strongest.first() for cohort in self._cohorts.values()]

    def next_jump(self) -> float:
        """When an entry next evaporates or steps. Until then, every aggregate falls smoothly or stays."""
        soonest = self._first(_changes_at).changes_at if self.entries else math.inf
        return min(soonest, self._risers.first().changes_at) if self.rising else soonest

    def aggregate(self, aggregation: str, now: float, threshold: float) -> float:
        """The aggregate at any time before `next_jump`; exact wherever it is near `threshold`."""
        count = len(self.entries)
        if aggregation == "count" or not count:
            return count
        if aggregation == "any":
            return 1
        if aggregation == "max":
            strongest = 0.0
            for entry in self._leaders(now):
                level = entry.curve.intensity(entry.level, now - entry.since)
                strongest = level if level > strongest else strongest
            return strongest
        divisor = count if aggregation == "avg" else 1
        if self._cohorts is not None:
            total = sum([cohort.sum(now) for cohort in self._cohorts.values()])
            if abs(total - threshold * divisor) > _DRIFT * (1 + total):
                return total / divisor
        return math.fsum([entry.intensity(now) for entry in self.entries.values()]) / divisor


def _weakness(entry: Pheromone) -> tuple[float, float]:
    """On one curve, the one that evaporates last is the strongest at every moment."""
    return -entry.curve.expiry(entry.level, entry.since), -entry.level
