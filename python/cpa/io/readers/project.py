"""Reads a workbench project as its input rows, with the current labels and lexicon."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl

from cpa._core import CpaError
from cpa.data import labels
from cpa.data.schemas import make_line_table
from cpa.io.raw_table import (
    LEXICON_COLUMNS,
    LINE_COLUMNS,
    PATTERN_TEXT_COLUMNS,
    RawTable,
    ReadOptions,
    concatenate_by_role,
)
from cpa.project import schema
from cpa.project.schema import NOT_REMOVED_CONDITION, select
from cpa.utils.pipes import get_display_name

_LABEL_SOURCES = ["file", "key", "accepted", labels.BULK]
"""The values of `lines.how`: an input file, a key press, an accepted suggestion, a bulk action."""


def read(path: Path, options: ReadOptions) -> RawTable | None:
    if not schema.is_project(path):
        return None
    if options.requested_columns:
        raise CpaError(f"{path} is a project, which knows its own columns. Drop --column.")
    database = schema.connect(path, is_read_only=True)
    with closing(database), schema.translate_sqlite_errors(path):
        database.execute("BEGIN")
        if options.for_lexicon:
            return RawTable(format_patterns(select(database, "patterns")))
        return read_project_rows(
            database, get_display_name(path), select(database, "lines", (), NOT_REMOVED_CONDITION)
        )


def format_patterns(patterns: pl.DataFrame) -> pl.DataFrame:
    """Return a project's `patterns` as a lexicon, whose `drafted` names the drafted parts."""
    parts = (pl.when(_is_drafted(part)).then(pl.lit(part)) for part in PATTERN_TEXT_COLUMNS)
    drafted = pl.concat_str(parts, separator=" and ", ignore_nulls=True).replace("", None)
    return patterns.sort("verb", "rank").select(*LEXICON_COLUMNS, drafted=drafted)


def _is_drafted(part: str) -> pl.Expr:
    return pl.col(f"drafted_{part}").cast(pl.Boolean).fill_null(False)


def build_label_expression() -> pl.Expr:
    """Return an expression for the full label: the pattern and any exploitation code."""
    return pl.concat_str("pattern", pl.lit(".") + pl.col("mark"), ignore_nulls=True).replace(
        "", None
    )


def extract_lexicon(patterns: pl.DataFrame, is_drafted: bool = False) -> pl.DataFrame:
    """Return the text that a user wrote or approved, or if `is_drafted`, the drafted text."""
    texts = (pl.when(_is_drafted(part) == is_drafted).then(part) for part in PATTERN_TEXT_COLUMNS)
    table = patterns.with_columns(texts).select(LEXICON_COLUMNS)
    return table.filter(pl.col("notation").is_not_null() | pl.col("implicature").is_not_null())


def read_project_rows(database: sqlite3.Connection, name: str, lines: pl.DataFrame) -> RawTable:
    """Return the input rows of `lines`, a subset of the project's `lines` table."""
    patterns = select(database, "patterns").sort("verb", "rank")
    lexicon = extract_lexicon(patterns)
    if lines.is_empty():
        return RawTable(pl.DataFrame(), lexicon=lexicon)
    lines = lines.with_columns(label=build_label_expression())
    groups = lines.with_row_index("place").partition_by("input")
    parts = [_load_input_rows(database, name, group) for group in groups]
    table = concatenate_by_role(parts)[pl.concat(groups)["place"].arg_sort()]
    for column_name, generated_values in {
        labels.HOW_LABELLED_COLUMN: _LABEL_SOURCES,
        labels.IS_EXPLOITATION_COLUMN: ["true", "false"],
    }.items():
        if column_name in table.columns:
            is_generated = (
                table[column_name]
                .cast(pl.String)
                .str.to_lowercase()
                .is_in(["", *generated_values])
                .all()
            )
            table = (
                table.drop(column_name)
                if is_generated
                else table.rename({column_name: f"own_{column_name}"})
            )
    line_table = lines.select(
        "left",
        "node",
        "right",
        verb=pl.col("verb").replace("", None),
        label="label",
        is_bulk=pl.col("how").eq_missing(labels.BULK),
        is_marked=pl.when(pl.col("set_aside").is_null()).then(pl.col("mark").is_not_null()),
        source="source",
        file=pl.lit(name),
        row=pl.int_range(1, pl.len() + 1, dtype=pl.Int64),
        why_set_aside="set_aside",
        is_exploitation=pl.col("mark").is_not_null(),
        pattern="pattern",
    )
    line_table = make_line_table(line_table)
    table = table.with_columns(lines["how"].alias(labels.HOW_LABELLED_COLUMN))
    inferred_exploitation = labels.resolve_patterns(line_table.drop("is_marked"))["is_exploitation"]
    if (inferred_exploitation != line_table["is_marked"]).any():
        table = table.with_columns(line_table["is_marked"].alias(labels.IS_EXPLOITATION_COLUMN))
    drafts = extract_lexicon(
        patterns.join(lines, on=["verb", "pattern"], how="semi", maintain_order="left"),
        is_drafted=True,
    )
    return RawTable(
        table, lexicon=lexicon, lines=line_table, role_columns=parts[0][1], drafts=drafts
    )


def _load_input_rows(
    database: sqlite3.Connection, name: str, lines: pl.DataFrame
) -> tuple[pl.DataFrame, dict[str, str]]:
    """Return the rows of one input or of the corpus, and the column name of each role."""
    if lines["input"][0] is None:
        sampled_lines = lines.with_columns(id="position", pattern="label")
        return sampled_lines.select("id", *LINE_COLUMNS, "source"), {
            role: role for role in LINE_COLUMNS
        }
    query = "SELECT headings, cells FROM inputs WHERE id = ?"
    try:
        columns_json, cells = database.execute(query, [lines["input"][0]]).fetchone()
        table, role_columns = pl.read_ipc(cells)[lines["row"]], json.loads(columns_json)
    except (pl.exceptions.PolarsError, OSError, TypeError, ValueError) as error:
        raise CpaError(f"{name} is damaged. Restore it from a copy.") from error
    if "pattern" not in role_columns:
        role_columns["pattern"] = "label" if "pattern" in table.columns else "pattern"
    return table.with_columns(lines["label"].alias(role_columns["pattern"])), role_columns
