"""Precision and recall of the phrase matcher on particle verbs, with a learned tagger.

Each set's sentences are searched as plain text for all of that set's particle verbs. A match is
correct if the set has an expression at that verb that includes the matched words.
"""

from collections import defaultdict

import cpa
import polars as pl
from common import get_or_train_vectors, parse_arguments
from cpa.classifiers.inventory import PatternInventory
from xopen import xopen


def read_expressions(path):
    """Return the expressions at each sentence and verb offset, as pairs of category and words."""
    expressions = defaultdict(set)
    table = pl.read_csv(path, separator="\t", quote_char=None).fill_null("")
    for label, left, node, right in table.select("pattern", "left", "node", "right").rows():
        category, _, words = label.partition(":")
        sentence = f"{left} {node} {right}".strip()
        expressions[sentence, len(left) + bool(left)].add((category, words.lower()))
    return expressions


def read_treebank(path):
    """Return the same from a treebank. Its sentences without a particle verb are included."""
    expressions = defaultdict(set)
    with xopen(path, encoding="utf-8") as file:
        sentences = file.read().split("\n\n")
    for sentence in sentences:
        tokens = [row.split("\t") for row in sentence.split("\n") if row.split("\t")[0].isdigit()]
        words = [token[1] for token in tokens]
        expressions[" ".join(words), -1] = set()
        for particle in (token for token in tokens if token[7] == "compound:prt"):
            index = int(particle[6]) - 1
            if tokens[index][3] == "VERB":
                key = " ".join(words), len(" ".join([*words[:index], ""]))
                expressions[key].add(("VPC", f"{tokens[index][2]} {particle[1]}".lower()))
    return expressions


def match_particle_verbs(expressions, tagger):
    """Return the gold and the matched particle verbs, as triples of sentence, offset and phrase."""
    gold = {
        (*key, words)
        for key, labels in expressions.items()
        for category, words in labels
        if "VPC" in category
    }
    phrases = sorted({phrase for *_, phrase in gold})
    sentences = sorted({sentence for sentence, _ in expressions})
    lines = PatternInventory(pl.DataFrame({"verb": phrases})).find_verbs(sentences, tagger)
    rows = lines.table.filter(pl.col("verb").is_in(phrases)).select("text", "start", "verb").rows()
    return gold, {(sentences[index], start, phrase) for index, start, phrase in rows}


def is_annotated(match, expressions):
    labels = expressions.get(match[:2], ())
    return any(set(match[2].split()) <= set(words.split()) for _, words in labels)


def is_split(match):
    sentence, start, phrase = match
    return sentence[start:].lower().split()[1] != phrase.split()[1]


if __name__ == "__main__":
    options = parse_arguments(__doc__)
    tagger = cpa.Vectors.load(get_or_train_vectors(options)).tagger
    sets = {path.stem: read_expressions(path) for path in (options.data / "idioms").glob("*.tsv")}
    sets["treebank"] = read_treebank(options.data / "ud" / "en_ewt-ud-dev.conllu")
    for name, expressions in sorted(sets.items()):
        gold, matches = match_particle_verbs(expressions, tagger)
        correct_count = sum(is_annotated(match, expressions) for match in matches)
        split = set(filter(is_split, gold))
        print(
            f"{name}: {len(gold)} particle verbs, precision {correct_count / len(matches):.3f}, "
            f"recall {len(gold & matches) / len(gold):.3f}, "
            f"recall of the {len(split)} split ones {len(split & matches) / len(split):.3f}"
        )
