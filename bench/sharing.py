"""Simulate how many cache lines of the shared matrices training writes per word.

In each round, every thread processes one batch of the real corpus, with the default settings and
enough epochs for two billion words. A locally cached row is written once per flush, and any other
row once per update. A write is contended if another thread writes the same row in the same round,
which moves its cache lines between cores.
"""

import cpa
import numpy as np
from common import get_or_train_vectors, parse_arguments
from cpa import _core
from cpa.vectors.training import Settings

BATCH_TOKENS, CACHE_LINES_PER_ROW, VOCABULARY_SIZE, SUBSAMPLING_THRESHOLD, ROUND_COUNT = (
    8192,
    10,
    200_000,
    1e-3,
    40,
)
args = parse_arguments(__doc__)
get_or_train_vectors(args)
corpus = cpa.Corpus.load(args.work / "corpus")
shards = corpus.open()
_, counts, rows = shards.vocabulary(VOCABULARY_SIZE)
settings = Settings(
    "sg-bf",
    300,
    4,
    5,
    0.025,
    round(2e9 / corpus.word_count),
    SUBSAMPLING_THRESHOLD,
    VOCABULARY_SIZE,
    1,
)
tokens = np.concatenate([np.fromfile(path, "<u4") for path in corpus.get_shard_paths()])
ratio = SUBSAMPLING_THRESHOLD * counts.sum() / counts
keep_probability = ratio**0.5 + ratio
negative_cdf = np.cumsum(counts**0.75) / np.sum(counts**0.75)
rng = np.random.default_rng(1)


def sample_row_update_counts():
    """Return the update counts of the input rows, then the output rows, for one random batch."""
    start = rng.integers(len(tokens) - BATCH_TOKENS)
    words = rows[tokens[start : start + BATCH_TOKENS]]
    words = words[words < len(counts)]
    kept = words[rng.random(len(words)) < keep_probability[words]]
    negative_samples = np.searchsorted(negative_cdf, rng.random(len(kept)))
    return np.bincount(
        np.concatenate([kept, VOCABULARY_SIZE + kept, VOCABULARY_SIZE + negative_samples]),
        minlength=2 * VOCABULARY_SIZE,
    )


def simulate_writes_per_word(thread_count, cached_row_count=0, flush_threshold=1):
    is_cached = np.arange(2 * VOCABULARY_SIZE) % VOCABULARY_SIZE < cached_row_count
    pending_updates = (
        rng.integers(flush_threshold, size=(thread_count, 2 * VOCABULARY_SIZE), dtype=np.int32)
        * is_cached
    )
    written = contended = 0
    for _ in range(ROUND_COUNT):
        writes, writers = np.zeros((2, 2 * VOCABULARY_SIZE), int)
        for thread_pending in pending_updates:
            update_counts = sample_row_update_counts()
            thread_pending += update_counts * is_cached
            needs_flush = thread_pending >= flush_threshold
            thread_pending[needs_flush] = 0
            thread_writes = np.where(is_cached, needs_flush, update_counts)
            writes += thread_writes
            writers += thread_writes > 0
        written += writes.sum()
        contended += writes[writers > 1].sum()
    words = ROUND_COUNT * thread_count * BATCH_TOKENS * corpus.word_count / len(tokens)
    return "{:.1f} / {:.1f}".format(
        *(CACHE_LINES_PER_ROW * write_count / words for write_count in (written, contended))
    )


print("| Threads | Written / contested | With no copies |")
for thread_count in (2, 16, 64):
    cache_policy = _core.Trainer(shards, rows, counts, settings, thread_count).sharing()
    print(
        f"| {thread_count} | {simulate_writes_per_word(thread_count, *cache_policy)} | "
        f"{simulate_writes_per_word(thread_count)} |"
    )
