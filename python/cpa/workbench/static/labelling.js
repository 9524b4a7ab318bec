/** Commands on the target lines: the selection, or else the current line. */

/** @import { Choice, LabelMethod, Line, PatternFields } from "./types.js" */

import { executeCommand, showCommandError } from "./connection.js";
import { showNotice } from "./messages.js";
import { openPicker } from "./picker.js";
import { addChangeListener, findPattern, getPatternName, RESERVED_LABELS, store } from "./store.js";
import {
  getCurrentLine,
  getTargetLines,
  moveCursor,
  moveCursorToLine,
  setSelection,
  view,
} from "./view.js";

/** A suggestion that changed more recently can't be accepted, since the user has not read it. */
const MIN_SUGGESTION_AGE_MS = 250;
/** The suggestion under the cursor, and the time when the model last replaced it. */
const currentSuggestion = { line: null, predicted: null, changedAt: Number.NEGATIVE_INFINITY };

addChangeListener(() => {
  const line = getCurrentLine();
  const predicted = line?.predicted;
  if (line !== currentSuggestion.line) {
    currentSuggestion.changedAt = Number.NEGATIVE_INFINITY;
  } else if (currentSuggestion.predicted && predicted !== currentSuggestion.predicted) {
    currentSuggestion.changedAt = performance.now();
  }
  Object.assign(currentSuggestion, { line, predicted });
});

/**
 * Sends `command` for `lines` with an optimistic update. Then clears the selection if there is one,
 * or else moves to the next row if `advancesCursor`.
 * @param {object} command A `ServerCommand` without its `lines`.
 * @param {Line[]} lines
 * @param {(line: Line) => Partial<Line>} getPatch
 * @param {boolean} [advancesCursor]
 */
function submitLabelCommand(command, lines, getPatch, advancesCursor = true) {
  const lineIds = lines.map(({ id }) => id);
  const patches = lines.map((line) => [line.id, getPatch(line)]);
  const result = executeCommand({ ...command, lines: lineIds }, patches);
  const hasSelection = view.selectedIds.size > 0;
  result.then(
    ({ title }) => hasSelection && showNotice(title),
    (error) => {
      showCommandError(error);
      moveCursorToLine(error.lostLineIds?.[0]);
    },
  );
  if (hasSelection) setSelection([]);
  else moveCursor(view.cursorIndex + Number(advancesCursor));
}

/**
 * @param {Line[]} lines
 * @param {LabelMethod} singleLineMethod
 * @returns {Partial<Line>}
 */
const createLabelMetadata = (lines, singleLineMethod) => ({
  labelMethod: lines.length > 1 ? "bulk" : singleLineMethod,
  labelledAt: Date.now(),
});

/**
 * Labels the selection or the current line as `patternName`.
 * @param {string} patternName
 * @param {string | null} [exploitationCode] If null, a line that has this label keeps its code.
 */
export function labelLines(patternName, exploitationCode = null) {
  const lines = getTargetLines();
  if (!lines.length) return;
  /** @param {Line} line */
  const getPatch = (line) => {
    const hasSameLabel = line.label === patternName;
    const keepsMetadata = hasSameLabel && lines.length > 1;
    return {
      label: patternName,
      exploitationCode: exploitationCode ?? (hasSameLabel ? line.exploitationCode : null),
      ...(keepsMetadata ? {} : createLabelMetadata(lines, "key")),
    };
  };
  const command = { kind: "label", pattern: patternName, mark: exploitationCode };
  submitLabelCommand(command, lines, getPatch);
}

/** Clears the labels of the selection or the current line. */
export function clearLabels() {
  const lines = getTargetLines().filter((line) => line.label !== null);
  if (!lines.length) return;
  const getPatch = () => ({ label: null, exploitationCode: null, labelMethod: null });
  submitLabelCommand({ kind: "label", pattern: null }, lines, getPatch, false);
}

/**
 * Removes the selection or the current line from the project.
 * @returns {Promise<void>}
 */
export async function removeLines() {
  const lineIds = getTargetLines().map(({ id }) => id);
  const { title } = await executeCommand({ kind: "remove", lines: lineIds });
  showNotice(`${title}. Press z to undo. cpa label --purge erases removed lines for good.`);
  setSelection([]);
}

/** Accepts the suggestions for the selection or the current line. */
export function acceptSuggestions() {
  const targetLines = getTargetLines();
  const hasSelection = view.selectedIds.size > 0;
  if (!hasSelection && targetLines[0]?.label) {
    // Accepting a single bulk label verifies it.
    if (targetLines[0].labelMethod === "bulk") labelLines(getPatternName(targetLines[0]));
    else moveCursor(view.cursorIndex + 1);
    return;
  }
  const lines = targetLines.filter((line) => line.label === null && line.predicted);
  const suggestionAgeMs = performance.now() - currentSuggestion.changedAt;
  if (!lines.length) {
    showNotice("There is no suggestion to accept. Press a pattern's key, or n for a new pattern.");
  } else if (!hasSelection && suggestionAgeMs < MIN_SUGGESTION_AGE_MS) {
    showNotice("This line's suggestion has just changed. Look again.");
  } else {
    const command = { kind: "accept", patterns: lines.map((line) => line.predicted) };
    const getPatch = (line) => ({
      label: line.predicted,
      ...createLabelMetadata(lines, "accepted"),
    });
    submitLabelCommand(command, lines, getPatch);
  }
}

/**
 * Marks the selection or the current line as exploitations, or as normal if all are marked
 * already. An unlabelled line also accepts its suggestion.
 */
export function toggleExploitation() {
  const lines = getTargetLines().filter((line) => findPattern(getPatternName(line)));
  if (!lines.length) {
    showNotice("An exploitation belongs to a pattern. Give the line one first.");
    return;
  }
  const isExploitation = lines.some((line) => !line.exploitationCode);
  /** @param {Line} line */
  const getPatch = (line) => ({
    ...(line.label === null && {
      label: line.predicted,
      ...createLabelMetadata(lines, "accepted"),
    }),
    exploitationCode: isExploitation ? (line.exploitationCode ?? "e") : null,
  });
  const command = { kind: "exploit", on: isExploitation, patterns: lines.map(getPatternName) };
  const advancesCursor = lines[0].label === null;
  submitLabelCommand(command, lines, getPatch, advancesCursor);
}

/**
 * Returns a picker choice for each pattern and each reserved label.
 * @returns {Choice[]}
 */
export const getLabelChoices = () => [
  ...store.patterns.map(({ pattern, notation, implicature }) => ({
    name: pattern,
    note: notation ?? implicature,
  })),
  ...Object.entries(RESERVED_LABELS).map(([name, note]) => ({ name, note })),
];

/** Parses `text` as an exploitation, such as "1.f", or else as the name of a new pattern. */
function createCustomLabelChoice(text) {
  const [, baseName, exploitationCode] = text.match(/^(.+)\.([acefs]+)$/) ?? [];
  if (!exploitationCode)
    return { name: text, note: "a new pattern", isNew: true, isFallback: true };
  const match = store.patterns.find(
    ({ pattern }) => pattern.toLowerCase() === baseName.toLowerCase(),
  );
  return {
    name: text,
    note: `an exploitation of ${baseName}`,
    basePatternName: match?.pattern ?? baseName,
    exploitationCode,
  };
}

/** Opens a picker that labels the selection or the current line by a typed name. */
export function openLabelPicker() {
  const onChoose = async ({ name, basePatternName, exploitationCode, isNew }) => {
    if (isNew) return createPattern({ name }, getTargetLines());
    if (basePatternName && !findPattern(basePatternName)) {
      throw new Error(`There is no pattern ${basePatternName}. Create it first.`);
    }
    labelLines(basePatternName ?? name, exploitationCode);
  };
  const options = {
    createCustomChoice: createCustomLabelChoice,
    placeholder: "A label, or one like 1.f",
  };
  openPicker("Label as", getLabelChoices(), options, onChoose);
}

/**
 * Creates a pattern from `fields`, and labels `lines` with it.
 * @param {PatternFields} fields
 * @param {Line[]} lines
 * @returns {Promise<void>}
 */
export async function createPattern(fields, lines) {
  const lineIds = lines.map(({ id }) => id);
  const { title } = await executeCommand({ kind: "create", lines: lineIds, ...fields });
  showNotice(title);
  if (view.selectedIds.size) setSelection([]);
  else moveCursor(view.cursorIndex + 1);
}

/**
 * Undoes or redoes one command. If that was a labelling command, moves the cursor to its line.
 * @param {"undo" | "redo"} kind
 * @returns {Promise<void>}
 */
export async function undoOrRedo(kind) {
  const { title, lines: lineIds } = await executeCommand({ kind });
  showNotice(title);
  // This must match the titles that the server gives its labelling commands.
  const isLabelCommand = /^\w+: (Label|Accept|Mark|Clear)/.test(title);
  if (isLabelCommand) moveCursorToLine(lineIds[0]);
}
