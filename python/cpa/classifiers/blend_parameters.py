"""The fitted parameters of `blend`. Every array is in the order of the inventory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cpa.features.encoder.node_encoder import Encoder
from cpa.ml.novelty import NoveltyParameters
from cpa.ml.sparse_weights import SparseWeights
from cpa.storage.container import StateDict
from cpa.utils.arrays import Float32Array, Float64Array


@dataclass(frozen=True)
class BlendParameters:
    encoder: Encoder | None
    dense_weights: Float32Array
    """A row for each pattern."""
    sparse_weights: SparseWeights
    inverse_temperatures: Float64Array
    """For each verb, the scale of its scores in the softmax."""
    unseen_rates: Float32Array
    """For each verb, the prior probability of a pattern that has no labels."""
    novelty: NoveltyParameters | None
    """None for a model of format 1 or 2, which stored no embeddings."""

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join the parameters of different verbs. They must share their features and encoder."""
        novelties = [part.novelty for part in parts if part.novelty]
        return cls(
            encoder=parts[0].encoder,
            dense_weights=np.concatenate([part.dense_weights for part in parts]),
            sparse_weights=SparseWeights.concatenate([part.sparse_weights for part in parts]),
            inverse_temperatures=np.concatenate([part.inverse_temperatures for part in parts]),
            unseen_rates=np.concatenate([part.unseen_rates for part in parts]),
            novelty=NoveltyParameters.concatenate(novelties) if novelties else None,
        )

    @classmethod
    def from_state_dict(cls, state: StateDict) -> Self:
        return cls(
            encoder=Encoder.from_state_dict(state["encoder"]) if state["encoder"] else None,
            dense_weights=state["dense"],
            sparse_weights=SparseWeights.from_state_dict(state["cues"]),
            inverse_temperatures=state["sharpness"],
            unseen_rates=state["unseen"],
            novelty=NoveltyParameters.from_state_dict(state["novelty"])
            if state["novelty"]
            else None,
        )

    def to_state_dict(self) -> StateDict:
        return {
            "encoder": self.encoder and self.encoder.to_state_dict(),
            "dense": self.dense_weights,
            "cues": self.sparse_weights.to_state_dict(),
            "sharpness": self.inverse_temperatures,
            "unseen": self.unseen_rates,
            "novelty": self.novelty and self.novelty.to_state_dict(),
        }

    def combine(self, scale: Float32Array, added_weights: Float32Array) -> Self:
        """Return parameters that score `scale` times these, plus dense `added_weights`.

        Novelty no longer uses the best score, whose mean was fitted on the old scale.
        """
        return replace(
            self,
            dense_weights=scale * self.dense_weights + added_weights,
            sparse_weights=self.sparse_weights.scale(scale),
            novelty=self.novelty and self.novelty.ignore_scores(),
        )
