"""View models of entries, shared by all output formats: their content, order and wording."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Self

import polars as pl

from cpa.data.labels import NON_PATTERN_LABELS
from cpa.data.markup import detokenize
from cpa.entries.entry_data import STOP_WORDS
from cpa.entries.examples import trim_to_sentences
from cpa.io.import_report import format_count

_MAX_SLOTS = 5
_MAX_EXAMPLES = 3
_CORE_SLOT_RANKS = {"subject": 0, "object": 1}
_NO_PATTERN_DESCRIPTIONS = {"u": "fit no pattern", "x": "are not this verb"}
_DRAFTED_PART_NAMES = {
    "lines": "choice of lines",
    "notation": "notation",
    "implicature": "implicature",
}


@dataclass(frozen=True)
class ExampleView:
    before: str
    node: str
    after: str
    """`before + node + after` is the sentence, including its spaces."""
    source: str | None
    exploitation: str | None

    @classmethod
    def from_row(cls, line: dict[str, Any]) -> Self:
        before = detokenize(line["left"] + " ").lstrip()
        if before.endswith(("“ ", "‘ ", "- ", "— ")) and not before.endswith((" - ", " — ")):
            before = before.rstrip()
        after = detokenize(" " + line["right"]).rstrip()
        if after.startswith((" ”", " ’", " —")) and not after.startswith(" — "):
            after = after.lstrip()
        return cls(before, line["node"], after, line["source"], line.get("exploitation"))


@dataclass(frozen=True)
class PatternView:
    label: str
    line_count: int
    share: float
    interval: tuple[float, float] | None
    notation: str | None
    implicature: str | None
    drafted: list[str]
    slots: list[tuple[str, list[str]]]
    examples: list[ExampleView]
    exploitations: list[ExampleView]

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> Self:
        is_estimated = row.get("corpus_share") is not None
        fallback_share = 0 if row.get("sampled") else row["share"]
        return cls(
            label=row["pattern"],
            line_count=row["lines"],
            share=row["corpus_share"] if is_estimated else fallback_share,
            interval=(row["corpus_low"], row["corpus_high"]) if is_estimated else None,
            notation=row["notation"],
            implicature=row["implicature"],
            drafted=row["drafted"],
            slots=_select_slots(row["collocates"], row["lines"]),
            examples=list(map(ExampleView.from_row, row["examples"][:_MAX_EXAMPLES])),
            exploitations=list(map(ExampleView.from_row, row["exploitations"][:_MAX_EXAMPLES])),
        )

    @property
    def share_in_words(self) -> str:
        """The share as a percentage, with any interval, as in `42% (35–49)`."""
        digits = 0 if self.share >= 0.095 or not self.share else 1
        text = f"{self.share:.{digits}%}"
        if self.interval:
            text += " ({:.0f}–{:.0f})".format(*(100 * bound for bound in self.interval))
        return text

    @property
    def draft_note(self) -> str:
        """A note that names the drafted parts, or "" if there are none."""
        part_names = [name for part, name in _DRAFTED_PART_NAMES.items() if part in self.drafted]
        is_fully_drafted = "lines" in self.drafted and all(
            part in self.drafted for part in ("notation", "implicature") if getattr(self, part)
        )
        return (
            "draft"
            if is_fully_drafted
            else f"drafted {' and '.join(part_names)}"
            if part_names
            else ""
        )


@dataclass(frozen=True)
class EntryView:
    verb: str
    patterns: list[PatternView]
    summary: str

    @property
    def is_draft(self) -> bool:
        return any(pattern.drafted for pattern in self.patterns)


def build_entry_views(entries: pl.DataFrame) -> Iterator[EntryView]:
    """Yield a view for each verb of `entries`, a table of a model's entries sorted by verb."""
    for verb, group in groupby(
        _trim_examples(entries).iter_rows(named=True), lambda row: row["verb"]
    ):
        rows = list(group)
        patterns = [
            PatternView.from_row(row) for row in rows if row["pattern"] not in NON_PATTERN_LABELS
        ]
        line_count = sum(pattern.line_count for pattern in patterns)
        summary = (
            f"{format_count(len(patterns), 'pattern')}, from {format_count(line_count, 'line')}."
        )
        for row in rows:
            if row["pattern"] in NON_PATTERN_LABELS:
                summary += (
                    f" Lines that {_NO_PATTERN_DESCRIPTIONS[row['pattern']]}: {row['lines']:,}."
                )
        if sample_size := rows[0].get("sampled"):
            summary += (
                f" Shares are for the corpus, from {sample_size:,} lines, with 95% intervals."
            )
        yield EntryView(verb, patterns, summary)


def _trim_examples(entries: pl.DataFrame) -> pl.DataFrame:
    """Trim each example to the node's sentence. Older model files store more context."""
    numbered = entries.with_row_index()
    flat = numbered.select("index", "examples").explode("examples").drop_nulls().unnest("examples")
    nested = trim_to_sentences(flat).group_by("index").agg(examples=pl.struct(pl.exclude("index")))
    joined = numbered.drop("examples").join(nested, on="index", how="left", maintain_order="left")
    return joined.with_columns(pl.col("examples").fill_null([]))


def _select_slots(collocates: list[dict[str, Any]], line_count: int) -> list[tuple[str, list[str]]]:
    """Return the name and words of the subject, the object, and then other frequent slots."""
    informative = (collocate for collocate in collocates if collocate["word"] not in STOP_WORDS)
    slots = []
    for relation, group in groupby(informative, lambda collocate: collocate["relation"]):
        slot_collocates = list(group)
        total_count = sum(collocate["count"] for collocate in slot_collocates)
        is_frequent = total_count >= min(3, line_count / 4) and slot_collocates[0]["count"] > (
            line_count > 20
        )
        if relation in _CORE_SLOT_RANKS or is_frequent:
            name = relation.removeprefix("pp_").replace("_", " ")
            slots.append(
                (
                    _CORE_SLOT_RANKS.get(relation, 2),
                    -total_count,
                    name,
                    _select_words(slot_collocates),
                )
            )
    return [(name, words) for _, _, name, words in sorted(slots)[:_MAX_SLOTS]]


def _select_words(collocates: list[dict[str, Any]]) -> list[str]:
    """Return the distinct words. Names that occur once are omitted, unless no other word exists."""
    preferred = [
        collocate
        for collocate in collocates
        if collocate["count"] > 1 or not collocate["word"][0].isupper()
    ]
    words: dict[str, str] = {}
    for collocate in preferred or collocates:
        words.setdefault(collocate["word"].lower(), collocate["word"])
    return list(words.values())
