"""Kernel ridge regression for each verb, over pooled word vectors and sparse features.

The kernel is linear, so the fitted model is one weight per feature, and stores no text.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cpa import _core
from cpa.classifiers.base import (
    ScoresWithNovelty,
    TrainableClassifier,
    TrainingSet,
    argmax_with_ties,
)
from cpa.classifiers.blend_parameters import BlendParameters
from cpa.data.dataset import LineDataset
from cpa.features import definitions
from cpa.features.encoder.node_encoder import Encoder
from cpa.features.extractor import FEATURE_GROUPS, FeatureExtractor
from cpa.ml import calibration, novelty, ridge
from cpa.ml.feature_matrix import FeatureMatrix
from cpa.ml.sparse_weights import NO_WEIGHTS, SparseWeights
from cpa.utils.arrays import Float32Array, HashArray, IntArray
from cpa.utils.progress import track_progress

_RIDGE_ALPHA = 0.5
_CLASS_WEIGHT_EXPONENT = 0.5
"""Class weight = line count ** -exponent. It helps rare patterns at no cost to frequent ones."""
_SCORE_SCALE_EXPONENT = 0.15
"""A pattern's scores are scaled by its relative line count ** -exponent, to help rare patterns."""
_DEFINITION_WEIGHT = 0.5
_MAX_SINGLE_THREAD_LINES = 500
"""A solve for up to this many lines is slower on several threads than on one."""


@dataclass(frozen=True)
class Settings:
    encoder: str | None = None
    """The name or directory of a transformer, or `starter`."""


@dataclass(frozen=True)
class _VerbFit:
    dense_weights: Float32Array
    """A row for each pattern."""
    sparse_keys: HashArray
    sparse_weights: Float32Array
    """A row for each key."""
    out_of_fold_scores: NDArray[np.floating]


class _WeightsFit(NamedTuple):
    dense_weights: Float32Array
    sparse_weights: SparseWeights
    out_of_fold_scores: Float32Array
    references: list[novelty.ReferenceEmbeddings]


class BlendClassifier(TrainableClassifier[Settings, BlendParameters]):
    name = "blend"
    settings_class = Settings
    parameters_class = BlendParameters
    supported_feature_groups = FEATURE_GROUPS
    optional_resources = ("vectors",)
    supports_probabilities = True
    predicts_unseen = True

    @property
    def feature_extractor(self) -> FeatureExtractor:
        return FeatureExtractor(self.feature_groups, self.vectors, self.parameters.encoder)

    def with_encoder(self, encoder: Encoder | None) -> Self:
        return self.with_parameters(replace(self.parameters, encoder=encoder))

    @property
    def fast_settings(self) -> Settings | None:
        return Settings() if self.settings.encoder else None

    @property
    def uses_all_cores(self) -> bool:
        return self.settings.encoder is not None

    def fit(self, training_set: TrainingSet) -> Float32Array:
        encoder_name = self.settings.encoder
        return self.fit_with_encoder(
            training_set, Encoder.fit(encoder_name, training_set.dataset) if encoder_name else None
        )

    def fit_with_encoder(self, training_set: TrainingSet, encoder: Encoder | None) -> Float32Array:
        """Fit on `training_set` with an already fitted `encoder`. Return out-of-fold scores."""
        extractor = FeatureExtractor.from_resources(self.vectors, encoder)
        self.feature_groups = extractor.feature_groups
        dense_weights, sparse_weights, out_of_fold_scores, references = self._fit_weights(
            training_set, extractor
        )

        inventory = self.inventory
        verb_ids = inventory.encode_verbs(training_set.dataset)
        pattern_ids = inventory.label_offsets[verb_ids] + training_set.label_indices
        # A singleton's pattern has no training line when it is held out, so calibration skips it.
        is_verified = training_set.dataset.is_verified
        is_singleton = np.bincount(pattern_ids, is_verified)[pattern_ids] == 1
        verb_line_counts = np.maximum(
            np.bincount(verb_ids, training_set.sample_weight * is_verified), 1
        )
        singleton_counts = np.bincount(
            verb_ids, training_set.sample_weight * (is_singleton & is_verified)
        )
        is_scored = (
            ~np.isnan(out_of_fold_scores[:, 0])
            & ~is_singleton
            & (inventory.class_counts[verb_ids] > 1)
            & is_verified
        )
        calibration_set = calibration.OutOfFoldScores(
            out_of_fold_scores[is_scored],
            training_set.label_indices[is_scored],
            training_set.sample_weight[is_scored],
            verb_ids[is_scored],
        )
        groups_per_verb = 1 if encoder else inventory.class_counts
        group_verb_ids = np.repeat(np.arange(len(inventory.verb_lemmas)), groups_per_verb)
        top_scores = calibration_set.verb_ids, calibration_set.scores.max(axis=1)
        self.fitted_parameters = BlendParameters(
            encoder=encoder,
            dense_weights=dense_weights,
            sparse_weights=sparse_weights,
            inverse_temperatures=calibration.fit_inverse_temperatures(
                calibration_set, verb_line_counts
            ),
            unseen_rates=novelty.estimate_unseen_rates(
                verb_line_counts, singleton_counts, inventory.has_multiple_patterns
            ),
            novelty=novelty.NoveltyParameters.fit(references, group_verb_ids, top_scores),
        )
        return out_of_fold_scores

    def _fit_weights(self, training_set: TrainingSet, extractor: FeatureExtractor) -> _WeightsFit:
        from threadpoolctl import threadpool_limits

        inventory = self.inventory
        definition_lines = definitions.build_definition_dataset(
            inventory.table, training_set.dataset.tagger
        )
        definitions_by_verb = dict(definition_lines.group_by_verb())
        extractor.precompute_embeddings(definition_lines)
        extractor.precompute_embeddings(training_set.dataset)

        dense_feature_count = extractor.extract_dense(training_set.dataset[:1]).shape[1]
        dense_weights = np.zeros((len(inventory.table), dense_feature_count), np.float32)
        sparse_weights = [NO_WEIGHTS] * len(inventory.verb_lemmas)
        out_of_fold_scores = inventory.allocate_scores(inventory.encode_verbs(training_set.dataset))
        references = []
        indices_by_verb = list(training_set.iter_verb_indices())
        with (
            track_progress("Fitting blend", len(training_set.dataset)) as advance,
            threadpool_limits(1 if _should_use_one_thread(indices_by_verb) else None),
        ):
            for verb_id, line_indices in enumerate(indices_by_verb):
                class_count = int(inventory.class_counts[verb_id])
                verb_lines = training_set.dataset[line_indices]
                verb_definitions = definition_lines[
                    definitions_by_verb.get(inventory.verb_lemmas[verb_id], slice(0))
                ]
                features = extractor.extract_matrix(verb_lines, verb_definitions)
                embeddings = extractor.extract_novelty_embeddings(
                    verb_lines, features.dense[: len(verb_lines)]
                )
                if extractor.encoder:
                    references.append(
                        novelty.ReferenceEmbeddings.from_embeddings(embeddings, keeps_lines=True)
                    )
                else:
                    references += [
                        novelty.ReferenceEmbeddings.from_embeddings(
                            embeddings[has_label], keeps_lines=False
                        )
                        for has_label in training_set.label_indices[line_indices]
                        == np.arange(class_count)[:, None]
                    ]
                if class_count > 1:
                    verb_fit = _fit_verb(
                        training_set, line_indices, features, verb_definitions, class_count
                    )
                    dense_weights[
                        inventory.label_offsets[verb_id] : inventory.label_offsets[verb_id + 1]
                    ] = verb_fit.dense_weights
                    sparse_weights[verb_id] = verb_fit.sparse_keys, verb_fit.sparse_weights
                    out_of_fold_scores[line_indices, :class_count] = verb_fit.out_of_fold_scores
                advance(len(line_indices))
        return _WeightsFit(
            dense_weights, SparseWeights.from_verbs(sparse_weights), out_of_fold_scores, references
        )

    def compute_scores(self, dataset: LineDataset) -> Float32Array:
        return self.score_with_novelty(dataset).scores

    def score_with_novelty(self, dataset: LineDataset) -> ScoresWithNovelty:
        return self.score_as_verbs(dataset, self.inventory.encode_verbs(dataset))

    def score_as_verbs(self, dataset: LineDataset, verb_ids: IntArray) -> ScoresWithNovelty:
        """Score each line of `dataset` as an occurrence of its verb in `verb_ids`."""
        result = ScoresWithNovelty.from_scores(self.inventory.allocate_scores(verb_ids))
        label_offsets, parameters = self.inventory.label_offsets, self.parameters
        # Sorting by verb keeps a verb's weights in the CPU cache while its lines are scored.
        order = np.argsort(verb_ids, kind="stable")
        self.feature_extractor.precompute_embeddings(dataset)
        for batch_slice, batch in dataset[order].iter_batches():
            line_indices = order[batch_slice]
            scores = result.scores[line_indices]
            batch_verb_ids = verb_ids[line_indices]
            dense = self.feature_extractor.extract_dense(batch)
            _core.add_dense_scores(
                scores, batch_verb_ids, label_offsets, dense, parameters.dense_weights
            )
            parameters.sparse_weights.add_scores(
                scores, batch_verb_ids, label_offsets, self.feature_extractor.extract_sparse(batch)
            )
            result.scores[line_indices] = scores
            if parameters.novelty:
                label_indices = argmax_with_ties(scores)
                top_scores = scores[np.arange(len(batch_verb_ids)), label_indices]
                top_scores[self.inventory.class_counts[batch_verb_ids] == 1] = np.nan
                embeddings = self.feature_extractor.extract_novelty_embeddings(batch, dense)
                group_ids = (
                    batch_verb_ids
                    if self.feature_extractor.encoder
                    else label_offsets[batch_verb_ids] + label_indices
                )
                result.novelty[line_indices] = parameters.novelty.compute_novelty(
                    embeddings, batch_verb_ids, group_ids, top_scores
                )
        return result

    def predict_probabilities(self, dataset: LineDataset, scored: ScoresWithNovelty) -> np.ndarray:
        verb_ids = self.inventory.encode_verbs(dataset)
        p_unseen = novelty.estimate_unseen_probabilities(
            self.parameters.unseen_rates[verb_ids], scored.novelty
        )
        return calibration.softmax(
            scored.scores, self.parameters.inverse_temperatures[verb_ids], 1 - p_unseen
        )


def _should_use_one_thread(indices_by_verb: list[IntArray]) -> bool:
    line_counts = np.array([len(line_indices) for line_indices in indices_by_verb])
    return bool(np.average(line_counts, weights=line_counts) <= _MAX_SINGLE_THREAD_LINES)


def _fit_verb(
    training_set: TrainingSet,
    line_indices: IntArray,
    features: FeatureMatrix,
    definition_lines: LineDataset,
    class_count: int,
) -> _VerbFit:
    """Fit ridge regression on one-hot labels, over one verb's lines and then its definitions.

    For a line whose pattern has n lines:

        class_weight = n^-_CLASS_WEIGHT_EXPONENT, scaled to a mean of 1 over the lines
        penalty = _RIDGE_ALPHA / (sample_weight × class_weight)
        class_score_scale = (n / mean(n))^-_SCORE_SCALE_EXPONENT
    """
    label_indices = training_set.label_indices[line_indices]
    sample_weight = training_set.sample_weight[line_indices]
    class_sizes = np.maximum(np.bincount(label_indices, sample_weight, class_count), 1)
    class_weight = class_sizes**-_CLASS_WEIGHT_EXPONENT
    class_weight /= np.average(class_weight[label_indices], weights=sample_weight)
    class_score_scale = (class_sizes / class_sizes.mean()) ** -_SCORE_SCALE_EXPONENT
    if training_set.audit_weight is not None:
        sample_weight = sample_weight * training_set.audit_weight[line_indices]

    group_ids = training_set.group_ids[line_indices]
    if len(definition_lines):
        label_indices = np.append(label_indices, definition_lines.table["column"].to_numpy())
        sample_weight = np.append(sample_weight, np.full(len(definition_lines), _DEFINITION_WEIGHT))
        group_ids = np.append(group_ids, np.full(len(definition_lines), -1))
    penalties = _RIDGE_ALPHA / (sample_weight * class_weight[label_indices])
    problem = ridge.RidgeProblem(features, np.eye(class_count)[label_indices], penalties, group_ids)
    dual_coefficients, out_of_fold_scores = ridge.solve_ridge(
        problem, score_all_folds=training_set.audit_weight is not None
    )
    is_verified = np.append(
        training_set.dataset[line_indices].is_verified, np.ones(len(definition_lines), bool)
    )
    if is_verified.any() and not is_verified.all():
        # Labels accepted in bulk are predictions, so they can leak the held-out line's label.
        _, out_of_fold_scores[is_verified] = ridge.solve_ridge(
            problem[is_verified], training_set.audit_weight is not None
        )
    dense_weights, sparse_weights = features.transpose_dot(dual_coefficients * class_score_scale)
    return _VerbFit(
        dense_weights.T,
        features.keys,
        sparse_weights,
        out_of_fold_scores[: len(line_indices)] * class_score_scale,
    )
