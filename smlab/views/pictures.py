"""Frames as small PNG files, for readers without a kernel."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

from smlab.views.flow_scene import Edge, FlowFrame, Node
from smlab.views.measures_scene import MeasuresFrame
from smlab.views.panels import Scenes
from smlab.views.sheet import EDGE, FAINT, GRID, WIDTH, Point, Sheet, shortened, stacked, ticks
from smlab.views.timeline_scene import TimelineFrame
from smlab.views.trails_scene import Chart, TrailsFrame

__all__ = ["FLOW_HEIGHT", "PANELS", "SIDE", "WIDTH", "lay_out_flow", "of"]

FLOW_HEIGHT = 340
_MAX_LABELS = 48
_CENTRE = WIDTH / 2 + 182j
SIDE = 0.85  # a node further out than this has its label beside it
_LEFT, _RIGHT, _CHART, _LANE, _AXIS = 84, WIDTH - 16, 150, 24, 42

Axis = tuple[float, float]  # the times at its ends


def of(scenes: Scenes, frames: dict[str, Any]) -> bytes:
    """One picture of the panels that have one. A scene may draw its own."""
    painters = {name: PANELS.get(name) or getattr(scenes[name], "picture", None) for name in frames}
    drawn = [paint(frames[name]) for name, paint in painters.items() if paint]
    if not drawn:
        raise TypeError("this view is text, so it has no picture; print it instead")
    return stacked(drawn)


def flow(frame: FlowFrame) -> bytes:
    height = FLOW_HEIGHT if frame.nodes else 60
    sheet = Sheet(height)
    sheet.text(_RIGHT + 14j, f"t = {frame.time:g} s, {frame.caption}", "rm", FAINT, 11)
    sheet.legend(16 + 14j, frame.colours | ({"recent traffic": frame.traffic} if frame.edges else {}))
    centres, radii, routes = lay_out_flow(frame)
    for edge, path, width in routes:
        heading = (path[-1] - path[-2]) / abs(path[-1] - path[-2])
        head = [path[-1] + heading * corner * (2 + width) for corner in (1.6, -0.4 + 0.9j, -0.4 - 0.9j)]
        for colour, alpha in ((EDGE, min(1, 0.2 + 60 / len(frame.edges))), (frame.traffic, edge.heat)):
            sheet.line(path, colour, width, alpha)
            sheet.shape(head, colour, alpha)
    for node, centre, radius in zip(frame.nodes, centres, radii, strict=True):
        _node(sheet, node, centre, radius, frame.colours, labelled=len(frame.nodes) <= _MAX_LABELS)
    return sheet.png()


def lay_out_flow(frame: FlowFrame) -> tuple[list[Point], list[float], list[tuple[Edge, list[Point], float]]]:
    """In pixels: the nodes' centres and radii, and each edge with its path and width, the lit ones last."""
    centres = [_CENTRE + complex(node.x * (WIDTH / 2 - 120), node.y * -112) for node in frame.nodes]
    size = min(15.0, max(2.0, 420 / max(1, len(frame.nodes))))
    radii = [size * {"group": 1.6, "agent": 1}.get(node.kind, 0.6) for node in frame.nodes]
    most, routes = max((edge.count for edge in frame.edges), default=1), []
    for edge in sorted(frame.edges, key=lambda edge: edge.heat):
        ends = centres[edge.source], centres[edge.target], radii[edge.source], radii[edge.target]
        bowed = "trail" not in (frame.nodes[edge.source].kind, frame.nodes[edge.target].kind)
        path = (
            _loop(frame.nodes[edge.source], ends[0], ends[2]) if edge.source == edge.target else _arc(*ends, bowed)
        )
        routes.append((edge, path, (1 + 2 * math.sqrt(edge.count / most)) * min(1, size / 12 + 0.1)))
    return centres, radii, routes


def _arc(start: Point, end: Point, start_radius: float, end_radius: float, bowed: bool) -> list[Point]:
    """Bowed towards the centre, clear of the nodes between, and a little to one side, clear of its reverse."""
    middle, chord = (start + end) / 2, end - start
    pull = min(0.2 * abs(chord) / (abs(_CENTRE - middle) or 1), 0.7) if bowed else 0
    bend = middle + (_CENTRE - middle) * pull - 14j * chord / abs(chord)
    start += (bend - start) / abs(bend - start) * (start_radius + 3)
    end += (bend - end) / abs(bend - end) * (end_radius + 11)
    return [(1 - s) ** 2 * start + 2 * s * (1 - s) * bend + s**2 * end for s in (step / 24 for step in range(25))]


def _loop(node: Node, centre: Point, radius: float) -> list[Point]:
    """On the outer side that the node's label leaves free."""
    away = (-1j if node.y >= 0 else 1j) if abs(node.x) > SIDE else math.copysign(1, node.x)
    return [centre + away * (radius + 14 - 15 * 1j ** (0.55 + step / 9)) for step in range(25)]


def _node(sheet: Sheet, node: Node, centre: Point, radius: float, colours: dict[str, str], labelled: bool) -> None:
    total = sum(node.states.values())
    shares = itertools.pairwise([0, *itertools.accumulate(node.states.values())])
    for state, (start, end) in zip(node.states, shares, strict=True):
        sheet.disc(centre, radius, colours[state], start / total, end / total)
    if node.kind == "group":
        sheet.disc(centre, radius * 0.7, "white")
        sheet.text(centre, f"{total:,}", "mm", size=11)
    elif not total:
        turn = 1.3 if node.kind == "trail" else 0.8 + 0.8j
        sheet.shape([centre + radius * turn * 1j**quarter for quarter in range(4)], FAINT)
    if not labelled:
        return
    if node.kind != "trail" and abs(node.x) > SIDE:
        sheet.text(centre + math.copysign(radius + 6, node.x), shortened(node.name), "lm" if node.x > 0 else "rm")
    else:
        sheet.text(centre + (radius + 11) * (-1j if node.y > 0 else 1j), shortened(node.name), "mm")


def trails(frame: TrailsFrame) -> bytes:
    if not frame.charts:
        return _blank("No pheromones yet")
    sheet = Sheet(_CHART * len(frame.charts) + _AXIS)
    for row, chart in enumerate(frame.charts):
        _chart(sheet, frame, chart, _CHART * row)
    _time_axis(sheet, (frame.start, frame.end), _CHART * len(frame.charts))
    return sheet.png()


def _chart(sheet: Sheet, frame: TrailsFrame, chart: Chart, top: float) -> None:
    def point(time: float, value: float) -> Point:
        return complex(
            _across((frame.start, frame.end), time), top + _CHART - 4 - (_CHART - 38) * value / chart.top
        )

    claimed = {"claimed": EDGE} if any(curve.claimed for curve in chart.curves) else {}
    _header(sheet, top, chart.title, chart.colours | claimed, chart.summary)
    sheet.upright_text(complex(_LEFT - 42, point(0, chart.top / 2).imag), chart.axis)
    for value in (0, chart.top / 2, chart.top):
        sheet.line([point(frame.start, value), point(frame.end, value)], GRID if value else EDGE)
        sheet.text(point(frame.start, value) - 6, f"{value:g}", "rm", FAINT, 11)
    outline = list(map(point, chart.times, chart.values))
    sheet.shape([point(frame.start, 0), *outline, point(frame.time, 0)], chart.colour, 0.12)
    sheet.line(outline, chart.colour, *((1, 0.3) if chart.curves else (1.7, 1)))
    for curve in chart.curves:
        step = (curve.end - curve.start) / (len(curve.levels) - 1)
        path = [point(curve.start + step * place, level) for place, level in enumerate(curve.levels)]
        colour = EDGE if curve.claimed else curve.colour
        sheet.line([point(curve.start, curve.before), *path], colour, 1.5, min(1, 0.3 + 40 / len(chart.curves)))
        if curve.tail:
            until, levels = curve.tail
            times = (curve.end + (until - curve.end) * place / (len(levels) - 1) for place in range(len(levels)))
            sheet.line(list(map(point, times, levels)), curve.colour, 0.7, 0.28)
        if curve.emitted:
            sheet.disc(path[0], 2.2, curve.colour)
        if curve.live:
            sheet.disc(path[-1], 3, colour)
    for threshold in chart.thresholds:
        left = point(frame.start, threshold.value)
        for dash in range(0, _RIGHT - _LEFT - 4, 9):
            sheet.line([left + dash, left + dash + 5], frame.threshold)
        for spot in (point(time, threshold.value) for time in threshold.triggers):
            sheet.marker(spot, "triangle", frame.threshold)
        sheet.text(left + 6 - 12j, threshold.label, size=11)


def _across(axis: Axis, time: float) -> float:
    return _LEFT + (_RIGHT - _LEFT) * (time - axis[0]) / (axis[1] - axis[0])


def timeline(frame: TimelineFrame) -> bytes:
    if not frame.lanes:
        return _blank("No agents yet")
    axis, bottom = (frame.start, frame.end), 32 + _LANE * len(frame.lanes)
    sheet = Sheet(bottom + _AXIS)
    keys = {sort: colour for sort, colour in frame.colours.items() if sort != "ok"}
    keys |= {sort: colour for sort, (_, colour) in frame.symbols.items()}
    shapes = {sort: shape for sort, (shape, _) in frame.symbols.items()}
    sheet.legend(_LEFT + 18 + sheet.text(_LEFT + 17j, "Timeline", size=14) + 18j, keys, shapes)
    for lane, name in enumerate(frame.lanes):
        sheet.text(complex(_LEFT - 8, 47 + _LANE * lane), name[-13:], "rm", size=11)
    for bars, width, alpha in ((frame.statuses, 16, 0.4), (frame.claims, 9, 0.9)):
        for bar in bars:
            left, right = _across(axis, bar.start), _across(axis, bar.end)
            ends = [complex(x, 48 + _LANE * bar.lane) for x in (left, max(left + 1, right - 1))]
            sheet.line(ends, frame.colours[bar.sort], 1 if bar.sort == "ok" else width, alpha)
    for mark in frame.marks:
        spot = complex(_across(axis, mark.time), 39 + _LANE * max(0, mark.lane))
        sheet.marker(spot, *frame.symbols[mark.sort])
    _time_axis(sheet, axis, bottom)
    return sheet.png()


def measures(frame: MeasuresFrame) -> bytes:
    if not frame.plots:
        return _blank("No measures yet")
    sheet = Sheet(_CHART * len(frame.plots) + _AXIS)
    for row, plot in enumerate(frame.plots):

        def point(
            time: float, value: float, row: int = row, low: float = plot.low, high: float = plot.high
        ) -> Point:
            height = (_CHART - 38) * (value - low) / (high - low)
            return complex(_across((0, frame.end), time), _CHART * (row + 1) - 4 - height)

        keys = {series.label: series.colour for series in plot.series if series.label}
        _header(sheet, _CHART * row, plot.title, keys, plot.summary)
        for value in ticks(plot.low, plot.high, 4):
            sheet.line([point(0, value), point(frame.end, value)], GRID)
            sheet.text(point(0, value) - 6, f"{value:,.6g}", "rm", FAINT, 11)
        for series in plot.series:
            outline = [*map(point, series.times, series.lows), *map(point, series.times[::-1], series.highs[::-1])]
            if outline:
                sheet.shape(outline, series.colour, 0.18)
            sheet.line(path := list(map(point, series.times, series.values)), series.colour, 1.7)
            sheet.disc(path[-1], 3, series.colour)
    _time_axis(sheet, (0, frame.end), _CHART * len(frame.plots))
    return sheet.png()


def _blank(text: str) -> bytes:
    sheet = Sheet(_AXIS)
    sheet.text(WIDTH / 2 + 21j, text, "mm", FAINT)
    return sheet.png()


def _header(sheet: Sheet, top: float, title: str, keys: dict[str, str], summary: str) -> None:
    width = sheet.text(complex(_LEFT, top + 17), shortened(title), size=14)
    sheet.legend(complex(_LEFT + width + 18, top + 18), keys)
    sheet.text(complex(_RIGHT, top + 18), summary, "rm", FAINT, 11)


def _time_axis(sheet: Sheet, axis: Axis, top: float) -> None:
    for tick in ticks(*axis):
        sheet.text(complex(_across(axis, tick), top + 8), f"{tick:,.10g}", "mm", FAINT, 11)
    sheet.text(complex((_LEFT + _RIGHT) / 2, top + 27), "time (s)", "mm", FAINT, 11)


PANELS: dict[str, Callable[[Any], bytes]] = {
    "flow": flow,
    "timeline": timeline,
    "trails": trails,
    "measures": measures,
}
