import shutil
from pathlib import Path

import polars as pl
import pytest
from cpa import Model, Vectors, demo, evaluate
from cpa.classifiers import TRAINABLE_CLASSIFIERS
from cpa.model import batch_tagging
from support import (
    HELD_OUT_PATH,
    get_method_options,
    make_demo_text,
    make_lines_table,
    raises_cpa_error,
    run_cli_ok,
    write_file,
)

SENTENCE = "Él said she had fired two shots, so the bank fired her."


@pytest.mark.parametrize("method", TRAINABLE_CLASSIFIERS)
def test_save_writes_self_contained_model(method, lines, vectors_file, corpus):
    shutil.copy(vectors_file, "vectors")
    shutil.copytree(corpus.directory, "corpus")
    model = Model.fit(
        lines, patterns=demo.PATTERNS, **get_method_options(method, "vectors", "corpus")
    )
    model.save("model")
    Path("vectors").unlink()
    shutil.rmtree("corpus")
    predictions = Model.load("model").predict(lines[::9], explain=True)
    assert predictions.equals(model.predict(lines[::9], explain=True))
    assert predictions["confidence"].is_null().all() == (method != "blend")
    assert (predictions["predicted"] == predictions["pattern"]).sum() >= (
        4 if method == "frequent" else 9
    )
    assert Model.load("model").tag("Nothing here.").is_empty()


def test_tag_returns_character_offsets(model):
    predictions = model.tag(SENTENCE)
    assert predictions.select("verb", "pattern").rows() == [("fire", "1"), ("fire", "2")]
    assert [SENTENCE[start:end] for start, end in predictions.select("start", "end").rows()] == [
        "fired",
        "fired",
    ]
    assert model.tag(["", SENTENCE])["text"].to_list() == [1, 1]
    assert model.tag([]).is_empty()


def test_predict_appends_columns_and_replaces_them_on_rerun(model, lines):
    predictions = model.predict(lines, explain=True)
    assert predictions.select(lines.columns).equals(lines)
    assert model.predict(predictions).columns == [
        *lines.columns,
        "predicted",
        "confidence",
        "novelty",
    ]
    assert model.predict(lines.clear()).shape == (0, lines.width + 3)


@pytest.mark.parametrize("confidence", ["high", "3", "0.5"])
def test_predict_keeps_user_predicted_and_confidence_columns(model, lines, confidence):
    user_table = lines.with_columns(predicted=pl.lit("mine"), confidence=pl.lit(confidence))
    predictions = model.predict(model.predict(user_table))
    assert predictions.columns[-5:-1] == [
        "own_predicted",
        "own_confidence",
        "predicted",
        "confidence",
    ]
    assert predictions["own_predicted", "own_confidence"].unique().rows() == [("mine", confidence)]


def test_predict_keeps_user_novelty_and_label_next_columns(model, lines):
    user_table = model.predict(lines).with_columns(novelty=pl.lit("coinage"))
    assert model.predict(user_table)["own_novelty"][0] == "coinage"
    assert "label_next" in model.predict(lines.with_columns(label_next=pl.lit("yes"))).columns


def test_api_validates_argument_types_and_names_systems(model, lines, vectors):
    for call, message in [
        (lambda: model.tag([["She", "fired"]]), "as one string"),
        (lambda: model.predict([["She", "fired"]]), "path or a polars DataFrame, not a list"),
        (lambda: Vectors.train([["She", "fired"]]), "path of a file or folder, not a list"),
        (lambda: Vectors("a\nb\n", vectors.matrix[:1]), "one row for each word"),
    ]:
        with raises_cpa_error(message):
            call()
    result = evaluate(lines, methods=["prototype", "blend"], vectors=[None, vectors])
    assert result.summary["system"].to_list() == [
        "prototype (sg-bf)",
        "blend (no vectors)",
        "blend (sg-bf)",
    ]


def test_predict_lemmatizes_inflected_verb_and_abstains_on_unknown(model):
    table = pl.concat(
        [make_lines_table((None, "They *ran* a hotel"), verb=verb) for verb in ("Ran", "sing")]
    )
    assert model.predict(table).select("predicted", "why_abstained").rows() == [
        ("2", None),
        (None, "the model does not know this verb"),
    ]
    with raises_cpa_error("does not know the verb 'plnt'. Try: plant"):
        model.entry("plnt")


def test_predict_abstains_below_min_confidence(model, lines):
    predictions = model.predict(lines, min_confidence=model.predict(lines)["confidence"].median())
    assert 0.4 < predictions["predicted"].is_null().mean() < 0.6
    with raises_cpa_error("needs a method that gives probabilities"):
        Model.fit(lines, method="frequent").predict(lines, min_confidence=0.5)


def test_fit_accepts_single_pattern_and_learns_x():
    single_pattern_model = Model.fit(
        make_lines_table(("1", "She *fired* it"), ("1", "He *fires* it"))
    )
    assert single_pattern_model.tag("We fired.")["pattern"].to_list() == ["1"]
    lines_with_nouns = make_lines_table(
        ("1", "She *fired* it"),
        ("1", "They *fire* guns"),
        ("x", "The *fire* was hot"),
        ("x", "A big *fire* broke out"),
    )
    assert Model.fit(lines_with_nouns).predict(make_lines_table((None, "The *fire* spread")))[
        "predicted"
    ].to_list() == ["x"]


def test_fit_normal_only_excludes_exploitations():
    table = make_lines_table(("1", "*fired* a"), ("1.f", "*fired* b"), ("2.a", "*fired* c"))
    for normal_only, expected in [(False, [("1", 2), ("2", 1)]), (True, [("1", 1)])]:
        assert (
            Model.fit(table, normal_only=normal_only).patterns.select("pattern", "lines").rows()
            == expected
        )


def test_tag_explain_returns_deciding_words_runners_up_and_neighbours(model):
    (prediction,) = model.tag("The story fired her imagination.", explain=True).to_dicts()
    assert prediction["pattern"] == "3"
    assert "imagination" in prediction["deciding_words"]
    assert sorted(part[0] for part in prediction["runners_up"].split(", ")) == ["1", "2"]
    assert prediction["nearest_lines"].startswith("[3] ")


def test_explain_returns_content_words_and_neighbours_of_predicted_pattern(model):
    assert model.tag("She fired the manager.", explain=True)["deciding_words"][0] == "manager"
    for row in model.predict(HELD_OUT_PATH, explain=True).to_dicts():
        assert not {"the", "The", "a", "She"} & set((row["deciding_words"] or "").split(", "))
        assert row["nearest_lines"].count(f"[{row['predicted']}] ") == 2


def test_entry_has_examples_unless_fitted_without_them(model, lines, vectors):
    first_pattern = model.entry("fired").to_dicts()[0]
    assert (first_pattern["pattern"], first_pattern["share"], len(first_pattern["examples"])) == (
        "1",
        12 / 32,
        10,
    )
    assert ("object", "shot") in [
        (collocate["relation"], collocate["word"]) for collocate in first_pattern["collocates"]
    ]
    model_without_examples = Model.fit(lines, vectors=vectors, examples=0)
    assert model_without_examples.entry("fire")["examples"].list.len().sum() == 0
    assert model_without_examples.tag(SENTENCE, explain=True)["nearest_lines"].is_null().all()


def test_tag_files_keeps_offsets_across_batches_and_wrapped_lines(model, monkeypatch):
    monkeypatch.setattr(batch_tagging, "_CHARS_PER_BATCH", 50_000)
    text = "Él left. They planted the slope\r\nwith vines.\r\n" + make_demo_text(300_000)
    model.tag_files(write_file("a.txt", text), "out.parquet")
    predictions = pl.read_parquet("out.parquet")
    assert predictions["pattern"][0] == "2"
    assert len(predictions) == 1 + len(model.tag(text.split("\n")[2:]))
    for line, start, end, node in predictions.select("line", "start", "end", "node")[::37].rows():
        assert (text[start:end], text.count("\n", 0, start) + 1) == (node, line)


def test_tag_files_resume_recomputes_only_corrupt_shard(model, monkeypatch):
    write_file("a.txt", make_demo_text(200_000) * 12)
    model.tag_files("a.txt", "whole.tsv")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(batch_tagging, "write_table", lambda *_: 1 / 0)
        model.tag_files("a.txt", "out.tsv")
    *_, last_part = sorted(Path("out.tsv.unfinished").glob("*.part"))
    last_part.write_bytes(last_part.read_bytes()[:-99])
    calls, tag_batch = [], batch_tagging.tag_batch
    monkeypatch.setattr(
        batch_tagging, "tag_batch", lambda *arguments: calls.append(1) or tag_batch(*arguments)
    )
    model.tag_files("a.txt", "out.tsv")
    assert calls == [1]
    assert Path("out.tsv").read_bytes() == Path("whole.tsv").read_bytes()


def test_tag_command_reports_unknown_verb_counts():
    text_path = write_file(
        "a.txt", "She has touched it. They touch and sing. He is going to fire them.\n"
    )
    expected_message = "Skipped 3 uses of verbs that the model does not know: touch (2), sing (1)."
    model_path = Path("by-spacy.cpa")
    Model.fit(demo.LINES).save(model_path)
    for arguments in (["--text", text_path.read_text()], [text_path], [text_path, "-o", "a.csv"]):
        assert expected_message in run_cli_ok("tag", "-m", model_path, *arguments).stderr
    assert "Skipped" not in run_cli_ok("tag", "-m", model_path, text_path, "--verb", "fire").stderr
