"""Rebuild the starter, then measure its accuracy on running text and its speed."""

import os
import shutil

import cpa
import polars as pl
from common import list_corpus_files, parse_arguments, prepare_starter_cache, run_cli
from cpa.evaluation.metrics import compute_calibration_error

args = parse_arguments(__doc__, keep={"action": "store_true", "help": "use the starter as it is"})
if not args.get_or_compute:
    shutil.rmtree(args.work / "cache", ignore_errors=True)
    os.environ["CPA_CACHE"] = str(args.work / "cache")
    print(f"cpa starter: {run_cli('starter')}")
prepare_starter_cache(args)
model = cpa.Model.load("starter")
print(model)

concordance = cpa.read_concordance(args.data / "allwords").apply_label_aliases(
    model.classifier.label_aliases
)
lines = concordance.table.with_columns(gold=concordance.lines["label"].str.split("|")).fill_null("")
is_first_sense = lines.select(
    pl.col("gold").list.contains(pl.col("verb").str.replace_all(" ", "_") + ".v.01")
)
print(f"WordNet's first sense: {is_first_sense.mean().item():.1%} of {len(lines)} verbs")

texts = lines.select(pl.concat_str("left", "node", "right", separator=" ")).to_series().to_list()
nodes = lines.with_row_index("text").select(
    pl.col("text").cast(pl.Int64), "gold", phrase="verb", start=pl.col("left").str.len_chars() + 1
)
for fast in (False, True):
    predictions = model.predict(lines.drop("gold"), fast=fast).with_columns(lines["gold"])
    predictions = predictions.with_columns(
        is_correct=pl.col("gold").list.contains(pl.col("predicted")).fill_null(False)
    )
    error = compute_calibration_error(
        *predictions.drop_nulls("predicted")["confidence", "is_correct"].to_numpy().T
    )
    print(
        f"fast={fast}, given the lemma: {predictions['is_correct'].mean():.1%}, error {error:.3f}"
    )

    uppercase_lines = lines.drop("gold").with_columns(
        pl.col("left", "node", "right").str.to_uppercase()
    )
    uppercase_predictions = model.predict(uppercase_lines, fast=fast).with_columns(lines["gold"])
    is_correct = pl.col("gold").list.contains(pl.col("predicted")).fill_null(False)
    print(f"  In capitals: {uppercase_predictions.select(is_correct.mean()).item():.1%}")

    tagged = nodes.join(model.tag(texts, fast=fast), on=["text", "start"], how="left")
    has_verb = pl.col("verb") == pl.col("phrase").str.extract(r"^\S+", 0)
    has_phrase = pl.col("pattern").str.extract(r"^(.*)\.v\.").str.replace_all("_", " ") == pl.col(
        "phrase"
    )
    is_phrasal = pl.col("phrase").str.contains(" ")
    conditions = {
        "the verb": has_verb,
        "and its phrase": has_phrase,
        "of phrasal verbs alone": has_phrase.filter(is_phrasal),
        "and its sense": pl.col("gold").list.contains(pl.col("pattern")),
    }
    tagged_uppercase = model.tag([text.upper() for text in texts], fast=fast)
    tagged_uppercase = nodes.join(tagged_uppercase, on=["text", "start"], how="left")
    for name, condition in conditions.items():
        proportion = condition.fill_null(False).mean()
        print(
            f"  In plain text, {name}: {tagged.select(proportion).item():.1%}, "
            f"and in capitals {tagged_uppercase.select(proportion).item():.1%}"
        )

for speed_options in ([], ["--fast"]):
    # A new sentence each time, since encoded lines are cached.
    runs = [
        run_cli("tag", "--text", f"She fired {os.getpid() + n} men.", *speed_options)
        for n in range(5)
    ]
    print(
        "One sentence from a cold start",
        *speed_options,
        f"{min(run.seconds for run in runs):.2f} s",
    )

baseline_model = args.work / "framenet-by-starter.cpa"
run_cli("fit", args.data / "framenet" / "train.tsv", "--vectors", "starter", "-o", baseline_model)
text_path = list_corpus_files(args.data)[-1]
print("8 million words by --fast:", run_cli("tag", text_path, "--fast"))
print("By a model of 541 verbs with no encoder:", run_cli("tag", text_path, "-m", baseline_model))

table = cpa.read_concordance(args.data / "senseval3" / "train.tsv").table
partly_labelled = table.sample(2000, seed=1, shuffle=True).with_columns(
    pl.when(pl.int_range(pl.len()) < 150).then(pl.col("pattern").str.tail(1)), verb=pl.lit("add")
)
workbook_path, output_path = args.work / "partly.xlsx", args.work / "done.xlsx"
for path in (workbook_path, output_path):
    path.unlink(missing_ok=True)
cpa.write_table(partly_labelled, workbook_path)
encoder_cache = args.work / "cache" / "encoded-lines-2.sqlite"
cache_backup = encoder_cache.replace(encoder_cache.with_suffix(".aside"))
for title, option in {
    "A workbook of 2,000 lines, by --vectors": "--vectors",
    "By --encoder": "--encoder",
    "A second round": "--encoder",
}.items():
    print(f"{title}:", run_cli("tag", workbook_path, option, "starter", "-o", output_path))
cache_backup.replace(encoder_cache)
