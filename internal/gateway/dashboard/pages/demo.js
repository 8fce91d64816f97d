// The buttons of rondo demo.

import { longTimeoutMs, sendRequest } from "./api.js";
import { createChip } from "./chip.js";
import { getElementById, setText } from "./dom.js";
import { logEvent } from "./events.js";
import { formatPeerName, getErrorMessage } from "./format.js";

const panel = getElementById("demo", HTMLElement);
const problem = getElementById("demo-problem", HTMLElement);

const actions = [
  { name: "load", eventText: "Loading 1,000 sample keys" },
  { name: "add", eventText: "Adding a peer" },
  { name: "stop", label: "Stop", eventText: "Stopping " },
  { name: "crash", label: "Crash", eventText: "Crashing " },
  { name: "restart", label: "Restart", eventText: "Restarting " },
].map((action) => ({ ...action, button: getElementById(action.name, HTMLButtonElement), targets: [""] }));

/** @param {import("./types.js").Overview} overview @param {string} selectedPeer */
export function showDemo({ demo, self, ring, down }, selectedPeer) {
  panel.hidden = !demo;
  const up = ring.peers.map((peer) => peer.peer).filter((peer) => peer !== self && !down.includes(peer));
  for (const action of actions) {
    if (!action.label) continue;
    const candidates = action.name === "restart" ? down : up;
    const targetsSelection = candidates.includes(selectedPeer);
    action.targets = targetsSelection ? [selectedPeer] : candidates;
    action.button.disabled = candidates.length === 0;
    setText(action.button, `${action.label} ${targetsSelection ? formatPeerName(selectedPeer) : "a peer"}`);
  }
}

/** @param {(typeof actions)[number]} action */
async function runAction(action) {
  const peer = action.targets[Math.floor(Math.random() * action.targets.length)] ?? "";
  setText(problem, "");
  action.button.ariaBusy = "true";
  logEvent(action.eventText, peer ? createChip(peer) : "");
  try {
    await sendRequest("POST", `ui/demo/${action.name}`, { peer, timeout: "1m" }, { timeoutMs: longTimeoutMs });
  } catch (error) {
    setText(problem, getErrorMessage(error));
  }
  action.button.ariaBusy = "false";
}

/** @param {() => void} onChange is called when an action has completed */
export function watchDemo(onChange) {
  for (const action of actions) {
    action.button.addEventListener("click", () => {
      if (action.button.ariaBusy !== "true") {
        void runAction(action).then(onChange);
      }
    });
  }
}
