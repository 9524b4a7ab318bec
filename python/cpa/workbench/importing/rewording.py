"""Measures how the words around a node differ between two versions of a row."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from difflib import SequenceMatcher

import numpy as np
from numpy.typing import NDArray

from cpa.text.inflections import is_common_word

type Words = tuple[tuple[str, ...], tuple[str, ...]]
"""The words to the left and to the right of the node, without case or accents."""
type WordEdit = tuple[str, str]
"""Some adjacent words, and what has replaced them. Either may be empty."""

_MIN_ROWS_FOR_REPLACEMENT = 3
_MIN_TYPO_SIMILARITY = 0.65
_SPELLING_VARIANTS = {
    "our": "or",
    "tre": "ter",
    "ise": "ize",
    "isi": "izi",
    "isa": "iza",
    "ll": "l",
}
_MIN_VARIANT_LETTERS = 5


def split_words(left: str, right: str) -> Words:
    def split(text: str) -> tuple[str, ...]:
        decomposed = unicodedata.normalize("NFKD", text.casefold())
        return tuple(re.findall(r"\w+", re.sub(r"[\u0300-\u036f]", "", decomposed)))

    return split(left), split(right)


def find_replaced_words(old: Iterable[Words], new: Iterable[Words]) -> set[str]:
    """Return the words that are at least twice as frequent in one version as in the other."""
    before, after = (
        Counter(word for left, right in rows for word in left + right) for rows in (old, new)
    )
    return {
        word
        for word in before.keys() | after.keys()
        if max(before[word], after[word])
        >= max(_MIN_ROWS_FOR_REPLACEMENT, 2 * min(before[word], after[word]))
    }


def mask_words(words: Words, masked: Collection[str]) -> Words:
    left, right = (tuple(word for word in side if word not in masked) for side in words)
    return left, right


def find_edits(old: Words, new: Words) -> list[WordEdit]:
    return [
        (" ".join(before[start:end]), " ".join(after[new_start:new_end]))
        for before, after in zip(old, new, strict=True)
        if before != after
        for tag, start, end, new_start, new_end in SequenceMatcher(
            None, before, after
        ).get_opcodes()
        if tag != "equal"
    ]


def find_recurring_edits(edits_by_row: Iterable[Iterable[WordEdit]]) -> set[WordEdit]:
    """Return the edits that so many rows share that they come from a find-and-replace."""
    counts = Counter(edit for edits in edits_by_row for edit in set(edits))
    return {edit for edit, count in counts.items() if count >= _MIN_ROWS_FOR_REPLACEMENT}


def is_spelling_edit(edit: WordEdit) -> bool:
    """Return whether `edit` corrects a typo, as in *teh*, or changes a variant, as in *colour*."""
    before, after = edit
    if not (before + after).isalpha():
        return False
    is_long = min(len(before), len(after)) >= _MIN_VARIANT_LETTERS
    if is_long and _normalize_spelling(before) == _normalize_spelling(after):
        return True
    is_similar = SequenceMatcher(None, before, after).ratio() >= _MIN_TYPO_SIMILARITY
    return is_similar and is_common_word(after) and not is_common_word(before)


def could_be_rewrite(old: Words, new: Words) -> bool:
    """Return whether words were replaced one for one, or the context was widened or cut."""
    first, second = _get_features(old), _get_features(new)
    is_contained = 2 * len(first & second) > min(len(first), len(second))
    return is_contained or list(map(len, old)) == list(map(len, new))


def compute_similarity(first: Words, second: Words) -> float:
    """Return the cosine of the two sets of words, where a word's side is part of it."""
    first_features, second_features = _get_features(first), _get_features(second)
    norm = (len(first_features) * len(second_features)) ** 0.5
    return float(len(first_features & second_features) / max(norm, 1))


def compute_similarities(old: Sequence[Words], new: Sequence[Words]) -> NDArray[np.float32]:
    """Return `compute_similarity` for every pair, as a matrix with a row for each of `old`."""
    from sklearn.feature_extraction.text import HashingVectorizer

    vectorizer = HashingVectorizer(analyzer=_get_features, alternate_sign=False, dtype=np.float32)
    products = vectorizer.transform(old) @ vectorizer.transform(new).T
    return np.asarray(products.toarray().round(5))


def _get_features(words: Words) -> set[str]:
    return {f"{side} {word}" for side in (0, 1) for word in words[side]}


def _normalize_spelling(word: str) -> str:
    for british, american in _SPELLING_VARIANTS.items():
        word = word.replace(british, american)
    return word
