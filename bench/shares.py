"""Compare corrected prevalence estimates with raw prediction counts, and measure interval coverage.

A model is fitted to each training file. Its test lines, repeated 30 times, simulate the corpus:
once unchanged, and once resampled with label shift.
"""

import cpa
import numpy as np
import polars as pl
from common import DATASET_NAMES, get_or_train_vectors, parse_arguments
from cpa.model.corpus_shares import estimate_verb_shares

args = parse_arguments(
    __doc__, training={"action": "store_true", "help": "split the training files"}
)
word_vectors = cpa.Vectors.load(get_or_train_vectors(args))
rng = np.random.default_rng(1)


def print_prevalence_errors(model, predictions, is_shifted):
    raw_errors, corrected_errors, is_covered, widths = [], [], [], []
    for (verb,), verb_lines in predictions.group_by("verb", maintain_order=True):
        if len(verb_lines) < 30:
            continue
        if is_shifted:
            class_indices = verb_lines["pattern"].rank("dense").to_numpy() - 1
            weights = np.exp(rng.normal(size=class_indices.max() + 1))[class_indices]
            verb_lines = verb_lines[
                rng.choice(len(verb_lines), len(verb_lines), p=weights / weights.sum())
            ]
        estimates = estimate_verb_shares(
            pl.concat([verb_lines["predicted"]] * 30),
            model.entries.confusions.filter(verb=verb),
            verb,
        )
        true_proportions, raw_proportions = (
            np.array([(verb_lines[column] == pattern).mean() for pattern in estimates["pattern"]])
            for column in ("pattern", "predicted")
        )
        raw_errors.append(np.abs(raw_proportions - true_proportions).sum() / 2)
        corrected_errors.append(
            np.abs(estimates["corpus_share"].to_numpy() - true_proportions).sum() / 2
        )
        low, high = estimates["corpus_low", "corpus_high"].to_numpy().T
        is_covered += list((low <= true_proportions) & (true_proportions <= high))
        widths += list(high - low)
    print(
        f"  {'other shares' if is_shifted else 'as they are'}: {len(raw_errors)} verbs, misplaced "
        f"{np.mean(raw_errors):.1%} raw, {np.mean(corrected_errors):.1%} corrected; "
        f"{np.mean(is_covered):.0%} of "
        f"intervals hold the truth, {100 * np.mean(widths):.0f} points wide"
    )


for name in DATASET_NAMES:
    train, test = (
        cpa.read_concordance(args.data / name / f"{split}.tsv").table.with_columns(
            pl.col("pattern").str.split("|").list.first()
        )
        for split in ("train", "test")
    )
    if args.training:
        train = train.sample(fraction=1, shuffle=True, seed=1)
        train, test = train[::2], train[1::2]
    for label_count in (40, len(train)):
        training_subset = train.filter(
            pl.int_range(pl.len()).shuffle(seed=1).over("verb") < label_count
        )
        model = cpa.Model.fit(training_subset, vectors=word_vectors)
        predictions = model.predict(test).drop_nulls("predicted")
        print(f"{name}, {'all' if label_count == len(train) else label_count} labels a verb")
        for is_shifted in (False, True):
            print_prevalence_errors(model, predictions, is_shifted)
