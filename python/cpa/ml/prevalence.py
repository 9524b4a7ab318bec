"""Estimates each pattern's prevalence in a corpus from predicted counts and a confusion matrix.

If C[i, j] = P(predicted j | true i), prevalences s give the predicted proportions s C. But C is
estimated from a few held-out lines, and solving for s would add more variance than it removes bias.
So the estimate is the mean of the predicted proportions and two steps of expectation-maximization
from the label distribution (Saerens, Latinne and Decaestecker, 2002).

The interval is from Gibbs sampling of s and C, with Dirichlet priors from the held-out lines.
"""

import numpy as np
from numpy.typing import NDArray

from cpa.utils.arrays import BoolArray, Float64Array

_EM_ITERATIONS = 2
_CONFUSION_PSEUDOCOUNT = 2.0
"""The number of lines added to each row of the confusion matrix."""
_PRIOR_RECALL = 0.6
"""The proportion of pseudocounts that is added to the diagonal. The rest follow the labels."""
_CHAIN_COUNT = 40
_GIBBS_ITERATIONS = 120
_BURN_IN = 40
_MAX_PREDICTION_COUNT = 600
"""More would slow sampling and not narrow the interval, since the uncertainty of C dominates."""
_LABEL_PRIOR_PSEUDOCOUNT = 8.0
"""The weight of the label distribution, in lines. Labelled lines are not a random sample."""
_INTERVAL_QUANTILES = [0.005, 0.995]
"""These quantiles gave about 95% coverage on training files."""


def estimate_prevalence(
    confusion_matrix: NDArray[np.number],
    predicted_counts: NDArray[np.number],
    is_counted: BoolArray,
) -> Float64Array:
    """Return three rows: prevalences, lower bounds and upper bounds.

    `confusion_matrix` has a row of held-out counts for each true pattern. The result is normalized
    over the patterns that `is_counted` selects.
    """
    label_counts = confusion_matrix.sum(axis=1)
    label_distribution = (label_counts + 0.5) / (label_counts + 0.5).sum()
    prior_confusion = (
        _PRIOR_RECALL * np.eye(len(label_counts)) + (1 - _PRIOR_RECALL) * label_distribution
    )
    smoothed_confusion = confusion_matrix + _CONFUSION_PSEUDOCOUNT * prior_confusion
    confusion_rates, predicted_proportions, prevalences = (
        _l1_normalize(smoothed_confusion),
        _l1_normalize(predicted_counts),
        label_distribution,
    )
    for _ in range(_EM_ITERATIONS):
        prevalences = prevalences * (
            confusion_rates @ (predicted_proportions / (prevalences @ confusion_rates))
        )
    prevalences = _l1_normalize((prevalences + predicted_proportions)[is_counted])
    samples = _sample_prevalences(smoothed_confusion, predicted_counts, label_distribution)
    low, high = np.quantile(_l1_normalize(samples[:, is_counted]), _INTERVAL_QUANTILES, 0)
    lower_bounds = np.minimum(low, prevalences)
    upper_bounds = np.maximum(high, prevalences)
    percent_bounds = (np.floor(100 * lower_bounds), np.ceil(100 * upper_bounds))
    return np.vstack([prevalences, np.array(percent_bounds) / 100])


def _sample_prevalences(
    smoothed_confusion: Float64Array,
    predicted_counts: NDArray[np.number],
    label_distribution: Float64Array,
) -> Float64Array:
    """Run Gibbs sampling. `latent_counts[chain, i, j]` counts lines of pattern i predicted as j."""
    rng = np.random.default_rng(1)
    counts = np.ceil(
        predicted_counts * min(1, _MAX_PREDICTION_COUNT / max(predicted_counts.sum(), 1))
    ).astype(int)
    latent_counts = np.tile(np.diag(counts), (_CHAIN_COUNT, 1, 1))
    samples = []
    for _ in range(_GIBBS_ITERATIONS):
        prevalences = _l1_normalize(
            rng.gamma(
                latent_counts.sum(axis=2) + _LABEL_PRIOR_PSEUDOCOUNT * label_distribution + 0.3
            )
        )
        joint = prevalences[:, :, None] * _l1_normalize(
            rng.gamma(smoothed_confusion + latent_counts)
        )
        latent_counts = rng.multinomial(counts, _l1_normalize(joint.swapaxes(1, 2))).swapaxes(1, 2)
        samples.append(prevalences)
    return np.concatenate(samples[_BURN_IN:])


def _l1_normalize(weights: NDArray[np.number]) -> Float64Array:
    weights = weights + 1e-12
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
