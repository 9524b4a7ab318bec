import numpy as np
import polars as pl
import pytest
from cpa.data.dataset import LineDataset
from cpa.evaluation import metrics, splits
from cpa.text.tagger import Tagger
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support


def make_outcomes(pairs):
    table = pl.DataFrame(pairs, schema={"pattern": pl.String, "predicted": pl.String}, orient="row")
    return metrics.EncodedPredictions.from_table(
        table.with_columns(verb=pl.lit("v"), gold=metrics.resolve_gold_label())
    )


def make_dataset(table):
    return LineDataset.from_table(table.with_columns(node=pl.lit("a"), right=pl.lit("")), Tagger())


def compute_scores(pairs):
    return {name: values[0] for name, values in make_outcomes(pairs).score_verbs().items()}


def test_scores_match_table_8_of_first_paper():
    confusion_matrix = [[143, 24, 20], [4, 77, 0], [2, 0, 3]]
    actual = compute_scores(
        [
            (str(gold), str(predicted))
            for gold, row in enumerate(confusion_matrix)
            for predicted, count in enumerate(row)
            for _ in range(count)
        ]
    )
    assert [round(100 * actual[name], 1) for name in ("micro", "macro", "weighted")] == [
        81.7,
        63.7,
        83.8,
    ]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([*"abcd", None])), min_size=1))
def test_scores_match_scikit_learn(pairs):
    gold, predicted_labels, actual = (
        [gold for gold, _ in pairs],
        [predicted or "none" for _, predicted in pairs],
        compute_scores(pairs),
    )

    def compute_sklearn_scores(average, labels):
        return precision_recall_fscore_support(
            gold, predicted_labels, labels=labels, average=average, zero_division=0
        )[:3]

    assert (np.nan_to_num(actual["precision"]), actual["recall"], actual["micro"]) == pytest.approx(
        compute_sklearn_scores("micro", list("abcd"))
    )
    assert (actual["macro_precision"], actual["macro_recall"], actual["macro"]) == pytest.approx(
        compute_sklearn_scores("macro", sorted(set(gold)))
    )
    assert actual["weighted"] == pytest.approx(
        compute_sklearn_scores("weighted", sorted(set(gold)))[2]
    )


def test_resolved_gold_accepts_either_label():
    outcome_table = make_outcomes([("a|b", "b"), ("a|b", "c"), ("a|b", None)])
    assert outcome_table.patterns["gold"].gather(outcome_table.gold).to_list() == ["b", "a", "a"]


def test_paired_intervals_match_normal_approximation():
    better, worse = (
        make_outcomes([("a", "a")] * 900 + [("a", "b")] * 100),
        make_outcomes([("a", "a")] * 800 + [("a", "b")] * 200),
    )
    intervals = metrics.compute_paired_intervals([better, worse, better], np.arange(1000), 1)
    assert intervals[:, 1, 0] == pytest.approx(
        -0.1 + np.array([-1.96, 1.96]) * (0.1 * 0.9 / 1000) ** 0.5, abs=0.003
    )
    assert not intervals[:, 2].any()


def test_calibration_error_matches_hand_computed_value():
    assert (
        metrics.compute_calibration_error(
            np.array([1, 1, 0.25, 0.25]), np.array([True, False, True, False])
        )
        == 0.375
    )


@given(
    st.lists(
        st.tuples(st.sampled_from("uv"), st.sampled_from("123"), st.sampled_from("abcdefghij")),
        min_size=1,
    ),
    st.integers(0, 9),
)
def test_splits_keep_duplicates_in_same_fold(rows, seed):
    table = pl.DataFrame(rows, schema=["verb", "pattern", "left"], orient="row")
    dataset = make_dataset(table)
    for fold_ids in (splits.make_test_mask(dataset, seed), splits.assign_folds(dataset, 3, seed)):
        assert (
            table.with_columns(side=fold_ids)
            .group_by("verb", "left")
            .agg(pl.n_unique("side"))["side"]
            .max()
            == 1
        )


def test_splits_follow_paper_filter_and_test_fraction():
    counts = {("u", "1"): 20, ("u", "2"): 5, ("u", "3"): 4, ("v", "1"): 9, ("v", "2"): 1}
    table = pl.DataFrame(
        [key for key, count in counts.items() for _ in range(count)],
        schema=["verb", "pattern"],
        orient="row",
    )
    dataset = make_dataset(table.with_columns(left=pl.int_range(pl.len()).cast(pl.String)))
    filtered = dataset[splits.make_frequent_pattern_mask(dataset, 5)]
    assert len(filtered) == 25
    assert filtered[splits.make_test_mask(filtered, 1)].patterns.to_list() == ["1"] * 4 + ["2"]
    assert not np.array_equal(
        splits.make_test_mask(filtered, 1), splits.make_test_mask(filtered, 2)
    )
