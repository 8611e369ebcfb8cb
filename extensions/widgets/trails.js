// Paints a TrailsFrame: a chart for each trail, over one time axis.
import { Figure, Header, element, setText } from "./parts.js";
import { view } from "./view.js";

const AXIS_HEIGHT = 40;

class ChartPainter {
  constructor(Bokeh, root, theme, height, last) {
    this.theme = theme;
    this.box = element(root, "smlab-chart");
    this.header = new Header(this.box);
    const borders = { min_border: 4, min_border_left: 62, min_border_right: 12 };
    const figure = new Figure(Bokeh, this.box, { ...borders, height: height + (last ? AXIS_HEIGHT : 0) });
    this.figure = figure;
    [this.xAxis, this.yAxis] = [figure.plot.below[0], figure.plot.left[0]];
    for (const axis of [this.xAxis, this.yAxis]) {
      axis.setv({
        axis_line_color: null,
        major_tick_line_color: null,
        minor_tick_line_color: null,
        major_tick_out: 0,
        major_label_text_color: theme.faint,
        major_label_text_font: theme.font,
        axis_label_text_color: theme.faint,
        axis_label_text_font: theme.font,
        axis_label_text_font_size: "12px",
        axis_label_text_font_style: "normal",
      });
    }
    this.xAxis.setv({ axis_label: "time (s)", visible: last });
    this.xAxis.formatter.use_scientific = false;
    this.yAxis.ticker.setv({ desired_num_ticks: 3 });
    for (const grid of figure.plot.center) grid.grid_line_color = theme.grid;
    const stroke = ["xs", "ys", "line_color", "line_alpha"];
    this.layers = {
      area: figure.layer("patches", ["xs", "ys", "fill_color"], { fill_alpha: 0.13, line_color: null }),
      curves: figure.layer("multi_line", [...stroke, "line_width"], { line_join: "round" }),
      emits: figure.layer("scatter", ["x", "y", "fill_color"], { size: 5, line_color: null }),
      heads: figure.layer("scatter", ["x", "y", "fill_color"], { size: 8, line_color: theme.paper }, {}),
      thresholds: figure.layer("multi_line", stroke, { line_dash: { value: [5, 4] }, line_width: 1.3 }),
      labels: figure.layer("text", ["x", "y", "text", "text_baseline", "y_offset"], {
        x_offset: 6,
        text_color: theme.ink,
        text_font: theme.font,
        text_font_size: "11px",
        background_fill_color: theme.paper,
        background_fill_alpha: 0.8,
        padding: [1, 3],
        border_radius: 3,
      }),
    };
  }

  async paint(frame, chart) {
    const { layers, theme } = this;
    const line_alpha = Math.min(1, 0.3 + 40 / chart.curves.length);
    const curves = chart.curves.map(([start, end, levels, before, colour, claimed, live, emitted]) => ({
      xs: [start, ...levels.map((_, step) => start + ((end - start) * step) / (levels.length - 1))],
      ys: [before, ...levels],
      line_color: claimed ? theme.edge : colour,
      line_width: 1.7,
      line_alpha,
      claimed,
      live,
      emit: emitted && { x: start, y: levels[0], fill_color: colour },
    }));
    const faint = curves.length ? { line_width: 1, line_alpha: 0.3 } : { line_width: 1.7, line_alpha: 1 };
    layers.area([{ xs: [frame.start, ...chart.times, frame.time], ys: [0, ...chart.values, 0], fill_color: chart.colour }]);
    layers.curves([{ xs: chart.times, ys: chart.values, line_color: chart.colour, ...faint }, ...curves]);
    layers.emits(curves.map((curve) => curve.emit).filter(Boolean));
    layers.heads(
      curves.filter((curve) => curve.live).map(({ ys, line_color, claimed }) => ({
        x: frame.time,
        y: ys.at(-1),
        fill_color: line_color,
        tip: `${ys.at(-1)}${claimed ? ", claimed" : ""}`,
      })),
    );
    const xRange = [frame.start, frame.end + (frame.end - frame.start) * 0.012];
    layers.thresholds(chart.thresholds.map(({ value }) => ({ xs: xRange, ys: [value, value], line_color: frame.threshold, line_alpha: 1 })));
    layers.labels(
      chart.thresholds.map(({ value, label }) => ({
        x: frame.start,
        y: value,
        text: label,
        ...(value > 0.8 * chart.top ? { text_baseline: "top", y_offset: 3 } : { text_baseline: "bottom", y_offset: -3 }),
      })),
    );

    const keys = Object.entries(chart.colours).map(([type, colour]) => [type, colour, "line"]);
    if (curves.some((curve) => curve.claimed)) keys.push(["claimed", theme.edge, "line"]);
    this.header.show(chart.title, keys, chart.summary);
    this.yAxis.axis_label = chart.axis;
    await this.figure.show(xRange, [-0.03 * chart.top, 1.07 * chart.top], `${chart.title}: ${chart.summary}`);
  }

  remove() {
    this.figure.remove();
    this.box.remove();
  }
}

class TrailsPainter {
  constructor(Bokeh, root, theme) {
    this.empty = element(root, "smlab-empty", "No pheromones yet. Each trail appears here with its first emit.");
    const box = element(root, "smlab-charts");
    this.note = element(root, "smlab-summary");
    this.charts = [];
    this.make = (height, last) => new ChartPainter(Bokeh, box, theme, height, last);
  }

  async paint(frame) {
    const count = frame.charts.length;
    if (count !== this.charts.length) {
      this.remove();
      this.charts = frame.charts.map((_, row) => this.make(Math.max(105, Math.floor(260 / Math.max(count, 1.2))), row === count - 1));
    }
    this.empty.hidden = count > 0;
    setText(this.note, frame.note);
    await Promise.all(this.charts.map((chart, row) => chart.paint(frame, frame.charts[row])));
  }

  remove() {
    this.charts.forEach((chart) => chart.remove());
  }
}

export default view(TrailsPainter);
