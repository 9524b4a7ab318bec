"""The starter's classifier: chooses among the WordNet senses of a verb and of its phrases.

Each phrase, such as *give* or *give up*, has `blend` weights for its senses. A line's candidates
are the senses of its verb, and of each phrase whose other words follow it. One softmax covers all:

    score = `blend` score + sense bias + the weights of the phrase match's features

`cpa.starter.trainer` fits it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa.classifiers.base import Classifier, ScoresWithNovelty
from cpa.classifiers.blend import BlendClassifier, Settings
from cpa.classifiers.blend_parameters import BlendParameters
from cpa.classifiers.inventory import PatternInventory
from cpa.data.dataset import LineDataset
from cpa.data.phrases import PhraseMatcher
from cpa.features.encoder.node_encoder import Encoder
from cpa.features.extractor import FEATURE_GROUPS, FeatureExtractor
from cpa.ml import conditional_logit, novelty
from cpa.ml.feature_matrix import compute_offsets
from cpa.storage.container import StateDict
from cpa.utils.arrays import BoolArray, Float32Array, Float64Array, HashArray, IntArray

_UNSEEN_RATE = 0.02
"""The proportion of SemCor's verb occurrences that have no WordNet 3.0 sense."""


@dataclass(frozen=True)
class PhraseCandidates:
    """One row per pair of a line and a candidate phrase."""

    line_indices: IntArray
    phrase_ids: IntArray
    is_matched: BoolArray
    """False for the line's own verb. Those rows come first."""
    feature_keys: NDArray[np.integer]
    """One row of feature hashes for each candidate where `is_matched` is true."""


class PhraseInventory:
    """WordNet's verbs and phrases, whose senses are the rows of `inventory`, sorted by phrase."""

    def __init__(self, senses: pl.DataFrame) -> None:
        self.inventory = PatternInventory(senses)
        names = self.inventory.verb_lemmas
        self._phrase_to_id = {name: index for index, name in enumerate(names)}
        self._matcher = PhraseMatcher(names)

    def find_candidates(self, dataset: LineDataset) -> PhraseCandidates:
        """Return each line's candidate phrases. A line whose verb is a phrase has only that one."""
        verb_ids, inverse_indices = np.unique(dataset.verb_ids, return_inverse=True)
        lemmas = [dataset.verb_lemmas[verb_id] for verb_id in verb_ids.tolist()]
        phrase_ids = np.array([self._phrase_to_id.get(lemma, -1) for lemma in lemmas], np.int64)[
            inverse_indices
        ]
        head_ids_by_verb = [self._matcher.head_ids.get(lemma, -1) for lemma in lemmas]
        head_ids = np.array(head_ids_by_verb, np.int64)[inverse_indices]
        known_indices, head_indices = np.flatnonzero(phrase_ids >= 0), np.flatnonzero(head_ids >= 0)
        matches = self._matcher.core.matches(
            dataset.occurrences, dataset[head_indices].selection, head_ids[head_indices]
        )
        matched_indices = head_indices[matches[:, 0]]
        return PhraseCandidates(
            line_indices=np.concatenate([known_indices, matched_indices]),
            phrase_ids=np.concatenate([phrase_ids[known_indices], matches[:, 1]]),
            is_matched=np.repeat([False, True], [len(known_indices), len(matches)]),
            feature_keys=matches[:, 2:],
        )

    def expand_senses(self, candidates: PhraseCandidates) -> tuple[IntArray, IntArray]:
        """Return the candidate index and the label index of every sense of `candidates`."""
        class_counts = self.inventory.class_counts[candidates.phrase_ids]
        candidate_indices = np.repeat(np.arange(len(class_counts)), class_counts)
        return candidate_indices, np.arange(len(candidate_indices)) - compute_offsets(class_counts)[
            candidate_indices
        ]


@dataclass(frozen=True)
class StackerParameters:
    """The part of the second-stage model that is not folded into `blend`'s weights."""

    feature_keys: HashArray
    """The feature hashes of phrase matches, in ascending order."""
    feature_weights: Float32Array
    platt_coefficients: Float64Array


@dataclass(frozen=True)
class SenseParameters:
    senses: pl.DataFrame
    """The inventory of `PhraseInventory`, with each sense's WordNet `key`."""
    blend: BlendParameters
    biases: Float32Array
    """One for each sense."""
    first_label_indices: IntArray
    """For each phrase, the index of its first sense among the senses of its base verb."""
    stacker: StackerParameters

    @classmethod
    def from_state_dict(cls, state: StateDict) -> Self:
        return cls(
            senses=state["senses"],
            blend=BlendParameters.from_state_dict(state["blend"]),
            biases=state["biases"],
            first_label_indices=state["columns"],
            stacker=StackerParameters(state["cue_keys"], state["cue_weights"], state["confidence"]),
        )

    def to_state_dict(self) -> StateDict:
        return {
            "cue_keys": self.stacker.feature_keys,
            "cue_weights": self.stacker.feature_weights,
            "confidence": self.stacker.platt_coefficients,
            "senses": self.senses,
            "blend": self.blend.to_state_dict(),
            "biases": self.biases,
            "columns": self.first_label_indices,
        }


@dataclass
class WordNetSenseClassifier(Classifier[Settings, SenseParameters]):
    name = "senses"
    settings_class = Settings
    parameters_class = SenseParameters
    supported_feature_groups = FEATURE_GROUPS
    supports_probabilities = True
    predicts_phrases = True
    abstention_reason = "the verb is an auxiliary there, or has no sense of its own"

    def __post_init__(self) -> None:
        # Built eagerly: the first use may be in a forked process, where polars would deadlock.
        self._phrases = PhraseInventory(self.parameters.senses)

    @cached_property
    def _blend(self) -> BlendClassifier:
        parameters = self.parameters.blend
        return BlendClassifier(
            self._phrases.inventory, self.settings, self.vectors, parameters, self.feature_groups
        )

    def with_encoder(self, encoder: Encoder | None) -> Self:
        blend = replace(self.parameters.blend, encoder=encoder)
        return self.with_parameters(replace(self.parameters, blend=blend))

    @property
    def feature_extractor(self) -> FeatureExtractor:
        return self._blend.feature_extractor

    @property
    def fast_settings(self) -> Settings | None:
        return self._blend.fast_settings

    @property
    def uses_all_cores(self) -> bool:
        return self._blend.uses_all_cores

    @property
    def label_aliases(self) -> Mapping[str, str]:
        return dict(self.parameters.senses.select("key", "pattern").rows())

    def compute_scores(self, dataset: LineDataset) -> Float32Array:
        return self.score_with_novelty(dataset).scores

    def score_with_novelty(self, dataset: LineDataset) -> ScoresWithNovelty:
        shape = len(dataset), self.inventory.class_counts.max()
        result = ScoresWithNovelty.from_scores(np.full(shape, -np.inf, np.float32))
        content_indices = np.flatnonzero(~dataset.occurrences.are_function_words(dataset.selection))
        candidates = self._phrases.find_candidates(dataset[content_indices])
        line_indices = content_indices[candidates.line_indices]
        blend_result = self._blend.score_as_verbs(dataset[line_indices], candidates.phrase_ids)

        candidate_indices, label_indices = self._phrases.expand_senses(candidates)
        sense_ids = (
            self._phrases.inventory.label_offsets[candidates.phrase_ids[candidate_indices]]
            + label_indices
        )
        scores = (
            blend_result.scores[candidate_indices, label_indices]
            + self.parameters.biases[sense_ids]
        )
        scores += self._score_match_features(candidates)[candidate_indices]
        first_label_indices = np.where(
            candidates.is_matched, self.parameters.first_label_indices[candidates.phrase_ids], 0
        )
        result.scores[
            line_indices[candidate_indices], first_label_indices[candidate_indices] + label_indices
        ] = scores

        # A line gets the novelty of its top-scoring phrase, which is assigned last.
        top_scores = np.full(len(line_indices), -np.inf, np.float32)
        np.maximum.at(top_scores, candidate_indices, scores)
        order = np.argsort(top_scores)
        result.novelty[line_indices[order]] = blend_result.novelty[order]
        return result

    def _score_match_features(self, candidates: PhraseCandidates) -> Float32Array:
        keys, weights = (
            self.parameters.stacker.feature_keys,
            self.parameters.stacker.feature_weights,
        )
        key_indices = np.searchsorted(keys, candidates.feature_keys).clip(max=len(keys) - 1)
        scores = np.zeros(len(candidates.line_indices), np.float32)
        is_known = keys[key_indices] == candidates.feature_keys
        scores[candidates.is_matched] = (weights[key_indices] * is_known).sum(axis=1)
        return scores

    def predict_probabilities(
        self, dataset: LineDataset, scored: ScoresWithNovelty
    ) -> Float32Array:
        p_unseen = novelty.estimate_unseen_probabilities(
            np.full(len(dataset), _UNSEEN_RATE), scored.novelty
        )
        # Only the finite scores are processed, because few of a row's senses are candidates.
        flat_indices = np.flatnonzero(scored.scores > -np.inf)
        line_indices = flat_indices // scored.scores.shape[1]
        p_candidate = conditional_logit.predict_probabilities(
            scored.scores.ravel()[flat_indices],
            line_indices,
            self.parameters.stacker.platt_coefficients,
        )
        probabilities = np.zeros(scored.scores.shape, np.float32)
        probabilities.ravel()[flat_indices] = p_candidate * (1 - p_unseen[line_indices])
        probabilities[np.bincount(line_indices, minlength=len(dataset)) == 0] = np.nan
        return probabilities
