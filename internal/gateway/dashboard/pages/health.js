// Classifies the health of each arc, and of the ring, by the views and by the peers that responded.

import { formatCount, formatPeerNames, formatPercent } from "./format.js";
import { getArcShare } from "./geometry.js";

/** @import {Ring, RingArc} from "./types.js" */
/** @typedef {"unavailable" | "under-replicated" | "copying"} Kind */
/** @typedef {{kind: Kind, reason: string, share: number, arcs: RingArc[]}} Problem */
/** @typedef {"unavailable" | "degraded" | "warning" | "settling" | "settled"} Level */
/** @typedef {{level: Level, headline: string, problems: Problem[]}} Health */

/** In order of decreasing severity. @type {Kind[]} */
const kinds = ["unavailable", "under-replicated", "copying"];

export const kindNames = { unavailable: "unavailable", "under-replicated": "under-replicated", copying: "being copied" };

/** @param {number} count */
const formatCopies = (count) => (count === 1 ? "1 copy" : `${count} copies`);

/**
 * @param {RingArc} arc
 * @param {Set<string>} livePeers
 * @param {number} targetCopies
 * @returns {[Kind, string] | undefined}
 */
function evaluateArc({ holders, learners, awaited }, livePeers, targetCopies) {
  const unreachable = holders.filter((peer) => !livePeers.has(peer)).sort();
  const liveCopies = holders.length - unreachable.length;
  if (awaited.length > 0) return ["unavailable", `waits for ${formatPeerNames([...awaited].sort())} to return`];
  if (liveCopies === 0) return ["unavailable", "no holder answers"];
  const transfer = learners.length > 0 ? `transferring to ${formatPeerNames([...learners].sort())}` : "";
  if (liveCopies >= targetCopies) return transfer ? ["copying", transfer] : undefined;
  if (unreachable.length > 0) return ["under-replicated", `no answer from ${formatPeerNames(unreachable)}`];
  return ["under-replicated", `${liveCopies} of ${formatCopies(targetCopies)}${transfer && `, ${transfer}`}`];
}

/** Missing peers count, or else a ring of three that has lost one would appear complete. @param {Ring} ring */
const getTargetCopies = (ring) => Math.min(ring.copies, ring.peers.length + ring.missing.length);

/** @param {Ring} ring @returns {Problem[]} in order of decreasing severity */
function findProblems(ring) {
  const livePeers = new Set(ring.peers.map((peer) => peer.peer));
  /** @type {Map<string, Problem>} */
  const byReason = new Map();
  for (const arc of ring.arcs) {
    const result = evaluateArc(arc, livePeers, getTargetCopies(ring));
    if (!result) continue;
    const [kind, reason] = result;
    const problem = byReason.get(reason) ?? { kind, reason, share: 0, arcs: [] };
    problem.share += getArcShare(arc.arc);
    problem.arcs.push(arc);
    byReason.set(reason, problem);
  }
  return [...byReason.values()].sort((a, b) => kinds.indexOf(a.kind) - kinds.indexOf(b.kind) || b.share - a.share);
}

/** @param {Ring} ring @param {Problem[]} problems @returns {[Level, string]} */
function summarizeRing(ring, problems) {
  const worstKind = problems[0]?.kind;
  const share = problems.reduce((sum, problem) => sum + (problem.kind === worstKind ? problem.share : 0), 0);
  const worstProblem = worstKind && `${formatPercent(share)} of the ring is ${kindNames[worstKind]}`;
  if (worstKind === "unavailable") return ["unavailable", `Outage: ${worstProblem}`];
  if (ring.degraded) return ["degraded", `Degraded: ${worstKind === "under-replicated" ? worstProblem : "copies are missing"}`];
  if (worstKind === "under-replicated") return ["warning", `Settling: ${worstProblem}`];
  if (!ring.settled || worstKind) return ["settling", `Settling: ${worstProblem ?? ring.waiting}`];

  const copies = getTargetCopies(ring);
  const summary = `Settled: ${formatCopies(copies)} of every key`;
  if (ring.relays.length > 0) return ["warning", `${summary}, but a relay is a single point of failure`];
  if (ring.missing.length > 0) return ["warning", `${summary}, with ${formatCount(ring.missing.length, "missing peer")}`];
  if (ring.peers.some((peer) => peer.state !== "up")) return ["warning", `${summary}, but not every peer is up`];
  return ["settled", copies < ring.copies ? `${summary}, as the ring has only ${formatCount(copies, "peer")}` : summary];
}

/** @param {Ring} ring @returns {Health} */
export function evaluateHealth(ring) {
  const problems = findProblems(ring);
  const [level, headline] = summarizeRing(ring, problems);
  return { level, headline, problems };
}
