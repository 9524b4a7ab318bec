"""An archive in the layout of NLTK's data, with a small WordNet and SemCor made for the tests."""

import io
import itertools
import tarfile
from pathlib import Path

import cpa.starter
import pytest
from cpa import demo, read_concordance
from cpa.utils.files import get_cache_directory
from support import ENCODER_NAME, make_demo_text

# Each synset's lemmas, with their sense numbers, and its gloss.
SYNSETS = [
    ({"fire": 1, "discharge": 1}, 'make a gun go off; "she has fired the rifle"'),
    ({"fire": 2, "sack": 1}, 'end the job of; "the firm sacks its clerks"'),
    ({"fire": 3}, "harden clay in a kiln"),
    ({"give": 1}, 'hand something over; "give him the book"'),
    ({"give_up": 1, "quit": 1}, 'stop a habit; "he gave sweets up"'),
    ({"give_up": 2}, "admit defeat"),
    ({"come": 1}, "move towards a place"),
    ({"come_to": 1}, 'wake after fainting; "he slowly came to"'),
    ({"go": 1}, "move away"),
    ({"be": 1}, "have a quality"),
    ({"smoulder": 1}, "burn with no flame"),
    ({"consist": 1}, 'have its origin; "the trouble consists in the plan"'),
    ({"consist": 2}, 'be made up; "the meal consists of rice"'),
]
NOUN_HYPERNYMS = {"entity": None, "person": "entity", "gun": "entity", "location": "entity"}
NOUN_HYPERNYMS |= dict.fromkeys(["manager", "soldier", "boy", "aunt", "sailor", "clerk"], "person")
NOUN_HYPERNYMS |= {"rifle": "gun", "pistol": "gun", "town": "location", "house": "location"}
_SUBJECTS = ["She", "He", "My aunt", "The old sailor"]
_PREDICATES_BY_SENSE_KEY = {
    "give%2:30:03::": ["gave money to charity", "gave him a book", "gave a coin to the boy"],
    "give_up%2:30:04::": ["gave_up smoking", "gave_up sugar last year", "gave_up drinking"],
    "give_up%2:30:05::": ["gave_up and went home", "gave_up in despair"],
    "come%2:30:06::": ["came to Paris", "came to the house", "came home", "came to Rome"],
    "come_to%2:30:07::": ["came_to after the blow", "came_to"],
    "go_to%2:30:08::": ["went_to Leeds"],
    "consist_of%2:30:11::": ["consisted_of five parts"],
}
_DOCUMENT_NAMES = ["br-a01", "br-e01", "br-j01", "br-k01"]


def _make_wordnet_files():
    verb_rows, sense_index_rows = ["  1 A licence | in the way"], []
    for offset, (lemmas, gloss) in enumerate(SYNSETS):
        words = " ".join(f"{lemma} 0" for lemma in lemmas)
        verb_rows.append(
            f"{offset:08} 30 v {len(lemmas):02} {words} 001 @ {3:08} v 0000 | {gloss}  "
        )
        sense_index_rows += [
            f"{word}%2:30:{offset:02}:: {offset:08} {rank} 0" for word, rank in lemmas.items()
        ]
    noun_rows = []
    for offset, (noun, hypernym) in enumerate(NOUN_HYPERNYMS.items()):
        pointers = f"001 @ {list(NOUN_HYPERNYMS).index(hypernym):08} n 0000" if hypernym else "000"
        noun_rows.append(f"{offset:08} 03 n 01 {noun} 0 {pointers} | a gloss")
        sense_index_rows.append(f"{noun}%1:03:00:: {offset:08} 1 5")
    files = {"data.verb": verb_rows, "data.noun": noun_rows, "index.sense": sense_index_rows}
    return {f"wordnet/{name}": "\n".join(rows) for name, rows in files.items()}


def _format_word_xml(word):
    if word in ("Paris", "Rome"):
        return f'<wf pn="location">{word}</wf>'
    return (
        f'<wf lemma="{word}" lexsn="1:03:00::">{word}</wf>'
        if word in NOUN_HYPERNYMS
        else f"<wf>{word}</wf>"
    )


def _format_sentence_xml(left, node, right, sense_key):
    lemma, sense = sense_key.split("%")
    verb_xml = f'<wf lemma="{lemma}" lexsn="{sense}">{node}</wf>'
    left_xml, right_xml = (
        "".join(_format_word_xml(word) for word in context.split()) for context in (left, right)
    )
    return f"<s>{left_xml}{verb_xml}{right_xml}</s>"


def _make_semcor_files():
    fire_lines = read_concordance(demo.LINES).table.filter(verb="fire")
    sentences = [
        _format_sentence_xml(left or "", node, right or "", f"fire%2:30:{int(pattern) - 1:02}::")
        for pattern, left, node, right in fire_lines.select(
            "pattern", "left", "node", "right"
        ).rows()
    ]
    for sense_key, texts in _PREDICATES_BY_SENSE_KEY.items():
        for text, subject in itertools.product(texts, _SUBJECTS):
            node, _, right = f"{text} .".partition(" ")
            sentences.append(_format_sentence_xml(subject, node, right, sense_key))
    return {
        f"semcor/brown1/tagfiles/{name}.xml": f"<context>{''.join(sentences[index::4])}</context>"
        for index, name in enumerate(_DOCUMENT_NAMES)
    }


def write_nltk_archive(path):
    extra_files = {
        "gutenberg/a.txt": make_demo_text(20_000),
        "brown/ca01": "A/at quokka/nn",
        "semcor/../../../escape.txt": "no",
        "other/b.txt": "zebra",
    }
    with tarfile.open(path, "w:bz2") as tar_file:
        for name, text in (extra_files | _make_wordnet_files() | _make_semcor_files()).items():
            member = tarfile.TarInfo(f"lib/nltk_data/corpora/{name}")
            member.size = len(text.encode())
            tar_file.addfile(member, io.BytesIO(text.encode()))
    return Path(path)


def build_small_starter(cache_directory):
    """Build a starter in `cache_directory`, with the current cache's spaCy model."""
    for spacy_model_path in get_cache_directory().glob("en_core*"):
        (cache_directory / spacy_model_path.name).symlink_to(spacy_model_path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CPA_CACHE", str(cache_directory))
        patch.setattr(cpa.starter, "ENCODER", ENCODER_NAME)
        patch.setattr(cpa.starter, "ENCODER_REVISION", None)
        patch.setattr(
            cpa.starter,
            "download_package",
            lambda _, work_directory: write_nltk_archive(work_directory / "data.tar.bz2"),
        )
        cpa.starter.build()
