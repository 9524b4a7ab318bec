"""One matcher finds verbs of several words, for models, searches and files of sentences."""

import cpa
import polars as pl
import pytest
import spacy
from support import make_lines_table, write_file

MATCHES = {
    "He gave it up.": "give up",
    "She gave up smoking.": "give up",
    "They gave the whole plan up at last.": "give up",
    "He gave his home up.": "give up",
    "He put up with it.": "put up with",
    "The boys hung back in fear.": "hang back",
    "The firm broke even last year.": "break even",
}
NON_MATCHES = [
    "Her hair was hanging down her back.",
    "A porch broke their even frontage.",
    "He broke many records and even built a house.",
    "She gave a cry and ran up the stairs.",
]
PHRASES = list(dict.fromkeys(MATCHES.values()))


@pytest.fixture(scope="module")
def phrase_model():
    def make_lines(phrase):
        verb, _, rest = phrase.partition(" ")
        return make_lines_table(("1", f"They *{verb}* {rest} the noise"), verb=phrase)

    return cpa.Model.fit(pl.concat(map(make_lines, PHRASES)), method="frequent")


def test_tag_finds_split_and_three_word_phrases_only(phrase_model):
    tagged = phrase_model.tag([*MATCHES, *NON_MATCHES])
    assert tagged.select("text", "verb").rows() == list(enumerate(MATCHES.values()))


def test_component_finds_same_phrases_as_tag(phrase_model):
    phrase_model.save("model.cpa")
    nlp = spacy.blank("en")
    nlp.add_pipe("cpa", config={"model": "model.cpa"})
    counts = [
        sum(bool(token._.cpa_pattern) for token in doc)
        for doc in nlp.pipe([*MATCHES, *NON_MATCHES])
    ]
    assert counts == [1] * len(MATCHES) + [0] * len(NON_MATCHES)


def test_find_lines_heeds_part_of_speech():
    corpus = cpa.prepare(write_file("a.txt", "\n".join([*MATCHES, *NON_MATCHES])), "corpus")
    counts = {phrase: len(cpa.find_lines(phrase, corpus)) for phrase in PHRASES}
    assert counts == {"give up": 4, "put up with": 1, "hang back": 1, "break even": 1}


def test_predict_locates_split_phrase_in_sentence(phrase_model):
    table = pl.DataFrame({"sentence": list(MATCHES), "verb": list(MATCHES.values())})
    assert phrase_model.predict(table)["predicted"].to_list() == ["1"] * len(MATCHES)


def test_find_lines_gives_motion_verb_its_object():
    text = "She walked the dog.\nHe walked all day.\nWe walked three miles.\nShe walked home."
    text += "\nI walked up the street."
    corpus = cpa.prepare(write_file("a.txt", text), "corpus")
    assert cpa.find_lines("walk", corpus, collocates={"object": "dog"})["node"].len() == 1
    for noun in ("day", "street"):
        with pytest.raises(cpa.CpaError, match="no line"):
            cpa.find_lines("walk", corpus, collocates={"object": noun})
