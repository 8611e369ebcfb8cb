// Paints an EventsFrame: a page of the log. Rows are reused, so that play does not take the keyboard's place away.
import { Header, Pager, clock, element, setText } from "./parts.js";

const COLUMNS = ["id", "time (s)", "agent", "what"];

export default class EventsPainter {
  constructor(_, root, theme, link) {
    this.link = link;
    this.header = new Header(root);
    this.filter = Object.assign(element(this.header.legend.parentNode, "smlab-filter", "", "input"), {
      type: "search",
      placeholder: "kind, agent or topic",
      ariaLabel: "Filter events",
      oninput: () => link.adjust({ filter: this.filter.value }),
    });
    this.header.legend.replaceWith(this.filter);
    this.pager = new Pager(this.header.line, ["Newer events", "Older events"], (page) => link.adjust({ page }));
    const table = element(root, "smlab-table", "", "table");
    const head = table.createTHead().insertRow();
    COLUMNS.forEach((name) => element(head, "", name, "th"));
    this.body = table.createTBody();
  }

  paint({ rows, filter, caption, page, pages, size }) {
    this.header.show("Events", [], caption);
    this.pager.show(page, pages);
    if (document.activeElement !== this.filter) this.filter.value = filter;
    while (this.body.rows.length < size) this.addRow();
    [...this.body.rows].forEach((row, place) => {
      const [id, time, kind, agent, topic, text] = rows[place] ?? [];
      const filled = id !== undefined;
      const cells = filled ? [`${id}`, clock(time), agent || "(notebook)", text] : ["", "", "", ""];
      cells.forEach((cell, column) => setText(row.cells[column], cell));
      Object.assign(row, {
        event: id,
        tabIndex: filled ? 0 : -1,
        title: filled ? `${kind} ${topic}\n${cells[2]} ${text}` : "",
      });
      row.ariaCurrent = filled && id === this.link.subject();
      row.classList.toggle("smlab-fault", kind === "fault" || kind === "error");
    });
  }

  addRow() {
    const row = this.body.insertRow();
    COLUMNS.forEach(() => row.insertCell());
    row.onpointerdown = () => row.event !== undefined && this.link.select(row.event); // play may move it before the click
    row.onkeydown = ({ key }) => key === "Enter" && row.onpointerdown();
  }

  remove() {}
}
