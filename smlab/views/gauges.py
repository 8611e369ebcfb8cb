"""What a scent would measure on a trail over time, and the thresholds that scents compare it with."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from smlab.core.runtime import Runtime
from smlab.medium.conditions import CompositeCondition, ScentCondition, ThresholdCondition, as_condition
from smlab.views.columns import Column, Rows, Spans, Table, runs
from smlab.views.stretches import Stretches

_SAMPLES = 96  # across the window, at least
_MAX_JUMPS = 400  # past this many in the window, jumps are not traced one by one
_BUDGET = 1 << 18  # intensities that one trace may work out, besides those at its ends
_MAX_TRIGGERS = 150
_MEMBER_AND_METHOD = re.compile(r"(-\d+)?:[^:]*$")


class Gauge:
    """One aggregate of the unclaimed pheromones. The past cannot change, so play takes each sample once."""

    def __init__(self, stretches: Stretches, aggregation: str) -> None:
        self._stretches, self._aggregation = stretches, aggregation
        self._times: Column = np.empty(0)
        self._values: Column = np.empty(0)
        self._start = 0.0

    def trace(self, rows: Rows, start: float, t: float, span: float) -> tuple[Column, Column]:
        """Times from `start` to `t`, and the value at each. Very many pheromones are sampled less often."""
        rows, step = rows.where(~rows["claimed"]), 2.0 ** math.floor(math.log2(span / _SAMPLES))
        kept = (self._times > start) & (self._times < t) & (start >= self._start)
        times, values, self._start = self._times[kept], self._values[kept], start
        since = times[-1] if len(times) else start
        overlap = (np.minimum(rows["end"], t) - np.maximum(rows["start"], since)).clip(0).sum()
        step *= 2 ** math.ceil(math.log2(max(1, overlap / step / _BUDGET)))
        grid = np.arange(math.floor(since / step), math.ceil(t / step)) * step
        fresh = grid[(grid > since) & (grid < t)]
        if len(rows) <= _MAX_JUMPS:
            jumps = np.r_[rows["start"], rows["end"]]
            fresh = np.unique(np.r_[fresh, jumps, np.nextafter(jumps, 0)])
            fresh = fresh[(fresh > since) & (fresh < t)]
        sampled = self._sample(rows, np.r_[start, fresh, t])
        self._times, self._values = np.r_[times, fresh], np.r_[values, sampled[1:-1]]
        return np.r_[start, self._times, t], np.r_[sampled[0], self._values, sampled[-1]]

    def _sample(self, rows: Rows, times: Column) -> Column:
        first, stop = np.searchsorted(times, rows["start"]), np.searchsorted(times, rows["end"])
        samples = runs(first, stop - first)  # for each stretch, those that fall within it
        count = np.bincount(samples, minlength=len(times))
        if self._aggregation in ("count", "any"):
            return (count if self._aggregation == "count" else count > 0).astype(float)
        levels = self._stretches.intensities(rows, times[samples], np.repeat(np.arange(len(rows)), stop - first))
        values = np.zeros(len(times))
        (np.maximum if self._aggregation == "max" else np.add).at(values, samples, levels)
        return values / np.maximum(count, 1) if self._aggregation == "avg" else values


class Watch(NamedTuple):
    condition: ThresholdCondition
    watchers: list[str]
    scents: list[int]  # the codes of their ids


class Watches:
    """The threshold conditions of the scents in force at any time, and when those scents fired."""

    def __init__(self, runtime: Runtime) -> None:
        self.triggers = Table(time="f8", scent="i4")
        self._runtime = runtime
        self._scents = Spans(scent="i4", spec="i4")
        self._open: dict[str, int] = {}
        self._specs: dict[tuple[str, bytes], int] = {}  # by watcher and payload, which a group's members share
        self._conditions: list[tuple[str, list[ThresholdCondition]]] = []

    def read(self, ids: range) -> None:
        log = self._runtime.log
        for _, rows in log.scan(ids, kind=["trigger"]):
            self.triggers.append(time=rows["time"], scent=rows["topic"])
        for event in log.select(ids, kind=("scent", "unscent")):
            if (row := self._open.pop(event.topic, None)) is not None:
                self._scents.cut(np.array([row]), event.time)
            if event.kind == "scent":
                self._open[event.topic] = len(self._scents)
                spec = self._spec(_watcher(event.agent, event.topic), event.blob)
                self._scents.append(start=event.time, end=np.inf, scent=log.symbols[event.topic], spec=spec)

    def at(self, t: float) -> list[Watch]:
        """Each distinct condition."""
        found: dict[str, Watch] = {}
        rows = self._scents.during(t, t)
        scents: dict[int, list[int]] = {}
        for spec, scent in zip(rows["spec"].tolist(), rows["scent"].tolist(), strict=True):
            scents.setdefault(spec, []).append(scent)
        for spec, codes in scents.items():
            watcher, conditions = self._conditions[spec]
            for condition in conditions:
                watch = found.setdefault(repr(condition), Watch(condition, [], []))
                watch.watchers.append(watcher)
                watch.scents.extend(codes)
        return list(found.values())

    def fired(self, scents: list[int], start: float, t: float) -> Column:
        """When any of these scents fired. Of those too close to tell apart, the first stands for all."""
        part = slice(self.triggers.until(math.nextafter(start, -1)), self.triggers.until(t))
        times = self.triggers["time"][part].compress(np.isin(self.triggers["scent"][part], scents))
        step = 2.0 ** math.floor(math.log2((t - start or 1) / _MAX_TRIGGERS))
        return times.compress(np.diff(np.floor(times / step), prepend=-1) > 0)

    def _spec(self, watcher: str, blob: bytes) -> int:
        if (watcher, blob) not in self._specs:
            self._specs[watcher, blob] = len(self._conditions)
            condition = as_condition(self._runtime.codec.thaw(blob)["condition"])
            self._conditions.append((watcher, list(_thresholds(condition))))
        return self._specs[watcher, blob]


def _watcher(agent: str, scent_id: str) -> str:
    """The group whose `@when` method it is, or else the scent's id."""
    return _MEMBER_AND_METHOD.sub("", scent_id) if agent and scent_id.startswith(f"{agent}:") else scent_id


def _thresholds(condition: ScentCondition) -> Iterator[ThresholdCondition]:
    if isinstance(condition, ThresholdCondition):
        yield condition
    elif isinstance(condition, CompositeCondition):
        for part in condition.conditions:
            yield from _thresholds(part)
