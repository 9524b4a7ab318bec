"""Parquet, JSON Lines, and JSON arrays of records."""

import json
import re
from pathlib import Path
from typing import Any

import polars as pl

from cpa._core import CpaError
from cpa.io.raw_table import RawTable, ReadOptions
from cpa.io.readers.sniffing import read_full_text, read_prefix


def read_parquet(path: Path, options: ReadOptions) -> RawTable | None:
    if path.suffix.lower() != ".parquet":
        return None
    try:
        with path.open("rb") as file:
            return RawTable(pl.read_parquet(file))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise CpaError(
            f"{path} is not a readable Parquet file ({error}). Export it again."
        ) from error


def read_json(path: Path, options: ReadOptions) -> RawTable | None:
    prefix = read_prefix(path)
    if re.match(r'\[\s*\{\s*"', prefix):
        texts = {1: read_full_text(path)}
    elif re.match(r'\{\s*"', prefix) or path.suffix.lower() in (".jsonl", ".ndjson"):
        texts = dict(enumerate(re.split(r"\r\n?|\n", read_full_text(path)), 1))
    else:
        return None
    records = []
    row_numbers: list[int] = []
    for first_line_number, text in texts.items():
        try:
            parsed_records = _parse_records(text, options) if text.strip() else []
        except (ValueError, TypeError, RecursionError) as error:
            line_number = first_line_number + getattr(error, "lineno", 1) - 1
            raise CpaError(
                f"{path}, line {line_number}, is not a JSON object. Put one object on each line, "
                "or all in one array."
            ) from error
        records += parsed_records
        row_numbers += range(first_line_number, first_line_number + len(parsed_records))
    for record in records:
        # A span such as [20, 25, "dismiss"] mixes types, which a column of lists cannot hold.
        for field, value in record.items():
            if isinstance(value, list) and options.get_role(field) == "pattern":
                record[field] = json.dumps(value)
    try:
        return RawTable(pl.DataFrame(records, infer_schema_length=None, strict=False), row_numbers)
    except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
        raise CpaError(
            f"{path} is no table ({error}). Give each field one type on all lines."
        ) from error


def _parse_records(text: str, options: ReadOptions) -> list[dict[str, Any]]:
    def parse_json(**json_options: Any) -> list[dict[str, Any]]:
        value = json.loads(text, **json_options)
        return [{**record} for record in (value if isinstance(value, list) else [value])]

    records = parse_json()
    # A label is text: as a number, 1.10 would be 1.1.
    numeric_labels = [
        (index, field)
        for index, record in enumerate(records)
        for field, value in record.items()
        if type(value) in (int, float) and options.get_role(field) == "pattern"
    ]
    verbatim_records = parse_json(parse_float=str, parse_int=str) if numeric_labels else []
    for index, field in numeric_labels:
        records[index][field] = verbatim_records[index][field]
    return records
