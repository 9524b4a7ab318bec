"""The semantic types of nouns in running text, against those of their first senses."""

import numpy as np
import polars as pl
from common import parse_arguments, prepare_starter_cache
from cpa.data.dataset import LineDataset
from cpa.features.semantic_types import SemanticTypeClassifier
from cpa.io.readers.sniffing import parse_xml, read_answer_key
from cpa.starter import nouns
from cpa.text.tagger import Tagger

args = parse_arguments(__doc__)
senses = nouns.read_senses(prepare_starter_cache(args) / "starter" / "sources" / "wordnet")
type_by_sense_key = dict(senses.select("key", "type").rows())
first_sense_types = dict(senses.filter(rank=1).select("noun", "type").rows())
rows, lemmas, gold = [], [], []
for path in sorted((args.data / "allwords").glob("*.data.xml")):
    gold_keys = read_answer_key(
        path.with_name(path.name.replace("data.xml", "gold.key.txt")), id_column=0
    )
    for sentence in parse_xml(path).iter("sentence"):
        words = [word.text for word in sentence]
        for index, word in enumerate(sentence):
            if word.tag == "instance" and word.get("pos") == "NOUN":
                rows.append(
                    ("", " ".join(words[:index]), words[index], " ".join(words[index + 1 :]))
                )
                lemmas.append(word.get("lemma"))
                gold.append(
                    {type_by_sense_key[sense_key] for sense_key in gold_keys[word.get("id")]}
                )

classifier = SemanticTypeClassifier.load_starter()
dataset = LineDataset.from_table(
    pl.DataFrame(rows, ["verb", "left", "node", "right"], orient="row"), Tagger()
)
priors = classifier.compute_priors(classifier.get_type_counts(lemmas), np.zeros(len(lemmas), bool))
for name, predictions in {
    "The first sense": [first_sense_types[lemma] for lemma in lemmas],
    "The prior alone": priors.argmax(axis=1),
    "In context": classifier.predict_probabilities(dataset, priors).argmax(axis=1),
}.items():
    is_correct = [
        predicted in gold_types for predicted, gold_types in zip(predictions, gold, strict=True)
    ]
    print(f"{name}: {np.mean(is_correct):.1%} of {len(gold):,} nouns")
