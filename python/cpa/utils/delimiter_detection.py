"""Distinguishes a delimited table from raw text by its first lines."""

import csv
import re
from collections import Counter

_SAMPLE_LINE_COUNT = 50


def detect_delimiter(head: str) -> str | None:
    """Return the delimiter that splits most lines of `head` into cells, or None."""
    lines = [line for line in head.split("\n")[:_SAMPLE_LINE_COUNT] if line.strip()]
    inner_tab_count = sum(line.strip().count("\t") for line in lines)
    if inner_tab_count > 1 and sum("\t" in line for line in lines) > len(lines) / 2:
        return "\t"
    for delimiter in ",;|":
        # Ignore punctuation: followed by an optional quote and a space, or a thousands separator.
        delimiter_pattern = re.compile(
            rf"""[{delimiter}](?![”’"']?(?:\s|$))(?!(?<=\d,)\d{{3}}\b)"""
        )
        cell_counts = Counter(
            len(split_cells(line, delimiter)) for line in lines if delimiter_pattern.search(line)
        )
        del cell_counts[1]
        if len(lines) > 2 and max(cell_counts.values(), default=0) >= 0.8 * len(lines):
            return delimiter
    return None


def split_cells(line: str, delimiter: str) -> list[str]:
    return next(
        csv.reader([line.replace("\r", " ")[: csv.field_size_limit()]], delimiter=delimiter), []
    )
