// Turns a painter into an anywidget module: the newest frame is painted, in the page's theme, and the rest dropped.
import { listen, load } from "./bokeh.js";

const ANSWER_MS = 2000;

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
    let [stale, busy, visible, answeredAt] = [true, false, false, -Infinity];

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
      if (performance.now() - answeredAt > ANSWER_MS) {
        answeredAt = performance.now();
        model.send("seen");
      }
    }

    function pump() {
      if (busy || !stale || !visible || !Bokeh) return;
      busy = true;
      requestAnimationFrame(async () => {
        try {
          if (!life.signal.aborted && root.isConnected) await paint();
        } finally {
          busy = false;
        }
        if (!life.signal.aborted && root.isConnected) pump();
      });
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
