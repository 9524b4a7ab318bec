"""Ranks unlabelled lines for active learning, by uncertainty, density and diversity."""

import numpy as np
from numpy.typing import NDArray

from cpa.classifiers.base import get_top_two_scores
from cpa.data.dataset import LineDataset
from cpa.features.extractor import FeatureExtractor
from cpa.model.predictions import Predictions
from cpa.utils.arrays import BoolArray, IntArray

_MARGIN_DECAY_RATE = 4
"""Uncertainty is exp(-rate × margin), for the margin between the two best scores."""
_NOVELTY_WEIGHT = 0.5
"""The uncertainty of a line with a large margin and a novelty of 1."""
_SHORTLIST_SIZE = 1000
"""The number of most uncertain lines per verb that are compared pairwise."""
_TIER_UNKNOWN_VERB, _TIER_SHORTLIST, _TIER_REMAINDER, _TIER_DUPLICATE = range(4)


def rank_for_labelling(
    predictions: Predictions,
    labelled_group_ids: NDArray[np.integer],
    greedy_steps: int = _SHORTLIST_SIZE,
) -> IntArray:
    """Return each line's rank, from 1: uncertain, representative and diverse lines come first.

    Verbs with no labels precede all others. Duplicates of earlier lines or of `labelled_group_ids`
    come last. Only the first `greedy_steps` lines per verb are selected for diversity.
    """
    is_known_verb = predictions.verb_ids >= 0
    uncertainty = np.where(is_known_verb, _compute_uncertainty(predictions), 1)
    return _compute_ranks(
        predictions.dataset,
        predictions.classifier.feature_extractor,
        uncertainty,
        is_known_verb,
        labelled_group_ids,
        greedy_steps,
    )


def rank_without_labels(
    dataset: LineDataset, extractor: FeatureExtractor, greedy_steps: int = _SHORTLIST_SIZE
) -> IntArray:
    """Rank `dataset` with uniform uncertainty, so that representative lines come first."""
    return _compute_ranks(
        dataset,
        extractor,
        np.ones(len(dataset)),
        np.zeros(len(dataset), bool),
        np.zeros(0),
        greedy_steps,
    )


def _compute_ranks(
    dataset: LineDataset,
    extractor: FeatureExtractor,
    uncertainty: NDArray[np.floating],
    is_known_verb: BoolArray,
    labelled_group_ids: NDArray[np.number],
    greedy_steps: int,
) -> IntArray:
    unique_indices = dataset.unique_indices
    candidates = unique_indices[
        ~np.isin(dataset.duplicate_group_ids[unique_indices], labelled_group_ids)
    ]
    priorities = uncertainty.copy()
    tiers = np.full(len(dataset), _TIER_DUPLICATE)
    tiers[candidates] = _TIER_REMAINDER
    extractor.precompute_embeddings(dataset[candidates])
    for _, candidate_indices in dataset[candidates].group_by_verb():
        # Shuffle, so that ties in uncertainty give a random sample even of a sorted file.
        line_indices = np.random.default_rng(0).permutation(candidates[candidate_indices])
        by_uncertainty = np.argsort(-uncertainty[line_indices], kind="stable")
        most_uncertain = line_indices[by_uncertainty[:_SHORTLIST_SIZE]]
        shortlist = np.sort(most_uncertain)
        shortlist_dataset = dataset[shortlist]
        similarities = extractor.compute_similarities(shortlist_dataset, shortlist_dataset)
        np.fill_diagonal(similarities, 1)
        gains = _compute_greedy_gains(
            uncertainty[shortlist], np.clip(similarities, 0, 1), greedy_steps
        )
        if is_known_verb[line_indices[0]]:
            tiers[shortlist] = _TIER_SHORTLIST
            priorities[shortlist] = gains
        else:
            tiers[shortlist] = _TIER_UNKNOWN_VERB
            priorities[shortlist] = -np.argsort(np.argsort(-gains))  # interleaves these verbs
    line_ranks: IntArray = np.argsort(np.lexsort([-priorities, tiers])) + 1
    return line_ranks


def _compute_uncertainty(predictions: Predictions) -> NDArray[np.floating]:
    """Return 1 where the two best scores tie, decaying with the margin and rising with novelty."""
    best, second = get_top_two_scores(predictions.scores)
    has_runner_up = np.isfinite(second)
    margin = np.subtract(best, second, out=np.zeros(len(best)), where=has_runner_up)
    margin_uncertainty = np.exp(-_MARGIN_DECAY_RATE * margin)
    combined_uncertainty = (
        margin_uncertainty
        + (1 - margin_uncertainty) * _NOVELTY_WEIGHT * np.nan_to_num(predictions.novelty) ** 2
    )
    novelty_uncertainty = np.nan_to_num(predictions.novelty, nan=1)
    return np.asarray(np.where(has_runner_up, combined_uncertainty, novelty_uncertainty))


def _compute_greedy_gains(
    uncertainty: NDArray[np.floating], similarities: NDArray[np.floating], greedy_steps: int
) -> NDArray[np.floating]:
    """Greedily select the lines that most reduce their own and their neighbours' uncertainty.

    With u = `uncertainty` and S = `similarities`, gain[i] = u[i] × Σ S[i, j]² u[j]. Selecting i
    multiplies each u[j] by 1 - S[i, j].
    """
    gains = np.full(len(uncertainty), np.nan)
    uncertainty = uncertainty.astype(np.float32)
    squared_similarities = (similarities**2).astype(np.float32)
    for _ in range(min(greedy_steps, len(uncertainty))):
        step_gains = np.where(
            np.isnan(gains), uncertainty * (squared_similarities @ uncertainty), -1
        )
        best_index = step_gains.argmax()
        gains[best_index] = step_gains[best_index]
        uncertainty *= 1 - similarities[best_index]
    return np.where(np.isnan(gains), uncertainty * (squared_similarities @ uncertainty), gains)
