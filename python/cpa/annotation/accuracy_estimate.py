"""Estimates the accuracy of the predictions in an automatically labelled concordance.

Cross-validation assumes that the labelled lines are a random sample, but users label the top of a
sorted file, or the hard lines that `label_next` selects. So the estimate is the mean probability of
the predictions, which reflects the difficulty of the predicted lines.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa.classifiers.inventory import PatternInventory
from cpa.data import labels
from cpa.data.dataset import LineDataset
from cpa.data.duplicates import Deduplication
from cpa.evaluation import metrics
from cpa.model.predictions import Predictions
from cpa.utils.arrays import BoolArray, IntArray

MIN_LABELLED_LINES = 5
UNLABELLED_ROWS_DESCRIPTION = "unlabelled rows that got a prediction"
_SHRINKAGE_PSEUDOCOUNT = 20
"""Added to the line count, to shrink a calibration offset towards 0."""
_SINGLE_PATTERN_REASON = (
    "whose labels all have one pattern, so that cpa can't tell how often it has others"
)


@dataclass(frozen=True)
class AccuracyEstimate:
    accuracy: float | None
    baseline: float | None
    """The accuracy of each verb's majority label on the same rows."""
    basis: str
    """A message that says which rows the estimate covers, or why there is none."""
    row_count: int = 0
    """The number of predictions that the estimate covers. 0 for cross-validation."""


def estimate_from_probabilities(
    predictions: Predictions,
    out_of_fold: Predictions,
    predicted: pl.Series,
    is_same_classifier: bool,
    rows_description: str = UNLABELLED_ROWS_DESCRIPTION,
) -> AccuracyEstimate:
    """Estimate the accuracy of `predicted` on the lines of `predictions`.

    `predicted` is indexed by line id. `out_of_fold` is for the labelled lines. Unless
    `is_same_classifier`, `predicted` comes from another classifier than the probabilities, which
    are then recalibrated on `out_of_fold`.
    """
    inventory = predictions.classifier.inventory
    predicted_labels = predicted[predictions.dataset.ids]
    label_indices = inventory.encode_labels(predictions.dataset, predicted_labels)
    included_indices = np.flatnonzero(
        (label_indices >= 0) & _has_multiple_patterns(inventory, predictions.verb_ids)
    )
    single_pattern_count = int(
        (
            (predictions.verb_ids >= 0) & ~_has_multiple_patterns(inventory, predictions.verb_ids)
        ).sum()
    )
    p_correct = predictions.probabilities[included_indices, label_indices[included_indices]]
    if not is_same_classifier:
        p_correct += _estimate_calibration_offset(out_of_fold, predicted[out_of_fold.dataset.ids])
    p_majority = predictions.probabilities[included_indices, 0]
    p_majority += _estimate_calibration_offset(
        out_of_fold, inventory.get_majority_labels(out_of_fold.verb_ids)
    )
    basis = f"That is for the {len(included_indices):,} {rows_description}."
    is_unknown_pattern = predicted_labels.is_not_null().to_numpy() & (label_indices < 0)
    if unknown_count := int(is_unknown_pattern.sum()):
        basis += (
            f" It leaves out {unknown_count:,} whose pattern has no line that was "
            "labelled by itself."
        )
    estimate = _build_estimate(
        p_correct, p_majority, single_pattern_count, basis, out_of_fold.dataset
    )
    return replace(estimate, row_count=len(included_indices))


def _estimate_calibration_offset(out_of_fold: Predictions, predicted: pl.Series) -> float:
    """Return the shrunk mean of (is correct - probability) of `predicted` on labelled lines.

    The classifier is calibrated only for its own predictions, and is biased towards rare patterns.
    """
    dataset = out_of_fold.dataset
    label_indices = out_of_fold.classifier.inventory.encode_labels(dataset, predicted)
    p_predicted = out_of_fold.probabilities[np.arange(len(dataset)), label_indices]
    is_correct = (
        dataset.table.select(metrics.matches_gold(pl.lit(predicted))).to_series().to_numpy()
    )
    residuals = np.where(label_indices >= 0, is_correct - p_predicted, np.nan)
    residuals = residuals[Deduplication.from_dataset(dataset).unique_indices]
    return float(np.nansum(residuals) / (np.isfinite(residuals).sum() + _SHRINKAGE_PSEUDOCOUNT))


def estimate_by_cross_validation(
    inventory: PatternInventory, labelled: LineDataset, predicted: pl.Series
) -> AccuracyEstimate:
    """Estimate accuracy from the out-of-fold labels `predicted`, when no line is unlabelled."""
    unique_indices = Deduplication.from_dataset(labelled).unique_indices
    verb_ids = inventory.encode_verbs(labelled[unique_indices])
    majority_labels = inventory.get_majority_labels(verb_ids)
    table = labelled[unique_indices].table.with_columns(
        predicted=predicted[unique_indices], commonest=majority_labels
    )
    included = table.filter(_has_multiple_patterns(inventory, verb_ids)).drop_nulls("predicted")
    is_correct, is_majority = (
        included.select(metrics.matches_gold(pl.col(column_name))).to_series().to_numpy()
        for column_name in ("predicted", "commonest")
    )
    basis = (
        "No row is unlabelled, so that is for new lines like these, by cross-validation on "
        f"{len(included):,} different lines."
    )
    single_pattern_count = table["predicted"].count() - len(included)
    return _build_estimate(is_correct, is_majority, single_pattern_count, basis, labelled)


def _has_multiple_patterns(inventory: PatternInventory, verb_ids: IntArray) -> BoolArray:
    return np.asarray(inventory.has_multiple_patterns[verb_ids] & (verb_ids >= 0))


def _build_estimate(
    p_correct: NDArray[np.floating | np.bool_],
    p_majority: NDArray[np.floating | np.bool_],
    single_pattern_count: int,
    basis: str,
    labelled: LineDataset,
) -> AccuracyEstimate:
    if not len(p_correct) and single_pattern_count:
        reason = (
            f"the predictions are for a verb {_SINGLE_PATTERN_REASON}. "
            "Label a line of another pattern"
        )
        return AccuracyEstimate(None, None, f"There is no estimate of accuracy: {reason}.")
    if not len(p_correct):
        return AccuracyEstimate(
            None, None, "There is no estimate of accuracy: no row got a prediction."
        )
    if len(labelled.unique_indices) < MIN_LABELLED_LINES:
        reason = f"that takes {MIN_LABELLED_LINES} different labelled lines or more"
        return AccuracyEstimate(None, None, f"There is no estimate of accuracy: {reason}.")
    if single_pattern_count:
        basis += f" It leaves out {single_pattern_count:,} more, of verbs {_SINGLE_PATTERN_REASON}."
    if non_pattern_count := labelled.patterns.is_in(labels.NON_PATTERN_LABELS).sum():
        basis += (
            f" It counts x and u ({non_pattern_count:,} labels) as answers to get right, "
            "which `cpa eval` leaves out."
        )
    accuracy, baseline = np.clip([p_correct.mean(dtype=float), p_majority.mean(dtype=float)], 0, 1)
    return AccuracyEstimate(float(accuracy), float(baseline), basis)
