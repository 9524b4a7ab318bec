"""Score `prototype` on two corpus files, tagged by spaCy and by the distilled tagger."""

import cpa
from common import DATASET_NAMES, list_corpus_files, parse_arguments, print_scores, run_cli

args = parse_arguments(__doc__)
files = [list_corpus_files(args.data)[index] for index in (0, 2)]
vector_paths = []
for tagger, arch in [("spacy", "sg"), ("spacy", "sg-bf"), ("auto", "sg-bf")]:
    corpus = cpa.prepare(files, args.work / f"part-{tagger}", tagger=tagger)
    vector_paths.append(args.work / f"{tagger}-{arch}")
    run_cli("train", corpus.directory, "-o", vector_paths[-1], "--arch", arch)
print(f"{corpus.word_count:,} words")
for name in DATASET_NAMES:
    directory = args.data / name
    print_scores(
        name,
        cpa.evaluate(
            directory / "train.tsv",
            test=directory / "test.tsv",
            methods=["prototype"],
            vectors=vector_paths,
        ).summary,
    )
