"""CSV and TSV, with a header or without."""

import csv
import io
import re
from collections import Counter
from pathlib import Path
from typing import Literal

import polars as pl

from cpa._core import CpaError
from cpa.io.raw_table import (
    MAX_HEADER_SEARCH_ROWS,
    RawTable,
    ReadOptions,
    make_missing_header_error,
    make_numbered_column_names,
    make_text_table,
)
from cpa.io.readers import headerless
from cpa.io.readers.alignment import align_rows
from cpa.io.readers.headerless import NumberedRows
from cpa.io.readers.sniffing import read_full_text, read_prefix
from cpa.utils.delimiter_detection import detect_delimiter, split_cells
from cpa.utils.files import get_format_suffix

FORMULA_PREFIX_REGEX = r"'*[=+\-@\t\r]"
"""Matches the start of a spreadsheet formula, after any apostrophes that already escape it."""
_ESCAPED_FORMULA_REGEX = f"^'({FORMULA_PREFIX_REGEX})"
_MAX_CELL_CHARS = 1 << 24


def read(path: Path, options: ReadOptions) -> RawTable | None:
    prefix = read_prefix(path)
    detected_delimiter = detect_delimiter(prefix)
    suffix_delimiter = {".csv": ",", ".tsv": "\t"}.get(get_format_suffix(path))
    if delimiter := _find_header_delimiter(
        prefix,
        options,
        detected_delimiter,
        is_table=bool(suffix_delimiter or options.requested_columns),
    ):
        rows = _read_rows(path, delimiter)
        header_index = (
            options.find_header_index([cells for _, cells in rows[:MAX_HEADER_SEARCH_ROWS]]) or 0
        )
        return _build_raw_table(
            path, rows[header_index][1], rows[header_index + 1 :], delimiter, options
        )
    delimiter = detected_delimiter or (
        suffix_delimiter or "\t" if options.has_column_numbers else suffix_delimiter
    )
    rows = _read_rows(path, delimiter) if delimiter else []
    if not rows or not delimiter:
        return None
    if options.has_column_numbers:
        # Only tabs are rare enough in text for the widest row to give the column count.
        width_counts = Counter(len(cells) for _, cells in rows)
        width = max(width_counts) if delimiter == "\t" else width_counts.most_common(1)[0][0]
        raw_table = _build_raw_table(
            path, make_numbered_column_names(width), rows, delimiter, options
        )
        raw_table.has_header = False
        return raw_table
    if headerless_table := delimiter == "\t" and headerless.read(path, rows, options):
        return headerless_table
    if options.for_lexicon:
        return None
    raise make_missing_header_error(path, rows[0][1])


def _find_header_delimiter(
    prefix: str, options: ReadOptions, detected_delimiter: str | None, is_table: bool
) -> str | None:
    lines = prefix.split("\n")[:MAX_HEADER_SEARCH_ROWS]
    scores = {}
    is_space_delimited = re.match(
        r'"[^"]+"( "[^"]+")+\s*$', lines[0]
    )  # the format of R's write.table
    for delimiter in " " if is_space_delimited else "\t,;|":
        leading_rows = [split_cells(line, delimiter) for line in lines]
        if (header_index := options.find_header_index(leading_rows)) is not None:
            role_count = len(options.find_roles(leading_rows[header_index]))
            # Raw text may have a line such as "left, right", so a header needs more evidence.
            if is_table or (
                len(leading_rows[header_index]) > 1
                and (delimiter in ("\t", " ", detected_delimiter) or role_count > 2)
            ):
                scores[delimiter] = role_count, len(leading_rows[header_index])
    return max(scores, key=scores.__getitem__, default=None)


def _build_raw_table(
    path: Path, header: list[str], body: NumberedRows, delimiter: str, options: ReadOptions
) -> RawTable:
    body = [row for row in body if row[1][: len(header)] != header]
    column_names = align_rows(path, header, body, delimiter, options)
    unique_names = options.deduplicate_column_names(
        [re.sub(_ESCAPED_FORMULA_REGEX, r"\1", name) for name in column_names]
    )
    table = make_text_table([cells for _, cells in body], unique_names)
    table = table.with_columns(pl.all().str.replace(_ESCAPED_FORMULA_REGEX, "$1").replace("", None))
    return RawTable(table, [row_number for row_number, _ in body])


def _read_rows(path: Path, delimiter: str) -> NumberedRows:
    text = read_full_text(path)
    cell_regex = rf'(?:"(?:[^"]|"")*+"|[^"{delimiter}\r\n]*+)'
    quoted_file_regex = re.compile(rf"{cell_regex}(?:(?:[{delimiter}]|\r\n?|\n){cell_regex})*+")
    if '\\"' in text and not quoted_file_regex.fullmatch(text):
        requoted_text = text.replace('\\"', '""')  # R escapes quotation marks with a backslash
        text = requoted_text if quoted_file_regex.fullmatch(requoted_text) else text
    if delimiter != "\t":
        return _parse_rows(path, text, delimiter, csv.QUOTE_MINIMAL)
    # In TSV a quotation mark is text, unless all of them are where a spreadsheet would put them.
    unquoted_rows = _parse_rows(path, text, delimiter, csv.QUOTE_NONE)
    if not ('"' in text and quoted_file_regex.fullmatch(text)):
        return unquoted_rows
    quoted_rows = _parse_rows(path, text, delimiter, csv.QUOTE_MINIMAL)
    if text.startswith('"') or _count_ragged_rows(quoted_rows) < _count_ragged_rows(unquoted_rows):
        return quoted_rows
    has_same_widths = [len(cells) for _, cells in quoted_rows] == [
        len(cells) for _, cells in unquoted_rows
    ]
    needs_quoting = re.search(r'""|[\t\r\n]"[^"\t]*[,;\r\n]', text)
    return (
        quoted_rows
        if needs_quoting and (has_same_widths or _count_ragged_rows(unquoted_rows))
        else unquoted_rows
    )


def _count_ragged_rows(rows: NumberedRows) -> int:
    """Count the rows whose width differs from that of the first row with more than two cells."""
    widths = [len(cells) for _, cells in rows]
    expected_width = next((width for width in widths if width > 2), 0)
    return sum(width != expected_width for width in widths)


def _parse_rows(path: Path, text: str, delimiter: str, quoting: Literal[0, 3]) -> NumberedRows:
    csv.field_size_limit(max(_MAX_CELL_CHARS, csv.field_size_limit()))
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, quoting=quoting, strict=True
    )
    rows = []
    row_number = 0
    try:
        for row_number, cells in enumerate(reader, 1):
            if any(map(str.strip, cells)):
                rows.append((row_number, cells))
    except csv.Error as error:
        raise CpaError(
            f"{path}, row {row_number + 1}: {error}. Quote a cell that has quotation marks, "
            "and double those inside it."
        ) from error
    return rows
