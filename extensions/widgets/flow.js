// Paints a FlowFrame on a plain canvas, since it has no axes and may have thousands of edges.
import { Header, button, changed, element } from "./parts.js";
import { arc, loop, pointOn } from "./routes.js";

const MAX_LABELS = 48;
const MAX_COUNTS = 24; // edges that can each show their count
const MAX_DETAILED = 200; // past this, edges are straight hairlines
const SHADES = 8; // of those hairlines
const PULSE = 0.6; // the part of its afterglow in which an edge's latest message is seen to travel
const MAX_NAME = 22;
const SIZES = { group: 1.6, agent: 1, trail: 0.7, outside: 0.6 };
const TURN = 2 * Math.PI;

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const isCast = (node) => node.kind === "agent" || node.kind === "group";

function describe(node) {
  const states = Object.entries(node.states).map(([state, count]) =>
    node.kind === "group" ? `${count} ${state}` : state,
  );
  return `${node.name}: ${states.join(", ") || (node.kind === "trail" ? "a trail" : "not an agent")}`;
}

/** Draws in pixels from the centre, with y pointing up. */
class Pen {
  constructor(canvas, theme) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d");
    this.theme = theme;
  }

  clear(width, height) {
    const [canvas, scale] = [this.canvas, devicePixelRatio];
    if (changed(canvas, [width, height, scale]))
      Object.assign(canvas, { width: width * scale, height: height * scale });
    this.context.setTransform(scale, 0, 0, scale, (width * scale) / 2, (height * scale) / 2);
    this.context.clearRect(-width / 2, -height / 2, width, height);
  }

  begin(colour, globalAlpha, lineWidth = 1) {
    this.context.beginPath();
    return Object.assign(this.context, { fillStyle: colour, strokeStyle: colour, globalAlpha, lineWidth });
  }

  disc({ x, y }, radius, colour, alpha = 1) {
    this.begin(colour, alpha).arc(x, -y, radius, 0, TURN);
    this.context.fill();
  }

  /** A circle, or the part of it between two shares of a turn. */
  ring({ x, y }, radius, width, colour, from = 0, to = 1) {
    this.begin(colour, 1, width).arc(x, -y, radius, TURN * (from - 0.25), TURN * (to - 0.25));
    this.context.stroke();
  }

  polygon({ x, y }, corners, radius, angle, colour, alpha = 1) {
    const context = this.begin(colour, alpha);
    for (let corner = 0; corner < corners; corner++) {
      const towards = angle + (TURN * corner) / corners;
      context.lineTo(x + radius * Math.cos(towards), -y - radius * Math.sin(towards));
    }
    context.fill();
  }

  arrow({ xs, ys, width }, colour, alpha) {
    const context = this.begin(colour, alpha, width);
    xs.forEach((x, step) => context.lineTo(x, -ys[step]));
    context.stroke();
    const heading = Math.atan2(ys.at(-1) - ys.at(-2), xs.at(-1) - xs.at(-2));
    this.polygon({ x: xs.at(-1), y: ys.at(-1) }, 3, 3 + 1.3 * width, heading, colour, alpha);
  }

  hairlines(edges, colour, alpha) {
    const context = this.begin(colour, alpha, 1 / devicePixelRatio);
    for (const { from, to } of edges) {
      context.moveTo(from.x, -from.y);
      context.lineTo(to.x, -to.y);
    }
    context.stroke();
  }

  text({ x, y }, text, colour, size, textAlign = "center", weight = 400) {
    const font = `${weight} ${size}px ${this.theme.font}`;
    const context = Object.assign(this.begin(colour, 1, 5), {
      font,
      textAlign,
      textBaseline: "middle",
      lineJoin: "round",
    });
    context.strokeStyle = this.theme.paper;
    context.strokeText(text, x, -y);
    context.fillText(text, x, -y);
  }
}

export default class FlowPainter {
  constructor(_, root, theme, link) {
    Object.assign(this, { theme, link, nodes: [], edges: [] });
    this.header = new Header(root);
    this.empty = element(root, "smlab-empty", "No agents yet. Each appears here when it is added.");
    this.box = element(root, "smlab-figure");
    const canvas = Object.assign(element(this.box, "", "", "canvas"), { role: "img" });
    this.pen = new Pen(canvas, theme);
    this.seats = element(this.box, "smlab-seats"); // a button over each agent, for keyboards
    this.tip = Object.assign(element(this.box, "smlab-tip"), { hidden: true, role: "tooltip" });
    this.box.onpointermove = (event) => this.point(event);
    this.box.onpointerleave = () => (this.tip.hidden = true);
    canvas.onclick = (event) => link.select(this.find(event).subject ?? null);
  }

  paint(frame) {
    const keys = Object.entries(frame.colours).map(([state, colour]) => [state, colour, "dot"]);
    this.header.show("Flow", [...keys, ["recent traffic", frame.traffic, "line"]], frame.caption);
    this.empty.hidden = frame.nodes.length > 0;
    this.box.hidden = !frame.nodes.length;
    if (this.box.hidden) return;
    const { clientWidth: width, clientHeight: height } = this.box;
    this.pen.canvas.ariaLabel = frame.caption;
    this.pen.clear(width, height);
    this.nodes = this.place(frame, width, height);
    this.edges = frame.edges.map(([from, to, count, heat]) => ({
      from: this.nodes[from],
      to: this.nodes[to],
      count,
      heat,
    }));
    if (this.edges.length <= MAX_DETAILED) this.paintArrows(frame.traffic);
    else this.paintHairlines(frame.traffic);
    for (const node of this.nodes) this.paintNode(node, frame);
    const named = this.nodes.filter((node) => this.nodes.length <= MAX_LABELS || node.kind === "group" || node.chosen);
    named.forEach((node) => this.paintLabel(node));
    this.seat(named.filter(isCast), width, height);
  }

  place({ nodes }, width, height) {
    const size = Math.min(16, Math.max(2, 420 / nodes.length));
    const reach = Math.min(Math.max(width / 2 - 110, width / 4), 400);
    const subject = this.link.subject();
    const seated = nodes.length > 1 ? nodes : [{ ...nodes[0], x: 0, y: 0 }];
    return seated.map(({ name, kind, states, x, y }) => ({
      name,
      kind,
      states,
      heat: 0,
      x: x * reach,
      y: y * (height / 2 - 44),
      atSide: Math.abs(x) > 0.85,
      radius: size * SIZES[kind],
      chosen: name === subject && kind !== "trail",
    }));
  }

  paintArrows(traffic) {
    const { pen, theme, edges } = this;
    const most = Math.max(1, ...edges.map((edge) => edge.count));
    const alpha = Math.min(1, 0.15 + 50 / edges.length);
    const anyChosen = this.nodes.some((node) => node.chosen);
    for (const edge of edges) {
      Object.assign(edge, edge.from === edge.to ? loop(edge.from) : arc(edge.from, edge.to));
      edge.width = (1 + 2 * Math.sqrt(edge.count / most)) * alpha;
      edge.share = !anyChosen || edge.from.chosen || edge.to.chosen ? 1 : 0.4;
      edge.from.heat = Math.max(edge.from.heat, edge.heat);
      pen.arrow(edge, theme.edge, alpha * edge.share);
    }
    const lit = edges.filter((edge) => edge.heat > 0);
    for (const edge of lit) pen.arrow(edge, traffic, edge.heat * Math.sqrt(alpha) * edge.share);
    for (const edge of edges.length <= MAX_COUNTS ? edges : []) {
      if (edge.share === 1) pen.text(pointOn(edge, 0.62), edge.count.toLocaleString("en"), theme.faint, 11);
    }
    for (const edge of lit.filter((edge) => edge.heat > 1 - PULSE)) {
      const spot = pointOn(edge, Math.min(1, (1 - edge.heat) / PULSE));
      pen.disc(spot, 2.5 + 3.5 * alpha, theme.paper);
      pen.disc(spot, 1.5 + 3 * alpha, traffic);
    }
  }

  paintHairlines(traffic) {
    const alpha = 0.12 + 50 / this.edges.length;
    for (const [shade, edges] of Map.groupBy(this.edges, (edge) => Math.ceil(edge.heat * SHADES))) {
      this.pen.hairlines(edges, shade ? traffic : this.theme.edge, shade ? (Math.sqrt(alpha) * shade) / SHADES : alpha);
    }
    this.pen.hairlines(
      this.edges.filter(({ from, to }) => from.chosen || to.chosen),
      this.theme.ink,
      0.9,
    );
  }

  paintNode(node, { colours, traffic }) {
    const { pen, theme } = this;
    const { radius, kind } = node;
    if (!isCast(node)) return pen.polygon(node, 4, 1.2 * radius, kind === "trail" ? 0 : TURN / 8, theme.faint);
    if (node.heat) pen.disc(node, radius + 5.5, traffic, 0.35 * node.heat);
    if (node.chosen) pen.ring(node, radius + 4, 2, theme.ink);
    if (kind === "agent") return pen.disc(node, radius, colours[Object.keys(node.states)[0]]);
    const total = sum(Object.values(node.states));
    let done = 0;
    pen.disc(node, radius, theme.paper);
    for (const [state, count] of Object.entries(node.states)) {
      pen.ring(node, 0.87 * radius, 0.26 * radius, colours[state], done / total, (done += count) / total);
    }
    pen.text(node, total.toLocaleString("en"), theme.ink, 11);
  }

  paintLabel(node) {
    const text = node.name.length > MAX_NAME ? `${node.name.slice(0, MAX_NAME - 1)}…` : node.name;
    const beside = node.kind !== "trail" && node.atSide;
    const x = node.x + (beside ? Math.sign(node.x) * (node.radius + 10) : 0);
    const y = node.y + (beside ? 0 : (node.y > 0 ? 1 : -1) * (node.radius + 15));
    this.pen.text(
      { x, y },
      text,
      this.theme.ink,
      13,
      beside ? (node.x > 0 ? "left" : "right") : "center",
      node.chosen ? 700 : 400,
    );
  }

  seat(nodes, width, height) {
    if (!changed(this.seats, [width, height, nodes.map(({ name, x, y }) => [name, x, y])])) return;
    this.seats.replaceChildren();
    for (const { name, x, y, radius } of nodes) {
      const seat = button(this.seats, "", "", () => this.link.select(name));
      seat.ariaLabel = `Inspect ${name}`;
      seat.style.cssText = `left: ${width / 2 + x}px; top: ${height / 2 - y}px; width: ${2 * radius + 6}px`;
    }
  }

  /** What is under the pointer: its description, and its name if it can be inspected. */
  find({ clientX, clientY }) {
    const { left, top, width, height } = this.box.getBoundingClientRect();
    const gap = (x, y) => Math.hypot(clientX - left - width / 2 - x, clientY - top - height / 2 + y);
    const [node] = this.nodes
      .filter(({ x, y, radius }) => gap(x, y) < radius + 4)
      .sort((a, b) => gap(a.x, a.y) - gap(b.x, b.y));
    if (node) return { text: describe(node), subject: isCast(node) ? node.name : null };
    const edge = this.edges.find(({ xs, ys }) => xs?.some((x, step) => gap(x, ys[step]) < 9));
    return { text: edge && `${edge.from.name} → ${edge.to.name}: ${edge.count.toLocaleString("en")}` };
  }

  point(event) {
    const { text, subject } = this.find(event);
    const { left, top, width } = this.box.getBoundingClientRect();
    const [x, y] = [event.clientX - left, event.clientY - top];
    Object.assign(this.tip, { hidden: !text, textContent: text ?? "" });
    this.tip.style.cssText = `top: ${y - 30}px; ${x < width / 2 ? `left: ${x + 12}px` : `right: ${width - x + 12}px`}`;
    this.box.style.cursor = subject ? "pointer" : "";
  }

  remove() {}
}
