// Requests each plan from the peer, and renders the result. Nothing is computed here.

import { getPlan, NoResponseError, serializeRuns } from "./api.js";
import { createBar, setBar } from "./bar.js";
import { drawDiagram } from "./diagram.js";
import { getElementById, html, setText } from "./dom.js";
import { formatCount, formatInteger, formatPercent, getErrorMessage } from "./format.js";
import { showLoads, watchWeights } from "./loads.js";
import { getPlanParams, hasSetting, setWeight, watchSettings } from "./settings.js";

const retryDelayMs = 1000;
let retryTimer = 0;

/** @param {string} label @param {number} fraction */
const createMovedRow = (label, fraction) =>
  html(
    "tr",
    {},
    html("th", { scope: "row" }, label),
    html(
      "td",
      {},
      html("div", { class: "measure" }, html("span", {}, formatPercent(fraction)), setBar(createBar(), fraction, 0, 1)),
    ),
  );

/** @param {import("./types.js").Plan} plan */
function describeBalance({ result, max_arc_load }) {
  const arcLoad = max_arc_load > 0 ? `, and ${max_arc_load.toFixed(2)}× by fraction of the ring` : "";
  const warning = result.unsettled ? " Balancing was stopped before it converged." : "";
  return `The highest load is ${result.max_over_mean.toFixed(2)}× the target share by key count${arcLoad}.${warning}`;
}

/** @param {Record<string, string>} params @param {import("./types.js").Plan} plan */
function showPlan(params, plan) {
  const result = plan.result;
  const count = result.servers.filter((load) => !load.removed).length;
  const growth = Number(params.add ?? 0) - Number(params.remove ?? 0);
  const unit = result.copies > 1 ? "copies" : "keys";
  const total = result.servers.reduce((sum, load) => sum + load.after, 0);

  drawDiagram(plan);
  setText(
    getElementById("centre-main", SVGTextElement),
    growth ? `${formatPercent(result.moved_fraction)} moved` : formatCount(count, "server"),
  );
  setText(
    getElementById("centre-sub", SVGTextElement),
    growth ? `${count - growth} → ${formatCount(count, "server")}` : formatCount(result.keys, "key"),
  );
  setText(
    getElementById("change", HTMLElement),
    growth ? `${formatInteger(result.moved)} of ${formatInteger(total)} ${unit} are on a new server.` : "Add or remove a server.",
  );
  getElementById("moved", HTMLTableSectionElement).replaceChildren(
    createMovedRow("This scheme", result.moved_fraction),
    createMovedRow("The ideal", result.ideal_fraction),
    createMovedRow("Modulo hashing", plan.modulo_moved),
  );
  setText(getElementById("balance", HTMLElement), describeBalance(plan));
  showLoads(result.servers, hasSetting("weights"));
  const args = ["$ rondo plan", ...Object.entries(params).map(([name, value]) => `--${name}=${value}`)];
  getElementById("command", HTMLElement).replaceChildren(...args.flatMap((arg) => [html("span", {}, arg), " "]));
}

const refreshPlan = serializeRuns(async () => {
  clearTimeout(retryTimer);
  const params = getPlanParams();
  const problem = getElementById("problem", HTMLElement);
  document.body.classList.add("pending");
  try {
    showPlan(params, await getPlan(params));
    setText(problem, "");
  } catch (error) {
    setText(problem, getErrorMessage(error));
    if (error instanceof NoResponseError) retryTimer = setTimeout(refreshPlan, retryDelayMs);
  }
  document.body.classList.remove("pending");
  document.body.classList.toggle("failed", problem.textContent !== "");
});

watchSettings(refreshPlan);
watchWeights((server, weight) => {
  setWeight(server, weight);
  void refreshPlan();
});
