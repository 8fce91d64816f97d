// Draws the playground's ring and its keys.

import { getColorAt } from "./colors.js";
import { getElementById, setCssVariable, setText, svg } from "./dom.js";
import { formatInteger } from "./format.js";
import { formatArcPath, formatCoordinates, getArcLength } from "./geometry.js";

/** @import {Marker, Plan} from "./types.js" */

const arcRadius = 222;
const dotRadii = { inner: 132, outer: 203 };
// Its multiples are evenly distributed modulo 1, so dots with nearby points get different radii.
const goldenRatio = (Math.sqrt(5) - 1) / 2;

/** @param {Marker} marker */
const toTurns = (marker) => marker.at / 2 ** 32;

/**
 * One path for each server keeps thousands of markers fast to render.
 * @param {Marker[]} markers @param {string} kind @param {(marker: Marker, i: number) => string} formatPath
 */
function createPathsByServer(markers, kind, formatPath) {
  /** @type {Map<number, string>} */
  const paths = new Map();
  for (const [i, marker] of markers.entries()) paths.set(marker.server, (paths.get(marker.server) ?? "") + formatPath(marker, i));
  return [...paths].map(([server, d]) => setCssVariable(svg("path", { class: kind, d }), "color", getColorAt(server)));
}

/** @param {Plan} plan */
export function drawDiagram({ result, points, dots }) {
  const arcs = createPathsByServer(points, "arc", (point, i) => {
    const from = toTurns(points.at(i - 1) ?? point);
    return from === toTurns(point) && points.length > 1 ? "" : formatArcPath(from, getArcLength(from, toTurns(point)), arcRadius);
  });
  getElementById("arcs", SVGGElement).replaceChildren(...arcs);

  /** @param {boolean} moved @returns {(dot: Marker, i: number) => string} */
  const createDotRenderer = (moved) => (dot, i) => {
    const radius = dotRadii.outer - ((i * goldenRatio) % 1) * (dotRadii.outer - dotRadii.inner);
    return Boolean(dot.moved) === moved ? `M${formatCoordinates(toTurns(dot), radius)}h0` : "";
  };
  const layer = setCssVariable(getElementById("dots", SVGGElement), "size", `${Math.min(8, 140 / Math.sqrt(dots.length))}px`);
  layer.classList.toggle("changed", result.moved > 0);
  layer.replaceChildren(
    ...createPathsByServer(dots, "stayed", createDotRenderer(false)),
    ...createPathsByServer(dots, "halo", createDotRenderer(true)),
    ...createPathsByServer(dots, "moved", createDotRenderer(true)),
  );
  setText(
    getElementById("dot-legend", HTMLElement),
    dots.length < result.keys ? `one of the first ${formatInteger(dots.length)} keys` : "a key",
  );
}
