/** The status panel, which helps the user decide when to stop labelling. */

/** @import { StatusPart, SuggestionsPart } from "./types.js" */

import {
  createElement,
  createStackedBar,
  formatCount,
  formatNumber,
  formatPercent,
  getById,
  setChildren,
} from "./dom.js";
import { store } from "./store.js";

/** Renders the status of background tasks, the accuracy estimate and the labelling progress. */
export function renderEstimate() {
  const { advice: suggestions, status } = store.parts;
  const lines = [...store.lines.values()];
  const bulkCount = lines.filter((line) => line.labelMethod === "bulk").length;
  const unlabelledCount = lines.filter((line) => line.label === null).length;
  const verifiedCount = lines.length - bulkCount - unlabelledCount;
  const progressText = `${formatNumber(verifiedCount)} checked one by one, ${formatNumber(bulkCount)} in bulk, ${formatNumber(unlabelledCount)} unlabelled`;
  const noStarterMessage = store.config.no_starter;
  setChildren(
    getById("estimate"),
    status && createElement("p.working", {}, formatTaskStatus(status, lines.length)),
    (status?.faults ?? []).map((message) => createElement("p.error", {}, message)),
    suggestions && lines.length > 0 && createAccuracySummary(suggestions),
    lines.length > 0 && [
      createStackedBar(["solid", verifiedCount / lines.length], ["half", bulkCount / lines.length]),
      createElement("p", {}, progressText),
    ],
    noStarterMessage && createElement("p.starter", {}, noStarterMessage.replaceAll("`", "")),
  );
}

/**
 * @param {StatusPart} status
 * @param {number} lineCount
 */
function formatTaskStatus({ drafting: isDrafting, encoded: encodedCount }, lineCount) {
  if (isDrafting) return "Drafting the patterns…";
  if (encodedCount === null) return "";
  return `Encoding: ${formatNumber(encodedCount)} of ${formatCount(lineCount, "line")}`;
}

/** @param {SuggestionsPart} suggestions */
function createAccuracySummary({ accuracy, baseline, rows: unverifiedCount, basis }) {
  if (accuracy === null) return createElement("p", {}, basis);
  const populationText = unverifiedCount
    ? formatCount(unverifiedCount, "unchecked line")
    : "new lines";
  return [
    createElement(
      "h2",
      { title: basis },
      createElement("b", {}, formatPercent(accuracy)),
      `of ${populationText} should be right`,
    ),
    createElement("p", {}, `The commonest pattern alone would get ${formatPercent(baseline)}.`),
  ];
}
