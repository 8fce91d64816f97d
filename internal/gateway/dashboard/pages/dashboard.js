// Renders each poll's result, and tracks the selected peer.

import { getStatus, NoResponseError, serializeRuns } from "./api.js";
import { getPeerColor } from "./colors.js";
import { showDemo, watchDemo } from "./demo.js";
import { hideDetail, showDetail, showNoDetail } from "./detail.js";
import { getElementById, html, setChildren, setText } from "./dom.js";
import { logChanges, logPollFailure } from "./events.js";
import { formatCount, formatPercent, formatTime, getErrorMessage } from "./format.js";
import { evaluateHealth, kindNames } from "./health.js";
import { showGatewayFailure, showIncident } from "./incident.js";
import { refreshLookup, watchKey } from "./key.js";
import { clearOverlay, drawLookup, drawPointers } from "./overlay.js";
import { markSelected, showPeers } from "./peers.js";
import { startPolling } from "./poll.js";
import { drawRing, highlightPeer } from "./ring.js";

/** @import {Health} from "./health.js" */
/** @import {Lookup, Overview, Ring} from "./types.js" */

const maxProblems = 5;

/** @type {Overview | undefined} */
let overview;
let overviewTime = new Date();
/** @type {Lookup | undefined} */
let lookup;
let selectedPeer = "";

/** @param {Health["level"] | "disconnected" | "loading"} level @param {string} text */
function setHeadline(level, text) {
  const isStale = level === "disconnected" || level === "loading";
  document.body.dataset.level = level;
  document.body.classList.toggle("stale", isStale);
  setText(getElementById("headline", HTMLElement), text);
  const note = isStale && overview ? `The ring's state is unknown. The faded data is from ${formatTime(overviewTime)}.` : "";
  setText(getElementById("stale-note", HTMLElement), note);
}

/** @param {Ring} ring @param {Health} health */
function showTotals({ peers, missing, keys, keys_exact }, { level }) {
  const peerCount = formatCount(peers.length + missing.length, "peer");
  setText(getElementById("peer-count", SVGTextElement), missing.length > 0 ? `${peers.length} of ${peerCount}` : peerCount);
  // An unavailable arc may have any number of keys.
  const estimate = level === "unavailable" ? "key count unknown" : `about ${formatCount(keys, "key")}`;
  setText(getElementById("key-count", SVGTextElement), keys_exact ? formatCount(keys, "key") : estimate);
}

/** @param {Health} health */
function showProblems({ problems }) {
  const lines = problems
    .slice(0, maxProblems)
    .map(({ kind, share, reason }) =>
      html("li", { class: kind }, html("b", {}, `${formatPercent(share)} ${kindNames[kind]}`), `: ${reason}`),
    );
  if (problems.length > maxProblems) lines.push(html("li", {}, `and ${problems.length - maxProblems} more`));
  setChildren(getElementById("problems", HTMLUListElement), lines);
}

/** @param {Overview} latest */
function showOverview(latest) {
  [overview, overviewTime] = [latest, new Date()];
  const { ring } = latest;
  for (const peer of ring.peers) getPeerColor(peer.peer); // assigns the first colors in table order
  const health = evaluateHealth(ring);
  setHeadline(health.level, health.headline);
  showTotals(ring, health);
  showProblems(health);
  showIncident(ring);
  drawRing(ring, health);
  showPeers(latest);
  logChanges(ring, health);
  refreshLookup(ring, health);
  showSelection();
}

/** @param {unknown} error */
function showPollFailure(error) {
  const text = error instanceof NoResponseError ? "No answer from the gateway" : `Gateway error: ${getErrorMessage(error)}`;
  setHeadline("disconnected", text);
  showGatewayFailure(overview);
  logPollFailure(text);
}

function showSelection() {
  highlightPeer(selectedPeer);
  markSelected(selectedPeer);
  if (overview) showDemo(overview, selectedPeer);
  if (selectedPeer) return void refreshDetail();
  hideDetail();
  if (lookup) drawLookup(lookup);
  else clearOverlay();
}

const refreshDetail = serializeRuns(async () => {
  const peer = selectedPeer;
  const listed = overview?.ring.peers.some((other) => other.peer === peer);
  const status = listed ? await getStatus(peer).catch(getErrorMessage) : "no answer";
  if (peer !== selectedPeer || !peer) return;
  if (typeof status === "string") {
    showNoDetail(peer, status);
    clearOverlay();
  } else {
    showDetail(status);
    drawPointers(status);
  }
});

/** @param {string} peer */
function selectPeer(peer) {
  selectedPeer = peer;
  showSelection();
}

const pollOverview = startPolling({
  onOverview: showOverview,
  onFailure: showPollFailure,
  onResume: () => setHeadline("loading", "Querying the peers…"),
});

document.addEventListener("click", ({ target }) => {
  const peer = target instanceof Element && target.closest("[data-peer]")?.getAttribute("data-peer");
  if (typeof peer === "string") selectPeer(peer === selectedPeer ? "" : peer);
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && selectPeer(""));
watchKey(
  () => {
    lookup = undefined; // so that an identical lookup is animated again
    selectPeer("");
  },
  (found) => {
    lookup = found;
    if (!selectedPeer) showSelection();
  },
);
watchDemo(pollOverview);
