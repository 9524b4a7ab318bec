/** The entry point: initializes the page, and renders it on every change. */

/** @import { Changes } from "./types.js" */

import { connection, isSaving, pollUpdates, postJson, switchVerb } from "./connection.js";
import { initFilters, renderDetail, renderFilters } from "./detail.js";
import { getById } from "./dom.js";
import { renderEstimate } from "./estimate.js";
import { initUiCommands, renderCommandButtons } from "./keys.js";
import { renderPatternPanel } from "./panel.js";
import { addChangeListener, store } from "./store.js";
import { initTable, renderTable } from "./table.js";
import { openVerbPicker, renderVerbTabs } from "./verbs.js";

function getSaveStatus() {
  if (connection.isDisconnected) return "Stopped";
  if (isSaving()) return "Saving…";
  return connection.hasLostLabels ? "Not saved" : "Saved";
}

function renderSaveStatus() {
  const indicator = getById("saved");
  const saveStatus = getSaveStatus();
  if (indicator.textContent === saveStatus) return;
  indicator.dataset.state = saveStatus;
  indicator.textContent = saveStatus;
}

/** Screen readers and tests use these attributes to wait until the suggestions are up to date. */
function renderBusyState() {
  const { advice: suggestions, labels, status } = store.parts;
  const isWorking = status?.drafting || typeof status?.encoded === "number";
  const isOutdated =
    store.pendingCommands.length > 0 || !suggestions || suggestions.revision < labels.changed;
  getById("lines").dataset.behind = isOutdated;
  getById("lines").ariaBusy = store.verb !== null && Boolean(isWorking || isOutdated);
}

/** @param {Changes} changes */
function renderPage(changes) {
  renderTable(changes);
  renderFilters(changes);
  renderDetail();
  renderPatternPanel();
  renderEstimate();
  renderCommandButtons();
  if (changes.labels) renderVerbTabs();
  renderSaveStatus();
  document.body.classList.toggle("gone", connection.isDisconnected);
  document.title = [store.verb, store.config.project].filter(Boolean).join(" · ");
  renderBusyState();
}

const configResponse = await postJson("about", {});
store.config = await configResponse.json();
getById("project").textContent = store.config.project;
initTable();
initFilters();
initUiCommands();
addChangeListener(renderPage);
document.addEventListener("visibilitychange", pollUpdates);
addEventListener("beforeunload", (event) => isSaving() && event.preventDefault());
const urlFragment = location.hash.slice(1);
switchVerb(urlFragment ? decodeURIComponent(urlFragment) : store.config.verb);
getById("lines").focus();
if (store.verb === null) openVerbPicker();
