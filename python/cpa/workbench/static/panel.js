/** The pattern panel: each pattern, with its proportion of the lines. */

/** @import { Pattern } from "./types.js" */

import { applyPatternColour, createNotationNodes } from "./badges.js";
import { showCommandError } from "./connection.js";
import {
  createElement,
  createStackedBar,
  formatNumber,
  formatPercent,
  getById,
  setChildren,
} from "./dom.js";
import { openEditPatternDialog } from "./editor.js";
import { labelLines } from "./labelling.js";
import { movePattern } from "./shaping.js";
import { getPatternName, RESERVED_LABELS, store } from "./store.js";
import { getCurrentPatternName, rebuildView, view } from "./view.js";

const patternList = getById("patterns");
/** The list items are rebuilt only if this changes. */
let lastRenderKey = "";
let draggedPattern = null;

/** Lines retrieved by similarity would bias the proportions, so they do not count as sampled. */
function countLinesByPattern() {
  const countsByName = new Map();
  let totalSampled = 0;
  for (const line of store.lines.values()) {
    const name = getPatternName(line);
    if (!countsByName.has(name)) countsByName.set(name, { labelled: 0, suggested: 0, sampled: 0 });
    const counts = countsByName.get(name);
    counts[line.label === null ? "suggested" : "labelled"]++;
    if (line.isRetrieved || name === null || Object.hasOwn(RESERVED_LABELS, name)) continue;
    counts.sampled++;
    totalSampled++;
  }
  return { countsByName, totalSampled };
}

/** Renders the patterns and the reserved labels, with their line counts. */
export function renderPatternPanel() {
  const { countsByName, totalSampled } = countLinesByPattern();
  const reservedEntries = Object.keys(RESERVED_LABELS).map((name) => ({
    pattern: name,
    shortcutKey: name,
    isReserved: true,
  }));
  const entries = store.verb === null ? [] : [...store.patterns, ...reservedEntries];
  const renderKey = JSON.stringify(entries);
  if (renderKey !== lastRenderKey) setChildren(patternList, entries.map(createPatternItem));
  lastRenderKey = renderKey;
  const currentName = getCurrentPatternName();
  entries.forEach(({ pattern: name, isReserved }, index) => {
    const item = patternList.children[index];
    const { labelled = 0, suggested = 0, sampled = 0 } = countsByName.get(name) ?? {};
    const lineCount = labelled + suggested;
    const proportion = sampled / totalSampled || 0;
    const labelledFraction = labelled / lineCount;
    const countText = lineCount ? `${formatNumber(labelled)} of ${formatNumber(lineCount)}` : "";
    setChildren(
      item.querySelector(".counts"),
      !isReserved && createElement("b", {}, formatPercent(proportion)),
      !isReserved &&
        createStackedBar(
          ["solid", proportion * labelledFraction],
          ["hatched", proportion * (1 - labelledFraction)],
        ),
      createElement("span", { title: "Labelled, of all its lines" }, countText),
    );
    const isFilter = name === view.patternFilter;
    if (isFilter && !item.classList.contains("alone")) item.scrollIntoView({ block: "nearest" });
    item.classList.toggle("current", name === currentName);
    item.classList.toggle("alone", isFilter);
  });
}

/**
 * @param {Partial<Pattern> & { isReserved?: boolean }} pattern
 * @param {number} index
 */
function createPatternItem(pattern, index) {
  const { pattern: name, shortcutKey, implicature, isReserved } = pattern;
  const isDraft = pattern.drafted_notation || pattern.drafted_implicature;
  const handleShortcutClick = (event) => {
    event.stopPropagation();
    labelLines(name);
  };
  const needsShift = /[A-Z]/.test(shortcutKey ?? "");
  const shortcutButton = createElement(
    "button.key",
    { tabIndex: -1, title: `Label the line as ${name}`, onclick: handleShortcutClick },
    needsShift ? `⇧${shortcutKey}` : (shortcutKey ?? "·"),
  );
  const notationNodes = createNotationNodes(name);
  const notationElement = createElement(
    "div.notation",
    {},
    name !== shortcutKey && createElement("b.name", {}, name),
    notationNodes.length ? notationNodes : createElement("i", {}, "No notation yet"),
    isDraft &&
      createElement("span.draft", { title: "cpa wrote this. Edit it to approve it." }, "draft"),
  );
  const togglePatternFilter = () =>
    rebuildView({ patternFilter: view.patternFilter === name ? null : name });
  const item = createElement(
    isReserved ? "li.other" : "li",
    { title: "Click to see only its lines", onclick: togglePatternFilter },
    shortcutButton,
    notationElement,
    implicature && createElement("div.implicature", { title: implicature }, implicature),
    createElement("div.counts"),
  );
  if (!isReserved) {
    Object.assign(item, {
      draggable: true,
      ondblclick: () => openEditPatternDialog(pattern),
      ondragstart: () => {
        draggedPattern = pattern;
      },
      ondragover: (event) => event.preventDefault(),
      ondrop: (event) => {
        event.preventDefault();
        if (draggedPattern) movePattern(draggedPattern, index)?.catch(showCommandError);
        draggedPattern = null;
      },
    });
  }
  return applyPatternColour(item, name);
}
