import json

import cpa
import polars as pl
import pytest
from cpa.report.scores import describe_data
from simulated import make_synthetic_lines
from support import HELD_OUT_PATH, make_lines_table, raises_cpa_error, write_file


def test_evaluate_compares_methods_and_vectors(lines, vectors, corpus):
    skip_gram_vectors = cpa.Vectors.train(corpus, arch="sg", dim=16, epochs=2)
    result = cpa.evaluate(
        lines,
        methods=["frequent", "prototype"],
        vectors=[vectors, skip_gram_vectors],
        folds=4,
        repeats=2,
    )
    assert result.summary["system"].to_list() == ["frequent", "prototype (sg-bf)", "prototype (sg)"]
    assert len(result.predictions) == 3 * 2 * len(lines)
    assert result.differences.filter(system="frequent")["high"].max() < 0
    assert result.confusion("run", "frequent")[1].sum(axis=1).tolist() == [20, 20]
    assert result.by_training_lines.filter(system="frequent").select(
        "training_lines", "patterns"
    ).rows() == [("5–9", 10)]
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["data"][0]["train"] == 24


def test_evaluate_excludes_only_non_pattern_labels_from_test_set():
    train = make_lines_table(
        ("1", "*fired* a"),
        ("1", "*fired* b"),
        ("2", "*fired* c"),
        ("x", "*fire* d"),
        (None, "*fired* e"),
    )
    test = pl.concat(
        [
            make_lines_table(("2|1", "*fired* f"), ("3", "*fired* g"), ("U", "*fired* h")),
            make_lines_table(("1", "*sang*"), verb="sing"),
        ]
    )
    result = cpa.evaluate(train, test=test, methods=["frequent"])
    assert result.by_verb.select("verb", "lines", "precision", "recall").rows() == [
        ("fire", 2, 0.5, 0.5),
        ("sing", 1, None, 0),
    ]
    assert (result.summary["micro"][0], result.unweighted["micro"][0]) == pytest.approx(
        (1 / 3, 1 / 4)
    )
    assert (result.left_out["x or u"], result.left_out["unlabelled"]) == (2, 1)
    assert "for lines that have a pattern" in describe_data(result)


def test_evaluate_min_confidence_computes_baseline_on_answered_lines(vectors):
    lines = make_synthetic_lines(400, class_weights=(3, 1), signal_rate=0.7)
    result = cpa.evaluate(lines, methods="blend", vectors=vectors, folds=3, min_confidence=0.85)
    answered = result.predictions.drop_nulls("predicted")
    assert result.answered.row(0)[1:] == pytest.approx(
        (len(answered) / 400, result.summary["precision"][0], (answered["gold"] == "1").mean())
    )
    assert result.answered["baseline"][0] > (lines["pattern"] == "1").mean() + 0.05


def test_evaluate_keeps_pdev_split():
    def make_split(*texts):
        return {
            "fire": [
                {
                    "pattNum": "1",
                    "examples": [{"left": text, "kwic": "fired", "right": ""} for text in texts],
                }
            ]
        }

    result = cpa.evaluate(
        write_file("a.json", json.dumps({"train": make_split("a", "b"), "test": make_split("c")})),
        methods=["frequent"],
    )
    assert result.predictions["left"].to_list() == ["c"]


def test_evaluate_scores_saved_model_on_all_lines(lines, model):
    result = cpa.evaluate(lines, model=model.path, verbs=["run"])
    assert result.by_verb.select("verb", "lines", "micro").rows() == [("run", 20, 1)]
    assert "own training lines" in result.protocol
    assert cpa.evaluate(HELD_OUT_PATH, model=model).protocol == "Given test lines"


def test_evaluate_rejects_invalid_options(lines):
    for options, message in [
        ({"min_lines": 50}, "lower --min-lines"),
        ({"verbs": ["sing"]}, "no verb 'sing'"),
        ({"test": lines, "folds": 3}, "make their own splits"),
        ({"test": lines}, "All 96 test lines are training lines"),
        ({"reach": 2}, "--reach is for random and prototype, and does nothing for frequent"),
        ({"min_confidence": 0.5}, "needs a method that gives probabilities"),
    ]:
        with raises_cpa_error(message):
            cpa.evaluate(lines, methods=["frequent"], **options)
    with raises_cpa_error("no labelled lines"):
        cpa.evaluate(lines.drop("pattern"))


def test_evaluate_filters_by_verb_without_verb_column(lines):
    result = cpa.evaluate(lines.drop("verb"), verbs="fire", methods="frequent")
    assert result.data.select("verb", "lines").rows() == [("fire", 32)]
