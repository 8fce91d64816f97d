// Draws inside the live ring: a lookup's hops, or a peer's pointers.

import { getPeerColor } from "./colors.js";
import { getElementById, setChildren, setCssVariable, svg } from "./dom.js";
import { formatChordPath, formatTickPath, getAngularDistance, getArcLength, toCartesian, toTurns } from "./geometry.js";
import { innerRadius } from "./ring.js";

/** @import {Lookup, Status} from "./types.js" */

const overlay = getElementById("overlay", SVGGElement);
const badgeRadius = 11;
const radius = innerRadius - badgeRadius;
// Badges closer than this many turns would overlap.
const minBadgeTurns = (2 * badgeRadius + 2) / (2 * Math.PI * radius);

/** @param {number} turn @param {number} distance @param {string} label @param {string} kind */
function createBadge(turn, distance, label, kind) {
  const { x, y } = toCartesian(turn, distance);
  return svg(
    "g",
    { class: `badge ${kind}`, transform: `translate(${x} ${y})` },
    svg("circle", { r: badgeRadius }),
    svg("text", {}, label),
  );
}

export const clearOverlay = () => overlay.replaceChildren();

/** The last hops are short, so their badges stack, the latest nearest the ring. @param {Lookup["path"]} path */
function layOutBadges(path) {
  const stops = path.map(({ point, peer }) => ({ turn: toTurns(point), peer, distance: radius }));
  for (const [i, stop] of [...stops.entries()].reverse()) {
    const next = stops[i + 1];
    if (next && getAngularDistance(stop.turn, next.turn) < minBadgeTurns)
      stop.distance = Math.max(0, next.distance - 2 * badgeRadius - 2);
  }
  return stops;
}

/** @param {Lookup} lookup */
export function drawLookup({ point, path }) {
  const [key, stops] = [toTurns(point), layOutBadges(path)];
  const pin = toCartesian(key, 238);
  const hops = stops.flatMap((to, step) => {
    const from = stops[step - 1];
    if (!from || from.distance < radius) return [];
    return setCssVariable(
      svg("path", { class: "hop", d: formatChordPath(from.turn, to.turn, radius, to.distance), pathLength: 1 }),
      "step",
      step,
    );
  });
  const badges = stops.map(({ turn, peer, distance }, step) =>
    setCssVariable(setCssVariable(createBadge(turn, distance, String(step), "step"), "step", step), "color", getPeerColor(peer)),
  );
  setChildren(overlay, [
    svg("path", { class: "radial-line", d: formatTickPath(key, innerRadius, 238) }),
    svg("circle", { class: "pin", cx: pin.x, cy: pin.y, r: 5 }),
    ...hops,
    ...badges,
  ]);
}

/** @param {Status} status */
export function drawPointers(status) {
  const own = (status.positions ?? []).map(toTurns);
  // Each position owns the fingers up to its peer's next position.
  const findSource = (/** @type {number} */ to) =>
    own.reduce((a, b) => (getArcLength(b, to) < getArcLength(a, to) ? b : a), toTurns(status.id));
  const fingers = status.fingers.flatMap((finger) => {
    const to = toTurns(finger.point);
    const { x, y } = toCartesian(to, innerRadius);
    const markers = [
      svg("path", { class: "finger", d: formatChordPath(findSource(to), to, innerRadius) }),
      svg("circle", { class: "tip", cx: x, cy: y, r: 2.5 }),
    ];
    return markers.map((marker) => setCssVariable(marker, "color", getPeerColor(finger.peer)));
  });
  const self = [
    svg("path", { class: "radial-line", d: own.map((turn) => formatTickPath(turn, innerRadius, 223)).join("") }),
    createBadge(toTurns(status.id), 236, "ID", "id"),
  ];
  setChildren(overlay, [...fingers, ...self.map((marker) => setCssVariable(marker, "color", getPeerColor(status.peer)))]);
}
