"""Collocates matched through a thesaurus: El Maarouf et al. (2014), section 3.4, equation 8."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from cpa.classifiers.base import TrainableClassifier, TrainingSet, get_top_two_scores
from cpa.corpus.word_sketches import Sketches, SketchMatrix
from cpa.data.dataset import LineDataset
from cpa.entries.entry_data import drop_names
from cpa.errors import check_range
from cpa.storage.container import StateDict
from cpa.utils.arrays import Float32Array
from cpa.utils.progress import track_progress

_COLLOCATE_COLUMNS = ["verb", "relation", "word"]


@dataclass(frozen=True)
class Settings:
    min_score: float = 0.3
    """Abstain if the top score is below this value."""
    min_diff: float = 0.01
    """Abstain if the margin between the top two scores is below this value."""

    def __post_init__(self) -> None:
        check_range("min-score", self.min_score, 0, 1000)
        check_range("min-diff", self.min_diff, 0, 1000)


@dataclass(frozen=True)
class BootstrapParameters:
    label_shares: pl.DataFrame
    """For each `verb`, `relation` and `known` collocate, the `share` of its lines by `label`."""
    sketches: SketchMatrix

    @classmethod
    def from_state_dict(cls, state: StateDict) -> Self:
        return cls(state["shares"], SketchMatrix.from_state_dict(state["sketches"]))

    def to_state_dict(self) -> StateDict:
        return {"shares": self.label_shares, "sketches": self.sketches.to_state_dict()}


class BootstrapClassifier(TrainableClassifier[Settings, BootstrapParameters]):
    name = "bootstrap"
    settings_class = Settings
    parameters_class = BootstrapParameters
    supported_feature_groups = ("arguments",)
    required_resources = ("corpus",)
    is_fork_safe = False

    def fit(self, training_set: TrainingSet) -> None:
        """Estimate P(pattern | verb, relation, collocate) from `training_set`."""
        assert training_set.sketches is not None
        collocates = self._extract_collocates(training_set.dataset, training_set.keeps_names)
        collocates = collocates.with_columns(
            label=training_set.label_indices[collocates["line"]],
            weight=training_set.sample_weight[collocates["line"]],
        )
        counts = collocates.group_by(*_COLLOCATE_COLUMNS, "label").agg(pl.sum("weight"))
        proportion = pl.col("weight") / pl.col("weight").sum().over(_COLLOCATE_COLUMNS)
        label_proportions = counts.select(
            "verb", "relation", "label", known="word", share=proportion
        )
        self.feature_groups = self.supported_feature_groups
        self.fitted_parameters = BootstrapParameters(
            label_proportions.sort(pl.all()), training_set.sketches.matrix
        )

    def compute_scores(self, dataset: LineDataset) -> Float32Array:
        verb_ids = self.inventory.encode_verbs(dataset)
        scores = self.inventory.allocate_scores(verb_ids)
        with track_progress("Matching collocates", len(dataset)) as advance:
            for batch_slice, batch in dataset.iter_batches():
                terms = self._compute_score_terms(self._extract_collocates(batch))
                cells = terms["line"].to_numpy(), terms["label"].to_numpy()
                np.add.at(scores[batch_slice], cells, terms["term"].to_numpy())
                advance(len(batch))
        top_scores, second_scores = get_top_two_scores(scores)
        has_low_score = top_scores < self.settings.min_score
        has_low_margin = top_scores - second_scores < self.settings.min_diff
        scores[
            (has_low_score | has_low_margin) & (self.inventory.class_counts[verb_ids] > 1)
        ] = -np.inf
        return scores

    def _extract_collocates(self, dataset: LineDataset, keeps_names: bool = True) -> pl.DataFrame:
        arguments = dataset.extract_arguments(include_uncertain=True)
        arguments = arguments if keeps_names else drop_names(arguments)
        collocates = arguments.select("line", "relation", "word").unique(maintain_order=True)
        return collocates.with_columns(
            verb=self.inventory.encode_verbs(dataset)[collocates["line"]]
        )

    def _compute_score_terms(self, collocates: pl.DataFrame) -> pl.DataFrame:
        """Return each collocate's maximum similarity × `share` over known ones, by pattern."""
        pairs = collocates.select(_COLLOCATE_COLUMNS).unique()
        pairs = pairs.join(self.parameters.label_shares, on=["verb", "relation"])
        similarity = self._sketches.compute_similarities(
            pairs["word"].to_list(), pairs["known"].to_list()
        )
        pairs = pairs.with_columns(term=pl.col("share") * similarity)
        max_terms = pairs.group_by(*_COLLOCATE_COLUMNS, "label").agg(pl.max("term"))
        return collocates.join(max_terms, on=_COLLOCATE_COLUMNS).sort("line", "relation", "word")

    @cached_property
    def _sketches(self) -> Sketches:
        return Sketches(self.parameters.sketches)
