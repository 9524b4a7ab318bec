"""Finds multiword verbs, such as *give up*, with the core's phrase matcher."""

from collections.abc import Iterable, Sequence
from enum import IntEnum

import numpy as np
import polars as pl

from cpa import _core
from cpa.data.dataset import LineDataset
from cpa.data.schemas import KWIC_SCHEMA
from cpa.text.tagger import Tagger
from cpa.utils.arrays import BoolArray, IntArray

_MAX_CONTEXT_CHARS = 200


class MatchLevel(IntEnum):
    ABSENT = 0
    ALIGNED = 1
    """The phrase's words follow the verb, as those of *hang back* do in "hung down her back"."""
    GRAMMATICAL = 2
    """The words follow the verb, and their parts of speech are consistent with the phrase."""


def get_head_verb(phrase: str) -> str:
    return phrase.partition(" ")[0]


class PhraseMatcher:
    """Matches the multiword `verbs`, contiguous or split. It does not use polars."""

    def __init__(self, verbs: Iterable[str]) -> None:
        self.verbs = list(verbs)
        heads = list(map(get_head_verb, self.verbs))
        self.head_ids = {head: index for index, head in enumerate(dict.fromkeys(heads))}
        self.core = _core.Phrases(
            [(verb, self.head_ids[head]) for verb, head in zip(self.verbs, heads, strict=True)]
        )

    def find_best_matches(self, dataset: LineDataset) -> tuple[IntArray, BoolArray]:
        """Return each line's best phrase, as an index into `verbs` or -1, and if it is grammatical.

        A line's candidates are the phrases that start with its verb.
        """
        head_ids = np.array([self.head_ids.get(verb, -1) for verb in dataset.verb_lemmas], np.int64)
        head_ids = head_ids[dataset.verb_ids]
        indices, is_grammatical = np.full(len(dataset), -1), np.zeros(len(dataset), bool)
        if len(candidates := np.flatnonzero(head_ids >= 0)):
            indices[candidates], is_grammatical[candidates] = self.core.find_best_matches(
                dataset.occurrences, dataset[candidates].selection, head_ids[candidates]
            )
        return indices, is_grammatical

    def assign_phrases(self, dataset: LineDataset) -> LineDataset:
        """Return `dataset` with each verb replaced by its longest grammatical phrase, if any."""
        if not self.verbs:
            return dataset
        indices, is_grammatical = self.find_best_matches(dataset)
        lemmas = list(dict.fromkeys([*dataset.verb_lemmas, *self.verbs]))
        lemma_ids = {lemma: index for index, lemma in enumerate(lemmas)}
        phrase_ids = np.array([lemma_ids[verb] for verb in self.verbs])
        return dataset.with_verbs(
            lemmas, np.where(is_grammatical, phrase_ids[indices], dataset.verb_ids)
        )


def make_phrase_dataset(rows: Sequence[Sequence[str]], tagger: Tagger) -> LineDataset:
    """Return a dataset with truncated contexts, from `rows` of (head verb, left, node, right)."""
    table = pl.DataFrame(rows, schema=KWIC_SCHEMA, orient="row").with_columns(
        pl.col("left").str.tail(_MAX_CONTEXT_CHARS), pl.col("right").str.head(_MAX_CONTEXT_CHARS)
    )
    return LineDataset.from_table(table, tagger)


def match_phrases(rows: Sequence[Sequence[str]], tagger: Tagger) -> list[MatchLevel]:
    """Return the match level of the verb in each of `rows`, given as (verb, left, node, right).

    A single-word verb always matches, and its row is not tagged.
    """
    levels = [MatchLevel.GRAMMATICAL] * len(rows)
    phrasal_indices = [index for index, (verb, *_) in enumerate(rows) if " " in verb]
    dataset = make_phrase_dataset([rows[index] for index in phrasal_indices], tagger)
    for phrase, line_indices in dataset.group_by_verb():
        head_ids = np.zeros(len(line_indices), np.int64)
        matches, is_grammatical = _core.Phrases([(phrase, 0)]).find_best_matches(
            dataset.occurrences, dataset[line_indices].selection, head_ids
        )
        for index, level in zip(line_indices, (matches >= 0) + 1 * is_grammatical, strict=True):
            levels[phrasal_indices[index]] = MatchLevel(level)
    return levels
