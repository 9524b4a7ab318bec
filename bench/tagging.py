"""Time fitting and tagging against spaCy's tagger on one core."""

import cpa
import polars as pl
from common import (
    get_or_train_vectors,
    iter_paragraphs,
    list_corpus_files,
    parse_arguments,
    run_cli,
    run_python,
    time_call,
)
from cpa.text import spacy_model

args = parse_arguments(__doc__)
work_directory, train, vectors_path = (
    args.work,
    args.data / "framenet" / "train.tsv",
    get_or_train_vectors(args),
)
nlp = spacy_model.load_pipeline(spacy_model.DEFAULT_SPACY_MODEL)
nlp.select_pipes(enable=["tok2vec", "tagger"])


def time_spacy(texts):
    return time_call(lambda: sum(map(len, nlp.pipe(texts, batch_size=256))))[0]


lines = cpa.read_concordance(train).table
texts = (
    lines.select(pl.concat_str("left", "node", "right", separator=" ", ignore_nulls=True))
    .to_series()
    .to_list()
)
fit_run = run_cli("fit", train, "--vectors", vectors_path, "-o", work_directory / "framenet.cpa")
print(f"Fitting 541 verbs: {fit_run}; spaCy tags their lines in {time_spacy(texts):.1f} s")

files = list_corpus_files(args.data)
spacy_seconds = 50 * time_spacy(list(iter_paragraphs(files[-1:]))[::50])
one_file_run, four_file_run = (
    run_cli("tag", *files[-count:], "-m", work_directory / "framenet.cpa") for count in (1, 4)
)
print(
    f"Tagging one file: {one_file_run}; spaCy {spacy_seconds:.0f} s (50 times a 2% sample), "
    f"{spacy_seconds / one_file_run.seconds:.0f}x. Four files: {four_file_run}"
)

cold_starts = {
    "cpa tag --text": lambda: run_cli(
        "tag", "--text", "She fired the manager.", "-m", work_directory / "framenet.cpa"
    ),
    "import spacy and spacy.load": lambda: run_python(
        "-c",
        "import spacy; "
        f"spacy.load({spacy_model.locate_spacy_model(spacy_model.DEFAULT_SPACY_MODEL)!r})",
    ),
    "cpa --help": lambda: run_cli("--help"),
    "import cpa": lambda: run_python("-c", "import cpa"),
}
for name, run_cold_start in cold_starts.items():
    print(f"{name}: {min(run_cold_start().seconds for _ in range(5)):.2f} s")
