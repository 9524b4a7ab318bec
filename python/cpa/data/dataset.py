"""A sliceable dataset of concordance lines, with their table, tags, ids and cached features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import polars as pl
import xxhash
from numpy.typing import NDArray

from cpa import _core
from cpa.data import labels
from cpa.data.tagged_text import MAX_CONTEXT_CHARS, TaggedText
from cpa.text.tagger import Tagger
from cpa.utils.arrays import BoolArray, IntArray

_BATCH_SIZE = 2048
"""The number of lines whose dense features are in memory at once."""


class Feature[Value](Protocol):
    """An expensive per-line computation. Features that compare equal share a cache."""

    def __hash__(self) -> int: ...

    def compute(self, dataset: LineDataset) -> Sequence[Value]: ...


@dataclass(frozen=True, eq=False, repr=False)
class LineDataset:
    """Concordance lines. Slicing is cheap: slices share the tagged text and the feature cache."""

    text: TaggedText
    verb_lemmas: Sequence[str]
    _base_verb_ids: NDArray[np.integer]
    _base_table: pl.DataFrame | None
    """None for raw text, which spaCy's forked workers must be able to tag without polars."""
    ids: IntArray
    """Each line's index in the unsliced dataset."""
    masked_positions: NDArray[np.integer] | None = None
    """For each line, the position of a token to mask, for occlusion attribution."""

    @classmethod
    def from_table(cls, table: pl.DataFrame, text: Tagger | TaggedText) -> Self:
        """Build a dataset from `verb`, `left`, `node` and `right`. Other columns are retained."""
        text = TaggedText.from_table(table, text) if isinstance(text, Tagger) else text
        verb_lemmas = table["verb"].unique().sort()
        verb_ids = verb_lemmas.search_sorted(table["verb"]).to_numpy()
        return cls(text, verb_lemmas.to_list(), verb_ids, table, np.arange(len(table)))

    @classmethod
    def from_raw_text(
        cls,
        texts: Sequence[str],
        tagger: Tagger,
        verb_lemmas: Sequence[str],
        verb_matcher: _core.Verbs,
    ) -> Self:
        """Build a line per occurrence of `verb_lemmas`, which are in `verb_matcher`'s order."""
        text, verb_ids = TaggedText.from_raw_text(texts, tagger, verb_matcher)
        return cls(text, verb_lemmas, verb_ids, None, np.arange(len(verb_ids)))

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: NDArray[np.integer] | NDArray[np.bool_] | slice) -> Self:
        masked_positions = None if self.masked_positions is None else self.masked_positions[index]
        return replace(self, ids=self.ids[index], masked_positions=masked_positions)

    def find_indices(self, condition: pl.Expr) -> IntArray:
        """Return the indices of the lines whose rows satisfy `condition`."""
        return np.flatnonzero(self.table.select(condition.fill_null(False)).to_series().to_numpy())

    def filter(self, condition: pl.Expr) -> Self:
        return self[self.find_indices(condition)]

    def sort_by_content(self) -> Self:
        """Return the lines in an order that is independent of the input order.

        Seeded samples, folds and ties are then invariant to shuffling the rows. Near-duplicates
        follow their original, so adding them has no effect either.
        """
        text = pl.concat_str("verb", "left", "node", "right", "pattern", ignore_nulls=True)
        keys = self.base_table.select(text.fill_null("")).to_series()
        hashes = np.array([xxhash.xxh3_64_intdigest(key.encode()) for key in keys], np.uint64)
        group_ids = self.duplicate_group_ids
        return self[np.lexsort([hashes[self.ids], group_ids != self.ids, hashes[group_ids]])]

    def iter_batches(self) -> Iterator[tuple[slice, Self]]:
        for start in range(0, len(self), _BATCH_SIZE):
            batch_slice = slice(start, start + _BATCH_SIZE)
            yield batch_slice, self[batch_slice]

    def group_by_verb(self) -> Iterator[tuple[str, IntArray]]:
        """Yield the lemma and the line indices of each verb that has lines."""
        verb_ids = self.verb_ids
        order = np.argsort(verb_ids, kind="stable")
        for line_indices in np.split(order, np.flatnonzero(np.diff(verb_ids[order])) + 1):
            if len(line_indices):
                yield self.verb_lemmas[verb_ids[line_indices[0]]], line_indices

    def with_tagger(self, tagger: Tagger) -> Self:
        """Return `self` if `tagger` has tagged it, or else a new dataset of only these lines."""
        if tagger.is_equivalent(self.tagger) and self.text.is_tagged:
            return self
        dataset = self.from_table(self.table, tagger)
        if self.text.is_cached("copies"):
            dataset.text.get_or_compute("copies", lambda: self.duplicate_group_ids)
        return dataset

    def with_patterns(self, patterns: Sequence[str | None]) -> Self:
        """Return a copy with new labels. `patterns` has one per row of `base_table`."""
        return self.with_columns(pl.DataFrame({"pattern": pl.Series(patterns, dtype=pl.String)}))

    def with_columns(self, columns: pl.DataFrame) -> Self:
        """Return a copy with `columns` set in `base_table`. They must not change the text."""
        return replace(self, _base_table=self.base_table.with_columns(columns))

    def with_verbs(self, verb_lemmas: Sequence[str], verb_ids: np.ndarray) -> Self:
        """Return a copy with new verbs, given as `verb_ids` into `verb_lemmas`.

        `verb_lemmas` must start with the current lemmas, which lines outside this slice keep.
        """
        base_verb_ids = self._base_verb_ids.copy()
        base_verb_ids[self.ids] = verb_ids
        table = self._base_table
        if table is not None:
            table = table.with_columns(
                verb=pl.Series(verb_lemmas, dtype=pl.String).gather(base_verb_ids)
            )
        return replace(
            self, verb_lemmas=verb_lemmas, _base_verb_ids=base_verb_ids, _base_table=table
        )

    def with_masked_tokens(self, positions: NDArray[np.integer]) -> Self:
        return replace(self, masked_positions=positions)

    @property
    def verb_ids(self) -> NDArray[np.integer]:
        """Each line's index in `verb_lemmas`."""
        return self._base_verb_ids[self.ids]  # type: ignore[no-any-return]

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row per line. For raw text, it has `text`, `start`, `end`, `node` and `verb`."""
        if self._base_table is not None:
            return self._base_table[self.ids]
        node_spans = self.text.node_spans[self.ids].astype(np.int64)
        texts = self.text.original_texts
        nodes = [
            texts[index][start:end]
            for index, start, end in zip(*node_spans.T.tolist(), strict=True)
        ]
        return pl.DataFrame(node_spans, schema=["text", "start", "end"], orient="row").with_columns(
            node=pl.Series(nodes, dtype=pl.String),
            verb=pl.Series(self.verb_lemmas, dtype=pl.String).gather(self.verb_ids),
        )

    @property
    def base_table(self) -> pl.DataFrame:
        """The unsliced table, which `ids` indexes."""
        assert self._base_table is not None
        return self._base_table

    @cached_property
    def patterns(self) -> pl.Series:
        """Each line's training label: the first alternative of its `pattern`."""
        return self.table.select(labels.get_first_alternative(pl.col("pattern"))).to_series()

    @property
    def is_verified(self) -> BoolArray:
        """False for labels that were accepted in bulk, which must be excluded from evaluation."""
        return ~self.table.get_column(
            "is_bulk", default=pl.repeat(False, len(self), eager=True)
        ).to_numpy()

    @property
    def duplicate_group_ids(self) -> NDArray[np.integer]:
        """Each line's near-duplicate group, identified by the input row of its original."""

        def compute_group_ids() -> NDArray[np.integer]:
            contexts = pl.col("left").str.tail(400), pl.col("right").str.head(400)
            # Some corpora write "did n't".
            left, right = (context.str.replace_all(r" (n['’]t)\b", "$1") for context in contexts)
            kwic_table = self.base_table.select("verb", left, "node", right)
            return _core.copy_groups(kwic_table.rows())

        return self.text.get_or_compute("copies", compute_group_ids)[self.ids]  # type: ignore[no-any-return]

    @property
    def unique_indices(self) -> IntArray:
        """The index of the first line of each near-duplicate group, ascending."""
        first_indices: IntArray = np.unique(self.duplicate_group_ids, return_index=True)[1]
        return np.sort(first_indices)

    @property
    def tagger(self) -> Tagger:
        return self.text.tagger

    @property
    def occurrences(self) -> _core.Uses:
        """The tagged text in the Rust core, whose methods take `selection`."""
        return self.text.occurrences

    @property
    def selection(self) -> tuple[IntArray, NDArray[np.integer] | None]:
        return self.ids, self.masked_positions

    def get_or_compute_feature[Value](self, feature: Feature[Value]) -> Sequence[Value]:
        """Return `feature` for each line. Values are cached across slices, unless masked."""
        if self.masked_positions is not None:
            return feature.compute(self)
        cache: dict[int, Value] = self.text.get_or_compute(feature, dict)
        ids = self.ids.tolist()
        if missing_ids := sorted({line_id for line_id in ids if line_id not in cache}):
            cache.update(
                zip(
                    missing_ids,
                    feature.compute(replace(self, ids=np.array(missing_ids))),
                    strict=True,
                )
            )
        return [cache[line_id] for line_id in ids]

    def extract_arguments(self, include_uncertain: bool = False) -> pl.DataFrame:
        """Return a row per syntactic argument, according to the word sketch grammar.

        The columns are `line` (an index into this dataset), `relation`, `word`, the token's
        `position`, `form` and `tag`, and its `start` and `end` in the line's text.
        `include_uncertain` adds candidates that are mostly not arguments, but are useful features.
        """
        schema = pl.Schema(
            {"line": pl.Int64, "position": pl.Int64, "relation": pl.String, "word": pl.String}
        )
        rows = self.occurrences.arguments(self.selection, include_uncertain)
        arguments = pl.DataFrame(rows, schema=schema, orient="row")
        tokens = self.occurrences.tokens_at(arguments["position"].to_list())
        token_table = pl.DataFrame(
            tokens, schema={"form": pl.String, "tag": pl.String}, orient="row"
        )
        spans = self.occurrences.spans(arguments["position"].to_numpy()).astype(np.int64)
        return arguments.hstack(token_table).with_columns(start=spans[:, 0], end=spans[:, 1])

    def get_contexts(
        self, max_context_chars: int = MAX_CONTEXT_CHARS
    ) -> list[tuple[str, str, str]]:
        """Return each line's left context, node and right context, with the spaces between them."""
        masked_spans = (
            np.zeros((len(self), 2), int)
            if self.masked_positions is None
            else self.occurrences.spans(self.masked_positions)
        )
        return [
            self.text.get_context(line_id, max_context_chars, span)
            for line_id, span in zip(self.ids.tolist(), masked_spans.tolist(), strict=True)
        ]
