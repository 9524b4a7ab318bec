/** The pattern editor: a pattern's fields, beside the slot fillers of its lines. */

/** @import { DialogOptions } from "./dialog.js" */
/** @import { Line, Pattern, PatternFields } from "./types.js" */

import { wrapWithTypeCompletion } from "./completion.js";
import { executeCommand, executeQuery } from "./connection.js";
import { openDialog } from "./dialog.js";
import {
  createElement,
  createKwicCells,
  formatCount,
  formatNumber,
  formatPercent,
  formatRelation,
  setChildren,
} from "./dom.js";
import { createPattern } from "./labelling.js";
import { showNotice } from "./messages.js";
import { getPatternLines, store } from "./store.js";
import { getTargetLines, rebuildView, view } from "./view.js";

const MAX_EXAMPLES = 5;

/** Opens the editor for a new pattern, which will label the selection or the current line. */
export function openNewPatternDialog() {
  const lines = getTargetLines();
  const title = lines.length
    ? `A new pattern, for ${formatCount(lines.length, "line")}`
    : "A new pattern";
  openEditor({ title, submitText: "Create" }, {}, lines, (fields) => createPattern(fields, lines));
}

/**
 * Opens the editor to rename, rewrite or delete `pattern`.
 * @param {Pattern} pattern
 */
export function openEditPatternDialog(pattern) {
  const oldName = pattern.pattern;
  const deletePattern = async () => {
    const { title } = await executeCommand({ kind: "delete", pattern: oldName });
    showNotice(title);
  };
  const savePattern = async (fields) => {
    const wasFiltered = view.patternFilter === oldName;
    const newName = fields.name || oldName;
    await executeCommand({ kind: "describe", pattern: oldName, ...fields, name: newName });
    if (wasFiltered && newName !== oldName) rebuildView({ patternFilter: newName });
  };
  const isDraft = pattern.drafted_notation || pattern.drafted_implicature;
  const dialogOptions = {
    title: `Pattern ${oldName}`,
    submitText: isDraft ? "Approve" : "Save",
    extraButtons: [["Delete the pattern", deletePattern]],
  };
  openEditor(dialogOptions, pattern, getPatternLines(oldName), savePattern);
}

/**
 * @param {Omit<DialogOptions, "className">} dialogOptions
 * @param {Partial<Pattern>} pattern
 * @param {Line[]} lines
 * @param {(fields: PatternFields) => Promise<void>} onSave
 */
function openEditor(dialogOptions, pattern, lines, onSave) {
  const createInput = (name, value, placeholder) =>
    createElement("input", {
      name,
      value: value ?? "",
      placeholder,
      autocomplete: "off",
      spellcheck: name === "implicature",
    });
  const inputs = {
    name: createInput("name", pattern.pattern, "The next number"),
    notation: createInput(
      "notation",
      pattern.notation,
      `[[Human]] ${store.verb} …  Type [[ for semantic types`,
    ),
    implicature: createInput("implicature", pattern.implicature, "What it means"),
  };
  inputs.notation.autofocus = true;
  const createField = (caption, control) =>
    createElement("label", {}, createElement("span", {}, caption), control);
  const draftPane = createElement("div.proposal");
  const slotsPane = createElement("div.slots");
  const exampleRows = lines
    .toSorted((a, b) => b.fitScore - a.fitScore)
    .slice(0, MAX_EXAMPLES)
    .map((line) => createElement("div.kwic", {}, createKwicCells(line)));
  const onSubmit = () => {
    const entries = Object.entries(inputs).map(([name, input]) => [name, input.value.trim()]);
    return onSave(Object.fromEntries(entries));
  };
  const { dialog } = openDialog(
    {
      className: "editor",
      hint: "Click a word or a type to put it in.",
      onSubmit,
      ...dialogOptions,
    },
    createField("Label", inputs.name),
    createField("Notation", wrapWithTypeCompletion(inputs.notation)),
    createField("Implicature", wrapWithTypeCompletion(inputs.implicature)),
    draftPane,
    slotsPane,
    createElement("div.examples", {}, exampleRows),
  );
  inputs.notation.setSelectionRange(inputs.notation.value.length, inputs.notation.value.length);
  let activeInput = inputs.notation;
  for (const input of [inputs.notation, inputs.implicature]) {
    input.addEventListener("focus", () => {
      activeInput = input;
    });
  }
  const insertText = (text) => {
    activeInput.setRangeText(text, activeInput.selectionStart, activeInput.selectionEnd, "end");
    activeInput.focus();
  };
  if (lines.length) {
    const editor = { dialog, inputs, draftPane, slotsPane, insertText };
    const lineIds = lines.map(({ id }) => id);
    loadFillersAndDraft(editor, lineIds).catch((error) => setChildren(draftPane, error.message));
  }
}

/** The fillers render first, because their semantic types and the draft wait for the encoder. */
async function loadFillersAndDraft({ dialog, inputs, draftPane, slotsPane, insertText }, lineIds) {
  const canDraft = !store.config.no_starter;
  if (canDraft) setChildren(draftPane, "Reading its lines…");
  const slots = await executeQuery({ kind: "fillers", lines: lineIds });
  const createChip = (className, text, count, notation) =>
    createElement(
      `button.chip.${className}`,
      { type: "button", tabIndex: -1, onclick: () => insertText(notation) },
      text,
      createElement("small", {}, formatNumber(count)),
    );
  const renderSlots = (typesByRelation) => {
    const createSlotCells = ({ relation, lines: lineCount, words }) => {
      const types = typesByRelation[relation] ?? [];
      const typeChips = types.map(([name, count]) =>
        createChip("type", name, count, `[[${name}]]`),
      );
      const wordChips = words.map(([word, count]) => createChip("set", word, count, `{${word}}`));
      const percentage = createElement("small", {}, formatPercent(lineCount / lineIds.length));
      return [
        createElement("span", {}, formatRelation(relation), percentage),
        createElement("div", {}, typeChips, wordChips),
      ];
    };
    setChildren(slotsPane, slots.flatMap(createSlotCells));
  };
  renderSlots({});
  if (!canDraft) return;
  const draft = await executeQuery({ kind: "description", lines: lineIds });
  renderSlots(draft.types);
  const applyDraft = () => {
    inputs.notation.value = draft.notation ?? "";
    inputs.implicature.value ||= draft.implicature ?? "";
    inputs.notation.focus();
  };
  dialog.addEventListener("keydown", (event) => {
    if (!(event.key === "d" && (event.ctrlKey || event.metaKey))) return;
    event.preventDefault();
    applyDraft();
  });
  const implicatureElement = draft.implicature && createElement("i", {}, draft.implicature);
  setChildren(
    draftPane,
    createElement("span", {}, "cpa's draft"),
    createElement("span", {}, draft.notation, implicatureElement),
    createElement(
      "button",
      { type: "button", onclick: applyDraft },
      "Use it",
      createElement("kbd", {}, "Ctrl D"),
    ),
  );
}
