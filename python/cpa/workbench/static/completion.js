/** Autocompletion of semantic types within double brackets. */

import { createElement, setChildren } from "./dom.js";
import { store } from "./store.js";

const MAX_COMPLETIONS = 6;
/** Captures a partly typed name that follows "[[", or a "|" within the brackets. */
const TYPE_PREFIX_REGEX = /\[\[(?:[^[\]]*\| *)?([A-Za-z_]*)$/;

/** Returns the names from below the ontology's root down to the type itself. */
function getTypePath(typeIndex) {
  const [name, parentIndex] = store.config.types[typeIndex];
  return parentIndex < 0 ? [] : [...getTypePath(parentIndex), name];
}

/** Ranks an exact match, then name prefixes, then word prefixes. General types break ties. */
function findCompletions(prefix) {
  const query = prefix.toLowerCase();
  const candidates = store.config.types.map(([name], typeIndex) => {
    const lowerName = name.toLowerCase();
    const matchTests = [
      lowerName === query,
      lowerName.startsWith(query),
      lowerName.includes(`_${query}`),
    ];
    const ancestors = getTypePath(typeIndex).slice(0, -1);
    return { name, ancestors, matchRank: matchTests.indexOf(true) };
  });
  const matches = candidates.filter(({ matchRank }) => matchRank >= 0);
  const getSortKey = ({ name, ancestors, matchRank }) =>
    100 * matchRank + 10 * name.includes("_") + ancestors.length;
  matches.sort((a, b) => getSortKey(a) - getSortKey(b));
  return matches.slice(0, MAX_COMPLETIONS);
}

/**
 * Adds autocompletion of semantic types to `input`.
 * @param {HTMLInputElement} input
 * @returns {HTMLElement} A wrapper that contains `input` and the list of completions.
 */
export function wrapWithTypeCompletion(input) {
  const listbox = createElement("ul.choices.completions", { role: "listbox" });
  let completions = [];
  let activeIndex = 0;
  let prefix = "";

  const createOption = ({ name, ancestors }, index) => {
    const onmousedown = (event) => {
      event.preventDefault();
      insertCompletion(name);
    };
    return createElement(
      "li",
      { role: "option", ariaSelected: index === activeIndex, onmousedown },
      createElement("b", {}, name),
      createElement("span", {}, ancestors.slice(-2).join(" › ")),
    );
  };
  const renderCompletions = () => setChildren(listbox, completions.map(createOption));
  const closeCompletions = () => {
    completions = [];
    renderCompletions();
  };
  const insertCompletion = (name) => {
    const caretIndex = input.selectionStart;
    const textAfterCaret = input.value.slice(caretIndex);
    const closingBrackets = /^[^[]*\]\]/.test(textAfterCaret) ? "" : "]]";
    const nameStart = caretIndex - prefix.length;
    const nameEnd = caretIndex + textAfterCaret.match(/^[A-Za-z_]*/)[0].length;
    input.setRangeText(name + closingBrackets, nameStart, nameEnd, "end");
    closeCompletions();
  };
  input.addEventListener("input", () => {
    prefix = input.value.slice(0, input.selectionStart).match(TYPE_PREFIX_REGEX)?.[1];
    completions = prefix === undefined ? [] : findCompletions(prefix);
    activeIndex = 0;
    renderCompletions();
  });
  input.addEventListener("blur", closeCompletions);
  input.addEventListener("keydown", (event) => {
    if (!completions.length) return;
    const offset = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (offset) activeIndex = (activeIndex + offset + completions.length) % completions.length;
    else if (["Tab", "Enter"].includes(event.key)) insertCompletion(completions[activeIndex].name);
    else if (event.key === "Escape") closeCompletions();
    else if (/^(Arrow|Home|End)/.test(event.key)) return closeCompletions();
    else return;
    event.preventDefault();
    renderCompletions();
  });
  return createElement("span.completing", {}, input, listbox);
}
