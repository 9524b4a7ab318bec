/** Commands that merge, reorder, renumber and filter by patterns. */

/** @import { CommandResponse, Pattern } from "./types.js" */

import { executeCommand } from "./connection.js";
import { getLabelChoices } from "./labelling.js";
import { showNotice } from "./messages.js";
import { openPicker } from "./picker.js";
import { RESERVED_LABELS, store } from "./store.js";
import { rebuildView, view } from "./view.js";

/**
 * Opens a picker of the label to merge `pattern` into.
 * @param {Pattern} pattern
 */
export function openMergePicker({ pattern: sourceName }) {
  const choices = getLabelChoices().filter(({ name }) => name !== sourceName);
  const onChoose = async ({ name: targetName }) => {
    const wasFiltered = view.patternFilter === sourceName;
    const { title } = await executeCommand({
      kind: "merge",
      pattern: sourceName,
      into: targetName,
    });
    showNotice(title);
    if (wasFiltered) rebuildView({ patternFilter: targetName, hasInteracted: false });
  };
  const options = { placeholder: "The pattern that stays" };
  openPicker(`Merge ${sourceName} into`, choices, options, onChoose);
}

/**
 * Moves `pattern` to `index` in the list of patterns.
 * @param {Pattern} pattern
 * @param {number} index
 * @returns {Promise<CommandResponse> | undefined} Undefined if `index` is out of range.
 */
export function movePattern({ pattern: name }, index) {
  const isInRange = index >= 0 && index < store.patterns.length;
  if (isInRange) return executeCommand({ kind: "move", pattern: name, place: index });
}

/**
 * Renames the patterns to 1, 2, 3 and so on, and updates the pattern filter to match.
 * @returns {Promise<void>}
 */
export async function renumberPatterns() {
  const filterIndex = store.patterns.findIndex(({ pattern }) => pattern === view.patternFilter);
  const { title } = await executeCommand({ kind: "renumber" });
  showNotice(title);
  if (filterIndex >= 0) rebuildView({ patternFilter: `${filterIndex + 1}`, hasInteracted: false });
}

/**
 * Sets the pattern filter to the next or previous label. Past either end, it clears the filter.
 * @param {1 | -1} offset
 */
export function cyclePatternFilter(offset) {
  const filters = [
    null,
    ...store.patterns.map(({ pattern }) => pattern),
    ...Object.keys(RESERVED_LABELS),
  ];
  const nextIndex = (filters.indexOf(view.patternFilter) + offset) % filters.length;
  rebuildView({ patternFilter: filters.at(nextIndex) });
}
