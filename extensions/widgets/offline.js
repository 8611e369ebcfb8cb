// An exported run: links the shell to frames that were worked out in advance.
import { evaluate } from "./bokeh.js";
import { Shell } from "./shell.js";

async function unpack(id) {
  const bytes = Uint8Array.from(atob(document.getElementById(id).textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

class Recording {
  offline = true;

  constructor(run) {
    this.run = run;
    this.state = { time: null, subject: null, speed: "1", filter: "", page: 0 };
  }

  /** The last moment at or before the time on show. */
  get place() {
    const { time } = this.state;
    return this.run.moments.findLastIndex((moment) => time === null || moment.time <= time);
  }

  frames() {
    const { run, state } = this;
    const moment = run.moments[this.place];
    const panels = Object.entries(moment.panels).map(([name, text]) => [name, run.texts[text]]);
    const bar = { ...run.bar, ...moment.bar, live: state.time === null, subject: state.subject, speed: state.speed };
    const others = [
      ["bar", bar],
      ["events", this.events(moment)],
      ["inspector", this.inspector(moment)],
    ];
    return [...panels, ...others.map(([name, frame]) => [name, JSON.stringify(frame)])];
  }

  events({ time, bar }) {
    const { filter } = this.state;
    const size = this.run.rows;
    const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
    const kept = this.run.events.filter(([id]) => id < bar.events);
    const matches = (row) => words.every((word) => row.slice(2, 5).some((name) => name.toLowerCase().includes(word)));
    const found = kept.filter(matches).reverse();
    const pages = Math.max(1, Math.ceil(found.length / size));
    const page = Math.min(this.state.page, pages - 1);
    const [shown, all] = [found.length, bar.events].map((count) => count.toLocaleString("en"));
    const caption = `${shown === all ? "" : `${shown} of `}${all} events${kept.length < bar.events ? " (sampled)" : ""}`;
    return { time, rows: found.slice(page * size, (page + 1) * size), filter, caption, page, pages, size };
  }

  inspector({ time, subjects }) {
    const { subject } = this.state;
    const text = typeof subject === "number" ? this.run.accounts[subject] : new Map(subjects).get(subject);
    if (text !== undefined) return JSON.parse(this.run.texts[text]);
    const title = typeof subject === "number" ? `Event ${subject}` : subject;
    return { time, title, facts: "not kept in this file", sections: [] };
  }

  async act(action, value) {
    const { state, run, place } = this;
    const last = run.moments.length - 1;
    if (action === "seek") state.time = value === null || value >= run.bar.now ? null : value;
    if (action === "step") state.time = place + 1 < last ? run.moments[place + 1].time : null;
    if (action === "back") state.time = run.moments[Math.max(0, place - 1)].time;
    if (action === "select") state.subject = value;
    if (action === "speed") state.speed = value;
    this.shell.invalidate();
  }

  async adjust(panel, options) {
    if (panel === "events") Object.assign(this.state, { page: 0 }, options);
    this.shell.invalidate();
  }

  hasControls = () => true;
  library = async () => evaluate(await unpack("smlab-library"));
  painted() {}
}

export default async function open() {
  const recording = new Recording(JSON.parse(await unpack("smlab-run")));
  recording.shell = new Shell(document.querySelector("main"), recording);
}
