/** Predicates and sort orders for lines, and the parser of the filter field. */

/** @import { Line } from "./types.js" */

import { formatRelation } from "./dom.js";
import { getPatternName, store } from "./store.js";

/** @typedef {(line: Line) => boolean} LinePredicate */
/** @typedef {(line: Line) => (number | string)[]} SortKeyFunction */

const NOVELTY_THRESHOLD = 0.75;
const LABEL_ERROR_THRESHOLD = 0.5;
const SORT_CONTEXT_CHARS = 60;
const SORT_LAST = Number.POSITIVE_INFINITY;
/** Sort keys that put a missing value after all real values. */
const MISSING_SCORE = 2;
const MISSING_RANK = 1e9;
const MISSING_WORD = "\uffff";

/**
 * Returns whether the label of `line` is probably wrong, and the model predicts another.
 * @param {Line} line
 * @returns {boolean}
 */
export const hasLikelyLabelError = (line) =>
  line.label !== null &&
  line.labelErrorProbability > LABEL_ERROR_THRESHOLD &&
  line.predicted !== getPatternName(line);

/**
 * Returns whether `line` is unlabelled and dissimilar to every pattern.
 * @param {Line} line
 * @returns {boolean}
 */
export const isNovel = (line) => line.label === null && line.novelty > NOVELTY_THRESHOLD;

/**
 * The preset filters, by the text of their buttons.
 * @type {Record<string, { tooltip: string, predicate: LinePredicate }>}
 */
export const LINE_CATEGORIES = {
  All: { tooltip: "Every line", predicate: () => true },
  Unlabelled: { tooltip: "Lines with no label of yours", predicate: (line) => line.label === null },
  "In bulk": {
    tooltip: "Labels given to several lines at once",
    predicate: (line) => line.labelMethod === "bulk",
  },
  Suspect: { tooltip: "Labels that are probably slips", predicate: hasLikelyLabelError },
  "No fit": {
    tooltip: "Lines that are unlike every pattern, or labelled u",
    predicate: (line) => isNovel(line) || line.label === "u",
  },
};

const tokenize = (text) => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
const getLeftContextKey = ({ left }) =>
  tokenize(left.slice(-SORT_CONTEXT_CHARS)).reverse().join(" ");
const getRightContextKey = ({ right }) => tokenize(right.slice(0, SORT_CONTEXT_CHARS)).join(" ");
const getRankKey = (line) =>
  line.label === null ? (line.labelNextRank ?? MISSING_RANK) : SORT_LAST;
const getScoreKey = (line, score) => (line.label === null ? (score ?? MISSING_SCORE) : SORT_LAST);
/** @param {Line} line */
const getConfidenceOrFit = (line) => line.confidence ?? line.fitScore;

function getFillerKey(line, slotRelation) {
  const collocate = line.collocates.find(([relation, word]) => word && relation === slotRelation);
  return collocate?.[1].toLowerCase() ?? MISSING_WORD;
}

/**
 * A factory of the sort key function for each order, by its display name.
 * @type {Record<string, () => SortKeyFunction>}
 */
export const SORT_ORDERS = {
  "Label next": () => (line) => [getRankKey(line), -line.labelledAt],
  Pattern: () => {
    const indicesByName = new Map(store.patterns.map(({ pattern }, index) => [pattern, index]));
    return (line) => {
      const name = getPatternName(line);
      return [indicesByName.get(name) ?? SORT_LAST, name ?? "~", -line.fitScore];
    };
  },
  "Least confident": () => (line) => [getScoreKey(line, getConfidenceOrFit(line))],
  "Most confident": () => (line) => [getScoreKey(line, -getConfidenceOrFit(line))],
  "Most novel": () => (line) => [getScoreKey(line, -line.novelty)],
  "Most suspect": () => (line) => [-line.labelErrorProbability],
  "Left context": () => (line) => [getLeftContextKey(line)],
  Verb: () => (line) => [line.node.toLowerCase(), getRightContextKey(line)],
  "Right context": () => (line) => [getRightContextKey(line)],
  Subject: () => (line) => [getFillerKey(line, "subject")],
  Object: () => (line) => [getFillerKey(line, "object")],
  Particle: () => (line) => [getFillerKey(line, "particle")],
  "Last labelled": () => (line) => [-line.labelledAt],
  "As in the file": () => () => [],
};

/**
 * Returns a copy of `lines`, sorted lexicographically by `getSortKeys` and then by id.
 * @param {Line[]} lines
 * @param {SortKeyFunction} getSortKeys
 * @returns {Line[]}
 */
export function sortLines(lines, getSortKeys) {
  const compareEntries = ([keysA, lineA], [keysB, lineB]) => {
    const differingIndex = keysA.findIndex((key, index) => key !== keysB[index]);
    if (differingIndex < 0) return lineA.id - lineB.id;
    return keysA[differingIndex] < keysB[differingIndex] ? -1 : 1;
  };
  const entries = lines.map((line) => [getSortKeys(line), line]);
  return entries.sort(compareEntries).map(([, line]) => line);
}

const toSnakeCase = (text) => text.toLowerCase().replaceAll(" ", "_");

/**
 * Returns the filter term that matches `word` in `relation`, such as "object=gun".
 * @param {string} relation
 * @param {string | null} word
 * @returns {string}
 */
export const formatCollocateTerm = (relation, word) =>
  `${toSnakeCase(formatRelation(relation))}=${toSnakeCase(word ?? "")}`;

/**
 * Parses `text` into a predicate that requires every term to match. A leading "-" negates a term.
 * @param {string} text
 * @returns {LinePredicate}
 */
export function parseFilter(text) {
  const terms = text.toLowerCase().match(/-?"[^"]*"?|\S+/g) ?? [];
  const predicates = terms.map((term) => {
    const isNegated = /^-./.test(term);
    const predicate = parseTerm((isNegated ? term.slice(1) : term).replaceAll('"', ""));
    return isNegated ? (line) => !predicate(line) : predicate;
  });
  return (line) => predicates.every((predicate) => predicate(line));
}

/** @returns {LinePredicate} */
function parseTerm(term) {
  const [, metric, operator, digits] = term.match(/^(confidence|novelty)([<>])([\d.]+)%?$/) ?? [];
  if (metric) {
    const isProportion = /^0?\./.test(digits);
    const threshold = isProportion ? Number(digits) : digits / 100;
    // NaN fails both comparisons, so a labelled or unscored line never matches.
    const getScore = (line) => (line.label === null ? (line[metric] ?? Number.NaN) : Number.NaN);
    return (line) => (operator === "<" ? getScore(line) < threshold : getScore(line) > threshold);
  }
  const [, field, value] = term.match(/^([\w/]+)=(.*)$/) ?? [];
  if (field === "pattern") return (line) => toSnakeCase(getPatternName(line) ?? "") === value;
  if (field === "left" || field === "right") return (line) => tokenize(line[field]).includes(value);
  if (field) {
    const expectedTerm = term.replace(/^pp_/, "");
    // An empty value, as in "object=", matches any filler.
    const matchesTerm = ([relation, word]) =>
      formatCollocateTerm(relation, value && word) === expectedTerm;
    return (line) => line.collocates.some(matchesTerm);
  }
  return (line) => `${line.left} ${line.node} ${line.right}`.toLowerCase().includes(term);
}
