"""Computes each line's suggested pattern, its active-learning rank and the expected accuracy.

Training uses three types of label. Verified labels have weight 1, and bulk labels less. Drafted
labels have the least, and decay as the user labels the lines of their drafted pattern. Only
verified labels are used to estimate accuracy.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa.annotation import accuracy_estimate, active_learning
from cpa.annotation.accuracy_estimator import INSUFFICIENT_LABELS_ESTIMATE, AccuracyEstimator
from cpa.annotation.audit import estimate_label_error_probability
from cpa.data.dataset import LineDataset
from cpa.model.predictions import Predictions
from cpa.utils.arrays import Float64Array
from cpa.workbench.snapshot import Snapshot

_BULK_WEIGHT = 0.5
_DRAFT_WEIGHT = 0.3
_DRAFT_WEIGHT_DECAY = 1.0
_MAX_UNVERIFIED_LINES = 600
"""Per type of label, divided among the patterns. More would slow the refit after each label."""
_RANKED_LINE_COUNT = 60
_MIN_LINES_FOR_LABEL_ERRORS = 3
_ESTIMATE_ROWS_DESCRIPTION = "lines that you have not labelled one by one"
_IS_VERIFIED = pl.col("pattern").is_not_null() & ~pl.col("is_bulk")
_SCHEMA = pl.Schema(
    {
        "predicted": pl.String,
        "confidence": pl.Float64,
        "label_next": pl.Int64,
        "novelty": pl.Float64,
        "fit": pl.Float64,
        "suspicion": pl.Float64,
    }
)


@dataclass(frozen=True, eq=False)
class Suggestions:
    snapshot: Snapshot
    table: pl.DataFrame
    """A row for each line, with the columns of `cpa tag` and two more. `fit` is the uncalibrated
    score of its label or suggestion, and `suspicion` the probability that its label is wrong."""
    estimate: accuracy_estimate.AccuracyEstimate

    @classmethod
    def compute(cls, snapshot: Snapshot) -> Self:
        """Fit a classifier to the labels of `snapshot`, and predict all of its lines."""
        dataset, config = snapshot.dataset, snapshot.training_config
        table = pl.DataFrame(schema=_SCHEMA).clear(len(dataset))
        if not len(dataset):
            return cls(snapshot, table, INSUFFICIENT_LABELS_ESTIMATE)
        extractor = snapshot.extractor
        unlabelled = dataset.filter(pl.col("pattern").is_null())
        verified = dataset.filter(_IS_VERIFIED)
        training_set, sample_weight = select_training_lines(dataset)
        estimator = None
        if len(training_set):
            is_all_verified = len(training_set) == len(verified)
            # Bulk labels never estimate accuracy through this fit, so it can ignore `is_bulk`.
            cleared_flags = training_set.base_table.select(is_bulk=pl.col("is_bulk") & False)
            unflagged = training_set.with_columns(cleared_flags)
            fit = config.fit(unflagged, None if is_all_verified else sample_weight)
            predictions = Predictions.compute(fit.classifier, dataset)
            table = _fill_predictions(table, predictions)
            if len(verified) >= accuracy_estimate.MIN_LABELLED_LINES:
                verified_fit = fit if is_all_verified else config.fit(verified)
                unverified = dataset.filter(~_IS_VERIFIED)
                unverified_predictions = (
                    predictions[unverified.ids]
                    if is_all_verified
                    else Predictions.compute(verified_fit.classifier, unverified)
                )
                estimator = AccuracyEstimator.from_fit_result(
                    verified_fit, verified, unverified_predictions
                )
        labelled_group_ids = np.delete(dataset.duplicate_group_ids, unlabelled.ids)
        if estimator is None:
            query_ranks = active_learning.rank_without_labels(
                unlabelled, extractor, _RANKED_LINE_COUNT
            )
            return cls(
                snapshot,
                _fill_cells(table, unlabelled, label_next=query_ranks),
                INSUFFICIENT_LABELS_ESTIMATE,
            )
        # Rank by the uncertainty of the verified-only fit, so that a draft's errors get reviewed.
        candidates = estimator.unverified[
            estimator.unverified.dataset.find_indices(pl.col("pattern").is_null())
        ]
        query_ranks = active_learning.rank_for_labelling(
            candidates, labelled_group_ids, _RANKED_LINE_COUNT
        )
        table = _fill_cells(table, unlabelled, label_next=query_ranks)
        assigned_patterns = dataset.patterns.fill_null(table["predicted"])
        return cls(snapshot, *_estimate_accuracy(table, estimator, assigned_patterns))

    @property
    def assigned_patterns(self) -> pl.Series:
        """Each line's label, or its suggestion if it is unlabelled."""
        return self.snapshot.dataset.patterns.fill_null(self.table["predicted"])


def select_training_lines(dataset: LineDataset) -> tuple[LineDataset, Float64Array]:
    """Return the training lines and their sample weights. Drafted labels are flagged `is_bulk`."""
    is_drafted = pl.col("pattern").is_null()
    labelled_count = pl.col("pattern").is_not_null().sum().over("drafted")
    table = dataset.base_table.with_columns(
        pattern=pl.coalesce("pattern", "drafted"),
        is_bulk=pl.col("is_bulk") | is_drafted,
        is_drafted=is_drafted,
        trust=pl.when(is_drafted)
        .then(_DRAFT_WEIGHT / (1 + _DRAFT_WEIGHT_DECAY * labelled_count))
        .when("is_bulk")
        .then(_BULK_WEIGHT)
        .otherwise(1.0),
    )
    # Ranking by hash gives a deterministic sample that is unbiased by the order of the file.
    sample_rank = pl.col("id").hash().rank("ordinal").over("pattern", "is_bulk", "is_drafted")
    is_sampled = sample_rank <= 2 + _MAX_UNVERIFIED_LINES // pl.col("pattern").n_unique()
    training_set = dataset.with_columns(table).filter(
        pl.col("pattern").is_not_null() & (is_sampled | ~pl.col("is_bulk"))
    )
    return training_set, training_set.table["trust"].to_numpy()


def _estimate_accuracy(
    table: pl.DataFrame, estimator: AccuracyEstimator, assigned_patterns: pl.Series
) -> tuple[pl.DataFrame, accuracy_estimate.AccuracyEstimate]:
    """Return `table` with `suspicion` and `confidence` filled in, and the accuracy estimate."""
    inventory = estimator.out_of_fold.classifier.inventory
    unverified, verified = estimator.unverified.dataset, estimator.out_of_fold.dataset
    is_frequent = pl.col("lines") >= _MIN_LINES_FOR_LABEL_ERRORS
    frequent_patterns = inventory.table.filter(is_frequent)["pattern"].implode()
    for predictions in (estimator.out_of_fold, estimator.unverified):
        has_frequent_label = predictions.dataset.patterns.is_in(frequent_patterns).fill_null(False)
        audited = predictions[has_frequent_label.arg_true().to_numpy()]
        predicted = inventory.decode_labels(audited.verb_ids, audited.label_indices)
        table = _fill_cells(
            table,
            audited.dataset,
            predicted=predicted,
            suspicion=estimate_label_error_probability(audited),
        )
    if not len(unverified):
        predicted = inventory.decode_labels(
            estimator.out_of_fold.verb_ids, estimator.out_of_fold.label_indices
        )
        return table, accuracy_estimate.estimate_by_cross_validation(inventory, verified, predicted)
    averaged = _average_disagreements(estimator.unverified, assigned_patterns)
    estimator = replace(estimator, unverified=averaged)
    expected = estimator.estimate_accuracy(assigned_patterns, _ESTIMATE_ROWS_DESCRIPTION)
    if expected.accuracy is not None:
        unlabelled = estimator.unverified[unverified.find_indices(pl.col("pattern").is_null())]
        confidence = _get_probabilities(unlabelled, assigned_patterns[unlabelled.dataset.ids])
        table = _fill_cells(table, unlabelled.dataset, confidence=confidence)
    return table, expected


def _fill_predictions(table: pl.DataFrame, predictions: Predictions) -> pl.DataFrame:
    """Return `table` with `fit` for all lines, and `predicted` and `novelty` for unlabelled."""
    dataset = predictions.dataset
    predicted = predictions.classifier.inventory.decode_labels(
        predictions.verb_ids, predictions.label_indices
    )
    fit_scores = _get_probabilities(predictions, dataset.patterns.fill_null(predicted))
    table = _fill_cells(table, dataset, fit=fit_scores)
    indices = dataset.find_indices(pl.col("pattern").is_null())
    return _fill_cells(
        table, dataset[indices], predicted=predicted[indices], novelty=predictions.novelty[indices]
    )


def _average_disagreements(predictions: Predictions, assigned_patterns: pl.Series) -> Predictions:
    """Give an unlabelled line's suggestion and its argmax the mean of their two probabilities.

    Where the two differ, they are correct about equally often.
    """
    dataset = predictions.dataset
    label_indices = predictions.classifier.inventory.encode_labels(
        dataset, assigned_patterns[dataset.ids]
    )
    rows = np.flatnonzero((label_indices >= 0) & dataset.patterns.is_null().to_numpy())
    probabilities = predictions.probabilities.copy()
    pairs = rows[:, None], np.column_stack([label_indices, predictions.label_indices])[rows]
    probabilities[pairs] = probabilities[pairs].mean(axis=1, keepdims=True)
    return replace(predictions, probabilities=probabilities)


def _get_probabilities(predictions: Predictions, patterns: pl.Series) -> NDArray[np.floating]:
    """Return the probability of each line's entry in `patterns`, or NaN if it is unknown."""
    label_indices = predictions.classifier.inventory.encode_labels(predictions.dataset, patterns)
    probabilities = predictions.probabilities[np.arange(len(label_indices)), label_indices]
    return np.where(label_indices >= 0, probabilities, np.nan)


def _fill_cells(
    table: pl.DataFrame, subset: LineDataset, **columns: NDArray[np.number] | pl.Series
) -> pl.DataFrame:
    """Return `table` with the values of `columns` written to the rows of `subset`."""
    for name, values in columns.items():
        cells = pl.Series(values, nan_to_null=True).cast(table[name].dtype)
        cells = cells.round(4) if cells.dtype.is_float() else cells
        table = table.with_columns(table[name].clone().scatter(subset.ids, cells))
    return table
