// Logs the changes between two polls, because recovery can finish too quickly to observe.

import { createChip } from "./chip.js";
import { getElementById, html } from "./dom.js";
import { formatTime } from "./format.js";

/** @import {Health} from "./health.js" */

const maxLines = 40;
const list = getElementById("event-log", HTMLOListElement);

/** @type {Set<string> | undefined} */
let lastPeers;
/** @type {Health["level"] | "disconnected" | undefined} */
let lastLevel;
/** The peers that have responded, or were missing, since the page was opened. @type {Set<string>} */
const knownPeers = new Set();

/** @param {import("./dom.js").Child[]} content */
export function logEvent(...content) {
  list.prepend(html("li", {}, html("time", {}, formatTime(new Date())), html("span", {}, ...content)));
  list.children[maxLines]?.remove();
}

/** Logs only the first of consecutive failures. @param {string} text */
export function logPollFailure(text) {
  if (lastLevel !== "disconnected") logEvent(text);
  lastLevel = "disconnected";
}

/** @param {import("./types.js").Ring} ring @param {Health} health */
export function logChanges(ring, health) {
  const peers = new Set(ring.peers.map((peer) => peer.peer));
  const previousPeers = lastPeers ?? peers;
  const added = [...peers].filter((peer) => !previousPeers.has(peer));
  const removed = [...previousPeers].filter((peer) => !peers.has(peer));
  for (const peer of added) logEvent("Peer", createChip(peer), knownPeers.has(peer) ? " answers again" : " joined");
  for (const peer of removed) logEvent("Peer", createChip(peer), " no longer answers");
  for (const { peer } of [...ring.peers, ...ring.missing]) knownPeers.add(peer);
  lastPeers = peers;

  const peersChanged = added.length + removed.length > 0;
  // Do not log a brief settling state between two settled polls.
  if (health.level === "settling" && lastLevel === "settled" && !peersChanged) return;
  if (health.level !== "settling" && (peersChanged || health.level !== lastLevel)) logEvent(health.headline);
  lastLevel = health.level;
}
