// What the painters share. Users' words only ever reach the page as text nodes or canvas text.

export function element(parent, className, text = "", tag = "div") {
  const child = parent.appendChild(document.createElement(tag));
  child.className = className;
  child.textContent = text;
  return child;
}

export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export function button(parent, className, text, onclick, label = null) {
  const made = Object.assign(element(parent, className, text, "button"), { type: "button", onclick });
  if (label) made.ariaLabel = made.title = label;
  return made;
}

/** Add an SVG picture that stretches to its box, and give its one path. */
export function drawing(parent, viewBox) {
  const add = (to, tag) => to.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  const svg = add(parent, "svg");
  svg.setAttribute("viewBox", viewBox);
  svg.setAttribute("preserveAspectRatio", "none");
  svg.ariaHidden = "true";
  return add(svg, "path");
}

const lastSeen = new WeakMap();

/** Whether `value` differs from the last that was given for this owner. */
export function changed(owner, value) {
  const [before, now] = [lastSeen.get(owner), JSON.stringify(value)];
  lastSeen.set(owner, now);
  return before !== now;
}

export function clock(seconds) {
  if (seconds > 0 && seconds < 0.1) return seconds.toPrecision(3);
  return seconds.toFixed(2).replace(/\B(?=(\d{3})+\.)/g, ",");
}

/** Buttons that turn pages. */
export class Pager {
  constructor(parent, labels, turnTo) {
    this.box = element(parent, "smlab-pager");
    this.buttons = [-1, 1].map((step, place) =>
      button(this.box, "smlab-button", "‹›"[place], () => turnTo(this.page + step), labels[place]),
    );
  }

  show(page, pages) {
    this.page = page;
    this.buttons[0].disabled = page === 0;
    this.buttons[1].disabled = page === pages - 1;
  }
}

/** A line with a title, a legend and a summary. */
export class Header {
  constructor(parent) {
    const line = (this.line = element(parent, "smlab-header"));
    [this.title, this.legend, this.summary] = ["title", "legend", "summary"].map((name) =>
      element(line, `smlab-${name}`),
    );
  }

  /** `keys` lists [label, colour, shape]; the shapes are in views.css. */
  show(title, keys, summary) {
    setText(this.title, title);
    setText(this.summary, summary);
    if (!changed(this, keys)) return;
    this.legend.replaceChildren();
    for (const [label, colour, shape] of keys) {
      element(this.legend, `smlab-key smlab-${shape}`, label).style.setProperty("--smlab-key", colour);
    }
  }
}

/** Charts that are stacked share these borders and this range, so that their times line up. */
export const BORDERS = { min_border: 4, min_border_left: 92, min_border_right: 12 };
export const timeRange = ({ start, end }) => [start - (end - start) * 0.008, end + (end - start) * 0.012];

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

  /** Quiet axes in the page's theme: time across, and values up if the figure has such an axis. */
  styleAxes(theme) {
    [this.xAxis, this.yAxis] = [this.plot.below[0], this.plot.left[0]];
    for (const axis of [...this.plot.below, ...this.plot.left]) {
      axis.setv({
        axis_line_color: null,
        major_tick_line_color: null,
        minor_tick_line_color: null,
        major_tick_out: 0,
        major_label_text_color: theme.faint,
        major_label_text_font: theme.font,
        axis_label_standoff: axis === this.xAxis ? 1 : 6,
        axis_label_text_color: theme.faint,
        axis_label_text_font: theme.font,
        axis_label_text_font_size: "11px",
        axis_label_text_font_style: "normal",
      });
    }
    this.xAxis.axis_label = "time (s)";
    this.xAxis.formatter.use_scientific = false;
    this.yAxis?.ticker.setv({ desired_num_ticks: 3 });
    for (const grid of this.plot.center) grid.grid_line_color = theme.grid;
  }

  /**
   * Add a glyph whose `fields` come from each row, and give the function that sets its rows. With `hover`, a row's
   * `tip` is its tooltip, and the function's `hovered()` gives the row under the pointer.
   */
  layer(glyph, fields, style, hover = null) {
    const names = hover ? [...fields, "tip"] : fields;
    const columns = (rows) => Object.fromEntries(names.map((name) => [name, rows.map((row) => row[name])]));
    const source = new this.Bokeh.ColumnDataSource({ data: columns([]) });
    const bound = Object.fromEntries(fields.map((field) => [field, { field }]));
    const renderer = this.plot[glyph]({ ...bound, ...style, source });
    if (hover) this.plot.add_tools(new this.Bokeh.HoverTool({ renderers: [renderer], tooltips: "@tip", ...hover }));
    let shown = [];
    const show = (rows) => {
      if (!shown.length && !rows.length) return;
      shown = rows;
      Object.assign(source.data, columns(rows)); // assigning `data` itself would search every value for models
      source.change.emit();
    };
    return Object.assign(show, { hovered: () => shown[source.inspected.indices.at(-1)] });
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
