/** Dispatches UI commands from the keyboard and from buttons, and shows the help dialog. */

/** @import { UiCommand } from "./types.js" */

import { COMMAND_GROUPS } from "./commands.js";
import { connection, showCommandError } from "./connection.js";
import { openDialog } from "./dialog.js";
import { createElement, getById, setChildren } from "./dom.js";
import { getKeyName, isComposing } from "./keyboard.js";
import { labelLines } from "./labelling.js";
import { store } from "./store.js";
import { view } from "./view.js";

const KEY_CAPTIONS = { Enter: "↵", Escape: "Esc", " ": "Space", Backspace: "⌫", Delete: "Del" };
const ARROW_SYMBOLS = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→" };
/** @type {UiCommand} */
const helpCommand = {
  keys: ["?"],
  buttonText: "Keys",
  description: "All the keys",
  isLocal: true,
  run: openHelpDialog,
};
/** @type {Record<string, UiCommand>} */
const commandsByName = Object.assign({ help: helpCommand }, ...Object.values(COMMAND_GROUPS));
const buttonsByName = {};
/**
 * Key events that wait for a running command, because it may move the cursor or change the key
 * bindings. Null unless a command with `buffersKeys` is running.
 */
let bufferedKeyEvents = null;

function createKeyCap(key) {
  const caption = KEY_CAPTIONS[key] ?? key.replace(/Arrow\w+/, (name) => ARROW_SYMBOLS[name]);
  return createElement("kbd", {}, caption);
}

/** @param {UiCommand} command */
const isAvailable = (command) => command.isAvailable?.() ?? true;
/** @param {UiCommand} command */
const canRun = (command) =>
  isAvailable(command) &&
  (command.isLocal || !connection.isDisconnected) &&
  Boolean(command.isEnabled ? command.isEnabled() : true);

async function runUiCommand(command, event) {
  if (!canRun(command) || bufferedKeyEvents) return;
  if (command.buffersKeys) bufferedKeyEvents = [];
  try {
    await command.run(event);
  } catch (error) {
    showCommandError(error);
    bufferedKeyEvents?.splice(0);
  }
  if (!command.buffersKeys) return;
  const eventsToReplay = bufferedKeyEvents;
  bufferedKeyEvents = null;
  eventsToReplay.forEach(handleKeyDown);
}

/** @returns {Partial<UiCommand> | undefined} */
function findUiCommand(event) {
  const key = getKeyName(event);
  const pattern = store.patterns.find(({ shortcutKey }) => shortcutKey === key);
  if (pattern) return { run: () => labelLines(pattern.pattern) };
  return Object.values(commandsByName).find(({ run, keys }) => run && keys.includes(key));
}

function handleKeyDown(event) {
  if (document.querySelector("dialog[open]") || event.target.closest("dialog, input")) return;
  if (event.target.closest("button") && [" ", "Enter"].includes(event.key)) return;
  const command = findUiCommand(event);
  if (!command) return;
  event.preventDefault();
  // Auto-repeat would label lines that the user has not read.
  if (event.repeat && !command.allowsRepeat) return;
  if (bufferedKeyEvents) bufferedKeyEvents.push(event);
  else runUiCommand(command, event);
}

function openHelpDialog() {
  const createEntry = ({ keys, description }) => [
    createElement("dt", {}, keys.slice(0, 3).map(createKeyCap)),
    createElement("dd", {}, description),
  ];
  const sections = Object.entries(COMMAND_GROUPS).map(([title, commands]) => {
    const entries = Object.values(commands).filter(isAvailable).flatMap(createEntry);
    return createElement(
      "section",
      {},
      createElement("h3", {}, title),
      createElement("dl", {}, entries),
    );
  });
  const content = createElement("div.groups", { tabIndex: 0, autofocus: true }, sections);
  openDialog({ className: "help", title: "Keys", hint: "On a Mac, Ctrl is ⌘." }, content);
}

function createCommandButton(name) {
  const command = commandsByName[name];
  const properties = {
    id: `do-${name}`,
    title: command.description,
    onclick: (event) => runUiCommand(command, event),
  };
  const caption = createElement("span", {}, command.buttonText);
  return createElement("button", properties, caption, createKeyCap(command.keys[0]));
}

/** Adds the global key listeners, and creates the buttons that `data-commands` attributes name. */
export function initUiCommands() {
  // During a composition, Enter, Escape and the arrow keys belong to the input method.
  const ignoreComposition = (event) => isComposing(event) && event.stopImmediatePropagation();
  addEventListener("keydown", ignoreComposition, { capture: true });
  document.addEventListener("keydown", handleKeyDown);
  // Focus returns to the table after a click, so that Enter does not activate that button again.
  document.addEventListener("click", (event) => {
    const isTyping = document.activeElement.closest("dialog, input");
    if (event.detail && !isTyping && event.target.closest("button, li")) getById("lines").focus();
  });
  for (const container of document.querySelectorAll("[data-commands]")) {
    const names = container.dataset.commands.split(" ");
    const availableNames = names.filter((name) => isAvailable(commandsByName[name]));
    for (const name of availableNames) buttonsByName[name] = createCommandButton(name);
    const buttons = availableNames.map((name) => buttonsByName[name]);
    setChildren(container, buttons);
  }
}

/** Updates the command buttons' enabled state, tooltips and captions. */
export function renderCommandButtons() {
  for (const [name, button] of Object.entries(buttonsByName)) {
    button.disabled = !canRun(commandsByName[name]);
  }
  for (const name of ["undo", "redo"]) {
    const tooltipParts = [commandsByName[name].description, store.parts.labels?.[name]];
    buttonsByName[name].title = tooltipParts.filter(Boolean).join(": ");
  }
  buttonsByName.order.firstChild.textContent = `↓ ${view.sortOrder}`;
  buttonsByName.resort.classList.toggle("due", view.isOrderStale);
}
