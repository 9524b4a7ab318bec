"""Every method on each labelled set, and the first paper's analogies for SG and SG-BF."""

import cpa
from common import DATASET_NAMES, get_or_train_vectors, parse_arguments, print_scores
from cpa.classifiers import TRAINABLE_CLASSIFIERS

args = parse_arguments(__doc__, encoder={"help": "score blend with this encoder, and nothing else"})
vector_paths = [get_or_train_vectors(args, "sg-bf"), get_or_train_vectors(args, "sg")]
all_method_options = {
    "methods": list(TRAINABLE_CLASSIFIERS),
    "vectors": vector_paths,
    "corpus": args.work / "corpus",
}
options = (
    {"methods": ["blend"], "vectors": vector_paths[0], "encoder": args.encoder}
    if args.encoder
    else all_method_options
)
for name in DATASET_NAMES:
    train, test = args.data / name / "train.tsv", args.data / name / "test.tsv"
    print_scores(name, cpa.evaluate(train, test=test, **options).summary)
    if not args.encoder:
        print_scores("  with no vectors", cpa.evaluate(train, test=test, methods=["blend"]).summary)
print_scores(
    "pdev, 5 folds, 10 times",
    cpa.evaluate(
        args.data / "pdev" / "lines.tsv", min_lines=1, folds=5, repeats=10, **options
    ).summary,
)

if not args.encoder:
    directory = args.data / "framenet"
    result_with_definitions = cpa.evaluate(
        directory / "train.tsv",
        test=directory / "test.tsv",
        patterns=directory / "patterns.tsv",
        methods=["prototype", "blend"],
        vectors=vector_paths[0],
    )
    print_scores("framenet with definitions", result_with_definitions.summary)
    for path in vector_paths:
        for file in ("questions-words.txt", "antonym-verbs.txt"):
            for row in cpa.Vectors.load(path).analogy(args.data / "wordtests" / file).to_dicts():
                if row["category"] in ("gram7-past-tense", "gram9-plural-verbs", "antonym-verb"):
                    print(
                        f"{path.stem} {row['category']}: "
                        f"{row['accuracy']:.1%} at {row['coverage']:.0%} coverage"
                    )
