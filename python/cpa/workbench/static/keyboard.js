/** Converts key events to the key names in `commands.js`, on any keyboard layout. */

const COMPOSITION_KEY_CODE = 229;
/** Symbols that are bound to commands. On some layouts they share a key with a digit. */
const COMMAND_SYMBOLS = "#*/?";

/**
 * Returns whether `event` belongs to an input method's composition. Safari sends the Enter that
 * ends a composition with `isComposing` false, so the key code is checked too.
 * @param {KeyboardEvent} event
 * @returns {boolean}
 */
export const isComposing = (event) => event.isComposing || event.keyCode === COMPOSITION_KEY_CODE;

/**
 * Returns the key name of `event`, such as "x", "X", "1", "#", "Ctrl z" or "Alt ArrowUp".
 * @param {KeyboardEvent} event
 * @returns {string}
 */
export function getKeyName(event) {
  const hasAltGraph = event.getModifierState("AltGraph");
  const hasAlt = event.altKey && !hasAltGraph;
  const hasControl = (event.ctrlKey || event.metaKey) && !hasAltGraph;
  // Some layouts need AltGr, Option or Ctrl with Alt for a symbol.
  if (COMMAND_SYMBOLS.includes(event.key) && (event.altKey || !hasControl)) return event.key;
  const key = hasAltGraph ? event.key : getLayoutIndependentKey(event);
  return `${hasControl ? "Ctrl " : ""}${hasAlt ? "Alt " : ""}${key}`;
}

function getLayoutIndependentKey({ key, code, shiftKey }) {
  // AZERTY and Czech layouts have other characters on the unshifted digit keys.
  const digit = code.match(/^Digit(\d)$/)?.[1];
  if (digit && !shiftKey) return digit;
  // On Cyrillic and Greek layouts, a letter is named by its position on a US keyboard.
  const isNonLatin = /^[\p{L}\p{M}]+$/u.test(key) && !/\p{Script=Latin}/u.test(key);
  const letter = isNonLatin ? code.match(/^Key([A-Z])$/)?.[1] : key.match(/^[a-z]$/i)?.[0];
  if (!letter) return key;
  // Only Shift determines the case, so that Caps Lock has no effect.
  return shiftKey ? letter.toUpperCase() : letter.toLowerCase();
}
