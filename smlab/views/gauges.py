"""What a scent would measure on a trail over time, and the thresholds that scents compare it with."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smlab.core.runtime import Runtime
from smlab.medium.conditions import CompositeCondition, ScentCondition, ThresholdCondition, as_condition
from smlab.views.stretches import Table, intensities

_SAMPLES = 96  # across the window, at least
_MAX_JUMPS = 400  # past this many in the window, jumps are not traced one by one
_BLOCK = 1 << 18  # intensities worked out at once
_MEMBER_AND_METHOD = re.compile(r"(-\d+)?:[^:]*$")


class Gauge:
    """One aggregate of the unclaimed pheromones. The past cannot change, so each sample is taken once."""

    def __init__(self, aggregation: str) -> None:
        self._aggregation = aggregation
        self._times: NDArray[Any] = np.empty(0)
        self._values: NDArray[Any] = np.empty(0)

    def trace(self, table: Table, start: float, t: float, span: float) -> tuple[NDArray[Any], NDArray[Any]]:
        """Times from `start` to `t`, and the value at each."""
        step = 2.0 ** math.floor(math.log2(span / _SAMPLES))
        kept = (self._times > start) & (self._times < t)
        times, values = self._times[kept], self._values[kept]
        since = times[-1] if len(times) else start
        fresh = np.arange(math.floor(since / step), math.ceil(t / step)) * step
        if len(table) <= _MAX_JUMPS:
            jumps = np.r_[table["start"], table["end"]]
            fresh = np.unique(np.r_[fresh, jumps, np.nextafter(jumps, 0)])
        fresh = fresh[(fresh > since) & (fresh < t)]
        [first], (*middle, last) = self._sample(table, np.r_[start]), self._sample(table, np.r_[fresh, t])
        self._times, self._values = np.r_[times, fresh], np.r_[values, middle]
        return np.r_[start, self._times, t], np.r_[first, self._values, last]

    def _sample(self, table: Table, times: NDArray[Any]) -> NDArray[Any]:
        values = []
        for block in np.array_split(times, min(len(times), 1 + len(table) * len(times) // _BLOCK)):
            rows = table.compress((table["start"] <= block[-1]) & (table["end"] > block[0]) & ~table["claimed"])
            live = (rows["start"][:, None] <= block) & (block < rows["end"][:, None])
            count = live.sum(axis=0)
            if self._aggregation in ("count", "any"):
                values.append(count if self._aggregation == "count" else count > 0)
                continue
            levels = intensities(rows, block) * live
            total = levels.max(axis=0, initial=0) if self._aggregation == "max" else levels.sum(axis=0)
            values.append(total / np.maximum(count, 1) if self._aggregation == "avg" else total)
        return np.concatenate(values).astype(float)


class Watches:
    """The threshold conditions of the scents in force."""

    def __init__(self, runtime: Runtime) -> None:
        self.conditions: list[tuple[ThresholdCondition, list[str]]] = []  # each distinct one, and who watches it
        self._runtime = runtime
        self._scents: dict[str, tuple[str, bytes]] = {}

    def read(self, ids: range) -> None:
        events = list(self._runtime.log.select(ids, kind=("scent", "unscent")))
        for event in events:
            if event.kind == "unscent":
                self._scents.pop(event.topic, None)
            else:
                self._scents[event.topic] = _watcher(event.agent, event.topic), event.blob
        if events:
            found: dict[str, tuple[ThresholdCondition, list[str]]] = {}
            for watcher, blob in dict.fromkeys(self._scents.values()):
                for condition in _thresholds(as_condition(self._runtime.codec.thaw(blob)["condition"])):
                    found.setdefault(repr(condition), (condition, []))[1].append(watcher)
            self.conditions = list(found.values())


def _watcher(agent: str, scent_id: str) -> str:
    """The group whose `@when` method it is, or else the scent's id."""
    return _MEMBER_AND_METHOD.sub("", scent_id) if agent and scent_id.startswith(f"{agent}:") else scent_id


def _thresholds(condition: ScentCondition) -> Iterator[ThresholdCondition]:
    if isinstance(condition, ThresholdCondition):
        yield condition
    elif isinstance(condition, CompositeCondition):
        for part in condition.conditions:
            yield from _thresholds(part)
