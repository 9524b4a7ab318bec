/** The API client: sends commands in order, and long-polls for updates. */

/** @import { CommandError, CommandRequest, CommandResponse, LinePatch } from "./types.js" */
/** @import { PendingCommand, Query, QueryResponses, ServerCommand } from "./types.js" */
/** @import { UpdateRequest, UpdateResponse } from "./types.js" */

import { dismissError, showDisconnectedError, showError } from "./messages.js";
import {
  applyOptimisticUpdate,
  applyServerUpdate,
  emitChange,
  resetStore,
  store,
  syncLabels,
} from "./store.js";

const TAB_ID = crypto.randomUUID();
/** The server answers a poll within four seconds, so a timeout means that it is unreachable. */
const POLL_TIMEOUT_MS = 12_000;
const RETRY_DELAY_MS = 1000;

/** `hasLostLabels` is true if the last command failed and optimistic updates were rolled back. */
export const connection = { isDisconnected: false, hasLostLabels: false };
/** @type {Promise<unknown>} */
let commandQueue = Promise.resolve();
let pollController = new AbortController();
const pollWaiters = [];

/**
 * Posts `body` to `api/<endpoint>`. On failure, rejects with a message for the user.
 * @param {"about" | "news" | "act" | "ask" | "export"} endpoint
 * @param {object} body
 * @param {AbortSignal} [signal]
 * @returns {Promise<Response>}
 */
export async function postJson(endpoint, body, signal) {
  let response;
  try {
    response = await fetch(`api/${endpoint}`, {
      method: "POST",
      body: JSON.stringify(body),
      signal,
    });
  } catch (error) {
    throw signal?.aborted ? error : new Error("cpa can't be reached.");
  }
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ?? `cpa could not do that (${response.status}). See its terminal.`);
}

/**
 * Runs a read-only `query` on the open verb.
 * @template {Query} Q
 * @param {Q} query
 * @returns {Promise<QueryResponses[Q["kind"]]>}
 */
export async function executeQuery(query) {
  const response = await postJson("ask", { verb: store.verb, ...query });
  return response.json();
}

/**
 * Queues `command` for the server, and applies `patches` immediately as an optimistic update.
 * Resolves when the command is on disk and its result is in the store.
 * @param {ServerCommand} command
 * @param {LinePatch[]} [patches]
 * @returns {Promise<CommandResponse>}
 */
export function executeCommand(command, patches = []) {
  const baseRevision = store.parts.labels?.revision ?? 0;
  const request = { verb: store.verb, tab: TAB_ID, seen: baseRevision, ...command };
  const pending = { patches };
  store.pendingCommands.push(pending);
  applyOptimisticUpdate(pending);
  emitChange({ patches: true });
  const acknowledgement = commandQueue.then(() => sendCommand(request, pending));
  commandQueue = acknowledgement.catch(() => {});
  return acknowledgement.then(async (result) => {
    while (store.pendingCommands.includes(pending) && !connection.isDisconnected) {
      await waitForNextPoll();
    }
    return result;
  });
}

/**
 * @param {CommandRequest} request
 * @param {PendingCommand} pending
 * @returns {Promise<CommandResponse>}
 */
async function sendCommand(request, pending) {
  if (pending.error) throw pending.error;
  try {
    const response = await postJson("act", request);
    const result = await response.json();
    pending.revision = result.revision;
    connection.hasLostLabels = false;
    return result;
  } catch (error) {
    cancelUnacknowledgedCommands(error);
    throw error;
  } finally {
    syncLabels();
    emitChange({ patches: true });
  }
}

/**
 * A queued command, such as an undo, may depend on the one that failed, so all are cancelled.
 * @param {CommandError} error
 */
function cancelUnacknowledgedCommands(error) {
  const cancelled = store.pendingCommands.filter(isUnacknowledged);
  for (const pending of cancelled) pending.error = error;
  store.pendingCommands = store.pendingCommands.filter((pending) => !pending.error);
  error.lostLineIds = cancelled.flatMap(({ patches }) => patches.map(([id]) => id));
  connection.hasLostLabels = error.lostLineIds.length > 0;
}

const isUnacknowledged = (pending) => pending.revision === undefined;
const waitForNextPoll = () => new Promise((resolve) => pollWaiters.push(resolve));

/**
 * Returns whether the server has yet to acknowledge any command.
 * @returns {boolean}
 */
export const isSaving = () => store.pendingCommands.some(isUnacknowledged);

/**
 * Resolves when every command queued so far has been acknowledged or has failed.
 * @returns {Promise<unknown>}
 */
export const waitForCommandQueue = () => commandQueue;

/**
 * Opens `verb`, records it in the URL fragment, and restarts polling.
 * @param {string | null} verb
 */
export function switchVerb(verb) {
  history.replaceState(null, "", verb === null ? "#" : `#${encodeURIComponent(verb)}`);
  resetStore(verb);
  pollUpdates();
}

/**
 * Starts the long-polling loop, and aborts the previous one. A hidden tab stops polling once it
 * has loaded, because a browser allows only six connections to one server.
 * @returns {Promise<void>}
 */
export async function pollUpdates() {
  pollController.abort();
  pollController = new AbortController();
  const { signal } = pollController;
  while (!signal.aborted && !(document.hidden && store.parts.labels)) {
    const versions = Object.entries(store.parts).map(([name, part]) => [name, part.stamp]);
    const knownVersions = connection.isDisconnected ? {} : Object.fromEntries(versions);
    /** @type {UpdateRequest} */
    const request = { verb: store.verb, known: knownVersions };
    const signalWithTimeout = AbortSignal.any([signal, AbortSignal.timeout(POLL_TIMEOUT_MS)]);
    /** @type {UpdateResponse} */
    const update = await postJson("news", request, signalWithTimeout)
      .then((response) => response.json())
      .catch(() => ({ stopped: true }));
    if (signal.aborted) return;
    setDisconnected(Boolean(update.stopped));
    if (!update.stopped) applyServerUpdate(update);
    for (const resolve of pollWaiters.splice(0)) resolve();
    if (update.stopped) await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MS));
  }
}

function setDisconnected(isDisconnected) {
  if (isDisconnected === connection.isDisconnected) return;
  connection.isDisconnected = isDisconnected;
  if (isDisconnected) showDisconnectedError();
  else dismissError();
  emitChange();
}

/**
 * Shows `error` in the alert bar, for a command that has no dialog to show it in.
 * @param {CommandError} error
 */
export function showCommandError(error) {
  const hasLostLabels = Boolean(error.lostLineIds?.length);
  const message = hasLostLabels
    ? `Not saved, so taken off the page again. ${error.message}`
    : error.message;
  if (connection.isDisconnected) showDisconnectedError(hasLostLabels);
  else showError(message);
}
