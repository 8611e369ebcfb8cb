// Paints a FlowFrame. Coordinates are pixels from the centre, with y pointing up.
import { Figure, Header, element } from "./parts.js";
import { view } from "./view.js";

const HEIGHT = 340;
const MAX_LABELS = 48;
const MAX_COUNTS = 24; // edges that can each show their count
const MAX_PULSES = 100;
const PULSE = 0.6; // the part of its afterglow in which an edge's latest message is seen to travel
const MAX_NAME = 22;
const SIZES = { group: 1.6, agent: 1, trail: 0.6, outside: 0.6 };

const along = (from, to, distance) => {
  const share = distance / (Math.hypot(to.x - from.x, to.y - from.y) || 1);
  return { x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share };
};

/** Bowed to one side, so that the two directions do not overlap. */
function arc(from, to, steps) {
  const bend = { x: (from.x + to.x) / 2 - 0.08 * (to.y - from.y), y: (from.y + to.y) / 2 + 0.08 * (to.x - from.x) };
  const [start, end] = [along(from, bend, from.radius + 4), along(to, bend, to.radius + Math.min(11, to.radius))];
  const shares = Array.from({ length: steps + 1 }, (_, step) => step / steps);
  const axis = (k) => shares.map((s) => (1 - s) ** 2 * start[k] + 2 * s * (1 - s) * bend[k] + s ** 2 * end[k]);
  return { xs: axis("x"), ys: axis("y") };
}

function loop(node) {
  const centre = along(node, { x: 0, y: 0 }, node.radius + 14);
  const outward = Math.atan2(node.y, node.x);
  const angles = Array.from({ length: 25 }, (_, step) => outward - 0.86 - (step * Math.PI) / 18);
  return { xs: angles.map((a) => centre.x + 15 * Math.cos(a)), ys: angles.map((a) => centre.y + 15 * Math.sin(a)) };
}

function pointOn({ xs, ys }, share) {
  const place = share * (xs.length - 1);
  const between = (values) => values[Math.floor(place)] * (1 - (place % 1)) + values[Math.ceil(place)] * (place % 1);
  return { x: between(xs), y: between(ys) };
}

function label(node) {
  const text = node.name.length > MAX_NAME ? `${node.name.slice(0, MAX_NAME - 1)}…` : node.name;
  if (node.kind !== "trail" && Math.abs(node.side) > 0.85) {
    const x = node.x + Math.sign(node.x) * (node.radius + 7);
    return { text, x, y: node.y, text_align: node.x > 0 ? "left" : "right" };
  }
  return { text, x: node.x, y: node.y + (node.y > 0 ? 1 : -1) * (node.radius + 13), text_align: "center" };
}

function slices(node, colours) {
  let done = 0;
  const angle = () => Math.PI / 2 - (2 * Math.PI * done) / node.total;
  return Object.entries(node.states).map(([state, count]) => {
    const end_angle = angle();
    done += count;
    const ring = { inner_radius: node.radius * 0.7, outer_radius: node.radius };
    return { ...node, ...ring, start_angle: angle() + 1e-4, end_angle, fill_color: colours[state] };
  });
}

function describe(node) {
  const states = Object.entries(node.states).map(([state, count]) => (node.kind === "group" ? `${count} ${state}` : state));
  return `${node.name}: ${states.join(", ") || (node.kind === "trail" ? "a trail" : "not an agent")}`;
}

class FlowPainter {
  constructor(Bokeh, root, theme) {
    this.root = root;
    this.theme = theme;
    this.header = new Header(root);
    this.empty = element(root, "smlab-empty", "No agents yet. Each appears here when it is added.");
    const figure = new Figure(Bokeh, root, { height: HEIGHT, min_border: 0, x_axis_type: null, y_axis_type: null });
    const font = { text_font: theme.font, text_baseline: "middle" };
    const backed = { background_fill_color: theme.paper, padding: [1, 3], border_radius: 4 };
    const stroke = ["xs", "ys", "line_width", "line_alpha"];
    const heads = ["x", "y", "size", "angle", "fill_color", "fill_alpha"];
    const ring = ["x", "y", "inner_radius", "outer_radius", "start_angle", "end_angle", "fill_color"];
    this.figure = figure;
    this.layers = {
      edges: figure.layer("multi_line", stroke, { line_color: theme.edge }, { line_policy: "interp" }),
      lit: figure.layer("multi_line", [...stroke, "line_color"], {}),
      heads: figure.layer("scatter", heads, { marker: "triangle", line_color: null }),
      pulses: figure.layer("scatter", ["x", "y", "fill_color"], { size: 10, line_color: theme.paper, line_width: 1.5 }),
      counts: figure.layer("text", ["x", "y", "text"], {
        ...font, ...backed, text_color: theme.faint, text_font_size: "11px", text_align: "center",
      }),
      halos: figure.layer("scatter", ["x", "y", "size", "fill_color", "fill_alpha"], { line_color: null }),
      nodes: figure.layer("scatter", ["x", "y", "size", "marker", "fill_color"], { line_color: null }, {}),
      slices: figure.layer("annular_wedge", ring, { line_color: null }),
      labels: figure.layer("text", ["x", "y", "text", "text_align"], { ...font, text_color: theme.ink, text_font_size: "13px" }),
    };
  }

  async paint(frame) {
    const width = this.root.clientWidth;
    const nodes = this.place(frame, width);
    const edges = this.route(frame, nodes);
    const lit = edges.filter((edge) => edge.heat > 0);
    const groups = nodes.filter((node) => node.kind === "group");
    const { layers, theme } = this;
    for (const edge of lit) nodes[edge.source].heat = Math.max(nodes[edge.source].heat, edge.heat);

    layers.edges(edges);
    layers.lit(lit.map((edge) => ({ ...edge, line_color: frame.traffic, line_alpha: edge.glow })));
    layers.heads([
      ...edges.map((edge) => ({ ...edge.head, fill_color: theme.edge, fill_alpha: edge.line_alpha })),
      ...lit.map((edge) => ({ ...edge.head, fill_color: frame.traffic, fill_alpha: edge.glow })),
    ]);
    const travelling = edges.length <= MAX_PULSES ? lit.filter((edge) => edge.heat > 1 - PULSE) : [];
    layers.pulses(travelling.map((edge) => ({ ...pointOn(edge, (1 - edge.heat) / PULSE), fill_color: frame.traffic })));
    layers.counts(edges.length <= MAX_COUNTS ? edges.map((edge) => edge.middle) : []);
    const halo = (node) => ({ ...node, size: node.size * 1.45, fill_color: frame.traffic, fill_alpha: 0.35 * node.heat });
    layers.halos(nodes.filter((node) => node.heat > 0 && node.total).map(halo));
    layers.nodes(nodes);
    layers.slices(groups.flatMap((node) => slices(node, frame.colours)));
    const totals = groups.map((node) => ({ ...node, text: node.total.toLocaleString("en"), text_align: "center" }));
    layers.labels([...(nodes.length <= MAX_LABELS ? nodes : groups).map(label), ...totals]);

    const keys = Object.entries(frame.colours).map(([state, colour]) => [state, colour, "dot"]);
    this.header.show("Flow", [...keys, ["recent traffic", frame.traffic, "line"]], frame.caption);
    this.empty.hidden = nodes.length > 0;
    this.figure.box.hidden = !nodes.length;
    if (nodes.length) await this.figure.show([-width / 2, width / 2], [-HEIGHT / 2, HEIGHT / 2], frame.caption);
  }

  place(frame, width) {
    const size = Math.min(16, Math.max(2, 420 / frame.nodes.length));
    const reach = Math.min(Math.max(width / 2 - 115, width / 4), 400);
    return frame.nodes.map((node) => {
      const radius = size * SIZES[node.kind];
      const colour = { agent: frame.colours[Object.keys(node.states)[0]], group: this.theme.paper }[node.kind];
      return {
        ...node,
        x: node.x * reach,
        y: node.y * (HEIGHT / 2 - 50),
        side: node.x,
        radius,
        size: 2 * radius,
        marker: { trail: "hex", outside: "square" }[node.kind] ?? "circle",
        fill_color: colour ?? this.theme.faint,
        total: Object.values(node.states).reduce((sum, count) => sum + count, 0),
        tip: describe(node),
        heat: 0,
      };
    });
  }

  route(frame, nodes) {
    const most = Math.max(1, ...frame.edges.map((edge) => edge[2]));
    const crowding = Math.min(1, 0.15 + 50 / frame.edges.length);
    return frame.edges.map(([source, target, count, heat]) => {
      const [from, to] = [nodes[source], nodes[target]];
      const { xs, ys } = source === target ? loop(from) : arc(from, to, frame.edges.length > 200 ? 4 : 20);
      const line_width = (1 + 2.2 * Math.sqrt(count / most)) * Math.max(crowding, 0.4);
      const angle = Math.atan2(ys.at(-1) - ys.at(-2), xs.at(-1) - xs.at(-2)) - Math.PI / 2;
      const text = count.toLocaleString("en");
      return {
        source, heat, xs, ys, line_width,
        line_alpha: crowding,
        glow: heat * Math.sqrt(crowding),
        head: { x: xs.at(-1), y: ys.at(-1), size: 4 + 2.2 * line_width, angle },
        middle: { ...pointOn({ xs, ys }, source === target ? 0.5 : 0.62), text },
        tip: `${from.name} → ${to.name}: ${text}`,
      };
    });
  }

  remove() {
    this.figure.remove();
  }
}

export default view(FlowPainter);
