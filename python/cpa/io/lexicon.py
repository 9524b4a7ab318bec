"""Reads lexicons, which hold each pattern's notation and implicature."""

import polars as pl

from cpa._core import CpaError
from cpa.data import labels, markup
from cpa.io import column_inference
from cpa.io.raw_table import (
    LEXICON_COLUMNS,
    PATTERN_TEXT_COLUMNS,
    ReadOptions,
    make_text_table,
    normalize_column_name,
)
from cpa.io.readers import TableInput, load_raw_table, select_role_columns

EMPTY_LEXICON = make_text_table([], LEXICON_COLUMNS)


def read_pattern_table(source: TableInput) -> pl.DataFrame:
    """Return every pattern of a lexicon in order, with or without text.

    The columns are `verb`, which is null if the table has none, `pattern`, `notation`,
    `implicature`, and the flags `drafted_notation` and `drafted_implicature`.
    """
    input_name, raw_table = load_raw_table(source, ReadOptions(for_lexicon=True))
    return clean_pattern_table(
        input_name, raw_table.table if raw_table.lexicon is None else raw_table.lexicon
    )


def clean_pattern_table(name: str, table: pl.DataFrame) -> pl.DataFrame:
    """Normalize `table` to the columns of `read_pattern_table`. `name` is for error messages."""
    role_columns = column_inference.infer_lexicon_columns(name, table)
    if "pattern" not in role_columns or not {"notation", "implicature"} & role_columns.keys():
        raise CpaError(
            f"{name} needs a pattern column, and notation or implicature. It has: "
            f"{', '.join(table.columns)}."
        )
    if drafted_columns := [
        name for name in table.columns if normalize_column_name(name) == "drafted"
    ]:
        role_columns["drafted"] = drafted_columns[0]
    drafted_parts = pl.col("drafted").str.to_lowercase().fill_null("")
    cells = select_role_columns(
        name, table, role_columns, [*LEXICON_COLUMNS, "drafted"]
    ).with_columns(
        markup.normalize_whitespace(pl.col(PATTERN_TEXT_COLUMNS)).replace("", None),
        verb=labels.normalize_verb(pl.col("verb")),
        label=labels.clean_label(pl.col("pattern")),
        **{f"drafted_{part}": drafted_parts.str.contains(part) for part in PATTERN_TEXT_COLUMNS},
    )
    cells = labels.resolve_patterns(cells).filter(~pl.col("is_exploitation"))
    unlabelled_rows = cells.filter(pl.col("pattern").is_null())
    for text in unlabelled_rows.select(pl.coalesce(PATTERN_TEXT_COLUMNS)).to_series():
        if text:
            raise CpaError(f"In {name}, {text!r} has no pattern. Give it its label.")
    # Each verb keeps its own spelling of a label. Of repeated rows, the last has the text.
    spelling = pl.first("label").over("verb", "pattern")
    patterns = cells.drop_nulls("pattern").with_columns(pattern=spelling)
    has_text = pl.any_horizontal(pl.col(PATTERN_TEXT_COLUMNS).is_not_null())
    patterns = patterns.filter(has_text | ~has_text.any().over("verb", "pattern"))
    patterns = patterns.unique(["verb", "pattern"], keep="last", maintain_order=True)
    return patterns.select(*LEXICON_COLUMNS, *(f"drafted_{part}" for part in PATTERN_TEXT_COLUMNS))
