/** The server's latest state of the open verb, with optimistic updates applied on top. */

/** @import { Changes, LabelsPart, Line, Parts, Pattern } from "./types.js" */
/** @import { PendingCommand, Store, TextsPart } from "./types.js" */

/** The labels that are not patterns, with their descriptions. */
export const RESERVED_LABELS = { x: "not this verb", u: "fits no pattern" };
const SHORTCUT_KEYS = [..."1234567890ABCDEFGHIJKLMNOPQRSTUVWXYZ"];
const EMPTY_LABEL_FIELDS = {
  label: null,
  exploitationCode: null,
  labelMethod: null,
  labelledAt: 0,
  isRetrieved: false,
  isUnsaved: false,
};
const EMPTY_SUGGESTION_FIELDS = {
  predicted: null,
  confidence: null,
  labelNextRank: null,
  novelty: null,
  fitScore: null,
  labelErrorProbability: null,
};

/** @type {Store} */
export const store = {
  config: null,
  verb: null,
  parts: {},
  lines: new Map(),
  patterns: [],
  verbProgress: [],
  pendingCommands: [],
  minSuggestionRevision: 0,
};

const changeListeners = [];

/**
 * Registers `listener` for every change of the store, the view or the connection.
 * @param {(changes: Changes) => void} listener
 */
export function addChangeListener(listener) {
  changeListeners.push(listener);
}

/**
 * Calls the change listeners in order of registration.
 * @param {Changes} [changes]
 */
export function emitChange(changes = {}) {
  for (const listener of changeListeners) listener(changes);
}

/**
 * Sets the open verb, and discards the data of the previous one.
 * @param {string | null} verb
 */
export function resetStore(verb) {
  Object.assign(store, {
    verb,
    parts: {},
    lines: new Map(),
    patterns: [],
    minSuggestionRevision: 0,
  });
  emitChange({ verb: true });
}

/**
 * Stores the parts in `update`, and rebuilds the state that depends on them.
 * @param {Parts} update
 */
export function applyServerUpdate(update) {
  Object.assign(store.parts, update);
  if (update.texts) syncTexts(update.texts);
  if (update.labels) syncPatterns(update.labels);
  if (update.texts || update.labels) syncLabels();
  if (update.texts || update.labels || update.advice) syncSuggestions();
  if (update.texts || update.collocates) syncCollocates();
  emitChange(update);
}

/**
 * A line with unchanged text keeps its object identity, so the table reuses its row element.
 * @param {TextsPart} part
 */
function syncTexts({ id: ids, left, node, right }) {
  const entries = ids.map((id, index) => {
    const texts = { left: left[index], node: node[index], right: right[index] };
    const existing = store.lines.get(id);
    const isUnchanged =
      existing && Object.keys(texts).every((field) => existing[field] === texts[field]);
    if (isUnchanged) return [id, existing];
    return [
      id,
      { id, ...texts, ...EMPTY_LABEL_FIELDS, ...EMPTY_SUGGESTION_FIELDS, collocates: [] },
    ];
  });
  store.lines = new Map(entries);
}

/** @param {LabelsPart} part */
function syncPatterns({ patterns, verbs: verbProgress, changed: verbRevision }) {
  const namesById = new Map(patterns.map(({ id, pattern }) => [id, pattern]));
  const isRenamedOrDeleted = ({ id, pattern }) => namesById.get(id) !== pattern;
  if (store.patterns.some(isRenamedOrDeleted)) store.minSuggestionRevision = verbRevision;
  assignShortcutsAndColours(patterns);
  Object.assign(store, { patterns, verbProgress });
}

/**
 * Patterns named 1 to 10 get their digit key. The others get the unused keys, oldest first.
 * @param {Pattern[]} patterns
 */
function assignShortcutsAndColours(patterns) {
  const getDigitKey = ({ pattern: name }) => (/^([1-9]|10)$/.test(name) ? name.at(-1) : null);
  const digitKeys = patterns.map(getDigitKey);
  const unusedKeys = SHORTCUT_KEYS.filter((key) => !digitKeys.includes(key));
  for (const pattern of patterns.toSorted((a, b) => a.id - b.id)) {
    const key = getDigitKey(pattern) ?? unusedKeys.shift();
    pattern.shortcutKey = key;
    pattern.colourIndex = key ? SHORTCUT_KEYS.indexOf(key) : pattern.id;
  }
}

/** Rebuilds each line's label from the `labels` part and the commands that are still pending. */
export function syncLabels() {
  const { lines: columns, revision } = store.parts.labels ?? {};
  for (const line of store.lines.values()) Object.assign(line, EMPTY_LABEL_FIELDS);
  columns?.id.forEach((id, index) => {
    patchLine(id, {
      label: columns.pattern[index],
      exploitationCode: columns.mark[index],
      labelMethod: columns.how[index],
      labelledAt: columns.labelled_at[index] ?? 0,
      isRetrieved: Boolean(columns.sought[index]),
    });
  });
  // False if either revision is undefined.
  const isInLabelsPart = (pending) => pending.revision <= revision;
  store.pendingCommands = store.pendingCommands.filter((pending) => !isInLabelsPart(pending));
  for (const pending of store.pendingCommands) applyOptimisticUpdate(pending);
}

/**
 * Applies a pending command's `patches`. Its lines count as unsaved until it has a `revision`.
 * @param {PendingCommand} pending
 */
export function applyOptimisticUpdate({ patches, revision }) {
  const isUnsaved = revision === undefined;
  for (const [id, fields] of patches) patchLine(id, { ...fields, isUnsaved });
}

/**
 * @param {number} id
 * @param {Partial<Line>} fields
 */
function patchLine(id, fields) {
  const line = store.lines.get(id);
  if (line) Object.assign(line, fields);
}

function syncSuggestions() {
  const suggestions = store.parts.advice;
  for (const line of store.lines.values()) Object.assign(line, EMPTY_SUGGESTION_FIELDS);
  if (!suggestions) return;
  const columns = suggestions.lines;
  const hasValidNames = suggestions.revision >= store.minSuggestionRevision;
  columns.id.forEach((id, index) => {
    patchLine(id, {
      predicted: hasValidNames ? columns.predicted[index] : null,
      confidence: columns.confidence[index],
      labelNextRank: columns.label_next[index],
      novelty: columns.novelty[index],
      fitScore: columns.fit[index],
      labelErrorProbability: columns.suspicion[index],
    });
  });
}

function syncCollocates() {
  const { id: ids = [], relation: relations, word: words } = store.parts.collocates ?? {};
  for (const line of store.lines.values()) line.collocates = [];
  ids.forEach((id, index) => {
    store.lines.get(id)?.collocates.push([relations[index], words[index]]);
  });
}

/**
 * Returns the label of `line`, or its suggestion if it is unlabelled. A label with alternatives,
 * such as "1|2", counts as the first.
 * @param {Line} line
 * @returns {string | null}
 */
export function getPatternName(line) {
  if (line.label === null) return line.predicted;
  const hasAlternatives = line.label.includes("|") && !findPattern(line.label);
  return hasAlternatives ? line.label.split("|")[0] : line.label;
}

/**
 * Returns the open verb's pattern called `name`, if there is one.
 * @param {string | null | undefined} name
 * @returns {Pattern | undefined}
 */
export const findPattern = (name) => store.patterns.find(({ pattern }) => pattern === name);

/**
 * Returns the lines that are labelled `name`, and the unlabelled lines that are predicted as it.
 * @param {string} name
 * @returns {Line[]}
 */
export const getPatternLines = (name) =>
  [...store.lines.values()].filter((line) => getPatternName(line) === name);
