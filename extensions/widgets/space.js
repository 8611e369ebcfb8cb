// Fields as heatmaps and graph trails as lines, on plain canvases. A click drops food or pheromone.
import { Header, element, setText } from "./parts.js";

const TRAIL = "#d55e00";
const MARGIN = 24;
const REACH = 16; // pixels within which a click finds an edge

const bytesOf = (base64) => Uint8Array.fromBase64?.(base64) ?? Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));
const short = (number) => Number(number.toPrecision(3));

/** A header, a canvas and the controls for dropping. */
class Panel {
  constructor(parent, theme, link) {
    [this.theme, this.link] = [theme, link];
    this.box = element(parent, "smlab-ground");
    this.header = new Header(this.box);
    this.canvas = this.box.appendChild(document.createElement("canvas"));
    this.canvas.setAttribute("role", "img");
    this.tools = element(this.box, "smlab-tools");
    this.canvas.addEventListener("click", (event) => {
      const drop = this.writable && this.dropAt(event.offsetX, event.offsetY);
      if (drop) link.adjust({ drop: { ...drop, amount: this.amount.valueAsNumber } });
    });
  }

  control(label, tag, properties) {
    const wrapper = this.tools.appendChild(document.createElement("label"));
    wrapper.textContent = label;
    const control = Object.assign(wrapper.appendChild(document.createElement(tag)), properties);
    control.addEventListener("keydown", (event) => event.stopPropagation()); // or the notebook takes digits as shortcuts
    control.addEventListener("input", () => (control.dataset.edited = "yes"));
    return control;
  }

  numberControl(label, value) {
    return this.control(label, "input", { type: "number", min: 0, step: "any", value });
  }

  /** Size the canvas, and give a blank context in CSS pixels. */
  begin(aspect, tallest, writable, description) {
    this.writable = writable && !this.link.offline;
    this.box.classList.toggle("smlab-writable", this.writable);
    this.width = Math.max(8, Math.round(Math.min(this.box.clientWidth - 8, tallest * aspect)));
    this.height = Math.max(8, Math.round(this.width / aspect));
    const [width, height] = [this.width, this.height].map((side) => Math.round(side * devicePixelRatio));
    if (this.canvas.width !== width || this.canvas.height !== height) {
      Object.assign(this.canvas, { width, height });
      Object.assign(this.canvas.style, { width: `${this.width}px`, height: `${this.height}px` });
    }
    this.canvas.setAttribute("aria-label", description);
    const pen = this.canvas.getContext("2d");
    pen.reset();
    pen.scale(devicePixelRatio, devicePixelRatio);
    return pen;
  }
}

class MapPanel extends Panel {
  constructor(...parts) {
    super(...parts);
    this.target = this.control("Click to drop", "select", {});
    this.amount = this.numberControl("amount", 1);
    this.radius = this.numberControl("radius", 0);
    this.target.addEventListener("change", () => this.suggest());
  }

  async paint(map, writable) {
    const image = await createImageBitmap(new Blob([bytesOf(map.image)]));
    this.map = map;
    this.offer(map.keys.map((key) => key.name));
    const keys = map.keys.map((key) => [key.name, key.colour, "dot"]);
    const peaks = map.keys.map((key) => short(key.peak)).join(" / ");
    this.header.show("Fields", keys, `${map.caption}; peak ${peaks}`);
    const pen = this.begin(map.width / map.height, 512, writable, `Heatmap of ${map.keys.map((key) => key.name).join(", ")}`);
    pen.imageSmoothingEnabled = image.width > this.width;
    pen.drawImage(image, 0, 0, this.width, this.height);
    image.close();
    const dots = new Uint16Array(bytesOf(map.dots).buffer);
    const side = dots.length < 2000 ? 2 : 1;
    pen.fillStyle = "rgba(255, 255, 255, 0.67)";
    for (let i = 0; i < dots.length; i += 2) {
      pen.fillRect(((dots[i] * this.width) >> 16) - (side >> 1), this.height - 1 - ((dots[i + 1] * this.height) >> 16), side, side);
    }
    pen.fillStyle = "white";
    for (const { x, y } of map.walkers) {
      pen.beginPath();
      pen.arc((x / map.width) * this.width, (1 - y / map.height) * this.height, 4, 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
    }
  }

  offer(names) {
    if (this.names !== JSON.stringify(names)) {
      this.names = JSON.stringify(names);
      this.target.replaceChildren(...names.map((name) => new Option(name, name)));
      this.suggest();
    }
  }

  /** Enough to be seen, unless the user has typed their own. */
  suggest() {
    const { keys, width, height } = this.map;
    if (!this.amount.dataset.edited) this.amount.value = short(keys[this.target.selectedIndex].peak) || 1;
    if (!this.radius.dataset.edited) this.radius.value = Math.floor(Math.max(width, height) / 40);
  }

  dropAt(left, top) {
    const cell = (share, size) => Math.min(size - 1, Math.max(0, Math.floor(share * size)));
    const [x, y] = [cell(left / this.width, this.map.width), cell(1 - top / this.height, this.map.height)];
    return { name: this.target.value, x, y, radius: this.radius.valueAsNumber };
  }
}

class WebPanel extends Panel {
  constructor(...parts) {
    super(...parts);
    this.amount = this.numberControl("Click an edge to drop", 1);
  }

  paint(web, writable) {
    this.web = web;
    if (!this.amount.dataset.edited && document.activeElement !== this.amount) this.amount.value = short(web.peak) || 1;
    this.header.show(web.name, [["pheromone", TRAIL, "line"]], web.caption);
    const pen = this.begin(web.aspect, 420, writable, `Trails on ${web.name}: ${web.caption}`);
    const [across, up] = [this.width - 2 * MARGIN, this.height - 2 * MARGIN];
    this.points = web.points.map(([x, y]) => [MARGIN + x * across, MARGIN + (1 - y) * up]);
    const count = web.edges.length;
    web.strengths.forEach((strength, line) => {
      const faint = Math.min(0.5, 60 / count);
      if (count < 50 || strength < faint) this.stroke(pen, line, this.theme.edge, faint, 1);
      if (strength > (count < 50 ? 0 : 0.004)) this.stroke(pen, line, TRAIL, count < 50 ? Math.sqrt(strength) : strength, 1 + (count < 50 ? 9 : 3) * strength);
    });
    Object.assign(pen, { globalAlpha: 1, fillStyle: this.theme.ink, font: `11px ${this.theme.font}`, textAlign: "center" });
    this.points.forEach(([x, y], node) => {
      pen.beginPath();
      pen.arc(x, y, this.points.length <= 100 ? 4 : 2, 0, 2 * Math.PI);
      pen.fill();
      if (web.labels.length) pen.fillText(web.labels[node].slice(0, 16), x, y - 10);
    });
  }

  /** A line's start, control point and end. */
  curve(line) {
    const [[x0, y0], [x1, y1]] = this.web.ends[line].map((node) => this.points[node]);
    const bend = 2 * this.web.bends[line];
    return [x0, y0, (x0 + x1) / 2 + bend * (y1 - y0), (y0 + y1) / 2 - bend * (x1 - x0), x1, y1];
  }

  stroke(pen, line, colour, alpha, width) {
    const [x0, y0, ...rest] = this.curve(line);
    if (this.colour !== colour || !line) pen.strokeStyle = this.colour = colour;
    pen.globalAlpha = alpha;
    pen.lineWidth = this.web.edges.length > 500 && width < 2 ? 1 : width; // hairlines are far quicker
    pen.beginPath();
    pen.moveTo(x0, y0);
    if (this.web.bends[line]) pen.quadraticCurveTo(...rest);
    else pen.lineTo(rest[2], rest[3]);
    pen.stroke();
  }

  dropAt(x, y) {
    let [nearest, edge] = [REACH, null];
    this.web.edges.forEach((index, line) => {
      const [x0, y0, cx, cy, x1, y1] = this.curve(line);
      const steps = Math.ceil(Math.hypot(x1 - x0, y1 - y0) / 3) + 1;
      for (let step = 0; step <= steps; step++) {
        const t = step / steps;
        const [a, b, c] = [(1 - t) ** 2, 2 * t * (1 - t), t ** 2];
        const distance = Math.hypot(a * x0 + b * cx + c * x1 - x, a * y0 + b * cy + c * y1 - y);
        if (distance <= nearest) [nearest, edge] = [distance, index];
      }
    });
    return edge === null ? null : { name: this.web.name, edge };
  }
}

export default class {
  constructor(Bokeh, root, theme, link) {
    this.parts = [element(root, "smlab-spaces"), theme, link];
    this.notice = element(root, "smlab-space-notice");
    this.panels = new Map();
  }

  async paint(frame) {
    const wanted = [
      ...frame.maps.map((map) => [`map ${map.width} ${map.height}`, MapPanel, map]),
      ...frame.webs.map((web) => [`web ${web.name}`, WebPanel, web]),
    ];
    for (const [key, panel] of this.panels) {
      if (wanted.some(([name]) => name === key)) continue;
      panel.box.remove();
      this.panels.delete(key);
    }
    for (const [key, Kind, content] of wanted) {
      if (!this.panels.has(key)) this.panels.set(key, new Kind(...this.parts));
      await this.panels.get(key).paint(content, frame.writable);
    }
    setText(this.notice, frame.notice);
  }

  remove() {
    this.panels.clear();
  }
}
