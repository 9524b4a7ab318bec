"""Labels accepted in bulk are used for training and excluded from accuracy estimates."""

import cpa
import numpy as np
import polars as pl
import pytest


@pytest.fixture
def bulk_lines(lines):
    """A third of the lines with random labels, and a third bulk-labelled by a model of those."""
    random_labels = np.random.default_rng(1).choice(["1", "2"], len(lines))
    row_group = pl.int_range(pl.len()) % 3
    seed_lines = lines.with_columns(
        pattern=pl.when(row_group == 0).then(pl.lit(pl.Series(random_labels)))
    )
    predicted = cpa.finish(seed_lines).table["predicted"]
    return seed_lines.with_columns(
        pattern=pl.when(row_group == 1).then(pl.lit(predicted)).otherwise("pattern"),
        how_labelled=pl.when(row_group == 1).then(pl.lit("Bulk")),
    )


def test_finish_accuracy_is_not_inflated_by_bulk_labels(bulk_lines):
    unmarked_accuracy = cpa.finish(bulk_lines.drop("how_labelled")).accuracy
    accuracy_without_bulk = cpa.finish(bulk_lines.filter(pl.col("how_labelled").is_null())).accuracy
    marked_accuracy = cpa.finish(bulk_lines).accuracy
    assert marked_accuracy == pytest.approx(accuracy_without_bulk, abs=0.02)
    assert marked_accuracy < unmarked_accuracy - 0.05


def test_finish_estimates_bulk_accuracy_when_all_rows_are_labelled(bulk_lines):
    result = cpa.finish(bulk_lines.drop_nulls("pattern"))
    assert "32 rows that were labelled in bulk" in result.basis
    assert result.accuracy < 0.7
    assert cpa.finish(bulk_lines.with_columns(how_labelled=pl.lit("bulk"))).accuracy is None


def test_fit_trains_on_bulk_labels_without_inflating_confidence(bulk_lines):
    marked_model, unmarked_model = (
        cpa.Model.fit(table) for table in (bulk_lines, bulk_lines.drop("how_labelled"))
    )
    assert marked_model.patterns["lines"].sum() == 64
    assert marked_model.entries.confusions["lines"].sum() == 32
    unlabelled_lines = bulk_lines.filter(pl.col("pattern").is_null())
    marked_predictions, unmarked_predictions = (
        marked_model.predict(unlabelled_lines),
        unmarked_model.predict(unlabelled_lines),
    )
    assert marked_predictions["predicted"].equals(unmarked_predictions["predicted"])
    assert (
        marked_predictions["confidence"].mean() < unmarked_predictions["confidence"].mean() - 0.05
    )


def test_evaluate_excludes_bulk_labels(bulk_lines):
    result = cpa.evaluate(bulk_lines, methods="frequent", folds=2, min_lines=2)
    assert result.left_out["labelled in bulk"] == 32
