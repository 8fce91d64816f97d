// Draws the live ring: owners in the outer band, each further copy in an inner band, and problems on the
// rim.

import { getPeerColor } from "./colors.js";
import { getElementById, reorderChildren, setChildren, setCssVariable, svg } from "./dom.js";
import { formatPeerName } from "./format.js";
import { formatArcPath, formatTickPath, getArcShare, toTurns } from "./geometry.js";

/** @import {Arc, Ring} from "./types.js" */

export const ownerBand = { radius: 204, width: 32 };
export const innerRadius = 148;
const rimRadius = 227;
// With more positions, the tick marks would hide the colors.
const maxTicks = 400;

const tracks = getElementById("tracks", SVGGElement);
const arcs = getElementById("arcs", SVGGElement);
const ticks = getElementById("ticks", SVGPathElement);
const rim = getElementById("rim", SVGGElement);

/** Groups are reused across polls, so that a redraw never loses a click. @type {Map<string, SVGGElement>} */
let groups = new Map();

/** There are copies + 1 bands; the last is for learners. @param {number} rank @param {number} copies */
function getBand(rank, copies) {
  if (rank === 0) return ownerBand;
  const step = 36 / Math.max(3, copies);
  return { radius: 187 - (Math.min(rank, copies) - 0.5) * step, width: step * 0.8 };
}

/** @param {Arc} arc @param {number} radius */
const getArcPath = (arc, radius) => formatArcPath(toTurns(arc.from), getArcShare(arc), radius);

/** @typedef {{rank: number, role: string, d: string}} Stroke */

/** One path for each peer, band and role keeps a ring of thousands of arcs fast to render. @param {Ring} ring */
function groupStrokesByPeer(ring) {
  const live = new Set(ring.peers.map((peer) => peer.peer));
  /** @type {Map<string, Map<string, Stroke>>} */
  const peers = new Map();
  for (const { arc, holders, learners } of ring.arcs) {
    for (const [rank, peer] of [...holders, ...learners].entries()) {
      if (!live.has(peer)) continue;
      const role = rank < holders.length ? "holder" : "learner";
      const strokes = peers.get(peer) ?? new Map();
      const stroke = strokes.get(role + rank) ?? { rank, role, d: "" };
      stroke.d += getArcPath(arc, getBand(rank, ring.copies).radius);
      peers.set(peer, strokes.set(role + rank, stroke));
    }
  }
  return peers;
}

/** @param {Ring} ring @param {import("./health.js").Health} health */
export function drawRing(ring, health) {
  const bands = Array.from({ length: ring.copies }, (_, rank) => getBand(rank, ring.copies));
  setChildren(
    tracks,
    bands.map(({ radius, width }) => svg("circle", { r: radius, "stroke-width": width })),
  );

  const previous = groups;
  groups = new Map();
  for (const [peer, strokes] of groupStrokesByPeer(ring)) {
    const group = previous.get(peer) ?? setCssVariable(svg("g", { "data-peer": peer }), "color", getPeerColor(peer));
    const paths = [...strokes.values()].map(({ rank, role, d }) =>
      svg("path", { class: rank === 0 ? "owner" : role, d, "stroke-width": getBand(rank, ring.copies).width }),
    );
    setChildren(group, [svg("title", {}, formatPeerName(peer)), ...paths]);
    groups.set(peer, group);
  }
  reorderChildren(arcs, [...groups.values()]);

  const positions = ring.peers.flatMap((peer) => peer.positions ?? []);
  const lines = positions.length > maxTicks ? [] : positions.map((point) => formatTickPath(toTurns(point), innerRadius, 221));
  ticks.setAttribute("d", lines.join(""));
  setChildren(
    rim,
    health.problems.map(({ kind, reason, arcs }) =>
      svg("path", { class: kind, d: arcs.map(({ arc }) => getArcPath(arc, rimRadius)).join("") }, svg("title", {}, reason)),
    ),
  );
}

/** Fades all peers but one, or none for "". @param {string} selectedPeer */
export function highlightPeer(selectedPeer) {
  for (const [peer, group] of groups) group.classList.toggle("faded", groups.has(selectedPeer) && peer !== selectedPeer);
}
