// Paints a FlowFrame. Coordinates are pixels from the centre, with y pointing up.
import { Figure, Header, element } from "./parts.js";
import { view } from "./view.js";

const HEIGHT = 340;
const MAX_LABELS = 48;
const MAX_COUNTS = 24; // edges that can each show their count
const MAX_DETAILED = 200; // past this, edges are straight hairlines, and only lit ones have heads
const COUNT = new Intl.NumberFormat("en");
const PULSE = 0.6; // the part of its afterglow in which an edge's latest message is seen to travel
const ASIDE = 16;
const MAX_NAME = 22;
const SIZES = { group: 1.6, agent: 1, trail: 0.8, outside: 0.6 };

const along = (from, to, distance) => {
  const share = distance / (Math.hypot(to.x - from.x, to.y - from.y) || 1);
  return { x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share };
};

/** Bowed towards the centre, clear of the nodes between, and a little to one side, clear of its reverse. */
function arc(from, to, steps) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const middle = { x: from.x + dx / 2, y: from.y + dy / 2 };
  const length = Math.hypot(dx, dy) || 1;
  const pull = from.kind === "trail" || to.kind === "trail" ? 0 : Math.min(0.2 * length, 0.7 * Math.hypot(middle.x, middle.y));
  const inward = along(middle, { x: 0, y: 0 }, pull);
  const bend = { x: inward.x - (ASIDE * dy) / length, y: inward.y + (ASIDE * dx) / length };
  const [start, end] = [along(from, bend, from.radius + 4), along(to, bend, to.radius + Math.min(11, to.radius))];
  if (steps === 1) return { xs: [start.x, end.x], ys: [start.y, end.y] };
  const shares = Array.from({ length: steps + 1 }, (_, step) => step / steps);
  const axis = (k) => shares.map((s) => (1 - s) ** 2 * start[k] + 2 * s * (1 - s) * bend[k] + s ** 2 * end[k]);
  return { xs: axis("x"), ys: axis("y") };
}

/** On the outer side that the node's label leaves free. */
function loop(node) {
  const away = node.atSide ? (node.y >= 0 ? Math.PI / 2 : -Math.PI / 2) : node.x < 0 ? Math.PI : 0;
  const angles = Array.from({ length: 25 }, (_, step) => away - 0.86 - (step * Math.PI) / 18);
  const axis = (k, wave) => angles.map((angle) => node[k] + (node.radius + 14) * wave(away) - 15 * wave(angle));
  return { xs: axis("x", Math.cos), ys: axis("y", Math.sin) };
}

function pointOn({ xs, ys }, share) {
  const place = share * (xs.length - 1);
  const between = (values) => values[Math.floor(place)] * (1 - (place % 1)) + values[Math.ceil(place)] * (place % 1);
  return { x: between(xs), y: between(ys) };
}

function head({ xs, ys, line_width }, fill_color, fill_alpha) {
  const angle = Math.atan2(ys.at(-1) - ys.at(-2), xs.at(-1) - xs.at(-2)) - Math.PI / 2;
  return { x: xs.at(-1), y: ys.at(-1), size: 4 + 2.2 * line_width, angle, fill_color, fill_alpha };
}

function label(node) {
  const text = node.name.length > MAX_NAME ? `${node.name.slice(0, MAX_NAME - 1)}…` : node.name;
  if (node.kind !== "trail" && node.atSide) {
    const x = node.x + Math.sign(node.x) * (node.radius + 9);
    return { text, x, y: node.y, text_align: node.x > 0 ? "left" : "right" };
  }
  return { text, x: node.x, y: node.y + (node.y > 0 ? 1 : -1) * (node.radius + 15), text_align: "center" };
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
    const groups = nodes.filter((node) => node.kind === "group");
    const totals = groups.map((node) => ({ ...node, text: COUNT.format(node.total), text_align: "center" }));
    this.layers.nodes(nodes);
    this.layers.slices(groups.flatMap((node) => slices(node, frame.colours)));
    this.layers.labels([...(nodes.length <= MAX_LABELS ? nodes : groups).map(label), ...totals]);
    this.paintEdges(frame, nodes, this.route(frame, nodes));

    const keys = Object.entries(frame.colours).map(([state, colour]) => [state, colour, "dot"]);
    this.header.show("Flow", [...keys, ["recent traffic", frame.traffic, "line"]], frame.caption);
    this.empty.hidden = nodes.length > 0;
    this.figure.box.hidden = !nodes.length;
    if (nodes.length) await this.figure.show([-width / 2, width / 2], [-HEIGHT / 2, HEIGHT / 2], frame.caption);
  }

  paintEdges({ traffic }, nodes, edges) {
    const { layers, theme } = this;
    const lit = edges.filter((edge) => edge.heat > 0);
    const detailed = edges.length <= MAX_DETAILED;
    layers.edges(edges);
    layers.lit(lit.map(({ xs, ys, line_width, glow }) => ({ xs, ys, line_width, line_color: traffic, line_alpha: glow })));
    layers.counts(edges.length <= MAX_COUNTS ? edges.map((edge) => ({ ...pointOn(edge, edge.middle), text: edge.text })) : []);
    layers.heads([
      ...(detailed ? edges : []).map((edge) => head(edge, theme.edge, edge.line_alpha)),
      ...lit.map((edge) => head(edge, traffic, edge.glow)),
    ]);
    const travelling = detailed ? lit.filter((edge) => edge.heat > 1 - PULSE) : [];
    layers.pulses(travelling.map((edge) => ({ ...pointOn(edge, (1 - edge.heat) / PULSE), fill_color: traffic })));
    for (const { source, heat } of detailed ? lit : []) nodes[source].heat = Math.max(nodes[source].heat, heat);
    const halo = ({ x, y, size, heat }) => ({ x, y, size: size + 11, fill_color: traffic, fill_alpha: 0.35 * heat });
    layers.halos(nodes.filter((node) => node.heat > 0 && node.total).map(halo));
  }

  place(frame, width) {
    const size = Math.min(16, Math.max(2, 420 / frame.nodes.length));
    const reach = Math.min(Math.max(width / 2 - 115, width / 4), 400);
    return frame.nodes.map((node) => {
      const radius = size * SIZES[node.kind];
      const colour = { agent: frame.colours[Object.keys(node.states)[0]], group: this.theme.paper }[node.kind];
      return {
        name: node.name,
        kind: node.kind,
        states: node.states,
        x: node.x * reach,
        y: node.y * (HEIGHT / 2 - 50),
        atSide: Math.abs(node.x) > 0.85,
        radius,
        size: 2 * radius,
        marker: { trail: "diamond", outside: "square" }[node.kind] ?? "circle",
        fill_color: colour ?? this.theme.faint,
        total: Object.values(node.states).reduce((sum, count) => sum + count, 0),
        tip: describe(node),
        heat: 0,
      };
    });
  }

  route({ edges }, nodes) {
    const most = Math.max(1, ...edges.map((edge) => edge[2]));
    const line_alpha = Math.min(1, 0.15 + 50 / edges.length);
    const detailed = edges.length <= MAX_DETAILED;
    return edges.map(([source, target, count, heat]) => {
      const [from, to] = [nodes[source], nodes[target]];
      const { xs, ys } = source === target ? loop(from) : arc(from, to, detailed ? 20 : 1);
      const text = count < 1000 ? `${count}` : COUNT.format(count);
      return {
        source, heat, xs, ys, text, line_alpha,
        line_width: detailed ? (1 + 2.2 * Math.sqrt(count / most)) * line_alpha : 1,
        glow: heat * Math.sqrt(line_alpha),
        middle: source === target ? 0.55 : 0.62,
        tip: `${from.name} → ${to.name}: ${text}`,
      };
    });
  }

  remove() {
    this.figure.remove();
  }
}

export default view(FlowPainter);
