"""Clusters one verb's lines by sense. A similarity threshold sets the number of clusters."""

import numpy as np
from numpy.typing import NDArray

from cpa.data.dataset import LineDataset
from cpa.features.extractor import FeatureExtractor
from cpa.ml.feature_matrix import l2_normalize
from cpa.utils.arrays import IntArray

OUTLIER = -1
# Logistic regression for P(two lines have the same sense), fitted on the training files.
_INTERCEPT = -4.17
_ENCODER_COEFFICIENT = 5.1
_LEXICAL_COEFFICIENT = 1.4
_WORDNET_COEFFICIENT = 2.8
# A line's high mean similarity lowers its logits. A high mean over all pairs raises every logit.
_MEAN_ENCODER_COEFFICIENT = -4.7
_MEAN_WORDNET_COEFFICIENT = -0.9
_UNIFORMITY_COEFFICIENT = 3.6
_MIN_MERGE_LOGIT = -0.15
_MIN_ASSIGNMENT_LOGIT = -1.2
"""An unclustered line joins the nearest cluster if its mean logit to it exceeds this."""


def compute_same_sense_logits(
    dataset: LineDataset, extractor: FeatureExtractor, probabilities: NDArray[np.floating]
) -> NDArray[np.floating]:
    """Return the log odds that each pair of lines in `dataset` has the same sense.

    `extractor` is the starter's, and `probabilities` are its predictions for WordNet's senses.
    """
    assert extractor.encoder
    features = extractor.extract_matrix(dataset)
    embeddings = features.dense[:, -len(extractor.encoder.mean) :]
    lexical_kernel = features.compute_kernel(features) - embeddings @ embeddings.T
    lexical_norms = np.sqrt(np.diag(lexical_kernel))
    encoder_cosine = l2_normalize(embeddings) @ l2_normalize(embeddings).T
    if np.isnan(probabilities).all():
        probabilities = np.ones((len(dataset), 1))  # a verb that WordNet lacks counts as monosemous
    sqrt_probabilities = l2_normalize(np.sqrt(np.nan_to_num(probabilities)))
    wordnet_cosine = sqrt_probabilities @ sqrt_probabilities.T
    line_terms = _MEAN_ENCODER_COEFFICIENT * encoder_cosine.mean(
        axis=1
    ) + _MEAN_WORDNET_COEFFICIENT * wordnet_cosine.mean(axis=1)
    pair_terms = (
        _ENCODER_COEFFICIENT * encoder_cosine
        + _LEXICAL_COEFFICIENT * lexical_kernel / np.outer(lexical_norms, lexical_norms)
        + _WORDNET_COEFFICIENT * wordnet_cosine
    )
    mean_line_terms = (line_terms + line_terms[:, None]) / 2
    uniformity_term = _UNIFORMITY_COEFFICIENT * encoder_cosine.mean()
    return np.asarray(pair_terms + mean_line_terms + uniformity_term + _INTERCEPT)


def cluster_senses(
    same_sense_logits: NDArray[np.floating], min_cluster_size: int
) -> NDArray[np.integer]:
    """Return each line's cluster id, or `OUTLIER`, by average linkage.

    Clusters with fewer than `min_cluster_size` lines are dissolved.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    max_logit = same_sense_logits.max()
    distances = max_logit - same_sense_logits[np.triu_indices(len(same_sense_logits), 1)]
    cluster_ids = fcluster(linkage(distances, "average"), max_logit - _MIN_MERGE_LOGIT, "distance")
    sizes = np.bincount(cluster_ids)
    large_ids = np.flatnonzero(sizes >= min_cluster_size)
    if not len(large_ids):
        return np.full(len(same_sense_logits), OUTLIER)
    membership = cluster_ids[:, None] == large_ids
    mean_logits = same_sense_logits @ (membership / sizes[large_ids])
    nearest_ids = np.where(
        mean_logits.max(axis=1) > _MIN_ASSIGNMENT_LOGIT,
        large_ids[mean_logits.argmax(axis=1)],
        OUTLIER,
    )
    assignments: NDArray[np.integer] = np.where(membership.any(axis=1), cluster_ids, nearest_ids)
    return assignments


def compute_mean_pairwise_logit(
    same_sense_logits: NDArray[np.floating], first_indices: IntArray, second_indices: IntArray
) -> float:
    """Return the mean logit between two sets of lines, excluding pairs of a line with itself."""
    pair_logits = same_sense_logits[np.ix_(first_indices, second_indices)]
    return float(pair_logits[first_indices[:, None] != second_indices].mean())
