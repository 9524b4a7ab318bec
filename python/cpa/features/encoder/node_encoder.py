"""The node's contextual embedding, as one of two feature groups.

`encoder` is standardized with the training lines' statistics. `metric` is also projected.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
import xxhash

from cpa._core import CpaError
from cpa.data.dataset import LineDataset
from cpa.data.markup import detokenize
from cpa.features.encoder import cache, transformer
from cpa.features.encoder.checkpoint import EncoderCheckpoint
from cpa.ml import discriminant_projection
from cpa.ml.feature_matrix import l2_normalize
from cpa.storage.container import FileFormat, StateDict
from cpa.utils.arrays import Float16Array, Float32Array
from cpa.utils.progress import track_progress

KERNEL_WEIGHTS = {"encoder": 2.0, "metric": 4.0}
"""The weight of each feature group in the kernel."""
STARTER_ENCODER = "starter"
ENCODER_FORMAT = FileFormat("encoder")
_CHARS_PER_TOKEN = 12
_LINES_PER_CACHE_WRITE = 1000


@dataclass(frozen=True)
class NodeEmbedder:
    checkpoint: EncoderCheckpoint

    def compute(self, dataset: LineDataset) -> list[Float16Array]:
        """Return float16 embeddings, so that cached and newly computed values are identical."""
        contexts = [
            (detokenize(left), node, detokenize(right))
            for left, node, right in dataset.get_contexts(
                _CHARS_PER_TOKEN * self.checkpoint.max_context_tokens
            )
        ]
        checkpoint_key = self.checkpoint.compute_cache_key()
        keys = [
            xxhash.xxh3_128_digest("\0".join([checkpoint_key, *context]).encode())
            for context in contexts
        ]
        embeddings = cache.read_embeddings(keys)
        if missing := {
            key: context
            for key, context in zip(keys, contexts, strict=True)
            if key not in embeddings
        }:
            embeddings |= self._encode(missing)
        return [embeddings[key] for key in keys]

    def _encode(self, contexts: dict[bytes, transformer.Context]) -> dict[bytes, Float16Array]:
        """Encode `contexts`, caching periodically so that an interrupted run can resume."""
        keys = list(contexts)
        embeddings: dict[bytes, Float16Array] = {}
        unsaved: dict[bytes, Float16Array] = {}
        with track_progress("Encoding", len(keys)) as advance:
            for indices, batch in transformer.load_transformer(self.checkpoint).encode(
                list(contexts.values())
            ):
                unsaved.update(
                    zip((keys[index] for index in indices), batch.astype("f2"), strict=True)
                )
                advance(len(indices))
                if len(unsaved) >= _LINES_PER_CACHE_WRITE or len(embeddings) + len(unsaved) == len(
                    keys
                ):
                    cache.write_embeddings(unsaved)
                    embeddings |= unsaved
                    unsaved = {}
        return embeddings


@dataclass(frozen=True)
class Encoder:
    embedder: NodeEmbedder
    mean: Float32Array
    std: Float32Array
    projection: Float32Array | None = None
    """The discriminant projection, for the feature group `metric`."""

    @classmethod
    def fit(cls, name: str, dataset: LineDataset, revision: str | None = None) -> Self:
        if name == STARTER_ENCODER:
            return dataset.text.get_or_compute(("encoder", name), cls.load_starter)
        checkpoint = dataset.text.get_or_compute(
            ("encoder", name), lambda: EncoderCheckpoint.find(name, revision)
        )
        embedder = NodeEmbedder(checkpoint)
        embeddings = np.array(dataset.get_or_compute_feature(embedder), np.float32)
        return cls(embedder, embeddings.mean(axis=0), embeddings.std(axis=0) + np.float32(1e-3))

    @classmethod
    def load_starter(cls) -> Self:
        if not ENCODER_FORMAT.starter_path.exists():
            raise CpaError("The starter's encoder is not built yet. Run `cpa starter` once.")
        return cls.from_state_dict(ENCODER_FORMAT.load(ENCODER_FORMAT.starter_path))

    @classmethod
    def from_state_dict(cls, state: StateDict) -> Self:
        embedder = NodeEmbedder(EncoderCheckpoint.from_state_dict(state["source"]))
        return cls(embedder, state["mean"], state["spread"], state["projection"])

    def to_state_dict(self) -> StateDict:
        return {
            "source": self.embedder.checkpoint.to_state_dict(),
            "mean": self.mean,
            "spread": self.std,
            "projection": self.projection,
        }

    def with_checkpoint(self, checkpoint: EncoderCheckpoint) -> Self:
        return replace(self, embedder=NodeEmbedder(checkpoint))

    @property
    def feature_group(self) -> str:
        return "encoder" if self.projection is None else "metric"

    def fit_projection(self, dataset: LineDataset) -> Self:
        """Return a copy with a projection fitted on `dataset`, the labelled lines of many verbs."""
        sense_ids = dataset.table.select(pl.struct("verb", "pattern").rank("dense")).to_series()
        standardized = self.compute_standardized_embeddings(dataset)
        projection = discriminant_projection.fit_discriminant_projection(
            standardized, dataset.verb_ids, sense_ids.to_numpy()
        )
        return replace(self, projection=projection)

    def extract_features(self, dataset: LineDataset) -> Float32Array:
        embeddings = self.compute_standardized_embeddings(dataset)
        if self.projection is not None:
            # In 32 bits, BLAS rounds a row differently according to its position in the batch.
            projection = self.projection.astype(np.float64)
            for batch_slice, _ in dataset.iter_batches():
                embeddings[batch_slice] = embeddings[batch_slice] @ projection
        return np.asarray(
            l2_normalize(embeddings) * np.float32(KERNEL_WEIGHTS[self.feature_group] ** 0.5)
        )

    def compute_standardized_embeddings(self, dataset: LineDataset) -> Float32Array:
        embeddings = np.array(dataset.get_or_compute_feature(self.embedder), np.float32)
        embeddings -= self.mean
        embeddings /= self.std
        return embeddings
