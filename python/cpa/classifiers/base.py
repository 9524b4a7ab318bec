"""The base classes of classifiers, and the types of their inputs and outputs."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa.classifiers.inventory import PatternInventory
from cpa.data.dataset import LineDataset
from cpa.features.encoder.node_encoder import Encoder
from cpa.features.extractor import FeatureExtractor
from cpa.storage.container import StateDict
from cpa.utils.arrays import Float32Array, IntArray
from cpa.vectors.vectors import Vectors

if TYPE_CHECKING:
    from cpa.corpus.word_sketches import Sketches

_TIE_TOLERANCE = 1e-5
"""Scores that are closer than this differ only by rounding."""


@dataclass(frozen=True)
class NoSettings:
    pass


class Parameters(Protocol):
    """A classifier's fitted parameters. Its serializers name the stored keys literally."""

    @classmethod
    def from_state_dict(cls, state: StateDict) -> Self: ...

    def to_state_dict(self) -> StateDict: ...


@dataclass(frozen=True)
class NoParameters:
    @classmethod
    def from_state_dict(cls, state: StateDict) -> Self:
        return cls()

    def to_state_dict(self) -> StateDict:
        return {}


def argmax_with_ties(scores: NDArray[np.floating]) -> IntArray:
    """Return each row's argmax. A tie goes to the first column, the more frequent pattern."""
    top_scores = np.take_along_axis(scores, scores.argmax(axis=1, keepdims=True), axis=1)
    return np.asarray((scores >= top_scores - _TIE_TOLERANCE).argmax(axis=1))


def get_top_two_scores(
    scores: NDArray[np.floating],
) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """Return each row's highest and second-highest score. The second is -inf for one column."""
    sorted_scores = np.sort(np.pad(scores, [(0, 0), (0, 1)], constant_values=-np.inf), axis=1)
    return sorted_scores[:, -1], sorted_scores[:, -2]


@dataclass(frozen=True)
class TrainingSet:
    """Deduplicated labelled lines, with the other inputs of `TrainableClassifier.fit`."""

    dataset: LineDataset
    label_indices: IntArray
    """The index of each line's pattern among the patterns of its verb."""
    sample_weight: NDArray[np.floating]
    """1, or a fraction where duplicates of one line have different labels."""
    group_ids: NDArray[np.integer]
    """Lines with the same id, such as duplicates, are held out together."""
    seed: int
    sketches: Sketches | None = None
    audit_weight: NDArray[np.floating] | None = None
    """An audit's factor for each sample weight, from 0 to 1. If set, all folds are scored."""
    keeps_names: bool = True
    """Whether a classifier that stores words may store proper names."""

    def iter_verb_indices(self) -> Iterator[IntArray]:
        """Yield the line indices of each verb, in inventory order."""
        return (line_indices for _, line_indices in self.dataset.group_by_verb())


class ScoresWithNovelty(NamedTuple):
    scores: Float32Array
    novelty: Float32Array
    """For each line, from 0 to 1, or NaN if it is unavailable."""

    @classmethod
    def from_scores(cls, scores: Float32Array) -> Self:
        return cls(scores, np.full(len(scores), np.nan, np.float32))


@dataclass
class Classifier[SettingsT, ParametersT: Parameters](ABC):
    """The base class for inference: scores each pattern of a line's verb."""

    inventory: PatternInventory
    settings: SettingsT
    vectors: Vectors | None = None
    fitted_parameters: ParametersT | None = None
    feature_groups: Sequence[str] = ()
    """The feature groups that `parameters` has weights for."""

    name: ClassVar[str]
    settings_class: ClassVar[type[Any]] = NoSettings
    """A dataclass of the classifier's options, with their defaults."""
    parameters_class: ClassVar[type[Parameters]] = NoParameters
    supported_feature_groups: ClassVar[Sequence[str]] = ()
    supports_probabilities: ClassVar[bool] = False
    """Whether it implements `predict_probabilities`, and `fit` returns out-of-fold scores."""
    predicts_phrases: ClassVar[bool] = False
    """Whether the patterns of *give up* are also among those of *give*."""
    abstention_reason: ClassVar[str] = "too little evidence"
    is_fork_safe: ClassVar[bool] = True
    """Whether `compute_scores` avoids polars, whose threads a forked process lacks."""

    @property
    def parameters(self) -> ParametersT:
        assert self.fitted_parameters is not None, f"{self.name} is not fitted"
        return self.fitted_parameters

    def with_parameters(self, parameters: ParametersT) -> Self:
        return replace(self, fitted_parameters=parameters)

    def with_patterns(self, patterns: pl.DataFrame) -> Self:
        """Return a copy whose inventory is `patterns`: the same patterns, in the same order."""
        return replace(self, inventory=PatternInventory(patterns, self.predicts_phrases))

    def with_encoder(self, encoder: Encoder | None) -> Self:
        """Return a copy with its encoder replaced by `encoder`. Raise TypeError if it has none."""
        raise TypeError(f"{self.name} has no encoder")

    @abstractmethod
    def compute_scores(self, dataset: LineDataset) -> Float32Array:
        """Return scores in the layout of `PatternInventory.allocate_scores`.

        Every verb in `dataset` must be in the inventory. A row that is all -inf is an abstention.
        """

    def score_with_novelty(self, dataset: LineDataset) -> ScoresWithNovelty:
        return ScoresWithNovelty.from_scores(self.compute_scores(dataset))

    def predict_probabilities(
        self, dataset: LineDataset, scored: ScoresWithNovelty
    ) -> Float32Array:
        """Convert `scored` to probabilities. 1 minus a row's sum is P(pattern not in inventory)."""
        raise TypeError(f"{self.name} gives no probabilities")

    @property
    def label_aliases(self) -> Mapping[str, str]:
        """A mapping from alternative labels to pattern names."""
        return {}

    @property
    def feature_extractor(self) -> FeatureExtractor:
        """The feature extractor for measuring the similarity of lines."""
        return FeatureExtractor.from_resources(self.vectors)

    @property
    def fast_settings(self) -> SettingsT | None:
        """The settings of a faster variant that the model also stores, or None if it has none."""
        return None

    @property
    def uses_all_cores(self) -> bool:
        """Whether one call of `compute_scores` uses all CPU cores."""
        return False


class TrainableClassifier[SettingsT, ParametersT: Parameters](Classifier[SettingsT, ParametersT]):
    """A classifier that can be fitted on a user's labelled lines."""

    required_resources: ClassVar[Sequence[str]] = ()
    """The resources that it requires, out of `vectors` and `corpus`."""
    optional_resources: ClassVar[Sequence[str]] = ()
    """The resources that it uses if they are given, out of `vectors` and `corpus`."""
    predicts_unseen: ClassVar[bool] = False
    """Whether it can predict a pattern that has a definition and no lines."""
    is_slow: ClassVar[bool] = False
    """Whether an evaluation skips it unless it is requested by name."""

    @classmethod
    def get_option_names(cls) -> set[str]:
        return {
            *cls.required_resources,
            *cls.optional_resources,
            *(field.name for field in fields(cls.settings_class)),
        }

    @abstractmethod
    def fit(self, training_set: TrainingSet) -> Float32Array | None:
        """Set `fitted_parameters` and `feature_groups`, and return any out-of-fold scores.

        Each line is scored by a fit that excludes its group. Some scores of a very large verb may
        be NaN, unless `training_set.audit_weight` is set.
        """


type AnyClassifier = Classifier[Any, Any]
type AnyTrainableClassifier = TrainableClassifier[Any, Any]
