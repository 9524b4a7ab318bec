"""Estimates accuracy from individually verified labels only.

Bulk-accepted and drafted labels came from a model and so agree with it. The estimator's classifier
is therefore fitted without them.
"""

from dataclasses import dataclass
from typing import Self

import polars as pl

from cpa.annotation import accuracy_estimate, covariate_shift
from cpa.data.dataset import LineDataset
from cpa.model.predictions import Predictions
from cpa.model.training_config import FitResult

INSUFFICIENT_LABELS_ESTIMATE = accuracy_estimate.AccuracyEstimate(
    None,
    None,
    f"There is no estimate of accuracy: that takes {accuracy_estimate.MIN_LABELLED_LINES} lines or "
    "more that were labelled one by one.",
)


@dataclass(frozen=True)
class AccuracyEstimator:
    out_of_fold: Predictions
    """The out-of-fold predictions for the verified lines."""
    unverified: Predictions
    """The predictions for the lines whose accuracy is estimated."""

    @classmethod
    def from_fit_result(
        cls, fit_result: FitResult, verified: LineDataset, unverified: Predictions
    ) -> Self:
        """Build an estimator from `fit_result`, a fit to `verified` that predicted `unverified`."""
        out_of_fold = Predictions.compute(
            fit_result.classifier, verified, fit_result.out_of_fold_scores
        )
        return cls(out_of_fold, covariate_shift.discount_for_shift(unverified, verified))

    def estimate_accuracy(
        self, predicted: pl.Series, rows_description: str
    ) -> accuracy_estimate.AccuracyEstimate:
        """Estimate the accuracy of `predicted`, which is indexed by line id, on `unverified`."""
        return accuracy_estimate.estimate_from_probabilities(
            self.unverified, self.out_of_fold, predicted, True, rows_description
        )
