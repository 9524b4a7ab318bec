"""Both papers' protocols, for a user who has PDEV."""

import argparse

import cpa
from cpa.report.scores import print_evaluation, print_summary

FIRST_PAPER_VERBS = "scratch see sleep appear nurse pour blow lock plant ask visit"
SECOND_PAPER_VERBS = (
    "arm arouse arrest beg blow break breathe call cross cry enlarge explain forge import laugh "
    "object rush say sleep smile smoke speed talk throw wake"
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("lines", help="PDEV, in any layout that cpa reads")
parser.add_argument("--patterns", help="its definitions, if they are not in that file")
parser.add_argument(
    "--vectors", nargs="+", required=True, help="SG and SG-BF, trained with --epochs 1 --sample 0"
)
parser.add_argument("--corpus", required=True, help="a prepared corpus, for the thesaurus")
args = parser.parse_args()
concordance = cpa.read_concordance(args.lines)
shared_options = {"patterns": args.patterns, "vectors": args.vectors}


def filter_present_verbs(verbs):
    return [verb for verb in verbs.split() if verb in concordance.lines["verb"]]


print("Do and Pustejovsky: patterns of 5 lines or more, split 80/20")
methods = ["frequent", "random", "prototype", "blend"]
print_evaluation(cpa.evaluate(concordance, methods=methods, **shared_options))
if verbs := filter_present_verbs(FIRST_PAPER_VERBS):
    print_evaluation(
        cpa.evaluate(concordance, methods=methods, verbs=verbs, **shared_options),
        filter_present_verbs("visit"),
    )

print(
    "El Maarouf et al.: 25 verbs, normal lines, every pattern. Their averages are the starred ones"
)
if verbs := filter_present_verbs(SECOND_PAPER_VERBS):
    methods = ["frequent", "bootstrap", "svm", "prototype", "blend"]
    print_summary(
        cpa.evaluate(
            concordance,
            methods=methods,
            verbs=verbs,
            min_lines=1,
            normal_only=True,
            corpus=args.corpus,
            min_score=0.9,
            **shared_options,
        )
    )
else:
    print("These lines have none of those verbs.")
