"""Pheromones' lives, rebuilt from the log as stretches of smooth decay."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from smlab.core.log import EventLog
from smlab.medium.decay import FLOOR, DecayModel, ExponentialDecay, LinearDecay, StepDecay, as_decay

_KINDS = ("emit", "claim", "release", "lapse", "complete", "evaporate")
_STRETCH = np.dtype(
    [
        ("id", "i8"),
        ("serial", "i8"),  # of its pheromone
        ("signal", "i4"),  # a place in `signals`
        ("claimed", "?"),
        ("start", "f8"),
        ("end", "f8"),  # excluded
        ("origin", "f8"),  # when it was at `level`
        ("level", "f8"),
        ("halvings", "f8"),  # a second
        ("slope", "f8"),
        ("before", "f8"),  # the intensity that it jumped from at its start, or NaN
    ]
)
Table = NDArray[Any]


class Signal(NamedTuple):
    trail: str
    type: str
    tags: tuple[str, ...]


class _Change(msgspec.Struct, gc=False):
    """What is needed from the payload of any of `_KINDS`."""

    pheromone: int = -1
    pheromones: tuple[int, ...] = ()
    type: str = ""
    tags: tuple[str, ...] = ()
    intensity: float = 0.0
    previous: float | None = None
    decay: msgspec.Raw = msgspec.Raw()


class _Life(msgspec.Struct, gc=False):
    """A pheromone as its latest emit left it."""

    signal: int
    origin: float
    level: float
    decay: DecayModel
    stretches: range = range(0)  # the ids of those that a further change would cut short


_decode = msgspec.msgpack.Decoder(_Change).decode


def intensities(table: Table, times: NDArray[Any]) -> NDArray[Any]:
    """Each stretch's intensity, a row a stretch, at these times: one row for all, or a row for each."""
    elapsed = np.maximum(times - table["origin"][:, None], 0)
    level, halvings, slope = (table[column][:, None] for column in ("level", "halvings", "slope"))
    return np.asarray(level * np.exp2(-halvings * elapsed) - slope * elapsed)


class Stretches:
    """A stretch ends where its pheromone merges, steps, evaporates, or is claimed, given back or completed."""

    def __init__(self, log: EventLog, trails: tuple[str, ...]) -> None:
        self.table: Table = np.empty(0, _STRETCH)  # the filled part of `_room`, in order of id
        self._room = self.table
        self.signals: dict[Signal, int] = {}
        self.half_lives: dict[str, float] = {}  # the longest on each trail, or its like for other models
        self._log, self._only = log, {"topic": trails} if trails else {}
        self._lives: dict[int, _Life] = {}
        self._models: dict[bytes, tuple[DecayModel, float]] = {}
        self._next_id = 0

    def read(self, ids: range) -> None:
        added: list[tuple[Any, ...]] = []
        cuts: dict[int, float] = {}
        for _, time, kind, _, trail, _, blob in self._log.select(ids, kind=_KINDS, **self._only):
            change = _decode(blob)
            for serial in change.pheromones or (change.pheromone,):
                if life := self._lives.pop(serial, None):
                    for stretch in life.stretches:
                        cuts[stretch] = time
                if kind == "emit":
                    life = self._begin(trail, time, change)
                if life and kind not in ("complete", "evaporate"):
                    self._extend(added, serial, life, time, kind == "claim", change.previous)
        if added:
            self._append(added)
        if cuts and len(self.table):
            cut, times = np.array(list(cuts)), np.array(list(cuts.values()))
            places = np.searchsorted(self.table["id"], cut).clip(max=len(self.table) - 1)
            kept = self.table["id"][places] == cut
            self.table["end"][places[kept]] = np.minimum(self.table["end"][places[kept]], times[kept])
        self._models.clear()

    def drop_before(self, time: float) -> None:
        """Forget the stretches that ended earlier, once they are worth the copying."""
        over = self.table["end"] < time
        if 4 * over.sum() > len(over):
            for stretch, serial in zip(
                self.table["id"][over].tolist(), self.table["serial"][over].tolist(), strict=True
            ):
                if (life := self._lives.get(serial)) and stretch == life.stretches[-1]:
                    del self._lives[serial]
            self.table = self._room = self.table.compress(~over)

    def _append(self, added: list[tuple[Any, ...]]) -> None:
        filled, needed = len(self.table), len(self.table) + len(added)
        if needed > len(self._room):
            self._room = np.empty(2 * needed, _STRETCH)
            self._room[:filled] = self.table
        self._room[filled:needed] = added
        self.table = self._room[:needed]

    def _begin(self, trail: str, time: float, emit: _Change) -> _Life:
        if (packed := bytes(emit.decay)) not in self._models:
            decay = as_decay(msgspec.msgpack.decode(packed))
            self._models[packed] = decay, _half_life(decay)
        decay, half_life = self._models[packed]
        if half_life > self.half_lives.get(trail, 0):
            self.half_lives[trail] = half_life
        signal = self.signals.setdefault(Signal(trail, emit.type, emit.tags), len(self.signals))
        return _Life(signal, time, emit.intensity, decay)

    def _extend(
        self,
        added: list[tuple[Any, ...]],
        serial: int,
        life: _Life,
        start: float,
        claimed: bool,
        before: float | None,
    ) -> None:
        """Add the stretches that the pheromone will follow from `start` if nothing else happens to it."""
        first, decay, level = self._next_id, life.decay, life.level
        halvings = 1000 / decay.half_life_ms if isinstance(decay, ExponentialDecay) else 0.0
        slope = 1000 * decay.rate_per_ms if isinstance(decay, LinearDecay) else 0.0
        while start < math.inf:
            if isinstance(decay, StepDecay):
                level, end, rises = decay.stage(life.level, life.origin, start)
            else:
                end, rises = decay.expiry(level, life.origin) if level >= FLOOR else start, False
            if level >= FLOOR and end > start:
                jump = math.nan if before is None else before
                added.append(
                    (
                        self._next_id,
                        serial,
                        life.signal,
                        claimed,
                        start,
                        end,
                        life.origin,
                        level,
                        halvings,
                        slope,
                        jump,
                    )
                )
                self._next_id += 1
            if not (isinstance(decay, StepDecay) and (level >= FLOOR or rises)):
                break
            start, before = end, level
        if self._next_id > first:
            life.stretches, self._lives[serial] = range(first, self._next_id), life


def _half_life(decay: DecayModel) -> float:
    """How long a full-strength pheromone takes to change markedly; 0 if it never does."""
    if isinstance(decay, ExponentialDecay):
        return decay.half_life_ms / 1000
    if isinstance(decay, LinearDecay):
        return 0.5 / (1000 * decay.rate_per_ms)
    return decay.steps[-1]["at_ms"] / 2000 if isinstance(decay, StepDecay) else 0.0
