// The control bar: play, step, speed, the clock, the scrubber, and what went wrong.
import { Params } from "./params.js";
import { button, changed, clock, drawing, element, setText } from "./parts.js";

const ICONS = {
  play: "M4 2v12l10-6z",
  pause: "M3 2h4v12H3zM9 2h4v12H9z",
  step: "M3 3v10l7-5zM11 3h2v10h-2z",
  back: "M13 3v10L6 8zM3 3h2v10H3z",
};
const FORK_PATIENCE_MS = 600_000;

function iconButton(parent, icon, label, onClick) {
  const made = button(parent, "smlab-button smlab-icon", "", onClick, label);
  made.icon = drawing(made, "0 0 16 16");
  made.icon.setAttribute("d", ICONS[icon]);
  return made;
}

function menu(parent, label, onChange) {
  const select = element(parent, "smlab-button", "", "select");
  select.ariaLabel = select.title = label;
  select.onchange = () => onChange(select);
  return select;
}

function fill(select, options, chosen) {
  if (changed(select, [options, chosen])) {
    select.replaceChildren(...options.map(([text, value]) => new Option(text, value, false, value === chosen)));
  }
}

/** A slider over the whole run, on a picture of how busy each part of it was. */
class Scrubber {
  constructor(parent, onSeek) {
    this.box = element(parent, "smlab-scrubber");
    this.activity = drawing(this.box, "0 0 1 1");
    this.input = Object.assign(element(this.box, "", "", "input"), {
      type: "range",
      min: 0,
      step: "any",
      ariaLabel: "Time",
    });
    this.input.onpointerdown = () => (this.held = true);
    this.input.onpointerup = this.input.onpointercancel = this.input.onblur = () => (this.held = false);
    this.input.oninput = () => {
      const share = this.input.valueAsNumber / this.input.max;
      this.box.style.setProperty("--smlab-share", share);
      onSeek(share > 1 - 1e-9 ? null : this.input.valueAsNumber);
    };
  }

  paint({ time, now, bin, activity }, seeking) {
    this.input.ariaValueText = `${clock(time)} of ${clock(now)} seconds`;
    if (this.held || seeking) return; // the scale must not move under the hand
    Object.assign(this.input, { max: now || 1, value: now ? time : 1, disabled: !now });
    this.box.style.setProperty("--smlab-share", now ? time / now : 1);
    const [width, most] = [bin / (now || bin), Math.max(1, ...activity.slice(1)) * 1.05];
    const bars = activity.map((count, place) => `M${place * width} 1v${-Math.min(1, count / most)}h${width * 0.75}V1z`);
    this.activity.setAttribute("d", now ? bars.join("") : "");
  }
}

export class Bar {
  constructor(parent, link, inDashboard) {
    this.link = link;
    this.box = element(parent, "smlab-controls");
    const row = element(this.box, "smlab-row");
    this.play = iconButton(row, "play", "Play", () => this.toggle());
    this.play.classList.add("smlab-primary");
    this.back = iconButton(row, "back", "Back", () => this.interrupt("back"));
    this.step = iconButton(row, "step", "Step", () => this.interrupt("step"));
    this.speed = menu(row, "Speed", ({ value }) => link.act("speed", value));
    this.clock = element(row, "smlab-clock");
    this.scrubber = new Scrubber(row, (time) => this.stopReplay() ?? this.seek(time));
    this.count = element(row, "smlab-count");
    this.live = button(row, "smlab-button smlab-live", "Now", () => this.interrupt("seek", null), "Go to now");
    this.fork = button(row, "smlab-button", "Fork here", () =>
      this.wait(this.fork, link.act("fork", null, FORK_PATIENCE_MS)),
    );
    this.boards = menu(row, "Board", ({ selectedIndex }) => link.act("switch", selectedIndex));
    this.save = button(row, "smlab-button", "Export", () => this.wait(this.save, link.save()));
    this.save.title = "Download the run as one HTML file, which needs no kernel";
    this.save.hidden = link.offline || !inDashboard;
    this.fork.hidden = link.offline;
    this.params = new Params(this.box, (change) => link.act("param", change));
    this.notice = Object.assign(element(this.box, "smlab-notice"), { role: "status" });
    this.error = Object.assign(element(this.box, "smlab-error"), { role: "alert", hidden: true });
  }

  paint(state) {
    this.state = state;
    this.box.hidden = !this.link.hasControls();
    if (this.box.hidden) return;
    const moving = state.playing || Boolean(this.replaying);
    this.play.ariaLabel = this.play.title = moving ? "Pause" : "Play";
    this.play.icon.setAttribute("d", ICONS[moving ? "pause" : "play"]);
    this.box.classList.toggle("smlab-rewound", !state.live);
    this.back.disabled = state.time === 0;
    this.step.disabled = state.read_only && state.live;
    this.live.disabled = state.live;
    this.fork.disabled = !state.forkable;
    this.fork.title = state.forkable ? "Branch the run at this time" : "Load the file with trust=True to fork it";
    this.boards.hidden = state.boards.length < 2;
    fill(
      this.speed,
      state.speeds.map((speed) => [speed === "inf" ? "max" : `${speed}×`, speed]),
      state.speed,
    );
    fill(
      this.boards,
      state.boards.map((name, place) => [name, place]),
      state.board,
    );
    setText(this.clock, `t = ${clock(state.time)} s`);
    setText(this.count, `${state.events.toLocaleString("en")} event${state.events === 1 ? "" : "s"}`);
    this.clock.classList.toggle("smlab-behind", state.behind);
    this.clock.title = state.behind ? `The run is ahead, at t = ${clock(state.now)} s` : "";
    setText(this.notice, state.notice);
    this.scrubber.paint(state, this.seeking && !this.replaying);
    this.params.paint(state.params, state.live && !state.read_only, !state.live && state.forkable);
    if (changed(this.error, state.failure)) this.report(state.failure);
  }

  report(failure) {
    this.error.hidden = !failure;
    this.error.replaceChildren();
    if (!failure) return;
    const details = element(this.error, "", "", "details");
    const [place] = failure.trace.at(-1) ?? [];
    element(details, "", `${failure.summary}${place ? ` (${place})` : ""}`, "summary");
    element(details, "", failure.trace.map(([place, line]) => `${place}\n    ${line}`).join("\n"), "pre");
  }

  /** One request at a time, and then the latest, so that a fast hand never outruns the kernel. */
  async seek(time) {
    this.wanted = { time };
    if (this.seeking) return;
    this.seeking = true;
    while (this.wanted) {
      const { time } = this.wanted;
      this.wanted = null;
      await this.link.act("seek", time);
    }
    this.seeking = false;
  }

  toggle() {
    const { playing, live, read_only, time } = this.state;
    if (this.replaying) this.stopReplay();
    else if (playing) this.link.act("pause");
    else if (live && !read_only) this.link.act("play");
    else this.replay(live ? 0 : time);
    this.paint(this.state);
  }

  /** Play the past at the board's speed. A live board plays on from where that ends. */
  async replay(time) {
    const mine = (this.replaying = {});
    for (let before = performance.now(); this.replaying === mine;) {
      if (time >= this.state.now) return this.interrupt(this.state.read_only ? "seek" : "play", null);
      await this.seek(time);
      await new Promise(requestAnimationFrame);
      const speed = Number(this.state.speed) || this.state.now / 5;
      time += (speed * Math.min(performance.now() - before, 250)) / 1000;
      before = performance.now();
    }
  }

  stopReplay() {
    this.replaying = null;
  }

  interrupt(action, value) {
    this.stopReplay();
    this.link.act(action, value);
    this.paint(this.state);
  }

  async wait(control, done) {
    this.stopReplay();
    control.ariaBusy = "true";
    await done;
    control.ariaBusy = "false";
  }
}
