"""What a sweep's figures show, as plain data that both Bokeh and the still pictures draw."""

from __future__ import annotations

import math
import numbers
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from smlab.experiments.intervals import Estimate, Floats
from smlab.experiments.levels import Levels, shown

COLOURS = ("#1a82c4", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8d949c", "#24292f")
MOST_LABELLED = 150  # cells of a heatmap that show their values
_DODGE = 0.008  # of the axis, between series, so that their intervals do not hide each other


class Axis(NamedTuple):
    label: str
    ticks: dict[float, str]  # empty where any round numbers will do
    log: bool = False


class Series(NamedTuple):
    label: str
    colour: str
    x: Floats
    mean: Floats
    low: Floats
    high: Floats
    settings: list[str]


class Means(NamedTuple):
    """`style` is "points", "lines" (which join the points) or "bands"."""

    title: str
    x: Axis
    y: str
    series: list[Series]
    style: str


class Heatmap(NamedTuple):
    """`cells` is a series whose `x` has a partner in `rows`."""

    title: str
    x: Axis
    y: Axis
    cells: Series
    rows: Floats


def of_means(
    levels: Levels, means: Estimate, metric: str, x: str | None, y: str | None, confidence: float
) -> Means | Heatmap:
    varying, title = levels.varying, _title(metric, confidence)
    sizes = [len(set(levels.columns[name])) for name in varying]
    whole = all(None not in levels.columns[name] for name in varying)
    if x is None and y is None and len(varying) == 2 and whole and math.prod(sizes) == levels.count:
        x, y = varying
    if x is None:
        spare = [name for name in varying if name != y]
        x = spare[0] if spare and (y or (whole and (len(spare) == 1 or levels.count > 12))) else None
    if y is not None:
        return _heatmap(levels, means, metric, x, y)
    everyone = list(range(levels.count))
    if x is None:
        ticks = {float(each): levels.words(each, varying or levels.names) for each in everyone}
        series = _series(levels, means, everyone, np.array(list(ticks)), "", 0)
        return Means(title, Axis("", ticks), metric, [series], "points")
    column, others = levels.column(x), [name for name in varying if name != x]
    members = everyone if None in column and x not in varying else [i for i in everyone if column[i] is not None]
    groups: dict[str, list[int]] = {}
    for each in members:
        groups.setdefault(levels.words(each, others), []).append(each)
    joined = len(groups) <= len(COLOURS) and _are_numbers([column[each] for each in members])
    if len(groups) > len(COLOURS):  # a sample rather than a grid
        groups = {"": members}
    axis, places = _axis(x, [column[each] for each in members])
    span = np.ptp([math.log(each) if axis.log else each for each in places.values()]) or 1
    drawn = []
    for number, (label, group) in enumerate(groups.items()):
        group.sort(key=lambda each: places[column[each]])
        xs, shift = np.array([places[column[i]] for i in group]), span * _DODGE * (number - (len(groups) - 1) / 2)
        drawn.append(_series(levels, means, group, xs * math.exp(shift) if axis.log else xs + shift, label, number))
    return Means(title, axis, metric, drawn, "lines" if joined else "points")


def over_time(levels: Levels, times: Floats, bands: list[Estimate], name: str, confidence: float) -> Means:
    series = []
    for each, (_, mean, low, high) in enumerate(bands):
        label = levels.words(each, levels.varying)
        series.append(Series(label, COLOURS[each % len(COLOURS)], times, mean, low, high, [label] * len(times)))
    return Means(_title(name, confidence), Axis("time (s)", {}), name, series, "bands")


def _title(name: str, confidence: float) -> str:
    return f"{name}: mean over seeds, with its {100 * confidence:g}% interval"


def _series(levels: Levels, means: Estimate, settings: list[int], xs: Floats, label: str, number: int) -> Series:
    words = [levels.words(each, levels.varying) for each in settings]
    return Series(
        label, COLOURS[number], xs, means.mean[settings], means.low[settings], means.high[settings], words
    )


def _are_numbers(values: Sequence[object]) -> bool:
    return all(
        isinstance(each, numbers.Real) and not isinstance(each, bool) and math.isfinite(each) for each in values
    )


def _axis(name: str, values: list[Any], evenly: bool = False) -> tuple[Axis, dict[Hashable, float]]:
    """An axis, and each value's place on it. Values that grow by factors get a logarithmic one."""
    distinct = sorted(set(values)) if _are_numbers(values) else list(dict.fromkeys(values))
    if evenly or not _are_numbers(values):
        places = {each: float(place) for place, each in enumerate(distinct)}
        step = math.ceil(len(places) / 20)
        return Axis(name, {places[each]: shown(each) for each in distinct[::step]}), places
    low, middle, high = distinct[0], float(np.median(distinct)), distinct[-1]
    log = low > 0 and high >= 8 * low and abs(middle - math.sqrt(low * high)) < abs(middle - (low + high) / 2)
    ticks = {float(each): shown(each) for each in distinct} if len(distinct) <= 10 else {}
    return Axis(name, ticks, log), {each: float(each) for each in distinct}


def _heatmap(levels: Levels, means: Estimate, metric: str, x: str | None, y: str) -> Heatmap:
    if x is None or x == y:
        raise ValueError("a heatmap needs two params, x and y")
    across, up = levels.column(x), levels.column(y)
    if len(set(zip(across, up, strict=True))) < levels.count and (rest := set(levels.varying) - {x, y}):
        raise ValueError(f"{min(rest)!r} varies too, so a cell would mix settings; leave out y= to draw lines")
    (x_axis, xs), (y_axis, ys) = _axis(x, across, evenly=True), _axis(y, up, evenly=True)
    cells = _series(levels, means, list(range(levels.count)), np.array([xs[each] for each in across]), "", 0)
    return Heatmap(f"{metric}: mean over seeds", x_axis, y_axis, cells, np.array([ys[each] for each in up]))


def shades(values: Floats) -> tuple[list[str], list[str]]:
    """For each value, its colour in a heatmap and a colour that reads on that."""
    from bokeh.palettes import Viridis256

    low, high = extent(values)
    steps = [round(255 * (each - low) / (high - low)) if math.isfinite(each) else None for each in values]
    fills = ["#e6e9ec" if step is None else Viridis256[step] for step in steps]
    return fills, ["#ffffff" if step is not None and step < 150 else "#24292f" for step in steps]


def extent(*values: Floats) -> tuple[float, float]:
    """The least and greatest finite values, never the same."""
    finite = np.concatenate(values)[np.isfinite(np.concatenate(values))]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    return (low, high) if low < high else (low - (abs(low) or 1) / 2, high + (abs(low) or 1) / 2)
