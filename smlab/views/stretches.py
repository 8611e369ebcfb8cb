"""Pheromones' lives, rebuilt from the log as stretches of smooth decay."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from smlab.core.log import EventLog
from smlab.medium.decay import FLOOR, DecayModel, ExponentialDecay, LinearDecay, StepDecay, as_decay
from smlab.views.columns import Column, Rows, Spans, Table, runs

_KINDS = ("emit", "claim", "release", "lapse", "complete", "evaporate")
_LIFE = {"style": "i4", "origin": "f8", "level": "f8"}  # as a pheromone's latest emit left it
_STAGE = ("start", "level", "before")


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


_decode = msgspec.msgpack.Decoder(_Change).decode


class Stretches:
    """A stretch ends where its pheromone merges, steps, evaporates, or is claimed, given back or completed."""

    def __init__(self, log: EventLog, trails: tuple[str, ...]) -> None:
        self.table = Spans(
            change="i8",  # the number of the change that began it, ascending
            serial="i8",  # of its pheromone
            claimed="?",
            completed="?",  # at its end
            before="f4",  # the intensity that it jumped from at its start, or NaN
            **_LIFE,  # it was at `level` at time `origin`
        )
        self.signals: list[Signal] = []
        self.births: list[float] = []  # of each signal
        self._log, self._only = log, {"topic": trails} if trails else {}
        self._lives = Table(change="i8", **_LIFE)  # by serial
        self._styles = Table(  # each is one signal with one decay model
            time="f8", signal="i4", trail="i4", halvings="f8", slope="f8", half_life="f8", stepped="?"
        )
        self._decays: list[DecayModel] = []
        self._style_numbers: dict[tuple[int, str, tuple[str, ...], bytes], int] = {}
        self._signal_numbers: dict[Signal, int] = {}
        self._changes = 0

    def half_lives(self, t: float) -> list[float]:
        """The longest on each trail by time `t`, or its like for other models."""
        known = self._styles.until(t)
        _, trails = np.unique(self._styles["trail"][:known], return_inverse=True)
        longest = np.zeros(trails.max(initial=-1) + 1)
        np.maximum.at(longest, trails, self._styles["half_life"][:known])
        return list(longest[longest > 0].tolist())

    def signals_of(self, rows: Rows) -> Column:
        """Each stretch's place in `signals`."""
        return self._styles["signal"].take(rows["style"])

    def intensities(self, rows: Rows, times: Column, of: Column | tuple[slice, None] = np.s_[:, None]) -> Column:
        """By default a row for each stretch, at a row of times each. With `of`, that stretch at each time."""
        elapsed, styles = np.maximum(times - rows["origin"][of], 0), rows["style"][of]
        levels = rows["level"][of] * np.exp2(-self._styles["halvings"][styles] * elapsed)
        return np.asarray(levels - self._styles["slope"][styles] * elapsed)

    def read(self, ids: range) -> None:
        for found, rows in self._log.scan(ids, kind=_KINDS, **self._only):
            self._apply(self._columns(rows, list(map(_decode, self._log.blobs(found)))))

    def _columns(self, rows: Column, changes: list[_Change]) -> dict[str, Column]:
        """A row for each change to each pheromone, in order of serial and then of time."""
        emits = np.flatnonzero(rows["kind"] == self._code("emit"))
        emitted = [changes[place] for place in emits.tolist()]
        keys = [
            (trail, each.type, each.tags, bytes(each.decay))
            for trail, each in zip(rows["topic"][emits].tolist(), emitted, strict=True)
        ]
        styles = list(map(self._style_numbers.get, keys))
        if None in styles:
            styles = list(map(self._style, keys, rows["time"][emits].tolist()))
        columns = {name: np.zeros(len(rows), type) for name, type in _LIFE.items()}
        columns |= {"origin": rows["time"], "time": rows["time"], "kind": rows["kind"]}
        columns["before"] = np.full(len(rows), np.nan)
        columns["before"][emits] = [math.nan if each.previous is None else each.previous for each in emitted]
        columns["level"][emits] = [each.intensity for each in emitted]
        columns["style"][emits] = styles
        if (rows["kind"] == self._code("evaporate")).any():
            subjects = [each.pheromones or (each.pheromone,) for each in changes]
            serials = np.array([serial for each in subjects for serial in each])
            places = np.repeat(np.arange(len(rows)), list(map(len, subjects)))
        else:
            serials, places = np.array([each.pheromone for each in changes]), np.arange(len(rows))
        order = np.argsort(serials, kind="stable")
        return {"serial": serials[order], **{name: column[places[order]] for name, column in columns.items()}}

    def _apply(self, new: dict[str, Column]) -> None:
        serials, times, kinds, lives = new["serial"], new["time"], new.pop("kind"), self._lives
        places = np.arange(len(serials))
        new["change"], self._changes = self._changes + places, self._changes + len(places)
        if (missing := serials[-1] + 1 - len(lives)) > 0:
            lives.append(change=np.full(missing, -1), **dict.fromkeys(_LIFE, 0))
        firsts = np.r_[True, serials[1:] != serials[:-1]]
        lasts, completes = np.r_[firsts[1:], True], kinds == self._code("complete")
        self._cut(lives["change"][serials[firsts]], times[firsts], completes[firsts])
        emits = kinds == self._code("emit")
        source = np.maximum.accumulate(np.where(emits | firsts, places, 0))
        for name in _LIFE:
            new[name] = np.where(emits, new[name], lives[name][serials])[source]
        for name in ("change", *_LIFE):
            lives[name][serials[lasts]] = new[name][lasts]
        new["start"], new["end"] = times, np.where(lasts, np.inf, np.roll(times, -1))
        new["claimed"], new["completed"] = kinds == self._code("claim"), ~lasts & np.roll(completes, -1)
        lasting = ~completes & (kinds != self._code("evaporate"))
        self._extend({name: column.compress(lasting) for name, column in new.items()})

    def _cut(self, changes: Column, times: Column, completes: Column) -> None:
        first, stop = (np.searchsorted(self.table["change"], changes, side) for side in ("left", "right"))
        places, times = runs(first, stop - first), np.repeat(times, stop - first)
        self.table["completed"][places] = np.repeat(completes, stop - first) & (times < self.table["end"][places])
        self.table.cut(places, times)

    def _extend(self, new: dict[str, Column]) -> None:
        """Add the stretches that follow these changes: one each, or several for a decay in steps."""
        halvings, slope, stepped = (self._styles[name][new["style"]] for name in ("halvings", "slope", "stepped"))
        with np.errstate(all="ignore"):
            left = np.where(slope > 0, (new["level"] - FLOOR) / slope, np.log2(new["level"] / FLOOR) / halvings)
        ends = np.nextafter(new["origin"] + np.where((slope > 0) | (halvings > 0), left, np.inf), np.inf)
        if stepped.any():
            stages = [
                (place, *stage)
                for place in np.flatnonzero(stepped).tolist()
                for stage in _stages(
                    self._decays[new["style"][place]], *(new[name][place] for name in (*_STAGE, "origin"))
                )
            ]
            smooth = np.flatnonzero(~stepped)
            rows = np.r_[np.c_[smooth, *(new[name][smooth] for name in _STAGE), ends[smooth]], stages]
            rows = rows[np.argsort(rows[:, 0], kind="stable")]
            new = {name: column[rows[:, 0].astype(int)] for name, column in new.items()}
            new |= dict(zip(_STAGE, rows.T[1:], strict=False))
            ends = rows[:, -1]
        new["completed"] &= new["end"] < ends
        new["end"] = np.minimum(new["end"], ends)
        live = (new["level"] >= FLOOR) & (new["end"] > new["start"])
        self.table.append(**{name: column.compress(live) for name, column in new.items()})

    def _style(self, key: tuple[int, str, tuple[str, ...], bytes], time: float) -> int:
        """The number of this way to emit: a signal with a decay model."""
        if key not in self._style_numbers:
            signal, decay = Signal(self._log.names[key[0]], *key[1:3]), as_decay(msgspec.msgpack.decode(key[3]))
            if signal not in self._signal_numbers:
                self._signal_numbers[signal] = len(self.signals)
                self.signals.append(signal)
                self.births.append(time)
            self._style_numbers[key] = len(self._decays)
            self._decays.append(decay)
            self._styles.append(
                time=time,
                signal=self._signal_numbers[signal],
                halvings=1000 / decay.half_life_ms if isinstance(decay, ExponentialDecay) else 0.0,
                slope=1000 * decay.rate_per_ms if isinstance(decay, LinearDecay) else 0.0,
                half_life=_half_life(decay),
                stepped=isinstance(decay, StepDecay),
                trail=key[0],
            )
        return self._style_numbers[key]

    def _code(self, name: str) -> int:
        return self._log.symbols.get(name, -1)


def _stages(
    decay: DecayModel, start: float, initial: float, before: float, origin: float
) -> Iterator[tuple[float, float, float, float]]:
    """The start, level, previous level and end of each step from `start` on."""
    assert isinstance(decay, StepDecay)
    while start < math.inf:
        level, end, rises = decay.stage(initial, origin, start)
        yield start, level, before, end
        if level < FLOOR and not rises:
            return
        start, before = end, level


def _half_life(decay: DecayModel) -> float:
    """How long a full-strength pheromone takes to change markedly; 0 if it never does."""
    if isinstance(decay, ExponentialDecay):
        return decay.half_life_ms / 1000
    if isinstance(decay, LinearDecay):
        return 0.5 / (1000 * decay.rate_per_ms)
    return decay.steps[-1]["at_ms"] / 2000 if isinstance(decay, StepDecay) else 0.0
