import { LabIcon } from "@jupyterlab/ui-components";

const mark = (line, colours) => `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">
  <path d="M12 5 5 18h14z" fill="none" stroke="${line}" stroke-width="1.5" class="jp-icon3" />
  ${[
    [12, 5.5],
    [5, 18],
    [19, 18],
  ]
    .map(([x, y], place) => `<circle cx="${x}" cy="${y}" r="3.8" ${colours[place]} />`)
    .join("")}
</svg>`;

const [grey, bright] = [
  Array(3).fill('fill="#616161" class="jp-icon3"'),
  ["#e69f00", "#1a82c4", "#009e73"].map((colour) => `fill="${colour}"`),
];

export const tabIcon = new LabIcon({ name: "smlab:tab", svgstr: mark("#616161", grey) });
export const launcherIcon = new LabIcon({ name: "smlab:launcher", svgstr: mark("#616161", bright) });
