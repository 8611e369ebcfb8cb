"""A sweep's Bokeh figures in a notebook: live with no network, and as a picture for readers without a kernel."""

from __future__ import annotations

import base64
import json
import math
from collections.abc import Callable
from typing import Any

import anywidget
import numpy as np
import traitlets
from bokeh.embed import json_item

from smlab.experiments.charts import MOST_LABELLED, Axis, Heatmap, Means, extent, shades
from smlab.views import assets
from smlab.views.sheet import FAINT, GRID, WIDTH, Sheet, ticks

_HEIGHT, _LEFT, _TOP, _BOTTOM = 340, 84, 34, 286
_LEGEND = 190
_LETTER = 6.2  # about its width


class FigureWidget(anywidget.AnyWidget):
    """It gets BokehJS from the kernel, as the live views do, so the notebook's file never holds that."""

    _esm = traitlets.Unicode().tag(sync=True)
    item = traitlets.Unicode().tag(sync=True)

    def __init__(self, figure: Any) -> None:
        super().__init__(_esm=assets.module("figure.js"), item=json.dumps(json_item(figure)))
        self.on_msg(lambda *_: self.send({"library": "bokeh"}, [assets.bokehjs()]))


def bundle(figure: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """What IPython shows of a figure that a sweep drew."""
    chart, widget = figure._smlab_chart, FigureWidget(figure)
    data = {
        "text/plain": f"<Figure of {chart.title}>",
        "image/png": base64.b64encode(png(chart)).decode(),
        "application/vnd.jupyter.widget-view+json": {
            "version_major": 2,
            "version_minor": 1,
            "model_id": widget.model_id,
        },
    }
    return data, {"image/png": {"width": WIDTH}}


def png(chart: Means | Heatmap) -> bytes:
    sheet = Sheet(_HEIGHT)
    sheet.text(complex(_LEFT, 15), chart.title, size=14)
    if isinstance(chart, Heatmap):
        _heatmap(sheet, chart)
    else:
        _means(sheet, chart)
    return sheet.png()


def _means(sheet: Sheet, chart: Means) -> None:
    labelled = [series for series in chart.series if series.label]
    right = WIDTH - (_LEGEND if labelled else 20)
    margin = {"bands": 0.01, "lines": 0.05}.get(chart.style, 0.12)
    xs, ys = (
        extent(*(s.x for s in chart.series)),
        extent(*(v for s in chart.series for v in (s.mean, s.low, s.high))),
    )
    across, up = _scale(xs, _LEFT, right, margin, chart.x.log), _scale(ys, _BOTTOM, _TOP, 0.06)
    for tick in ticks(*ys):
        sheet.line([complex(_LEFT, up(tick)), complex(right, up(tick))], GRID)
    _label(sheet, _filled(chart.x, xs), _filled(Axis(chart.y, {}), ys), across, up, right)
    for series in chart.series:
        mean, low, high = (
            [complex(across(x), up(y)) for x, y in zip(series.x, values, strict=True) if math.isfinite(y)]
            for values in (series.mean, series.low, series.high)
        )
        if chart.style != "points" and mean:
            sheet.line(mean, series.colour, 1.5)
        if chart.style != "bands":
            for ends in zip(low, high, strict=True):
                sheet.line(ends, series.colour, 2)
            for point in mean:
                sheet.disc(point, 4, series.colour)
        elif low:
            sheet.shape([*low, *reversed(high)], series.colour, 0.2)
    for place, series in enumerate(labelled[:14]):
        sheet.disc(at := complex(right + 16, _TOP + 8 + 18 * place), 4, series.colour)
        sheet.text(at + 9, _cut(series.label, _LEGEND - 26), size=11)


def _heatmap(sheet: Sheet, chart: Heatmap) -> None:
    cells, right = chart.cells, WIDTH - 90
    across = _scale((-0.5, cells.x.max() + 0.5), _LEFT, right, 0)
    up = _scale((-0.5, chart.rows.max() + 0.5), _BOTTOM, _TOP, 0)
    for x, y, mean, fill in zip(cells.x, chart.rows, cells.mean, shades(cells.mean)[0], strict=True):
        _box(sheet, complex(across(x - 0.5), up(y - 0.5)), complex(across(x + 0.5), up(y + 0.5)), fill)
        if len(cells.x) <= MOST_LABELLED:
            sheet.text(complex(across(x), up(y)), f"{mean:.3g}", "mm")
    _label(sheet, chart.x, chart.y, across, up, right)
    values = np.linspace(*extent(cells.mean), 33)
    height = _scale((values[0], values[-1]), _BOTTOM, _TOP, 0)
    for below, above, fill in zip(values, values[1:], shades(values)[0], strict=False):
        _box(sheet, complex(right + 14, height(below)), complex(right + 26, height(above)), fill)
    for tick in ticks(values[0], values[-1]):
        sheet.text(complex(right + 32, height(tick)), f"{tick:.6g}", "lm", FAINT, 11)


def _box(sheet: Sheet, one: complex, other: complex, colour: str) -> None:
    sheet.shape([one, complex(one.real, other.imag), other, complex(other.real, one.imag)], colour)


def _scale(
    span: tuple[float, float], start: float, end: float, margin: float, log: bool = False
) -> Callable[[float], float]:
    warp = math.log if log else float
    low, high = warp(span[0]), warp(span[1])
    return lambda value: start + (end - start) * (margin + (1 - 2 * margin) * (warp(value) - low) / (high - low))


def _filled(axis: Axis, span: tuple[float, float]) -> Axis:
    places = [10**power for power in ticks(math.log10(span[0]), math.log10(span[1]))] if axis.log else ticks(*span)
    return axis._replace(
        ticks=axis.ticks or {tick: f"{tick:.3g}" if axis.log else f"{tick:.6g}" for tick in places}
    )


def _label(
    sheet: Sheet, x: Axis, y: Axis, across: Callable[[float], float], up: Callable[[float], float], right: float
) -> None:
    room = max(40, (right - _LEFT) / max(1, len(x.ticks)))
    for place, text in x.ticks.items():
        for line, part in enumerate(text.split(", ")[:3]):
            sheet.text(complex(across(place), _BOTTOM + 11 + 13 * line), _cut(part, room), "mm", FAINT, 11)
    for place, text in y.ticks.items():
        sheet.text(complex(_LEFT - 6, up(place)), _cut(text, _LEFT - 24), "rm", FAINT, 11)
    sheet.text(complex((_LEFT + right) / 2, _BOTTOM + 34), x.label, "mm", FAINT, 11)
    sheet.upright_text(complex(14, (_TOP + _BOTTOM) / 2), _cut(y.label, 110))


def _cut(text: str, room: float) -> str:
    most = int(room / _LETTER)
    return text if len(text) <= most else text[: most - 2] + ".."
