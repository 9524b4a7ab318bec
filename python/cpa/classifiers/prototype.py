"""Prototype vectors and cosine scoring: Do and Pustejovsky, section 5.2."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from cpa import _core
from cpa.classifiers.base import TrainableClassifier, TrainingSet
from cpa.data import notation
from cpa.data.dataset import LineDataset
from cpa.errors import check_range
from cpa.features import word_vectors
from cpa.ml.feature_matrix import l2_normalize
from cpa.storage.container import StateDict
from cpa.utils.arrays import Float32Array


@dataclass(frozen=True)
class Settings:
    reach: int = 4
    """The paper's z: the context window size, in words on each side."""
    definition_weight: float = 0.2
    """The paper's α, as a proportion of the pattern's line count."""

    def __post_init__(self) -> None:
        check_range("reach", self.reach, 0, 1000)
        check_range("definition-weight", self.definition_weight, 0, 1000)


@dataclass(frozen=True)
class PrototypeParameters:
    prototypes: Float32Array
    """One L2-normalized row per pattern."""
    seed: int | None = None
    """For `random`: the seed from which each word's vector is hashed."""

    @classmethod
    def from_state_dict(cls, state: StateDict) -> Self:
        return cls(state["prototypes"], state.get("seed"))

    def to_state_dict(self) -> StateDict:
        return {"prototypes": self.prototypes} | ({} if self.seed is None else {"seed": self.seed})


class PrototypeClassifier(TrainableClassifier[Settings, PrototypeParameters]):
    name = "prototype"
    settings_class = Settings
    parameters_class = PrototypeParameters
    supported_feature_groups = ("context",)
    required_resources: ClassVar[Sequence[str]] = ("vectors",)

    def fit(self, training_set: TrainingSet) -> None:
        self.feature_groups = self.supported_feature_groups
        self.fitted_parameters = PrototypeParameters(self._compute_prototypes(training_set, None))

    def _compute_prototypes(self, training_set: TrainingSet, seed: int | None) -> Float32Array:
        """Return each pattern's sum of context vectors plus α × its definition's, normalized."""
        patterns = self.inventory.table
        type_vectors = self._get_type_vectors(training_set.dataset, seed)
        pattern_ids = (
            self.inventory.label_offsets[self.inventory.encode_verbs(training_set.dataset)]
            + training_set.label_indices
        )
        prototypes = np.zeros((len(patterns), type_vectors.shape[1]), np.float32)
        sample_weight = training_set.sample_weight.astype(np.float32)[:, None]
        for batch_slice, batch in training_set.dataset.iter_batches():
            contexts = (
                self._compute_context_vectors(batch, type_vectors) * sample_weight[batch_slice]
            )
            np.add.at(prototypes, pattern_ids[batch_slice], contexts)
        alphas = self.settings.definition_weight * np.bincount(
            pattern_ids, training_set.sample_weight
        )
        definitions = patterns.select("notation", "implicature").fill_null("").iter_rows()
        for prototype, alpha, texts in zip(prototypes, alphas, definitions, strict=True):
            for vector in self._get_word_vectors(notation.extract_words(" ".join(texts)), seed):
                swapped = np.roll(vector, len(vector) // 2)
                prototype += alpha * (swapped if self._swaps_vector_halves else vector)
        return l2_normalize(prototypes)

    def compute_scores(self, dataset: LineDataset) -> Float32Array:
        verb_ids = self.inventory.encode_verbs(dataset)
        scores = self.inventory.allocate_scores(verb_ids)
        type_vectors = self._get_type_vectors(dataset, self.parameters.seed)
        label_offsets = self.inventory.label_offsets
        for batch_slice, batch in dataset.iter_batches():
            contexts = l2_normalize(self._compute_context_vectors(batch, type_vectors))
            _core.add_dense_scores(
                scores[batch_slice],
                verb_ids[batch_slice],
                label_offsets,
                contexts,
                self.parameters.prototypes,
            )
        return scores

    @property
    def _swaps_vector_halves(self) -> bool:
        return self.vectors is not None and self.vectors.arch == "sg-bf"

    def _compute_context_vectors(
        self, dataset: LineDataset, type_vectors: Float32Array
    ) -> Float32Array:
        return dataset.occurrences.contexts(
            dataset.selection, type_vectors, self.settings.reach, self._swaps_vector_halves
        )

    def _get_type_vectors(self, dataset: LineDataset, seed: int | None) -> Float32Array:
        assert self.vectors is not None
        return word_vectors.get_type_vectors(dataset, self.vectors)

    def _get_word_vectors(self, words: list[str], seed: int | None) -> list[NDArray[np.floating]]:
        assert self.vectors is not None
        return [self.vectors[word] for word in words if word in self.vectors]
