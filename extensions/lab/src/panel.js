// The side panel: the active notebook's board, with its clock, its agents, and play and pause.
import { NotebookActions } from "@jupyterlab/notebook";
import { Widget } from "@lumino/widgets";
import { tabIcon } from "./icon.js";
import { Line } from "./line.js";

function add(parent, tag, className, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, ...properties }));
}

export class BoardPanel extends Widget {
  constructor(notebooks) {
    super();
    this.id = "smlab-panel";
    this.addClass("smlab-sidebar");
    Object.assign(this.title, { icon: tabIcon, caption: "smlab board" });
    this.notebooks = notebooks;
    this.line = new Line((report) => this.paint(report));
    this.build();
    this.paint(null);
    notebooks.currentChanged.connect(() => this.follow());
    notebooks.widgetAdded.connect((_, { sessionContext }) => {
      sessionContext.kernelChanged.connect(() => this.follow());
      sessionContext.statusChanged.connect(
        (_, status) => status.endsWith("starting") && this.isCurrent(sessionContext) && this.line.hangUp(),
      );
    });
    NotebookActions.executed.connect(() => this.follow());
  }

  build() {
    add(this.node, "h2", "", { textContent: "smlab" });
    this.hint = add(this.node, "p", "smlab-sidebar-note");
    this.board = add(this.node, "div", "");
    this.name = add(this.board, "h3", "");
    this.facts = add(this.board, "p", "smlab-sidebar-note");
    this.clock = add(this.board, "p", "smlab-sidebar-clock");
    const buttons = add(this.board, "div", "smlab-sidebar-buttons");
    this.play = add(buttons, "button", "jp-mod-styled jp-mod-accept", {
      onclick: () => this.line.send(this.playing ? "pause" : "play"),
    });
    this.step = add(buttons, "button", "jp-mod-styled", { textContent: "Step", onclick: () => this.line.send("step") });
    this.error = add(this.board, "p", "smlab-sidebar-error", { role: "alert" });
    this.agents = add(this.board, "div", "smlab-sidebar-agents");
    this.more = add(this.board, "p", "smlab-sidebar-note");
  }

  isCurrent(sessionContext) {
    return this.notebooks.currentWidget?.sessionContext === sessionContext;
  }

  /** A hidden panel costs the kernel nothing. */
  follow() {
    this.line.connect((this.isVisible && this.notebooks.currentWidget?.sessionContext.session?.kernel) || null);
  }

  onAfterShow() {
    this.follow();
  }

  onAfterHide() {
    this.follow();
  }

  paint(report) {
    const board = report?.board;
    this.board.hidden = !board;
    this.hint.hidden = Boolean(board);
    this.hint.textContent = `No board here yet. In a notebook, run ${report ? "" : "%load_ext smlab and "}%board.`;
    if (!board) return;
    this.playing = board.playing;
    this.name.textContent = board.name;
    this.facts.textContent = `seed ${board.seed} · ${board.events.toLocaleString("en")} events`;
    this.clock.textContent = `t = ${board.now.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 })} s`;
    this.play.textContent = board.playing ? "Pause" : "Play";
    this.play.disabled = this.step.disabled = board.read_only;
    this.error.textContent = board.error ?? "";
    this.more.textContent = board.more ? `and ${board.more.toLocaleString("en")} more` : "";
    while (this.agents.children.length > board.agents.length) this.agents.lastChild.remove();
    board.agents.forEach(([name, state, colour], place) => {
      const row = this.agents.children[place] ?? this.addRow();
      [row.firstChild.textContent, row.lastChild.textContent] = [name, state];
      row.style.setProperty("--smlab-state", colour);
    });
  }

  addRow() {
    const row = add(this.agents, "button", "", { title: "Inspect this agent in the board's views" });
    row.onclick = () => this.line.send("select", row.firstChild.textContent);
    add(row, "span", "");
    add(row, "span", "smlab-sidebar-note");
    return row;
  }
}
