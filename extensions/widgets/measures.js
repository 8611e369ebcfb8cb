// Paints a MeasuresFrame: a small plot for each measure.
import { Figure, Header, clock, element, setText } from "./parts.js";

const MAX_DOTS = 40;

class PlotPainter {
  constructor(Bokeh, root, theme, height) {
    this.box = element(root, "smlab-plot");
    this.header = new Header(this.box);
    const figure = (this.figure = new Figure(Bokeh, this.box, {
      height,
      min_border: 6,
      min_border_left: 56,
      min_border_right: 12,
    }));
    figure.styleAxes(theme);
    figure.yAxis.axis_label = "value";
    this.layers = {
      ranges: figure.layer("patches", ["xs", "ys", "fill_color"], { fill_alpha: 0.18, line_color: null }),
      lines: figure.layer("multi_line", ["xs", "ys", "line_color"], { line_width: 1.7, line_join: "round" }),
      dots: figure.layer("scatter", ["x", "y", "size", "fill_color"], { line_color: null }, {}),
    };
  }

  async paint(frame, { title, series, low, high, summary }) {
    const pooled = series.filter(({ lows }) => lows.length);
    const outline = ({ times, lows, highs, colour }) => ({
      xs: [...times, ...times.toReversed()],
      ys: [...lows, ...highs.toReversed()],
      fill_color: colour,
    });
    const dots = ({ times, values, colour }) =>
      times
        .map((x, place) => ({ x, y: values[place], fill_color: colour, size: place === times.length - 1 ? 7 : 4 }))
        .slice(times.length <= MAX_DOTS ? 0 : -1)
        .map((dot) => ({ ...dot, tip: `${Number(dot.y.toPrecision(6))} at t = ${clock(dot.x)} s` }));
    this.layers.ranges(pooled.map(outline));
    this.layers.lines(series.map(({ times, values, colour }) => ({ xs: times, ys: values, line_color: colour })));
    this.layers.dots(series.flatMap(dots));
    this.header.show(
      title,
      series.filter(({ label }) => label).map(({ label, colour }) => [label, colour, "line"]),
      summary,
    );
    await this.figure.show([0, 1.015 * frame.end], [low, high], `${title}: ${summary}`);
  }

  remove() {
    this.figure.remove();
    this.box.remove();
  }
}

export default class MeasuresPainter {
  static charts = true;

  constructor(Bokeh, root, theme, link) {
    this.empty = element(
      root,
      "smlab-empty",
      "No measures yet. Each number that self.measure(name, value) logs appears here.",
    );
    const box = element(root, "smlab-plots");
    this.note = element(root, "smlab-summary");
    this.plots = [];
    this.make = () => new PlotPainter(Bokeh, box, theme, link.inDashboard ? 140 : 190);
  }

  async paint(frame) {
    while (this.plots.length > frame.plots.length) this.plots.pop().remove();
    while (this.plots.length < frame.plots.length) this.plots.push(this.make());
    this.empty.hidden = !frame.empty;
    setText(this.note, frame.note);
    await Promise.all(this.plots.map((plot, place) => plot.paint(frame, frame.plots[place])));
  }

  remove() {
    this.plots.forEach((plot) => plot.remove());
  }
}
