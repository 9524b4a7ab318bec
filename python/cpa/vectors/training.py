"""Runs the Rust trainer in time slices, to report progress, checkpoint and handle Ctrl-C."""

import math
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cpa import _core
from cpa._core import CpaError
from cpa.corpus.corpus import Corpus
from cpa.utils.arrays import Float32Array
from cpa.utils.files import atomic_write, compute_fingerprint
from cpa.utils.progress import log, track_progress
from cpa.vectors.settings import Settings, TrainingSummary

_MIN_CORPUS_WORDS = 100
CHECKPOINT_SECONDS = 30.0
_SLICE_SECONDS = 0.4
_CHECKPOINT_VERSION = 2


class TrainingResult(NamedTuple):
    words: str
    """The vocabulary, most frequent first, each word followed by a line feed."""
    matrix: Float32Array
    summary: TrainingSummary


def compute_default_epochs(word_count: int) -> int:
    """Return the epoch count: 1 for the paper's 2 billion words, 5 for 80 million, at most 50."""
    return min(50, max(1, round(math.sqrt(2e9 / word_count))))


def train_vectors(
    corpus: Corpus, settings: Settings, thread_count: int, checkpoint_path: Path | None
) -> TrainingResult:
    """Train skip-gram vectors on `corpus`, resuming from and saving to `checkpoint_path` if set."""
    with track_progress("Counting words"):
        shards = corpus.open()
        words, word_counts, rows = shards.vocabulary(settings.max_vocab)
    if corpus.word_count < _MIN_CORPUS_WORDS or len(word_counts) < 2:
        raise CpaError(
            f"The corpus has {corpus.word_count:,} words, {len(word_counts):,} of them "
            f"distinct: too few to "
            f"fill a --window. Training needs at least {_MIN_CORPUS_WORDS}, and good "
            f"vectors millions."
        )
    settings.check_memory(len(word_counts))
    epochs = settings.epochs or compute_default_epochs(corpus.word_count)
    settings = replace(settings, epochs=epochs)
    log.info(
        f"Training {settings.arch} on {corpus.word_count:,} words, {len(word_counts):,} "
        f"in the vocabulary: "
        f"{epochs} epoch{'s' * (epochs > 1)}, {thread_count} thread{'s' * (thread_count > 1)}, "
        f"{_core.simd_level()}."
    )
    run_hash = int(compute_fingerprint(_CHECKPOINT_VERSION, corpus.shard_names, settings), 16)
    trainer = _core.Trainer(shards, rows, word_counts, settings, thread_count)
    if checkpoint_path and checkpoint_path.exists():
        if trainer.restore(checkpoint_path, run_hash):
            log.info(f"Resuming from a checkpoint at {trainer.progress():.0%}.")
        else:
            log.warning("The checkpoint is damaged, so training starts afresh.")
            del trainer
            trainer = _core.Trainer(shards, rows, word_counts, settings, thread_count)

    total_words, initial_progress = corpus.word_count * epochs, trainer.progress()
    progress, loss, start_time = initial_progress, math.nan, time.perf_counter()
    next_checkpoint_time = start_time + CHECKPOINT_SECONDS
    with track_progress("Training", 1 - initial_progress) as advance:
        while progress < 1:
            slice_loss, pair_count = trainer.run(_SLICE_SECONDS)
            if pair_count:
                loss = slice_loss / pair_count
                # The initial loss is ln 2 for the pair and for each negative sample.
                if not loss < 2 * math.log(2) * (settings.negative + 1):
                    raise CpaError(
                        f"Training diverged at --rate {settings.rate}. "
                        f"Try {min(settings.rate / 4, 0.025):g}."
                    )
            previous_progress, progress, now = progress, trainer.progress(), time.perf_counter()
            words_per_second = (progress - initial_progress) * total_words / (now - start_time)
            advance(
                progress - previous_progress,
                f"{words_per_second / 1e6:.2f}M words/s, loss {loss:.3f}",
            )
            if checkpoint_path and now >= next_checkpoint_time and progress < 1:
                with atomic_write(checkpoint_path) as temporary_path:
                    trainer.save(temporary_path, run_hash)
                # Spend at most about 2% of the time on checkpoints.
                next_checkpoint_time = time.perf_counter() + max(
                    CHECKPOINT_SECONDS, 50 * (time.perf_counter() - now)
                )
    if math.isnan(loss):
        raise CpaError(
            "No two words fell in one window. Give a paragraph a line, not a word a line, "
            "or try --sample 0."
        )
    matrix = trainer.take_vectors().reshape(len(word_counts), settings.dim)
    log.info(f"Trained at {words_per_second / 1e6:.2f}M words/s, to a loss of {loss:.3f} a pair.")
    return TrainingResult(words, matrix, TrainingSummary(settings, corpus.word_count, loss))
