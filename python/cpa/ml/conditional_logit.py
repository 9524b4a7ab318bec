"""Conditional logit: a linear model that chooses one of each line's candidates.

    P(candidate) = softmax(X w) over the line's candidates

Fitting minimizes -Σ sample weight × ln P(correct candidate) + Σ penalty × w² / 2.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cpa.utils.arrays import BoolArray, Float64Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MAX_ITERATIONS = 100
_MIN_PROBABILITY = 1e-6


@dataclass(frozen=True)
class CandidateSet:
    """One row per candidate. Exactly one candidate of each line is correct."""

    features: csr_array
    line_indices: NDArray[np.integer]
    is_correct: BoolArray
    sample_weight: NDArray[np.floating]
    """The sample weight of each candidate's line."""


def fit_coefficients(candidates: CandidateSet, penalties: NDArray[np.floating]) -> Float64Array:
    """Return the coefficients for `candidates`, with one L2 strength per feature in `penalties`."""
    from scipy.optimize import minimize

    def compute_loss_and_gradient(coefficients: Float64Array) -> tuple[float, Float64Array]:
        log_probabilities = _log_softmax_by_line(
            candidates.features @ coefficients, candidates.line_indices
        )
        loss = (
            penalties @ coefficients**2 / 2
            - (candidates.sample_weight * log_probabilities)[candidates.is_correct].sum()
        )
        residuals = candidates.sample_weight * (np.exp(log_probabilities) - candidates.is_correct)
        return loss, candidates.features.T @ residuals + penalties * coefficients

    initial_coefficients = np.zeros(len(penalties))
    solver_options = {"maxiter": _MAX_ITERATIONS}
    return np.asarray(
        minimize(
            compute_loss_and_gradient,
            initial_coefficients,
            jac=True,
            method="L-BFGS-B",
            options=solver_options,
        ).x
    )


def fit_platt_scaling(candidates: CandidateSet, coefficients: NDArray[np.floating]) -> Float64Array:
    """Return (a, b) such that logit P(top candidate is correct) = a × its raw logit + b."""
    from scipy.sparse import csr_array

    log_probabilities = _log_softmax_by_line(
        candidates.features @ coefficients, candidates.line_indices
    )
    order = np.lexsort([-log_probabilities, candidates.line_indices])
    top_rows = order[np.unique(candidates.line_indices[order], return_index=True)[1]]
    top_rows = top_rows[log_probabilities[top_rows] < 0]
    log_odds = _logit(np.exp(log_probabilities[top_rows]))
    features = np.stack([log_odds, np.ones(len(top_rows))], axis=1)
    binary_candidates = CandidateSet(
        features=csr_array(np.vstack([features, 0 * features])),
        line_indices=np.tile(np.arange(len(top_rows)), 2),
        is_correct=np.concatenate(
            [candidates.is_correct[top_rows], ~candidates.is_correct[top_rows]]
        ),
        sample_weight=np.tile(candidates.sample_weight[top_rows], 2),
    )
    return fit_coefficients(binary_candidates, np.ones(2))


def predict_probabilities(
    scores: NDArray[np.floating],
    line_indices: NDArray[np.integer],
    platt_coefficients: NDArray[np.floating],
) -> NDArray[np.floating]:
    """Return each candidate's probability.

    A line's top candidate is calibrated with `platt_coefficients`, from `fit_platt_scaling`. Its
    other candidates are rescaled to share the remainder.
    """
    probabilities = np.exp(_log_softmax_by_line(scores, line_indices))
    p_top = _compute_max_by_line(probabilities, line_indices)[line_indices]
    slope, intercept = platt_coefficients
    scaled_logits = slope * _logit(p_top) + intercept
    odds_against = np.exp(-scaled_logits)
    p_scaled = 1 / (1 + odds_against)
    p_calibrated = np.where(p_top < 1, p_scaled, p_top)
    rescaled = probabilities * (1 - p_calibrated) / np.maximum(1 - p_top, _MIN_PROBABILITY)
    return np.asarray(np.where(probabilities == p_top, p_calibrated, rescaled))


def _logit(probabilities: NDArray[np.floating]) -> NDArray[np.floating]:
    complements = np.maximum(1 - probabilities, _MIN_PROBABILITY)
    odds: NDArray[np.floating] = probabilities / complements
    return np.asarray(np.log(odds))


def _log_softmax_by_line(
    scores: NDArray[np.floating], line_indices: NDArray[np.integer]
) -> NDArray[np.floating]:
    scores = scores - _compute_max_by_line(scores, line_indices)[line_indices]
    exp_scores = np.exp(scores)
    line_totals = np.bincount(line_indices, exp_scores)
    log_totals = np.log(line_totals[line_indices])
    return np.asarray(scores - log_totals)


def _compute_max_by_line(
    values: NDArray[np.floating], line_indices: NDArray[np.integer]
) -> NDArray[np.floating]:
    maxima = np.full(line_indices.max(initial=0) + 1, -np.inf, values.dtype)
    np.maximum.at(maxima, line_indices, values)
    return maxima
