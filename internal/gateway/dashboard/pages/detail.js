// The status panel of the selected peer.

import { createChip } from "./chip.js";
import { createCopyable, createDescriptionList, getElementById, html, setChildren } from "./dom.js";
import { formatAddress, formatCount, formatPercent, formatPoint } from "./format.js";

/** @import {Position, Status} from "./types.js" */

const panel = getElementById("detail", HTMLElement);
const name = getElementById("detail-name", HTMLElement);
const fieldList = getElementById("detail-fields", HTMLDListElement);

/** @param {Position[]} positions */
function createPeerList(positions) {
  const peers = [...new Set(positions.map((position) => position.peer))].filter(Boolean);
  if (peers.length === 0) return "none";
  const note = positions.length > peers.length ? [html("small", {}, `at ${positions.length} positions`)] : [];
  return html("div", { class: "chips" }, ...peers.map(createChip), ...note);
}

/** @param {string} peer @param {Element[]} content */
function showPanel(peer, content) {
  const opening = panel.hidden;
  panel.hidden = false;
  setChildren(name, [createChip(peer)]);
  setChildren(fieldList, [...createDescriptionList([["Peer ID", createCopyable(peer)]]), ...content]);
  if (opening) panel.scrollIntoView({ block: "nearest" });
}

export function hideDetail() {
  panel.hidden = true;
}

/** @param {string} peer @param {string} reason */
export const showNoDetail = (peer, reason) => showPanel(peer, createDescriptionList([["State", reason]]));

/** @param {Status} status */
export function showDetail(status) {
  const positions = formatCount(status.positions?.length ?? 0, "position");
  const transfers = status.transfers
    .slice(0, 3)
    .map(({ to, done, waiting }) => html("div", {}, `${formatPercent(done)} to `, ...to.map(createChip), waiting ?? ""));
  showPanel(status.peer, [
    ...createDescriptionList([
      ["Address", createCopyable(formatAddress(status.addrs[0] ?? ""))],
      ["Ring ID", html("code", {}, formatPoint(status.id)), `, the first of ${positions} at weight ${status.weight}`],
      [
        "Load",
        `holds ${formatPercent(status.share_held)} of the ring, owns ${formatCount(status.keys_owned, "key")}, answered ${formatCount(status.requests, "request")}`,
      ],
      ["Predecessor", createPeerList([status.predecessor])],
      ["Successors", createPeerList(status.successors ?? [])],
      ["Fingers", createPeerList(status.fingers)],
    ]),
    ...(transfers.length > 0 ? createDescriptionList([[`Copying (${status.transfers.length})`, ...transfers]]) : []),
  ]);
}
