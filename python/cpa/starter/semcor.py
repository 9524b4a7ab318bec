"""Reads SemCor, the Brown corpus annotated with WordNet senses, as concordance lines."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from cpa.io.readers.sniffing import parse_xml

_MAX_SEGMENT_WORDS = 38
"""The encoder embeds all nodes of a segment of this length in one forward pass."""
_COLUMNS = ["key", "document", "left", "node", "right"]


class _Word(NamedTuple):
    text: str
    key: str | None = None


def read_lines(semcor_directory: Path) -> pl.DataFrame:
    """Return `key` (sense or entity class), `document`, `left`, `node` and `right` per word."""
    rows = []
    for path in sorted(semcor_directory.glob("*.xml")):
        for sentence in parse_xml(path).iter("s"):
            for words in _split_sentence(
                [word for element in sentence for word in _parse_words(element)]
            ):
                texts = [word.text for word in words]
                for index, word in enumerate(words):
                    if word.key:
                        left, right = " ".join(texts[:index]), " ".join(texts[index + 1 :])
                        rows.append((word.key, path.stem, left, word.text, right))
    return pl.DataFrame(rows, schema=_COLUMNS, orient="row")


def _parse_words(element: Any) -> list[_Word]:
    """Split `element` into words. A verb's key goes on the first, and a name's on the last."""
    words = [_Word(text) for text in (element.text or "").split("_")]
    lemma, sense = element.get("lemma"), element.get("lexsn", "").partition(";")[0]
    if element.get("pn"):
        words[-1] = _Word(words[-1].text, element.get("pn"))
    elif lemma and (sense.startswith("2:") or (sense.startswith("1:") and len(words) == 1)):
        words[0] = _Word(words[0].text, f"{lemma}%{sense}")
    return words


def _split_sentence(words: list[_Word]) -> Iterator[list[_Word]]:
    """Yield segments of about equal length, split after nearby punctuation if there is any."""
    while (segment_count := math.ceil(len(words) / _MAX_SEGMENT_WORDS)) > 1:
        target_length = len(words) // segment_count
        candidates = sorted(
            range(target_length - 8, target_length + 9),
            key=lambda index: abs(index - target_length),
        )
        split_index = next(
            (index for index in candidates if words[index - 1].text in (",", ";", ":", "-")),
            target_length,
        )
        yield words[:split_index]
        words = words[split_index:]
    yield words
