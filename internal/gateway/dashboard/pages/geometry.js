// Coordinates in the ring diagram. Angles are in turns, clockwise from 0 at the top to 1.

/** @param {string} point 40 hex digits */
export const toTurns = (point) => Number.parseInt(point.slice(0, 12), 16) / 2 ** 48;

/** An arc that ends where it starts is the whole ring. @param {number} from @param {number} to */
export const getArcLength = (from, to) => (to > from ? to - from : 1 + to - from);

/** @param {import("./types.js").Arc} arc */
export function getArcShare(arc) {
  const [from, to] = [toTurns(arc.from), toTurns(arc.to)];
  return from === to && arc.from < arc.to ? 0 : getArcLength(from, to);
}

/** @param {number} turn @param {number} radius */
export function toCartesian(turn, radius) {
  const angle = 2 * Math.PI * turn;
  return { x: radius * Math.sin(angle), y: -radius * Math.cos(angle) };
}

/** @param {number} turn @param {number} radius */
export function formatCoordinates(turn, radius) {
  const { x, y } = toCartesian(turn, radius);
  return `${x.toFixed(2)} ${y.toFixed(2)}`;
}

/** SVG cannot draw a whole circle as one arc, so a long one has two halves.
 * @param {number} from @param {number} length @param {number} radius */
export function formatArcPath(from, length, radius) {
  const to = (/** @type {number} */ part) => `A${radius} ${radius} 0 0 1 ${formatCoordinates(from + part * length, radius)}`;
  return `M${formatCoordinates(from, radius)}${length > 0.4 ? to(0.5) : ""}${to(1)}`;
}

/** @param {number} turn @param {number} inner @param {number} outer */
export const formatTickPath = (turn, inner, outer) => `M${formatCoordinates(turn, inner)}L${formatCoordinates(turn, outer)}`;

/** @param {number} a @param {number} b */
export const getAngularDistance = (a, b) => Math.min(Math.abs(a - b), 1 - Math.abs(a - b));

/** A curve inside the ring, whose depth grows with the distance between from and to.
 * @param {number} from @param {number} to @param {number} radius @param {number} endRadius */
export function formatChordPath(from, to, radius, endRadius = radius) {
  const depth = endRadius * Math.max(0.45, 0.8 - 1.6 * getAngularDistance(from, to));
  return `M${formatCoordinates(from, radius)}C${formatCoordinates(from, depth)} ${formatCoordinates(to, depth)} ${formatCoordinates(to, endRadius)}`;
}
