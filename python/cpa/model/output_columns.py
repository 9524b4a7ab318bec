"""The columns that cpa adds to a user's table."""

import polars as pl

from cpa.data.dataset import LineDataset
from cpa.model import explanation
from cpa.utils.progress import log

ADDED_COLUMNS = [
    "predicted",
    "confidence",
    "label_next",
    "novelty",
    "why_abstained",
    *explanation.EXPLANATION_COLUMNS,
]
"""The columns that cpa may add. A rerun replaces them."""


def align_to_input_rows(prediction_table: pl.DataFrame, dataset: LineDataset) -> pl.DataFrame:
    """Join `prediction_table` by `id` to all input rows. Skipped rows get only `why_abstained`."""
    rows = dataset.base_table.select(id=pl.int_range(pl.len()), reason="why_set_aside")
    joined = rows.join(prediction_table, on="id", how="left", maintain_order="left")
    return joined.with_columns(pl.coalesce("why_abstained", "reason")).drop("id", "reason")


def append_output_columns(table: pl.DataFrame, output_table: pl.DataFrame) -> pl.DataFrame:
    """Append `output_table`, replacing earlier output and renaming conflicting user columns."""
    if "why_abstained" in output_table.columns and output_table["why_abstained"].is_null().all():
        output_table = output_table.drop("why_abstained")
    table = table.drop(_find_previous_output_columns(table), strict=False)
    for name in (
        name for name in ADDED_COLUMNS if name in table.columns and name in output_table.columns
    ):
        new_name = f"own_{name}"
        while new_name in table.columns:
            new_name = f"own_{new_name}"
        log.info(f"Your column {name} is kept as {new_name}.")
        table = table.rename({name: new_name})
    return table.hstack(output_table)


def _find_previous_output_columns(table: pl.DataFrame) -> list[str]:
    """Return the columns of `table` that an earlier run wrote, excluding any that may be the
    user's.

    In cpa's output `confidence` follows `predicted`, and has fractions with four decimals.
    """
    column_names = table.columns
    start = column_names.index("predicted") if "predicted" in column_names else len(column_names)
    if column_names[start + 1 : start + 2] != ["confidence"]:
        return ["label_next", "why_abstained"] if _has_ranks(table) else []
    confidences = _to_decimal_strings(table["confidence"])
    has_output_precision = (
        confidences.is_empty()
        or (confidences.str.len_chars() > 4).any()
        or "label_next" in column_names
    )
    if not (_are_fractions(confidences) and has_output_precision):
        return []
    output_names = [name for name in column_names[start:] if name in ADDED_COLUMNS]
    return [
        name
        for name in output_names
        if name != "novelty" or _are_fractions(_to_decimal_strings(table[name]))
    ]


def _has_ranks(table: pl.DataFrame) -> bool:
    if "label_next" not in table.columns:
        return False
    ranks = _to_decimal_strings(table["label_next"])
    return ranks.str.contains(r"^\d+(?:\.0)?$").all() and ranks.is_unique().all()


def _to_decimal_strings(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).drop_nulls().str.replace(",", ".")


def _are_fractions(values: pl.Series) -> bool:
    return values.str.contains(r"^[01](?:\.\d{1,4})?$").all()
