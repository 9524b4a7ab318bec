"""Novelty detection: estimates whether a line has a pattern that has no labelled lines.

Two statistics are compared with their means over the verb's held-out lines: the top score, and the
cosine similarity to the nearest reference embeddings. With an encoder, the references are the
verb's lines. Without one, the reference is the predicted pattern's centroid, which is as accurate
and much faster. The statistics give a likelihood ratio L:

    novelty = L / (1 + L)        P(unseen) = π L / (π L + 1 - π)

The prior π is a Good-Turing estimate, from the proportion of a verb's lines that are singletons.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cpa import _core
from cpa.ml.feature_matrix import compute_offsets, l2_normalize
from cpa.storage.container import StateDict
from cpa.utils.arrays import BoolArray, Float16Array, Float32Array, IntArray, concatenate_offsets

_MAX_REFERENCES = 1000
_NEIGHBOUR_COUNT = 3
_GOOD_TURING_DISCOUNT = 0.7
_MAX_SMALL_GROUP_SIZE = 3
_PRIOR_SIMILARITY = 0.5
_PRIOR_SCORE = 0.6
# Linear model of ln L, fitted on training files where random sampling left patterns unlabelled.
_INTERCEPT = -0.7
_SIMILARITY_COEFFICIENT = 6.5
_SCORE_COEFFICIENT = 1.3
type VerbValues = tuple[NDArray[np.integer], NDArray[np.floating]]
"""Each line's verb id, and each line's value."""


@dataclass(frozen=True)
class ReferenceEmbeddings:
    """The L2-normalized embeddings of one group of lines, or only their centroid."""

    embeddings: NDArray[np.floating]
    leave_one_out_similarities: NDArray[np.floating]
    """Each line's leave-one-out similarity to the group's references."""

    @classmethod
    def from_embeddings(cls, embeddings: NDArray[np.floating], keeps_lines: bool) -> Self:
        if keeps_lines:
            embeddings = embeddings[:: 1 + (len(embeddings) - 1) // _MAX_REFERENCES or 1]
        normalized = l2_normalize(embeddings)
        if len(normalized) < 2:
            return cls(normalized, np.zeros(0))
        if not keeps_lines:
            embedding_sum = normalized.sum(axis=0)
            return cls(
                l2_normalize(embedding_sum[None]),
                np.einsum("ij,ij->i", normalized, l2_normalize(embedding_sum - normalized)),
            )
        cosines = normalized @ normalized.T
        np.fill_diagonal(cosines, -np.inf)
        return cls(normalized, np.sort(cosines, axis=1)[:, 1:][:, -_NEIGHBOUR_COUNT:].mean(axis=1))


@dataclass(frozen=True)
class NoveltyParameters:
    references: Float16Array
    """The L2-normalized reference embeddings of all groups."""
    offsets: IntArray
    """Group `g` has `references[offsets[g] : offsets[g + 1]]`."""
    mean_similarities: Float32Array
    """For each verb, the mean similarity of a held-out line to its references."""
    mean_scores: Float32Array
    """For each verb, the mean best score of a held-out line. NaN leaves the score out."""

    @classmethod
    def fit(
        cls,
        groups: list[ReferenceEmbeddings],
        group_verb_ids: NDArray[np.integer],
        top_scores: VerbValues,
    ) -> Self:
        """Fit each verb's means. `top_scores` has the top score of each held-out line."""
        group_sizes = [len(group.leave_one_out_similarities) for group in groups]
        similarities = np.concatenate([group.leave_one_out_similarities for group in groups])
        # The prior matters for verbs with few lines, whose small groups have lower similarities.
        small_group_similarities = similarities[
            np.repeat(group_sizes, group_sizes) <= _MAX_SMALL_GROUP_SIZE
        ]
        prior_similarity = (small_group_similarities.sum() + _PRIOR_SIMILARITY) / (
            len(small_group_similarities) + 1
        )
        verb_count = group_verb_ids[-1] + 1
        return cls(
            references=np.concatenate([group.embeddings.astype(np.float16) for group in groups]),
            offsets=compute_offsets([len(group.embeddings) for group in groups]),
            mean_similarities=_compute_smoothed_means(
                (np.repeat(group_verb_ids, group_sizes), similarities), verb_count, prior_similarity
            ),
            mean_scores=_compute_smoothed_means(top_scores, verb_count, _PRIOR_SCORE),
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(
            references=np.concatenate([part.references for part in parts]),
            offsets=concatenate_offsets(part.offsets for part in parts),
            mean_similarities=np.concatenate([part.mean_similarities for part in parts]),
            mean_scores=np.concatenate([part.mean_scores for part in parts]),
        )

    @classmethod
    def from_state_dict(cls, state: StateDict) -> Self:
        return cls(state["landmarks"], state["starts"], state["closeness"], state["score"])

    def to_state_dict(self) -> StateDict:
        return {
            "landmarks": self.references,
            "starts": self.offsets,
            "closeness": self.mean_similarities,
            "score": self.mean_scores,
        }

    def ignore_scores(self) -> Self:
        return replace(self, mean_scores=np.full_like(self.mean_scores, np.nan))

    def compute_novelty(
        self,
        embeddings: Float32Array,
        verb_ids: IntArray,
        group_ids: IntArray,
        top_scores: Float32Array,
    ) -> NDArray[np.floating]:
        """Return each line's novelty, from 0 to 1.

        `group_ids` selects each line's references. `top_scores` is NaN for a one-pattern verb.
        """
        references = self.references.view(np.uint16)
        knn_similarity = _core.closeness(embeddings, group_ids, self.offsets, references)
        similarity_deficit = np.nan_to_num(self.mean_similarities[verb_ids] - knn_similarity)
        score_deficit = np.nan_to_num(self.mean_scores[verb_ids] - top_scores)
        log_likelihood_ratio = (
            _INTERCEPT
            + _SIMILARITY_COEFFICIENT * similarity_deficit
            + _SCORE_COEFFICIENT * score_deficit
        )
        return np.asarray(1 / (1 + np.exp(-log_likelihood_ratio)))


def _compute_smoothed_means(
    verb_values: VerbValues, verb_count: int, prior_mean: float
) -> Float32Array:
    """Return each verb's mean value, with `prior_mean` as one additional observation."""
    verb_ids, values = verb_values
    totals = np.bincount(verb_ids, values, verb_count) + prior_mean
    return np.asarray(totals / (np.bincount(verb_ids, minlength=verb_count) + 1), np.float32)


def estimate_unseen_rates(
    line_counts: NDArray[np.number],
    singleton_counts: NDArray[np.number],
    has_multiple_patterns: BoolArray,
) -> Float32Array:
    """Return π for each verb. Labels that all have one pattern may not be a random sample."""
    good_turing_rates = _GOOD_TURING_DISCOUNT * (singleton_counts + 0.5) / (line_counts + 4)
    selection_bias_rates = np.minimum(0.4, 1.5 / np.sqrt(line_counts))
    return np.asarray(
        np.where(has_multiple_patterns, good_turing_rates, selection_bias_rates), np.float32
    )


def estimate_unseen_probabilities(
    unseen_rates: NDArray[np.floating], novelty: NDArray[np.floating]
) -> NDArray[np.floating]:
    """Return P(unseen) for each line. Where `novelty` is NaN, this is the prior `unseen_rates`."""
    novelty = np.nan_to_num(novelty, nan=0.5)
    p_unseen_joint = unseen_rates * novelty
    p_seen_joint = (1 - unseen_rates) * (1 - novelty)
    return np.asarray(p_unseen_joint / (p_unseen_joint + p_seen_joint))
