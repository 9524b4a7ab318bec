"""Trains the `senses` classifier, with or without an encoder.

`blend` is fitted to each phrase. A conditional logit stacker then combines its scores with sense
frequencies, sense embeddings and the phrases' sparse features. The stacker is trained on SemCor
with leave-one-genre-out scores, since users' text differs from the Brown corpus. Its dense terms
are linear in a line's features, so they are folded into `blend`'s weights.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa.classifiers.base import TrainingSet
from cpa.classifiers.blend import BlendClassifier, Settings
from cpa.classifiers.inventory import PatternInventory
from cpa.classifiers.senses import (
    PhraseCandidates,
    PhraseInventory,
    SenseParameters,
    StackerParameters,
    WordNetSenseClassifier,
)
from cpa.data.dataset import LineDataset
from cpa.features.encoder.node_encoder import Encoder
from cpa.features.extractor import FeatureExtractor
from cpa.ml import conditional_logit
from cpa.ml.feature_matrix import compute_group_means
from cpa.starter.sense_embeddings import compute_sense_embeddings
from cpa.utils.arrays import Float32Array, Float64Array, IntArray
from cpa.utils.progress import track_progress
from cpa.vectors.vectors import Vectors

_SAMPLE_WEIGHTS = {"semcor": 0.5, "example": 1.0, "synonym": 0.5, "gloss": 0.5}
_BALANCE_EXPONENT = 0.5
"""Within its phrase, a line's weight is proportional to sense_frequency ** -exponent."""
_SPARSE_L2_PENALTY = 3.0
_PROJECTION_L2_PENALTY = 30.0
_BATCH_SIZE = 20_000
_PATTERN_COLUMNS = ["verb", "pattern", "lines", "notation", "implicature"]
_NULL_STRING = pl.lit(None, pl.String)
_BASE_VERB = pl.col("phrase").str.extract(r"^\S+", 0)


@dataclass(frozen=True)
class _SenseCandidates:
    """Parallel arrays with an element for each pair of a SemCor line and a candidate sense."""

    candidates: PhraseCandidates
    candidate_indices: IntArray
    """Indices into `candidates`."""
    label_indices: IntArray
    """Each sense's index within its phrase."""
    line_indices: IntArray
    sense_ids: IntArray


@dataclass(frozen=True)
class StarterTrainer:
    senses: pl.DataFrame
    """Sorted by `phrase`, with each sense's count of `lines` in SemCor."""
    dataset: LineDataset
    """Lines of base verbs, with `phrase`, `sense` (a row of `senses`), `source` and `genre`."""
    vectors: Vectors
    encoder: Encoder

    def fit(self, is_fast: bool) -> tuple[WordNetSenseClassifier, pl.DataFrame]:
        """Return the classifier and its out-of-fold predictions. `is_fast` omits the encoder."""
        encoder = None if is_fast else self.encoder
        settings = Settings(None if is_fast else self.encoder.embedder.checkpoint.name)
        blend = BlendClassifier(self._phrases.inventory, settings, self.vectors)
        out_of_fold_scores = blend.fit_with_encoder(self._training_set, encoder)
        with track_progress("Weighing the evidence"):
            parameters, scores = self._fit_stacker(blend, out_of_fold_scores)
        inventory = PatternInventory(self._build_pattern_table(), predicts_phrases=True)
        classifier = WordNetSenseClassifier(
            inventory, settings, self.vectors, parameters, blend.feature_groups
        )
        return classifier, self._tabulate_predictions(scores)

    def _tabulate_predictions(self, scores: NDArray[np.floating]) -> pl.DataFrame:
        """Return each line's labels, its top sense, and the top sense of its true phrase."""
        sense_candidates = self._sense_candidates
        candidate_table = self.senses.select(offer="pattern", of="phrase")[
            sense_candidates.sense_ids
        ]
        table = self.dataset.table.select("verb", "phrase", "pattern")[
            sense_candidates.line_indices
        ].hstack(candidate_table)
        ranked = table.with_columns(line=sense_candidates.line_indices)[np.argsort(-scores)]
        best_in_phrase = pl.col("offer").filter(pl.col("of") == pl.col("phrase")).first()
        by_line = ranked.group_by("line", "verb", "phrase", "pattern")
        return by_line.agg(
            predicted=pl.first("offer"), predicted_in_phrase=best_in_phrase
        ).drop_nulls()

    def _build_pattern_table(self) -> pl.DataFrame:
        """List each sense under its base verb, and a multiword phrase's under the phrase too."""
        phrases = self.senses.filter(pl.col("phrase").str.contains(" "))
        tables = [self.senses.with_columns(verb=_BASE_VERB), phrases.with_columns(verb="phrase")]
        return pl.concat(tables).with_columns(notation=_NULL_STRING).select(_PATTERN_COLUMNS)

    def _fit_stacker(
        self, blend: BlendClassifier, out_of_fold_scores: NDArray[np.floating]
    ) -> tuple[SenseParameters, NDArray[np.floating]]:
        """Fit the stacker. Return the folded parameters and each candidate sense's score."""
        sense_candidates = self._sense_candidates
        projection, projected = self._fit_projection(blend.feature_extractor)
        verb_means = compute_group_means(projected, self.dataset.verb_ids)
        projected -= verb_means[self.dataset.verb_ids]
        similarities = [
            _compute_dot_products(projected, embeddings, sense_candidates)
            for embeddings in self._sense_embeddings
        ]
        frequency_features = self._compute_out_of_genre_features()
        ridge_scores = self._compute_ridge_scores(blend, out_of_fold_scores)
        weights, stacker, scores = self._fit_conditional_logit(
            [ridge_scores, *similarities, *frequency_features]
        )

        ridge_weight, embedding_weights, frequency_weights = np.split(
            weights, [1, 1 + len(similarities)]
        )
        weighted = zip(embedding_weights, self._sense_embeddings, strict=True)
        combined_embeddings = np.sum(
            [weight * embeddings for weight, embeddings in weighted], axis=0
        )
        verb_id_by_sense = np.zeros(len(self.senses), int)
        verb_id_by_sense[self._sense_ids] = self.dataset.verb_ids
        biases = frequency_weights @ self._compute_frequency_features(
            self._sense_line_counts, self._phrase_line_counts, self._senses_per_phrase
        )
        biases -= np.einsum("ij,ij->i", combined_embeddings, verb_means[verb_id_by_sense])
        first_sense_ids = self._phrases.inventory.label_offsets[:-1]
        label_indices = (
            self.senses.select(pl.int_range(pl.len()).over(_BASE_VERB)).to_series().to_numpy()
        )
        parameters = SenseParameters(
            senses=self._phrases.inventory.table,
            blend=blend.parameters.combine(ridge_weight, combined_embeddings @ projection.T),
            biases=biases.astype(np.float32),
            first_label_indices=label_indices[first_sense_ids],
            stacker=stacker,
        )
        return parameters, scores

    def _fit_projection(
        self, extractor: FeatureExtractor
    ) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
        """Return a linear map from dense features to embeddings, and the projected lines.

        Without an encoder the map is a ridge regression, so sense embeddings remain usable.
        """
        if extractor.encoder:
            feature_count, embedding_size = (
                extractor.extract_dense(self.dataset[:1]).shape[1],
                self._embeddings.shape[1],
            )
            return np.eye(
                feature_count, embedding_size, embedding_size - feature_count, np.float32
            ), self._embeddings.copy()
        features = extractor.extract_dense(self.dataset)
        sentence_indices = self.dataset.find_indices(pl.col("source") != "gloss")
        verb_ids = self.dataset.verb_ids[sentence_indices]
        centred = features[sentence_indices]
        centred -= compute_group_means(centred, verb_ids)[verb_ids]
        penalty = _PROJECTION_L2_PENALTY * np.eye(centred.shape[1], dtype=np.float32)
        projection = np.linalg.solve(
            centred.T @ centred + penalty, centred.T @ self._embeddings[sentence_indices]
        )
        return projection, features @ projection

    def _compute_ridge_scores(
        self, blend: BlendClassifier, out_of_fold_scores: NDArray[np.floating]
    ) -> NDArray[np.floating]:
        """Return `blend`'s score for each candidate sense.

        A line trains only its true phrase, so only that phrase needs `out_of_fold_scores`.
        """
        sense_candidates, candidates = self._sense_candidates, self._sense_candidates.candidates
        is_other_phrase = (
            candidates.phrase_ids != self._phrase_ids[self._sense_ids[candidates.line_indices]]
        )
        scores = out_of_fold_scores[candidates.line_indices]
        other_lines = self.dataset[candidates.line_indices[is_other_phrase]]
        scores[is_other_phrase] = blend.score_as_verbs(
            other_lines, candidates.phrase_ids[is_other_phrase]
        ).scores
        return np.asarray(
            scores[sense_candidates.candidate_indices, sense_candidates.label_indices]
        )

    def _compute_out_of_genre_features(self) -> Float64Array:
        """Return each candidate sense's frequency features, excluding its line's genre."""
        sense_candidates = self._sense_candidates
        genres = self.dataset.table["genre"].to_numpy()
        is_semcor = genres >= 0
        counts_by_genre = np.zeros((genres.max() + 1, len(self.senses)))
        np.add.at(counts_by_genre, (genres[is_semcor], self._sense_ids[is_semcor]), 1)
        out_of_genre_proportion = 1 - counts_by_genre / np.maximum(counts_by_genre.sum(axis=0), 1)
        sense_line_counts = (
            self._sense_line_counts[sense_candidates.sense_ids]
            * out_of_genre_proportion[
                genres[sense_candidates.line_indices], sense_candidates.sense_ids
            ]
        )
        phrase_line_counts = np.bincount(sense_candidates.candidate_indices, sense_line_counts)[
            sense_candidates.candidate_indices
        ]
        return self._compute_frequency_features(
            sense_line_counts,
            phrase_line_counts,
            self._senses_per_phrase[sense_candidates.sense_ids],
        )

    @staticmethod
    def _compute_frequency_features(
        sense_line_counts: NDArray[np.integer | np.floating],
        phrase_line_counts: NDArray[np.integer | np.floating],
        senses_per_phrase: IntArray,
    ) -> Float64Array:
        """Return the logs of the three counts, and `blend`'s mean score, as four rows."""
        log_sense_counts = np.log(sense_line_counts + 0.5)
        log_phrase_counts = np.log(phrase_line_counts + 0.5)
        log_sense_totals = np.log(senses_per_phrase)
        mean_blend_scores = (senses_per_phrase > 1) / senses_per_phrase
        return np.stack([log_sense_counts, log_phrase_counts, log_sense_totals, mean_blend_scores])

    def _fit_conditional_logit(
        self, dense_features: list[NDArray[np.floating]]
    ) -> tuple[Float32Array, StackerParameters, NDArray[np.floating]]:
        """Return the weights of `dense_features`, the other parameters, and the scores."""
        from scipy.sparse import csr_array, hstack

        sense_candidates, candidates = self._sense_candidates, self._sense_candidates.candidates
        dense = np.stack(dense_features, axis=1)
        std = dense.std(axis=0) + 1e-6
        keys, columns = np.unique(candidates.feature_keys, return_inverse=True)
        rows = np.repeat(np.flatnonzero(candidates.is_matched), candidates.feature_keys.shape[1])
        shape = len(candidates.line_indices), len(keys)
        sparse_features = csr_array((np.ones(len(rows)), (rows, columns.ravel())), shape)

        balance_weights = np.maximum(self._sense_line_counts, 1) ** -_BALANCE_EXPONENT
        phrase_weight_sums = np.bincount(
            self._phrase_ids, self._sense_line_counts * balance_weights
        )[self._phrase_ids]
        class_weight = (
            balance_weights * self._phrase_line_counts / np.maximum(phrase_weight_sums, 1e-9)
        )
        is_correct = sense_candidates.sense_ids == self._sense_ids[sense_candidates.line_indices]
        has_correct_candidate = (
            np.bincount(sense_candidates.line_indices, is_correct)[sense_candidates.line_indices]
            > 0
        )
        problem = conditional_logit.CandidateSet(
            features=hstack(
                [csr_array(dense / std), sparse_features[sense_candidates.candidate_indices]], "csr"
            ),
            line_indices=sense_candidates.line_indices,
            is_correct=is_correct,
            sample_weight=class_weight[self._sense_ids[sense_candidates.line_indices]]
            * has_correct_candidate,
        )
        penalties = np.repeat([1.0, _SPARSE_L2_PENALTY], [len(dense_features), len(keys)])
        coefficients = conditional_logit.fit_coefficients(problem, penalties)
        # Calibrate for a sense distribution between SemCor's and the balanced one.
        calibration_problem = replace(problem, sample_weight=np.sqrt(problem.sample_weight))
        stacker = StackerParameters(
            feature_keys=keys,
            feature_weights=coefficients[len(dense_features) :].astype(np.float32),
            platt_coefficients=conditional_logit.fit_platt_scaling(
                calibration_problem, coefficients
            ),
        )
        dense_coefficients = (coefficients[: len(dense_features)] / std).astype(np.float32)
        return dense_coefficients, stacker, problem.features @ coefficients

    @cached_property
    def _sense_candidates(self) -> _SenseCandidates:
        semcor_indices = self.dataset.find_indices(pl.col("source") == "semcor")
        matches = self._phrases.find_candidates(self.dataset[semcor_indices])
        candidates = PhraseCandidates(
            semcor_indices[matches.line_indices],
            matches.phrase_ids,
            matches.is_matched,
            matches.feature_keys,
        )
        candidate_indices, label_indices = self._phrases.expand_senses(candidates)
        sense_ids = (
            self._phrases.inventory.label_offsets[candidates.phrase_ids[candidate_indices]]
            + label_indices
        )
        return _SenseCandidates(
            candidates,
            candidate_indices,
            label_indices,
            candidates.line_indices[candidate_indices],
            sense_ids,
        )

    @cached_property
    def _training_set(self) -> TrainingSet:
        table = self.dataset.table
        label_offsets = self._phrases.inventory.label_offsets
        return TrainingSet(
            dataset=LineDataset.from_table(table.with_columns(verb="phrase"), self.dataset.text),
            label_indices=self._sense_ids - label_offsets[self._phrase_ids[self._sense_ids]],
            sample_weight=np.ones(len(table)),
            group_ids=table["genre"].to_numpy(),
            seed=0,
            audit_weight=table["source"].replace_strict(_SAMPLE_WEIGHTS).to_numpy(),
        )

    @cached_property
    def _phrases(self) -> PhraseInventory:
        """The phrase index. It omits definitions, since the glosses are training lines."""
        table = self.senses.with_columns(
            verb="phrase", notation=_NULL_STRING, implicature=_NULL_STRING
        )
        return PhraseInventory(table.select(*_PATTERN_COLUMNS, "key"))

    @cached_property
    def _embeddings(self) -> NDArray[np.floating]:
        return self.encoder.extract_features(self.dataset)

    @cached_property
    def _sense_embeddings(self) -> list[NDArray[np.floating]]:
        return compute_sense_embeddings(self.senses, self.dataset.table, self._embeddings)

    @cached_property
    def _sense_ids(self) -> IntArray:
        return self.dataset.table["sense"].to_numpy().astype(np.int64)

    @cached_property
    def _phrase_ids(self) -> IntArray:
        sizes = self._phrases.inventory.class_counts
        return np.repeat(np.arange(len(sizes)), sizes)

    @property
    def _senses_per_phrase(self) -> IntArray:
        return np.asarray(self._phrases.inventory.class_counts[self._phrase_ids])

    @property
    def _sense_line_counts(self) -> IntArray:
        return self.senses["lines"].to_numpy()

    @property
    def _phrase_line_counts(self) -> Float64Array:
        return np.asarray(np.bincount(self._phrase_ids, self._sense_line_counts)[self._phrase_ids])


def _compute_dot_products(
    line_embeddings: NDArray[np.floating],
    sense_embeddings: NDArray[np.floating],
    sense_candidates: _SenseCandidates,
) -> NDArray[np.floating]:
    products = []
    for start in range(0, len(sense_candidates.line_indices), _BATCH_SIZE):
        batch = slice(start, start + _BATCH_SIZE)
        line_batch, sense_batch = (
            line_embeddings[sense_candidates.line_indices[batch]],
            sense_embeddings[sense_candidates.sense_ids[batch]],
        )
        products.append(np.einsum("ij,ij->i", line_batch, sense_batch))
    return np.concatenate(products)
