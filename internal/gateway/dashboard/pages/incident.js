// The panel that names missing peers and relays, and gives the advice of rondo status.

import { createChip } from "./chip.js";
import { createCopyable, getElementById, html, setChildren } from "./dom.js";
import { formatAddress, formatTime } from "./format.js";

/** @import {MissingPeer, Overview, Relay, Ring} from "./types.js" */

const maxSuggestedPeers = 3;
// A command, which ends its sentence; a multiaddress; or a full peer ID.
const copyablePattern = /((?<=: )rondo .*|\/(?:ip[46]|dns[46]?)\/\S*\w|\b\w{40,}\b)/;

const panel = getElementById("incident", HTMLElement);
const peerList = getElementById("incident-peers", HTMLUListElement);
const adviceList = getElementById("advice", HTMLUListElement);

/** @param {string} sentence */
function createAdviceItem(sentence) {
  const parts = sentence.split(copyablePattern).map((part, i) => {
    if (i % 2 === 0) return part;
    return part.startsWith("rondo ") ? html("div", {}, createCopyable(part)) : createCopyable(part);
  });
  return html("li", {}, ...parts);
}

/** @param {MissingPeer} missingPeer */
function createMissingItem({ peer, addrs, since, cause }) {
  const addresses = addrs.flatMap((address) => [createCopyable(formatAddress(address)), " "]);
  return html(
    "li",
    { class: "missing" },
    html("div", {}, createChip(peer), ` has been missing since ${formatTime(new Date(since))}${cause && ` (${cause})`}`),
    html("div", {}, createCopyable(peer)),
    html("div", {}, ...(addresses.length > 0 ? addresses : ["Its address is unknown."])),
  );
}

/** @param {Relay} relay */
const createRelayItem = ({ peer, between }) =>
  html(
    "li",
    { class: "relay" },
    createChip(peer),
    " is a single point of failure: it relays between ",
    ...[...new Set(between.flat())].map(createChip),
  );

/** @param {Element[]} peerItems @param {Element[]} adviceItems */
function showPanel(peerItems, adviceItems) {
  panel.hidden = peerItems.length + adviceItems.length === 0;
  setChildren(peerList, peerItems);
  setChildren(adviceList, adviceItems);
}

/** @param {Ring} ring */
export function showIncident({ missing, relays, advice }) {
  showPanel([...missing.map(createMissingItem), ...relays.map(createRelayItem)], advice.map(createAdviceItem));
}

/** Replaces the last advice, which may no longer apply. @param {Overview | undefined} lastOverview */
export function showGatewayFailure(lastOverview) {
  const items = [
    html("li", {}, "Check the process and the log of the peer at ", createCopyable(location.host), ", and the network to it."),
  ];
  const otherPeers = lastOverview?.ring.peers.filter(({ peer }) => peer !== lastOverview.self) ?? [];
  const commands = otherPeers
    .flatMap(({ addrs }) => addrs.slice(0, 1))
    .slice(0, maxSuggestedPeers)
    .map((address) => html("div", {}, createCopyable(`rondo status --peer ${formatAddress(address)}`)));
  if (commands.length > 0) items.push(html("li", {}, "The ring may still be serving. Query another peer:", ...commands));
  showPanel([], items);
}
