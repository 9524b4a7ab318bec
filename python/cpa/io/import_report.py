"""The import report: what was read from the input files, as data and as a short summary."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from cpa.data import labels
from cpa.io.hits import is_form_of
from cpa.text import inflections
from cpa.utils.progress import log

_MAX_LISTED_ITEMS = 8


@dataclass(frozen=True)
class InputInfo:
    name: str
    rows: int
    columns: dict[str, str]
    """The column name of each role that the input has."""
    sheets: Sequence[str] = ()
    skipped_sheets: Sequence[str] = ()
    has_header: bool = True
    denied_bits: int = 0
    """The mode bits of the user classes that cannot read the input."""

    @property
    def table_columns(self) -> dict[str, str]:
        """Each role's column in the loaded table, which is the role's name without a header."""
        return self.columns if self.has_header else {role: role for role in self.columns}

    def __str__(self) -> str:
        description = f"{format_count(self.rows, 'row')} of {self.name}"
        if self.sheets:
            description += f", sheet{'s' * (len(self.sheets) > 1)} {_format_list(self.sheets)}"
        if self.skipped_sheets:
            description += f" (skipped: {_format_list(self.skipped_sheets)})"
        role_order = ["verb", "pattern", "left", "sentence", "node", "right"]
        role_columns = [
            (role, self.columns[role].strip()) for role in role_order if role in self.columns
        ]
        return f"{description}, with " + ", ".join(
            role if role == name else f"{role}={name}" for role, name in role_columns
        )


@dataclass(frozen=True)
class ImportReport:
    origins: Sequence[InputInfo]
    verbs: dict[str, int]
    """The line count of each verb, in descending order."""
    patterns: pl.DataFrame
    """The line count of each pattern, in the columns `verb`, `pattern` and `lines`."""
    unlabelled: int
    exploitations: int
    set_aside: pl.DataFrame
    """The `file`, `row` and `reason` of each row that is neither trained on nor predicted."""
    warnings: Sequence[str]

    @classmethod
    def from_rows(
        cls, origins: Sequence[InputInfo], rows: pl.DataFrame, lexicon: pl.DataFrame
    ) -> Self:
        usable_rows = rows.filter(pl.col("why_set_aside").is_null())
        labelled_rows = usable_rows.drop_nulls("pattern")
        patterns = _count_rows(
            labelled_rows.select("verb", labels.get_first_alternative(pl.col("pattern")))
        )
        return cls(
            origins=origins,
            verbs=dict(_count_rows(usable_rows.select("verb")).rows()),
            patterns=patterns,
            unlabelled=len(usable_rows) - len(labelled_rows),
            exploitations=int(usable_rows["is_exploitation"].sum()),
            set_aside=rows.drop_nulls("why_set_aside").select(
                "file", "row", reason="why_set_aside"
            ),
            warnings=[
                *_warn_missing_context(usable_rows),
                *_warn_suspect_verbs(usable_rows),
                *_warn_label_typos(patterns),
                *_warn_lexicon_mismatch(patterns, lexicon),
            ],
        )

    def log(self) -> None:
        log.info(str(self))
        for warning in self.warnings:
            log.warning(warning)

    def __str__(self) -> str:
        lines = [
            f"Read {_format_list([str(origin) for origin in self.origins], '; ', 3)}.",
            self._format_counts(),
        ]
        if len(self.set_aside):
            rows_by_reason = self.set_aside.group_by("reason", maintain_order=True)
            explanations = (
                f"{_format_row_locations(rows, self.origins)}: {reason}."
                for (reason,), rows in rows_by_reason
            )
            lines.append(
                f"Set aside {format_count(len(self.set_aside), 'row')}. {' '.join(explanations)}"
            )
        return "\n".join(lines)

    def _format_counts(self) -> str:
        verbs = _format_list(
            [f"{verb} ({line_count:,})" for verb, line_count in self.verbs.items()]
        )
        summary = f"{format_count(len(self.verbs), 'verb')}: {verbs or 'none'}."
        if self.patterns.is_empty():
            return f"{summary} No labels."
        pattern_counts = [
            f"{verb} " * (len(self.verbs) > 1) + f"{pattern} ({line_count:,})"
            for verb, pattern, line_count in self.patterns.rows()
        ]
        summary += (
            f" {format_count(len(pattern_counts), 'pattern')}: {_format_list(pattern_counts)}."
        )
        if self.exploitations:
            summary += f" Exploitations among them: {self.exploitations:,}."
        return summary + (f" Unlabelled: {self.unlabelled:,}." if self.unlabelled else "")


def _count_rows(table: pl.DataFrame) -> pl.DataFrame:
    counts = table.group_by(table.columns).agg(lines=pl.len())
    return counts.sort(-pl.col("lines").cast(pl.Int64), *table.columns)


def _warn_missing_context(rows: pl.DataFrame) -> Iterator[str]:
    contextless_rows = rows.filter(~pl.concat_str("left", "right").str.contains(r"\p{L}"))
    if len(contextless_rows):
        locations = _format_row_locations(contextless_rows, ())
        yield f"{locations}: no words stand around the verb, so any prediction is a guess."


def _warn_suspect_verbs(rows: pl.DataFrame) -> Iterator[str]:
    pairs = (
        rows.select("verb", pl.col("node").str.to_lowercase()).unique(maintain_order=True).rows()
    )
    mismatches = [
        f"{node!r} for {verb!r}"
        for verb, node in pairs
        if inflections.is_verb_form(node) and not is_form_of(node, [verb])
    ]
    if mismatches:
        examples = _format_list(mismatches)
        yield f"Some nodes are forms of other verbs than their rows name: {examples}."
    unknown_verbs = [
        verb for verb, node in pairs if verb == node and not inflections.is_verb_form(verb)
    ]
    if unknown_verbs:
        yield f"These nodes may not be English verbs: {_format_list(unknown_verbs)}."


def _warn_label_typos(patterns: pl.DataFrame) -> Iterator[str]:
    is_suspect = (pl.col("lines") == 1) | pl.col("pattern").str.contains(r"[()/;+, ]")
    suspects = patterns.filter(is_suspect.any().over("verb"))
    typos = [
        f"{label!r} (like {similar_label!r})"
        for _, verb_patterns in suspects.group_by("verb", maintain_order=True)
        for label, similar_label in labels.find_label_typos(
            dict(verb_patterns.drop("verb").rows())
        ).items()
    ]
    if typos:
        yield f"These labels may be slips, and stay patterns of their own: {_format_list(typos)}."


def _warn_lexicon_mismatch(patterns: pl.DataFrame, lexicon: pl.DataFrame) -> Iterator[str]:
    if lexicon.is_empty() or patterns.is_empty():
        return
    keys = ["verb", "pattern"]
    lexicon = lexicon.with_columns(pl.col("verb").fill_null(pl.lit(patterns["verb"][0])))
    labelled = patterns.filter(~pl.col("pattern").is_in(labels.NON_PATTERN_LABELS))
    unused = lexicon.join(labelled, on="verb", how="semi").join(labelled, on=keys, how="anti")
    undefined = labelled.join(lexicon, on=keys, how="anti")
    for table, message in [
        (unused, "defined but on no line, and may still be predicted. Delete any that are stale"),
        (undefined, "on lines but not defined. Add them to --patterns, or check their spelling"),
    ]:
        if len(table):
            names = [" ".join(row) for row in table.select(keys).sort(keys).rows()]
            yield f"These patterns are {message}: {_format_list(names)}."


def _format_row_locations(rows: pl.DataFrame, origins: Sequence[InputInfo]) -> str:
    """Format the first row numbers of `rows`, with the file name unless it is the only input."""
    first_file_rows = rows.filter(file=rows["file"][0])
    row_numbers = _format_list(
        [str(row) for row in first_file_rows["row"].head(5)], total_count=len(rows)
    )
    is_only_input = [origin.name for origin in origins] == [rows["file"][0]]
    noun = "rows" if len(rows) > 1 else "row"
    return (
        f"{noun.capitalize()} {row_numbers}"
        if is_only_input
        else f"{rows['file'][0]}, {noun} {row_numbers}"
    )


def _format_list(
    names: Iterable[str],
    separator: str = ", ",
    max_items: int = _MAX_LISTED_ITEMS,
    total_count: int = 0,
) -> str:
    names = list(names)
    omitted_count = max(total_count, len(names)) - len(names[:max_items])
    return separator.join(names[:max_items]) + (
        f" and {omitted_count:,} more" if omitted_count else ""
    )


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun` in the singular or plural, as in `1,200 rows`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
