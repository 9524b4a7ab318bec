from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from cpa import Model, Sketches, Vectors, demo, read_concordance
from cpa.classifiers import svm
from cpa.evaluation.metrics import compute_calibration_error
from cpa.features.dependencies import DependencyFeatures
from cpa.ml import calibration, ridge
from cpa.model.training_config import TrainingConfig
from cpa.text.tagger import Tagger
from cpa.vectors.settings import Settings, TrainingSummary
from simulated import make_synthetic_lines
from sklearn.feature_extraction import DictVectorizer
from sklearn.svm import SVC
from support import (
    ENCODER_NAME,
    HELD_OUT_PATH,
    compute_metrics,
    get_method_options,
    make_lines_table,
    raises_cpa_error,
)


def make_dataset(table, tagger=None):
    return read_concordance(table).locate_nodes(tagger or Tagger())[0]


def fit_classifier(table, patterns=None, **options):
    config = TrainingConfig.from_options(
        read_concordance(table).with_patterns(patterns).lexicon, **options
    )
    dataset = make_dataset(table, config.tagger)
    return config.fit(dataset).classifier, dataset


@pytest.mark.parametrize("arch", ["sg", "sg-bf"])
def test_prototype_scores_match_paper_formulas(arch):
    words = [
        "fired-v",
        "fire-n",
        "fire-v",
        "she-prp",
        "the-dt",
        "gun-n",
        "far-r",
        "object-n",
        "him-prp",
    ]
    matrix = np.random.default_rng(1).normal(size=(len(words), 6)).astype("f2").astype("f4")
    vectors = Vectors(
        "".join(word + "\n" for word in words),
        matrix,
        is_tagged=True,
        training_summary=TrainingSummary(Settings(arch, 2, 1, 1, 0.1, 1, 0, 2, 1), 0, 0),
    )
    table = make_lines_table(
        ("1", "Far off , she *fired* the 12 gun far"),
        ("1", "The *fire* gun"),
        ("2", "She *fired* him"),
    )
    patterns = pl.DataFrame(
        {"pattern": ["1"], "notation": ["[[Physical_Object]] fire"], "implicature": ["gun"]}
    )
    classifier, dataset = fit_classifier(
        table, method="prototype", vectors=vectors, patterns=patterns, reach=2
    )

    def embed_context(node, left, right):
        before, after = (sum(vectors[word] for word in side.split()) for side in (left, right))
        return vectors[node] + (
            before + after if arch == "sg" else np.concatenate([before[3:], after[:3]])
        )

    def normalize(vector):
        return vector / np.linalg.norm(vector)

    # "off" has no vector but occupies a window position. The node is always tagged as a verb.
    contexts = [
        embed_context("fired-v", "she", "the gun"),
        embed_context("fire-v", "the", "gun"),
        embed_context("fired-v", "she", "him"),
    ]
    definition = embed_context("gun", "object fire gun", "object fire gun") - vectors["gun"]
    prototypes = [
        contexts[0] + contexts[1] + 2 / 5 * definition / (2 if arch == "sg" else 1),
        contexts[2],
    ]
    expected = [
        [normalize(context_vector) @ normalize(prototype) for prototype in prototypes]
        for context_vector in contexts
    ]
    assert classifier.compute_scores(dataset) == pytest.approx(np.array(expected), abs=1e-5)


@pytest.mark.parametrize("method", ["frequent", "random", "prototype"])
@pytest.mark.parametrize("minority_label", ["a", "z"])
def test_predict_breaks_ties_towards_majority_pattern(method, minority_label, vectors):
    """Words outside the window prevent deduplication. The sums differ only by rounding."""
    table = make_lines_table(
        *(
            (label, f"{index} {index} the *fired* gun")
            for index, label in enumerate([minority_label] * 2 + ["m"] * 7)
        )
    )
    for lines in (table, table.with_columns(left=pl.lit("the"))):
        model = Model.fit(lines, **get_method_options(method, vectors))
        assert set(
            model.predict(pl.concat([table, make_lines_table((None, "*fired*"))]))["predicted"]
        ) == {"m"}


@pytest.mark.parametrize("has_vectors", [False, True])
def test_blend_is_accurate_on_unseen_lines(has_vectors, lines, vectors):
    model = Model.fit(lines, vectors=vectors if has_vectors else None)
    assert compute_metrics(model.predict(HELD_OUT_PATH))["accuracy"] >= 0.85


def test_blend_generalizes_to_unseen_words_through_vectors():
    words = ["gun", "rifle", "cannon", "cook", "clerk", "nurse"]
    matrix = np.repeat(np.eye(2, dtype="f4"), 3, axis=0)
    vectors = Vectors("".join(word + "\n" for word in words), matrix)
    table = make_lines_table(
        *((str(index // 3), f"They *fired* the {word}") for index, word in enumerate(words))
    )
    predictions = Model.fit(table[[0, 1, 3, 4]], vectors=vectors).predict(table[[2, 5]])
    assert predictions["predicted"].to_list() == ["0", "1"]


def test_blend_is_calibrated_on_unseen_lines(vectors):
    """On one sample, the error varies from 0.05 to 0.10 with the seed, so four are pooled."""
    predictions = []
    for seed in range(4):
        train = make_synthetic_lines(500, seed, (3, 2, 1), signal_rate=0.6)
        test = make_synthetic_lines(1000, seed + 100, (3, 2, 1), signal_rate=0.6)
        predictions.append(Model.fit(train, vectors=vectors).predict(test))
    pooled = pl.concat(predictions)
    is_correct = (pooled["predicted"] == pooled["pattern"]).to_numpy()
    assert compute_calibration_error(pooled["confidence"].to_numpy(), is_correct) < 0.07


def test_blend_iterative_solver_matches_exact_solver(vectors, monkeypatch):
    train, test = (
        make_synthetic_lines(count, count, (9, 3, 1), signal_rate=0.7) for count in (1500, 300)
    )
    exact_predictions = Model.fit(train, vectors=vectors).predict(test)
    monkeypatch.setattr(ridge, "MAX_DIRECT_SOLVE_ROWS", 500)
    iterative_predictions = Model.fit(train, vectors=vectors).predict(test)
    assert (iterative_predictions["predicted"] == exact_predictions["predicted"]).mean() > 0.99
    assert (
        iterative_predictions["confidence"] - exact_predictions["confidence"]
    ).abs().mean() < 0.04


def test_blend_separates_alternation_without_vectors(lines):
    model = Model.fit(lines.filter(verb="plant"))
    assert model.tag(["They planted vines on the slope.", "They planted the slope with vines."])[
        "pattern"
    ].to_list() == ["1", "2"]


def test_blend_predicts_pattern_from_definition_only(lines, vectors):
    """Each pattern's lines are held out in turn. Only a few are similar to its definition."""
    is_recovered = []
    for (verb, pattern), held_out_lines in lines.group_by("verb", "pattern"):
        training_lines = lines.filter(pl.col("verb") == verb, pl.col("pattern") != pattern)
        model = Model.fit(training_lines, patterns=demo.PATTERNS, vectors=vectors)
        assert pattern not in model.predict(training_lines)["predicted"]
        is_recovered += (model.predict(held_out_lines)["predicted"] == pattern).to_list()
    assert sum(is_recovered) >= 15


def test_blend_predicts_every_line_whose_object_is_in_unseen_definition():
    words = ["gun", "rifle", "cannon", "cook", "clerk", "nurse", "pot", "vase", "tile"]
    vectors = Vectors(
        "".join(word + "\n" for word in words), np.repeat(np.eye(3, dtype="f4"), 3, 0)
    )
    rows = [(str(index // 3), f"They *fired* the {word}") for index, word in enumerate(words)]
    lexicon = pl.DataFrame({"pattern": ["2"], "notation": ["[[Human]] fire {pot | vase}"]})
    model = Model.fit(make_lines_table(*rows[:6]), patterns=lexicon, vectors=vectors)
    assert model.predict(make_lines_table(*rows))["predicted"].to_list() == list("000111222")


def test_calibration_fit_recovers_inverse_temperature():
    rng = np.random.default_rng(1)
    scores = rng.random((20_000, 4)).astype("f4")
    verb_ids = rng.integers(3, size=20_000)
    inverse_temperatures = np.array([1.7, 5.4, 0.01])
    probabilities = calibration.softmax(scores, inverse_temperatures[verb_ids])
    labels = (probabilities.cumsum(axis=1)[:, :3] < rng.random((20_000, 1))).sum(axis=1)
    is_kept = (verb_ids < 2) | (np.arange(20_000) < 600)
    held_out = calibration.OutOfFoldScores(
        scores[is_kept], labels[is_kept], np.ones(is_kept.sum()), verb_ids[is_kept]
    )
    small_verb_estimate, large_verb_estimate, noisy_verb_estimate = (
        calibration.fit_inverse_temperatures(held_out, np.array([10, 500, 500]))
    )
    assert [small_verb_estimate, large_verb_estimate] == pytest.approx(
        inverse_temperatures[:2], rel=0.15
    )
    assert noisy_verb_estimate == pytest.approx(1, abs=0.01)


def test_dependencies_collapse_prepositions():
    dataset = make_dataset(
        make_lines_table(("2", "It rained. The silk trade *blossomed* in London. It fell."))
    )
    (features,) = dataset.get_or_compute_feature(DependencyFeatures())
    assert {
        "KL  blossom",
        "KR ROOT",
        "DL nsubj trade",
        "DL prep_in london",
        "DNE prep_in GPE",
        "DDL compound silk",
    } <= features


@pytest.mark.parametrize("verb", ["fire", "run"])
def test_svm_matches_scikit_learn(lines, monkeypatch, verb):
    monkeypatch.setattr(svm, "_C_VALUES", (0.1,))
    table = lines.filter(verb=verb)
    classifier, _ = fit_classifier(table[::2], method="svm")
    dataset = make_dataset(table)
    matrix = DictVectorizer(sparse=False).fit_transform(
        [dict.fromkeys(names, 1) for names in dataset.get_or_compute_feature(DependencyFeatures())]
    )
    expected = (
        SVC(C=0.1, kernel="linear")
        .fit(matrix[::2], table["pattern"][::2].to_list())
        .predict(matrix)
    )
    assert (
        classifier.inventory.table["pattern"]
        .gather(classifier.compute_scores(dataset).argmax(axis=1))
        .to_list()
        == expected.tolist()
    )


def test_bootstrap_matches_equation_8_and_abstains(corpus):
    table = make_lines_table(
        ("1", "*Fired* the rifle"),
        ("1", "*Fired* the rifle"),
        ("2", "*Fired* the rifle"),
        ("2", "*Fired* the cook"),
    )
    table = table.with_columns(left=pl.lit("She"), node=pl.lit("fired"))
    classifier, *_ = fit_classifier(table, method="bootstrap", corpus=corpus, min_score=0)
    dataset = make_dataset(make_lines_table((None, "She *fired* the gun")), corpus.tagger)
    rifle_similarity, cook_similarity = Sketches.of(corpus).compute_similarities(
        ["gun-n", "gun-n"], ["rifle-n", "cook-n"]
    )
    assert rifle_similarity > 0
    # The three duplicates count as one line. Pattern 2 has more distinct lines, so it comes first.
    assert classifier.compute_scores(dataset)[0] == pytest.approx(
        [2 / 3 + max(rifle_similarity / 3, cook_similarity), 1 / 3 + rifle_similarity * 2 / 3]
    )
    for thresholds in ({"min_score": 2}, {"min_diff": 1}):
        strict_classifier = replace(classifier, settings=replace(classifier.settings, **thresholds))
        assert np.isneginf(strict_classifier.compute_scores(dataset)).all()


def test_encoder_generalizes_to_unseen_words(lines):
    Model.fit(lines.filter(verb="fire"), encoder=ENCODER_NAME).save("model")
    predictions = Model.load("model").tag(
        ["They fired the howitzer.", "They fired the accountant."], explain=True
    )
    assert predictions["pattern"].to_list() == ["1", "2"]
    assert predictions["deciding_words"].to_list() == ["howitzer", "accountant"]


def test_fit_rejects_missing_resource_or_unknown_method(lines):
    for method, message in [
        ("prototype", "needs --vectors"),
        ("bootstrap", "needs --corpus"),
        ("magic", "must be one of"),
    ]:
        with raises_cpa_error(message):
            Model.fit(lines, method=method)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reach": 2}, "--reach is for random and prototype, and does nothing for blend"),
        ({"corpus": "."}, "--corpus is for bootstrap"),
        ({"method": "svm", "vectors": "."}, "--vectors is for prototype and blend"),
        ({"method": "random", "encoder": "."}, "--encoder is for blend"),
    ],
)
def test_fit_rejects_option_unused_by_method(lines, options, message):
    with raises_cpa_error(message):
        Model.fit(lines, **options)
