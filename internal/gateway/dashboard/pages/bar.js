// A bar with a marker at the target share.

import { html, setCssVariable } from "./dom.js";

export const createBar = () => html("span", { class: "bar", "aria-hidden": "true" });

/** @param {HTMLElement} bar @param {number} value @param {number} share @param {number} maxValue the value that fills it */
export function setBar(bar, value, share, maxValue) {
  setCssVariable(bar, "value", maxValue > 0 ? value / maxValue : 0);
  setCssVariable(bar, "share", maxValue > 0 ? share / maxValue : 0);
  bar.classList.toggle("unmarked", !(share > 0));
  return bar;
}
