"""Tagged texts with their node spans and a cache, shared by all slices of a dataset."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa import _core
from cpa.text.sentences import find_sentence_span
from cpa.text.tagger import Tagger
from cpa.text.truecasing import lowercase_span, restore_case

MAX_CONTEXT_CHARS = 2000
"""The maximum number of characters on each side of a node that any classifier reads."""


@dataclass(eq=False)
class TaggedText:
    tagger: Tagger
    original_texts: Sequence[str]
    node_spans: NDArray[np.integer]
    """A row per line: the index of its text, and the start and end of its node in that text."""
    is_prose: bool = False
    """If true, a line's context is its sentence, which other lines may share."""
    _occurrences: _core.Uses | None = None
    _cache: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def from_table(cls, table: pl.DataFrame, tagger: Tagger) -> Self:
        left = pl.col("left").str.tail(MAX_CONTEXT_CHARS)
        right = pl.col("right").str.head(MAX_CONTEXT_CHARS)
        start = left.str.len_chars() + 1
        columns = table.select(
            text=pl.concat_str(left, pl.col("node"), right, separator=" "),
            index=pl.int_range(pl.len()),
            start=start,
            end=start + pl.col("node").str.len_chars(),
        )
        return cls(tagger, columns["text"].to_list(), columns.drop("text").to_numpy())

    @classmethod
    def from_raw_text(
        cls, texts: Sequence[str], tagger: Tagger, verb_matcher: _core.Verbs
    ) -> tuple[Self, NDArray[np.integer]]:
        """Tag `texts` with a line at each match of `verb_matcher`, and return the verb ids."""
        restored = restore_case(texts)
        occurrences, rows = _core.Uses.of_verbs(tagger.tag(restored), restored, verb_matcher)
        tagged = cls(tagger, texts, rows[:, :3], is_prose=True, _occurrences=occurrences)
        tagged.texts = restored
        return tagged, rows[:, 3]

    @cached_property
    def texts(self) -> Sequence[str]:
        """The truecased texts, from which all features are computed."""
        restored = restore_case(self.original_texts)
        for index, start, end in self.node_spans.tolist():
            restored[index] = lowercase_span(restored[index], start, end)
        return restored

    @property
    def is_tagged(self) -> bool:
        return self._occurrences is not None

    @property
    def occurrences(self) -> _core.Uses:
        """The tagged verb occurrences. Tagging is lazy, because some classifiers need no tags."""
        if self._occurrences is None:
            node_spans = [(start, end) for _, start, end in self.node_spans.tolist()]
            self._occurrences = _core.Uses.at_spans(
                self.tagger.tag(self.texts), self.texts, node_spans
            )
        return self._occurrences

    def get_or_compute[Value](self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return the cached value for `key`, calling `compute` on a cache miss."""
        if key not in self._cache:
            self._cache[key] = compute()
        value: Value = self._cache[key]
        return value

    def get_cached(self, key: Hashable) -> Any:
        return self._cache[key]

    def is_cached(self, key: Hashable) -> bool:
        return key in self._cache

    def get_context(
        self, line_id: int, max_context_chars: int, masked_span: Sequence[int]
    ) -> tuple[str, str, str]:
        """Return the left context, node and right context of `line_id`, without `masked_span`."""
        index, start, end = self.node_spans[line_id].tolist()
        text: str = self.texts[index]
        context_start, context_end = max(0, start - max_context_chars), end + max_context_chars
        if self.is_prose:
            sentence_span = find_sentence_span(
                text[context_start:context_end], start - context_start, end - context_start
            )
            context_start, context_end = (
                context_start + sentence_span[0],
                context_start + sentence_span[1],
            )

        def slice_unmasked(slice_start: int, slice_end: int) -> str:
            if slice_start <= masked_span[0] < slice_end:
                return text[slice_start : masked_span[0]] + text[masked_span[1] : slice_end]
            return text[slice_start:slice_end]

        return (
            slice_unmasked(context_start, start),
            text[start:end],
            slice_unmasked(end, context_end),
        )
