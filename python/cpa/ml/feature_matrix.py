"""Dense and hashed sparse feature matrices, with one row per line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cpa.utils.arrays import BoolArray, Float32Array, HashArray, IntArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class HashedFeatures(NamedTuple):
    """CSR rows of feature hashes and values. Row `i` is `offsets[i]:offsets[i + 1]`."""

    offsets: IntArray
    keys: HashArray
    values: Float32Array

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        return cls(
            compute_offsets(np.concatenate([np.diff(part.offsets) for part in parts])),
            np.concatenate([part.keys for part in parts]),
            np.concatenate([part.values for part in parts]),
        )

    def fold_to_dense(self, width: int) -> Float32Array:
        """Return `width` dense columns by signed feature hashing, which preserves dot products.

        They are preserved in expectation. A key determines both its column and its sign.
        """
        row_count = len(self.offsets) - 1
        flat_indices = (
            np.repeat(np.arange(row_count) * width, np.diff(self.offsets)) + self.keys % width
        )
        signed_values = np.where(self.keys >> 31, self.values, -self.values)
        return (
            np.bincount(flat_indices, signed_values, row_count * width)
            .astype(np.float32)
            .reshape(row_count, width)
        )

    def to_csr(self) -> tuple[csr_array, HashArray]:
        """Return a CSR matrix with one column per distinct key, and the sorted keys."""
        from scipy.sparse import csr_array

        keys, columns = np.unique(self.keys, return_inverse=True)
        shape = (len(self.offsets) - 1, len(keys))
        csr_arrays = (self.values, columns.astype(np.int32), self.offsets.astype(np.int32))
        return csr_array(csr_arrays, shape), keys


@dataclass(frozen=True)
class FeatureMatrix:
    """X = [dense, sparse]."""

    dense: Float32Array
    sparse: csr_array
    keys: HashArray
    """The feature hash of each sparse column."""

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: NDArray[np.integer] | BoolArray | slice) -> FeatureMatrix:
        return FeatureMatrix(self.dense[rows], self.sparse[rows], self.keys)

    def compute_kernel(self, other: FeatureMatrix) -> Float32Array:
        """Return the linear kernel X Yᵀ, where Y is `other`."""
        products: Float32Array = self.dense @ other.dense.T
        products += (self.sparse @ other.sparse.T).toarray()
        return products

    def compute_squared_norms(self) -> Float32Array:
        dense_squared_norms = np.einsum("ij,ij->i", self.dense, self.dense)
        return np.asarray(dense_squared_norms + (self.sparse * self.sparse).sum(axis=1))

    def transpose_dot(
        self, coefficients: NDArray[np.floating]
    ) -> tuple[Float32Array, Float32Array]:
        """Return Xᵀ A as its dense and sparse parts, where A is `coefficients`."""
        coefficients = coefficients.astype(np.float32, copy=False)
        return (coefficients.T @ self.dense).T, self.sparse.T @ coefficients

    def compute_mean_row(self) -> tuple[Float32Array, Float32Array]:
        """Return the mean row as one column, in the format of `transpose_dot`."""
        return self.transpose_dot(np.full((len(self), 1), 1 / len(self)))

    def dot(self, weights: tuple[Float32Array, Float32Array]) -> Float32Array:
        """Return X W, where W is `weights`, in the format of `transpose_dot`."""
        return np.asarray(self.dense @ weights[0] + self.sparse @ weights[1])

    def compute_centred_cosines(self, other: FeatureMatrix) -> Float32Array:
        """Return pairwise cosine similarities, after centring on m, the mean row of `other`.

        (x - m)·(y - m) = x·y - x·m - y·m + m·m, so the sparse rows are never centred explicitly.
        """
        mean = other.compute_mean_row()
        self_dot_mean = self.dot(mean)[:, 0]
        other_dot_mean = other.dot(mean)[:, 0]
        mean_squared_norm = other_dot_mean.mean()

        def compute_centred_norms(matrix: FeatureMatrix, dot_mean: Float32Array) -> Float32Array:
            squared_norms = matrix.compute_squared_norms() - 2 * dot_mean + mean_squared_norm
            return np.asarray(np.sqrt(np.maximum(squared_norms, 1e-6)))

        products = (
            self.compute_kernel(other) - self_dot_mean[:, None] - other_dot_mean + mean_squared_norm
        )
        norm_products = np.outer(
            compute_centred_norms(self, self_dot_mean), compute_centred_norms(other, other_dot_mean)
        )
        return np.asarray(products / norm_products)


def compute_offsets(row_lengths: Sequence[int] | NDArray[np.integer]) -> IntArray:
    """Return the CSR row offsets for `row_lengths`."""
    return np.concatenate([[0], np.cumsum(row_lengths)]).astype(np.int64)


def compute_group_means(
    rows: np.ndarray, group_ids: NDArray[np.integer], min_group_count: int = 0
) -> np.ndarray:
    """Return the mean row of at least `min_group_count` groups. An empty group gets zeros."""
    from scipy.sparse import csr_array

    group_sizes = np.bincount(group_ids, minlength=min_group_count)
    row_weights = (1 / group_sizes[group_ids]).astype(np.float32)
    averaging_matrix = csr_array(
        (row_weights, (group_ids, np.arange(len(group_ids)))), (len(group_sizes), len(group_ids))
    )
    return np.asarray(averaging_matrix @ rows)


def l2_normalize(vectors: np.ndarray) -> np.ndarray:
    """Scale `vectors` to unit L2 norm along the last axis. A zero vector stays zero."""
    norms = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    normalized: np.ndarray = vectors / np.maximum(norms, np.float32(1e-20))[..., None]
    return normalized
