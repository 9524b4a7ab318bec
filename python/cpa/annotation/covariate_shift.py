"""Measures covariate shift between labelled and unlabelled lines, and discounts confidence.

Labels from only the top of a sorted file miss some patterns entirely, which the scores cannot
reveal. This measure was the best of six on sorted training files.
"""

from dataclasses import replace

import numpy as np

from cpa.data.dataset import LineDataset
from cpa.features.extractor import FeatureExtractor
from cpa.ml.feature_matrix import FeatureMatrix
from cpa.model.predictions import Predictions
from cpa.utils.arrays import Float32Array

_MAX_SAMPLE_SIZE = 1000
_MAX_DISCOUNT = 0.3


def discount_for_shift(predictions: Predictions, labelled: LineDataset) -> Predictions:
    """Return `predictions` with probabilities scaled down by their shift from `labelled`."""
    if not predictions.classifier.supports_probabilities:
        return predictions
    factors = _compute_discount_factors(
        predictions.classifier.feature_extractor, labelled, predictions.dataset
    )
    return replace(predictions, probabilities=predictions.probabilities * factors[:, None])


def _compute_discount_factors(
    extractor: FeatureExtractor, labelled: LineDataset, unlabelled: LineDataset
) -> Float32Array:
    """Return the factor by which to multiply the probabilities of each line of `unlabelled`."""
    factors = np.ones(len(unlabelled), np.float32)
    labelled_by_verb = dict(labelled.group_by_verb())
    for verb, line_indices in unlabelled.group_by_verb():
        labelled_sample = _sample_unique_lines(labelled[labelled_by_verb.get(verb, slice(0))])
        unlabelled_sample = _sample_unique_lines(unlabelled[line_indices])
        if min(len(labelled_sample), len(unlabelled_sample)) > 1:
            features = extractor.extract_matrix(labelled_sample, unlabelled_sample)
            shift = _measure_shift(
                features[: len(labelled_sample)], features[len(labelled_sample) :]
            )
            factors[line_indices] = 1 - np.clip(shift, 0, _MAX_DISCOUNT)
    return factors


def _sample_unique_lines(dataset: LineDataset) -> LineDataset:
    unique_indices = dataset.unique_indices
    return dataset[unique_indices[:: 1 + len(unique_indices) // _MAX_SAMPLE_SIZE]]


def _measure_shift(labelled: FeatureMatrix, unlabelled: FeatureMatrix) -> float:
    """Return (similarity within `labelled` - similarity to `unlabelled`) / the latter's variance.

    Similarity is the mean dot product of distinct lines, so the expected value is 0 if the labelled
    lines are a random sample.
    """
    cross_similarity = labelled.dot(unlabelled.compute_mean_row()).mean()
    variance = unlabelled.compute_squared_norms().mean() - _compute_mean_dot_product(unlabelled)
    return float((_compute_mean_dot_product(labelled) - cross_similarity) / max(variance, 1e-6))


def _compute_mean_dot_product(features: FeatureMatrix) -> float:
    """Return the mean dot product over all pairs of distinct rows of `features`."""
    total = features.dot(features.compute_mean_row()).sum() * len(features)
    return float(
        (total - features.compute_squared_norms().sum()) / (len(features) * (len(features) - 1))
    )
