"""An LDA-style projection of encoder embeddings that separates senses, learned across verbs.

With W the covariance of standardized vectors within senses, and T that within verbs:

1. Whiten by W + λI, where λ is _SHRINKAGE times W's mean eigenvalue.
2. Rotate onto the eigenvectors of the whitened T - W, by descending eigenvalue.
3. Scale each by its eigenvalue to the power _EIGENVALUE_EXPONENT.
"""

import numpy as np
from numpy.typing import NDArray

from cpa.ml.feature_matrix import compute_group_means
from cpa.utils.arrays import Float32Array, Float64Array

_SHRINKAGE = 2.0
_EIGENVALUE_EXPONENT = 0.3
_MAX_GROUP_WEIGHT = 200
"""Upper bound on the total weight of one sense or verb, in lines."""


def fit_discriminant_projection(
    standardized: Float32Array, verb_ids: NDArray[np.integer], sense_ids: NDArray[np.integer]
) -> Float32Array:
    """Return the projection matrix for `standardized` embeddings, given each row's two ids."""
    within_senses = _compute_within_group_covariance(standardized, sense_ids)
    between_senses = _compute_within_group_covariance(standardized, verb_ids) - within_senses
    variances, eigenvectors = np.linalg.eigh(within_senses)
    whitening = eigenvectors / np.sqrt(variances + _SHRINKAGE * variances.mean())
    eigenvalues, eigenvectors = np.linalg.eigh(whitening.T @ between_senses @ whitening)
    scaled = whitening @ eigenvectors * np.maximum(eigenvalues, 0) ** _EIGENVALUE_EXPONENT
    return np.ascontiguousarray(scaled[:, ::-1], np.float32)


def _compute_within_group_covariance(
    rows: Float32Array, group_ids: NDArray[np.integer]
) -> Float64Array:
    group_sizes = np.bincount(group_ids)[group_ids]
    weights = np.minimum(1, _MAX_GROUP_WEIGHT / group_sizes) * (group_sizes > 1)
    unbiased_weights = weights * group_sizes / np.maximum(group_sizes - 1, 1)
    deviations = rows - compute_group_means(rows, group_ids)[group_ids]
    deviations *= np.sqrt(unbiased_weights, dtype=np.float32)[:, None]
    return np.asarray((deviations.T @ deviations) / weights.sum(), np.float64)
