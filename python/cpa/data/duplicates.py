"""Deduplicates and fingerprints lines. `LineDataset.duplicate_group_ids` defines the groups."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import xxhash
from numpy.typing import NDArray

from cpa.data.dataset import LineDataset
from cpa.utils.arrays import Float64Array, IntArray

_CENTRED_WINDOW_WORDS = 3
_SIDE_WINDOW_WORDS = 8


@dataclass(frozen=True)
class Deduplication:
    """One representative line for each (near-duplicate group, label) pair of a dataset."""

    unique_indices: IntArray
    """The index of each representative, which is the first line of its pair, ascending."""
    inverse_indices: IntArray
    """For every line, the index of its representative in `unique_indices`."""
    weights: Float64Array
    """For each representative, the fraction of its group that has its label."""

    @classmethod
    def from_dataset(cls, dataset: LineDataset) -> Self:
        table = pl.DataFrame(
            {"group": dataset.duplicate_group_ids, "pattern": dataset.patterns}
        ).with_row_index()
        representatives = table.select(
            first=pl.first("index").over("group", "pattern"),
            weight=pl.len().over("group", "pattern") / pl.len().over("group"),
        )
        unique_indices, inverse_indices = np.unique(
            representatives["first"].to_numpy().astype(np.int64), return_inverse=True
        )
        return cls(
            unique_indices, inverse_indices, representatives["weight"].to_numpy()[unique_indices]
        )


def compute_fingerprints(dataset: LineDataset) -> NDArray[np.uint64]:
    """Return three window hashes per line, to recognize training lines without storing text.

    A duplicate that is truncated or differs by one word still shares one of the hashes.
    """
    left, node, right = (
        text.str.to_lowercase().str.extract_all(r"\w+")
        for text in (pl.col("left").str.tail(150), pl.col("node"), pl.col("right").str.head(150))
    )

    def join_window(left_count: int, right_count: int) -> pl.Expr:
        return pl.concat_list(
            left.list.tail(left_count), node, right.list.head(right_count)
        ).list.join(" ")

    centred = join_window(_CENTRED_WINDOW_WORDS, _CENTRED_WINDOW_WORDS)
    windows = dataset.table.select(
        middle=centred,
        left=pl.when(left.list.len() >= _SIDE_WINDOW_WORDS)
        .then(join_window(_SIDE_WINDOW_WORDS, 1))
        .otherwise(centred),
        right=pl.when(right.list.len() >= _SIDE_WINDOW_WORDS)
        .then(join_window(0, _SIDE_WINDOW_WORDS))
        .otherwise(centred),
    )
    hashes = [xxhash.xxh3_64_intdigest(text.encode()) for row in windows.rows() for text in row]
    return np.array(hashes, np.uint64).reshape(-1, windows.width)
