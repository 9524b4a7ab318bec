import logging
import shutil

import cpa
import numpy as np
import polars as pl
import pytest
import spacy
from cpa.starter import semcor, sense_lines, wordnet
from cpa.text.tagger import Tagger
from simulated import remove_labels
from small_starter import write_nltk_archive
from support import ENCODER_NAME, HELD_OUT_PATH, make_lines_table, run_cli_error, run_cli_ok

parametrize_fast = pytest.mark.parametrize("fast", [False, True])


def test_entry_has_nltk_sense_names_glosses_and_frequencies(starter):
    entry = starter.entry("give")
    assert entry.select("pattern", "implicature", "lines").rows() == [
        ("give.v.01", "hand something over", 12),
        ("give_up.v.01", "stop a habit", 12),
        ("give_up.v.02", "admit defeat", 8),
    ]
    assert starter.entry("gave up")["pattern"].to_list() == ["give_up.v.01", "give_up.v.02"]
    assert starter.entry("smoulder")["share"].to_list() == [0]
    assert "WordNet 3.0" in starter.credits
    assert "quokka" in cpa.Vectors.load("starter") and "zebra" not in cpa.Vectors.load("starter")


def test_dropped_semcor_phrase_maps_by_wordnet_example_not_by_key(starter):
    """The keys of `consist_of` and `go_to` have the numbers of other senses of the plain verbs."""
    counts = starter.entry("consist").select("implicature", "lines").rows()
    assert dict(counts) == {"have its origin": 0, "be made up": 4}
    assert starter.entry("go")["lines"].to_list() == [0]


@pytest.mark.parametrize(
    ("gloss", "definition", "examples"),
    [
        ('move fast; "she ran"; "run!"', "move fast", ["she ran", "run!"]),
        ('say "no" to; "he refused"', 'say "no" to', ["he refused"]),
        ("go; leave a place", "go; leave a place", []),
    ],
)
def test_parse_gloss_keeps_whole_definition(gloss, definition, examples):
    assert wordnet.parse_gloss(gloss) == (definition, examples)


def test_sense_lines_substitute_synonym_in_same_inflection(starter_cache):
    sources = starter_cache / "starter" / "sources"
    _, lines = sense_lines.read_training_data(
        sources, semcor.read_lines(sources / "semcor"), Tagger()
    )
    texts = lines.filter(source="synonym").select("pattern", "left", "node", "right")
    assert texts.rows() == [
        ("discharge.v.01", "she has", "discharged", "the rifle"),
        ("fire.v.02", "the firm", "fires", "its clerks"),
    ]


@parametrize_fast
def test_tag_selects_phrasal_sense_by_context(starter, fast):
    expected = {
        "The board fired the manager.": "fire.v.02",
        "He fired his gun at the wall.": "fire.v.01",
        "She gave up smoking cigars.": "give_up.v.01",
        "She gave money to the school.": "give.v.01",
        "She came to London.": "come.v.01",
        "He came to after the fall.": "come_to.v.01",
        "The logs smouldered.": "smoulder.v.01",
    }
    predictions = starter.tag(list(expected), fast=fast)
    assert predictions["pattern"].to_list() == list(expected.values())
    assert predictions["verb"][2] == "give"
    assert predictions["confidence"].is_between(0.3, 1, "left").all()
    assert predictions["novelty"].is_between(0, 1).all()
    phrase_predictions = starter.tag(list(expected), verb="give up", fast=fast)
    assert phrase_predictions["text"].to_list() == [2]


@parametrize_fast
def test_predict_restricts_phrase_to_its_senses(starter, fast):
    line = make_lines_table((None, "She *gave* money to the school"), verb="give up")
    predictions = starter.predict(line, fast=fast, explain=True)
    assert predictions["predicted"][0].startswith("give_up.")
    assert predictions["runners_up"][0].count("give") == 1
    line_without_verb = make_lines_table((None, "She *came* to London")).drop("verb")
    assert starter.predict(line_without_verb, fast=fast)["predicted"].to_list() == ["come.v.01"]


def test_tag_explain_attributes_phrasal_sense_to_particle(starter):
    predictions = starter.tag("She gave up sugar.", explain=True)
    assert predictions["deciding_words"][0].startswith("up")


def test_tag_skips_auxiliaries(starter):
    predictions = starter.tag("According to him, they are going to fire it. She's tall.")
    assert predictions["verb"].to_list() == ["fire", "be"]
    prediction = starter.predict(make_lines_table((None, "They are *going* to fire it"), verb="go"))
    assert prediction["predicted"][0] is None and "auxiliary" in prediction["why_abstained"][0]


def test_evaluate_maps_sense_keys_to_senses(starter):
    sense_keys = {
        "1": "fire%2:30:00::",
        "2": "fire%2:30:01::|fire%2:30:02::",
        "3": "fire%2:30:02::",
    }
    lines = cpa.read_concordance(HELD_OUT_PATH).table.filter(verb="fire")
    result = cpa.evaluate(lines.with_columns(pl.col("pattern").replace(sense_keys)), model=starter)
    assert result.summary["micro"][0] > 0.8


def test_tag_command_predicts_senses_and_ranks_unlabelled_file(starter, lines):
    cpa.write_table(remove_labels(lines.filter(verb="fire")), "a.csv")
    assert "starter will predict" in run_cli_ok("tag", "a.csv", "-o", "b.csv", "--fast").stderr
    table = pl.read_csv("b.csv")
    assert table.columns[-4:] == ["predicted", "confidence", "label_next", "novelty"]
    assert sorted(table["label_next"]) == list(range(1, 33))


def test_spacy_component_runs_in_forked_workers(starter):
    nlp = spacy.blank("en")
    nlp.add_pipe("cpa", config={"fast": True})
    docs = nlp.pipe(["She gave up sugar."] * 2, n_process=2, batch_size=1)
    assert [doc[1]._.cpa_pattern for doc in docs] == ["give_up.v.01"] * 2


def test_fit_with_starter_encoder_uses_its_projection_and_vectors(starter, lines, vectors, caplog):
    cpa.Model.fit(lines, encoder="starter").save("a.cpa")
    model = cpa.Model.load("a.cpa")
    assert {"object", "metric"} <= set(model.classifier.feature_groups)
    predictions = model.predict(HELD_OUT_PATH)
    assert (predictions["predicted"] == predictions["pattern"]).mean() > 0.8
    custom_vectors_model = cpa.Model.fit(lines, encoder="starter", vectors=vectors)
    assert (
        custom_vectors_model.classifier.vectors.keys
        == vectors.keys
        != model.classifier.vectors.keys
    )
    with caplog.at_level(logging.INFO, "cpa"):
        cpa.Model.fit(lines)
    assert "--encoder starter" in caplog.text


def test_fit_with_missing_starter_encoder_names_build_command():
    assert "cpa starter" in run_cli_error(
        "fit", cpa.demo.LINES, "--encoder", "starter", "-o", "a.cpa"
    )


def test_build_keeps_stale_starter_usable_until_rebuilt(
    starter_cache, model, monkeypatch, tmp_path
):
    """Also covers an interrupted build."""
    starter_directory = tmp_path / "cache" / "starter"
    shutil.copytree(starter_cache, starter_directory.parent, symlinks=True)
    shutil.rmtree(starter_directory / "sources")
    for name in ("edition", "encoder.cpa"):
        (starter_directory / name).unlink()
    model.save(starter_directory / "model.cpa", force=True)
    original_matrix = np.array(cpa.Vectors.load(starter_directory / "vectors.cpa").matrix)
    monkeypatch.setenv("CPA_CACHE", str(starter_directory.parent))
    monkeypatch.setattr(cpa.starter, "ENCODER", ENCODER_NAME)
    monkeypatch.setattr(cpa.starter, "ENCODER_REVISION", None)
    monkeypatch.setattr(
        cpa.starter, "download_package", lambda *_: write_nltk_archive("data.tar.bz2")
    )
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(cpa.starter, "StarterTrainer", lambda *_: 1 / 0)
        cpa.starter.build()
    assert "fire 2" in run_cli_ok("tag", "--text", "The board fired the manager.").stdout

    monkeypatch.setattr(cpa.starter, "download_package", lambda *_: 1 / 0)
    cpa.starter.build()
    assert "fire.v.02" in run_cli_ok("tag", "--text", "The board fired the manager.").stdout
    assert (cpa.Vectors.load("starter").matrix == original_matrix).all()
    assert cpa.Model.load(starter_directory / "framenet.cpa").verbs == model.verbs
    monkeypatch.setattr(cpa.starter, "StarterTrainer", None)
    assert cpa.starter.build().classifier.name == "senses"
