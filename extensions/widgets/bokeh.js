// BokehJS, fetched from the kernel once a page. It stays private, so a notebook's own Bokeh is undisturbed.

// All the views on a page share this state.
let library = null;
let arrived;
const arrival = new Promise((resolve) => (arrived = resolve));
let askedAt = -Infinity;
const RETRY_MS = 5000; // the widget that asked may have been closed before the kernel answered

export async function evaluate(bytes) {
  const parts = ["export default function () {\n", bytes, "\n}"];
  const url = URL.createObjectURL(new Blob(parts, { type: "text/javascript" }));
  const root = {};
  (await import(url)).default.call(root);
  URL.revokeObjectURL(url);
  root.Bokeh.set_log_level("warn");
  return root.Bokeh;
}

/** Take the library whenever the kernel sends it to this model. */
export function listen(model) {
  model.on("msg:custom", (message, buffers) => {
    if (message.library && !library) arrived((library = evaluate(buffers[0])));
  });
}

/** The `Bokeh` namespace, asked for through this model until it comes or `signal` aborts. */
export function load(model, signal) {
  const ask = () => {
    if (library || signal.aborted) return;
    if (performance.now() - askedAt >= RETRY_MS) {
      askedAt = performance.now();
      model.send({ want: "bokeh" });
    }
    setTimeout(ask, 250);
  };
  signal.addEventListener("abort", () => (askedAt = -Infinity));
  ask();
  return arrival;
}
