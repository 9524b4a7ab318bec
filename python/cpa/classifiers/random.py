"""The second baseline of Do and Pustejovsky: `prototype`'s SG formula on random vectors."""

import numpy as np
from numpy.typing import NDArray

from cpa import _core
from cpa.classifiers.base import TrainingSet
from cpa.classifiers.prototype import PrototypeClassifier, PrototypeParameters
from cpa.data.dataset import LineDataset
from cpa.utils.arrays import Float32Array

_VECTOR_DIM = 300


class RandomVectorClassifier(PrototypeClassifier):
    """Each word's vector comes from a hash of the word and the seed, so none is stored."""

    name = "random"
    required_resources = ()

    def fit(self, training_set: TrainingSet) -> None:
        self.feature_groups = self.supported_feature_groups
        prototypes = self._compute_prototypes(training_set, training_set.seed)
        self.fitted_parameters = PrototypeParameters(prototypes, training_set.seed)

    def _get_type_vectors(self, dataset: LineDataset, seed: int | None) -> Float32Array:
        assert seed is not None
        words = [
            form.lower() if form.isalpha() else "" for form, _, _ in dataset.occurrences.types()
        ]
        return _core.random_vectors(words, _VECTOR_DIM, seed)

    def _get_word_vectors(self, words: list[str], seed: int | None) -> list[NDArray[np.floating]]:
        assert seed is not None
        lowered = [word.lower() for word in words]
        return list(_core.random_vectors(lowered, _VECTOR_DIM, seed))
