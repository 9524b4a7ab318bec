"""One verb with 50,000 different lines, and the iterative solver against the exact one.

The verb is a pseudo-word: twenty real verbs under one name, each of them a pattern.
"""

import re
from itertools import islice

import cpa
import polars as pl
from common import (
    get_or_train_vectors,
    iter_paragraphs,
    list_corpus_files,
    parse_arguments,
    run_cli,
)
from cpa.ml import ridge

FORMS = (
    "built|created|produced|developed|formed|founded|established|designed|opened|released|"
    "published|wrote|described|reported|showed|received|won|joined|entered|reached"
)
TRAIN_SIZE, EXACT_SOLVER_SIZE, TEST_SIZE = 50_000, 12_000, 20_000
args = parse_arguments(__doc__)
vectors_path = get_or_train_vectors(args)


def iter_occurrences():
    for text in iter_paragraphs(list_corpus_files(args.data)):
        for match in re.finditer(rf" ({FORMS}) ", text):
            yield (
                "verb",
                match[1],
                text[: match.start()][-200:],
                "verbed",
                text[match.end() :][:200],
            )


columns = ["verb", "pattern", "left", "node", "right"]
lines = pl.DataFrame(islice(iter_occurrences(), 3 * TRAIN_SIZE), schema=columns, orient="row")
lines = lines.sample(TRAIN_SIZE + TEST_SIZE, shuffle=True, seed=1)
path, model_path = args.work / "one-verb.parquet", args.work / "one-verb.cpa"
lines.head(TRAIN_SIZE).write_parquet(path)
print(
    f"Fitting {TRAIN_SIZE:,} lines: "
    f"{run_cli('fit', path, '--vectors', vectors_path, '-o', model_path)}"
)
scores = cpa.evaluate(lines.tail(TEST_SIZE), model=model_path).summary.row(0, named=True)
print(f"  micro {scores['micro']:.2%}, calibration error {scores['calibration_error']:.3f}")

predictions = []
for name, max_exact_size in {
    "Iterative": ridge.MAX_DIRECT_SOLVE_ROWS,
    "Exact": EXACT_SOLVER_SIZE,
}.items():
    ridge.MAX_DIRECT_SOLVE_ROWS = max_exact_size
    result = cpa.evaluate(
        lines.head(EXACT_SOLVER_SIZE),
        test=lines.tail(TEST_SIZE),
        methods="blend",
        vectors=vectors_path,
    )
    micro, macro, error = result.summary.select("micro", "macro", "calibration_error").row(0)
    print(
        f"{name}, {EXACT_SOLVER_SIZE:,} lines: {micro:.2%} / {macro:.2%}, "
        f"calibration error {error:.3f}"
    )
    predictions.append(result.predictions["predicted"])
print(
    f"They give the same answer for {(predictions[0] == predictions[1]).mean():.2%} of test lines."
)
