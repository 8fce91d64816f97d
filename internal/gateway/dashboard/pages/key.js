// The form that looks up, reads and writes one key.

import { getLookup, longTimeoutMs, sendRequest, serializeRuns } from "./api.js";
import { createChip } from "./chip.js";
import { createDescriptionList, getElementById, html, setChildren } from "./dom.js";
import { formatBytes, formatCount, formatPoint, getErrorMessage } from "./format.js";
import { kindNames } from "./health.js";
import { formatValue } from "./value.js";

/** @import {Health} from "./health.js" */
/** @import {Lookup, Ring, RingArc} from "./types.js" */

const debounceMs = 200;

const keyInput = getElementById("key", HTMLInputElement);
const valueInput = getElementById("value", HTMLInputElement);
const result = getElementById("key-result", HTMLElement);
const lookupList = getElementById("lookup", HTMLDListElement);

/** @type {Lookup | undefined} */
let currentLookup;
/** @type {(lookup: Lookup | undefined) => void} */
let onLookup = () => {};
/** From the last poll. @type {string[] | undefined} */
let livePeers;
/** From the last poll. @type {Health["problems"]} */
let problems = [];

/** @param {string} point @param {RingArc} ringArc */
const isInArc = (point, { arc: { from, to } }) => (from < to ? from < point && point <= to : from < point || point <= to);

/** @param {string} peer */
function createHolderChip(peer) {
  const chip = createChip(peer);
  if (livePeers && !livePeers.includes(peer)) {
    chip.classList.add("unreachable");
    chip.ariaLabel = `${chip.textContent}, no answer`;
  }
  return chip;
}

/** @param {Lookup} lookup */
function describeLookup({ point, hops, path, holders }) {
  const steps = path.map(({ peer }, step) => html("span", { class: "step" }, html("b", {}, String(step)), createChip(peer)));
  const note = html("span", { class: "note" }, holders.length > 0 ? "the owner first" : "unknown");
  const problem = problems.find(({ arcs }) => arcs.some((arc) => isInArc(point, arc)));
  const state =
    problem && html("span", { class: problem.kind, id: "key-state" }, `${kindNames[problem.kind]}: ${problem.reason}`);
  return [
    ...createDescriptionList([
      ["Point", html("code", { title: point }, formatPoint(point)), ", from its SHA-1"],
      [formatCount(hops, "hop"), html("div", { class: "chips", id: "path" }, ...steps)],
      ["Holders", html("div", { class: "chips", id: "holders" }, ...holders.map(createHolderChip), note)],
    ]),
    ...(state ? createDescriptionList([["State", state]]) : []),
  ];
}

const lookUpKey = serializeRuns(async () => {
  try {
    currentLookup = keyInput.value ? await getLookup(keyInput.value) : undefined;
    setChildren(lookupList, currentLookup ? describeLookup(currentLookup) : []);
  } catch (error) {
    currentLookup = undefined;
    setChildren(lookupList, createDescriptionList([["Lookup", html("span", { class: "problem" }, getErrorMessage(error))]]));
  }
  onLookup(currentLookup);
});

/** @param {string} method @param {string} key @returns {Promise<import("./dom.js").Child[]>} */
async function sendKeyRequest(method, key) {
  const options = { body: method === "PUT" ? valueInput.value : null, timeoutMs: longTimeoutMs };
  const { headers, bytes } = await sendRequest(method, "v1/keys/", { key }, options);
  const version = headers.get("ETag")?.replaceAll('"', "");
  if (method === "DELETE") return [" is deleted"];
  if (method === "PUT") return [` is stored, as version ${version}`];
  const summary = ` has ${formatBytes(bytes.length)} at version ${version}`;
  if (bytes.length === 0) return [summary];
  const { isHex, text } = formatValue(bytes);
  return [isHex ? `${summary}, shown in hex` : summary, html("pre", {}, text)];
}

/** @param {SubmitEvent} event */
async function submitKeyForm(event) {
  event.preventDefault();
  if (!keyInput.reportValidity()) return;
  const key = keyInput.value;
  const method = event.submitter instanceof HTMLButtonElement ? event.submitter.value : "GET";
  const line = html("div", {}, html("code", {}, key));
  const waiting = html("span", {}, " …");
  line.append(waiting);
  result.replaceChildren(line);
  waiting.replaceWith(
    ...(await sendKeyRequest(method, key).catch((error) => [html("span", { class: "problem" }, `: ${getErrorMessage(error)}`)])),
  );
}

/** @param {() => void} onInput is called as the user types or submits @param {typeof onLookup} onResult */
export function watchKey(onInput, onResult) {
  onLookup = onResult;
  let timer = 0;
  /** @param {number} delayMs */
  const scheduleLookup = (delayMs) => {
    onInput();
    clearTimeout(timer);
    timer = setTimeout(lookUpKey, delayMs);
  };
  keyInput.addEventListener("input", () => scheduleLookup(debounceMs));
  // The value input has its own form, so that Enter in it sends a PUT.
  for (const id of ["key-form", "put-form"]) {
    getElementById(id, HTMLFormElement).addEventListener("submit", (event) => {
      scheduleLookup(0);
      void submitKeyForm(event);
    });
  }
}

/**
 * Updates the key's state. Repeats the lookup if the last one failed, or if the key's holders or the live
 * peers have changed.
 * @param {Ring} ring @param {Health} health
 */
export function refreshLookup(ring, health) {
  const previousPeers = livePeers;
  [livePeers, problems] = [ring.peers.map(({ peer }) => peer), health.problems];
  if (!keyInput.value) return;
  if (!currentLookup) return void lookUpKey();
  setChildren(lookupList, describeLookup(currentLookup));
  const { point, holders } = currentLookup;
  const view = ring.arcs.find((arc) => isInArc(point, arc));
  if (view?.holders.join() !== holders.join() || previousPeers?.join() !== livePeers.join()) void lookUpKey();
}
