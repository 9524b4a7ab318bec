/** The filter bar above the table, and the current line's details and context below it. */

/** @import { Changes, Line, WideContext } from "./types.js" */

import { createLabelBadge, createNotationNodes, createSuggestionBadge } from "./badges.js";
import { executeQuery } from "./connection.js";
import {
  countValues,
  createElement,
  formatCount,
  formatNumber,
  formatPercent,
  formatRelation,
  getById,
  setChildren,
} from "./dom.js";
import { formatCollocateTerm, LINE_CATEGORIES } from "./filters.js";
import { getPatternName, store } from "./store.js";
import { getCurrentLine, rebuildView, view } from "./view.js";

const MAX_COLLOCATE_OPTIONS = 300;
const filterInput = getById("filter");
const contextPane = getById("context");
/** The line whose context was last requested. */
let contextLine = null;

/** Creates the category buttons, and adds the filter bar's event handlers. */
export function initFilters() {
  const createCategoryButton = ([category, { tooltip }]) =>
    createElement(
      "button",
      { title: tooltip, tabIndex: -1, onclick: () => rebuildView({ category }) },
      category,
      createElement("small"),
    );
  setChildren(getById("views"), Object.entries(LINE_CATEGORIES).map(createCategoryButton));
  getById("alone").onclick = () => rebuildView({ patternFilter: null });
  filterInput.oninput = () => rebuildView({ filterText: filterInput.value });
  filterInput.onkeydown = (event) => {
    if (event.key === "Escape") rebuildView({ filterText: "" });
    if (event.key === "Escape" || event.key === "Enter") getById("lines").focus();
  };
}

/**
 * Renders the filter bar, and the message that replaces an empty table.
 * @param {Changes} changes
 */
export function renderFilters(changes) {
  const lines = [...store.lines.values()];
  Object.entries(LINE_CATEGORIES).forEach(([category, { predicate }], index) => {
    const button = getById("views").children[index];
    button.ariaPressed = category === view.category;
    button.lastChild.textContent = formatNumber(lines.filter(predicate).length);
  });
  getById("alone").textContent =
    view.patternFilter === null ? "" : `Only ${view.patternFilter.slice(0, 16)} ×`;
  if (filterInput.value !== view.filterText) filterInput.value = view.filterText;
  if (changes.collocates) renderCollocateOptions(lines);
  getById("empty").hidden = view.rows.length > 0 || !store.parts.labels;
  getById("empty").textContent = getEmptyTableMessage(lines);
}

/** @param {Line[]} lines */
function renderCollocateOptions(lines) {
  const collocates = lines.flatMap((line) => line.collocates).filter(([, word]) => word);
  const terms = collocates.map(([relation, word]) => formatCollocateTerm(relation, word));
  const termCounts = countValues(terms).slice(0, MAX_COLLOCATE_OPTIONS);
  const createOption = ([term, count]) =>
    createElement("option", { value: term, label: formatCount(count, "line") });
  setChildren(getById("collocates"), termCounts.map(createOption));
}

function getEmptyTableMessage(lines) {
  if (lines.length) return "No line matches. Press Esc to see them all.";
  if (store.verb !== null)
    return "This verb has no lines. Press y to bring them back, or v for another verb.";
  return "Press v, and type a verb to draw its lines from the corpus.";
}

/** Renders the footer for the selection or the current line, and updates an open context pane. */
export function renderDetail() {
  const line = getCurrentLine();
  const patternName = line && getPatternName(line);
  if (view.selectedIds.size) {
    const summary = createElement(
      "b",
      {},
      `${formatCount(view.selectedIds.size, "line")} selected.`,
    );
    setChildren(getById("current"), summary, "A key labels them all, in bulk. Esc lets go.");
  } else {
    const position = `${formatNumber(view.cursorIndex + 1)} / ${formatNumber(view.rows.length)}`;
    setChildren(
      getById("current"),
      line && createElement("span.place", {}, position),
      patternName &&
        (line.label === null ? createSuggestionBadge(patternName) : createLabelBadge(line)),
      patternName && createElement("span.notation", {}, createNotationNodes(patternName)),
      line && !patternName && !store.patterns.length && "Press n to make a pattern of this line.",
    );
  }
  if (!contextPane.hidden && line !== contextLine) loadContext(line);
}

/** Shows or hides the pane with the current line's wider context. */
export function toggleContextPane() {
  contextPane.hidden = !contextPane.hidden;
  contextLine = null;
  renderDetail();
}

/** At most one request is in flight, so that a held arrow key does not queue many. */
async function loadContext(line) {
  if (contextPane.ariaBusy === "true") return;
  contextLine = line;
  contextPane.ariaBusy = true;
  const context =
    line && (await executeQuery({ kind: "context", line: line.id }).catch(() => null));
  contextPane.ariaBusy = false;
  if (line !== getCurrentLine()) return loadContext(getCurrentLine());
  if (context) renderContext(line, context);
  else setChildren(contextPane);
}

/**
 * @param {Line} line
 * @param {WideContext} context
 */
function renderContext(line, context) {
  const createCollocateChip = ([relation, word]) => {
    const onclick = () => rebuildView({ filterText: formatCollocateTerm(relation, word) });
    return createElement(
      "button.chip",
      { tabIndex: -1, title: "See the lines that have this", onclick },
      createElement("small", {}, formatRelation(relation)),
      word,
    );
  };
  const createCell = ([columnName, value]) =>
    createElement("span.cell", {}, createElement("small", {}, columnName), value);
  const showsNovelty = line.label === null && line.novelty !== null;
  const noveltyCells = showsNovelty ? [["novelty", formatPercent(line.novelty)]] : [];
  const chips = line.collocates.filter(([, word]) => word).map(createCollocateChip);
  const cells = [...noveltyCells, ...context.cells].map(createCell);
  const nodeElement = createElement("b", {}, context.node);
  setChildren(
    contextPane,
    createElement("p", {}, context.left, nodeElement, context.right),
    createElement("div", {}, chips, cells),
  );
  nodeElement.scrollIntoView({ block: "center" });
}
