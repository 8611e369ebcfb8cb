// Turns a painter into an anywidget module: the newest frame is painted, in the page's theme, and the rest dropped.
import { listen, load } from "./bokeh.js";

const ANSWER_MS = 1000;
const SLOW_MS = 35;

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

function readTheme(element) {
  const style = getComputedStyle(element);
  const colours = ["ink", "faint", "edge", "grid", "paper"];
  const entries = colours.map((name) => [name, style.getPropertyValue(`--smlab-${name}`).trim()]);
  return { ...Object.fromEntries(entries), font: style.fontFamily };
}

/** `Painter(Bokeh, element, theme)` has `paint(frame)`, which may be async, and `remove()`. */
export function view(Painter) {
  function render({ model, el }) {
    const life = new AbortController();
    const root = el.appendChild(document.createElement("div"));
    root.className = "smlab-view";
    root.textContent = "Waiting for the kernel…";
    let Bokeh, painter, theme;
    let [stale, busy, visible, answeredAt, tookBefore] = [true, false, false, -Infinity, 0];

    async function paint() {
      stale = false;
      const current = readTheme(root);
      if (JSON.stringify(current) !== JSON.stringify(theme)) {
        painter?.remove();
        root.replaceChildren();
        painter = new Painter(Bokeh, root, (theme = current));
      }
      const frame = JSON.parse(new TextDecoder().decode(model.get("frame")));
      await painter.paint(frame);
      root.dataset.time = frame.time;
      root.dataset.notice = model.get("behind") ? `Showing t = ${frame.time.toFixed(2)} s while the run is ahead` : "";
    }

    /** Paint while there is news. Each pause lets the page read its messages, so that they never pile up. */
    async function pump() {
      if (busy || !Bokeh) return;
      busy = true;
      try {
        while (stale && visible && root.isConnected && !life.signal.aborted) {
          const began = performance.now();
          await paint();
          await new Promise(requestAnimationFrame); // in which Bokeh draws; a hidden page waits here
          await sleep(0);
          const took = performance.now() - began;
          answer(Math.min(took, tookBefore));
          tookBefore = took;
          if (took > SLOW_MS) await sleep(Math.min(took / 3, 100));
        }
      } finally {
        busy = false;
      }
    }

    /** Tell the kernel that somebody is watching, and how long a frame takes here. */
    function answer(milliseconds) {
      if (performance.now() - answeredAt < ANSWER_MS || life.signal.aborted) return;
      answeredAt = performance.now();
      model.send({ painted: milliseconds / 1000 });
    }

    function invalidate() {
      stale = true;
      pump();
    }

    const observers = [
      new IntersectionObserver((entries) => {
        visible = entries.at(-1).isIntersecting;
        pump();
      }, { rootMargin: "200px" }),
      new ResizeObserver(invalidate),
      new MutationObserver(invalidate), // JupyterLab names its theme in the body's attributes
    ];
    observers[0].observe(root);
    observers[1].observe(root);
    observers[2].observe(document.body, { attributes: true });
    model.on("change:frame change:behind", invalidate);
    load(model, life.signal).then((loaded) => {
      Bokeh = loaded;
      pump();
    });

    return () => {
      life.abort();
      model.off("change:frame change:behind", invalidate);
      observers.forEach((observer) => observer.disconnect());
      painter?.remove();
    };
  }

  return { initialize: ({ model }) => listen(model), render };
}
