"""Each verb's weights for hashed features, packed into three arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cpa import _core
from cpa.ml.feature_matrix import HashedFeatures, compute_offsets
from cpa.storage.container import StateDict
from cpa.utils.arrays import Float32Array, HashArray, IntArray, concatenate_offsets

type VerbWeights = tuple[HashArray, Float32Array]
"""One verb's feature keys in ascending order, and a row of weights for each key."""

NO_WEIGHTS: VerbWeights = (np.zeros(0, np.uint32), np.zeros(0, np.float32))


@dataclass(frozen=True)
class SparseWeights:
    offsets: IntArray
    """Verb `v` has `keys[offsets[v] : offsets[v + 1]]`."""
    keys: HashArray
    values: Float32Array
    """The rows of weights of all the keys, flattened."""

    @classmethod
    def from_verbs(cls, verb_weights: Sequence[VerbWeights]) -> Self:
        return cls(
            offsets=compute_offsets([len(keys) for keys, _ in verb_weights]),
            keys=np.concatenate([keys for keys, _ in verb_weights], dtype=np.uint32),
            values=np.concatenate([rows.ravel() for _, rows in verb_weights], dtype=np.float32),
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(
            offsets=concatenate_offsets(part.offsets for part in parts),
            keys=np.concatenate([part.keys for part in parts]),
            values=np.concatenate([part.values for part in parts]),
        )

    @classmethod
    def from_state_dict(cls, state: StateDict) -> Self:
        return cls(state["starts"], state["keys"], state["values"])

    def to_state_dict(self) -> StateDict:
        return {"starts": self.offsets, "keys": self.keys, "values": self.values}

    def scale(self, factor: Float32Array) -> Self:
        return replace(self, values=self.values * factor)

    def add_scores(
        self,
        scores: Float32Array,
        verb_ids: IntArray,
        label_offsets: IntArray,
        features: HashedFeatures,
    ) -> None:
        """Add the weighted `features` of each line to `scores`, in place.

        Verb `v` of `verb_ids` has `label_offsets[v + 1] - label_offsets[v]` labels.
        """
        weights = self.offsets, self.keys, self.values
        _core.add_sparse_scores(scores, verb_ids, label_offsets, features, weights)
