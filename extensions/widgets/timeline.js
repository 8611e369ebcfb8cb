// Paints a TimelineFrame: a lane for each agent. Lane n runs along y = -n.
import { BORDERS, Figure, Header, Pager, button, changed, clock, element, timeRange } from "./parts.js";

const AXIS_HEIGHT = 38;
const SHAPES = { circle: "dot", dot: "speck" }; // the legend's names, where they are not Bokeh's
const SIZES = { fault: 10, other: 9, decision: 5, result: 9 };

export default class TimelinePainter {
  static charts = true;

  constructor(Bokeh, root, theme, link) {
    Object.assign(this, { theme, link });
    this.header = new Header(root);
    this.pager = new Pager(this.header.line, ["Earlier agents", "Later agents"], (page) => link.adjust({ page }));
    this.empty = element(root, "smlab-empty", "No agents yet. Each gets a lane here when it is added.");
    this.box = element(root, "smlab-lanes");
    this.names = element(this.box, "smlab-names");
    const figure = (this.figure = new Figure(Bokeh, this.box, {
      ...BORDERS,
      y_axis_type: null,
      min_border_bottom: AXIS_HEIGHT,
    }));
    figure.styleAxes(theme);
    const box = ["left", "right", "top", "bottom", "fill_color", "fill_alpha"];
    const marks = ["x", "y", "marker", "size", "fill_color", "line_color", "line_width"];
    this.layers = {
      statuses: figure.layer("quad", box, { line_color: null }),
      claims: figure.layer("quad", box, { line_color: theme.paper, border_radius: 3 }, {}),
      rules: figure.layer("multi_line", ["xs", "ys", "line_color"], { line_dash: { value: [4, 3] } }),
      marks: figure.layer("scatter", marks, {}, {}),
      chosen: figure.layer("scatter", ["x", "y"], {
        size: 16,
        fill_color: null,
        line_color: theme.ink,
        line_width: 1.5,
      }),
    };
    figure.box.onclick = () => {
      const hovered = this.layers.marks.hovered() ?? this.layers.claims.hovered();
      if (hovered) link.select(hovered.event);
    };
  }

  async paint(frame) {
    const { layers, theme } = this;
    const { lanes, colours, symbols } = frame;
    const keys = [
      ...Object.entries(colours)
        .filter(([sort]) => sort !== "ok")
        .map(([sort, colour]) => [sort, colour, "band"]),
      ...Object.entries(symbols).map(([sort, [shape, colour]]) => [
        sort,
        sort === "fault" ? theme.ink : colour,
        SHAPES[shape] ?? shape,
      ]),
    ];
    this.header.show("Timeline", keys, frame.pages > 1 || !this.link.inDashboard ? frame.caption : "");
    this.pager.show(frame.page, frame.pages);
    this.pager.box.hidden = frame.pages < 2 || this.link.offline;
    this.empty.hidden = lanes.length > 0;
    this.box.hidden = !lanes.length;
    if (!lanes.length) return;

    const subject = this.link.subject();
    const pitch = lanes.length <= (this.link.inDashboard ? 5 : 10) ? 30 : 24;
    const band = ([lane, left, right, sort, event, topic], top, bottom, fill_alpha) => ({
      left,
      right,
      event,
      fill_alpha,
      top: top - lane,
      bottom: bottom - lane,
      fill_color: colours[sort],
      tip: `${sort} ${topic}, from ${clock(left)} to ${clock(right)} s`,
    });
    const status = (bar) =>
      bar[3] === "ok" ? { ...band(bar, -0.14, -0.18, 0.6), fill_color: theme.edge } : band(bar, 0.46, -0.46, 0.38);
    const shade = (lane) => ({ ...band([lane, ...timeRange(frame)], 0.5, -0.5, 0.13), fill_color: theme.edge });
    const marks = frame.marks.map(([lane, x, sort, event, text]) => {
      const [marker, colour] = symbols[sort];
      const y = lane < 0 ? 0.35 : (sort === "fault" || sort === "other" ? -0.16 : 0.24) - lane;
      const line = { line_color: { fault: theme.ink, other: colour }[sort] ?? null, line_width: 2.5 };
      const tip = `${lanes[lane] ?? "network"}: ${text}, at ${clock(x)} s`;
      return { x, y, lane, event, marker, tip, size: SIZES[sort] ?? 6.5, fill_color: colour, ...line };
    });
    const claims = frame.claims.map((bar) => band(bar, 0.03, -0.35, 0.85));
    layers.statuses([
      ...(lanes.includes(subject) ? [shade(lanes.indexOf(subject))] : []),
      ...frame.statuses.map(status),
    ]);
    layers.claims(claims);
    layers.marks(marks);
    layers.rules(
      marks
        .filter((mark) => mark.lane < 0)
        .map(({ x, line_color }) => ({ xs: [x, x], ys: [1, -lanes.length], line_color })),
    );
    const starts = claims.map(({ left, top, event }) => ({ x: left, y: top - 0.2, event }));
    layers.chosen([...marks, ...starts].filter((each) => each.event === subject));
    this.name(lanes, pitch, subject);
    this.figure.plot.height = lanes.length * pitch + BORDERS.min_border + AXIS_HEIGHT;
    await this.figure.show(timeRange(frame), [0.5 - lanes.length, 0.5], `Timeline of ${frame.caption}`);
  }

  name(lanes, pitch, subject) {
    if (changed(this.names, [lanes, pitch])) {
      this.names.replaceChildren();
      for (const name of lanes) {
        const label = button(this.names, "", name, () => this.link.select(name));
        label.title = name;
        label.style.height = `${pitch}px`;
      }
    }
    [...this.names.children].forEach((label, lane) => (label.ariaPressed = lanes[lane] === subject));
  }

  remove() {
    this.figure.remove();
  }
}
