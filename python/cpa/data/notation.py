"""Tokenizes pattern notation. Brackets are often unbalanced or missing, so there is no parser."""

import re
from collections.abc import Iterator

_SEGMENT_REGEX = re.compile(
    r"(?P<type>\[\[[^\[\]]*\]{0,2})|(?P<cue>\[[^\]]*\]*)|(?P<set>\{[^{}\[]*\}?)|(?P<text>[^\[{]+)"
)


def iter_segments(notation: str) -> Iterator[tuple[str, str]]:
    """Yield (segment type, text): semantic `type`, syntactic `cue`, lexical `set` or `text`."""
    for match in _SEGMENT_REGEX.finditer(notation):
        yield match.lastgroup or "text", match[0]


def extract_words(notation: str) -> list[str]:
    """Return the words of `notation`, without brackets or digits. `Physical_Object` is two."""
    return re.findall(r"[^\W\d_]+", notation)


def to_example_sentence(notation: str) -> str:
    """Return `notation` as a lowercase sentence, without its syntactic cues."""
    return " ".join(
        word
        for segment_type, text in iter_segments(notation)
        if segment_type != "cue"
        for word in extract_words(text.lower())
    )
