"""Splits text at sentence boundaries, with the core's sentence splitter."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from cpa import _core


def find_sentence_span(text: str, start: int, end: int) -> tuple[int, int]:
    """Return the character span of the sentence of `text` that contains `text[start:end]`."""
    boundaries = [0, *_core.find_sentence_starts(text)]
    sentence_start = boundaries[bisect_right(boundaries, start) - 1]
    next_index = bisect_left(boundaries, max(end, start + 1))
    return sentence_start, boundaries[next_index] if next_index < len(boundaries) else len(text)


def trim_to_sentence(left: str, node: str, right: str) -> tuple[str, str]:
    """Return the parts of `left` and `right` that are in the sentence of `node`.

    The three arguments must include the spaces between them.
    """
    node_end = len(left) + len(node)
    sentence_start, sentence_end = find_sentence_span(left + node + right, len(left), node_end)
    return left[sentence_start:], right[: sentence_end - node_end]


def split_passages(text: str, max_chars: int) -> Iterator[str]:
    """Split `text` into parts of at most `max_chars`: between sentences, or else between words."""
    start = 0
    while len(text) - start > max_chars:
        length = find_last_boundary(text[start : start + max_chars])
        yield text[start : start + length]
        start += length
    if text:
        yield text[start:]


def find_last_boundary(text: str) -> int:
    """Return the offset of the last sentence of `text`, or of its last word if it has only one.

    `text` may end inside a word, so that word is not evidence of a boundary.
    """
    last_word_start = text.rfind(" ") + 1 or len(text)
    return max(_core.find_sentence_starts(text[:last_word_start]), default=last_word_start)
