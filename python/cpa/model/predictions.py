"""Converts classifier scores to a pattern and a confidence, or to a reason for abstaining."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa._core import CpaError
from cpa.classifiers.base import AnyClassifier, ScoresWithNovelty, argmax_with_ties
from cpa.data.dataset import LineDataset
from cpa.errors import check_range
from cpa.utils.arrays import Float64Array, IntArray

UNKNOWN_VERB_REASON = "the model does not know this verb"


@dataclass(frozen=True)
class Predictions:
    """A classifier's output for a dataset. Only `to_table` uses polars, which is not fork-safe."""

    classifier: AnyClassifier
    dataset: LineDataset
    verb_ids: IntArray
    """Each line's index in the inventory's verbs, or -1 for an unknown verb."""
    scores: NDArray[np.floating]
    """Shape (lines, classes). A row is all -inf where the classifier abstains."""
    novelty: NDArray[np.floating]
    """From 0 to 1 for each line, or NaN if unavailable."""
    probabilities: NDArray[np.floating]
    """The same shape as `scores`. NaN if unavailable."""

    @classmethod
    def compute(
        cls,
        classifier: AnyClassifier,
        dataset: LineDataset,
        out_of_fold_scores: NDArray[np.float32] | None = None,
    ) -> Self:
        """Score `dataset` with `classifier`, or use its `out_of_fold_scores` if given."""
        verb_ids = classifier.inventory.encode_verbs(dataset)
        known_indices = np.flatnonzero(verb_ids >= 0)
        shape = len(dataset), classifier.inventory.class_counts.max()
        if not len(known_indices):
            unscored = ScoresWithNovelty.from_scores(np.full(shape, -np.inf, np.float32))
            return cls(classifier, dataset, verb_ids, *unscored, np.full(shape, np.nan, np.float32))
        scored = (
            classifier.score_with_novelty(dataset[known_indices])
            if out_of_fold_scores is None
            else ScoresWithNovelty.from_scores(out_of_fold_scores)
        )
        if classifier.supports_probabilities:
            probabilities = classifier.predict_probabilities(dataset[known_indices], scored)
        else:
            probabilities = np.full_like(scored.scores, np.nan)

        def expand_to_all_lines(
            values: NDArray[np.floating], fill_value: float
        ) -> NDArray[np.floating]:
            if len(known_indices) == len(dataset):
                return values
            expanded = np.full((len(dataset), *values.shape[1:]), fill_value, np.float32)
            expanded[known_indices] = values
            return expanded

        return cls(
            classifier=classifier,
            dataset=dataset,
            verb_ids=verb_ids,
            scores=expand_to_all_lines(scored.scores, -np.inf),
            novelty=expand_to_all_lines(scored.novelty, np.nan),
            probabilities=expand_to_all_lines(probabilities, np.nan),
        )

    def __getitem__(self, line_indices: NDArray[np.integer]) -> Self:
        return replace(
            self,
            dataset=self.dataset[line_indices],
            verb_ids=self.verb_ids[line_indices],
            scores=self.scores[line_indices],
            novelty=self.novelty[line_indices],
            probabilities=self.probabilities[line_indices],
        )

    @cached_property
    def label_indices(self) -> IntArray:
        """The index of each line's predicted pattern within its verb, or -1 for none."""
        best_indices = argmax_with_ties(self.scores)
        best_scores = self.scores[np.arange(len(best_indices)), best_indices]
        return np.where(np.isfinite(best_scores), best_indices, -1)

    @cached_property
    def confidence(self) -> Float64Array:
        """The probability of each line's predicted pattern, rounded to four decimals."""
        p_predicted = self.probabilities[np.arange(len(self.label_indices)), self.label_indices]
        return p_predicted.astype(np.float64).round(4)

    def to_table(self, min_confidence: float = 0) -> pl.DataFrame:
        """Return `predicted`, `confidence`, `novelty` and `why_abstained` for each line."""
        check_min_confidence(min_confidence, type(self.classifier))
        reasons = {
            UNKNOWN_VERB_REASON: self.verb_ids < 0,
            self.classifier.abstention_reason: self.label_indices < 0,
            f"confidence under {min_confidence:g}": self.confidence < min_confidence,
        }
        reason_codes = np.select(list(reasons.values()), range(1, len(reasons) + 1))
        label_indices = np.where(reason_codes == 0, self.label_indices, -1)
        return pl.DataFrame(
            {
                "predicted": self.classifier.inventory.decode_labels(self.verb_ids, label_indices),
                "confidence": pl.Series(self.confidence, nan_to_null=True),
                "novelty": pl.Series(self.novelty.astype(np.float64).round(4), nan_to_null=True),
                "why_abstained": pl.Series([None, *reasons]).gather(reason_codes),
            }
        )


def check_min_confidence(min_confidence: float, *classifier_classes: type[AnyClassifier]) -> None:
    check_range("min-confidence", min_confidence, 0, 1)
    if min_confidence and not any(
        classifier_class.supports_probabilities for classifier_class in classifier_classes
    ):
        raise CpaError("--min-confidence needs a method that gives probabilities. Use blend.")
