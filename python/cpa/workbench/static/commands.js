/** The table of UI commands, which defines the key bindings, the buttons and the help dialog. */

/** @import { UiCommand } from "./types.js" */

import { connection, executeCommand } from "./connection.js";
import { toggleContextPane } from "./detail.js";
import { getById } from "./dom.js";
import { openEditPatternDialog, openNewPatternDialog } from "./editor.js";
import { LINE_CATEGORIES, SORT_ORDERS } from "./filters.js";
import {
  acceptSuggestions,
  clearLabels,
  labelLines,
  openLabelPicker,
  removeLines,
  toggleExploitation,
  undoOrRedo,
} from "./labelling.js";
import { dismissError } from "./messages.js";
import { openPicker } from "./picker.js";
import { openEntryPreview, openExportPicker } from "./publish.js";
import { cyclePatternFilter, movePattern, openMergePicker, renumberPatterns } from "./shaping.js";
import { openSplitDialog } from "./split.js";
import { store } from "./store.js";
import { getVisibleRowCount } from "./table.js";
import { openVerbPicker, sampleMoreLines, showSimilarLines } from "./verbs.js";
import {
  getCurrentLine,
  getCurrentPattern,
  moveCursor,
  rebuildView,
  setSelection,
  toggleLineSelection,
  view,
} from "./view.js";

const hasVerb = () => store.verb !== null;

/** @returns {UiCommand} */
const createCursorCommand = (keys, description, getTargetIndex) => ({
  keys,
  description,
  allowsRepeat: true,
  isLocal: true,
  run: (event) => moveCursor(getTargetIndex(), event.shiftKey),
});

/** Returns the `isEnabled` and `run` of a command that calls `handler` with the current pattern. */
const bindToCurrentPattern = (handler) => ({
  isEnabled: getCurrentPattern,
  run: () => handler(getCurrentPattern()),
});

const bindPatternMove = (offset) =>
  bindToCurrentPattern((pattern) => movePattern(pattern, store.patterns.indexOf(pattern) + offset));

function handleEscape() {
  if (!connection.isDisconnected && dismissError()) return;
  const isFiltered = view.filterText || view.patternFilter !== null || view.category !== "All";
  if (view.selectedIds.size) setSelection([]);
  else if (isFiltered) rebuildView({ filterText: "", patternFilter: null, category: "All" });
}

function openSortOrderPicker() {
  const choices = Object.keys(SORT_ORDERS).map((name) => ({ name }));
  const onChoose = ({ name }) => rebuildView({ sortOrder: name });
  openPicker("Sort by", choices, { initialName: view.sortOrder }, onChoose);
}

function cycleCategory() {
  const categories = Object.keys(LINE_CATEGORIES);
  const nextIndex = (categories.indexOf(view.category) + 1) % categories.length;
  rebuildView({ category: categories[nextIndex] });
}

function toggleTheme() {
  const { style } = document.documentElement;
  const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || systemTheme) === "dark" ? "light" : "dark";
}

/**
 * The UI commands, by help section and then by name. `data-commands` in `index.html` and the
 * buttons' ids use these names.
 * @type {Record<string, Record<string, UiCommand>>}
 */
// biome-ignore format: one command per line is easier to scan
export const COMMAND_GROUPS = {
  Label: {
    labelByKey: { keys: ["1…9", "0", "⇧A…"], description: "Give the pattern that has this key" },
    accept: { keys: ["Enter"], buttonText: "Accept", description: "Accept the suggestion", isEnabled: getCurrentLine, run: acceptSuggestions },
    labelAsX: { keys: ["x"], description: "Not this verb", run: () => labelLines("x") },
    labelAsU: { keys: ["u"], description: "Fits no pattern", run: () => labelLines("u") },
    exploit: { keys: ["e"], buttonText: "Exploitation", description: "An exploitation, or normal again", isEnabled: getCurrentLine, run: toggleExploitation },
    labelByName: { keys: ["l"], description: "Type a label, such as 12 or 1.f", isEnabled: getCurrentLine, run: openLabelPicker },
    clearLabels: { keys: ["Backspace", "Delete"], description: "Take the label away", run: clearLabels },
    removeLines: { keys: ["Ctrl Backspace", "Ctrl Delete"], description: "Remove the line from the project", isEnabled: getCurrentLine, buffersKeys: true, run: removeLines },
    undo: { keys: ["z", "Ctrl z"], buttonText: "Undo", description: "Undo", isEnabled: () => store.parts.labels?.undo || store.pendingCommands.length, buffersKeys: true, run: () => undoOrRedo("undo") },
    redo: { keys: ["y", "Ctrl y", "Ctrl Z"], buttonText: "Redo", description: "Redo", isEnabled: () => store.parts.labels?.redo || store.pendingCommands.length, buffersKeys: true, run: () => undoOrRedo("redo") },
  },
  "Move and select": {
    nextLine: createCursorCommand(["ArrowDown", "j"], "Next line. Shift and an arrow select", () => view.cursorIndex + 1),
    previousLine: createCursorCommand(["ArrowUp", "k"], "Line before", () => view.cursorIndex - 1),
    pageDown: createCursorCommand(["PageDown"], "Next screenful", () => view.cursorIndex + getVisibleRowCount()),
    pageUp: createCursorCommand(["PageUp"], "Screenful before", () => view.cursorIndex - getVisibleRowCount()),
    firstLine: createCursorCommand(["Home"], "First line", () => 0),
    lastLine: createCursorCommand(["End"], "Last line", () => view.rows.length),
    toggleSelection: { keys: [" "], description: "Select this line too", isLocal: true, run: toggleLineSelection },
    selectAll: { keys: ["Ctrl a"], description: "Select all that are shown", isLocal: true, run: () => setSelection(view.rows) },
    escape: { keys: ["Escape"], description: "Drop the selection, then the filters", isLocal: true, run: handleEscape },
  },
  Look: {
    context: { keys: ["c"], buttonText: "Context", description: "The wider context", isEnabled: getCurrentLine, run: toggleContextPane },
    focusFilter: { keys: ["/"], description: "Filter by a word, a collocate or a figure", isLocal: true, run: () => getById("filter").select() },
    nextCategory: { keys: ["f"], description: "All, unlabelled, in bulk, suspect, no fit", isLocal: true, run: cycleCategory },
    nextPattern: { keys: ["ArrowRight"], description: "Only the next pattern's lines", isLocal: true, run: () => cyclePatternFilter(1) },
    previousPattern: { keys: ["ArrowLeft"], description: "Only those of the one before", isLocal: true, run: () => cyclePatternFilter(-1) },
    order: { keys: ["o"], buttonText: "Order", description: "Choose the order", isLocal: true, run: openSortOrderPicker },
    resort: { keys: ["g"], buttonText: "Sort again", description: "Sort again, and go to the top", isLocal: true, run: () => rebuildView() },
    alike: { keys: ["a"], buttonText: "More like this", description: "Lines like this one", isEnabled: getCurrentLine, run: showSimilarLines },
    draw: { keys: ["d"], buttonText: "Draw more", description: "Draw more lines from the corpus", isAvailable: () => store.config.has_corpus, isEnabled: hasVerb, run: sampleMoreLines },
  },
  Patterns: {
    create: { keys: ["n"], buttonText: "New", description: "A new pattern, for this line", isEnabled: hasVerb, run: openNewPatternDialog },
    edit: { keys: ["r"], buttonText: "Edit", description: "Rename, rewrite or delete this line's pattern", ...bindToCurrentPattern(openEditPatternDialog) },
    split: { keys: ["s"], buttonText: "Split", description: "Split it in two", buffersKeys: true, ...bindToCurrentPattern(openSplitDialog) },
    merge: { keys: ["m"], buttonText: "Merge", description: "Merge it into another", ...bindToCurrentPattern(openMergePicker) },
    movePatternUp: { keys: ["Alt ArrowUp"], description: "Move it up", buffersKeys: true, ...bindPatternMove(-1) },
    movePatternDown: { keys: ["Alt ArrowDown"], description: "Move it down", buffersKeys: true, ...bindPatternMove(1) },
    renumber: { keys: ["#"], buttonText: "Number in order", description: "Number the patterns in their order", isEnabled: () => store.patterns.length, buffersKeys: true, run: renumberPatterns },
    draft: { keys: ["*"], buttonText: "Draft the rest", description: "Draft patterns for the unlabelled lines", isAvailable: () => !store.config.no_starter, isEnabled: hasVerb, run: () => executeCommand({ kind: "draft" }) },
  },
  Project: {
    verb: { keys: ["v"], buttonText: "Verbs", description: "Open or add a verb", run: openVerbPicker },
    preview: { keys: ["p"], buttonText: "Entry", description: "Preview the entry", isEnabled: hasVerb, run: openEntryPreview },
    export: { keys: ["w"], buttonText: "Export", description: "Export the entry, lines or model", isEnabled: hasVerb, run: openExportPicker },
    toggleTheme: { keys: ["t"], description: "Light or dark", isLocal: true, run: toggleTheme },
  },
};
