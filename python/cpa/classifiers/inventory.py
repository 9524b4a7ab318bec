"""The pattern inventory: the classes of each verb, and their label encoding."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa import _core
from cpa.data import labels
from cpa.data.dataset import LineDataset
from cpa.data.phrases import PhraseMatcher, get_head_verb
from cpa.text import inflections
from cpa.text.tagger import Tagger
from cpa.utils.arrays import BoolArray, Float32Array, IntArray


class PatternInventory:
    def __init__(self, table: pl.DataFrame, predicts_phrases: bool = False) -> None:
        self.table = table
        """`verb`, `pattern`, `lines`, `notation` and `implicature`. A verb's patterns are adjacent,
        by descending frequency, so that a tie goes to the more frequent one."""
        first_rows = table["verb"].is_first_distinct().arg_true()
        self.verb_lemmas: list[str] = table["verb"][first_rows].to_list()
        self.label_offsets = np.concatenate([first_rows.to_numpy(), [len(table)]], dtype=np.int64)
        """Verb `v` has the rows `label_offsets[v]:label_offsets[v + 1]` of `table`."""
        self.class_counts = np.diff(self.label_offsets)
        self.searchable_verbs = [
            verb for verb in self.verb_lemmas if not (predicts_phrases and " " in verb)
        ]
        """The verbs to search for in text."""
        self._verb_to_id = {verb: index for index, verb in enumerate(self.verb_lemmas)}

    @classmethod
    def from_dataset(
        cls, dataset: LineDataset, lexicon: pl.DataFrame, include_unseen: bool
    ) -> Self:
        """Build the inventory of the labels in `dataset`, with definitions from `lexicon`.

        `include_unseen` adds these verbs' patterns that have a definition and no lines.
        """
        labelled = dataset.table.select(
            "verb", pattern=dataset.patterns, group=dataset.duplicate_group_ids
        )
        pattern_counts = labelled.group_by("verb", "pattern").agg(
            lines=pl.len().cast(pl.Int64), distinct=pl.n_unique("group")
        )
        definitions = lexicon.join(pattern_counts, on="verb", how="semi").unique(
            ["verb", "pattern"], keep="last"
        )
        table = pattern_counts.join(
            definitions,
            on=["verb", "pattern"],
            how="full" if include_unseen else "left",
            coalesce=True,
        )
        table = table.with_columns(pl.col("lines", "distinct").fill_null(0))
        sort_columns = ["verb", "distinct", "lines", "pattern"]
        return cls(table.sort(sort_columns, descending=[False, True, True, False]).drop("distinct"))

    @cached_property
    def _head_verbs(self) -> list[str]:
        return list(dict.fromkeys(map(get_head_verb, self.searchable_verbs)))

    @cached_property
    def _verb_matcher(self) -> _core.Verbs:
        return _core.Verbs(
            self._head_verbs, inflections.map_forms_to_verbs(sorted(self._head_verbs))
        )

    @cached_property
    def phrase_matcher(self) -> PhraseMatcher:
        return PhraseMatcher(verb for verb in self.searchable_verbs if " " in verb)

    @cached_property
    def has_multiple_patterns(self) -> BoolArray:
        """Whether each verb has labelled lines of two patterns or more, other than x and u."""
        is_seen = (pl.col("lines") > 0) & ~pl.col("pattern").is_in(labels.NON_PATTERN_LABELS)
        seen = self.table.select(is_seen).to_series().to_numpy()
        return np.asarray(np.add.reduceat(seen, self.label_offsets[:-1]) > 1)

    def find_verbs(self, texts: Sequence[str], tagger: Tagger) -> LineDataset:
        """Return a line for each occurrence in `texts` of a known verb or a phrase's head verb.

        A head verb that is not itself known has no verb id where its phrase does not match.
        """
        dataset = LineDataset.from_raw_text(texts, tagger, self._head_verbs, self._verb_matcher)
        return self.phrase_matcher.assign_phrases(dataset)

    def encode_verbs(self, dataset: LineDataset) -> IntArray:
        """Return the inventory's id of each line's verb, or -1 for an unknown verb."""
        ids = [self._verb_to_id.get(verb, -1) for verb in dataset.verb_lemmas]
        return np.array(ids, np.int64)[dataset.verb_ids]  # type: ignore[no-any-return]

    def encode_labels(self, dataset: LineDataset, patterns: pl.Series) -> IntArray:
        """Return the index of each of `patterns` among those of its line's verb, or -1."""
        label_table = self.table.select(
            "verb", "pattern", column=pl.int_range(pl.len()).over("verb")
        )
        requested = dataset.table.select("verb", pattern=patterns)
        matches = requested.join(
            label_table, on=["verb", "pattern"], how="left", maintain_order="left"
        )
        return matches["column"].fill_null(-1).to_numpy()

    def decode_labels(
        self, verb_ids: NDArray[np.integer], label_indices: NDArray[np.integer]
    ) -> pl.Series:
        """Return the pattern names of `label_indices`, with null for -1."""
        patterns = self.table["pattern"].extend_constant(None, 1)
        return patterns.gather(
            np.where(label_indices >= 0, self.label_offsets[verb_ids] + label_indices, -1)
        )

    def get_majority_labels(self, verb_ids: NDArray[np.integer]) -> pl.Series:
        """Return the most frequent pattern of each of `verb_ids`, with null for -1."""
        return self.decode_labels(verb_ids, np.where(verb_ids >= 0, 0, -1))

    def allocate_scores(self, verb_ids: NDArray[np.integer]) -> Float32Array:
        """Return a row for each of `verb_ids`: 0 for each of its patterns, padded with -inf."""
        is_pattern = np.arange(self.class_counts.max()) < self.class_counts[verb_ids, None]
        return np.where(is_pattern, np.float32(0), np.float32(-np.inf))
