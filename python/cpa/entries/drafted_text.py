"""Fills a lexicon's missing definitions with drafted text, and records which are drafted."""

import polars as pl

from cpa.data.labels import NON_PATTERN_LABELS

CREDITS = "Implicatures that cpa drafted are glosses of WordNet 3.0, Princeton University."
_KEY_COLUMNS = ["verb", "pattern"]
_TEXT_COLUMNS = ["notation", "implicature"]


def fill_missing_definitions(
    patterns: pl.DataFrame, drafts: pl.DataFrame, auto_labelled: pl.DataFrame | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return `patterns` with null texts filled from `drafts`, and a row for each drafted `part`.

    `auto_labelled` has the `verb` and `pattern` of each line that the user did not label.
    """
    joined = patterns.join(
        drafts.unique(_KEY_COLUMNS, keep="last"),
        on=_KEY_COLUMNS,
        how="left",
        suffix="_new",
        maintain_order="left",
    )
    rows_by_part = {
        part: joined.filter(pl.col(part).is_null(), pl.col(f"{part}_new").is_not_null())
        for part in _TEXT_COLUMNS
    }
    if auto_labelled is not None:
        rows_by_part["lines"] = auto_labelled.filter(~pl.col("pattern").is_in(NON_PATTERN_LABELS))
    drafted_parts = pl.concat(
        rows.select(*_KEY_COLUMNS, part=pl.lit(part)) for part, rows in rows_by_part.items()
    )
    texts = (pl.coalesce(part, f"{part}_new") for part in _TEXT_COLUMNS)
    return joined.with_columns(texts).select(patterns.columns), drafted_parts.unique().sort(
        *_KEY_COLUMNS, "part"
    )


def get_credits(drafted_parts: pl.DataFrame) -> str:
    """Return the WordNet attribution if `drafted_parts` has an implicature, or else ""."""
    return CREDITS if "implicature" in drafted_parts["part"] else ""
