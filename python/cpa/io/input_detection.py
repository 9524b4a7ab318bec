"""Distinguishes a concordance from raw text for `cpa tag`, which accepts both."""

import json
import re
from pathlib import Path

import polars as pl

from cpa._core import CpaError
from cpa.corpus.corpus import is_corpus
from cpa.corpus.readers import is_corpus_markup, list_files
from cpa.io.concordance import Concordance, build_concordance, read_concordance
from cpa.io.raw_table import ReadOptions
from cpa.io.readers import try_read_raw_table
from cpa.io.readers.sniffing import read_prefix
from cpa.project.schema import is_project
from cpa.utils.files import get_format_suffix
from cpa.utils.pipes import get_display_name

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


def read_if_concordance(path: Path, options: ReadOptions, has_verb: bool) -> Concordance | None:
    """Read `path` as a concordance, or return None if it is a file or directory of raw text.

    Records with only a text field count as concordance lines if `has_verb`.
    """
    if is_corpus(path):
        return None
    is_table = (
        options.requested_columns
        or options.sheet_name
        or get_format_suffix(path) in _TABLE_SUFFIXES
        or is_project(path)
    )
    if is_table or (path / "lu").is_dir() or any(path.glob("*.data.xml")):
        return read_concordance(path, columns=options.requested_columns, sheet=options.sheet_name)
    if path.is_dir():
        if table_path := next(
            (file for file in list_files(path) if get_format_suffix(file) in _TABLE_SUFFIXES), None
        ):
            raise CpaError(
                f"A folder is tagged as prose, but {table_path} is a table. Name the files to tag."
            )
        return None
    if is_corpus_markup(path) or (not has_verb and _has_only_text(path)):
        return None
    raw_table = try_read_raw_table(path, options)
    return build_concordance(get_display_name(path), raw_table, options) if raw_table else None


def _has_only_text(path: Path) -> bool:
    """Return whether the records are corpus text. Reads only the first, as a corpus may be huge."""
    if get_format_suffix(path) == ".parquet":
        try:
            with path.open("rb") as file:
                first_row = pl.scan_parquet(file).head(1).collect()
        except pl.exceptions.PolarsError:
            return False
        fields, text = first_row.columns, str(first_row.rows())
    else:
        text = (
            read_prefix(path).partition("\n")[0]
            if path.suffix.lower() not in (".xls", ".xlsm", ".ods")
            else ""
        )
        # The record may be longer than the start of the file, so it is not parsed whole.
        quoted_keys = (
            re.findall(r'[{,]\s*("(?:[^"\\]|\\.)*")\s*:', text) if text.startswith("{") else []
        )
        fields = [json.loads(name) for name in quoted_keys if "\\" not in name]
    roles = ReadOptions().find_roles(fields)
    has_text = "sentence" in roles or bool({"content", "body"} & set(fields))
    return has_text and not roles & {"verb", "node"} and not re.search("<(head|coll)>|<<<", text)
