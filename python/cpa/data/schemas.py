"""The schema of the table of lines, which every reader of lines builds with `make_line_table`."""

import polars as pl

KWIC_SCHEMA = pl.Schema(
    {"verb": pl.String, "left": pl.String, "node": pl.String, "right": pl.String}
)
"""The columns that tagging and features need. `LineDataset.from_table` requires them."""

LINE_SCHEMA = pl.Schema(
    {
        "left": pl.String,
        "node": pl.String,
        "right": pl.String,
        "verb": pl.String,
        # While `node` is null, `left` has the whole sentence, and this may identify the node.
        "hint": pl.String,
        # The label as it was written, such as `1.a`, and the pattern that it maps to.
        "label": pl.String,
        "pattern": pl.String,
        "is_exploitation": pl.Boolean,
        # What the file states about `is_exploitation`, or null to infer it from the label.
        "is_marked": pl.Boolean,
        # Whether the label was accepted without individual verification.
        "is_bulk": pl.Boolean,
        # The citation, and the position in the user's input.
        "source": pl.String,
        "file": pl.String,
        "row": pl.Int64,
        # Null for a line that can be used.
        "why_set_aside": pl.String,
    }
)
_DEFAULTS = {"is_exploitation": False, "is_bulk": False}


def make_line_table(table: pl.DataFrame) -> pl.DataFrame:
    """Return `table` with the columns of `LINE_SCHEMA` first, followed by its other columns.

    `table` must have the columns of `KWIC_SCHEMA`. Other missing columns are null or false.
    """
    missing_columns = LINE_SCHEMA.keys() - KWIC_SCHEMA.keys() - set(table.columns)
    columns = (
        (pl.lit(_DEFAULTS.get(name)) if name in missing_columns else pl.col(name))
        .cast(dtype)
        .alias(name)
        for name, dtype in LINE_SCHEMA.items()
    )
    return table.select(*columns, pl.exclude(*LINE_SCHEMA))
