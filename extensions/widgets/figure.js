// A widget of its own: one whole Bokeh figure, given as `bokeh.embed.json_item`.
import { listen, load } from "./bokeh.js";

function render({ model, el }) {
  const life = new AbortController();
  const box = el.appendChild(document.createElement("div"));
  box.className = "smlab-sweep-figure";
  box.textContent = "Waiting for the kernel…";
  load(model, life.signal).then(async (Bokeh) => {
    if (life.signal.aborted) return;
    box.replaceChildren();
    const [{ model: plot }] = (await Bokeh.embed.embed_item(JSON.parse(model.get("item")), box)).roots;
    life.signal.addEventListener("abort", () => {
      const { document } = plot;
      document.clear(); // which removes its views
      Bokeh.documents.splice(Bokeh.documents.indexOf(document), 1);
    });
  });
  return () => life.abort();
}

export default { initialize: ({ model }) => listen(model), render };
