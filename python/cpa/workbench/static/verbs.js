/** The verb tabs and picker, and the commands that add lines from the corpus. */

/** @import { VerbProgress } from "./types.js" */

import { executeCommand, executeQuery, switchVerb } from "./connection.js";
import {
  createElement,
  createStackedBar,
  formatCount,
  formatNumber,
  getById,
  setChildren,
} from "./dom.js";
import { showNotice } from "./messages.js";
import { openPicker } from "./picker.js";
import { store } from "./store.js";
import { getCurrentLine, rebuildView } from "./view.js";

const MAX_TABS = 12;

/** @param {VerbProgress} progress */
const createProgressBar = ({ lines: lineCount, labelled, bulk }) =>
  createStackedBar(["solid", (labelled - bulk) / lineCount], ["half", bulk / lineCount]);

/** @param {VerbProgress} progress */
const formatProgress = ({ lines: lineCount, labelled, patterns: patternCount, written }) =>
  `${formatNumber(labelled)} of ${formatCount(lineCount, "line")} labelled, ${written} of ${formatCount(patternCount, "pattern")} written`;

/** @param {VerbProgress} progress */
function createVerbTab(progress) {
  const properties = {
    title: formatProgress(progress),
    tabIndex: -1,
    ariaCurrent: progress.verb === store.verb,
    onclick: () => switchVerb(progress.verb),
  };
  return createElement("button", properties, progress.verb, createProgressBar(progress));
}

/** Renders the tabs of up to `MAX_TABS` verbs around the open one. */
export function renderVerbTabs() {
  const openIndex = store.verbProgress.findIndex(({ verb }) => verb === store.verb);
  const startIndex = Math.max(0, Math.min(openIndex - 2, store.verbProgress.length - MAX_TABS));
  const tabs = store.verbProgress.slice(startIndex, startIndex + MAX_TABS).map(createVerbTab);
  setChildren(getById("verbs"), tabs);
  getById("verbs").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
}

/** Opens a picker of the project's verbs. With a corpus, it can also sample a new verb's lines. */
export function openVerbPicker() {
  const choices = store.verbProgress.map((progress) => ({
    name: progress.verb,
    note: formatProgress(progress),
    extraElement: createProgressBar(progress),
  }));
  const hasCorpus = store.config.has_corpus;
  const createNewVerbChoice = (name) => ({
    name,
    note: "draw a sample from the corpus",
    isNew: true,
  });
  const options = {
    initialName: store.verb,
    placeholder: hasCorpus ? "Type any verb, or a phrase such as give up" : "Find a verb",
    createCustomChoice: hasCorpus && createNewVerbChoice,
  };
  openPicker("Verbs", choices, options, async ({ name, isNew }) => {
    // The server lemmatizes a new verb.
    const verb = isNew ? (await executeCommand({ kind: "draw", verb: name })).verb : name;
    switchVerb(verb);
  });
}

/**
 * Adds a random sample of the open verb's lines from the corpus.
 * @returns {Promise<void>}
 */
export async function sampleMoreLines() {
  showNotice("Drawing more lines…", true);
  const { title } = await executeCommand({ kind: "draw" });
  showNotice(title);
}

/**
 * Sorts all lines by similarity to the current one. With a corpus, first retrieves similar lines.
 * @returns {Promise<void>}
 */
export async function showSimilarLines() {
  const { id } = getCurrentLine();
  showNotice("Looking for lines like this one…", true);
  const retrieval = store.config.has_corpus
    ? await executeCommand({ kind: "draw", like: id })
    : null;
  const rankedIds = await executeQuery({ kind: "likeness", line: id });
  rebuildView({
    sortOrder: "Most like one line",
    rankedIds,
    category: "All",
    patternFilter: null,
    filterText: "",
  });
  showNotice(retrieval?.title ?? "");
}
