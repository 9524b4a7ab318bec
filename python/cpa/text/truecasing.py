"""Truecases upper-case text, on which taggers and encoders are less accurate."""

from collections.abc import Sequence
from itertools import groupby

from cpa import _core
from cpa.text.inflections import is_common_word

_TITLES = frozenset(_core.get_title_abbreviations())
_VOWELS = frozenset("aeiouy")


def restore_case(texts: Sequence[str]) -> list[str]:
    """Return `texts` with capitals and headlines in sentence case. Character offsets still hold."""
    restored = list(texts)
    for index, words in groupby(_core.find_capitalized_words(restored), lambda row: row[0]):
        text, parts, previous_end = texts[index], [], 0
        for _, start, end, is_sentence_initial, is_isolated in words:
            preceding = text[max(0, start - 10) : start]
            word = _recase_word(text[start:end], preceding, is_sentence_initial, is_isolated)
            if len(word) == end - start:
                parts += [text[previous_end:start], word]
                previous_end = end
        restored[index] = "".join(parts) + text[previous_end:]
    return restored


def lowercase_span(text: str, start: int, end: int) -> str:
    """Return `text` with `text[start:end]` in lower case if it is in capitals, as a hit may be."""
    word = text[start:end]
    if not word.isupper() or len(word.lower()) != len(word):
        return text
    return text[:start] + (word.lower() if text[:start].strip() else word.capitalize()) + text[end:]


def _recase_word(word: str, preceding: str, is_sentence_initial: bool, is_isolated: bool) -> str:
    lower = word.lower()
    if preceding.endswith(("'", "’")) and preceding[-2:-1].isalpha() and len(word) <= 2:
        return lower
    previous_word = preceding.rstrip(". ").rpartition(" ")[2]
    is_title_or_name = word.capitalize() in _TITLES or previous_word.capitalize() in _TITLES
    if lower == "i" or is_title_or_name:
        return word.capitalize()
    if is_common_word(lower):
        return word.capitalize() if is_sentence_initial else lower
    is_acronym = is_isolated or _VOWELS.isdisjoint(lower)
    return word if is_acronym or not word.isupper() else word.capitalize()
