"""Compare reported accuracy and confidence with actual values, with and without duplicates."""

from functools import partial

import cpa
import numpy as np
import polars as pl
from common import DATASET_NAMES, get_or_train_vectors, match_gold_labels, parse_arguments

VERB_COUNT, SEED_COUNT = 10, 3
args = parse_arguments(__doc__, method={"default": "blend"})
word_vectors = cpa.Vectors.load(get_or_train_vectors(args)).to_float16()
options = {"method": args.classifier} | (
    {"vectors": word_vectors} if args.classifier in ("blend", "prototype") else {}
)


def read_split(name, split):
    return cpa.read_concordance(args.data / name / f"{split}.tsv").table


def run_autolabel(lines, labelled_count):
    """Run `cpa.finish` with only the first `labelled_count` labels visible."""
    visible_labels = pl.when(pl.int_range(pl.len()) < labelled_count).then("pattern")
    return cpa.finish(lines.with_columns(visible_labels), **options)


def select_random(labelled_count, lines, seed):
    return lines.sample(fraction=1, shuffle=True, seed=seed), labelled_count


def select_by_right_context(labelled_count, lines, seed):
    return lines.sort(pl.col("right").fill_null("").str.to_lowercase()), labelled_count


def select_by_active_learning(labelled_count, lines, seed):
    """Select 10 lines at random, then 10 per round by `label_next`."""
    lines, _ = select_random(0, lines, seed)
    for current_count in range(10, labelled_count, 10):
        lines = lines.sort(
            run_autolabel(lines, current_count).table["label_next"], maintain_order=True
        )
    return lines, labelled_count


def make_near_duplicates(lines):
    """Return the lines with the first word of each removed."""
    return lines.with_columns(pl.col("left").str.replace(r"^\S+ ", ""))


def select_with_near_duplicates(labelled_count, lines, seed):
    lines, _ = select_random(0, lines, seed)
    return pl.concat([make_near_duplicates(lines.head(labelled_count)), lines]), 2 * labelled_count


SELECTION_STRATEGIES = {
    "20 at random": (partial(select_random, 20), SEED_COUNT),
    "100 at random": (partial(select_random, 100), SEED_COUNT),
    "The top 40 by right context": (partial(select_by_right_context, 40), 1),
    "The top 100 by right context": (partial(select_by_right_context, 100), 1),
    "40 by `label_next`": (partial(select_by_active_learning, 40), SEED_COUNT),
    "50, each with a near copy": (partial(select_with_near_duplicates, 50), SEED_COUNT),
}


def compare_estimates(lines, labelled_count):
    result = run_autolabel(lines, labelled_count)
    actual = match_gold_labels(
        result.table["predicted"][labelled_count:], lines["pattern"][labelled_count:]
    ).mean()
    majority_label = result.model.patterns["pattern"][0]
    baseline = match_gold_labels(
        [majority_label] * (len(lines) - labelled_count), lines["pattern"][labelled_count:]
    ).mean()
    return result.accuracy, actual, result.baseline, baseline


def print_estimates(title, lines):
    verbs = lines["verb"].value_counts().sort("count", "verb", descending=True)["verb"][:VERB_COUNT]
    print(f"| {title} | Reported | Real | Mean error for a verb | Baseline: reported | Real |")
    for strategy, (select_lines, seed_count) in SELECTION_STRATEGIES.items():
        runs = [
            select_lines(lines.filter(verb=verb), seed)
            for verb in verbs
            for seed in range(seed_count)
        ]
        percentages = 100 * np.array([compare_estimates(*run) for run in runs], float)
        reported, actual, *baselines = percentages[~np.isnan(percentages[:, 0])].T
        statistics = (reported, actual, np.abs(reported - actual), *baselines)
        print(f"| {strategy} |", *(f"{values.mean():.1f} |" for values in statistics))


print_estimates("Training lines", read_split("senseval3", "train"))
print_estimates(
    "All lines", pl.concat([read_split("senseval3", "train"), read_split("senseval3", "test")])
)
if args.classifier == "blend":
    for name in DATASET_NAMES:
        train = read_split(name, "train")
        for duplicate_mode, duplicates in {
            "none": train[:0],
            "exact": train,
            "near": make_near_duplicates(train),
        }.items():
            result = cpa.evaluate(
                pl.concat([train, duplicates]),
                test=read_split(name, "test"),
                methods="blend",
                vectors=word_vectors,
            )
            micro, error = result.summary.select("micro", "calibration_error").row(0)
            print(
                f"{name}, copies: {duplicate_mode}: micro {micro:.1%}, "
                f"calibration error {error:.3f}"
            )
