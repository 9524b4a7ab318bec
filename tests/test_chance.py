"""With random labels, any accuracy above chance level indicates label leakage."""

import cpa
import polars as pl
import pytest
from cpa.classifiers import TRAINABLE_CLASSIFIERS
from cpa.ml import ridge
from simulated import (
    append_duplicates,
    make_near_duplicates,
    make_random_label_lines,
    make_synthetic_lines,
    remove_labels,
)
from support import get_method_options

RANDOM_LABEL_LINES = make_random_label_lines(200)
CHANCE_ACCURACY = pytest.approx(0.5, abs=0.11)
parametrize_duplicates = pytest.mark.parametrize("duplicate_type", ["none", "exact", "near", "cut"])


@parametrize_duplicates
def test_evaluate_cross_validates_every_method_at_chance_level(duplicate_type, vectors, corpus):
    result = cpa.evaluate(
        append_duplicates(RANDOM_LABEL_LINES, duplicate_type),
        methods=list(TRAINABLE_CLASSIFIERS),
        vectors=vectors,
        corpus=corpus,
        min_score=0,
        min_diff=0,
        folds=4,
    )
    assert result.summary["precision"].to_list() == [CHANCE_ACCURACY] * len(TRAINABLE_CLASSIFIERS)
    assert result.summary["calibration_error"].max() < 0.1


def test_evaluate_excludes_training_lines_from_test_set(vectors):
    test_lines = pl.concat(
        [
            RANDOM_LABEL_LINES,
            make_near_duplicates(RANDOM_LABEL_LINES),
            make_random_label_lines(200, seed=2),
        ]
    )
    result = cpa.evaluate(RANDOM_LABEL_LINES, test=test_lines, vectors=vectors)
    assert result.left_out["test lines that are training lines"] == 400
    assert result.summary["micro"].to_list() == [CHANCE_ACCURACY] * 4


def test_evaluate_excludes_training_lines_of_fitted_model(vectors):
    shortened = RANDOM_LABEL_LINES.with_columns(
        pl.col("right").str.replace(r"^((?:\S+ ){4})\S+ ", "$1")
    )
    lines = pl.concat(
        [shortened, make_near_duplicates(RANDOM_LABEL_LINES), make_random_label_lines(200, seed=2)]
    )
    result = cpa.evaluate(lines, model=cpa.Model.fit(RANDOM_LABEL_LINES, vectors=vectors))
    assert result.left_out["test lines that are training lines"] == 400
    assert result.summary["micro"][0] == CHANCE_ACCURACY


@parametrize_duplicates
@pytest.mark.parametrize("method", ["blend", "prototype"])
def test_finish_estimates_chance_accuracy(method, duplicate_type, vectors, corpus):
    labelled = append_duplicates(RANDOM_LABEL_LINES, duplicate_type)
    options = get_method_options(method, vectors, corpus)
    assert cpa.finish(labelled, **options).accuracy == CHANCE_ACCURACY
    result = cpa.finish(
        pl.concat([labelled, remove_labels(make_random_label_lines(50, seed=2))]), **options
    )
    assert result.accuracy == CHANCE_ACCURACY
    assert (result.table["predicted"] == result.table["pattern"]).mean() == CHANCE_ACCURACY


@parametrize_duplicates
@pytest.mark.parametrize("max_inverse_size", [1000, 50])
def test_audit_and_predict_stay_at_chance_level(
    duplicate_type, max_inverse_size, vectors, monkeypatch
):
    monkeypatch.setattr(ridge, "MAX_DIRECT_SOLVE_ROWS", max_inverse_size)
    audit = cpa.audit(append_duplicates(RANDOM_LABEL_LINES, duplicate_type), vectors=vectors)
    assert audit.lines["likelier"].is_null().mean() == CHANCE_ACCURACY
    assert audit.slips == 0
    model = cpa.Model.fit(append_duplicates(RANDOM_LABEL_LINES, duplicate_type), vectors=vectors)
    assert model.predict(make_random_label_lines(200, seed=2))["confidence"].mean() < 0.63


def test_finish_estimate_is_not_inflated_by_separable_verb(vectors):
    separable_lines = make_synthetic_lines(600, seed=3, signal_rate=1).with_columns(
        verb=pl.lit("sack")
    )
    lines = pl.concat(
        [separable_lines, RANDOM_LABEL_LINES, remove_labels(make_random_label_lines(50, seed=2))]
    )
    assert cpa.finish(lines, vectors=vectors).accuracy == CHANCE_ACCURACY
