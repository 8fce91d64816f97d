// Builds elements. A string always becomes text, never markup.

/** @typedef {Node | string} Child */
/** @typedef {Record<string, string | number>} Attributes */

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 */
export function getElementById(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return element;
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return populateElement(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Sets a CSS variable. The page's policy forbids style attributes.
 * @template {ElementCSSInlineStyle} T
 * @param {T} element
 * @param {string} name
 * @param {string | number} value
 */
export function setCssVariable(element, name, value) {
  element.style.setProperty(`--${name}`, String(value));
  return element;
}

/**
 * Skips unchanged text, to preserve the selection and avoid screen reader announcements.
 * @param {Node} node
 * @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * Replaces only the descendants that differ, for the same reasons as setText and to preserve the focus.
 * @param {Element} parent
 * @param {Node[]} children
 */
export function setChildren(parent, children) {
  preserveFocus(parent, () => patchChildren(parent, children));
}

/** @param {Node} parent @param {Node[]} children */
function patchChildren(parent, children) {
  const oldChildren = [...parent.childNodes];
  for (const [i, child] of children.entries()) {
    const oldChild = oldChildren[i];
    if (!oldChild) parent.appendChild(child);
    else if (oldChild.isEqualNode(child)) continue;
    else if (oldChild.cloneNode().isEqualNode(child.cloneNode())) patchChildren(oldChild, [...child.childNodes]);
    else oldChild.replaceWith(child);
  }
  for (const oldChild of oldChildren.slice(children.length)) oldChild.remove();
}

/**
 * Runs update. If that moves or replaces the focused element, focuses it again, or else the nearest button
 * of the same peer.
 * @param {Element} parent
 * @param {() => void} update
 */
function preserveFocus(parent, update) {
  const focused = document.activeElement;
  if (!(focused instanceof HTMLElement && parent.contains(focused))) return update();
  const scopes = [focused.parentElement, parent];
  update();
  if (document.activeElement === focused) return;
  const selector = `button[data-peer="${CSS.escape(focused.dataset.peer ?? "")}"]`;
  const target = [focused, ...scopes.map((scope) => scope?.querySelector(selector))].find((element) => element?.isConnected);
  if (target instanceof HTMLElement) target.focus({ preventScroll: true });
}

/**
 * Sets parent's children to reused elements, without moving those already at the right index.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function reorderChildren(parent, children) {
  const kept = new Set(children);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  preserveFocus(parent, () => {
    for (const [i, child] of children.entries()) {
      if (parent.children[i] !== child) parent.insertBefore(child, parent.children[i] ?? null);
    }
  });
}

/** One click selects all of the text. @param {string} text */
export const createCopyable = (text) => html("code", { class: "copyable" }, text);

/**
 * @param {[term: string, ...description: Child[]][]} entries
 * @returns {Element[]} the children of a description list
 */
export function createDescriptionList(entries) {
  return entries.flatMap(([term, ...description]) => [html("dt", {}, term), html("dd", {}, ...description)]);
}
