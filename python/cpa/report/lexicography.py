"""Terminal rendering of word sketches, audits and tagged lines."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import polars as pl
from rich.columns import Columns
from rich.text import Text

from cpa.report.entries import highlight_notation, indent_text
from cpa.report.terminal import (
    build_table,
    format_kwic,
    make_safe_text,
    print_section,
    stdout_console,
)

if TYPE_CHECKING:
    from cpa.annotation.audit import AuditResult

_MAX_RELATIONS = 12
_MAX_CONFUSED_PAIRS = 10


def print_sketch(
    word: str, collocates: pl.DataFrame, similar: pl.DataFrame | None, top: int
) -> None:
    """Print the `top` collocates per relation. Those with count 1 are hidden, unless all are."""
    print_section(make_safe_text(word, "bold underline"))
    is_repeated = pl.col("count") > 1
    visible_collocates = collocates.filter(is_repeated | ~is_repeated.any())
    relations = visible_collocates.select("relation", "collocate", "count", "score").partition_by(
        "relation"
    )
    relations.sort(key=lambda relation_rows: -relation_rows["count"].sum())
    panels = [
        build_table(
            "",
            [relation_rows["relation"][0], "count", "score"],
            (
                [name, count, f"{score:.1f}"]
                for _, name, count, score in relation_rows.head(top).rows()
            ),
        )
        for relation_rows in relations[:_MAX_RELATIONS]
    ]
    if similar is not None:
        rows = ([name, f"{score:.3f}"] for name, score in similar.rows())
        panels.append(build_table("", ["similar words", ""], rows))
    print_section(Columns(panels, padding=(1, 3), equal=True))


def print_audit(audit: AuditResult, top: int) -> None:
    suspect_lines = audit.lines.drop_nulls("likelier")
    predicate = "is probably a slip" if audit.slips == 1 else "are probably slips"
    print_section(
        make_safe_text(
            f"{audit.slips or 'None'} of {len(audit.lines):,} labels {predicate}.", "bold"
        )
    )
    if top and len(suspect_lines):
        print_section(
            make_safe_text("The most suspect lines, each with the chance that its label is a slip:")
        )
    for row in suspect_lines.head(top).iter_rows(named=True):
        row_prefix = f"{row['file']}, row" if audit.lines["file"].n_unique() > 1 else "Row"
        header = (
            make_safe_text(f"{row_prefix} {row['row']}: {row['verb']} "),
            make_safe_text(row["pattern"], "red"),
            " → ",
            make_safe_text(row["likelier"], "green"),
        )
        stdout_console.print(Text.assemble(*header, (f"  suspicion {row['suspicion']:.0%}", "dim")))
        stdout_console.print(
            indent_text(
                format_kwic(row["left"], row["node"], row["right"], stdout_console.width - 4)
            )
        )
    stdout_console.print()
    rows = (
        [verb, pattern, other_pattern, f"{confused_count} of {line_count}"]
        for verb, pattern, other_pattern, confused_count, line_count, _ in audit.pairs.head(
            _MAX_CONFUSED_PAIRS
        ).rows()
    )
    print_section(
        build_table(
            "Patterns that are hard to tell apart",
            ["verb", "pattern", "other", "mixed up"],
            rows,
            3,
        )
        if len(audit.pairs)
        else "No two patterns are often mixed up."
    )


def print_tagged(texts: Sequence[str], tags: pl.DataFrame, patterns: pl.DataFrame) -> None:
    """Print each of `texts`, followed by its rows in `tags`, the result of `Model.tag`."""
    tags = tags.join(patterns, on=["verb", "pattern"], how="left", maintain_order="left")
    for text_index, text in enumerate(texts):
        rows = tags.filter(text=text_index).to_dicts()
        sentence = make_safe_text(text)
        parts: list[Any] = [sentence]
        for row in rows:
            sentence.stylize("bold yellow", row["start"], row["end"])
            node = make_safe_text(row["node"], "yellow")
            label = make_safe_text(f"{row['verb']} {row['pattern'] or 'abstained'}", "bold cyan")
            confidence = "" if row["confidence"] is None else f" ({row['confidence']:.0%})"
            definition = highlight_notation(row["notation"] or row["implicature"])
            parts.append(
                indent_text(Text.assemble(node, ": ", label, confidence, "  ", definition))
            )
            for column in ("runners_up", "deciding_words", "nearest_lines"):
                if row.get(column):
                    prefix = column.replace("_", " ") + ": "
                    parts.append(
                        indent_text(Text.assemble((prefix, "dim"), make_safe_text(row[column])), 8)
                    )
        if not rows:
            parts.append(indent_text(make_safe_text("No verb that the model knows.", "dim")))
        print_section(*parts)


def print_lines(lines: pl.DataFrame) -> None:
    for left, node, right in lines.select("left", "node", "right").rows():
        stdout_console.print(format_kwic(left, node, right, stdout_console.width))


def print_labelling_order(lines: pl.DataFrame, ranks: pl.Series) -> None:
    texts = lines.select("left", "node", "right").fill_null("").rows()
    kwic_lines = (
        format_kwic(left, node, right, stdout_console.width - 12) for left, node, right in texts
    )
    print_section(build_table("", ["", "label_next"], zip(kwic_lines, ranks, strict=True)))


def print_predictions(lines: pl.DataFrame, predictions: pl.DataFrame) -> None:
    kwic_width = (
        stdout_console.width
        - 20
        - max(map(len, ["predicted", *predictions["predicted"].drop_nulls()]))
    )
    rows = (
        [
            format_kwic(line["left"], line["node"] or "", line["right"], kwic_width),
            prediction["predicted"],
            None if prediction["confidence"] is None else f"{prediction['confidence']:.0%}",
        ]
        for line, prediction in zip(lines.to_dicts(), predictions.to_dicts(), strict=True)
    )
    print_section(build_table("", ["", "predicted", "confidence"], rows, 2))
