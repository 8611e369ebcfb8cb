// Imports ES modules from their text. Views on one page share each module, and so its state.

async function load(sources, entry) {
  const urls = (globalThis[Symbol.for("smlab.modules")] ??= new Map());
  const urlOf = (name) => {
    const text = sources[name].replace(/(?<=from ")\.\/([\w-]+\.js)(?=";)/g, (_, sibling) => urlOf(sibling));
    if (!urls.has(text)) urls.set(text, URL.createObjectURL(new Blob([text], { type: "text/javascript" })));
    return urls.get(text);
  };
  return (await import(urlOf(entry))).default;
}
