/**
 * JSDoc types for the page's state and for the JSON that it exchanges with `server.py`.
 * The browser never loads this module.
 */

// Page state

/**
 * A concordance line, with its label and the model's output for it.
 * @typedef {object} Line
 * @property {number} id
 * @property {string} left
 * @property {string} node
 * @property {string} right
 * @property {string | null} label
 * @property {string | null} exploitationCode The suffix of a label such as "1.f".
 * @property {LabelMethod | null} labelMethod
 * @property {number} labelledAt Unix time in milliseconds, or 0.
 * @property {boolean} isRetrieved Whether it was retrieved by similarity, not randomly sampled.
 * @property {boolean} isUnsaved Whether the server has yet to acknowledge its label.
 * @property {string | null} predicted The suggested pattern.
 * @property {number | null} confidence
 * @property {number | null} labelNextRank Active learning rank. The lowest is to be labelled first.
 * @property {number | null} novelty
 * @property {number | null} fitScore How well it fits its label or suggestion. Not a probability.
 * @property {number | null} labelErrorProbability
 * @property {Collocate[]} collocates
 */

/** @typedef {"file" | "key" | "accepted" | "bulk"} LabelMethod */
/** @typedef {[relation: string, word: string | null]} Collocate */

/**
 * A pattern from the server, with the shortcut key and colour that the page assigns to it.
 * @typedef {PatternRecord & { shortcutKey?: string, colourIndex?: number }} Pattern
 */

/** @typedef {[lineId: number, fields: Partial<Line>]} LinePatch */

/**
 * A server command whose result is not in the `labels` part yet.
 * @typedef {object} PendingCommand
 * @property {LinePatch[]} patches The optimistic update.
 * @property {number} [revision] Set when the server acknowledges the command.
 * @property {CommandError} [error] Set when this command, or one queued before it, fails.
 */

/** @typedef {Error & { lostLineIds?: number[] }} CommandError */

/**
 * @typedef {object} Store
 * @property {Config} config Null until `main.js` has fetched it.
 * @property {string | null} verb The open verb.
 * @property {Parts} parts The latest version of each part.
 * @property {Map<number, Line>} lines By id.
 * @property {Pattern[]} patterns In display order.
 * @property {VerbProgress[]} verbProgress
 * @property {PendingCommand[]} pendingCommands Oldest first.
 * @property {number} minSuggestionRevision Older suggestions may name a renamed or deleted pattern.
 */

/**
 * @typedef {object} View
 * @property {Line[]} rows The filtered lines, in display order.
 * @property {number} cursorIndex
 * @property {number} anchorIndex The fixed end of a range selection.
 * @property {Set<number>} selectedIds
 * @property {number} seenRowCount How many rows from the top have been rendered or scrolled past.
 * @property {string} category A key of `LINE_CATEGORIES`.
 * @property {string | null} patternFilter The only pattern to show, if any.
 * @property {string} filterText
 * @property {string} sortOrder A key of `SORT_ORDERS`, or a caption for `rankedIds`.
 * @property {number[] | null} rankedIds A ranking from the server, which overrides `sortOrder`.
 * @property {boolean} hasInteracted Whether the user has moved, selected, scrolled or filtered.
 * @property {boolean} isOrderStale Whether the seen rows are out of order or include labelled ones.
 */

/**
 * The argument of a change listener. It has a truthy key for each thing that changed.
 * @typedef {Parts & Partial<Record<"verb" | "patches" | "rows" | "cursor", true>>} Changes
 */

/**
 * Something that the user can run with a key or a button.
 * @typedef {object} UiCommand
 * @property {string[]} keys Names as `getKeyName` returns them.
 * @property {string} description
 * @property {string} [buttonText]
 * @property {(event: KeyboardEvent | MouseEvent) => unknown} [run] Absent in a help-only entry.
 * @property {() => unknown} [isEnabled] Truthy if the command can run now.
 * @property {() => boolean} [isAvailable] Whether this project has the command at all.
 * @property {boolean} [isLocal] Whether it works without the server.
 * @property {boolean} [allowsRepeat] Whether a held key repeats it.
 * @property {boolean} [buffersKeys] Whether key presses are queued until it finishes.
 */

/**
 * An item in a picker. A caller may add its own fields.
 * @typedef {object} Choice
 * @property {string} name
 * @property {string | null} [note]
 * @property {HTMLElement} [extraElement]
 * @property {boolean} [isFallback] Whether a custom choice ranks below prefix matches.
 */

// api/about

/**
 * @typedef {object} Config
 * @property {string} project The project's file name.
 * @property {string | null} verb The verb to open first.
 * @property {boolean} has_corpus
 * @property {string | null} no_starter Why drafting is unavailable, or null if it is available.
 * @property {[name: string, parentIndex: number][]} types The root has a negative parent.
 * @property {Record<string, string[]>} exports The file suffixes of each export type.
 */

// api/news

/**
 * @typedef {object} UpdateRequest
 * @property {string | null} verb
 * @property {Record<string, Version>} known The version of each part that the page has.
 */

/**
 * The parts whose version differs from the known one, or `stopped` if the server is shutting down.
 * @typedef {Parts & { stopped?: object }} UpdateResponse
 */

/** @typedef {string | number} Version */

/**
 * The server's state of a verb, in separately versioned parts. Tables are column-oriented.
 * @typedef {object} Parts
 * @property {TextsPart} [texts]
 * @property {LabelsPart} [labels]
 * @property {SuggestionsPart} [advice]
 * @property {CollocatesPart} [collocates]
 * @property {StatusPart} [status]
 */

/**
 * @typedef {object} TextsPart
 * @property {Version} stamp
 * @property {number[]} id
 * @property {string[]} left
 * @property {string[]} node
 * @property {string[]} right
 */

/**
 * @typedef {object} LabelsPart
 * @property {Version} stamp
 * @property {number} revision The project's revision.
 * @property {number} changed The revision at which this verb last changed.
 * @property {LabelColumns} lines Only the lines that are labelled or retrieved by similarity.
 * @property {PatternRecord[]} patterns
 * @property {VerbProgress[]} verbs
 * @property {string | null} undo The title of the command that undo would revert.
 * @property {string | null} redo The title of the command that redo would reapply.
 */

/**
 * @typedef {object} LabelColumns
 * @property {number[]} id
 * @property {(string | null)[]} pattern
 * @property {(string | null)[]} mark Exploitation codes.
 * @property {(LabelMethod | null)[]} how
 * @property {(number | null)[]} labelled_at
 * @property {(number | null)[]} sought 1 for a line retrieved by similarity.
 */

/**
 * @typedef {object} PatternRecord
 * @property {number} id Increases in order of creation.
 * @property {string} verb
 * @property {number} rank
 * @property {string} pattern The pattern's name, which is the label of its lines.
 * @property {string | null} notation
 * @property {string | null} implicature
 * @property {number | null} drafted_notation 1 if `notation` is an unapproved draft.
 * @property {number | null} drafted_implicature 1 if `implicature` is an unapproved draft.
 * @property {[className: string, text: string][]} parts The tokens of `notation`.
 */

/**
 * @typedef {object} VerbProgress
 * @property {string} verb
 * @property {number} lines The number of lines.
 * @property {number} labelled The number of labelled lines, including `bulk`.
 * @property {number} bulk The number of lines labelled in bulk.
 * @property {number} patterns The number of patterns.
 * @property {number} written The number of patterns that have a notation and no drafted text.
 */

/**
 * @typedef {object} SuggestionsPart
 * @property {Version} stamp
 * @property {number} revision The revision that the model was fitted on.
 * @property {SuggestionColumns} lines
 * @property {number | null} accuracy The estimated accuracy, or null if there is no estimate.
 * @property {number | null} baseline The estimated accuracy of the majority label.
 * @property {number} rows The number of lines that `accuracy` applies to, or 0 for new lines.
 * @property {string} basis How `accuracy` was estimated, or why it is null.
 */

/**
 * @typedef {object} SuggestionColumns
 * @property {number[]} id
 * @property {(string | null)[]} predicted
 * @property {(number | null)[]} confidence
 * @property {(number | null)[]} label_next
 * @property {(number | null)[]} novelty
 * @property {(number | null)[]} fit
 * @property {(number | null)[]} suspicion Label error probabilities.
 */

/**
 * @typedef {object} CollocatesPart
 * @property {Version} stamp
 * @property {number[]} id Line ids, repeated for each collocate of a line.
 * @property {string[]} relation
 * @property {(string | null)[]} word
 */

/**
 * @typedef {object} StatusPart
 * @property {Version} stamp
 * @property {boolean} drafting
 * @property {number | null} encoded The number of lines encoded so far, or null if not encoding.
 * @property {string[]} faults Error messages.
 */

// api/act

/**
 * A change to the project. `lines` holds line ids, and `place` is a 0-based index.
 * @typedef {{ kind: "label", lines: number[], pattern: string | null, mark?: string | null }
 *   | { kind: "accept", lines: number[], patterns: string[] }
 *   | { kind: "exploit", lines: number[], patterns: string[], on: boolean }
 *   | { kind: "remove", lines: number[] }
 *   | { kind: "create", lines: number[] } & PatternFields
 *   | { kind: "describe", pattern: string } & PatternFields
 *   | { kind: "move", pattern: string, place: number }
 *   | { kind: "merge", pattern: string, into: string }
 *   | { kind: "split", pattern: string, halves: number[][] }
 *   | { kind: "delete", pattern: string }
 *   | { kind: "draw", verb?: string, like?: number }
 *   | { kind: "renumber" | "draft" | "undo" | "redo" }
 * } ServerCommand
 */

/** @typedef {{ name: string, notation?: string, implicature?: string }} PatternFields */

/**
 * `tab` identifies the browser tab, and `seen` is the revision that the command is based on.
 * @typedef {ServerCommand & { verb: string, tab: string, seen: number }} CommandRequest
 */

/**
 * @typedef {object} CommandResponse
 * @property {string} verb
 * @property {string} title A description for the user, such as "Label 3 lines as 1".
 * @property {number} revision
 * @property {number[]} [lines] The first line that undo or redo changed, or the retrieved lines.
 * @property {string} [pattern] The name of the pattern that "create" or "split" added.
 */

// api/ask

/**
 * A read-only request. `line` and `lines` hold line ids.
 * @typedef {{ kind: "context" | "likeness", line: number }
 *   | { kind: "fillers" | "description" | "halves", lines: number[] }
 * } Query
 */

/**
 * The response to each kind of query.
 * @typedef {object} QueryResponses
 * @property {WideContext} context
 * @property {number[]} likeness Line ids, most similar first.
 * @property {SlotFillers[]} fillers
 * @property {PatternDraft} description
 * @property {SplitProposal[]} halves
 */

/**
 * @typedef {object} WideContext
 * @property {string} left
 * @property {string} node
 * @property {string} right
 * @property {[columnName: string, value: string][]} cells The line's other columns.
 */

/**
 * @typedef {object} SlotFillers
 * @property {string} relation
 * @property {number} lines The number of lines that have the slot.
 * @property {[word: string, count: number][]} words Most frequent first.
 */

/**
 * @typedef {object} PatternDraft
 * @property {string | null} notation
 * @property {string | null} implicature
 * @property {Record<string, [name: string, count: number][]>} types Semantic types, by relation.
 */

/**
 * @typedef {object} SplitProposal
 * @property {string} title
 * @property {number[][]} halves The line ids of each half, most typical first.
 */

// api/export

/**
 * @typedef {object} ExportRequest
 * @property {string} what An export type: a key of `Config.exports`.
 * @property {string} suffix
 * @property {string | null} verb Null for all verbs.
 * @property {boolean} examples Whether an entry or model includes example lines.
 */

export {};
