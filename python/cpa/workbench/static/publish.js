/** The entry preview, and exports. */

/** @import { ExportRequest } from "./types.js" */

import { postJson, waitForCommandQueue } from "./connection.js";
import { openDialog } from "./dialog.js";
import { createElement } from "./dom.js";
import { showNotice } from "./messages.js";
import { openPicker } from "./picker.js";
import { store } from "./store.js";

const SCROLL_STEP_PX = 120;
const OBJECT_URL_LIFETIME_MS = 60_000;
/** The picker lists these formats first, in this order. */
const FORMAT_NOTES = {
  "entry.html": "a page that works offline",
  "entry.md": "Markdown",
  "entry.xml": "DMLex, for other dictionary tools",
  "entry.json": "DMLex as JSON",
  "lines.xlsx": "your rows, with labels and suggestions",
  "patterns.xlsx": "each pattern's notation and implicature",
  "model.cpa": "for cpa tag -m, with up to ten lines of each pattern",
};

/**
 * Waits for the queued commands, then shows the open verb's entry as it would be published.
 * @returns {Promise<void>}
 */
export async function openEntryPreview() {
  await waitForCommandQueue();
  const iframe = createElement("iframe", {
    title: "The entry",
    tabIndex: -1,
    sandbox: "allow-same-origin",
    src: `entry?${new URLSearchParams({ verb: store.verb })}`,
  });
  const container = createElement("div.frame", { tabIndex: 0, autofocus: true }, iframe);
  const onSubmit = () => downloadExport("entry", ".html", store.verb);
  const hint = "Unlabelled lines count as their suggestions, and mark a pattern as a draft.";
  const { dialog } = openDialog(
    { className: "preview", title: "The entry", hint, submitText: "Export", onSubmit },
    container,
  );
  container.onkeydown = ({ key }) => {
    const pageStepPx = iframe.clientHeight - SCROLL_STEP_PX;
    const scrollOffsets = {
      ArrowDown: SCROLL_STEP_PX,
      ArrowUp: -SCROLL_STEP_PX,
      PageDown: pageStepPx,
      PageUp: -pageStepPx,
      " ": pageStepPx,
    };
    if (key === "p") dialog.close();
    else iframe.contentWindow.scrollBy(0, scrollOffsets[key] ?? 0);
  };
}

function listExportFormats() {
  const formats = Object.entries(store.config.exports).flatMap(([exportType, suffixes]) =>
    suffixes.map((suffix) => {
      const name = exportType + suffix;
      return { exportType, suffix, name, note: FORMAT_NOTES[name] };
    }),
  );
  const getRank = ({ name, note }) =>
    note ? Object.keys(FORMAT_NOTES).indexOf(name) : formats.length;
  const sortedFormats = formats.toSorted((a, b) => getRank(a) - getRank(b));
  const formatsWithoutExamples = sortedFormats
    .filter(({ exportType }) => exportType === "entry" || exportType === "model")
    .map((format) => ({
      ...format,
      hasExamples: false,
      name: `${format.name} without examples`,
      note: "holds no line and no name",
    }));
  return [...sortedFormats, ...formatsWithoutExamples];
}

/** Opens a picker of export formats, for the open verb and for all verbs. */
export function openExportPicker() {
  const formats = listExportFormats();
  const isSingleVerb = store.verbProgress.length < 2;
  // A project with one verb is exported whole, so that its skipped rows are included.
  const verbChoices = formats.map((format) => ({
    ...format,
    verb: isSingleVerb ? null : store.verb,
  }));
  const allVerbsChoices = formats.map((format) => ({
    ...format,
    verb: null,
    name: `all ${format.name}`,
    note: "of every verb",
  }));
  const choices = isSingleVerb ? verbChoices : [...verbChoices, ...allVerbsChoices];
  const options = {
    placeholder: isSingleVerb ? "Find a format" : "Find a format, or type all for every verb",
    hint: "Your browser saves the file.",
  };
  openPicker(
    `Export ${store.verb}`,
    choices,
    options,
    ({ exportType, suffix, verb, hasExamples }) =>
      downloadExport(exportType, suffix, verb, hasExamples),
  );
}

async function downloadExport(exportType, suffix, verb, hasExamples = true) {
  await waitForCommandQueue();
  /** @type {ExportRequest} */
  const request = { what: exportType, suffix, verb, examples: hasExamples };
  const response = await postJson("export", request);
  const blob = await response.blob();
  const filePrefix = verb ?? (store.verbProgress.length < 2 ? store.verb : "all");
  const fileName = `${filePrefix}-${exportType}${suffix}`;
  const link = createElement("a", { href: URL.createObjectURL(blob), download: fileName });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), OBJECT_URL_LIFETIME_MS);
  showNotice(`Exported ${fileName} to your downloads.`);
}
