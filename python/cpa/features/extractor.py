"""Concatenates named feature groups: the input of `blend`, and the basis of line similarity.

A model stores the names of the groups that it has weights for. A group may become more accurate,
but its meaning and scale must not change: add a new group instead.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from cpa import _core
from cpa.data.dataset import LineDataset
from cpa.features import word_vectors
from cpa.features.encoder.node_encoder import KERNEL_WEIGHTS, Encoder
from cpa.ml.feature_matrix import FeatureMatrix, HashedFeatures
from cpa.utils.arrays import Float32Array
from cpa.vectors.vectors import Vectors

POOLED_FEATURE_GROUPS = _core.pooled_blocks()
FEATURE_GROUPS = [*POOLED_FEATURE_GROUPS, *KERNEL_WEIGHTS, "cues"]
_PROJECTED_NOVELTY_DIM = 256
_HASHED_NOVELTY_DIM = 512


@dataclass(frozen=True)
class FeatureExtractor:
    feature_groups: Sequence[str]
    """The pooled groups in column order, then the encoder's group if any, then `cues`."""
    vectors: Vectors | None = None
    encoder: Encoder | None = None

    @classmethod
    def from_resources(cls, vectors: Vectors | None, encoder: Encoder | None = None) -> Self:
        """Return an extractor with every feature group that `vectors` and `encoder` support."""
        feature_groups = [
            *(POOLED_FEATURE_GROUPS if vectors else []),
            *([encoder.feature_group] if encoder else []),
            "cues",
        ]
        return cls(feature_groups, vectors, encoder)

    def precompute_embeddings(self, dataset: LineDataset) -> None:
        """Encode all of `dataset` in one call, which is faster than one call per verb."""
        if self.encoder and dataset.masked_positions is None:
            dataset.get_or_compute_feature(self.encoder.embedder)

    def cache_dense_features(self, dataset: LineDataset) -> None:
        """Cache the dense features of `dataset`, which must be unsliced, for repeated scoring."""
        assert len(dataset) == len(dataset.base_table)
        dataset.text.get_or_compute(self._cache_key, lambda: self.extract_dense(dataset))

    @property
    def _cache_key(self) -> Hashable:
        encoder_key = self.encoder and (self.encoder.embedder, self.encoder.mean.tobytes())
        return tuple(self.feature_groups), self.vectors, encoder_key

    def extract_dense(self, dataset: LineDataset) -> Float32Array:
        if dataset.masked_positions is None and dataset.text.is_cached(self._cache_key):
            return np.asarray(dataset.text.get_cached(self._cache_key)[dataset.ids])
        parts = []
        if self.vectors:
            pooled_groups = [
                group for group in self.feature_groups if group in POOLED_FEATURE_GROUPS
            ]
            parts.append(word_vectors.pool_word_vectors(dataset, self.vectors, pooled_groups))
        if self.encoder:
            parts.append(self.encoder.extract_features(dataset))
        if not parts:
            return np.zeros((len(dataset), 0), np.float32)
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def extract_sparse(self, dataset: LineDataset) -> HashedFeatures:
        return HashedFeatures(*dataset.occurrences.cues(dataset.selection))

    def extract_novelty_embeddings(self, dataset: LineDataset, dense: Float32Array) -> Float32Array:
        """Return a reduced embedding of each line for novelty, given its `dense` features."""
        if self.encoder:
            embeddings = dense[:, -len(self.encoder.mean) :]
            is_projected = self.encoder.projection is not None
            return np.ascontiguousarray(
                embeddings[:, :_PROJECTED_NOVELTY_DIM] if is_projected else embeddings
            )
        return (
            dense
            if self.vectors
            else self.extract_sparse(dataset).fold_to_dense(_HASHED_NOVELTY_DIM)
        )

    def extract_matrix(self, *datasets: LineDataset) -> FeatureMatrix:
        """Return the features of `datasets`, stacked in order."""
        nonempty = [dataset for dataset in datasets if len(dataset)]
        dense = [self.extract_dense(dataset) for dataset in nonempty]
        sparse, keys = HashedFeatures.stack(
            [self.extract_sparse(dataset) for dataset in nonempty]
        ).to_csr()
        return FeatureMatrix(dense[0] if len(dense) == 1 else np.vstack(dense), sparse, keys)

    def compute_similarities(self, first: LineDataset, second: LineDataset) -> Float32Array:
        """Return the cosines between `first` and `second`, centred on the mean of `second`."""
        if first is second:
            features = self.extract_matrix(first)
            return features.compute_centred_cosines(features)
        stacked = self.extract_matrix(first, second)
        return stacked[: len(first)].compute_centred_cosines(stacked[len(first) :])
