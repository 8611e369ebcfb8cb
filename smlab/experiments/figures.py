"""Charts as Bokeh figures."""

from __future__ import annotations

from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource, HoverTool, LinearColorMapper, PlainText
from bokeh.models.annotations.labels import Title
from bokeh.models.annotations.legends import ColorBar, Legend, LegendItem
from bokeh.plotting import figure

from smlab.experiments.charts import MOST_LABELLED, Axis, Heatmap, Means, Series, extent, shades

_TIPS = [("setting", "@setting"), ("mean", "@mean"), ("interval", "@low to @high")]


def draw(chart: Means | Heatmap) -> figure:
    """The figure keeps its chart as `_smlab_chart`, from which the views make a still picture."""
    options: dict[str, Any] = {
        "title": Title(text=PlainText(text=chart.title)),
        "height": 360,
        "max_width": 900,
        "sizing_mode": "stretch_width",
        "x_axis_type": "log" if chart.x.log else "linear",
        "tools": "pan,box_zoom,reset,save",
    }
    plot: Any = figure(**options)
    plot.toolbar.logo = None
    plot.axis.axis_label_text_font_style = "normal"
    plot.axis.minor_tick_line_color = None
    _label(plot.xaxis, chart.x)
    if isinstance(chart, Heatmap):
        _heatmap(plot, chart)
    else:
        _means(plot, chart)
    plot._smlab_chart = chart
    plot._repr_html_ = None  # Bokeh's own lists ids that change, and would be shown in place of the picture
    return plot  # type: ignore[no-any-return]


def _label(axis: Any, spec: Axis) -> None:
    """`PlainText`, or Bokeh would take dollar signs for mathematics."""
    axis.axis_label = PlainText(text=spec.label) if spec.label else None
    if spec.ticks:
        axis.ticker = list(spec.ticks)
        axis.major_label_overrides = {place: PlainText(text=text) for place, text in spec.ticks.items()}
        if sum(map(len, spec.ticks.values())) > 110:
            axis.major_label_orientation = 0.5


def _source(series: Series, **more: Any) -> ColumnDataSource:
    columns = {"x": series.x, "mean": series.mean, "low": series.low, "high": series.high}
    return ColumnDataSource({**columns, "setting": series.settings, **more})


def _means(plot: Any, chart: Means) -> None:
    _label(plot.yaxis, Axis(chart.y, {}))
    plot.x_range.range_padding = 0.02 if chart.style == "bands" else 0.1 if chart.style == "lines" else 0.3
    items, hovered = [], []
    for series in chart.series:
        style, parts = {"source": _source(series), "color": series.colour}, []
        if chart.style == "bands":
            known = np.isfinite(series.low)
            parts.append(
                plot.varea(series.x[known], series.low[known], series.high[known], color=series.colour, alpha=0.2)
            )
        else:
            parts.append(plot.segment("x", "low", "x", "high", line_width=2, **style))
        if chart.style != "points":
            parts.append(plot.line("x", "mean", line_width=1.5, **style))
        if chart.style != "bands":
            parts.append(plot.scatter("x", "mean", size=8, **style))
        hovered.append(parts[-1])
        items.append(LegendItem(label={"value": series.label}, renderers=parts))
    plot.add_tools(HoverTool(renderers=hovered, tooltips=_TIPS))
    if any(series.label for series in chart.series):
        plot.add_layout(Legend(items=items, click_policy="hide", border_line_color=None, location="top"), "right")


def _heatmap(plot: Any, chart: Heatmap) -> None:
    _label(plot.yaxis, chart.y)
    plot.x_range.range_padding = plot.y_range.range_padding = 0
    plot.grid.visible = False
    means = chart.cells.mean
    fills, inks = shades(means)
    source = _source(chart.cells, y=chart.rows, fill=fills, ink=inks, text=[f"{each:.3g}" for each in means])
    cells = plot.rect("x", "y", 1, 1, fill_color="fill", line_color="white", source=source)
    if len(means) <= MOST_LABELLED:
        centred = {"text_align": "center", "text_baseline": "middle", "text_font_size": "12px"}
        plot.text("x", "y", "text", text_color="ink", source=source, **centred)
    low, high = extent(means)
    plot.add_layout(
        ColorBar(color_mapper=LinearColorMapper(palette="Viridis256", low=low, high=high), width=12), "right"
    )
    plot.add_tools(HoverTool(renderers=[cells], tooltips=_TIPS))
