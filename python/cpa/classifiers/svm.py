"""A linear one-against-one SVM on dependency features: El Maarouf et al. (2014), section 3.3."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import xxhash

from cpa.classifiers.base import NoSettings, TrainableClassifier, TrainingSet
from cpa.data.dataset import LineDataset
from cpa.features.dependencies import DependencyFeatures
from cpa.ml.feature_matrix import HashedFeatures, compute_offsets
from cpa.ml.sparse_weights import NO_WEIGHTS, SparseWeights
from cpa.utils.arrays import Float32Array, IntArray
from cpa.utils.progress import track_progress

_C_VALUES = (0.1, 1.0, 10.0, 100.0)
_FOLD_COUNT = 5
_MIN_VERBS_TO_FILTER = 10
_MAX_PRECOMPUTED_KERNEL_ROWS = 8000


class SvmClassifier(TrainableClassifier[NoSettings, SparseWeights]):
    name = "svm"
    parameters_class = SparseWeights
    supported_feature_groups = ("dependencies",)
    is_slow = True

    @property
    def uses_all_cores(self) -> bool:
        return True

    def fit(self, training_set: TrainingSet) -> None:
        features = training_set.dataset.get_or_compute_feature(DependencyFeatures())
        indices_by_verb = list(training_set.iter_verb_indices())
        if len(indices_by_verb) >= _MIN_VERBS_TO_FILTER:
            verb_count_by_feature = Counter(
                name
                for line_indices in indices_by_verb
                for name in set().union(*(features[index] for index in line_indices))
            )
            features = [
                {name for name in names if verb_count_by_feature[name] > 2} for names in features
            ]
        verb_weights = [NO_WEIGHTS] * len(indices_by_verb)
        with track_progress("Fitting svm", len(features)) as advance:
            for verb_id, line_indices in enumerate(indices_by_verb):
                if self.inventory.class_counts[verb_id] > 1:
                    verb_features = _hash_features([features[index] for index in line_indices])
                    verb_weights[verb_id] = _fit_verb(verb_features, training_set, line_indices)
                advance(len(line_indices))
        self.feature_groups = self.supported_feature_groups
        self.fitted_parameters = SparseWeights.from_verbs(verb_weights)

    def compute_scores(self, dataset: LineDataset) -> Float32Array:
        """Return one-against-one vote counts: each pair of patterns casts one vote."""
        verb_ids = self.inventory.encode_verbs(dataset)
        class_counts = self.inventory.class_counts
        pair_counts = class_counts * (class_counts - 1) // 2
        margins = np.zeros((len(dataset), pair_counts[verb_ids].max(initial=1)), np.float32)
        features = _hash_features(dataset.get_or_compute_feature(DependencyFeatures()))
        self.parameters.add_scores(margins, verb_ids, compute_offsets(pair_counts), features)
        votes = self.inventory.allocate_scores(verb_ids)
        for class_count in np.unique(class_counts[verb_ids]):
            line_indices = np.flatnonzero(class_counts[verb_ids] == class_count)
            first, second = np.triu_indices(class_count, 1)
            voted_labels = np.where(margins[line_indices, : len(first)] > 0, first, second)
            np.add.at(votes, (line_indices[:, None], voted_labels), 1)
        return votes


def _fit_verb(
    features: HashedFeatures, training_set: TrainingSet, line_indices: IntArray
) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.svm import SVC

    matrix, keys = features.to_csr()
    matrix = matrix.astype(np.float64)
    labels = training_set.label_indices[line_indices]
    svc = SVC(C=_select_c(matrix, labels, training_set.seed), kernel="linear")
    svc.fit(matrix, labels, sample_weight=training_set.sample_weight[line_indices])
    weights = svc.coef_.toarray().T
    weights[0] += svc.intercept_
    # With two classes, scikit-learn flips the sign so that a positive margin means the second.
    return keys, -weights if len(svc.classes_) == 2 else weights


def _select_c(matrix: Any, labels: IntArray, seed: int) -> float:
    """Return the C with the best score under stratified cross-validation."""
    from sklearn.svm import SVC

    kernel = (matrix @ matrix.T).toarray() if len(labels) <= _MAX_PRECOMPUTED_KERNEL_ROWS else None
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    stratified_order = shuffled[np.argsort(labels[shuffled], kind="stable")]
    fold_ids = np.empty(len(labels), int)
    fold_ids[stratified_order] = np.arange(len(labels)) % _FOLD_COUNT

    def predict_out_of_fold(c_value: float) -> IntArray:
        predictions = np.zeros(len(labels), int)
        for fold in np.unique(fold_ids):
            is_test = fold_ids == fold
            if len(set(labels[~is_test])) > 1:
                inputs = matrix if kernel is None else kernel[:, ~is_test]
                svc = SVC(C=c_value, kernel="linear" if kernel is None else "precomputed")
                svc.fit(inputs[~is_test], labels[~is_test])
                predictions[is_test] = svc.predict(inputs[is_test])
        return predictions

    return max(
        _C_VALUES, key=lambda c_value: _sum_micro_macro_f1(labels, predict_out_of_fold(c_value))
    )


def _sum_micro_macro_f1(labels: IntArray, predictions: IntArray) -> float:
    """Return the sum of the paper's two metrics. Accuracy alone would ignore rare patterns."""
    true_counts = np.bincount(labels)
    correct_counts = np.bincount(labels[predictions == labels], minlength=len(true_counts))
    predicted_counts = np.bincount(predictions, minlength=len(true_counts))
    return float(
        correct_counts.sum() / len(labels)
        + (2 * correct_counts / (true_counts + predicted_counts)).mean()
    )


def _hash_features(features: Sequence[set[str]]) -> HashedFeatures:
    """Hash the feature names. Every row also gets key 0, whose weight is the intercept."""
    rows = [
        sorted({0, *(xxhash.xxh32_intdigest(name.encode()) for name in names)})
        for names in features
    ]
    keys = np.array([key for row in rows for key in row], np.uint32)
    return HashedFeatures(
        compute_offsets(list(map(len, rows))), keys, np.ones(len(keys), np.float32)
    )
