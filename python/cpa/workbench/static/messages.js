/** Notices, which time out, and errors, which stay in the alert bar until they are dismissed. */

import { createElement, getById, setChildren } from "./dom.js";

const NOTICE_TIMEOUT_MS = 3000;
let noticeTimer;

/**
 * Replaces the current notice with `text`. An empty string clears it.
 * @param {string} text
 * @param {boolean} [isPersistent] Whether it stays until the next notice, with no timeout.
 */
export function showNotice(text, isPersistent = false) {
  getById("notice").textContent = text;
  clearTimeout(noticeTimer);
  if (!isPersistent) noticeTimer = setTimeout(() => showNotice("", true), NOTICE_TIMEOUT_MS);
}

/**
 * Shows `message` in the alert bar, with a button that dismisses it.
 * @param {string} message
 */
export function showError(message) {
  showNotice("");
  const dismissButton = createElement(
    "button",
    { onclick: dismissError },
    "Dismiss",
    createElement("kbd", {}, "Esc"),
  );
  setChildren(getById("alert"), message, dismissButton);
  getById("alert").hidden = false;
}

/**
 * Reports in the alert bar that the server is unreachable, and closes all dialogs.
 * @param {boolean} [hasLostLabels] Whether some labels failed to reach the server.
 */
export function showDisconnectedError(hasLostLabels) {
  const savedDataText = hasLostLabels
    ? "Your last labels did not reach it. All else"
    : "All that it showed as saved";
  showNotice("");
  setChildren(
    getById("alert"),
    `cpa has stopped, or can't be reached. ${savedDataText} is safe. Run the same command to go on.`,
  );
  getById("alert").hidden = false;
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
}

/**
 * Hides the alert bar.
 * @returns {boolean} Whether it was visible.
 */
export function dismissError() {
  const wasVisible = !getById("alert").hidden;
  getById("alert").hidden = true;
  return wasVisible;
}
