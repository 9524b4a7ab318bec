"""Helpers for the readers: file prefixes, size-limited text, and XML without external entities."""

import html
import re
from pathlib import Path
from typing import Any

from cpa._core import CpaError
from cpa.utils.files import check_no_nul, open_text

MAX_TEXT_SIZE = 1 << 29
_NAMED_ENTITY_REGEX = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\w+);)(\w+;)?")


def read_prefix(path: Path) -> str:
    with open_text(path) as file:
        return check_no_nul(path, file.read(1 << 16)).lstrip(" \r\n")


def read_answer_key(path: Path, id_column: int) -> dict[str, list[str]]:
    """Map each instance id, in field `id_column`, to the answers after it. Empty without a file."""
    if not path.exists():
        return {}
    with open_text(path) as file:
        rows = [cells[id_column:] for cells in map(str.split, file)]
    return {cells[0]: cells[1:] for cells in rows if len(cells) > 1}


def read_full_text(path: Path) -> str:
    if path.stat().st_size <= MAX_TEXT_SIZE:
        with open_text(path, newline="") as file:
            text = file.read(MAX_TEXT_SIZE)
            if not file.read(1):
                return text
    raise CpaError(
        f"{path} holds over {MAX_TEXT_SIZE >> 20} MB, the limit for one table. Split it."
    )


def parse_xml(path: Path) -> Any:
    """Return the root element of `path`, without expanding declared entities.

    HTML entities and bare ampersands, as in Senseval-2, are read as text.
    """
    from lxml import etree

    text = _NAMED_ENTITY_REGEX.sub(
        lambda match: html.escape(html.unescape(match[0])), read_full_text(path)
    )
    if text.lstrip().startswith("<lexelt"):  # Senseval-3's own files have no root element
        text = f"<corpus>{text}</corpus>"
    parser = etree.XMLParser(resolve_entities=False, no_network=True, encoding="utf-8")
    try:
        return etree.fromstring(text.lstrip().encode(), parser)
    except etree.XMLSyntaxError as error:
        raise CpaError(f"{path} is broken XML: {error.msg}. Export it again.") from error
