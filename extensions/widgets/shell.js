// Lays out a control bar and some panels. The newest frames are painted, in the page's theme, and the rest dropped.
import { Bar } from "./bar.js";
import events from "./events.js";
import flow from "./flow.js";
import inspector from "./inspector.js";
import measures from "./measures.js";
import { element } from "./parts.js";
import space from "./space.js";
import timeline from "./timeline.js";
import trails from "./trails.js";

// A painter is made as `new Painter(Bokeh, element, theme, link)`. It has `paint(frame)`, which may be async, and
// `remove()`. One with `static charts` waits for Bokeh.
const PAINTERS = { flow, space, timeline, trails, inspector, events, measures };
const COLUMNS = { inspector: "side", events: "side", measures: "foot" };
const SLOW_MS = 35;

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Arrows and letters are for the controls. The notebook would take them as commands. */
function keepPlainKeys(event) {
  const forNotebook = event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && event.key === "Enter");
  if (!forNotebook) event.stopPropagation();
}

function readTheme(root) {
  const style = getComputedStyle(root);
  const colours = ["ink", "faint", "edge", "grid", "paper"];
  const entries = colours.map((name) => [name, style.getPropertyValue(`--smlab-${name}`).trim()]);
  return { ...Object.fromEntries(entries), font: style.fontFamily };
}

export class Shell {
  /** `link` gives the frames and takes the requests; see widget.js and offline.js. */
  constructor(parent, link) {
    this.link = link;
    parent.classList.add("smlab-host");
    this.root = element(parent, "smlab-view");
    this.root.onkeydown = keepPlainKeys;
    const names = link.frames().map(([name]) => name);
    const whole = names.includes("flow") && names.includes("inspector");
    this.root.classList.toggle("smlab-dashboard", whole);
    this.bar = new Bar(this.root, link, whole);
    const body = element(this.root, "smlab-body");
    const columns = {};
    this.panels = new Map();
    for (const name of Object.keys(PAINTERS).filter((name) => names.includes(name))) {
      const column = (whole && COLUMNS[name]) || "main";
      columns[column] ??= element(body, `smlab-${column}`);
      this.panels.set(name, { box: element(columns[column], `smlab-panel smlab-${name}`), whole });
    }
    if (names.some((name) => PAINTERS[name]?.charts)) {
      link.library().then((Bokeh) => this.invalidate((this.Bokeh = Bokeh)));
    }
    const onSight = (entries) => this.invalidate((this.visible = entries.at(-1).isIntersecting));
    this.observers = [
      new IntersectionObserver(onSight, { rootMargin: "200px" }),
      new ResizeObserver(() => this.invalidate()),
      new MutationObserver(() => this.invalidate()), // JupyterLab names its theme in the body's attributes
    ];
    this.observers[0].observe(this.root);
    this.observers[1].observe(this.root);
    this.observers[2].observe(document.body, { attributes: true });
    this.scheme = matchMedia("(prefers-color-scheme: dark)");
    this.scheme.onchange = () => this.invalidate();
  }

  /** Paint while there is news. Each pause lets the page read its messages, so that they never pile up. */
  async invalidate() {
    this.stale = true;
    if (this.busy) return;
    this.busy = true;
    try {
      while (this.stale && this.visible && this.root.isConnected && !this.removed) {
        const began = performance.now();
        this.stale = false;
        await this.paint();
        await new Promise(requestAnimationFrame); // in which Bokeh draws; a hidden page waits here
        await sleep(0);
        const took = performance.now() - began;
        const usual = Math.min(took, this.took ?? 0);
        this.link.painted(usual > SLOW_MS ? 2 * usual : usual); // slow frames leave half the page's time to the notebook
        this.took = took;
        if (took > SLOW_MS) await sleep(Math.min(took / 3, 100));
      }
    } finally {
      this.busy = false;
    }
  }

  async paint() {
    const texts = new Map(this.link.frames());
    const state = JSON.parse(texts.get("bar"));
    const theme = readTheme(this.root);
    const setting = JSON.stringify([this.root.clientWidth, state.subject]);
    this.subject = state.subject;
    this.bar.paint(state);
    const painting = [...this.panels].map(([name, panel]) =>
      this.paintPanel(name, panel, texts.get(name), theme, setting),
    );
    const painted = await Promise.all(painting);
    const hasSpace = this.panels.get("space")?.box.hidden === false;
    this.root.classList.toggle("smlab-has-space", hasSpace);
    if (painted.every(Boolean)) this.root.dataset.time = state.time;
  }

  async paintPanel(name, panel, text, theme, setting) {
    const Painter = PAINTERS[name];
    if (Painter.charts && !this.Bokeh) {
      if (!panel.box.firstChild) element(panel.box, "smlab-empty", "Waiting for the kernel…");
      return false;
    }
    if (panel.theme !== JSON.stringify(theme)) {
      panel.painter?.remove();
      panel.box.replaceChildren();
      panel.painter = new Painter(this.Bokeh, panel.box, theme, this.linkFor(name, panel.whole));
      [panel.theme, panel.text] = [JSON.stringify(theme), null];
    }
    if (panel.text === text && panel.setting === setting) return true;
    [panel.text, panel.setting] = [text, setting];
    const frame = JSON.parse(text);
    panel.box.hidden = Boolean(frame.empty) && this.panels.size > 1;
    if (!panel.box.hidden) await panel.painter.paint(frame);
    return true;
  }

  linkFor(name, inDashboard) {
    return {
      offline: this.link.offline,
      inDashboard,
      subject: () => this.subject,
      select: (subject) => this.link.act("select", subject),
      seek: (time) => this.link.act("seek", time),
      adjust: (options) => this.link.adjust(name, options),
    };
  }

  remove() {
    this.removed = true;
    this.scheme.onchange = null;
    this.bar.stopReplay();
    this.observers.forEach((observer) => observer.disconnect());
    this.panels.forEach((panel) => panel.painter?.remove());
  }
}
