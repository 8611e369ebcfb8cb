// The paths of the flow view's edges. Coordinates are pixels from the centre, with y pointing up.

const ASIDE = 16;
const STEPS = 24;

const along = (from, to, distance) => {
  const share = distance / (Math.hypot(to.x - from.x, to.y - from.y) || 1);
  return { x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share };
};

/** Bowed towards the centre, clear of the nodes between, and a little to one side, clear of its reverse. */
export function arc(from, to) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const middle = { x: from.x + dx / 2, y: from.y + dy / 2 };
  const length = Math.hypot(dx, dy) || 1;
  const pull =
    from.kind === "trail" || to.kind === "trail" ? 0 : Math.min(0.2 * length, 0.7 * Math.hypot(middle.x, middle.y));
  const inward = along(middle, { x: 0, y: 0 }, pull);
  const bend = { x: inward.x - (ASIDE * dy) / length, y: inward.y + (ASIDE * dx) / length };
  const [start, end] = [along(from, bend, from.radius + 4), along(to, bend, to.radius + Math.min(11, to.radius))];
  const shares = Array.from({ length: STEPS + 1 }, (_, step) => step / STEPS);
  const axis = (k) => shares.map((s) => (1 - s) ** 2 * start[k] + 2 * s * (1 - s) * bend[k] + s ** 2 * end[k]);
  return { xs: axis("x"), ys: axis("y") };
}

/** On the outer side that the node's label leaves free. */
export function loop(node) {
  const away = node.atSide ? (node.y >= 0 ? Math.PI / 2 : -Math.PI / 2) : node.x < 0 ? Math.PI : 0;
  const angles = Array.from({ length: 25 }, (_, step) => away - 0.86 - (step * Math.PI) / 18);
  const axis = (k, wave) => angles.map((angle) => node[k] + (node.radius + 14) * wave(away) - 15 * wave(angle));
  return { xs: axis("x", Math.cos), ys: axis("y", Math.sin) };
}

export function pointOn({ xs, ys }, share) {
  const place = share * (xs.length - 1);
  const between = (values) => values[Math.floor(place)] * (1 - (place % 1)) + values[Math.ceil(place)] * (place % 1);
  return { x: between(xs), y: between(ys) };
}
