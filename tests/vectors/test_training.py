import math
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cpa import Vectors
from cpa.utils import limits
from cpa.vectors import training
from support import (
    CLI_COMMAND,
    make_two_topic_text,
    raises_cpa_error,
    run_cli_ok,
    wait_until,
    write_file,
)


def train_vectors(text, output=None, **settings):
    return Vectors.train(
        write_file("a.txt", text),
        output,
        **{"tagger": "none", "dim": 16, "epochs": 3, "sample": 0} | settings,
    )


@pytest.mark.parametrize(
    "settings",
    [{"arch": "sg", "dim": 7}, {"arch": "sg-bf", "window": 9, "negative": 13}, {"threads": 16}],
)
def test_train_clusters_words_by_topic(settings):
    assert all(
        word[0] == "a"
        for word in train_vectors(make_two_topic_text(100_000), **settings).similar("a3", 19)[
            "word"
        ]
    )


def test_train_updates_last_word_of_single_line_corpus():
    text = make_two_topic_text(30_000).replace("\n", " ") + "a1 last a2 " * 200
    assert np.linalg.norm(train_vectors(text)["last"]) > 3 * np.linalg.norm(
        train_vectors(text, rate=1e-9)["last"]
    )


def test_train_windows_stop_at_paragraph_boundaries():
    text = make_two_topic_text(2000) + "alone\n" * 500
    assert (
        train_vectors(text, threads=1)["alone"]
        == train_vectors(text, threads=1, rate=1e-9)["alone"]
    ).all()


def test_train_loss_is_mean_per_pair_for_any_thread_count():
    one_thread_loss, two_thread_loss = (
        train_vectors(make_two_topic_text(200_000), threads=threads).training_summary.loss
        for threads in (1, 2)
    )
    assert one_thread_loss == pytest.approx(two_thread_loss, rel=0.03)
    # Untrained, a pair and each of its negatives cost ln 2. One negative in 40 is the word itself.
    assert train_vectors(
        make_two_topic_text(50_000), rate=1e-9
    ).training_summary.loss == pytest.approx((1 + 5 * 39 / 40) * math.log(2), rel=0.01)


def test_train_single_thread_is_deterministic_across_processes():
    write_file("a.txt", make_two_topic_text(20_000))
    for name, seed in [("first", 1), ("second", 1), ("other", 2)]:
        run_cli_ok(
            "train",
            "a.txt",
            "-o",
            name,
            "--tagger",
            "none",
            "--threads",
            1,
            "--dim",
            16,
            "--seed",
            seed,
        )
    assert Path("first").read_bytes() == Path("second").read_bytes()
    assert not np.array_equal(Vectors.load("first").matrix, Vectors.load("other").matrix)


def test_train_batches_both_short_lines_and_one_long_line(monkeypatch):
    monkeypatch.setattr(training, "_SLICE_SECONDS", 0)
    for text in ("a b\n" * 50_000, "a b " * 50_000):
        clock_calls = []
        monkeypatch.setattr(
            training.time,
            "perf_counter",
            lambda clock_calls=clock_calls: clock_calls.append(1) or len(clock_calls),
        )
        train_vectors(text, epochs=1, threads=1)
        assert len(clock_calls) > 150


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (make_two_topic_text(20_000), {"rate": 50}, "diverged at --rate 50"),
        ("two words", {}, "has 2 words.*--window"),
        ("".join(f"w{number}\n" for number in range(200)), {}, "No two words fell in one window"),
        (make_two_topic_text(200), {"dim": 7}, "--dim must be even"),
        (make_two_topic_text(200), {"window": 0}, "--window must be from 1"),
        (make_two_topic_text(200), {"arch": "cbow"}, "--arch must be one of"),
    ],
    ids=range(6),
)
def test_train_writes_nothing_on_invalid_input(text, settings, message):
    with raises_cpa_error(message):
        train_vectors(text, "out", **settings)
    assert not Path("out").exists()


def test_train_rejects_insufficient_memory_before_reading(monkeypatch):
    monkeypatch.setattr(limits, "get_free_memory", lambda: 1000)
    with raises_cpa_error("Lower --max-vocab or --dim"):
        train_vectors(b"\xff" * 1000, "out")


def test_default_epochs_increases_for_smaller_corpora():
    assert [training.compute_default_epochs(word_count) for word_count in (2e9, 8e7, 1e3)] == [
        1,
        5,
        50,
    ]


@pytest.mark.parametrize("is_damaged", [False, True])
def test_train_resume_matches_uninterrupted_run(monkeypatch, caplog, is_damaged):
    uninterrupted = train_vectors(make_two_topic_text(20_000), threads=1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "CHECKPOINT_SECONDS", 0)
        patch.setattr(Vectors, "save", lambda *_: signal.raise_signal(signal.SIGINT))
        train_vectors(make_two_topic_text(20_000), "out", threads=1)
    if is_damaged:
        checkpoint = Path("out.unfinished/training/checkpoint")
        checkpoint.write_bytes(b"x" + checkpoint.read_bytes()[1:])
    with caplog.at_level("INFO"):
        assert np.array_equal(
            train_vectors(make_two_topic_text(20_000), "out", threads=1).matrix,
            uninterrupted.matrix,
        )
    assert ("starts afresh" if is_damaged else "Resuming from a checkpoint") in caplog.text
    assert sorted(path.name for path in Path().iterdir()) == ["a.txt", "out"]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_train_exits_on_sigint():
    arguments = [
        "train",
        write_file("a.txt", make_two_topic_text(200_000)),
        "-o",
        "out",
        "--tagger",
        "none",
        "--epochs",
        "100000",
    ]
    with (
        Path("log").open("w") as log,
        subprocess.Popen(
            [*CLI_COMMAND, *arguments],
            stderr=log,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
    ):
        wait_until(lambda: "Training" in Path("log").read_text())
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=30) == 130
    assert "Traceback" not in Path("log").read_text()
    assert not Path("out").exists()


def test_train_single_thread_output_is_independent_of_timing(monkeypatch):
    for name, seconds in [("slow", 0), ("fast", 9)]:
        monkeypatch.setattr(training, "_SLICE_SECONDS", seconds)
        train_vectors(make_two_topic_text(50_000), name, threads=1)
    assert Path("slow").read_bytes() == Path("fast").read_bytes()
