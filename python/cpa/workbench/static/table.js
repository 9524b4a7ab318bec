/** The concordance table. It is virtualized, so that any number of rows scrolls smoothly. */

/** @import { Changes, Line } from "./types.js" */

import { createLabelBadge, createSuggestionBadge } from "./badges.js";
import { createElement, createKwicCells, formatPercent, getById, setChildren } from "./dom.js";
import { hasLikelyLabelError, isNovel } from "./filters.js";
import { acceptSuggestions } from "./labelling.js";
import { getPatternName, store } from "./store.js";
import { moveCursor, rebuildView, setSelection, toggleLineSelection, view } from "./view.js";

const ROW_HEIGHT_PX = 26;
/** Rows to render beyond each edge of the viewport. */
const OVERSCAN_ROWS = 4;
/** Rows to keep visible above and below the cursor. */
const SCROLL_MARGIN_ROWS = 3;
const MAX_DISPLAYED_CONFIDENCE = 0.99;
/** Each column's header text and sort order. */
const COLUMNS = [
  ["Label", "Last labelled"],
  ["Suggestion", "Pattern"],
  ["Sure", "Least confident"],
  ["", "Most novel"],
  ["Left context", "Left context"],
  ["Verb and right context", "Right context"],
];
const viewport = getById("lines");
const rowContainer = getById("rows");
/** @type {Map<Line, HTMLElement>} */
let renderedRows = new Map();

/**
 * Returns the number of whole rows that fit in the viewport.
 * @returns {number}
 */
export const getVisibleRowCount = () => Math.floor(viewport.clientHeight / ROW_HEIGHT_PX);

/**
 * Renders the rows in and near the viewport, after scrolling to the cursor if `changes.cursor`.
 * @param {Changes} [changes]
 */
export function renderTable(changes = {}) {
  rowContainer.style.height = `${view.rows.length * ROW_HEIGHT_PX}px`;
  if (changes.cursor) scrollToCursor();
  const topIndex = Math.floor(viewport.scrollTop / ROW_HEIGHT_PX);
  const startIndex = Math.max(0, topIndex - OVERSCAN_ROWS);
  const endIndex = Math.min(view.rows.length, topIndex + getVisibleRowCount() + OVERSCAN_ROWS);
  view.seenRowCount = Math.max(view.seenRowCount, endIndex);
  const previousRows = renderedRows;
  renderedRows = new Map();
  for (let index = startIndex; index < endIndex; index++) {
    const line = view.rows[index];
    const row = previousRows.get(line) ?? createRow(line);
    updateRow(row, line, index);
    renderedRows.set(line, row);
  }
  const rows = [...renderedRows.values()];
  for (const [line, row] of previousRows) if (!renderedRows.has(line)) row.remove();
  rows.forEach((row, index) => {
    const existingChild = rowContainer.children[index] ?? null;
    if (existingChild !== row) rowContainer.insertBefore(row, existingChild);
  });
  viewport.setAttribute("aria-activedescendant", `line-${view.rows[view.cursorIndex]?.id}`);
}

function scrollToCursor() {
  const maxScrollTop = (view.cursorIndex - SCROLL_MARGIN_ROWS) * ROW_HEIGHT_PX;
  const minScrollTop =
    (view.cursorIndex + 1 + SCROLL_MARGIN_ROWS) * ROW_HEIGHT_PX - viewport.clientHeight;
  viewport.scrollTop = Math.min(maxScrollTop, Math.max(minScrollTop, viewport.scrollTop));
}

/** @param {Line} line */
function createRow(line) {
  const classNames = ["given", "suggested", "sure", "flag"];
  const cells = classNames.map((className) => createElement(`span.${className}`));
  return createElement(
    "div.row",
    { id: `line-${line.id}`, role: "option" },
    cells,
    createKwicCells(line),
  );
}

/**
 * @param {HTMLElement & { viewIndex?: number, renderKey?: string }} row
 * @param {Line} line
 * @param {number} index
 */
function updateRow(row, line, index) {
  row.viewIndex = index;
  row.style.top = `${index * ROW_HEIGHT_PX}px`;
  row.classList.toggle("current", index === view.cursorIndex);
  row.ariaSelected = view.selectedIds.has(line.id);
  const isLabelled = line.label !== null;
  const suggestion = !isLabelled || hasLikelyLabelError(line) ? line.predicted : null;
  const showsConfidence = !isLabelled && suggestion && line.confidence !== null;
  const confidenceText = showsConfidence
    ? formatPercent(Math.min(line.confidence, MAX_DISPLAYED_CONFIDENCE))
    : "";
  const flag = getFlag(line);
  // The cells are rebuilt only if one of these values has changed.
  const renderKey = JSON.stringify([
    line.label,
    line.exploitationCode,
    line.labelMethod,
    line.isUnsaved,
    suggestion,
    confidenceText,
    flag,
    store.minSuggestionRevision,
    getPatternName(line),
  ]);
  if (row.renderKey === renderKey) return;
  row.renderKey = renderKey;
  row.classList.toggle("labelled", isLabelled);
  const [labelCell, suggestionCell, confidenceCell, flagCell] = row.children;
  setChildren(labelCell, isLabelled && createLabelBadge(line));
  setChildren(suggestionCell, suggestion && createSuggestionBadge(suggestion));
  setChildren(confidenceCell, confidenceText);
  Object.assign(flagCell, { textContent: flag.symbol, title: flag.tooltip });
}

function getFlag(line) {
  if (hasLikelyLabelError(line)) return { symbol: "!", tooltip: "This label is probably a slip" };
  if (isNovel(line)) return { symbol: "◇", tooltip: "This line is unlike every pattern" };
  return { symbol: "", tooltip: "" };
}

function handleMouseDown(event) {
  const row = event.target.closest(".row");
  if (!row || event.button) return;
  const isToggling = event.ctrlKey || event.metaKey;
  if (event.shiftKey) event.preventDefault();
  if (!event.shiftKey && !isToggling) setSelection([]);
  // A click must not scroll the row away from under the pointer.
  const { scrollTop } = viewport;
  moveCursor(row.viewIndex, event.shiftKey);
  if (isToggling) toggleLineSelection();
  else if (!event.shiftKey && event.target.closest(".suggestion")) acceptSuggestions();
  viewport.scrollTop = scrollTop;
  viewport.focus();
}

/** Creates the column headers, and adds the table's event listeners. */
export function initTable() {
  viewport.style.setProperty("--row", `${ROW_HEIGHT_PX}px`);
  const createHeader = ([text, sortOrder]) => {
    const onclick = () => rebuildView({ sortOrder });
    return createElement("span", { title: `Sort: ${sortOrder}`, onclick }, text);
  };
  setChildren(getById("headings"), COLUMNS.map(createHeader));
  viewport.addEventListener("mousedown", handleMouseDown);
  viewport.addEventListener("scroll", () => {
    view.hasInteracted ||= viewport.scrollTop > 0;
    renderTable();
  });
  new ResizeObserver(() => renderTable()).observe(viewport);
}
