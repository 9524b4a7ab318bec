"""Reads WordNet 3.0's verb senses, and converts their glosses and examples to lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from cpa.data.phrases import MatchLevel, match_phrases
from cpa.text import inflections
from cpa.text.tagger import Tagger

_VERB_KEY_MARKER = "%2:"
_HYPERNYM_POINTER = "@"
_FIRST_EXAMPLE = re.compile(r'(?:[;:,] *(?:e\.g\.,? *)?"|; (?=[^";]*" *(?:;|$)))')
"""The second alternative is an example that lacks its opening quotation mark."""
_AFTER_AUXILIARY = re.compile(r"\b(?:has|have|had|am|is|are|was|were|be|been) (?:\w+ly |not )?$")


@dataclass(frozen=True)
class Synset:
    definition: str
    examples: list[str]
    hypernym: str | None


def read_senses(wordnet_directory: Path) -> pl.DataFrame:
    """Return a row for each verb sense, sorted by `phrase` and `rank`.

    The other columns are `pattern`, `key`, `synset`, `hypernym`, `implicature` and `examples`. A
    phrase is a single verb or a multiword lemma such as *give up*.
    """
    synsets = dict(_read_synsets(wordnet_directory / "data.verb"))
    rows = []
    for line in (wordnet_directory / "index.sense").read_text(encoding="utf-8").splitlines():
        if _VERB_KEY_MARKER in line:
            key, offset, rank, _ = line.split()
            lemma = key.partition("%")[0]
            synset = synsets[offset]
            rows.append(
                {
                    "phrase": lemma.replace("_", " "),
                    "rank": int(rank),
                    "pattern": f"{lemma}.v.{int(rank):02}",
                    "key": key,
                    "synset": offset,
                    "hypernym": synset.hypernym,
                    "implicature": synset.definition,
                    "examples": synset.examples,
                }
            )
    return pl.DataFrame(rows, infer_schema_length=None).sort("phrase", "rank")


def _read_synsets(path: Path) -> Iterator[tuple[str, Synset]]:
    for line in path.read_text(encoding="utf-8").splitlines():
        if not line.startswith(" "):  # the licence is indented
            head, _, gloss = line.partition(" | ")
            fields = head.split()
            hypernym = (
                fields[fields.index(_HYPERNYM_POINTER) + 1] if _HYPERNYM_POINTER in fields else None
            )
            yield fields[0], Synset(*parse_gloss(gloss), hypernym)


def parse_gloss(gloss: str) -> tuple[str, list[str]]:
    """Return the definition and the examples of `gloss`. A definition may contain quotations."""
    first_example = _FIRST_EXAMPLE.search(gloss)
    end = first_example.start() if first_example else len(gloss)
    return gloss[:end].strip(" ;:,"), re.findall(r'"([^"]+)"', gloss[end:])


def build_lines(senses: pl.DataFrame, tagger: Tagger) -> pl.DataFrame:
    """Return `pattern`, `source`, `left`, `node` and `right` for each gloss and example.

    A gloss becomes "to VERB: to GLOSS". In an example with a synonym, the verb replaces it.
    """
    synonyms = dict(senses.group_by("synset").agg("phrase").rows())
    located_examples = _locate_examples(senses, tagger)
    rows = []
    for sense in senses.iter_rows(named=True):
        phrase, pattern = sense["phrase"], sense["pattern"]
        verb, _, phrase_tail = phrase.partition(" ")
        gloss = f"{phrase_tail}: to {sense['implicature'].removeprefix('to ')}"
        rows.append((pattern, "gloss", "to", verb, gloss))
        for example in sense["examples"]:
            if line := located_examples.get((phrase, example)):
                rows.append((pattern, "example", *line))
            elif line := _replace_synonym(example, synonyms[sense["synset"]], phrase):
                rows.append((pattern, "synonym", *line))
    return pl.DataFrame(rows, schema=["pattern", "source", "left", "node", "right"], orient="row")


def _locate_examples(
    senses: pl.DataFrame, tagger: Tagger
) -> dict[tuple[str, str], tuple[str, str, str]]:
    """Return the left, node and right of each phrase in each of its examples that has it."""
    examples, rows = [], []
    for phrase, sense_examples in senses.select("phrase", "examples").rows():
        for example in sense_examples:
            for form in _find_forms(phrase, example):
                examples.append(example)
                left, right = example[: form.start()].strip(), example[form.end() :].strip()
                rows.append((phrase, left, form[0], right))
    located: dict[tuple[str, str], tuple[str, str, str]] = {}
    for example, row, level in zip(examples, rows, match_phrases(rows, tagger), strict=True):
        if level != MatchLevel.ABSENT:
            located.setdefault((row[0], example), row[1:])
    return located


def _find_forms(phrase: str, example: str) -> Iterator[re.Match[str]]:
    """Yield each form of the first word of `phrase` in `example`."""
    verb = phrase.partition(" ")[0]
    for word in re.finditer(r"(?i)[a-z]+(?:-[a-z]+)*", example):
        if verb in (word[0].lower(), *inflections.get_verb_lemmas(word[0].lower())):
            yield word


def _replace_synonym(example: str, synonyms: list[str], phrase: str) -> tuple[str, str, str] | None:
    verb, _, phrase_tail = phrase.partition(" ")
    for synonym in sorted(synonyms, key=len, reverse=True):
        synonym_verb, space, synonym_tail = synonym.partition(" ")
        for match in _find_forms(synonym, example):
            # Only an unbroken phrase can be replaced as a string.
            suffix_pattern = rf"{re.escape(space + synonym_tail)}(?!\w)"
            if suffix := re.match(suffix_pattern, example[match.end() :]):
                left, form = example[: match.start()], match[0].lower()
                forms = inflections.inflect_verb(synonym_verb)
                is_participle = form == forms[2] and _AFTER_AUXILIARY.search(left)
                index = 2 if is_participle else forms.index(form) if form in forms else 1
                right = phrase_tail + example[match.end() + suffix.end() :]
                return left.strip(), inflections.inflect_verb(verb)[index], right.strip()
    return None
