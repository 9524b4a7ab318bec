/** A modal form. If its handler fails, it stays open and shows the error. */

/** @import { Child } from "./dom.js" */

import { createElement, getById } from "./dom.js";

/**
 * @typedef {object} DialogOptions
 * @property {string} className
 * @property {string} title
 * @property {string} [hint] Shown in the footer.
 * @property {string} [submitText] Without it, there is no submit button.
 * @property {() => unknown} [onSubmit] Called on Enter, or from the submit button.
 * @property {[text: string, handler: () => unknown][]} [extraButtons]
 */

/**
 * Opens a modal dialog that contains `content`. The returned `runAndClose` awaits a handler, then
 * closes the dialog or shows the handler's error.
 * @param {DialogOptions} options
 * @param {...(Child | Child[])} content
 * @returns {{
 *   dialog: HTMLDialogElement,
 *   runAndClose: (handler: () => unknown) => Promise<void>,
 *   errorElement: HTMLElement,
 * }}
 */
export function openDialog(options, ...content) {
  const { className, title, hint, submitText, onSubmit, extraButtons = [] } = options;
  const errorElement = createElement("p.error", { role: "alert" });
  const closeDialog = () => dialog.close();
  const runAndClose = async (handler) => {
    if (dialog.ariaBusy === "true") return;
    dialog.ariaBusy = true;
    errorElement.textContent = "";
    try {
      await handler();
      closeDialog();
    } catch (error) {
      errorElement.textContent = error.message;
    }
    dialog.ariaBusy = false;
  };
  const createExtraButton = ([text, handler]) =>
    createElement("button", { type: "button", onclick: () => runAndClose(handler) }, text);
  const closeButton = createElement(
    "button",
    { type: "button", onclick: closeDialog },
    submitText ? "Cancel" : "Close",
    createElement("kbd", {}, "Esc"),
  );
  const submitButton =
    submitText &&
    createElement("button.primary", { type: "submit" }, submitText, createElement("kbd", {}, "↵"));
  const footer = createElement(
    "footer",
    {},
    extraButtons.map(createExtraButton),
    createElement("small", {}, hint),
    closeButton,
    submitButton,
  );
  const handleSubmit = (event) => {
    event.preventDefault();
    if (onSubmit) runAndClose(onSubmit);
  };
  const form = createElement(
    "form",
    { onsubmit: handleSubmit },
    createElement("h2", {}, title),
    content.flat(),
    errorElement,
    footer,
  );
  const dialog = createElement(`dialog.${className}`, { ariaLabel: title }, form);
  // The browser submits a form on Enter only from a text field.
  form.addEventListener("keydown", (event) => {
    const isHandledElsewhere =
      event.defaultPrevented || event.isComposing || event.target.closest("button");
    if (event.key === "Enter" && !isHandledElsewhere) handleSubmit(event);
  });
  dialog.addEventListener("close", () => {
    dialog.remove();
    if (!document.querySelector("dialog[open]")) getById("lines").focus();
  });
  document.body.append(dialog);
  dialog.showModal();
  return { dialog, runAndClose, errorElement };
}
