"""Reads what annotation tools export: labels as lists or JSON, and hits as character spans."""

import json
import re
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from cpa._core import CpaError
from cpa.io.raw_table import RawTable, ReadOptions

SPAN_REGEX = re.compile(r"[\[(]?\s*(\d{1,9})\s*[:,-]\s*(\d{1,9})\s*[\])]?")
"""Matches start and end character offsets, as in `20:25` or `(20, 25)`."""
_JSON_START_REGEX = r'^\s*(?:\[\s*(?:\{\s*"|\[\s*\d+\s*,|"|\]\s*$)|\{\s*")'
"""Matches the start of a JSON cell, but not notation such as `[[Human]]`."""
_WORD_REGEX = re.compile(r"[^\W\d_]+")
_MAX_HIT_TOKENS = 3


class _Annotation(NamedTuple):
    label: str | None
    span: str | None = None


def unpack_annotations(name: str, raw_table: RawTable, options: ReadOptions) -> RawTable:
    """Return `raw_table` with plain labels instead of the lists of doccano and Label Studio.

    Spans go to a new column, `span`. A row with several spans is repeated for each one.
    """
    table = raw_table.table
    has_labels = any(options.get_role(name) == "pattern" for name in table.columns)
    if not has_labels and isinstance(table.schema.get("entities"), pl.List):
        table = table.rename({"entities": "label"})  # doccano's name in a project with relations
    label_columns = (column for column in table if options.get_role(column.name) == "pattern")
    column = next(filter(_has_annotations, label_columns), None)
    if column is None:
        return raw_table
    row_numbers = raw_table.row_numbers or range(1, len(table) + 1)
    row_indices, annotations = [], []
    for index, cell in enumerate(column.to_list()):
        try:
            parsed = _parse_cell(cell)
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise CpaError(
                f"{name}, row {row_numbers[index]}: the column {column.name!r} holds neither a "
                "label nor spans with a start, an end and a label. Export it again."
            ) from error
        annotations += parsed
        row_indices += [index] * len(parsed)
    labels, spans = (pl.Series(cells, dtype=pl.String) for cells in zip(*annotations, strict=True))
    table = table[row_indices].with_columns(labels.alias(column.name))
    if spans.count():
        table = table.with_columns(
            spans.alias(options.deduplicate_column_names([*table.columns, "span"])[-1])
        )
    return replace(
        raw_table,
        table=table,
        row_numbers=[row_numbers[index] for index in row_indices],
        row_sheet_names=[raw_table.row_sheet_names[index] for index in row_indices]
        if raw_table.row_sheet_names
        else (),
    )


def mark_span(sentence: str | None, cell: str | None) -> tuple[str | None, str | None]:
    """Return `sentence` with the span in `cell` marked as its hit, and what remains of `cell`.

    An inexact span selects the words of which it covers more than half. A short one may be in
    tokens instead of characters, so its start is returned as an index.
    """
    match = SPAN_REGEX.fullmatch(cell.strip()) if cell else None
    if not match or not sentence:
        return sentence, cell
    start, end = int(match[1]), int(match[2])
    covered_words = [
        word
        for word in _WORD_REGEX.finditer(sentence)
        if 2 * (min(end, word.end()) - max(start, word.start())) > len(word[0])
    ]
    is_exact = (
        bool(covered_words)
        and sentence[start:end].strip()
        == sentence[covered_words[0].start() : covered_words[-1].end()]
    )
    if not is_exact and end - start <= _MAX_HIT_TOKENS and start <= len(sentence.split()):
        return sentence, match[1]
    if not covered_words:
        return sentence, cell
    start, end = covered_words[0].start(), covered_words[-1].end()
    return f"{sentence[:start]}<head>{sentence[start:end]}</head>{sentence[end:]}", None


def _has_annotations(column: pl.Series) -> bool:
    if column.dtype.is_nested():
        return isinstance(column.dtype, pl.List)
    return column.dtype == pl.String and column.str.contains(_JSON_START_REGEX).any()


def _parse_cell(cell: object) -> list[_Annotation]:
    """Return at least one annotation. Several labels without spans are alternatives."""
    if isinstance(cell, str) and re.match(_JSON_START_REGEX, cell):
        cell = json.loads(cell, parse_float=str, parse_int=str)
    if isinstance(cell, dict):
        cell = cell["choices"]
    if not isinstance(cell, list):
        return [_Annotation(None if cell is None else str(cell))]
    if not any(isinstance(item, list | dict) for item in cell):
        return [_Annotation("|".join(map(str, cell)) or None)]
    return list(map(_parse_span, cell))


def _parse_span(item: Any) -> _Annotation:
    match item:
        case [start, end, label] | {"start_offset": start, "end_offset": end, "label": label}:
            return _Annotation(str(label), f"{int(start)}:{int(end)}")
        case {"start": start, "end": end, "labels": [*labels]}:
            return _Annotation("|".join(map(str, labels)) or None, f"{int(start)}:{int(end)}")
    raise ValueError(item)
