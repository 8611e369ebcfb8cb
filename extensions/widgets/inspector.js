// Paints an InspectorFrame: sections of lines, some of which lead to another agent or event.
import { Header, button, changed, drawing, element } from "./parts.js";

/** An agent's path, to scale, with y up and a dot at its end. */
function paintPath(parent, points) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  const [left, right, bottom, top] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
  const scale = Math.min(280 / (right - left || 1e-9), 84 / (top - bottom || 1e-9));
  const spots = points.map(
    ([x, y]) => `${150 + (x - (left + right) / 2) * scale} ${50 - (y - (bottom + top) / 2) * scale}`,
  );
  const box = element(parent, "smlab-path");
  drawing(box, "0 0 300 100").setAttribute("d", `M${spots.join("L")}m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0`);
  const [x0, x1, y0, y1] = [left, right, bottom, top].map((value) => Number(value.toPrecision(3)));
  element(box, "smlab-detail", `x from ${x0} to ${x1}, y from ${y0} to ${y1}`);
}

export default class InspectorPainter {
  constructor(_, root, theme, link) {
    this.link = link;
    this.header = new Header(root);
    this.agent = button(this.header.line, "smlab-button", "", () => link.select(this.frame.agent));
    this.seek = button(this.header.line, "smlab-button", "Go there", () => link.seek(this.frame.time));
    this.close = button(this.header.line, "smlab-button", "×", () => link.select(null), "Inspect nothing");
    this.body = Object.assign(element(root, "smlab-sections"), { tabIndex: 0, role: "region", ariaLabel: "Inspector" });
  }

  paint(frame) {
    const subject = this.link.subject();
    this.frame = frame;
    this.header.show(frame.title, frame.state ? [[frame.state, frame.colour, "dot"]] : [], frame.facts);
    Object.assign(this.agent, { hidden: !frame.agent, textContent: frame.agent ?? "" });
    this.seek.hidden = typeof subject !== "number" || !frame.sections.length;
    this.close.hidden = subject === null;
    if (changed(this, subject)) this.body.scrollTop = 0;
    if (!changed(this.body, frame.sections)) return;
    const hadFocus = this.body.contains(document.activeElement);
    this.body.replaceChildren();
    for (const { heading, lines, path } of frame.sections) {
      element(this.body, "smlab-heading", heading);
      lines.forEach((line) => this.paintLine(line, subject));
      if (path) paintPath(this.body, path);
    }
    if (hadFocus) this.body.focus({ preventScroll: true });
  }

  paintLine({ text, label, detail, event, agent, depth = 0, chosen }, subject) {
    const target = event ?? agent ?? subject;
    const line = element(this.body, "smlab-entry", "", target === subject ? "div" : "button");
    if (target !== subject) line.onclick = () => this.link.select(target);
    if (chosen !== undefined) line.classList.add(chosen ? "smlab-chosen" : "smlab-passed");
    line.style.paddingLeft = `${6 + 14 * depth}px`;
    if (label) element(line, "smlab-label", label, "span");
    element(line, "smlab-text", text, "span");
    if (detail) element(line, "smlab-detail", detail, "span");
  }

  remove() {}
}
