/** The split dialog: shows proposals for splitting a pattern, and lets the user edit them. */

/** @import { Line, Pattern } from "./types.js" */

import { executeCommand, executeQuery } from "./connection.js";
import { openDialog } from "./dialog.js";
import {
  countValues,
  createElement,
  createKwicCells,
  formatCount,
  formatRelation,
  setChildren,
} from "./dom.js";
import { showNotice } from "./messages.js";
import { getPatternLines, store } from "./store.js";
import { rebuildView, view } from "./view.js";

const MAX_ROWS_PER_HALF = 300;
const MAX_SUMMARY_RELATIONS = 3;
const MAX_WORDS_PER_RELATION = 6;
const HINT = "1 to 4 try another way. Arrows go to a line, and Space moves it across.";

/**
 * Fetches the proposals for splitting `pattern`, and opens the split dialog.
 * @param {Pattern} pattern
 * @returns {Promise<void>}
 */
export async function openSplitDialog({ pattern: patternName }) {
  showNotice(`Looking for two halves of ${patternName}…`, true);
  const patternLineIds = getPatternLines(patternName).map(({ id }) => id);
  const proposals = await executeQuery({ kind: "halves", lines: patternLineIds });
  showNotice("");
  const proposalBar = createElement("div.ways");
  const halvesPane = createElement("div.halves", { tabIndex: 0, autofocus: true });
  const cursor = { proposalIndex: 0, halfIndex: 0, rowIndex: 0 };
  const getHalves = () => proposals[cursor.proposalIndex].halves;

  /** @param {Partial<typeof cursor>} changes */
  const updateCursor = (changes) => {
    Object.assign(cursor, changes);
    const rowCount = Math.min(getHalves()[cursor.halfIndex].length, MAX_ROWS_PER_HALF);
    cursor.rowIndex = Math.max(0, Math.min(cursor.rowIndex, rowCount - 1));
    renderProposal();
    halvesPane.focus();
  };
  const moveLineToOtherHalf = () => {
    const halves = getHalves();
    const movedIds = halves[cursor.halfIndex].splice(cursor.rowIndex, 1);
    halves[1 - cursor.halfIndex].unshift(...movedIds);
    updateCursor({});
  };
  const createHalfSection = (lineIds, halfIndex) => {
    const lines = lineIds.map((id) => store.lines.get(id)).filter(Boolean);
    const createRow = (line, rowIndex) => {
      const onclick = () => {
        Object.assign(cursor, { halfIndex, rowIndex });
        moveLineToOtherHalf();
      };
      const isCurrent = halfIndex === cursor.halfIndex && rowIndex === cursor.rowIndex;
      const selector = isCurrent ? "div.kwic.current" : "div.kwic";
      return createElement(selector, { onclick }, createKwicCells(line));
    };
    const title = halfIndex ? "A new pattern" : `Stays ${patternName}`;
    return createElement(
      "section",
      {},
      createElement("h3", {}, title, createElement("small", {}, formatCount(lines.length, "line"))),
      createElement("dl", {}, createCollocateSummary(lines)),
      createElement("div.scrolls", {}, lines.slice(0, MAX_ROWS_PER_HALF).map(createRow)),
    );
  };
  const createProposalButton = ({ title }, proposalIndex) => {
    const properties = {
      type: "button",
      tabIndex: -1,
      ariaPressed: proposalIndex === cursor.proposalIndex,
      onclick: () => updateCursor({ proposalIndex }),
    };
    const keyCap = createElement("kbd", {}, `${proposalIndex + 1}`);
    return createElement("button", properties, keyCap, title);
  };
  const renderProposal = () => {
    const getScrollContainers = () => [...halvesPane.querySelectorAll(".scrolls")];
    const scrollTops = getScrollContainers().map((container) => container.scrollTop);
    setChildren(proposalBar, proposals.map(createProposalButton));
    setChildren(halvesPane, getHalves().map(createHalfSection));
    getScrollContainers().forEach((container, halfIndex) => {
      container.scrollTop = scrollTops[halfIndex] ?? 0;
    });
    halvesPane.querySelector(".current")?.scrollIntoView({ block: "nearest" });
  };
  const digitKeyHandlers = proposals.map((_, proposalIndex) => [
    proposalIndex + 1,
    () => updateCursor({ proposalIndex }),
  ]);
  const keyHandlers = {
    ArrowDown: () => updateCursor({ rowIndex: cursor.rowIndex + 1 }),
    ArrowUp: () => updateCursor({ rowIndex: cursor.rowIndex - 1 }),
    ArrowLeft: () => updateCursor({ halfIndex: 0 }),
    ArrowRight: () => updateCursor({ halfIndex: 1 }),
    " ": moveLineToOtherHalf,
    ...Object.fromEntries(digitKeyHandlers),
  };
  halvesPane.onkeydown = (event) => {
    if (!keyHandlers[event.key]) return;
    event.preventDefault();
    keyHandlers[event.key]();
  };
  const onSubmit = async () => {
    const halves = getHalves();
    const { title } = await executeCommand({ kind: "split", pattern: patternName, halves });
    showNotice(title);
    if (view.patternFilter === patternName) rebuildView({ hasInteracted: false });
  };
  const title = `Split pattern ${patternName}`;
  openDialog(
    { className: "split", title, hint: HINT, submitText: "Split", onSubmit },
    proposalBar,
    halvesPane,
  );
  renderProposal();
}

/**
 * Lists the most frequent fillers of the subject, the object and the most frequent other relation.
 * @param {Line[]} lines
 */
function createCollocateSummary(lines) {
  const collocates = lines.flatMap((line) => line.collocates).filter(([, word]) => word);
  const relationCounts = countValues(collocates.map(([relation]) => relation));
  const relations = new Set(["subject", "object", ...relationCounts.map(([relation]) => relation)]);
  return [...relations].slice(0, MAX_SUMMARY_RELATIONS).flatMap((slotRelation) => {
    const slotCollocates = collocates.filter(([relation]) => relation === slotRelation);
    const wordCounts = countValues(slotCollocates.map(([, word]) => word));
    const topWords = wordCounts.slice(0, MAX_WORDS_PER_RELATION).map(([word]) => word);
    return [
      createElement("dt", {}, formatRelation(slotRelation)),
      createElement("dd", {}, topWords.join(", ") || "–"),
    ];
  });
}
