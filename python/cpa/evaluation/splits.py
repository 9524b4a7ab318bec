"""The first paper's frequency filter, and stratified splits that keep duplicates together."""

import numpy as np
import polars as pl

from cpa.data.dataset import LineDataset
from cpa.utils.arrays import BoolArray, IntArray


def make_frequent_pattern_mask(dataset: LineDataset, min_lines: int) -> BoolArray:
    """Return a mask of lines whose pattern has `min_lines` or more, in verbs with two such."""
    table = dataset.table.select("verb", dataset.patterns)
    table = table.with_columns(is_frequent=pl.len().over("verb", "pattern") >= min_lines)
    has_multiple_patterns = pl.col("pattern").filter("is_frequent").n_unique().over("verb") > 1
    return table.select(pl.col("is_frequent") & has_multiple_patterns).to_series().to_numpy()


def make_test_mask(dataset: LineDataset, seed: int) -> BoolArray:
    """Return a test mask: 20% of each pattern's duplicate groups, rounded up, or none if just 1."""
    shuffled, group_indices = _shuffle_groups(dataset, seed)
    is_test = (pl.int_range(pl.len()) * 5 < pl.len()) & (pl.len() > 1)
    return shuffled.select(is_test.over("verb", "pattern")).to_series()[group_indices].to_numpy()


def assign_folds(dataset: LineDataset, fold_count: int, seed: int) -> IntArray:
    """Return each line's fold index, stratified by verb and pattern."""
    return np.asarray(_shuffle_groups(dataset, seed)[1] % fold_count)


def _shuffle_groups(dataset: LineDataset, seed: int) -> tuple[pl.DataFrame, IntArray]:
    """Shuffle the duplicate groups within each verb and pattern.

    Returns:
        A table with one row per group, and each line's row index in that table.
    """
    unique_indices = dataset.unique_indices
    table = dataset.table.select("verb", dataset.patterns, group=dataset.duplicate_group_ids)
    sort_keys = np.random.default_rng(seed).random(len(unique_indices))
    shuffled = table[unique_indices].with_columns(luck=sort_keys).sort("verb", "pattern", "luck")
    group_indices = table["group"].replace_strict(shuffled["group"], np.arange(len(shuffled)))
    return shuffled, group_indices.to_numpy()
