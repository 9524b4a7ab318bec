"""No command discards verbs, sources or finished work unless it is given `--force`."""

import shutil
import signal
from pathlib import Path

import cpa
import pytest
from cpa import demo
from cpa.drafting import batch
from cpa.vectors import training
from support import make_two_topic_text, raises_cpa_error, run_cli_error, run_cli_ok, write_file


def test_fit_refuses_to_lose_verbs_unless_forced():
    arguments = ["fit", demo.LINES, "--method", "frequent", "-o", "dictionary.cpa"]
    for verb in ("fire", None, None):
        cpa.Model.fit(demo.LINES, method="frequent", verb=verb).save("dictionary.cpa")
    before = Path("dictionary.cpa").read_bytes()
    assert "lacks: launch, plant, run" in run_cli_error(*arguments, "--verb", "fire")
    assert Path("dictionary.cpa").read_bytes() == before
    run_cli_ok(*arguments, "--verb", "fire", "--force")
    assert cpa.Model.load("dictionary.cpa").verbs == ["fire"]


def test_draft_refuses_to_lose_verbs_unless_forced(starter, model, corpus):
    model.save("dictionary.cpa")
    with raises_cpa_error("lacks: launch, plant, run"):
        cpa.draft(corpus=corpus, verbs="fire", output="dictionary.cpa")
    cpa.draft(corpus=corpus, verbs="fire", output="dictionary.cpa", force=True)
    assert cpa.Model.load("dictionary.cpa").verbs == ["fire"]


def prepare_corpus(paths, **options):
    cpa.prepare(paths, "output", tagger="none", **options)


def train_vectors(paths, **options):
    cpa.Vectors.train(paths, "output", tagger="none", dim=8, epochs=1, **options)


@pytest.mark.parametrize("build", [prepare_corpus, train_vectors])
def test_output_keeps_its_sources_unless_forced(build):
    write_file("first.txt", make_two_topic_text(2000))
    write_file("more.txt", make_two_topic_text(4000))
    build(["first.txt"])
    build(["first.txt"])
    with raises_cpa_error(r"text that this run lacks: first\.txt.*--force"):
        build(["more.txt"])
    build(["first.txt", "more.txt"])

    write_file("first.txt", make_two_topic_text(1000))
    Path("more.txt").rename("moved.txt")
    build(["first.txt", "moved.txt"])
    build(["moved.txt"], force=True)


def test_train_keeps_checkpoint_of_other_settings_unless_forced(monkeypatch):
    text = write_file("a.txt", make_two_topic_text(20_000))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "CHECKPOINT_SECONDS", 0)
        patch.setattr(cpa.Vectors, "save", lambda *_: signal.raise_signal(signal.SIGINT))
        train_vectors(text, window=3)
    with raises_cpa_error(r"--window \(3 then, 4 now\)"):
        train_vectors(text, window=4)
    train_vectors(text, window=4, force=True)


def test_dictionary_resumes_from_moved_corpus_and_refuses_other_sample(
    starter, corpus, monkeypatch
):
    drafted_verbs, draft_verb = [], batch.VerbDraftJob.__call__

    def interrupt_second_verb(job, verb):
        drafted_verbs.append(verb)
        if len(drafted_verbs) == 2:
            raise KeyboardInterrupt
        return draft_verb(job, verb)

    monkeypatch.setattr(batch, "find_frequent_verbs", lambda *_: ["fire", "plant"])
    monkeypatch.setattr(batch.VerbDraftJob, "__call__", interrupt_second_verb)
    with pytest.raises(KeyboardInterrupt):
        cpa.draft(corpus=corpus, output="dictionary.cpa", sample=30)
    moved = shutil.copytree(corpus.directory, "moved", copy_function=shutil.copy)
    with raises_cpa_error(r"--sample \(30 then, 250 now\)"):
        cpa.draft(corpus=moved, output="dictionary.cpa")
    assert cpa.draft(corpus=moved, output="dictionary.cpa", sample=30).verbs == ["fire", "plant"]
    assert drafted_verbs == ["fire", "plant", "plant"]
