"""The flows of a log, counted between nodes up to any time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from smlab.core.log import EventLog
from smlab.history.flow import scan_flows
from smlab.views.columns import Column, Table

_STRIDE = 1 << 16  # flows between the tallies that are kept for going back
_DENSE = 1 << 22  # pairs of nodes that are worth a matrix


class Tally(NamedTuple):
    flows: int  # how many of them it covers
    pairs: Column  # source << 32 | target, ascending
    counts: Column
    lasts: Column  # the time of each pair's latest flow


_NOTHING = Tally(0, np.empty(0, np.int64), np.empty(0), np.empty(0))


class Traffic:
    """Each end of a flow is twice a name's code, plus one if it is a trail. With `topics`, flows go by trails."""

    def __init__(self, log: EventLog, topics: bool) -> None:
        self._log, self._topics = log, topics
        self._flows = Table(time="f8", source="i4", target="i4", weight="i1")
        self._kept = [_NOTHING]
        self._latest = _NOTHING
        self.ends = np.zeros(0, bool)  # whether each has been part of a flow

    def read(self, ids: range) -> None:
        parts = []
        for _, times, writers, readers, trails, weight in scan_flows(self._log, ids):
            sources, targets = 2 * writers, 2 * readers
            if self._topics:
                by_trail = (trails >= 0) & (trails != self._log.symbols.get("", -1))
                sources = np.where(by_trail & (readers >= 0), 2 * trails + 1, sources)
                targets = np.where(by_trail & (readers < 0), 2 * trails + 1, targets)
            kept = (targets >= 0) & (targets != 2 * self._log.symbols.get("", -1))
            parts.append((times[kept], sources[kept], targets[kept], np.full(kept.sum(), weight)))
        if parts:
            times, sources, targets, weights = map(np.concatenate, zip(*parts, strict=True))
            order = np.argsort(times, kind="stable")
            self._flows.append(
                time=times[order], source=sources[order], target=targets[order], weight=weights[order]
            )
            if (missing := 2 * len(self._log.names) - len(self.ends)) > 0:
                self.ends = np.r_[self.ends, np.zeros(missing, bool)]
            self.ends[sources] = self.ends[targets] = True

    def regroup(self) -> None:
        """Some ends now belong to other nodes, so count afresh."""
        self._kept, self._latest = [_NOTHING], _NOTHING

    def tally(self, t: float, nodes: Column) -> Tally:
        """The flows up to time `t`, where `nodes` gives the number of each end's node."""
        stop = self._flows.until(t)
        tally = max((each for each in (*self._kept, self._latest) if each.flows <= stop), key=lambda e: e.flows)
        while tally.flows < stop:
            due = self._kept[-1].flows + max(_STRIDE, 8 * len(self._kept[-1].pairs))
            tally = self._extended(tally, min(stop, due) if tally.flows < due else stop, nodes)
            if tally.flows >= due:
                self._kept.append(tally)
        self._latest = tally
        return tally

    def _extended(self, tally: Tally, stop: int, nodes: Column) -> Tally:
        part, size = slice(tally.flows, stop), int(nodes.max()) + 1
        sources = np.r_[tally.pairs >> 32, nodes[self._flows["source"][part]]]
        targets = np.r_[tally.pairs & 0xFFFFFFFF, nodes[self._flows["target"][part]]]
        slots = sources * size + targets
        if size * size <= min(_DENSE, 8 * len(slots)):
            pairs = np.arange(size * size)
        else:
            pairs, slots = np.unique(slots, return_inverse=True)
        weights = np.r_[tally.counts, self._flows["weight"][part]]
        counts, lasts = np.bincount(slots, weights, len(pairs)), np.full(len(pairs), -1.0)
        np.maximum.at(lasts, slots, np.r_[tally.lasts, self._flows["time"][part]] * (weights >= 0))
        used = np.flatnonzero(lasts >= 0)
        return Tally(stop, pairs[used] // size << 32 | pairs[used] % size, counts[used], lasts[used])
