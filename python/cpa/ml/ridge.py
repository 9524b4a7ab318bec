"""Kernel ridge regression, with leave-one-group-out scores.

With features X, targets Y, and a diagonal matrix R of each line's penalty:

    A = (X Xᵀ + R)⁻¹ Y        the dual coefficients
    W = Xᵀ A                  the weights

With H = (X Xᵀ + R)⁻¹, a fit without the lines of a group g gives them the scores

    Y[g] - H[g, g]⁻¹ A[g]

(Rasmussen and Williams, Gaussian Processes for Machine Learning, equation 5.12, for one line).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cpa.ml.conjugate_gradients import ConjugateGradientSolver
from cpa.ml.feature_matrix import FeatureMatrix
from cpa.utils.arrays import BoolArray

MAX_DIRECT_SOLVE_ROWS = 3000
"""Above this row count, A is solved iteratively and held-out scores come from k folds."""
_FOLD_COUNT = 5


@dataclass(frozen=True)
class RidgeProblem:
    features: FeatureMatrix
    targets: NDArray[np.floating]
    penalties: NDArray[np.floating]
    group_ids: NDArray[np.integer]
    """Rows with the same id are held out together. A negative id needs no held-out score."""

    def __getitem__(self, rows: BoolArray) -> RidgeProblem:
        return RidgeProblem(
            self.features[rows], self.targets[rows], self.penalties[rows], self.group_ids[rows]
        )


def solve_ridge(
    problem: RidgeProblem, score_all_folds: bool
) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """Return the dual coefficients A and the out-of-fold scores of `problem`.

    Unless `score_all_folds` is set, the iterative solver scores one fold and leaves the rest NaN.
    """
    if len(problem.targets) <= MAX_DIRECT_SOLVE_ROWS:
        return _solve_direct(problem)
    return _solve_iterative(problem, _FOLD_COUNT if score_all_folds else 1)


def _solve_direct(problem: RidgeProblem) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    kernel = problem.features.compute_kernel(problem.features)
    inverse = np.linalg.inv(kernel + np.diag(problem.penalties))
    dual_coefficients = inverse @ problem.targets
    residuals = dual_coefficients / np.diag(inverse)[:, None]
    group_ids, group_sizes = np.unique(problem.group_ids, return_counts=True)
    for group_id in group_ids[(group_sizes > 1) & (group_ids >= 0)]:
        row_indices = np.flatnonzero(problem.group_ids == group_id)
        residuals[row_indices] = np.linalg.solve(
            inverse[np.ix_(row_indices, row_indices)], dual_coefficients[row_indices]
        )
    return dual_coefficients, problem.targets - residuals


def _solve_iterative(
    problem: RidgeProblem, scored_fold_count: int
) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    features = problem.features
    solver = ConjugateGradientSolver(features, problem.penalties)
    group_ids, group_indices = np.unique(problem.group_ids, return_inverse=True)
    fold_ids = np.random.default_rng(0).permutation(len(group_ids))[group_indices] % _FOLD_COUNT
    out_of_fold_scores = np.full(problem.targets.shape, np.nan)
    fold_masks = [
        (fold_ids == fold) & (problem.group_ids >= 0) for fold in range(scored_fold_count)
    ]
    dual_coefficients, *fold_coefficients = solver.solve(problem.targets, fold_masks)
    scores_by_fold = np.hsplit(
        features.dot(features.transpose_dot(np.hstack(fold_coefficients))), len(fold_coefficients)
    )
    for is_held_out, fold_scores in zip(fold_masks, scores_by_fold, strict=True):
        out_of_fold_scores[is_held_out] = fold_scores[is_held_out]
    return dual_coefficients, out_of_fold_scores
