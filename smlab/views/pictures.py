"""Frames as small PNG files, for readers without a kernel."""

from __future__ import annotations

import functools
import io
import itertools
import math
from collections.abc import Sequence
from typing import Any

from PIL import Image, ImageColor, ImageDraw, ImageFont

from smlab.views.flow_scene import FlowFrame, Node
from smlab.views.trails_scene import Chart, TrailsFrame

WIDTH = 760
_SCALE = 3  # drawn this large, then halved, since Pillow does not smooth lines
_INK, _FAINT, _EDGE, _GRID = "#24292f", "#656d76", "#aab1b9", "#e6e9ec"
_MAX_LABELS = 48
_MAX_NAME = 22
_CENTRE = WIDTH / 2 + 182j
_SIDE = 0.85  # a node further out than this has its label beside it
_LEFT, _RIGHT, _CHART = 56, WIDTH - 16, 150

Point = complex  # x + y * 1j, with y pointing down


class _Sheet:
    def __init__(self, height: int) -> None:
        self._image = Image.new("RGB", (WIDTH * _SCALE, height * _SCALE), "white")
        self._pen = ImageDraw.Draw(self._image, "RGBA")

    def line(self, points: Sequence[Point], colour: str, width: float = 1, alpha: float = 1) -> None:
        self._pen.line(_scaled(points), _tint(colour, alpha), round(width * _SCALE))

    def shape(self, points: Sequence[Point], colour: str, alpha: float = 1) -> None:
        self._pen.polygon(_scaled(points), _tint(colour, alpha))

    def disc(self, centre: Point, radius: float, colour: str, start: float = 0, end: float = 1) -> None:
        """A disc, or the slice of it between two shares of a turn."""
        corner = radius * (1 + 1j)
        self._pen.pieslice(_scaled([centre - corner, centre + corner]), 360 * start - 90, 360 * end - 90, colour)

    def text(self, at: Point, text: str, anchor: str = "lm", colour: str = _INK, size: int = 12) -> float:
        """Write one line, and give its width."""
        text, font = " ".join(text.split()), _font(size)
        self._pen.text(_scaled([at])[0], text, colour, font, anchor, stroke_width=4, stroke_fill="white")
        return float(font.getlength(text)) / _SCALE

    def upright_text(self, at: Point, text: str) -> None:
        mask = Image.new("L", (100 * _SCALE, 16 * _SCALE))
        ImageDraw.Draw(mask).text((50 * _SCALE, 8 * _SCALE), text, 255, _font(11), "mm")
        [(x, y)] = _scaled([at - (8 + 50j)])
        self._pen.bitmap((round(x), round(y)), mask.rotate(90, expand=True), _FAINT)

    def legend(self, at: Point, colours: dict[str, str]) -> None:
        for name, colour in colours.items():
            self.disc(at, 4, colour)
            at += 22 + self.text(at + 8, _short(name), colour=_FAINT, size=11)

    def png(self) -> bytes:
        file = io.BytesIO()
        self._image.reduce(2).quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(file, "PNG")
        return file.getvalue()


def flow(frame: FlowFrame) -> bytes:
    height = 340 if frame.nodes else 60
    sheet = _Sheet(height)
    sheet.text(_RIGHT + 14j, f"t = {frame.time:g} s, {frame.caption}", "rm", _FAINT, 11)
    sheet.legend(16 + 14j, frame.colours | ({"recent traffic": frame.traffic} if frame.edges else {}))
    centres = [_CENTRE + complex(node.x * (WIDTH / 2 - 120), node.y * -112) for node in frame.nodes]
    size = min(15.0, max(2.0, 420 / max(1, len(frame.nodes))))
    radii = [size * {"group": 1.6, "agent": 1}.get(node.kind, 0.6) for node in frame.nodes]
    most = max((edge.count for edge in frame.edges), default=1)
    for edge in sorted(frame.edges, key=lambda edge: edge.heat):
        ends = centres[edge.source], centres[edge.target], radii[edge.source], radii[edge.target]
        bowed = "trail" not in (frame.nodes[edge.source].kind, frame.nodes[edge.target].kind)
        path = (
            _loop(frame.nodes[edge.source], ends[0], ends[2]) if edge.source == edge.target else _arc(*ends, bowed)
        )
        width = (1 + 2 * math.sqrt(edge.count / most)) * min(1, size / 12 + 0.1)
        heading = (path[-1] - path[-2]) / abs(path[-1] - path[-2])
        head = [path[-1] + heading * corner * (2 + width) for corner in (1.6, -0.4 + 0.9j, -0.4 - 0.9j)]
        for colour, alpha in ((_EDGE, min(1, 0.2 + 60 / len(frame.edges))), (frame.traffic, edge.heat)):
            sheet.line(path, colour, width, alpha)
            sheet.shape(head, colour, alpha)
    for node, centre, radius in zip(frame.nodes, centres, radii, strict=True):
        _node(sheet, node, centre, radius, frame.colours, labelled=len(frame.nodes) <= _MAX_LABELS)
    return sheet.png()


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
    away = (-1j if node.y >= 0 else 1j) if abs(node.x) > _SIDE else math.copysign(1, node.x)
    return [centre + away * (radius + 14 - 15 * 1j ** (0.55 + step / 9)) for step in range(25)]


def _node(sheet: _Sheet, node: Node, centre: Point, radius: float, colours: dict[str, str], labelled: bool) -> None:
    total = sum(node.states.values())
    shares = itertools.pairwise([0, *itertools.accumulate(node.states.values())])
    for state, (start, end) in zip(node.states, shares, strict=True):
        sheet.disc(centre, radius, colours[state], start / total, end / total)
    if node.kind == "group":
        sheet.disc(centre, radius * 0.7, "white")
        sheet.text(centre, f"{total:,}", "mm", size=11)
    elif not total:
        turn = 1.3 if node.kind == "trail" else 0.8 + 0.8j
        sheet.shape([centre + radius * turn * 1j**quarter for quarter in range(4)], _FAINT)
    if not labelled:
        return
    if node.kind != "trail" and abs(node.x) > _SIDE:
        sheet.text(centre + math.copysign(radius + 6, node.x), _short(node.name), "lm" if node.x > 0 else "rm")
    else:
        sheet.text(centre + (radius + 11) * (-1j if node.y > 0 else 1j), _short(node.name), "mm")


def trails(frame: TrailsFrame) -> bytes:
    sheet = _Sheet(_CHART * len(frame.charts) + 42)
    if not frame.charts:
        sheet.text(WIDTH / 2 + 21j, "No pheromones yet", "mm", _FAINT)
        return sheet.png()
    for row, chart in enumerate(frame.charts):
        _chart(sheet, frame, chart, _CHART * row)
    bottom = _CHART * len(frame.charts)
    for tick in _ticks(frame.start, frame.end):
        sheet.text(complex(_across(frame, tick), bottom + 8), f"{tick:,.10g}", "mm", _FAINT, 11)
    sheet.text(complex((_LEFT + _RIGHT) / 2, bottom + 27), "time (s)", "mm", _FAINT, 11)
    return sheet.png()


def _chart(sheet: _Sheet, frame: TrailsFrame, chart: Chart, top: float) -> None:
    def point(time: float, value: float) -> Point:
        return complex(_across(frame, time), top + _CHART - 4 - (_CHART - 38) * value / chart.top)

    width = sheet.text(complex(_LEFT, top + 17), _short(chart.title), size=14)
    claimed = {"claimed": _EDGE} if any(curve.claimed for curve in chart.curves) else {}
    sheet.legend(complex(_LEFT + width + 18, top + 18), chart.colours | claimed)
    sheet.text(complex(_RIGHT, top + 18), chart.summary, "rm", _FAINT, 11)
    sheet.upright_text(complex(14, point(0, chart.top / 2).imag), chart.axis)
    for value in (0, chart.top / 2, chart.top):
        sheet.line([point(frame.start, value), point(frame.end, value)], _GRID if value else _EDGE)
        sheet.text(point(frame.start, value) - 6, f"{value:g}", "rm", _FAINT, 11)
    outline = list(map(point, chart.times, chart.values))
    sheet.shape([point(frame.start, 0), *outline, point(frame.time, 0)], chart.colour, 0.12)
    sheet.line(outline, chart.colour, *((1, 0.3) if chart.curves else (1.7, 1)))
    for curve in chart.curves:
        step = (curve.end - curve.start) / (len(curve.levels) - 1)
        path = [point(curve.start + step * place, level) for place, level in enumerate(curve.levels)]
        colour = _EDGE if curve.claimed else curve.colour
        sheet.line([point(curve.start, curve.before), *path], colour, 1.5, min(1, 0.3 + 40 / len(chart.curves)))
        if curve.emitted:
            sheet.disc(path[0], 2.2, curve.colour)
        if curve.live:
            sheet.disc(path[-1], 3, colour)
    for threshold in chart.thresholds:
        left = point(frame.start, threshold.value)
        for dash in range(0, _RIGHT - _LEFT - 4, 9):
            sheet.line([left + dash, left + dash + 5], frame.threshold)
        sheet.text(left + 6 - 9j, threshold.label, size=11)


def _across(frame: TrailsFrame, time: float) -> float:
    return _LEFT + (_RIGHT - _LEFT) * (time - frame.start) / (frame.end - frame.start)


def _ticks(start: float, end: float) -> list[float]:
    unit = 10.0 ** math.floor(math.log10((end - start) / 8))
    step = next(unit * size for size in (1, 2, 5, 10) if (end - start) / (unit * size) <= 8)
    return [place * step for place in range(math.ceil(start / step), math.floor(end / step) + 1)]


def _short(name: str) -> str:
    return name if len(name) <= _MAX_NAME else name[: _MAX_NAME - 3] + "..."


def _scaled(points: Sequence[Point]) -> list[tuple[float, float]]:
    return [(point.real * _SCALE, point.imag * _SCALE) for point in points]


def _tint(colour: str, alpha: float) -> tuple[int, ...]:
    return (*ImageColor.getrgb(colour), round(255 * alpha))


@functools.cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size * _SCALE)
