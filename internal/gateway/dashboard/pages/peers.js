// The table of peers, with each one's load relative to its target share.

import { createBar, setBar } from "./bar.js";
import { createChip } from "./chip.js";
import { getPeerColor } from "./colors.js";
import { getElementById, html, reorderChildren, setCssVariable, setText } from "./dom.js";
import { formatBytes, formatInteger, formatPercent } from "./format.js";

/** @import {Overview, Peer} from "./types.js" */

// In milliseconds; long enough for a burst of requests to be visible.
const rateWindowMs = 10_000;
const body = getElementById("peers", HTMLTableSectionElement);

/** @type {{time: number, requests: Map<string, number>}[]} */
const samples = [];

/** Returns undefined until the peer has two samples since its start. @param {Peer} peer */
function getRequestRate({ peer, requests }) {
  const oldest = samples.find((sample) => (sample.requests.get(peer) ?? Number.POSITIVE_INFINITY) <= requests);
  if (!oldest || oldest === samples.at(-1)) return undefined;
  const seconds = (performance.now() - oldest.time) / 1000;
  return (requests - (oldest.requests.get(peer) ?? requests)) / Math.max(1, seconds);
}

/** @type {{getValue: (peer: Peer) => number | undefined, format: (value: number) => string}[]} */
const columns = [
  { getValue: (peer) => peer.keys_held, format: formatInteger },
  { getValue: (peer) => peer.bytes_held, format: formatBytes },
  { getValue: getRequestRate, format: (rate) => (rate > 0 && rate < 10 ? rate.toFixed(1) : formatInteger(rate)) },
];

/** @param {string} peer */
function createRow(peer) {
  const [name, note] = [createChip(peer), html("span", { class: "note" })];
  const cells = columns.map(() => ({ number: html("span"), bar: createBar() }));
  const element = html(
    "tr",
    { "data-peer": peer },
    html("th", { scope: "row" }, name, note),
    ...cells.map(({ number, bar }) => html("td", {}, html("div", { class: "measure" }, number, bar))),
  );
  return { element: setCssVariable(element, "color", getPeerColor(peer)), name, note, cells };
}

/** @type {Map<string, ReturnType<typeof createRow>>} */
let rows = new Map();

/** @param {Overview} overview */
export function showPeers({ self, ring, shares, down }) {
  const now = performance.now();
  samples.push({ time: now, requests: new Map(ring.peers.map((peer) => [peer.peer, peer.requests])) });
  while (now - (samples[0]?.time ?? now) > rateWindowMs) samples.shift();

  const previous = rows;
  const missing = ring.missing.map(({ peer }) => peer);
  const livePeers = ring.peers.map(({ peer }) => peer);
  const listedPeers = new Set([...livePeers, ...missing, ...ring.unreachable, ...down]);
  rows = new Map([...listedPeers].map((peer) => [peer, previous.get(peer) ?? createRow(peer)]));
  for (const [i, [id, row]] of [...rows].entries()) {
    const state = ring.peers[i]?.state ?? (missing.includes(id) ? "missing" : down.includes(id) ? "down" : "no answer");
    row.element.dataset.state = state;
    setText(row.note, state !== "up" ? state : id === self ? "this peer" : "");
  }
  for (const [i, column] of columns.entries()) showColumn(i, ring.peers.map(column.getValue), shares, column.format);
  // List peers that are not up first, so that they are visible in a long table.
  const elements = [...rows.values()].map((row) => row.element);
  const isUp = (/** @type {HTMLElement} */ row) => Number(row.dataset.state === "up");
  elements.sort((a, b) => isUp(a) - isUp(b));
  reorderChildren(body, elements);
}

/**
 * @param {number} columnIndex
 * @param {(number | undefined)[]} values
 * @param {number[]} shares
 * @param {(value: number) => string} format
 */
function showColumn(columnIndex, values, shares, format) {
  const knownValues = values.filter((value) => value !== undefined);
  const total = knownValues.reduce((sum, value) => sum + value, 0);
  const maxValue = Math.max(...knownValues, 1.25 * total * Math.max(...shares));
  for (const [i, row] of [...rows.values()].entries()) {
    const [cell, value, share] = [row.cells[columnIndex], values[i], total * (shares[i] ?? 0)];
    if (!cell) continue;
    setText(cell.number, value === undefined ? "–" : format(value));
    setBar(cell.bar, value ?? 0, share, maxValue).title =
      value !== undefined && share > 0 ? `${formatPercent(value / share)} of its share` : "";
  }
}

/** @param {string} selectedPeer */
export function markSelected(selectedPeer) {
  for (const [peer, row] of rows) row.name.setAttribute("aria-pressed", String(peer === selectedPeer));
}
