"""How strong each trail has been, up to a given time."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from smlab.board import Board
from smlab.core.errors import number, texts
from smlab.medium.conditions import ThresholdCondition
from smlab.medium.models import tag_filter
from smlab.medium.sensors import ANY
from smlab.views import palette
from smlab.views.gauges import Gauge, Watches
from smlab.views.scene import Scene, counted
from smlab.views.stretches import Stretches, Table, intensities

MAX_TRAILS = 6  # unless they are named
MAX_CURVES = 250  # on one chart
_MAX_THRESHOLDS = 5  # on one chart, and extra charts for one trail
_POINTS = np.linspace(0, 1, 20)
_DEFAULT_WINDOW = 60.0
_AXES = {"max": "intensity", "sum": "total", "avg": "mean", "count": "count", "any": "any"}

Watch = tuple[ThresholdCondition, list[str]]


class Curve(msgspec.Struct, array_like=True):
    """Part of one pheromone's life."""

    start: float
    end: float
    levels: list[float]  # at even steps from start to end
    before: float  # the level that it jumped from
    colour: str
    claimed: bool
    live: bool  # it goes on at the frame's time
    emitted: bool  # it starts with an emit


class Threshold(msgspec.Struct):
    value: float
    label: str


class Chart(msgspec.Struct):
    """A trail's pheromones over its strongest unclaimed level, or another aggregate that a scent watches."""

    title: str
    axis: str
    top: float
    times: list[float]
    values: list[float]
    colour: str
    thresholds: list[Threshold]
    summary: str
    curves: list[Curve] = []
    colours: dict[str, str] = {}  # of the types on show


class TrailsFrame(msgspec.Struct):
    time: float
    start: float  # of the time axis
    end: float
    charts: list[Chart]
    threshold: str  # the colour of thresholds
    caption: str
    note: str  # on what is left out, if anything

    def __str__(self) -> str:
        return "\n  ".join([self.caption, *(f"{chart.title}: {chart.summary}" for chart in self.charts)])


class TrailsScene(Scene[TrailsFrame]):
    """The last `window` seconds of these trails. By default the window suits their decay.

    >>> import smlab
    >>> board = smlab.Board(seed=1)
    >>> _ = board.emit("jobs", "open", 0.8, decay=smlab.exponential_decay(half_life=10))
    >>> board.run(30)
    >>> print(TrailsScene(board).at(10))
    1 trail
      jobs: 1 live, strongest 0.40
    """

    def __init__(
        self, board: Board, trails: str | Iterable[str] | None = None, *, window: float | None = None
    ) -> None:
        self._trails = texts("trails", trails)
        self._window = None if window is None else number("window", window, positive=True)
        super().__init__(board)

    def _forget(self) -> None:
        self._stretches = Stretches(self._log, self._trails)
        self._watches = Watches(self.board.runtime)
        self._gauges: dict[tuple[object, ...], Gauge] = {}
        self._horizon = 0.0  # stretches that ended earlier may have been dropped

    def _read(self, ids: range, goal: float) -> None:
        self._stretches.read(ids)
        self._watches.read(ids)
        self._horizon = max(self._horizon, self._log[ids.stop - 1].time - self._span())
        self._stretches.drop_before(self._horizon)

    def _span(self) -> float:
        """Long enough to see the slowest trail fade, short enough to make out the fastest."""
        half_lives = self._stretches.half_lives.values()
        if self._window or not half_lives:
            return self._window or _DEFAULT_WINDOW
        return _round_up(min(4 * max(half_lives), 20 * min(half_lives)))

    def _frame(self, t: float) -> TrailsFrame:
        span = self._span()
        start = max(0.0, t - span)
        if start < self._horizon:  # the window has grown
            self._stretches, self._horizon = Stretches(self._log, self._trails), start
            self._stretches.read(range(self._cursor))
        end = max(t, self._window or min(span, 10.0))
        table = self._stretches.table
        lasting = (table["start"] <= t) & (table["end"] > start) & (table["end"] > table["start"])
        table = table if lasting.all() else table.compress(lasting)
        trails, total = self._chosen(table)
        gauges, self._gauges = self._gauges, {}

        def trace(rows: Table, aggregation: str, *key: object) -> tuple[list[float], list[float]]:
            key = (aggregation, span, *key)
            self._gauges[key] = gauges.get(key) or Gauge(aggregation)
            times, values = self._gauges[key].trace(rows, start, t, end - start)
            return times.round(_decimals(span)).tolist(), values.round(4).tolist()

        charts = []
        for trail in trails:
            watches: dict[tuple[str, ...], list[Watch]] = {(): []}
            for watch in self._watches.conditions:
                if (each := watch[0]).trail == trail:
                    measured = (each.aggregation, each.signal_type, repr(each.tags))
                    watches.setdefault(() if each.aggregation == "max" else measured, []).append(watch)
            rows = self._matching(table, trail)
            charts.append(self._trail_chart(trail, rows, start, t, trace(rows, "max", trail), watches.pop(())))
            for key, alike in list(watches.items())[:_MAX_THRESHOLDS]:
                rows = self._matching(table, trail, alike[0][0])
                charts.append(_aggregate_chart(trace(rows, *key, trail), charts[-1].colour, alike))
        note = f"{len(trails)} of {total:,} trails; name others to see them" if total > len(trails) else ""
        return TrailsFrame(t, start, end, charts, palette.THRESHOLD, note or counted(total, "trail"), note)

    def _chosen(self, table: Table) -> tuple[list[str], int]:
        """The trails to draw, and how many there are. Those with something to show are preferred."""
        if self._trails:
            return list(self._trails), len(self._trails)
        signals = list(self._stretches.signals)
        written = (signal.trail for signal in signals)
        known = list(dict.fromkeys([*written, *(condition.trail for condition, _ in self._watches.conditions)]))
        if len(known) <= MAX_TRAILS:
            return known, len(known)
        active = {signals[signal].trail for signal in np.unique(table["signal"]).tolist()}
        best = set(sorted(known, key=lambda trail: trail not in active)[:MAX_TRAILS])
        return [trail for trail in known if trail in best], len(known)

    def _matching(self, table: Table, trail: str, condition: ThresholdCondition | None = None) -> Table:
        type, tags = (condition.signal_type, tag_filter(condition.tags)) if condition else (ANY, None)
        wanted = [
            signal.trail == trail and type in (ANY, signal.type) and (not tags or tags.accepts(signal.tags))
            for signal in self._stretches.signals
        ]
        return table if all(wanted) else table.compress(np.array(wanted)[table["signal"]])

    def _trail_chart(
        self, trail: str, rows: Table, start: float, t: float, strongest: tuple[Any, Any], watches: list[Watch]
    ) -> Chart:
        signals = list(self._stretches.signals)
        types = dict.fromkeys(signal.type for signal in signals if signal.trail == trail)
        first = [*dict.fromkeys(signal.trail for signal in signals), trail].index(trail)
        colours = {type: palette.SERIES[place % len(palette.SERIES)] for place, type in enumerate(types, first)}
        present = rows["claimed"][rows["end"] > t]
        live, claimed = int((~present).sum()), int(present.sum())
        summary = f"{live:,} live" + (f", {claimed:,} claimed" if claimed else "")
        summary += f", strongest {strongest[1][-1]:.2f}" if live else ""
        drawn = _thinned(rows)
        summary += " (a sample is drawn)" if len(drawn) < len(rows) else ""
        curves = _curves(drawn, start, t, [colours[signals[signal].type] for signal in drawn["signal"].tolist()])
        colour = next(iter(colours.values()), palette.GREY)
        legend = dict(list(colours.items())[: len(palette.SERIES)])
        return Chart(trail, _AXES["max"], 1.0, *strongest, colour, _thresholds(watches), summary, curves, legend)


def _aggregate_chart(trace: tuple[list[float], list[float]], colour: str, watches: list[Watch]) -> Chart:
    condition, values, thresholds = watches[0][0], trace[1], _thresholds(watches)
    axis = _AXES[condition.aggregation]
    top = _round_up(max(1.0, *values, *(threshold.value for threshold in thresholds)))
    summary = f"{axis} {round(values[-1], 2):,g}"
    return Chart(f"{condition.trail}/{condition.signal_type}", axis, top, *trace, colour, thresholds, summary)


def _thresholds(watches: list[Watch]) -> list[Threshold]:
    """One line for each value, labelled with the first who watches it."""
    by_value: dict[float, list[str]] = {}
    for condition, watchers in watches:
        what = condition.signal_type if condition.aggregation == "max" else _AXES[condition.aggregation]
        test = f"{'tagged ' if condition.tags else ''}{what} {condition.operator} {condition.value:g}"
        by_value.setdefault(condition.value, []).extend(f"{watcher}: {test}" for watcher in watchers)
    return [
        Threshold(value, first + (f" (and {len(others):,} more)" if others else ""))
        for value, (first, *others) in list(by_value.items())[:_MAX_THRESHOLDS]
    ]


def _thinned(rows: Table) -> Table:
    """Whole pheromones, picked by a hash of their serials so that the same ones stay on show."""
    if len(rows) <= MAX_CURVES:
        return rows
    share = 2.0 ** -math.ceil(math.log2(len(rows) / MAX_CURVES))
    picked: Table = rows[rows["serial"] * 2654435761 & 0xFFFFFFFF < share * 2**32]
    return picked if len(picked) <= 2 * MAX_CURVES else picked[:0]


def _curves(rows: Table, start: float, t: float, colours: list[str]) -> list[Curve]:
    starts, ends = np.maximum(rows["start"], start), np.minimum(rows["end"], t)
    levels = intensities(rows, starts[:, None] + (ends - starts)[:, None] * _POINTS)
    befores = np.where(np.isnan(rows["before"]) | (rows["start"] < start), levels[:, 0], rows["before"])
    columns = [column.tolist() for column in (starts, ends, levels.round(3), befores.round(3))]
    flags = [flag.tolist() for flag in (rows["claimed"], rows["end"] > t, rows["origin"] == starts)]
    return list(map(Curve, *columns, colours, *flags))


def _decimals(span: float) -> int:
    return 4 - math.floor(math.log10(span))


def _round_up(value: float) -> float:
    """
    >>> _round_up(60), _round_up(13), _round_up(0.7)
    (60.0, 15.0, 0.8)
    """
    unit = 10.0 ** math.floor(math.log10(value))
    return float(
        f"{next(step for step in (1, 1.5, 2, 3, 4, 6, 8, 10) if step * unit >= value * 0.999999) * unit:g}"
    )
