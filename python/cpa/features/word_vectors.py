"""Word vector features. The Rust kernels take a table with one row per token type."""

import numpy as np
from numpy.typing import NDArray

from cpa import _core
from cpa.data.dataset import LineDataset
from cpa.utils.arrays import Float32Array
from cpa.vectors.vectors import Vectors

# By Zipf's law, the word of this rank has a relative frequency of about 0.001. Its weight is 0.5.
_HALF_WEIGHT_RANK = 80
_MAX_MEAN_SAMPLE_RANK = 50_000
_MEAN_SAMPLE_SIZE = 2000


def get_type_vectors(dataset: LineDataset, vectors: Vectors) -> Float32Array:
    """Return each token type's row of the float16 `vectors`, or zeros if it has none."""
    return _gather_rows(vectors, dataset.occurrences.type_rows(vectors.vocabulary))


def pool_word_vectors(
    dataset: LineDataset, vectors: Vectors, feature_groups: list[str]
) -> Float32Array:
    type_vectors, type_weights = dataset.text.get_or_compute(
        vectors, lambda: _standardize_type_vectors(dataset, vectors)
    )
    return dataset.occurrences.pooled(dataset.selection, feature_groups, type_vectors, type_weights)


def _standardize_type_vectors(
    dataset: LineDataset, vectors: Vectors
) -> tuple[Float32Array, Float32Array]:
    """Return each type's centred, L2-normalized vector, and its inverse-frequency weight."""
    max_rank = min(len(vectors), _MAX_MEAN_SAMPLE_RANK)
    sample_rows = np.arange(0, max_rank, 1 + max_rank // _MEAN_SAMPLE_SIZE, dtype=np.int32)
    row_indices = dataset.occurrences.type_rows(vectors.vocabulary)
    type_vectors = _gather_rows(vectors, row_indices)
    _core.standardize(type_vectors, _gather_rows(vectors, sample_rows).mean(axis=0))
    ranks = row_indices + 1
    return type_vectors, (ranks / (ranks + _HALF_WEIGHT_RANK)).astype(np.float32)


def _gather_rows(vectors: Vectors, row_indices: NDArray[np.integer]) -> Float32Array:
    return _core.take_rows(vectors.matrix.view(np.uint16), row_indices)
