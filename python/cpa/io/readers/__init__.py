"""One reader for each format. To add a format, add its reader to `READERS`.

A reader returns `None` for a file that is not in its format.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import polars as pl

from cpa._core import CpaError
from cpa.io.raw_table import RawTable, ReadOptions
from cpa.io.readers import (
    all_words,
    delimited,
    framenet,
    pdev,
    project,
    records,
    senseval,
    sketch_engine,
    workbook,
)
from cpa.utils.files import StrPath, require_path
from cpa.utils.permissions import find_denied_bits
from cpa.utils.pipes import get_display_name

type TableInput = StrPath | pl.DataFrame
READERS: list[Callable[[Path, ReadOptions], RawTable | None]] = [
    project.read,
    all_words.read_directory,
    framenet.read,
    workbook.read,
    records.read_parquet,
    all_words.read,
    sketch_engine.read,
    senseval.read,
    pdev.read,
    records.read_json,
    delimited.read,
]


def try_read_raw_table(path: Path, options: ReadOptions) -> RawTable | None:
    return next((raw_table for reader in READERS if (raw_table := reader(path, options))), None)


def load_raw_table(source: TableInput, options: ReadOptions) -> tuple[str, RawTable]:
    """Return the display name of `source` and its table. Raise if no reader accepts it."""
    if isinstance(source, pl.DataFrame):
        return "the table", RawTable(source)
    if not isinstance(source, str | os.PathLike):
        raise CpaError(f"Give a path or a polars DataFrame, not a {type(source).__name__}.")
    raw_table = try_read_raw_table(require_path(source), options)
    if raw_table is None:
        line_columns = "left, node and right, or sentence"
        expected_columns = (
            "verb, pattern, notation and implicature" if options.for_lexicon else line_columns
        )
        raise CpaError(f"{source} has no row of headings, such as {expected_columns}. Add one.")
    return get_display_name(Path(source)), replace(
        raw_table, denied_bits=find_denied_bits([source])
    )


def select_role_columns(
    input_name: str, table: pl.DataFrame, role_columns: dict[str, str], requested_roles: list[str]
) -> pl.DataFrame:
    """Return one text column for each of `requested_roles`, all null if `table` lacks the role."""
    for role in set(requested_roles) & role_columns.keys():
        if table[role_columns[role]].dtype.is_nested():
            raise CpaError(
                f"In {input_name}, the column {role_columns[role]!r} holds lists or records. "
                'Make it text, or from pandas, write orient="records".'
            )
    null_column = pl.Series([None] * len(table), dtype=pl.String)
    return pl.DataFrame(
        {
            role: table[role_columns[role]].cast(pl.String) if role in role_columns else null_column
            for role in requested_roles
        }
    )
