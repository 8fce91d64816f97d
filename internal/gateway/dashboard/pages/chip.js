// A button with a peer's name and color.

import { getPeerColor } from "./colors.js";
import { html, setCssVariable } from "./dom.js";
import { formatPeerName } from "./format.js";

/** The dashboard selects the peer of any clicked element that has data-peer. @param {string} peer */
export const createChip = (peer) =>
  setCssVariable(
    html("button", { type: "button", class: "chip", "data-peer": peer, title: peer }, formatPeerName(peer)),
    "color",
    getPeerColor(peer),
  );
