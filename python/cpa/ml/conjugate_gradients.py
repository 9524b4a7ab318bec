"""Solves (X Xᵀ + R) A = Y without forming X Xᵀ, so memory is linear in the size of X.

Uses preconditioned conjugate gradients on all columns of Y at once. The preconditioner is the
Nyström approximation from some landmark rows L of X, made exact on the diagonal:

    U = X Lᵀ (L Lᵀ)^-½        P = U Uᵀ + D,  where D = R + diag(X Xᵀ - U Uᵀ)

    P⁻¹ = D⁻¹ - D⁻¹ U (I + Uᵀ D⁻¹ U)⁻¹ Uᵀ D⁻¹        (Woodbury)
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cpa.ml.feature_matrix import FeatureMatrix
from cpa.utils.arrays import BoolArray, Float32Array, Float64Array, IntArray

_LANDMARK_COUNT = 800
_TOLERANCE = 0.01
"""Maximum norm of a column's residual, relative to the norm of that column of Y."""
_FOLD_TOLERANCE = 0.05
_MAX_ITERATIONS = 500
_BATCH_SIZE = 8192


class ConjugateGradientSolver:
    def __init__(self, features: FeatureMatrix, penalties: NDArray[np.floating]) -> None:
        self._features = features
        self._penalties = penalties.astype(np.float32)[:, None]
        self._basis = _compute_nystrom_basis(features)
        approximate_diagonal = np.einsum("ij,ij->i", self._basis, self._basis)
        self._diagonal = penalties + np.maximum(
            features.compute_squared_norms() - approximate_diagonal, 0
        )

    def solve(
        self, targets: NDArray[np.floating], fold_masks: list[BoolArray]
    ) -> list[Float32Array]:
        """Return A, then a less precise A without the rows of each mask in `fold_masks`.

        Excluded rows get zeros. All systems are solved together, because an iteration's time is
        dominated by reading X, whatever the number of columns.
        """
        is_used = np.column_stack(
            [np.ones(len(targets), bool), *(~is_held_out for is_held_out in fold_masks)]
        )
        target_count = targets.shape[1]
        mask = is_used.astype(np.float32).repeat(target_count, axis=1)
        precondition = self._build_preconditioner(mask, fold_masks)
        residual = np.tile(targets.astype(np.float32), is_used.shape[1]) * mask
        tolerances = np.repeat([_TOLERANCE, *[_FOLD_TOLERANCE] * len(fold_masks)], target_count)
        max_squared_residuals = tolerances**2 * _dot_columns(residual, residual)
        solution = np.zeros_like(residual)
        direction = precondition(residual)
        rho = _dot_columns(residual, direction)
        for _ in range(_MAX_ITERATIONS):
            product = self._apply_system_matrix(direction) * mask
            step_size = _divide_or_zero(rho, _dot_columns(direction, product))
            solution += step_size * direction
            residual -= step_size * product
            if (_dot_columns(residual, residual) <= max_squared_residuals).all():
                break
            preconditioned = precondition(residual)
            previous_rho, rho = rho, _dot_columns(residual, preconditioned)
            direction = preconditioned + _divide_or_zero(rho, previous_rho) * direction
        return np.hsplit(solution, is_used.shape[1])

    def _apply_system_matrix(self, columns: Float32Array) -> Float32Array:
        """Return (X Xᵀ + R) `columns`."""
        kernel_part = self._features.dot(self._features.transpose_dot(columns))
        return np.asarray(kernel_part + self._penalties * columns)

    def _build_preconditioner(
        self, mask: Float32Array, fold_masks: list[BoolArray]
    ) -> Callable[[Float32Array], Float32Array]:
        basis = self._basis
        inverse_diagonal = (1 / self._diagonal).astype(np.float32)[:, None]

        def compute_gram_matrix(row_indices: IntArray) -> Float64Array:
            gram = np.zeros((basis.shape[1], basis.shape[1]))
            for batch in np.array_split(row_indices, 1 + len(row_indices) // _BATCH_SIZE):
                scaled = basis[batch] * np.sqrt(inverse_diagonal[batch])
                gram += scaled.T @ scaled
            return gram

        full_capacitance = np.eye(basis.shape[1]) + compute_gram_matrix(np.arange(len(basis)))
        capacitances = [
            full_capacitance,
            *(
                full_capacitance - compute_gram_matrix(np.flatnonzero(is_held_out))
                for is_held_out in fold_masks
            ),
        ]
        inverses = [np.linalg.inv(capacitance) for capacitance in capacitances]
        masked_inverse_diagonal = inverse_diagonal * mask

        def apply(columns: Float32Array) -> Float32Array:
            scaled = masked_inverse_diagonal * columns
            parts = zip(inverses, np.hsplit((scaled.T @ basis).T, len(inverses)), strict=True)
            basis_coefficients = np.hstack(
                [inverse @ part for inverse, part in parts], dtype=np.float32
            )
            return np.asarray(scaled - masked_inverse_diagonal * (basis @ basis_coefficients))

        return apply


def _compute_nystrom_basis(features: FeatureMatrix) -> Float32Array:
    landmarks = features[np.random.default_rng(0).permutation(len(features))[:_LANDMARK_COUNT]]
    eigenvalues, eigenvectors = np.linalg.eigh(
        landmarks.compute_kernel(landmarks).astype(np.float64)
    )
    is_kept = eigenvalues > 1e-6 * eigenvalues[-1]
    whitening = (eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept])).astype(np.float32)
    basis = np.empty((len(features), whitening.shape[1]), np.float32)
    for start in range(0, len(features), _BATCH_SIZE):
        batch = slice(start, start + _BATCH_SIZE)
        basis[batch] = features[batch].compute_kernel(landmarks) @ whitening
    return basis


def _dot_columns(first: Float32Array, second: Float32Array) -> Float64Array:
    """Return the dot product of each column of `first` with the same column of `second`."""
    return np.asarray(np.einsum("ij,ij->j", first, second, dtype=np.float64))


def _divide_or_zero(numerator: Float64Array, denominator: Float64Array) -> Float32Array:
    """Return 0 where `denominator` is not positive, as for a column that is solved exactly."""
    divisor = np.where(denominator > 0, denominator, np.inf)
    return np.asarray(numerator / divisor, np.float32)
