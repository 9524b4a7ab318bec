/** DOM and formatting helpers. Strings only become text nodes, so user text can't inject markup. */

/** @import { Line } from "./types.js" */

/** @typedef {Node | string | false | 0 | null | undefined} Child */

/**
 * Returns the element with this `id`.
 * @param {string} id
 * @returns {HTMLElement}
 */
export const getById = (id) => document.getElementById(id);

/**
 * Creates an HTML element.
 * @param {string} selector A tag name with optional classes, as in "span.badge.bulk".
 * @param {object} [properties] DOM properties to assign.
 * @param {...(Child | Child[])} children Falsy children are skipped.
 * @returns {HTMLElement}
 */
export function createElement(selector, properties = {}, ...children) {
  const [tagName, ...classNames] = selector.split(".");
  const element = Object.assign(document.createElement(tagName), properties);
  element.classList.add(...classNames.filter(Boolean));
  element.append(...children.flat().filter(Boolean));
  return element;
}

/**
 * Replaces the children of `parent`.
 * @param {Element} parent
 * @param {...(Child | Child[])} children Falsy children are skipped.
 */
export function setChildren(parent, ...children) {
  parent.replaceChildren(...children.flat().filter(Boolean));
}

/**
 * Creates a horizontal stacked bar.
 * @param {...[className: string, proportion: number]} segments A NaN proportion counts as 0.
 * @returns {HTMLElement}
 */
export function createStackedBar(...segments) {
  const segmentElements = segments.map(([className, proportion]) => {
    const element = createElement(`i.${className}`);
    element.style.width = `${100 * (proportion || 0)}%`;
    return element;
  });
  return createElement("span.bar", {}, segmentElements);
}

/**
 * Formats `value` with thousands separators.
 * @param {number} value
 * @returns {string}
 */
export const formatNumber = (value) => value.toLocaleString("en");

/**
 * Formats a `proportion` from 0 to 1 as a whole percentage.
 * @param {number} proportion
 * @returns {string}
 */
export const formatPercent = (proportion) => `${Math.round(100 * proportion)}%`;

/**
 * Formats `count` with the singular or plural of `noun`, as in "1,200 lines".
 * @param {number} count
 * @param {string} noun
 * @returns {string}
 */
export const formatCount = (count, noun) =>
  `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * Returns the display name of a grammatical `relation`, such as "out of" for "pp_out_of".
 * @param {string} relation
 * @returns {string}
 */
export const formatRelation = (relation) => relation.replace("pp_", "").replaceAll("_", " ");

/**
 * Creates the two cells of a KWIC row. The node starts the second, so that nodes align.
 * @param {Line} line
 * @returns {HTMLElement[]}
 */
export function createKwicCells({ left, node, right }) {
  const separator = /^[,.;:?!)”’]/.test(right) ? "" : " ";
  return [
    createElement("span.left", {}, createElement("span", {}, left)),
    createElement("span.right", {}, createElement("b", {}, node), separator + right),
  ];
}

/**
 * Returns each distinct item of `values` with its count, most frequent first.
 * @template T
 * @param {T[]} values
 * @returns {[value: T, count: number][]}
 */
export function countValues(values) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort(([, countA], [, countB]) => countB - countA);
}
