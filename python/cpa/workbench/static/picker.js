/** A dialog that filters a list of choices as the user types. */

/** @import { Choice } from "./types.js" */

import { openDialog } from "./dialog.js";
import { createElement, setChildren } from "./dom.js";

const MAX_RENDERED_CHOICES = 200;

/**
 * Opens a picker of `choices`.
 * @template {Choice} C
 * @param {string} title
 * @param {C[]} choices
 * @param {object} options
 * @param {((text: string) => C) | false} [options.createCustomChoice] Makes an extra choice from
 *   typed text that equals no choice's name.
 * @param {string} [options.placeholder]
 * @param {string | null} [options.initialName] The choice that is highlighted first.
 * @param {string} [options.hint] Shown in the footer.
 * @param {(choice: C) => unknown} onChoose If it fails, the picker stays open and shows the error.
 */
export function openPicker(title, choices, options, onChoose) {
  const { createCustomChoice, placeholder = "", initialName, hint } = options;
  const input = createElement("input", {
    placeholder,
    ariaLabel: title,
    autocomplete: "off",
    spellcheck: false,
  });
  const listbox = createElement("ul.choices", { role: "listbox" });
  const initialIndex = choices.findIndex(({ name }) => name === initialName);
  let matches = choices;
  let activeIndex = Math.max(0, initialIndex);

  const onSubmit = () => {
    const choice = matches[activeIndex];
    if (choice) return onChoose(choice);
    throw new Error(createCustomChoice ? "Type something first." : "Nothing matches that.");
  };
  const createOption = (choice, isActive) =>
    createElement(
      "li",
      {
        role: "option",
        ariaSelected: isActive,
        onclick: () => runAndClose(() => onChoose(choice)),
      },
      createElement("b", {}, choice.name),
      createElement("span", {}, choice.note),
      choice.extraElement,
    );
  const renderMatches = () => {
    const startIndex = Math.max(0, activeIndex - MAX_RENDERED_CHOICES / 2);
    const optionElements = matches
      .slice(startIndex, startIndex + MAX_RENDERED_CHOICES)
      .map((choice, offset) => createOption(choice, startIndex + offset === activeIndex));
    setChildren(listbox, optionElements);
    listbox.children[activeIndex - startIndex]?.scrollIntoView({ block: "nearest" });
  };
  input.oninput = () => {
    matches = findMatches(choices, input.value.trim(), createCustomChoice);
    activeIndex = 0;
    renderMatches();
  };
  input.onkeydown = (event) => {
    const offset = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!offset || !matches.length) return;
    event.preventDefault();
    activeIndex = (activeIndex + offset + matches.length) % matches.length;
    renderMatches();
  };
  const { runAndClose } = openDialog(
    { className: "picker", title, hint, submitText: "Choose", onSubmit },
    input,
    listbox,
  );
  renderMatches();
}

/** Ranks exact matches, then the custom choice and prefix matches, then substring matches. */
function findMatches(choices, text, createCustomChoice) {
  const query = text.toLowerCase();
  const getMatchRank = ({ name, note }) => {
    const lowerName = name.toLowerCase();
    const matchTests = [
      lowerName === query,
      lowerName.startsWith(query),
      `${lowerName} ${note ?? ""}`.toLowerCase().includes(query),
    ];
    return matchTests.indexOf(true);
  };
  const [exactMatches, prefixMatches, substringMatches] = [0, 1, 2].map((rank) =>
    choices.filter((choice) => getMatchRank(choice) === rank),
  );
  const hasCustomChoice = createCustomChoice && text && !exactMatches.length;
  const customChoices = hasCustomChoice ? [createCustomChoice(text)] : [];
  const customAndPrefixMatches = customChoices[0]?.isFallback
    ? [...prefixMatches, ...customChoices]
    : [...customChoices, ...prefixMatches];
  return [...exactMatches, ...customAndPrefixMatches, ...substringMatches];
}
