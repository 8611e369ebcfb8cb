// Paints a TrailsFrame: a chart for each trail, over one time axis.
import { BORDERS, Figure, Header, clock, element, setText, timeRange } from "./parts.js";

const AXIS_HEIGHT = 34;

const spread = (start, end, { length }) =>
  Array.from({ length }, (_, step) => start + ((end - start) * step) / (length - 1));

class ChartPainter {
  constructor(Bokeh, root, theme, height, last) {
    this.theme = theme;
    this.box = element(root, "smlab-chart");
    this.header = new Header(this.box);
    const figure = new Figure(Bokeh, this.box, { ...BORDERS, height: height + (last ? AXIS_HEIGHT : 0) });
    this.figure = figure;
    figure.styleAxes(theme);
    figure.xAxis.visible = last;
    const stroke = ["xs", "ys", "line_color", "line_alpha"];
    this.layers = {
      area: figure.layer("patches", ["xs", "ys", "fill_color"], { fill_alpha: 0.13, line_color: null }),
      tails: figure.layer("multi_line", stroke, { line_width: 1 }),
      claims: figure.layer("multi_line", [...stroke, "line_width"], { line_cap: "round" }),
      curves: figure.layer("multi_line", [...stroke, "line_width"], { line_join: "round" }),
      emits: figure.layer("scatter", ["x", "y", "fill_color"], { size: 5, line_color: null }),
      ends: figure.layer("scatter", ["x", "y", "line_color"], { size: 5, fill_color: theme.paper, line_width: 1.3 }),
      heads: figure.layer("scatter", ["x", "y", "fill_color"], { size: 8, line_color: theme.paper }, {}),
      thresholds: figure.layer("multi_line", stroke, { line_dash: { value: [5, 4] }, line_width: 1.3 }),
      triggers: figure.layer(
        "scatter",
        ["x", "y", "fill_color"],
        { marker: "triangle", size: 8, line_color: null },
        {},
      ),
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
    const crowded = chart.curves.length > 36;
    const line_alpha = Math.min(1, 0.3 + 40 / chart.curves.length);
    const curves = chart.curves.map(
      ([start, end, levels, before, colour, claimed, live, emitted, completed, tail]) => ({
        xs: [start, ...spread(start, end, levels)],
        ys: [before, ...levels],
        line_color: colour,
        line_width: crowded ? 1.2 : 1.7,
        line_alpha,
        claimed,
        live,
        emit: emitted && { x: start, y: levels[0], fill_color: colour },
        ending: completed && { x: end, y: levels.at(-1), line_color: colour },
        tail: tail && { xs: spread(end, ...tail), ys: tail[1], line_color: colour, line_alpha: 0.28 },
      }),
    );
    const faint = curves.length ? { line_width: 1, line_alpha: 0.3 } : { line_width: 1.7, line_alpha: 1 };
    layers.area([
      { xs: [frame.start, ...chart.times, frame.time], ys: [0, ...chart.values, 0], fill_color: chart.colour },
    ]);
    layers.curves([{ xs: chart.times, ys: chart.values, line_color: chart.colour, ...faint }, ...curves]);
    const [emits, endings, tails] = ["emit", "ending", "tail"].map((part) =>
      curves.map((curve) => curve[part]).filter(Boolean),
    );
    const claims = curves.filter((curve) => curve.claimed);
    layers.claims(
      claims.map((curve) => ({
        ...curve,
        line_color: theme.edge,
        line_alpha: 0.4 * line_alpha,
        line_width: crowded ? 4 : 6,
      })),
    );
    layers.emits(emits);
    layers.ends(endings);
    layers.tails(tails);
    layers.heads(
      curves
        .filter((curve) => curve.live)
        .map(({ ys, line_color, claimed }) => ({
          x: frame.time,
          y: ys.at(-1),
          fill_color: line_color,
          tip: `${ys.at(-1)}${claimed ? ", claimed" : ""}`,
        })),
    );
    const xRange = timeRange(frame);
    const triggers = chart.thresholds.flatMap(({ value, label, triggers }) =>
      triggers.map((x) => ({ x, y: value, fill_color: frame.threshold, tip: `fired at t = ${clock(x)} s; ${label}` })),
    );
    layers.triggers(triggers);
    layers.thresholds(
      chart.thresholds.map(({ value }) => ({
        xs: xRange,
        ys: [value, value],
        line_color: frame.threshold,
        line_alpha: 1,
      })),
    );
    layers.labels(
      chart.thresholds.map(({ value, label }) => ({
        x: frame.start,
        y: value,
        text: label,
        ...(value > 0.8 * chart.top
          ? { text_baseline: "top", y_offset: 6 }
          : { text_baseline: "bottom", y_offset: -6 }),
      })),
    );

    const keys = Object.entries(chart.colours).map(([type, colour]) => [type, colour, "line"]);
    if (claims.length) keys.push(["claimed", theme.edge, "band"]);
    if (endings.length) keys.push(["completed", chart.colour, "ring"]);
    if (tails.length) keys.push(["had it stayed", `${chart.colour}55`, "line"]);
    if (triggers.length) keys.push(["trigger", frame.threshold, "triangle"]);
    this.header.show(chart.title, keys, chart.summary);
    this.figure.yAxis.axis_label = chart.axis;
    await this.figure.show(xRange, [-0.03 * chart.top, 1.07 * chart.top], `${chart.title}: ${chart.summary}`);
  }

  remove() {
    this.figure.remove();
    this.box.remove();
  }
}

export default class TrailsPainter {
  static charts = true;

  constructor(Bokeh, root, theme, link) {
    this.root = root;
    this.room = link.inDashboard ? 170 : 260;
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
      this.charts = frame.charts.map((_, row) =>
        this.make(Math.max(112, Math.floor(this.room / Math.max(count, 1.2))), row === count - 1),
      );
    }
    this.empty.hidden = count > 0;
    this.root.classList.toggle("smlab-no-trails", !count);
    setText(this.note, frame.note);
    await Promise.all(this.charts.map((chart, row) => chart.paint(frame, frame.charts[row])));
  }

  remove() {
    this.charts.forEach((chart) => chart.remove());
  }
}
