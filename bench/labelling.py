"""Measure how many label errors `audit` finds, and how many labels `label_next` saves."""

import cpa
import numpy as np
import polars as pl
from common import get_or_train_vectors, match_gold_labels, parse_arguments
from cpa.annotation import active_learning
from cpa.model.predictions import Predictions
from cpa.model.training_config import TrainingConfig

INITIAL_LABEL_COUNT, LABELS_PER_ROUND, ROUND_COUNT, SEED_COUNT = 5, 5, 16, 3
args = parse_arguments(__doc__)
word_vectors = cpa.Vectors.load(get_or_train_vectors(args))


def measure_audit_precision(seed, repeat_count):
    """Return precision in the top 5%, with each labelled line repeated `repeat_count` times."""
    lines = cpa.read_concordance(args.data / "framenet" / "train.tsv").table
    rng = np.random.default_rng(seed)
    patterns = dict(lines.group_by("verb").agg(pl.col("pattern").unique().sort()).rows())
    corrupted_indices = rng.choice(len(lines), len(lines) // 20, replace=False)
    labels = lines["pattern"].to_list()
    for row in corrupted_indices.tolist():
        other_patterns = [other for other in patterns[lines["verb"][row]] if other != labels[row]]
        labels[row] = str(rng.choice(other_patterns))
    noisy_lines = lines.with_columns(pattern=pl.Series(labels))
    ranked = cpa.audit(pl.concat([noisy_lines] * repeat_count), vectors=word_vectors).lines
    top_indices = (ranked["row"].head(repeat_count * len(corrupted_indices)).to_numpy() - 1) % len(
        lines
    )
    return np.isin(top_indices, corrupted_indices).mean()


def compute_learning_curve(use_active_learning, seed):
    """Return test accuracy after each round of `LABELS_PER_ROUND` more labels per verb."""
    splits = [
        cpa.read_concordance(args.data / "senseval3" / name) for name in ("train.tsv", "test.tsv")
    ]
    config = TrainingConfig.from_options(splits[0].lexicon, vectors=word_vectors)
    pool, test = (split.locate_nodes(config.tagger)[0] for split in splits)
    ranks = np.random.default_rng(seed).permutation(len(pool)).astype(float)
    is_labelled = np.zeros(len(pool), bool)
    curve = []
    for count in [INITIAL_LABEL_COUNT] + [LABELS_PER_ROUND] * ROUND_COUNT:
        queue = pool.table.with_columns(order=np.where(is_labelled, np.inf, ranks))
        is_next = queue.select(pl.col("order").rank("ordinal").over("verb") <= count)
        is_labelled |= is_next.to_series().to_numpy()
        classifier = config.fit(pool[is_labelled]).classifier
        predicted = Predictions.compute(classifier, test).to_table()["predicted"]
        curve.append(
            (is_labelled.sum(), match_gold_labels(predicted, test.table["pattern"]).mean())
        )
        if use_active_learning:
            pool_predictions = Predictions.compute(classifier, pool[~is_labelled])
            ranks[~is_labelled] = active_learning.rank_for_labelling(
                pool_predictions, pool.duplicate_group_ids[is_labelled]
            )
    return curve


for repeat_count, title in {
    1: "Changed labels in audit's top 5%:",
    2: "With every line doubled:",
}.items():
    print(
        title,
        ", ".join(
            f"{measure_audit_precision(seed, repeat_count):.1%}" for seed in range(SEED_COUNT)
        ),
    )
random_curve, active_curve = (
    np.mean(
        [compute_learning_curve(use_active_learning, seed) for seed in range(SEED_COUNT)], axis=0
    )
    for use_active_learning in (False, True)
)
for labels, accuracy in random_curve[3::4]:
    active_label_count = np.interp(
        accuracy, np.maximum.accumulate(active_curve[:, 1]), active_curve[:, 0], right=np.nan
    )
    print(
        f"{accuracy:.1%} takes {labels:.0f} random labels, or {active_label_count:.0f} suggested: "
        f"{1 - active_label_count / labels:.0%} fewer"
    )
