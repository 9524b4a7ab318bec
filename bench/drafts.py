"""Score drafts of unlabelled lines against their gold labels, and time drafting."""

import re
import shutil
from dataclasses import replace

import cpa
import numpy as np
import polars as pl
from common import parse_arguments, prepare_starter_cache, run_cli, time_call
from cpa.drafting import batch
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

SAMPLED_VERB_COUNT = 12
args = parse_arguments(
    __doc__, training={"action": "store_true", "help": "only senseval3's training lines"}
)
cache_directory = prepare_starter_cache(args)


def compute_b_cubed(gold, predicted):
    table = pl.DataFrame({"gold": gold, "predicted": predicted})
    overlap_count = pl.len().over("gold", "predicted")
    mean_overlap = table.select(
        (overlap_count / pl.len().over(column)).mean().alias(column) for column in table.columns
    )
    recall, precision = mean_overlap.row(0)
    return 2 * precision * recall / (precision + recall)


def print_clustering_scores(name, sources, select_verbs=lambda verbs: verbs, **options):
    """Score the draft model's predictions. A verb's u lines are one cluster, as are its x lines."""
    dataset, _ = cpa.read_concordance(sources, **options).locate_nodes(
        cpa.Vectors.load("starter").tagger
    )
    table = dataset.table.select("verb", "left", "node", "right", gold=dataset.patterns).drop_nulls(
        "gold"
    )
    table = table.filter(
        pl.col("verb").is_in(select_verbs(table["verb"].unique().sort().to_list()))
    )
    model = cpa.draft(table.drop("gold"))
    table = table.with_columns(model.predict(table.drop("gold"))["predicted"].fill_null("u"))
    print(f"{name}: {table['verb'].n_unique()} verbs, {len(table):,} lines")
    for title, strip_regex in {
        "one cluster": ".*",
        "senses": r"(?<=\d)[a-z]$",
        "patterns": "$^",
    }.items():
        scores = []
        for _, verb_lines in table.group_by("verb"):
            gold, predicted = (
                verb_lines["gold"].to_list(),
                [re.sub(strip_regex, "", label) for label in verb_lines["predicted"]],
            )
            metrics = (compute_b_cubed, adjusted_rand_score, adjusted_mutual_info_score)
            scores.append(
                [*(100 * metric(gold, predicted) for metric in metrics), len(set(predicted))]
            )
        print(
            "  {}: {:.1f} / {:.1f} / {:.1f}, {:.1f} a verb".format(title, *np.mean(scores, axis=0))
        )


def get_train_test_paths(name):
    return [args.data / name / f"{part}.tsv" for part in ("train", "test")]


def print_times():

    corpus = cpa.prepare(args.data / "corpus", args.work / "corpus")
    tenfold_directory = args.work / "tenfold"
    shutil.rmtree(tenfold_directory, ignore_errors=True)
    shutil.copytree(corpus.directory, tenfold_directory)
    shard_names = [f"{name}-{copy}" for copy in range(10) for name in corpus.shard_names]
    for name in shard_names:
        shutil.copy(
            corpus.directory / f"{name.partition('-')[0]}.ids", tenfold_directory / f"{name}.ids"
        )
    replace(
        corpus,
        directory=tenfold_directory,
        shard_names=shard_names,
        metadata_names=corpus.metadata_names * 10,
    ).save_index()
    for directory in (corpus.directory, tenfold_directory):
        for verb in ("scratch", "take"):
            arguments = (
                "concordance",
                verb,
                "--corpus",
                directory,
                "--sample",
                250,
                "-o",
                args.work / "a.csv",
            )
            seconds = min(run_cli(*arguments).seconds for _ in range(3))
            print(f"250 lines of {verb} from {directory.name}: {seconds:.2f} s")
    shutil.rmtree(tenfold_directory)

    encoder_cache = cache_directory / "encoded-lines-2.sqlite"
    cache_backup = encoder_cache.replace(encoder_cache.with_suffix(".aside"))
    for verb in ("launch", "tremble"):
        arguments = (
            "draft",
            "--corpus",
            corpus.directory,
            "--verb",
            verb,
            "-o",
            args.work / "draft.cpa",
        )
        print(f"A draft of {verb}: {run_cli(*arguments)}")
    verbs = batch.find_frequent_verbs(corpus, cpa.Model.load("starter"))
    sample = np.random.default_rng(1).choice(verbs, SAMPLED_VERB_COUNT, replace=False).tolist()
    job = batch.VerbDraftJob(corpus.directory, 250, 1, 10, None)
    seconds, _ = time_call(lambda: list(map(job, sample)))
    hours = seconds / len(sample) * len(verbs) / 3600
    print(f"{len(sample)} verbs: {seconds:.0f} s. All {len(verbs):,}: {hours:.1f} hours")
    cache_backup.replace(encoder_cache)


if args.training:
    print_clustering_scores("senseval3", args.data / "senseval3" / "train.tsv")
else:
    print_times()
    print_clustering_scores("senseval3", get_train_test_paths("senseval3"))
    print_clustering_scores("pdev/lines.tsv", args.data / "pdev" / "lines.tsv")
    print_clustering_scores(
        "pdev/abandon.txt", args.data / "pdev" / "abandon.txt", columns={"node": 3}
    )
    print_clustering_scores(
        "break.csv",
        args.data / "annotated" / "break.csv",
        columns={"pattern": "meaning"},
        verb="break",
    )
    print_clustering_scores(
        "framenet, every third verb", get_train_test_paths("framenet"), lambda verbs: verbs[::3]
    )
