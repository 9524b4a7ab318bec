"""Score `--encoder starter` with all labels, with few labels, and with one pattern held out.

Its discriminant projection is refitted without the test verbs.
"""

import os
import shutil

import cpa
import numpy as np
import polars as pl
from common import (
    DATASET_NAMES,
    match_gold_labels,
    parse_arguments,
    prepare_starter_cache,
    print_scores,
)
from cpa.annotation import active_learning
from cpa.data.dataset import LineDataset
from cpa.features.encoder import node_encoder
from cpa.model.predictions import Predictions
from cpa.model.training_config import TrainingConfig
from cpa.starter import semcor, sense_lines
from sklearn.metrics import roc_auc_score

INITIAL_LABEL_COUNT, LABELS_PER_ROUND, MAX_LABEL_COUNT = 10, 5, 40
args = parse_arguments(__doc__)
cache_directory = prepare_starter_cache(args)
splits = {
    name: [cpa.read_concordance(args.data / name / f"{split}.tsv") for split in ("train", "test")]
    for name in DATASET_NAMES
}


def refit_projection_without_test_verbs():
    test_verbs = pl.concat(test.lines["verb"] for _, test in splits.values()).str.extract(
        r"^\S+", 0
    )
    sources = cache_directory / "starter" / "sources"
    _, table = sense_lines.read_training_data(
        sources, semcor.read_lines(sources / "semcor"), cpa.Vectors.load("starter").tagger
    )
    other_verb_lines = table.filter(
        pl.col("source") != "gloss", ~pl.col("verb").is_in(test_verbs.implode())
    )
    dataset = LineDataset.from_table(other_verb_lines, cpa.Vectors.load("starter").tagger)
    encoder = node_encoder.Encoder.load_starter().fit_projection(dataset)
    cache_copy = args.work / "cache-without-tested-verbs"
    shutil.rmtree(cache_copy, ignore_errors=True)
    (cache_copy / "starter").mkdir(parents=True)
    for path in [
        *set(cache_directory.iterdir()) - {cache_directory / "starter"},
        cache_directory / "starter" / "vectors.cpa",
    ]:
        (cache_copy / path.relative_to(cache_directory)).symlink_to(path.resolve())
    os.environ["CPA_CACHE"] = str(cache_copy)
    node_encoder.ENCODER_FORMAT.save(
        node_encoder.ENCODER_FORMAT.starter_path, encoder.to_state_dict()
    )


def print_learning_curve(config, pool, test):
    ranks = active_learning.rank_without_labels(
        pool, config.fit(pool).classifier.feature_extractor
    ).astype(float)
    is_labelled = np.zeros(len(pool), bool)
    for total in range(INITIAL_LABEL_COUNT, MAX_LABEL_COUNT + 1, LABELS_PER_ROUND):
        queue = pool.table.with_columns(order=np.where(is_labelled, np.inf, ranks))
        count = INITIAL_LABEL_COUNT if total == INITIAL_LABEL_COUNT else LABELS_PER_ROUND
        is_next = queue.select(pl.col("order").rank("ordinal").over("verb") <= count)
        is_labelled |= is_next.to_series().to_numpy()
        classifier = config.fit(pool[is_labelled]).classifier
        predicted = Predictions.compute(classifier, test).to_table()["predicted"]
        print(
            f"  {total} labels a verb: "
            f"{match_gold_labels(predicted, test.table['pattern']).mean():.1%}"
        )
        pool_predictions = Predictions.compute(classifier, pool[~is_labelled])
        ranks[~is_labelled] = active_learning.rank_for_labelling(
            pool_predictions, pool.duplicate_group_ids[is_labelled]
        )


def print_novelty(config, pool, test):
    """Print the mean AUROC, holding out each tested pattern except `unassignable` in turn."""
    auroc_scores = []
    for verb, pattern in test.table.select("verb", test.patterns).unique().rows():
        has_pattern = pl.col("pattern").str.split("|").list.contains(pattern)
        training_lines, test_lines = (
            pool.filter((pl.col("verb") == verb) & ~has_pattern),
            test.filter(pl.col("verb") == verb),
        )
        is_held_out = test_lines.table.select(has_pattern).to_series()
        if pattern != "unassignable" and len(training_lines) and not is_held_out.all():
            auroc_scores.append(
                roc_auc_score(
                    is_held_out,
                    Predictions.compute(config.fit(training_lines).classifier, test_lines).novelty,
                )
            )
    print(f"  AUROC of novelty: {np.mean(auroc_scores):.3f}, over {len(auroc_scores)} patterns")


refit_projection_without_test_verbs()
for option in ("encoder", "vectors"):
    print(f"--{option} starter")
    train, test = splits["senseval3"]
    config = TrainingConfig.from_options(train.lexicon, **{option: "starter"})
    pool, test_lines = (split.locate_nodes(config.tagger)[0] for split in (train, test))
    print_learning_curve(config, pool, test_lines)
    print_novelty(config, pool, test_lines)
    for name, (train, test) in splits.items():
        result = cpa.evaluate(train, test=test, methods="blend", **{option: "starter"})
        print_scores(name, result.summary)
