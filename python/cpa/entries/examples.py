"""Selects each pattern's examples: typical, complete, short and diverse sentences."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa.data.dataset import LineDataset
from cpa.text.sentences import trim_to_sentence

_MAX_CONTEXT_CHARS = 250
_IDEAL_SENTENCE_CHARS = 75
_CLOSING_PUNCTUATION = r"""['"’”)]*"""
_SENTENCE_START = r"""['"‘“`(]*\s?\p{Lu}"""


def select_examples(
    dataset: LineDataset, pattern_scores: NDArray[np.floating] | None, max_count: int
) -> LineDataset:
    """Return up to `max_count` lines of each pattern, best first, and as many exploitations.

    `pattern_scores` has each line's score for its own pattern. Only their ranks are used.
    """
    table = dataset.table.with_columns(
        dataset.patterns, fit=0.0 if pattern_scores is None else pl.Series(pattern_scores)
    )
    table = trim_to_sentences(table).with_row_index("place")
    text = pl.concat_str("left", "node", "right", separator=" ").str.strip_chars()
    is_complete = text.str.contains(rf"^{_SENTENCE_START}.*[.!?] ?{_CLOSING_PUNCTUATION}$")
    length = text.str.len_chars().cast(pl.Float64)
    typicality = (pl.col("fit").fill_nan(None).rank() / pl.len()).over("verb", "pattern")
    symbol_penalty = text.str.count_matches(r"""[\d()\[\]"“”;:]""").clip(upper_bound=8) / 16
    length_penalty = 0.8 * (length / _IDEAL_SENTENCE_CHARS).log().abs()
    quality = 0.7 * typicality.fill_null(0.5) + is_complete - length_penalty
    table = table.with_columns(merit=quality - symbol_penalty).sort(
        "merit", descending=True, maintain_order=True
    )

    next_word = pl.col("right").str.extract(r"\p{L}{4}", 0).str.to_lowercase()
    normalized_text = text.str.replace_all(r"\W", "")
    repetition_penalties = [
        penalty
        * pl.when(key.is_not_null()).then(pl.int_range(pl.len()).over("verb", "pattern", key))
        for key, penalty in [(next_word, 0.25), (pl.col("source"), 0.1), (normalized_text, 5)]
    ]
    table = table.sort(
        "verb",
        "pattern",
        pl.sum_horizontal(repetition_penalties) - pl.col("merit"),
        maintain_order=True,
    )
    selected = table.filter(
        pl.int_range(pl.len()).over("verb", "pattern", "is_exploitation") < max_count
    )
    return dataset[selected["place"].to_numpy()]


def trim_to_sentences(lines_table: pl.DataFrame) -> pl.DataFrame:
    """Trim `left` and `right` to the node's sentence, and at a word boundary if it is too long."""
    contexts = lines_table.select(
        pl.col("left").str.tail(2 * _MAX_CONTEXT_CHARS),
        "node",
        pl.col("right").str.head(2 * _MAX_CONTEXT_CHARS),
    )
    trimmed = [
        trim_to_sentence(f"{left} ", node, f" {right}") for left, node, right in contexts.rows()
    ]
    schema = dict.fromkeys(["left", "right"], pl.String)
    lines_table = lines_table.with_columns(pl.DataFrame(trimmed, schema=schema, orient="row"))
    left, right = pl.col("left").str.strip_chars(), pl.col("right").str.strip_chars()
    is_long_left, is_long_right = (
        side.str.len_chars() > _MAX_CONTEXT_CHARS for side in (left, right)
    )
    left = (
        pl.when(is_long_left)
        .then(left.str.tail(_MAX_CONTEXT_CHARS).str.replace(r"^\S*", "…"))
        .otherwise(left)
    )
    right = (
        pl.when(is_long_right)
        .then(right.str.head(_MAX_CONTEXT_CHARS).str.replace(r"\S*$", "…"))
        .otherwise(right)
    )
    return lines_table.with_columns(left=left, right=right)
