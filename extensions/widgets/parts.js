// What the painters share. Users' words only ever reach the page as text nodes or canvas text.

export function element(parent, className, text = "") {
  const child = parent.appendChild(document.createElement("div"));
  child.className = className;
  child.textContent = text;
  return child;
}

export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** A line with a title, a legend and a summary. */
export class Header {
  constructor(parent) {
    const line = element(parent, "smlab-header");
    [this.title, this.legend, this.summary] = ["title", "legend", "summary"].map((name) => element(line, `smlab-${name}`));
  }

  /** `keys` lists [label, colour, shape]; a shape is "dot" or "line". */
  show(title, keys, summary) {
    setText(this.title, title);
    setText(this.summary, summary);
    if (this.keys === JSON.stringify(keys)) return;
    this.keys = JSON.stringify(keys);
    this.legend.replaceChildren();
    for (const [label, colour, shape] of keys) {
      element(this.legend, `smlab-key smlab-${shape}`, label).style.setProperty("--smlab-key", colour);
    }
  }
}

/** A bare Bokeh figure whose layers are each filled from a list of rows. */
export class Figure {
  constructor(Bokeh, parent, options) {
    this.Bokeh = Bokeh;
    this.box = element(parent, "smlab-figure");
    this.box.setAttribute("role", "img");
    this.plot = Bokeh.Plotting.figure({
      x_range: new Bokeh.Range1d(),
      y_range: new Bokeh.Range1d(),
      sizing_mode: "stretch_width",
      tools: [],
      toolbar_location: null,
      background_fill_color: null,
      border_fill_color: null,
      outline_line_color: null,
      ...options,
    });
  }

  /** Add a glyph whose `fields` come from each row. With `hover`, a row's `tip` is its tooltip. */
  layer(glyph, fields, style, hover = null) {
    const names = hover ? [...fields, "tip"] : fields;
    const columns = (rows) => Object.fromEntries(names.map((name) => [name, rows.map((row) => row[name])]));
    const source = new this.Bokeh.ColumnDataSource({ data: columns([]) });
    const bound = Object.fromEntries(fields.map((field) => [field, { field }]));
    const renderer = this.plot[glyph]({ ...bound, ...style, source });
    if (hover) this.plot.add_tools(new this.Bokeh.HoverTool({ renderers: [renderer], tooltips: "@tip", ...hover }));
    let empty = true;
    return (rows) => {
      if (empty && !rows.length) return;
      empty = !rows.length;
      Object.assign(source.data, columns(rows)); // assigning `data` itself would search every value for models
      source.change.emit();
    };
  }

  async show(xRange, yRange, description) {
    this.plot.x_range.setv({ start: xRange[0], end: xRange[1] });
    this.plot.y_range.setv({ start: yRange[0], end: yRange[1] });
    this.box.setAttribute("aria-label", description);
    this.view ??= await this.Bokeh.Plotting.show(this.plot, this.box);
  }

  remove() {
    const document = this.plot.document;
    document?.clear(); // which removes its views
    const place = this.Bokeh.documents.indexOf(document);
    if (place >= 0) this.Bokeh.documents.splice(place, 1);
  }
}
