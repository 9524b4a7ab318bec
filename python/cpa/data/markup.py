"""Removes concordancer markup from the text of lines."""

import html
import re

import polars as pl

WORD_REGEX = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
MARKED_NODE_REGEX = r"(?is)^(?<left>.*?)(?:<<<|<(?:head|coll|hit|kwic|node)>)(?<node>.*?)(?:>>>|</(?:head|coll|hit|kwic|node)>)(?<right>.*)$"  # noqa: E501
ERROR_CELL_REGEX = r"^#[A-Z/0]+[!?]?$"
"""Matches a spreadsheet error value, such as `#NAME?` for text that was parsed as a formula."""
_ELEMENT_NAMES = "s|p|g|doc|page|head|coll|hit|kwic|node|i|u|em|hi|w|c|br|span"
_TAG_REGEX = rf"(?i)</?(?:{_ELEMENT_NAMES})(?: [^<>]*)?/?>|<<<|>>>"
_BOLD_TAG_REGEX = r"(?i)</?(?:b|strong|mark)>"
_INVISIBLE_REGEX = r"\x1b\[[\d;]*m|[\x00\xad\u200b\ufeff]"
_POS_SUFFIX_REGEX = r"(\S) ?[_/][A-Za-z$.,:;()`'\"!?-][^\s]*"
# The British National Corpus's own entities.
_BNC_QUOTE_ENTITIES = {"&bquo;": "“", "&equo;": "”"}


def unescape_and_strip_pos_tags(cells: pl.Series) -> pl.Series:
    """Decode HTML entities, and strip POS suffixes (`fired_VVD`) if most tokens have one."""
    if cells.str.contains(r"&#?\w+;").any():
        texts = cells.str.replace_many(_BNC_QUOTE_ENTITIES)
        cells = pl.Series(
            cells.name, [text and _unescape_entities(text) for text in texts], pl.String
        )
    sample = cells.head(200).str.replace_all(_TAG_REGEX, " ").str.replace_all(" /", "/")
    tag_count = int(sample.str.count_matches(_POS_SUFFIX_REGEX).sum())
    token_count = int(sample.str.count_matches(r"\S+").sum())
    if tag_count > 0.6 * token_count:
        return cells.str.replace_all(">>>", " >>>").str.replace_all(_POS_SUFFIX_REGEX, "$1")
    return cells


def _unescape_entities(text: str) -> str:
    """Decode only entities that end in `;`. `html.unescape` also decodes "&not" in "R&notes"."""
    return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), text)


def strip_markup(text: pl.Expr) -> pl.Expr:
    """Remove tags. No-break spaces stay and replace bold tags, as either may mark the node."""
    text = (
        text.str.replace(ERROR_CELL_REGEX, "")
        .str.replace_all(_TAG_REGEX, " ")
        .str.replace_all(_INVISIBLE_REGEX, "")
    )
    # NFKC decomposes PDF ligatures and full-width letters. NUL protects no-break spaces from it.
    text = text.str.replace_all(f"{_BOLD_TAG_REGEX}|\xa0", "\0").str.normalize("NFKC")
    return text.str.replace_all("\0", "\xa0").str.replace_all(r"(\w)''(\w)", "$1'$2")


def normalize_whitespace(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(r"\s+", " ").str.strip_chars()


def find_words_at_index(text: str, index: int) -> list[str]:
    """Return the words at `index`, read as a 0- or 1-based token index or a character offset."""
    tokens = text.split()[max(index - 1, 0) : index + 1]
    word_match = WORD_REGEX.match(text, index) if not text[index - 1 : index].isalpha() else None
    words = [word for token in tokens for word in WORD_REGEX.findall(token)]
    return [*words, word_match[0]] if word_match else words


_TOKENIZER_SPACE_REGEX = re.compile(
    r" (?=[,.;:?!)%](?!\w)|n['’]t\b|['’](?:s|d|m|ll|re|ve)\b|'')|(?<=[($]) |(?<=``) "
)


def detokenize(text: str) -> str:
    """Undo tokenizer spacing and quotes, as in "did n't ,", for display and for encoders."""
    return _TOKENIZER_SPACE_REGEX.sub("", text).replace("``", '"').replace("''", '"')
