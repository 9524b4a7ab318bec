/**
 * The view state: the filtered and sorted rows, the cursor and the selection.
 *
 * A row that has been on the screen keeps its index until the user sorts again. Later rows are
 * sorted after each model update, so the next page of rows is always the most useful.
 */

/** @import { Line, Pattern, View } from "./types.js" */

import { LINE_CATEGORIES, parseFilter, SORT_ORDERS, sortLines } from "./filters.js";
import { addChangeListener, emitChange, findPattern, getPatternName, store } from "./store.js";

/** @type {View} */
export const view = {
  rows: [],
  cursorIndex: 0,
  anchorIndex: 0,
  selectedIds: new Set(),
  seenRowCount: 0,
  category: "All",
  patternFilter: null,
  filterText: "",
  sortOrder: "Label next",
  rankedIds: null,
  hasInteracted: false,
  isOrderStale: false,
};
/**
 * Whether the verb had patterns when its lines loaded, or at an earlier model update. If so, the
 * user may be about to label the first row. Null until the lines load.
 */
let hadPatterns = null;

/**
 * Returns the line under the cursor, or undefined if there are no rows.
 * @returns {Line | undefined}
 */
export const getCurrentLine = () => view.rows[view.cursorIndex];

/**
 * Returns the lines that a command applies to: the selection, or else the current line.
 * @returns {Line[]}
 */
export function getTargetLines() {
  if (view.selectedIds.size) return view.rows.filter((line) => view.selectedIds.has(line.id));
  return view.rows.slice(view.cursorIndex, view.cursorIndex + 1);
}

/**
 * Returns the pattern filter if it is set, or else the current line's label or suggestion.
 * @returns {string | null | undefined}
 */
export function getCurrentPatternName() {
  const line = getCurrentLine();
  return view.patternFilter ?? (line && getPatternName(line));
}

/**
 * Returns the pattern that the view is filtered by, or else the current line's pattern.
 * @returns {Pattern | undefined}
 */
export const getCurrentPattern = () => findPattern(getCurrentPatternName());

function computeRows() {
  const matchesCategory = LINE_CATEGORIES[view.category].predicate;
  const matchesText = parseFilter(view.filterText);
  const matchesPattern = (line) =>
    view.patternFilter === null || getPatternName(line) === view.patternFilter;
  const lines = [...store.lines.values()].filter(
    (line) => matchesCategory(line) && matchesPattern(line) && matchesText(line),
  );
  if (!view.rankedIds) return sortLines(lines, SORT_ORDERS[view.sortOrder]());
  const ranksById = new Map(view.rankedIds.map((id, rank) => [id, rank]));
  return sortLines(lines, (line) => [ranksById.get(line.id) ?? ranksById.size]);
}

/**
 * Applies `settings`, filters and sorts all rows, clears the selection and moves to the top.
 * @param {Partial<View>} [settings] `hasInteracted` defaults to true.
 */
export function rebuildView(settings = {}) {
  if ("sortOrder" in settings) view.rankedIds = null;
  Object.assign(view, settings);
  view.rows = computeRows();
  view.cursorIndex = 0;
  view.anchorIndex = 0;
  view.seenRowCount = 0;
  view.isOrderStale = false;
  view.hasInteracted = settings.hasInteracted ?? true;
  view.selectedIds.clear();
  emitChange({ rows: true, cursor: true });
}

const clampRowIndex = (index) => Math.max(0, Math.min(index, view.rows.length - 1));

/** Until the user interacts, at most the first row, which is under the cursor, is pinned. */
function refreshUnseenRows() {
  const currentLine = getCurrentLine();
  const pinnedCount = view.hasInteracted
    ? Math.max(view.seenRowCount, view.cursorIndex + 1)
    : Number(hadPatterns);
  const pinnedRows = view.rows.slice(0, pinnedCount).flatMap(({ id }) => store.lines.get(id) ?? []);
  const pinnedIds = new Set(pinnedRows.map(({ id }) => id));
  const sortedRows = computeRows();
  view.rows = [...pinnedRows, ...sortedRows.filter(({ id }) => !pinnedIds.has(id))];
  const isLabelled = ({ label }) => label !== null;
  const isOutOfOrder = (line, index) => line !== sortedRows[index];
  view.isOrderStale =
    view.hasInteracted && (pinnedRows.some(isLabelled) || pinnedRows.some(isOutOfOrder));
  // If the current line was removed, the cursor stays on the row that follows it.
  const currentIndex = pinnedRows.indexOf(store.lines.get(currentLine?.id));
  const cursorIndex = currentIndex < 0 ? clampRowIndex(view.cursorIndex) : currentIndex;
  view.cursorIndex = view.hasInteracted ? cursorIndex : 0;
}

/**
 * Moves the cursor to row `index`, clamped to the valid range.
 * @param {number} index
 * @param {boolean} [extendsSelection] Whether to select the rows from the anchor to the cursor.
 */
export function moveCursor(index, extendsSelection = false) {
  view.cursorIndex = clampRowIndex(index);
  view.hasInteracted = true;
  if (extendsSelection) {
    const firstIndex = Math.min(view.anchorIndex, view.cursorIndex);
    const lastIndex = Math.max(view.anchorIndex, view.cursorIndex);
    view.selectedIds = new Set(view.rows.slice(firstIndex, lastIndex + 1).map(({ id }) => id));
  } else {
    view.anchorIndex = view.cursorIndex;
  }
  emitChange({ cursor: true });
}

/**
 * Moves the cursor to the line with this `id`, if it is among the rows.
 * @param {number | undefined} id
 */
export function moveCursorToLine(id) {
  const index = view.rows.findIndex((line) => line.id === id);
  if (index >= 0) moveCursor(index);
}

/**
 * Replaces the selection with `lines`.
 * @param {Line[]} lines
 */
export function setSelection(lines) {
  view.selectedIds = new Set(lines.map(({ id }) => id));
  view.hasInteracted = true;
  emitChange();
}

/** Adds the current line to the selection, or removes it if it is already selected. */
export function toggleLineSelection() {
  const id = getCurrentLine()?.id;
  if (view.selectedIds.has(id)) view.selectedIds.delete(id);
  else if (id !== undefined) view.selectedIds.add(id);
  moveCursor(view.cursorIndex);
}

addChangeListener((changes) => {
  if (changes.verb) {
    hadPatterns = null;
    rebuildView({
      category: "All",
      patternFilter: null,
      filterText: "",
      sortOrder: "Label next",
      hasInteracted: false,
    });
  }
  if (changes.texts) hadPatterns ??= store.patterns.length > 0;
  if (changes.labels && view.patternFilter !== null) {
    const isValidLabel = ["x", "u"].includes(view.patternFilter) || findPattern(view.patternFilter);
    if (!isValidLabel) view.patternFilter = null;
  }
  if (changes.texts || changes.advice || changes.collocates) refreshUnseenRows();
  if (changes.advice) hadPatterns ||= store.patterns.length > 0;
});
