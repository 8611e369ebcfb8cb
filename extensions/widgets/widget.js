// The anywidget module: links the shell to a kernel.
import { listen, load } from "./bokeh.js";
import { Shell } from "./shell.js";

const ANSWER_MS = 1000;
const PATIENCE_MS = 2000; // for a request that a busy or restarted kernel leaves unanswered

function download(name, bytes) {
  const anchor = Object.assign(document.createElement("a"), { download: name });
  anchor.href = URL.createObjectURL(new Blob([bytes], { type: "text/html" }));
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}

function render({ model, el }) {
  const life = new AbortController();
  const decoder = new TextDecoder();
  const waiting = new Map(); // by ticket
  let answeredAt = -Infinity;

  /** Resolves once the kernel has dealt with the message, and sent the frames that follow from it. */
  const request = (message, patience = PATIENCE_MS) =>
    new Promise((resolve) => {
      const ticket = Math.random();
      waiting.set(ticket, resolve);
      setTimeout(() => waiting.delete(ticket) && resolve(), patience);
      model.send({ ...message, ticket });
    });

  function onMessage(message, buffers) {
    const resolve = waiting.get(message.done);
    if (!waiting.delete(message.done)) return;
    if (message.file) download(message.file, buffers[0]);
    resolve();
  }

  const shell = new Shell(el, {
    offline: false,
    frames: () => Object.entries(model.get("_frames")).map(([name, bytes]) => [name, decoder.decode(bytes)]),
    hasControls: () => model.get("controls"),
    library: () => load(model, life.signal),
    act: (action, value, patience) => request({ action, value }, patience),
    adjust: (panel, value) => request({ adjust: panel, value }),
    save: () => request({ want: "html" }, 600_000),
    /** Tell the kernel that somebody is watching, and how long a frame takes here. */
    painted(milliseconds) {
      if (performance.now() - answeredAt < ANSWER_MS || life.signal.aborted) return;
      answeredAt = performance.now();
      model.send({ painted: milliseconds / 1000 });
    },
  });
  const invalidate = () => shell.invalidate();
  model.on("change:_frames change:controls", invalidate);
  model.on("msg:custom", onMessage);

  return () => {
    life.abort();
    model.off("change:_frames change:controls", invalidate);
    model.off("msg:custom", onMessage);
    shell.remove();
  };
}

export default { initialize: ({ model }) => listen(model), render };
