/** Badges for labels and suggestions, and the colours and notation of patterns. */

/** @import { Line } from "./types.js" */

import { createElement } from "./dom.js";
import { findPattern, getPatternName, RESERVED_LABELS } from "./store.js";

const LABEL_METHOD_TOOLTIPS = {
  file: "From your file",
  key: "You gave this label",
  accepted: "You accepted this suggestion",
  bulk: "Given to several lines at once",
};
/** The golden angle, which keeps consecutive hues far apart. */
const HUE_STEP_DEGREES = 137.5;
const FIRST_HUE_DEGREES = 245;

/**
 * Gives `element` the hue of the pattern `patternName`, or a neutral style if there is none.
 * @param {HTMLElement} element
 * @param {string} patternName
 * @returns {HTMLElement} The same element.
 */
export function applyPatternColour(element, patternName) {
  const pattern = findPattern(patternName);
  if (pattern) {
    const hue = (FIRST_HUE_DEGREES + HUE_STEP_DEGREES * pattern.colourIndex) % 360;
    element.style.setProperty("--hue", hue);
  } else {
    element.classList.add("plain");
  }
  return element;
}

/**
 * Creates the solid badge that shows the label of `line`.
 * @param {Line} line A labelled line.
 * @returns {HTMLElement}
 */
export function createLabelBadge(line) {
  const text = line.label + (line.exploitationCode ? `.${line.exploitationCode}` : "");
  const title = `${text}: ${LABEL_METHOD_TOOLTIPS[line.labelMethod]}`;
  const badge = createElement("span.badge.label", { title }, text);
  if (line.labelMethod === "bulk") badge.classList.add("bulk");
  if (line.isUnsaved) badge.classList.add("unsaved");
  return applyPatternColour(badge, getPatternName(line));
}

/**
 * Creates the dashed badge that shows `patternName` as a suggestion.
 * @param {string} patternName
 * @returns {HTMLElement}
 */
export function createSuggestionBadge(patternName) {
  const title = `cpa suggests ${patternName}`;
  const badge = createElement("span.badge.suggestion", { title }, `${patternName}?`);
  return applyPatternColour(badge, patternName);
}

/**
 * Creates the highlighted notation of the pattern `patternName`. For a reserved label, returns
 * its description.
 * @param {string} patternName
 * @returns {(HTMLElement | string | undefined)[]}
 */
export function createNotationNodes(patternName) {
  const pattern = findPattern(patternName);
  if (!pattern) return [RESERVED_LABELS[patternName]];
  return pattern.parts.map(([className, text]) => createElement(`span.${className}`, {}, text));
}
