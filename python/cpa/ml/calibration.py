"""Temperature scaling: converts scores to probabilities, fitted on out-of-fold scores.

    p = softmax(s × scores),  where  ln s = a + b ln(the verb's line count / 50)

A few lines barely constrain (a, b), so there are two priors: one for learnable labels, and one for
labels that are mostly noise. The two fits are averaged, weighted by their marginal likelihood.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cpa.utils.arrays import Float64Array

_MAX_ITERATIONS = 12
_NOISY_VERB_PRIOR_ODDS = 0.03


@dataclass(frozen=True)
class OutOfFoldScores:
    """Out-of-fold scores, with each line's label index, sample weight and verb id."""

    scores: NDArray[np.floating]
    label_indices: NDArray[np.integer]
    sample_weight: NDArray[np.floating]
    verb_ids: NDArray[np.integer]


@dataclass(frozen=True)
class _Prior:
    probability: float
    mean: Float64Array
    precision: Float64Array


_LEARNABLE_PRIOR = _Prior(0.9, np.array([1.8, 0.0]), np.array([6.0, 50.0]))
_NOISE_PRIOR = _Prior(0.1, np.array([0.0, 0.0]), np.array([1.5, 50.0]))


def softmax(
    scores: NDArray[np.floating],
    inverse_temperatures: NDArray[np.floating],
    row_sums: NDArray[np.floating] | float = 1,
) -> NDArray[np.floating]:
    """Return softmax(`inverse_temperatures` × `scores`), scaled to sum to `row_sums`."""
    probabilities: NDArray[np.floating] = scores - scores.max(axis=1, keepdims=True)
    probabilities *= inverse_temperatures.astype(np.float32)[:, None]
    np.exp(probabilities, out=probabilities)
    probabilities *= (row_sums / probabilities.sum(axis=1)).astype(probabilities.dtype)[:, None]
    return probabilities


def fit_inverse_temperatures(
    out_of_fold: OutOfFoldScores, verb_line_counts: NDArray[np.number]
) -> Float64Array:
    """Return each verb's inverse temperature, fitted on `out_of_fold`."""
    design = _build_design_matrix(verb_line_counts)
    fits = [
        _fit_coefficients(out_of_fold, design[out_of_fold.verb_ids], prior)
        for prior in (_LEARNABLE_PRIOR, _NOISE_PRIOR)
    ]
    log_evidences = np.array([log_evidence for _, log_evidence in fits])
    posterior_weights = np.exp(log_evidences - log_evidences.max())
    estimates = [np.exp(design @ coefficients) for coefficients, _ in fits]
    inverse_temperatures = np.average(estimates, axis=0, weights=posterior_weights)
    return (
        _shrink_noisy_verbs(out_of_fold, inverse_temperatures)
        if len(verb_line_counts) > 1
        else np.asarray(inverse_temperatures)
    )


def _shrink_noisy_verbs(
    out_of_fold: OutOfFoldScores, inverse_temperatures: Float64Array
) -> Float64Array:
    """Shrink each verb's value towards the noise prior, by the odds that its labels are noise."""
    noise_value = float(np.exp(_NOISE_PRIOR.mean[0]))
    capped = np.minimum(inverse_temperatures, noise_value)
    fitted_log_likelihood, noise_log_likelihood = (
        np.bincount(
            out_of_fold.verb_ids,
            _compute_log_likelihoods(out_of_fold, candidate[out_of_fold.verb_ids]),
            len(candidate),
        )
        for candidate in (inverse_temperatures, capped)
    )
    log_bayes_factor = np.minimum(noise_log_likelihood - fitted_log_likelihood, 50)
    noise_odds = _NOISY_VERB_PRIOR_ODDS * np.exp(log_bayes_factor)
    return np.asarray((inverse_temperatures + noise_odds * capped) / (1 + noise_odds))


def _compute_log_likelihoods(
    out_of_fold: OutOfFoldScores, inverse_temperatures: Float64Array
) -> NDArray[np.floating]:
    p_label = softmax(out_of_fold.scores, inverse_temperatures)[
        np.arange(len(inverse_temperatures)), out_of_fold.label_indices
    ]
    log_p_label = np.log(p_label.clip(min=1e-30))
    return np.asarray(out_of_fold.sample_weight * log_p_label)


def _build_design_matrix(verb_line_counts: NDArray[np.number]) -> Float64Array:
    return np.stack([np.ones(len(verb_line_counts)), np.log(verb_line_counts / 50)], axis=1)


def _fit_coefficients(
    out_of_fold: OutOfFoldScores, design: Float64Array, prior: _Prior
) -> tuple[Float64Array, float]:
    """Return the MAP (a, b) by Fisher scoring, and the log evidence by Laplace's approximation."""
    sample_weight = out_of_fold.sample_weight
    label_cells = np.arange(len(sample_weight)), out_of_fold.label_indices
    scores = np.nan_to_num(out_of_fold.scores, neginf=0)
    coefficients = prior.mean.copy()
    for _ in range(_MAX_ITERATIONS):
        inverse_temperatures = np.exp(design @ coefficients)
        probabilities = softmax(out_of_fold.scores, inverse_temperatures)
        mean = np.einsum("ij,ij->i", probabilities, scores)
        variance = np.maximum(np.einsum("ij,ij,ij->i", probabilities, scores, scores) - mean**2, 0)
        offset = coefficients - prior.mean
        gradient = design.T @ (sample_weight * inverse_temperatures * (scores[label_cells] - mean))
        information = design.T @ (
            design * (sample_weight * inverse_temperatures**2 * variance)[:, None]
        )
        information += np.diag(prior.precision)
        update = np.linalg.solve(information, gradient - prior.precision * offset)
        # Clipping the update prevents divergence.
        coefficients += np.clip(update, -0.5, 0.5)
        if np.abs(update).max() < 1e-3:
            break
    log_likelihood = _compute_log_likelihoods(out_of_fold, inverse_temperatures).sum()
    prior_penalty = prior.precision @ offset**2 / 2
    determinant_ratio = np.linalg.det(information) / prior.precision.prod()
    occam_penalty = np.log(determinant_ratio) / 2
    return coefficients, float(
        np.log(prior.probability) + log_likelihood - prior_penalty - occam_penalty
    )
