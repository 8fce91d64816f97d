// The playground's chart of each server's load, with an input for its weight.

import { createBar, setBar } from "./bar.js";
import { getColorAt } from "./colors.js";
import { getElementById, html, reorderChildren, setCssVariable, setText } from "./dom.js";
import { formatInteger } from "./format.js";

const [minWeight, maxWeight] = [0.25, 10];

/** @param {number} server */
function createRow(server) {
  const [name, keys, bar, change] = [html("th", { scope: "row", class: "swatch" }), html("span"), createBar(), html("td")];
  const weight = html("input", {
    type: "number",
    min: minWeight,
    max: maxWeight,
    step: 0.25,
    required: "",
    "data-server": server,
  });
  const element = html(
    "tr",
    {},
    name,
    html("td", {}, weight),
    html("td", {}, html("div", { class: "measure" }, keys, bar)),
    change,
  );
  return { element: setCssVariable(element, "color", getColorAt(server)), name, weight, keys, bar, change, appliedWeight: 1 };
}

const body = getElementById("loads", HTMLTableSectionElement);
/** @type {ReturnType<typeof createRow>[]} */
const rows = [];

/** @param {import("./types.js").Load[]} loads @param {boolean} weighted */
export function showLoads(loads, weighted) {
  const shares = loads.map((load) => (load.over_mean > 0 ? load.after / load.over_mean : 0));
  const maxValue = Math.max(...loads.map((load) => load.after), 1.25 * Math.max(...shares));
  const shown = loads.map((load, i) => {
    const row = rows[i] ?? createRow(i);
    const change = load.after - load.before;
    rows[i] = row;
    row.element.classList.toggle("removed", Boolean(load.removed));
    row.weight.disabled = !weighted || Boolean(load.removed);
    row.weight.ariaLabel = `Weight of ${load.name}`;
    row.appliedWeight = load.weight;
    if (row.weight !== document.activeElement) row.weight.valueAsNumber = load.weight;
    setText(row.name, load.name);
    setText(row.keys, formatInteger(load.after));
    setText(row.change, change === 0 ? "" : `${change > 0 ? "+" : "−"}${formatInteger(Math.abs(change))}`);
    setBar(row.bar, load.after, shares[i] ?? 0, maxValue);
    return row.element;
  });
  reorderChildren(body, shown);
  showWeightProblem();
}

/** An empty or non-numeric input has the value NaN. @param {HTMLInputElement} input */
const isValidWeight = ({ valueAsNumber }) => valueAsNumber >= minWeight && valueAsNumber <= maxWeight;

function showWeightProblem() {
  for (const { weight } of rows) weight.ariaInvalid = String(!isValidWeight(weight));
  const messages = rows
    .filter(({ element, weight }) => element.isConnected && !isValidWeight(weight))
    .map(
      ({ name, appliedWeight }) =>
        `The weight of ${name.textContent} must be from ${minWeight} to ${maxWeight}. The results are for weight ${appliedWeight}.`,
    );
  setText(getElementById("weight-problem", HTMLElement), messages.join(" "));
}

/** @param {(server: number, weight: number) => void} onWeight */
export function watchWeights(onWeight) {
  body.addEventListener("input", ({ target }) => {
    showWeightProblem();
    if (target instanceof HTMLInputElement && isValidWeight(target))
      onWeight(Number(target.dataset.server), target.valueAsNumber);
  });
}
