"""How strong each trail has been, up to a given time."""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterable

import msgspec
import numpy as np

from smlab.board import Board
from smlab.core.errors import number, texts
from smlab.medium.conditions import ThresholdCondition
from smlab.medium.models import tag_filter
from smlab.medium.sensors import ANY
from smlab.views import palette
from smlab.views.columns import Column, Rows
from smlab.views.gauges import Gauge, Watch, Watches
from smlab.views.scene import Scene, counted, decimals, round_up, time_axis
from smlab.views.stretches import Signal, Stretches

MAX_TRAILS = 6  # unless they are named
MAX_CURVES = 250  # on one chart
_MAX_THRESHOLDS = 5  # on one chart, and extra charts for one trail
_MAX_TAILS = 60
_BARELY_FADED = 0.8  # pheromones that are completed at this share of their level are stubs, and get tails
_TAIL = 0.5  # of the window
_POINTS = np.linspace(0, 1, 20)
_DEFAULT_WINDOW = 60.0
_AXES = {"max": "intensity", "sum": "total", "avg": "mean", "count": "count", "any": "any"}

Trace = tuple[list[float], list[float]]  # times and values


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
    completed: bool  # it ends as its claim is completed
    tail: tuple[float, list[float]] | None = None  # how it would have gone on: until when, and its levels


class Threshold(msgspec.Struct):
    value: float
    label: str
    triggers: list[float]  # when its scents fired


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
        self.window = None if window is None else number("window", window, positive=True)
        super().__init__(board)

    def _forget(self) -> None:
        self._stretches = Stretches(self._log, self._trails)
        self._watches = Watches(self.board.runtime)
        self._spatial: set[str] = set()  # fields and graphs, which another scene draws
        self._gauges: dict[tuple[object, ...], Gauge] = {}

    def _read(self, ids: range) -> None:
        self._stretches.read(ids)
        self._watches.read(ids)
        if self._trails:
            self._spatial.update(event.topic for event in self._log.select(ids, kind=("field", "graph")))

    def span(self, t: float) -> float | None:
        """Long enough to see the slowest trail fade, short enough to make out the fastest. `None` if none fades."""
        half_lives = self._stretches.half_lives(t)
        if self.window or not half_lives:
            return self.window
        return round_up(min(4 * max(half_lives), 20 * min(half_lives)))

    def _frame(self, t: float) -> TrailsFrame:
        span = self.span(t) or _DEFAULT_WINDOW
        start, end = time_axis(t, span)
        table = self._stretches.table.during(start, t)
        table = table.where(table["end"] > table["start"])
        signals = self._stretches.signals[: bisect.bisect_right(self._stretches.births, t)]
        watching = self._watches.at(t)
        trails, total = self._chosen(table, signals, watching)
        gauges, self._gauges = self._gauges, {}

        def trace(rows: Rows, aggregation: str, *key: object) -> Trace:
            key = (aggregation, span, *key)
            self._gauges[key] = gauges.get(key) or Gauge(self._stretches, aggregation)
            times, values = self._gauges[key].trace(rows, start, t, end - start)
            return times.round(decimals(span)).tolist(), values.round(4).tolist()

        charts = []
        for trail in trails:
            watches: dict[tuple[str, ...], list[Watch]] = {(): []}
            for watch in watching:
                if (each := watch.condition).trail == trail:
                    measured = (each.aggregation, each.signal_type, repr(each.tags))
                    watches.setdefault(() if each.aggregation == "max" else measured, []).append(watch)
            rows, lines = self._matching(table, trail), self._thresholds(watches.pop(()), start, t)
            charts.append(
                self._trail_chart(trail, signals, rows, (start, t, span), trace(rows, "max", trail), lines)
            )
            for key, alike in list(watches.items())[:_MAX_THRESHOLDS]:
                condition, lines = alike[0].condition, self._thresholds(alike, start, t)
                rows = self._matching(table, trail, condition)
                charts.append(_aggregate_chart(condition, trace(rows, *key, trail), charts[-1].colour, lines))
        note = f"{len(trails)} of {total:,} trails; name others to see them" if total > len(trails) else ""
        return TrailsFrame(t, start, end, charts, palette.THRESHOLD, note or counted(total, "trail"), note)

    def _chosen(self, table: Rows, signals: list[Signal], watches: list[Watch]) -> tuple[list[str], int]:
        """The trails to draw, and how many there are. Those with something to show are preferred."""
        if self._trails:
            named = [trail for trail in self._trails if trail not in self._spatial]
            return named, len(named)
        known = list(
            dict.fromkeys([*(each.trail for each in signals), *(each.condition.trail for each in watches)])
        )
        if len(known) <= MAX_TRAILS:
            return known, len(known)
        active = {signals[each].trail for each in np.flatnonzero(np.bincount(self._stretches.signals_of(table)))}
        best = set(sorted(known, key=lambda trail: trail not in active)[:MAX_TRAILS])
        return [trail for trail in known if trail in best], len(known)

    def _matching(self, table: Rows, trail: str, condition: ThresholdCondition | None = None) -> Rows:
        type, tags = (condition.signal_type, tag_filter(condition.tags)) if condition else (ANY, None)
        wanted = [
            signal.trail == trail and type in (ANY, signal.type) and (not tags or tags.accepts(signal.tags))
            for signal in self._stretches.signals
        ]
        return table if all(wanted) else table.where(np.array(wanted)[self._stretches.signals_of(table)])

    def _trail_chart(
        self,
        trail: str,
        signals: list[Signal],
        rows: Rows,
        window: tuple[float, float, float],
        strongest: Trace,
        thresholds: list[Threshold],
    ) -> Chart:
        start, t, span = window
        types = dict.fromkeys(signal.type for signal in signals if signal.trail == trail)
        first = [*dict.fromkeys(signal.trail for signal in signals), trail].index(trail)
        colours = {type: palette.SERIES[place % len(palette.SERIES)] for place, type in enumerate(types, first)}
        present = rows["claimed"].compress(rows["end"] > t)
        live, claimed = len(present) - int(present.sum()), int(present.sum())
        summary = f"{live:,} live" + (f", {claimed:,} claimed" if claimed else "")
        summary += f", strongest {strongest[1][-1]:.2f}" if live else ""
        drawn = _thinned(rows)
        summary += " (a sample is drawn)" if len(drawn) < len(rows) else ""
        tints = [colours[signals[signal].type] for signal in self._stretches.signals_of(drawn).tolist()]
        curves = self._curves(drawn, start, t, _TAIL * span, tints)
        colour = next(iter(colours.values()), palette.GREY)
        legend = dict(list(colours.items())[: len(palette.SERIES)])
        return Chart(trail, _AXES["max"], 1.0, *strongest, colour, thresholds, summary, curves, legend)

    def _curves(self, rows: Rows, start: float, t: float, tail: float, colours: list[str]) -> list[Curve]:
        def levels(starts: Column, ends: Column) -> Column:
            times = starts[:, None] + (ends - starts)[:, None] * _POINTS
            return self._stretches.intensities(rows, times).clip(0).round(3)

        starts, ends = np.maximum(rows["start"], start), np.minimum(rows["end"], t)
        path, completed = levels(starts, ends), rows["completed"] & (rows["end"] <= t)
        befores = np.where(np.isnan(rows["before"]) | (rows["start"] < start), path[:, 0], rows["before"]).round(3)
        flags = rows["claimed"], rows["end"] > t, rows["origin"] == starts, completed
        columns = [column.tolist() for column in (starts, ends, path, befores, *flags)]
        curves = list(map(Curve, *columns[:4], colours, *columns[4:]))
        if (
            0 < completed.sum() <= _MAX_TAILS
            and np.median((path[:, -1] / rows["level"])[completed]) > _BARELY_FADED
        ):
            tail_ends = np.minimum(ends + tail, t)
            for place, tail_levels in zip(
                np.flatnonzero(completed), levels(ends, tail_ends)[completed], strict=True
            ):
                curves[place].tail = float(tail_ends[place]), tail_levels.tolist()
        return curves

    def _thresholds(self, watches: list[Watch], start: float, t: float) -> list[Threshold]:
        """One line for each value, labelled with the first who watches it."""
        by_value: dict[float, tuple[list[str], list[int]]] = {}
        for condition, watchers, codes in watches:
            what = condition.signal_type if condition.aggregation == "max" else _AXES[condition.aggregation]
            test = f"{'tagged ' if condition.tags else ''}{what} {condition.operator} {condition.value:g}"
            labels, scents = by_value.setdefault(condition.value, ([], []))
            labels += (f"{watcher}: {test}" for watcher in watchers)
            scents += codes
        return [
            Threshold(
                value,
                first + (f" (and {len(others):,} more)" if others else ""),
                self._watches.fired(scents, start, t).tolist(),
            )
            for value, ((first, *others), scents) in list(by_value.items())[:_MAX_THRESHOLDS]
        ]


def _aggregate_chart(
    condition: ThresholdCondition, trace: Trace, colour: str, thresholds: list[Threshold]
) -> Chart:
    axis, values = _AXES[condition.aggregation], trace[1]
    top = round_up(max(1.0, *values, *(threshold.value for threshold in thresholds)))
    summary = f"{axis} {round(values[-1], 2):,g}"
    return Chart(f"{condition.trail}/{condition.signal_type}", axis, top, *trace, colour, thresholds, summary)


def _thinned(rows: Rows) -> Rows:
    """Whole pheromones, picked by a hash of their serials so that the same ones stay on show."""
    if len(rows) <= MAX_CURVES:
        return rows
    share = 2.0 ** -math.ceil(math.log2(len(rows) / MAX_CURVES))
    picked = rows["serial"] * 2654435761 & 0xFFFFFFFF < int(share * 2**32)
    return rows.where(picked & (picked.sum() <= 2 * MAX_CURVES))
