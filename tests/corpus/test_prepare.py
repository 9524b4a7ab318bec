import logging
import os
import subprocess
import sys
from pathlib import Path

import cpa
import pytest
from cpa import demo
from cpa.corpus import distillation
from cpa.text import spacy_model, spacy_tagging
from cpa.text.tagger import Tagger
from cpa.utils import download
from support import (
    CLI_COMMAND,
    HELD_OUT_PATH,
    make_demo_text,
    make_two_topic_text,
    raises_cpa_error,
    run_cli_ok,
    wait_until,
    write_file,
)


def read_raw_text(corpus):
    return "".join(block.raw_text for block in corpus.iter_blocks())


def test_prepare_uses_spacy_tags_and_lemmas_for_small_corpus():
    texts = ["She fired two shots, didn't she?", "The mice were running."]
    Path("folder/inner").mkdir(parents=True)
    write_file("folder/a.txt", texts[0])
    write_file("folder/inner/b.txt", texts[1])
    write_file("folder/.hidden", b"\xff")
    corpus = cpa.prepare("folder", "corpus")
    docs = spacy_model.load_pipeline(spacy_model.DEFAULT_SPACY_MODEL).pipe(texts)
    assert read_raw_text(corpus) == "".join(
        "".join(f"{token}\t{token.tag_}\t{token.lemma_}\n" for token in doc) + "\n" for doc in docs
    )
    assert corpus.tagger.student_parameters is None
    assert corpus.open().vocabulary(3)[0].split() == ["she-prp", "fired-v", "two-cd"]


def test_prepare_needs_no_main_guard_and_is_independent_of_thread_count():
    write_file("a.txt", make_demo_text(300_000))
    subprocess.run(
        [
            sys.executable,
            write_file("script.py", "import cpa\ncpa.prepare('a.txt', 'two', threads=2)"),
        ],
        check=True,
        timeout=120,
    )
    assert cpa.Corpus.load("two").shard_names == cpa.prepare("a.txt", "one", threads=1).shard_names


def test_distilled_tagger_agrees_with_spacy(corpus):
    texts = [
        "They planted the bank with roses.",
        "Mr. Lee's (well-known) dogs \"don't\" run 5km... in the U.S., 1990-95; see http://a.org/b-c.",
    ]
    spacy_tags, distilled_tags = (tagger.tag(texts) for tagger in (Tagger(), corpus.tagger))
    assert distillation.compute_agreement(texts, spacy_tags, distilled_tags).boundary_agreement == 1
    assert distilled_tags.spans(texts)[:7] == spacy_tags.spans(texts)[:7]
    unseen_texts = [
        " ".join(row)
        for row in cpa.read_concordance(HELD_OUT_PATH).lines["left", "node", "right"].rows()
    ]
    agreement_scores = distillation.compute_agreement(
        unseen_texts, Tagger().tag(unseen_texts), corpus.tagger.tag(unseen_texts)
    )
    assert agreement_scores.tag_agreement > 0.78  # trained on one page, so many words are unseen
    texts = ["They fired it.", "We installed it."]
    for tagger in (Tagger(), corpus.tagger):
        assert {"fire", "install"} <= set(tagger.tag(texts).table().split())
    assert "singing\tVBG\tsing\t" in Tagger().tag(["She was singing."]).table()


def test_prepare_warns_on_low_tagger_agreement(monkeypatch, caplog):
    monkeypatch.setattr(distillation, "MIN_SAMPLE_BYTES", 100)
    with caplog.at_level(logging.WARNING):
        cpa.prepare(write_file("a.txt", demo.TEXT.read_text()), "corpus", threads=1)
    assert "is poor" in caplog.text


def test_tagger_keeps_offsets_beyond_million_characters():
    text = "x" * 1_000_000 + "  é\n She fired him."
    start, end, tag = Tagger().tag([text]).spans([text])[-4]
    assert (text[start:end], tag) == ("fired", "VBD")


def test_spacy_model_load_bounds_string_store(monkeypatch):
    nlp = spacy_model.load_pipeline(spacy_model.DEFAULT_SPACY_MODEL)
    monkeypatch.setattr(spacy_model, "_MAX_STRING_COUNT", len(nlp.vocab.strings) + 50)
    Tagger().tag([" ".join(f"novel{number}" for number in range(100))])
    assert "novel7" not in spacy_model.load_pipeline(spacy_model.DEFAULT_SPACY_MODEL).vocab.strings


def test_missing_spacy_model_error_names_option(monkeypatch):
    with raises_cpa_error("could not load the model nowhere.*--spacy-model"):
        cpa.prepare(write_file("a.txt", "Some words."), "corpus", spacy_model="nowhere")
    monkeypatch.setenv("CPA_CACHE", "empty")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    monkeypatch.setattr(download, "_get_channel_url", lambda: "nowhere/")
    monkeypatch.setattr(download, "_RETRY_DELAYS", ())
    with raises_cpa_error("(?s)Could not download.*--spacy-model"):
        spacy_model.locate_spacy_model(spacy_model.DEFAULT_SPACY_MODEL)


@pytest.mark.parametrize("is_damaged", [False, True])
def test_prepare_resumes_after_kill_with_identical_shards(is_damaged):
    write_file("a.txt", make_two_topic_text(100_000) * 80)
    arguments = ["prepare", "a.txt", "-o", "killed", "--tagger", "none"]
    with subprocess.Popen([*CLI_COMMAND, *arguments]) as process:
        wait_until(lambda: list(Path().glob("killed/unfinished/0*.shard")))
        process.kill()
    with raises_cpa_error("not a finished corpus"):
        cpa.Corpus.load("killed")
    if is_damaged:
        write_file(next(Path().glob("killed/unfinished/0*.shard")), "damaged")
    assert "Resuming" in run_cli_ok(*arguments).stderr or is_damaged
    assert (
        cpa.Corpus.load("killed").shard_names
        == cpa.prepare("a.txt", "whole", tagger="none").shard_names
    )
    assert sorted(path.name for path in Path("killed").iterdir()) == sorted(
        path.name for path in Path("whole").iterdir()
    )


def test_prepare_rereads_corrupt_chunk_file(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("cpa.corpus.chunk_tagging.tag_chunk", lambda *_: 1 / 0)
        cpa.prepare(write_file("a.txt", "some words"), "corpus", tagger="none")
    write_file(next(Path().glob("corpus/unfinished/*.prose")), bytes(11))
    assert read_raw_text(cpa.prepare("a.txt", "corpus", tagger="none")) == "some words \n"


def test_tagger_output_is_independent_of_earlier_input(corpus):
    texts = [demo.TEXT.read_text(), "Don't (e.g. fires), U.S. fires; n't 's fire"]
    expected = Tagger.from_state_dict(corpus.tagger.to_state_dict()).tag(texts)
    corpus.tagger.tag([" ".join(f"w{number}" for number in range(90_000)), *texts[::-1]])
    actual = corpus.tagger.tag(texts)
    assert actual.table() == expected.table() and actual.spans(texts) == expected.spans(texts)


def test_prepare_rebuilds_on_changed_text_or_corrupt_shard():
    cpa.prepare(write_file("a.txt", "old words"), "corpus", tagger="none")
    corpus = cpa.prepare(write_file("a.txt", "new Words here"), "corpus", tagger="none")
    (shard,) = Path("corpus").glob("*.ids")
    shard.write_bytes(b"\xff" * shard.stat().st_size)
    with raises_cpa_error("missing or damaged"):
        corpus.open()
    assert read_raw_text(cpa.prepare("a.txt", "corpus", tagger="none")) == "new Words here \n"


@pytest.mark.parametrize("user_file", ["mine/thesis", "mine/inner/thesis"])
def test_prepare_rejects_unrelated_output_directory(user_file):
    Path(user_file).parent.mkdir(parents=True)
    write_file(user_file, "mine")
    with raises_cpa_error("is not a corpus"):
        cpa.prepare(write_file("a.txt", "words"), "mine", tagger="none")


def test_prepare_accepts_prepared_corpus_as_input(corpus):
    merged_corpus = cpa.prepare([corpus.directory, write_file("a.txt", "She ran.")], "joined")
    assert merged_corpus.word_count == corpus.word_count + 2
    assert read_raw_text(merged_corpus).startswith(read_raw_text(corpus))
    assert (
        merged_corpus.tagger.student_parameters.token_types
        == corpus.tagger.student_parameters.token_types
    )


def test_sketches_return_collocates_and_similar_words(corpus):
    sketches = cpa.Sketches.of(corpus)
    objects = sketches.collocates("fire-v").filter(relation="object")["collocate"]
    assert {"shot-n", "manager-n", "imagination-n"} <= set(objects)
    assert "gun-n" in cpa.Sketches.of(corpus.directory).similar("rifle", 15)["word"]
    assert sketches.compute_similarities(
        ["zzz-n", "zzz-n", "gun-n"], ["zzz-n", "gun-n", "gun-n"]
    ).tolist() == [1, 0, 1]
    with raises_cpa_error("no lemma 'zzz'"):
        sketches.collocates("zzz")


def test_sketches_reject_insufficient_memory(monkeypatch):
    corpus = cpa.prepare(write_file("a.txt", "She fired the gun."), "corpus")
    monkeypatch.setattr("cpa.utils.limits.get_free_memory", lambda: 100)
    with raises_cpa_error("GB of memory"):
        cpa.Sketches.of(corpus)


def test_spacy_tagging_reuses_workers_across_batches(monkeypatch):
    monkeypatch.setattr("cpa.utils.limits.get_core_count", lambda: 2)
    first_pids, second_pids = (
        spacy_tagging.map_in_parallel(
            "", lambda *_: os.getpid(), spacy_model.DEFAULT_SPACY_MODEL, [0] * 40
        )
        for _ in range(2)
    )
    assert os.getpid() not in first_pids and len({*first_pids, *second_pids}) <= 2


@pytest.mark.parametrize("option", [{"tagger": "none"}, {"spacy_model": "en_core_web_lg"}])
def test_train_refuses_tagging_option_for_prepared_corpus(corpus, option):
    with raises_cpa_error("is already prepared, so --"):
        cpa.Vectors.train(corpus, dim=8, **option)


def test_tagger_is_equivalent_only_with_same_spacy_model():
    assert Tagger("first").is_equivalent(Tagger("first"))
    assert not Tagger("first").is_equivalent(Tagger("second"))
