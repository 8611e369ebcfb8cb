"""Frames as plain Bokeh figures, for papers. Each call gives new ones, with no tie to the board."""

from __future__ import annotations

import cmath
import functools
import io
import math
from typing import Any

import numpy as np
from bokeh.layouts import column
from bokeh.models import ColumnDataSource, LayoutDOM
from bokeh.models.widgets import DataTable, PreText, TableColumn
from bokeh.plotting import figure
from PIL import Image

from smlab.views import palette, pictures
from smlab.views.events_scene import EventsFrame, Row
from smlab.views.flow_scene import FlowFrame, Node
from smlab.views.measures_scene import MeasuresFrame
from smlab.views.space_scene import SpaceFrame
from smlab.views.timeline_scene import TimelineFrame
from smlab.views.trails_scene import TrailsFrame

_MARKERS = {"trail": "diamond", "outside": "square"}
_MAX_LABELS = 48
_TEXTS = ("inspector", "events")  # drawn only when alone


def of(frames: dict[str, Any]) -> LayoutDOM:
    """One figure, or a column if there are several."""
    made = []
    for name, frame in frames.items():
        made += [] if name in _TEXTS and len(frames) > 1 else _figures(frame)
    if not made:
        raise ValueError("there is nothing to draw yet")
    for each in made:
        if isinstance(each, figure) and each.legend:
            each.legend[0].update(border_line_color=None, label_text_font_size="11px")
            each.add_layout(each.legend[0], "right")
    return made[0] if len(made) == 1 else column(made)


def _figure(title: str, height: int, **options: Any) -> Any:
    tools = "pan,box_zoom,reset,save"
    return figure(title=title, width=pictures.WIDTH, height=height, tools=tools, **options)


@functools.singledispatch
def _figures(frame: object) -> list[Any]:
    return [PreText(text=str(frame))]


@_figures.register
def _events(frame: EventsFrame) -> list[Any]:
    source = ColumnDataSource({name: [getattr(row, name) for row in frame.rows] for name in Row.__struct_fields__})
    columns = [TableColumn(field=name, title=name) for name in Row.__struct_fields__]
    return [DataTable(source=source, columns=columns, index_position=None, width=pictures.WIDTH, height=300)]


@_figures.register
def _flow(frame: FlowFrame) -> list[Any]:
    height, title = pictures.FLOW_HEIGHT, f"{frame.caption} at t = {frame.time:g} s"
    plot = _figure(
        title, height, x_range=(0, pictures.WIDTH), y_range=(height, 0), x_axis_type=None, y_axis_type=None
    )
    plot.update(frame_width=pictures.WIDTH, frame_height=height, outline_line_color=None)  # a unit is a pixel
    centres, radii, routes = pictures.lay_out_flow(frame)
    widths = [width for _, _, width in routes]
    plot.multi_line(
        [[point.real for point in path] for _, path, _ in routes],
        [[point.imag for point in path] for _, path, _ in routes],
        line_width=widths,
        color=palette.GREY,
        name="edges",
    )
    plot.scatter(
        [path[-1].real for _, path, _ in routes],
        [path[-1].imag for _, path, _ in routes],
        angle=[-cmath.phase(path[-1] - path[-2]) - math.pi / 2 for _, path, _ in routes],
        size=[5 + 2 * width for width in widths],
        marker="triangle",
        color=palette.GREY,
    )
    states = [max(node.states, key=node.states.__getitem__, default=node.kind) for node in frame.nodes]
    nodes = ColumnDataSource(
        {
            "x": [centre.real for centre in centres],
            "y": [centre.imag for centre in centres],
            "size": [2 * radius for radius in radii],
            "offset": [(radius + 9) * _label_side(node) for radius, node in zip(radii, frame.nodes, strict=True)],
            "name": [node.name for node in frame.nodes],
            "marker": [_MARKERS.get(node.kind, "circle") for node in frame.nodes],
            "state": states,
            "colour": [frame.colours.get(state, palette.GREY) for state in states],
        }
    )
    plot.scatter("x", "y", size="size", marker="marker", color="colour", legend_field="state", source=nodes)
    if len(frame.nodes) <= _MAX_LABELS:
        plot.text("x", "y", "name", y_offset="offset", anchor="center", text_font_size="12px", source=nodes)
    return [plot]


def _label_side(node: Node) -> int:
    """Outwards, except at the sides, where a loop may be there. Down is positive."""
    return -1 if (node.y >= 0) != (abs(node.x) > pictures.SIDE) else 1


@_figures.register
def _trails(frame: TrailsFrame) -> list[Any]:
    plots = []
    for chart in frame.charts:
        ranges = {"x_range": (frame.start, frame.end), "y_range": (0, 1.07 * chart.top)}
        plot = _figure(chart.title, 220, x_axis_label="time (s)", y_axis_label=chart.axis, **ranges)
        plot.varea(x=chart.times, y1=0, y2=chart.values, color=chart.colour, alpha=0.13)
        plot.line(chart.times, chart.values, color=chart.colour, alpha=0.3 if chart.curves else 1)
        types = {colour: type for type, colour in chart.colours.items()}
        for colour, claimed in dict.fromkeys((curve.colour, curve.claimed) for curve in chart.curves):
            curves = [curve for curve in chart.curves if (curve.colour, curve.claimed) == (colour, claimed)]
            plot.multi_line(
                [[curve.start, *np.linspace(curve.start, curve.end, len(curve.levels))] for curve in curves],
                [[curve.before, *curve.levels] for curve in curves],
                color=palette.GREY if claimed else colour,
                line_width=1.7,
                legend_label="claimed" if claimed else types[colour],
            )
        for line in chart.thresholds:
            plot.hspan([line.value], color=frame.threshold, line_dash="dashed", legend_label=line.label)
            plot.scatter(line.triggers, [line.value] * len(line.triggers), marker="triangle", color=frame.threshold)
        plots.append(plot)
    return plots


@_figures.register
def _timeline(frame: TimelineFrame) -> list[Any]:
    ranges = {"x_range": (frame.start, frame.end), "y_range": frame.lanes[::-1]}
    plot = _figure("Timeline", max(260, 90 + 26 * len(frame.lanes)), x_axis_label="time (s)", **ranges)
    for sort, colour in frame.colours.items():
        bars = [bar for bar in (*frame.statuses, *frame.claims) if bar.sort == sort]
        plot.hbar(
            y=[(frame.lanes[bar.lane], -0.15) for bar in bars],
            left=[bar.start for bar in bars],
            right=[bar.end for bar in bars],
            height=0.04 if sort == "ok" else 0.4,
            color=colour,
            alpha=0.9 if sort in palette.CLAIMS else 0.4,
            legend_label=sort,
        )
    for sort, (marker, colour) in frame.symbols.items():
        marks = [mark for mark in frame.marks if mark.sort == sort and mark.lane >= 0]
        places = [mark.time for mark in marks], [(frame.lanes[mark.lane], 0.25) for mark in marks]
        plot.scatter(*places, marker=marker, color=colour, size=7, legend_label=sort)
    plot.vspan([mark.time for mark in frame.marks if mark.lane < 0], color=palette.VERMILION, line_dash="dashed")
    return [plot]


@_figures.register
def _measures(frame: MeasuresFrame) -> list[Any]:
    plots = []
    for each in frame.plots:
        plot = _figure(each.title, 240, x_axis_label="time (s)", y_axis_label=each.title, x_range=(0, frame.end))
        for series in each.series:
            if series.lows:
                plot.varea(x=series.times, y1=series.lows, y2=series.highs, color=series.colour, alpha=0.18)
            legend = {"legend_label": series.label} if series.label else {}
            plot.line(series.times, series.values, color=series.colour, line_width=1.7, **legend)
        plots.append(plot)
    return plots


@_figures.register
def _space(frame: SpaceFrame) -> list[Any]:
    plots = []
    for field in frame.maps:
        title = ", ".join(f"{key.name} (peak {key.peak:.3g})" for key in field.keys)
        ranges = {"x_range": (0, field.width), "y_range": (0, field.height)}
        plot = _figure(title, 480, x_axis_label="x (cells)", y_axis_label="y (cells)", **ranges)
        plot.update(frame_height=400, frame_width=round(400 * field.width / field.height))
        pixels = np.asarray(Image.open(io.BytesIO(field.image)).convert("RGBA"))[::-1].copy()
        plot.image_rgba([pixels.view(np.uint32)[..., 0]], x=0, y=0, dw=field.width, dh=field.height)
        dots = np.frombuffer(field.dots, "<u2").reshape(-1, 2) / 0x10000 * (field.width, field.height)
        plot.scatter(dots[:, 0], dots[:, 1], size=1.5, color="white", alpha=0.7)
        walkers = [each.x for each in field.walkers], [each.y for each in field.walkers]
        plot.scatter(*walkers, size=8, fill_color="white", line_color="black")
        plots.append(plot)
    for web in frame.webs:
        plot = _figure(f"{web.name}: {web.caption}", 480, x_axis_type=None, y_axis_type=None, match_aspect=True)
        points, along = np.array([complex(x * web.aspect, y) for x, y in web.points]), np.linspace(0, 1, 24)
        curves = [
            points[u] + (points[v] - points[u]) * (along + 4j * bend * along * (1 - along))
            for (u, v), bend in zip(web.ends, web.bends, strict=True)
        ]
        plot.multi_line(
            [curve.real for curve in curves],
            [curve.imag for curve in curves],
            color=palette.VERMILION,
            line_alpha=[max(0.08, strength) for strength in web.strengths],
            line_width=[1 + 4 * strength for strength in web.strengths],
        )
        plot.scatter(points.real, points.imag, size=7, color="black")
        if web.labels:
            plot.text(points.real, points.imag, web.labels, y_offset=-12, anchor="center", text_font_size="12px")
        plots.append(plot)
    return plots
