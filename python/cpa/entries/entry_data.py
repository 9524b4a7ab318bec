"""The tables that a model stores to display its verbs' entries."""

import calendar
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import polars as pl

from cpa.data.dataset import LineDataset
from cpa.data.labels import NON_PATTERN_LABELS
from cpa.entries.examples import trim_to_sentences
from cpa.storage.container import StateDict
from cpa.text.inflections import is_common_word

_MAX_COLLOCATES_PER_SLOT = 6
_MIN_PLURAL_PROPORTION = 0.7
_KEY_SCHEMA = {"verb": pl.String(), "pattern": pl.String()}
EMPTY_CONFUSIONS = pl.DataFrame(
    schema=_KEY_SCHEMA | {"predicted": pl.String(), "lines": pl.Int64()}
)
EMPTY_DRAFTED_PARTS = pl.DataFrame(schema=_KEY_SCHEMA | {"part": pl.String()})
STOP_WORDS = [
    "i",
    "me",
    "you",
    "he",
    "him",
    "she",
    "her",
    "it",
    "we",
    "us",
    "they",
    "them",
    "who",
    "whom",
    "which",
    "what",
    "that",
    "this",
    "these",
    "those",
    "all",
    "some",
    "any",
    "each",
    "both",
    "one",
    "[number]",
    "there",
    "whether",
    "if",
    "how",
    "when",
    "where",
    "why",
]
STOP_WORDS += calendar.month_name[1:]
"""Uninformative words, which are never shown as collocates."""


@dataclass(frozen=True)
class EntryData:
    collocates: pl.DataFrame
    """`verb`, `pattern`, `relation`, `word` and `count`, most typical first."""
    examples: pl.DataFrame
    """`verb`, `pattern`, `left`, `node`, `right` and `source`, best first. `exploitation` is the
    line's label if it is an exploitation, or else null."""
    confusions: pl.DataFrame = field(default_factory=EMPTY_CONFUSIONS.clone)
    """Out-of-fold confusion counts: `lines` for each `verb`, `pattern` and `predicted`."""
    drafted: pl.DataFrame = field(default_factory=EMPTY_DRAFTED_PARTS.clone)
    """Each `part` of a pattern that cpa drafted: `lines`, `notation` or `implicature`."""

    @classmethod
    def from_dataset(
        cls, dataset: LineDataset, examples: LineDataset, keeps_names: bool = True
    ) -> Self:
        """Build entries with the collocates of `dataset` and the sentences of `examples`."""
        sentences = trim_to_sentences(examples.table).select(
            "verb",
            examples.patterns,
            "left",
            "node",
            "right",
            "source",
            exploitation=pl.when("is_exploitation").then("label"),
        )
        return cls(_extract_collocates(dataset, keeps_names), sentences)

    @classmethod
    def from_state_dict(cls, state: StateDict) -> Self:
        return cls(state["collocates"], state["examples"], state["confusions"], state["drafted"])

    def to_state_dict(self) -> StateDict:
        return {
            "collocates": self.collocates,
            "examples": self.examples,
            "confusions": self.confusions,
            "drafted": self.drafted,
        }

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(
            collocates=pl.concat(part.collocates for part in parts),
            examples=pl.concat(part.examples for part in parts),
            confusions=pl.concat(part.confusions for part in parts),
            drafted=pl.concat(part.drafted for part in parts),
        )

    def build_entry_table(self, patterns: pl.DataFrame) -> pl.DataFrame:
        """Return `patterns` sorted by label, with `share` and the nested entry data of each."""
        line_count = pl.when(~pl.col("pattern").is_in(NON_PATTERN_LABELS)).then("lines")
        result = patterns.with_columns(
            share=(line_count / line_count.sum().over("verb")).fill_nan(0)
        )
        is_normal = pl.col("exploitation").is_null()
        record = pl.struct(pl.exclude(*_KEY_SCHEMA))
        for name, table, value in [
            ("collocates", self.collocates, record),
            ("examples", self.examples.filter(is_normal).drop("exploitation"), record),
            ("exploitations", self.examples.filter(~is_normal), record),
            ("drafted", self.drafted, pl.col("part")),
        ]:
            verb_rows = table.join(patterns, on="verb", how="semi", maintain_order="left")
            nested = verb_rows.group_by(*_KEY_SCHEMA).agg(value.alias(name))
            result = result.join(nested, on=list(_KEY_SCHEMA), how="left", maintain_order="left")
            result = result.with_columns(pl.col(name).fill_null([]))
        descending_share = -pl.col("share")
        return result.sort(
            "verb", *get_label_sort_keys(), descending_share, nulls_last=True, maintain_order=True
        )


def get_label_sort_keys() -> list[pl.Expr]:
    """Return keys that sort labels by number, then letter. Both are null for a textual label."""
    number = pl.col("pattern").str.extract(r"^\d+", 0).cast(pl.Int64, strict=False)
    return [number, pl.when(number.is_not_null()).then(pl.col("pattern"))]


def count_confusions(predictions: pl.DataFrame) -> pl.DataFrame:
    """Count the rows of `predictions` for each `verb`, `pattern` and `predicted`."""
    keys = [*_KEY_SCHEMA, "predicted"]
    return predictions.group_by(keys).agg(lines=pl.len().cast(pl.Int64)).sort(keys)


def get_display_form() -> pl.Expr:
    """Return an expression for the display form of each row of a dataset's `arguments`.

    It is the lemma, except for names and for nouns that are usually plural, such as *tears*.
    """
    lemma = pl.col("word").str.replace(r"-[^-]*$", "")
    is_plural = pl.col("tag") == "NNS"
    plural = pl.when(is_plural).then(pl.col("form").str.to_lowercase()).min().over("word")
    common_noun_form = (
        pl.when(is_plural.mean().over("word") > _MIN_PLURAL_PROPORTION)
        .then(plural)
        .otherwise(lemma)
    )
    return pl.when(pl.col("tag").str.starts_with("NNP")).then("form").otherwise(common_noun_form)


def drop_names(arguments: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of `arguments` that are certainly not names.

    Taggers miss some names, so a word must also be in lower case, and in the lexicon.
    """
    is_common = pl.Series([is_common_word(form) for form in arguments["form"]], dtype=pl.Boolean)
    return arguments.filter(is_common, ~pl.col("tag").str.starts_with("NNP"))


def _extract_collocates(dataset: LineDataset, keeps_names: bool) -> pl.DataFrame:
    arguments = (
        dataset.extract_arguments() if keeps_names else drop_names(dataset.extract_arguments())
    )
    collocates = arguments.with_columns(word=get_display_form()).filter(
        ~pl.col("word").is_in(STOP_WORDS)
    )
    collocates = collocates.hstack(
        dataset.table.select("verb", dataset.patterns)[collocates["line"]]
    )
    counts = collocates.group_by("verb", "pattern", "relation", "word").agg(count=pl.len())
    # A typical collocate is frequent in this pattern and rare in the verb's other patterns.
    typicality = pl.col("count") ** 2 / pl.col("count").sum().over("verb", "relation", "word")
    is_name = pl.col("word").str.contains(r"^\p{Lu}")
    ranked = counts.sort("verb", "pattern", "relation", -typicality, is_name, "word")
    rank = pl.int_range(pl.len()).over("verb", "pattern", "relation")
    return ranked.filter(rank < _MAX_COLLOCATES_PER_SLOT)
