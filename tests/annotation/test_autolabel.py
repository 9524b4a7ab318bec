import cpa
import numpy as np
import polars as pl
import pytest
from simulated import append_duplicates, make_near_duplicates, make_synthetic_lines, remove_labels
from support import get_method_options, run_cli_ok


def keep_first_labels(lines, labelled_count):
    return pl.concat([lines[:labelled_count], remove_labels(lines[labelled_count:])])


def compute_test_accuracy(result, lines, labelled_count):
    return (result.table["predicted"] == lines["pattern"])[labelled_count:].mean()


def sort_by_active_learning(lines, label_budget, vectors):
    for labelled_count in range(8, label_budget, 8):
        result = cpa.finish(keep_first_labels(lines, labelled_count), vectors=vectors)
        lines = lines.sort(result.table["label_next"], maintain_order=True)
    return lines


@pytest.mark.parametrize("method", ["blend", "prototype"])
def test_finish_estimates_accuracy_on_unlabelled_rows(method, vectors):
    """Sorting causes covariate shift: labelled rows are separable and lack most other objects."""
    lines = make_synthetic_lines(600, signal_rate=1, objects_per_pattern=15).sort("right")
    result = cpa.finish(keep_first_labels(lines, 200), **get_method_options(method, vectors))
    cv_accuracy = (result.table["predicted"] == lines["pattern"])[:200].mean()
    test_accuracy = compute_test_accuracy(result, lines, 200)
    assert cv_accuracy > test_accuracy + 0.15
    assert abs(result.accuracy - test_accuracy) < 0.75 * (cv_accuracy - test_accuracy)


def test_finish_accuracy_matches_test_accuracy_and_mean_confidence(vectors):
    lines = make_synthetic_lines(900, class_weights=(3, 2, 1), signal_rate=0.7)
    result = cpa.finish(keep_first_labels(lines, 400), vectors=vectors)
    assert result.accuracy == pytest.approx(compute_test_accuracy(result, lines, 400), abs=0.05)
    assert result.accuracy == pytest.approx(result.table["confidence"][400:].mean(), abs=1e-3)
    assert result.baseline == pytest.approx((lines["pattern"][400:] == "1").mean(), abs=0.05)


def test_finish_discounts_confidence_only_under_covariate_shift(vectors):
    def compute_confidence_ratio(lines):
        result = cpa.finish(keep_first_labels(lines, 100), vectors=vectors)
        return result.accuracy / result.model.predict(lines[100:])["confidence"].mean()

    lines = make_synthetic_lines(400, objects_per_pattern=6)
    assert compute_confidence_ratio(lines) > 0.99
    assert compute_confidence_ratio(lines.sort("right")) < 0.97


def test_finish_suggestions_outperform_random_sampling(vectors):
    gains = []
    for seed in range(3):
        lines = make_synthetic_lines(300, seed, class_weights=(12, 3, 1), signal_rate=1)
        test_lines = make_synthetic_lines(400, seed + 10, class_weights=(1, 1, 1), signal_rate=1)
        accuracies = [
            (
                cpa.Model.fit(ordered_lines[:32], vectors=vectors).predict(test_lines)["predicted"]
                == test_lines["pattern"]
            ).mean()
            for ordered_lines in (sort_by_active_learning(lines, 32, vectors), lines)
        ]
        gains.append(accuracies[0] - accuracies[1])
    assert np.mean(gains) > 0.1


def test_finish_ranks_duplicates_last(vectors):
    lines = make_synthetic_lines(40)
    new_lines = pl.concat(
        [make_near_duplicates(lines[:20]), append_duplicates(lines[20:], "exact")]
    )
    ranks = cpa.finish(pl.concat([lines[:20], remove_labels(new_lines)]), vectors=vectors).table[
        "label_next"
    ]
    assert sorted(ranks[40:60]) == list(range(1, 21))


@pytest.mark.parametrize("duplicate_mode", ["exact", "near"])
def test_finish_is_invariant_to_duplicate_labelled_lines(duplicate_mode, vectors):
    lines = make_synthetic_lines(60)
    original_result, duplicated_result = (
        cpa.finish(pl.concat([remove_labels(lines[40:]), labelled]), vectors=vectors)
        for labelled in (lines[:40], append_duplicates(lines[:40], duplicate_mode))
    )
    assert duplicated_result.table[:60].equals(original_result.table)
    assert (duplicated_result.accuracy, duplicated_result.baseline) == (
        original_result.accuracy,
        original_result.baseline,
    )


def test_finish_gives_no_estimate_for_single_pattern(vectors, vectors_file):
    lines = make_synthetic_lines(40)
    single_pattern_lines = lines.with_columns(pl.when(pl.col("pattern") == "1").then("pattern"))
    result = cpa.finish(single_pattern_lines, vectors=vectors)
    assert result.accuracy is None and result.table["confidence"].mean() < 0.8
    noun_line = make_synthetic_lines(1, seed=3).with_columns(pattern=pl.lit("x"))
    result = cpa.finish(
        pl.concat([single_pattern_lines, noun_line]),
        vectors=vectors,
        min_confidence=0.5,
        explain=True,
    )
    assert result.accuracy is None and "Label a line of another pattern" in result.basis
    assert not result.table["runners_up"].str.contains("nan").any()
    cpa.write_table(single_pattern_lines, "a.csv")
    stderr = run_cli_ok("tag", "a.csv", "--vectors", vectors_file).stderr
    assert "all have one pattern" in stderr and "Expect" not in stderr

    other_verb_lines = keep_first_labels(make_synthetic_lines(60, seed=2), 40).with_columns(
        verb=pl.lit("sack")
    )
    result = cpa.finish(pl.concat([single_pattern_lines, other_verb_lines]), vectors=vectors)
    assert "for the 20 unlabelled rows" in result.basis
    assert f"leaves out {single_pattern_lines['pattern'].null_count()} more" in result.basis


def test_finish_min_confidence_restricts_accuracy_and_baseline_to_answered_rows(vectors):
    """Patterns 2 and 3 are a random split of one class, so only pattern 1 is predicted."""
    is_relabelled = (pl.col("pattern") == "2") & (pl.int_range(pl.len()) % 2 == 0)
    split_label = pl.when(is_relabelled).then(pl.lit("3")).otherwise("pattern")
    lines = make_synthetic_lines(600, signal_rate=1).with_columns(pattern=split_label)
    result = cpa.finish(keep_first_labels(lines, 400), vectors=vectors, min_confidence=0.9)
    answered = result.table.with_columns(lines["pattern"])[400:].drop_nulls("predicted")
    assert f"the {len(answered)} unlabelled rows" in result.basis
    assert result.accuracy > 0.9
    assert result.baseline == pytest.approx((answered["pattern"] == "1").mean(), abs=0.08)
    assert result.baseline > (lines["pattern"] == "1").mean() + 0.3


def test_finish_basis_reports_counting_x_and_u(vectors):
    lines = make_synthetic_lines(60, class_weights=(1, 1, 1)).with_columns(
        pl.col("pattern").replace("3", "u")
    )
    assert "counts x and u" in cpa.finish(keep_first_labels(lines, 40), vectors=vectors).basis


def test_finish_stores_no_examples_when_examples_is_zero(lines, vectors):
    result = cpa.finish(lines, vectors=vectors, examples=0, explain=True)
    assert result.model.entries.examples.is_empty() and not result.table["nearest_lines"].count()


def test_finish_trains_on_manual_labels_only(lines, vectors):
    partly_labelled = lines.with_columns(pl.when(pl.int_range(pl.len()) % 3 > 0).then("pattern"))
    result = cpa.finish(partly_labelled, vectors=vectors)
    is_unlabelled = partly_labelled["pattern"].is_null()
    assert result.table.select(lines.columns).equals(partly_labelled)
    assert (result.table["predicted"] == lines["pattern"]).filter(
        is_unlabelled
    ).mean() > result.baseline + 0.2
    assert sorted(result.table["label_next"].drop_nulls()) == list(
        range(1, is_unlabelled.sum() + 1)
    )
    assert result.baseline < result.accuracy < 1
    assert cpa.finish(
        result.table.with_columns(predicted=pl.lit("9")), vectors=vectors
    ).table.equals(result.table)


def test_finish_handles_single_label_and_unlabelled_verbs(lines, vectors):
    result = cpa.finish(
        lines.with_columns(pl.when(pl.int_range(pl.len()) == 0).then("pattern")), vectors=vectors
    )
    assert result.accuracy is None
    assert result.table["predicted"].is_not_null().arg_true().to_list() == list(range(1, 32))
    assert result.table["why_abstained"][0] == "its verb has no other labelled line"
    assert result.table.filter(pl.col("label_next") <= 3)["verb"].sort().to_list() == [
        "launch",
        "plant",
        "run",
    ]


def test_finish_explains_labelled_rows_out_of_fold(lines, vectors):
    table = cpa.finish(lines.filter(verb="fire"), vectors=vectors, explain=True).table
    for row in table.to_dicts():
        assert f"{row['predicted']} (" not in row["runners_up"]
        assert f"{row['left']} {row['node']} {row['right']}" not in row["nearest_lines"]
