// The playground's controls, and the rondo plan parameters that they specify.

import { getElementById, setText } from "./dom.js";
import { formatInteger } from "./format.js";

const keyCounts = [10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000, 50_000, 100_000];

/** @typedef {{rule: string, settings: string[], fixedHash?: string}} Scheme */
/** @type {Record<string, Scheme>} */
const schemes = {
  ring: {
    rule: "Servers and keys are hashed onto one ring. A key belongs to the first server clockwise.",
    settings: ["vnodes", "copies", "weights"],
  },
  bounded: {
    rule: "A key belongs to the first server clockwise with free capacity: its share times the load bound, rounded up.",
    settings: ["vnodes", "max-load", "weights"],
  },
  rondo: {
    rule: "A key belongs to the first server clockwise. Servers choose positions to balance their fractions of the ring, not their key counts.",
    settings: ["vnodes", "copies", "max-load", "weights"],
    fixedHash: "sha1",
  },
  modulo: {
    rule: "A key belongs to server number hash mod N. There is no ring, so most keys move when N changes.",
    settings: [],
  },
  ketama: {
    rule: "The hash ring of libketama, with 160 points a server on average. A key belongs to the first server clockwise.",
    settings: ["copies", "weights"],
    fixedHash: "md5",
  },
  libmemcached: {
    rule: "Ketama as libmemcached's weighted mode computes it. A key belongs to the first server clockwise.",
    settings: ["weights"],
    fixedHash: "md5",
  },
};

const form = getElementById("settings", HTMLFormElement);
const scheme = getElementById("scheme", HTMLSelectElement);
const servers = getElementById("servers", HTMLInputElement);
const keys = getElementById("keys", HTMLInputElement);
const [add, remove] = [getElementById("add", HTMLButtonElement), getElementById("remove", HTMLButtonElement)];
const hash = getElementById("hash", HTMLSelectElement);
const optional = ["vnodes", "copies", "max-load"].map((id) => getElementById(id, HTMLInputElement));

/** The servers before the change. The slider has their number after it. @type {number[]} */
let weights = [];
let shuffleCount = 0;
/** The user's choice, which the hash control does not show under a scheme with a fixed hash. */
let selectedHash = "";
let dragging = false;

/** @param {string} setting */
export const hasSetting = (setting) => schemes[scheme.value]?.settings.includes(setting) ?? false;

/** Makes count servers the baseline for the next change. @param {number} count */
function setBaseline(count) {
  weights = Array.from({ length: count }, (_, i) => weights[i] ?? 1);
}

/** @param {number} server @param {number} weight */
export function setWeight(server, weight) {
  setBaseline(servers.valueAsNumber);
  weights[server] = weight;
}

/** @returns {Record<string, string>} the flags of rondo plan */
export function getPlanParams() {
  const weighted = hasSetting("weights") && weights.some((weight) => weight !== 1);
  const growth = servers.valueAsNumber - weights.length;
  return {
    scheme: scheme.value,
    hash: hash.value,
    servers: weighted ? weights.map((weight, i) => `server-${i}=${weight}`).join() : String(weights.length),
    ...Object.fromEntries(optional.filter(({ id }) => hasSetting(id)).map(({ id, value }) => [id, value])),
    keys: String(keyCounts[keys.valueAsNumber]),
    ...(growth !== 0 && { [growth > 0 ? "add" : "remove"]: String(Math.abs(growth)) }),
    ...(shuffleCount > 0 && { "key-prefix": `${shuffleCount}:` }),
  };
}

function showSettings() {
  // Discrete keys can be balanced exactly, but arcs cannot.
  getElementById("max-load", HTMLInputElement).min = scheme.value === "rondo" ? "1.05" : "1";
  const fixedHash = schemes[scheme.value]?.fixedHash;
  if (!hash.disabled) selectedHash = hash.value;
  hash.value = fixedHash ?? selectedHash;
  hash.disabled = fixedHash !== undefined;
  for (const control of optional) control.disabled = !hasSetting(control.id);
  for (const slider of form.querySelectorAll("input")) {
    const text =
      slider === keys
        ? formatInteger(keyCounts[keys.valueAsNumber] ?? 0)
        : slider.id === "max-load"
          ? `${slider.valueAsNumber.toFixed(2)}×`
          : slider.value;
    slider.ariaValueText = text;
    setText(getElementById(`${slider.id}-shown`, HTMLOutputElement), slider.disabled ? "" : text);
  }
  add.disabled = servers.value === servers.max;
  remove.disabled = servers.value === servers.min;
  setText(getElementById("rule", HTMLElement), schemes[scheme.value]?.rule ?? "");
}

function resetSettings() {
  form.reset();
  [weights, shuffleCount, selectedHash] = [[], 0, hash.value];
  setBaseline(servers.valueAsNumber);
}

/** @param {() => void} onChange is called now, and whenever the parameters change */
export function watchSettings(onChange) {
  let count = 0;
  /** @param {() => void} change */
  const createListener = (change) => () => {
    change();
    count = servers.valueAsNumber;
    showSettings();
    onChange();
  };
  /** @param {number} delta */
  const changeServerCount = (delta) => {
    setBaseline(count);
    servers.valueAsNumber = count + delta;
  };
  // A whole drag of the slider is one change.
  servers.addEventListener("input", () => {
    if (!dragging) setBaseline(count);
    dragging = true;
  });
  servers.addEventListener("change", () => {
    dragging = false;
  });
  form.addEventListener(
    "input",
    createListener(() => {}),
  );
  add.addEventListener(
    "click",
    createListener(() => changeServerCount(+1)),
  );
  remove.addEventListener(
    "click",
    createListener(() => changeServerCount(-1)),
  );
  getElementById("shuffle", HTMLButtonElement).addEventListener(
    "click",
    createListener(() => shuffleCount++),
  );
  getElementById("reset-settings", HTMLButtonElement).addEventListener("click", createListener(resetSettings));
  createListener(resetSettings)();
}
