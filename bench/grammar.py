"""Score the shallow parser against the enhanced dependencies of the English Web Treebank.

A passive's subject counts as its object, and its agent as its subject.
"""

import cpa
import polars as pl
from common import get_or_train_vectors, parse_arguments
from cpa.data.dataset import LineDataset

RELATIONS = {
    "nsubj": "subject",
    "nsubj:xsubj": "subject",
    "obl:agent": "subject",
    "obj": "object",
    "nsubj:pass": "object",
    "compound:prt": "particle",
}


def read_treebank(path):
    """Return one line per verb, and the line index, relation and offset of each gold argument."""
    rows, gold = [], set()
    for sentence in path.read_text(encoding="utf-8").split("\n\n"):
        tokens = [row.split("\t") for row in sentence.split("\n") if row.split("\t")[0].isdigit()]
        words = [token[1] for token in tokens]
        for verb_index, verb in enumerate(tokens):
            if verb[3] != "VERB":
                continue
            left = " ".join(words[:verb_index])
            for token_index, token in enumerate(tokens):
                start = len(" ".join([*words[:token_index], ""])) + (verb_index == 0)
                for head, _, relation in (edge.partition(":") for edge in token[8].split("|")):
                    if head == verb[0] and relation in RELATIONS:
                        gold.add((len(rows), RELATIONS[relation], start))
            rows.append((verb[2], left, words[verb_index], " ".join(words[verb_index + 1 :])))
    return pl.DataFrame(rows, schema=["verb", "left", "node", "right"], orient="row"), gold


if __name__ == "__main__":
    args = parse_arguments(__doc__)
    table, gold = read_treebank(args.data / "ud" / "en_ewt-ud-dev.conllu")
    dataset = LineDataset.from_table(table, cpa.Vectors.load(get_or_train_vectors(args)).tagger)
    predicted = set(dataset.extract_arguments().select("line", "relation", "start").rows())
    for relation in ("subject", "object", "particle"):
        predicted_edges, gold_edges = (
            {edge for edge in edges if edge[1] == relation} for edges in (predicted, gold)
        )
        correct_count = len(predicted_edges & gold_edges)
        print(
            f"{relation}: precision {correct_count / len(predicted_edges):.3f}, "
            f"recall {correct_count / len(gold_edges):.3f}"
        )
