import cpa
import numpy as np
import polars as pl
import pytest
from cpa import _core, demo
from cpa.ml.feature_matrix import HashedFeatures, compute_offsets, l2_normalize
from cpa.ml.novelty import ReferenceEmbeddings
from hypothesis import given
from hypothesis import strategies as st
from simulated import make_synthetic_lines
from sklearn.metrics import roc_auc_score
from support import ENCODER_NAME, HELD_OUT_PATH


@given(st.lists(st.integers(0, 5), min_size=1, max_size=6), st.integers(1, 40), st.integers(0, 99))
def test_knn_similarity_is_mean_cosine_to_three_nearest(group_sizes, dimension, seed):
    rng = np.random.default_rng(seed)
    references = l2_normalize(rng.normal(size=(sum(group_sizes), dimension))).astype(np.float16)
    queries = rng.normal(size=(len(group_sizes), dimension)).astype(np.float32)
    offsets = compute_offsets(group_sizes)
    similarities = _core.closeness(
        queries, np.arange(len(group_sizes)), offsets, references.view(np.uint16)
    )
    for query, verb_references, similarity in zip(
        queries, np.split(references, offsets[1:-1]), similarities, strict=True
    ):
        nearest = np.sort(verb_references @ l2_normalize(query))[-3:]
        assert similarity == pytest.approx(
            nearest.mean() if len(verb_references) else np.nan, abs=1e-4, nan_ok=True
        )


@pytest.mark.parametrize("keeps_lines", [False, True])
@pytest.mark.parametrize("line_count", [2, 3, 9])
def test_held_out_similarity_matches_leave_one_out(keeps_lines, line_count):
    embeddings = np.random.default_rng(1).normal(size=(line_count, 8)).astype(np.float32)
    for index, held_out in enumerate(
        ReferenceEmbeddings.from_embeddings(embeddings, keeps_lines).leave_one_out_similarities
    ):
        references = ReferenceEmbeddings.from_embeddings(
            np.delete(embeddings, index, axis=0), keeps_lines
        ).embeddings
        assert held_out == pytest.approx(
            np.sort(references @ l2_normalize(embeddings[index]))[-3:].mean(), abs=1e-5
        )


def test_hashed_feature_folding_preserves_dot_products():
    keys = np.array([3, 2**31 + 5, 3, 9], np.uint32)
    folded = HashedFeatures(
        compute_offsets([2, 2]), keys, np.array([1, 2, 3, 4], np.float32)
    ).fold_to_dense(16)
    assert (folded @ folded.T).tolist() == [[5, 3], [3, 25]]


@pytest.mark.parametrize("labelled_patterns", [["1"], ["1", "2"]])
@pytest.mark.parametrize("has_vectors", [False, True])
def test_finish_flags_unlabelled_pattern_as_novel_uncertain_and_next(
    labelled_patterns, has_vectors, vectors
):
    lines = make_synthetic_lines(400, class_weights=(3, 3, 1), signal_rate=1, objects_per_pattern=2)
    is_novel = ~lines["pattern"].is_in(labelled_patterns)
    visible_labels = pl.when(pl.int_range(pl.len()) < 120, ~pl.lit(is_novel)).then("pattern")
    table = cpa.finish(
        lines.with_columns(visible_labels), vectors=vectors if has_vectors else None
    ).table
    unlabelled_rows, is_novel = table[120:], is_novel[120:]
    assert unlabelled_rows["novelty"].is_between(0, 1).all()
    assert roc_auc_score(is_novel, unlabelled_rows["novelty"]) > 0.85
    assert roc_auc_score(is_novel, -unlabelled_rows["confidence"]) > 0.85
    assert is_novel[unlabelled_rows["label_next"].arg_sort()[:2]].all()


def test_saved_encoder_model_detects_novel_lines(lines, vectors):
    cpa.Model.fit(
        lines.filter(pl.col("pattern") != "2"), vectors=vectors, encoder=ENCODER_NAME
    ).save("a")
    predictions = cpa.Model.load("a").predict([demo.LINES, HELD_OUT_PATH])[len(lines) :]
    assert roc_auc_score(predictions["pattern"] == "2", predictions["novelty"]) > 0.75


def test_predict_confidence_accounts_for_unseen_rare_patterns(vectors):
    """Each line of the rare patterns has a unique object."""
    lines = make_synthetic_lines(
        1500, class_weights=(30, 30, *[1] * 30), signal_rate=1, objects_per_pattern=1
    )
    predictions = cpa.Model.fit(lines[:60], vectors=vectors).predict(lines[60:])
    accuracy = (predictions["predicted"] == predictions["pattern"]).mean()
    assert predictions["confidence"].mean() == pytest.approx(accuracy, abs=0.1)
