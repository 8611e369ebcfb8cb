"""The numbers that agents have measured, up to a given time."""

from __future__ import annotations

import math
from collections.abc import Iterable

import msgspec
import numpy as np

from smlab.board import Board
from smlab.core.errors import texts
from smlab.views import palette
from smlab.views.columns import Column, Table
from smlab.views.scene import Scene, counted

MAX_MEASURES = 6  # unless they are named
_MAX_POINTS = 200  # of a series, which has up to twice as many slots
_HUGE = 1e300  # a run that diverges is drawn at this, where sums and scales still work
_number = msgspec.msgpack.Decoder(float | bool).decode


class Series(msgspec.Struct):
    """Where points are pooled, `values` are their means, between `lows` and `highs`."""

    label: str
    colour: str
    times: list[float]
    values: list[float]
    lows: list[float] = []
    highs: list[float] = []


class Plot(msgspec.Struct):
    title: str
    series: list[Series]
    low: float  # of the value axis
    high: float
    summary: str


class MeasuresFrame(msgspec.Struct):
    time: float
    end: float  # of the time axis, which starts at 0
    plots: list[Plot]
    caption: str
    note: str  # on what is left out, if anything
    empty: bool

    def __str__(self) -> str:
        return "\n  ".join([self.caption, *(f"{plot.title}: {plot.summary}" for plot in self.plots)])


class MeasuresScene(Scene[MeasuresFrame]):
    """A plot for each of these measures, with a line for each agent if they are few. Only finite numbers count.

    >>> import smlab
    >>> board = smlab.Board(seed=1)
    >>> board.measure("queue", 3)
    >>> print(MeasuresScene(board).at())
    1 measure
      queue: latest 3, 1 point
    """

    def __init__(self, board: Board, names: str | Iterable[str] | None = None) -> None:
        self._names = texts("names", names)
        super().__init__(board)

    def _forget(self) -> None:
        self._points: dict[str, Table] = {}
        self._authors: dict[str, dict[int, float]] = {}  # and when each began

    def _read(self, ids: range) -> None:
        for found, rows in self._log.scan(ids, kind=["measure"], **({"topic": self._names} if self._names else {})):
            values = np.fromiter(map(_value, self._log.blobs(found)), float, len(found))
            order = np.flatnonzero(np.isfinite(values))
            order = order[np.argsort(rows["topic"][order], kind="stable")]
            for part in np.split(order, np.flatnonzero(np.diff(rows["topic"][order])) + 1) if len(order) else ():
                name, times, agents = (
                    self._log.names[rows["topic"][part[0]]],
                    rows["time"][part],
                    rows["agent"][part],
                )
                if name not in self._points:
                    self._points[name], self._authors[name] = Table(time="f8", agent="i4", value="f8"), {}
                self._points[name].append(time=times, agent=agents, value=values[part].clip(-_HUGE, _HUGE))
                for first in np.sort(np.unique(agents, return_index=True)[1]).tolist():
                    self._authors[name].setdefault(int(agents[first]), float(times[first]))

    def _frame(self, t: float) -> MeasuresFrame:
        known = [
            name for name in self._names or self._points if name in self._points and self._points[name].until(t)
        ]
        drawn = known if self._names else sorted(known, key=self._log.symbols.__getitem__)[:MAX_MEASURES]
        note = (
            f"{len(drawn)} of {len(known):,} measures; name others to see them" if len(drawn) < len(known) else ""
        )
        plots = [self._plot(name, place, t) for place, name in enumerate(drawn)]
        return MeasuresFrame(t, t or 1.0, plots, note or counted(len(known), "measure"), note, not plots)

    def _plot(self, name: str, place: int, t: float) -> Plot:
        table, colours = self._points[name], palette.SERIES
        times, agents, values = (table[column][: table.until(t)] for column in ("time", "agent", "value"))
        authors = [agent for agent, since in self._authors[name].items() if since <= t]
        if 1 < len(authors) <= len(colours):
            owns = [np.flatnonzero(agents == agent) for agent in authors]
            series = [
                _series(self._log.names[agent] or "(notebook)", colour, times[own], values[own], t)
                for agent, colour, own in zip(authors, colours, owns, strict=False)
            ]
        else:
            label = "" if len(authors) == 1 else f"mean and range of {len(authors):,} agents"
            series = [_series(label, colours[place % len(colours)], times, values, t, pooled=len(authors) > 1)]
        low = min(min(each.lows or each.values) for each in series)
        high = max(max(each.highs or each.values) for each in series)
        margin = max((high - low) / 12 or abs(high) / 10 or 1, 1 / _HUGE)
        summary = f"latest {values[-1]:,.5g}, {counted(len(values), 'point')}"
        return Plot(name, series, low - margin, high + margin, summary)


def _value(blob: bytes) -> float:
    try:
        return float(_number(blob))
    except msgspec.DecodeError:
        return math.nan


def _series(label: str, colour: str, times: Column, values: Column, t: float, pooled: bool = False) -> Series:
    if len(times) <= _MAX_POINTS and not pooled:
        return Series(label, colour, times.tolist(), values.tolist())
    step = 2.0 ** math.floor(math.log2((t or 1) / _MAX_POINTS))
    starts = np.unique(np.searchsorted(times, np.arange(0, t + step, step)))
    starts = starts[starts < len(times)]
    counts = np.diff(starts, append=len(times))
    lows, highs = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    means = np.add.reduceat(values, starts) / counts
    return Series(label, colour, times[starts + counts - 1].tolist(), means.tolist(), lows.tolist(), highs.tolist())
