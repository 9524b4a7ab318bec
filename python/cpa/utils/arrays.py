"""Array types, and the offsets of rows of unequal length."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

type BoolArray = NDArray[np.bool_]
type IntArray = NDArray[np.int64]
type Float16Array = NDArray[np.float16]
type Float32Array = NDArray[np.float32]
type Float64Array = NDArray[np.float64]
type HashArray = NDArray[np.uint32]


def concatenate_offsets(parts: Iterable[IntArray]) -> IntArray:
    """Return the CSR row offsets of matrices with the offsets `parts`, stacked in order."""
    row_lengths = np.concatenate([np.diff(offsets) for offsets in parts])
    return np.concatenate([[0], np.cumsum(row_lengths)], dtype=np.int64)
