"""Writes tables that a spreadsheet opens without evaluating or converting their text."""

import json
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Literal

import polars as pl
import polars.selectors as cs

from cpa._core import CpaError
from cpa.io.readers.delimited import FORMULA_PREFIX_REGEX
from cpa.io.workbook_writer import write_workbook
from cpa.utils import pipes
from cpa.utils.files import StrPath, check_replaceable, write_user_output

OUTPUT_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".parquet")
type Tables = pl.DataFrame | Iterable[pl.DataFrame]
type Quoting = Literal["never", "necessary", "always"]
_SCALAR_COLUMNS = cs.numeric() | cs.string() | cs.boolean() | cs.date() | cs.datetime()
_MAX_XLSX_ROWS, _MAX_XLSX_CELL_CHARS = 1_048_575, 32_767


def check_table_path(path: Path) -> None:
    if path.suffix.lower() not in OUTPUT_SUFFIXES:
        raise CpaError(f"{path} must end in one of {', '.join(OUTPUT_SUFFIXES)}.")
    check_replaceable(path)


def write_table(table: Tables, path: StrPath) -> None:
    """Write a table in the format that the suffix of `path` names.

    Args:
        table: A polars DataFrame, or an iterable of them to write in order.
        path: The output file, ending in `.csv`, `.tsv`, `.xlsx`, `.jsonl` or `.parquet`. An
            existing file is replaced only if it is an unmodified output of cpa.
    """
    path = Path(path)
    batches = _get_batches(table)
    check_table_path(path)
    with write_user_output(path) as temporary_path:
        match path.suffix.lower():
            case ".parquet":
                _write_parquet(batches, temporary_path)
            case ".xlsx":
                write_workbook(_collect_for_workbook(batches, path), temporary_path)
            case ".jsonl":
                with temporary_path.open("wb") as file:
                    file.writelines(batch.write_ndjson().encode() for batch in batches)
            case ".csv":
                _write_delimited(batches, temporary_path, ",", "necessary")
            case _:
                _write_delimited(batches, temporary_path, "\t", _choose_tsv_quoting(table))


def stream_tsv(table: Tables, file: IO[str]) -> None:
    """Write `table` to `file` as unquoted TSV, with exactly one line for each row."""
    for index, batch in enumerate(_get_batches(table)):
        single_line_batch = _escape_formulas(batch).with_columns(
            cs.string().str.replace_all(r"\p{Cc}", " ")
        )
        file.write(
            single_line_batch.write_csv(
                separator="\t", include_header=index == 0, quote_style="never"
            )
        )
        file.flush()


def _get_batches(table: Tables) -> Iterable[pl.DataFrame]:
    return [table] if isinstance(table, pl.DataFrame) else table


def _write_delimited(
    batches: Iterable[pl.DataFrame], path: Path, delimiter: str, quoting: Quoting
) -> None:
    # Without the byte-order mark, Excel garbles curly quotes.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        for index, batch in enumerate(batches):
            text = _escape_formulas(batch).write_csv(
                separator=delimiter, include_header=index == 0, quote_style=quoting
            )
            file.write(text)


def _choose_tsv_quoting(table: Tables) -> Quoting:
    """Return `never` unless a spreadsheet would misread the unquoted cells."""
    if not isinstance(table, pl.DataFrame):
        return "necessary"
    text = pl.concat([pl.Series(table.columns), *_flatten_columns(table).select(cs.string())])
    if text.str.contains("\t").any():
        return "always"
    return "necessary" if text.str.contains(r'^"|[\r\n]').any() else "never"


def _flatten_columns(
    table: pl.DataFrame, unchanged_columns: cs.Selector = _SCALAR_COLUMNS
) -> pl.DataFrame:
    """Convert the columns outside `unchanged_columns` to text, and nested ones to JSON."""
    return table.with_columns(
        [_stringify_column(column) for column in table.select(~unchanged_columns)]
    )


def _stringify_column(column: pl.Series) -> pl.Series:
    is_nested = column.dtype.is_nested()
    cells = [
        None if cell is None else json.dumps(cell, default=str) if is_nested else str(cell)
        for cell in column.to_list()
    ]
    return pl.Series(column.name, cells, pl.String)


def _escape_formulas(table: pl.DataFrame) -> pl.DataFrame:
    """Prefix an apostrophe to each cell that a spreadsheet would evaluate, except numbers."""

    def escape_text(text: pl.Expr) -> pl.Expr:
        is_number = text.str.contains(r"^[-+]?\d+([.,]\d+)?(e[-+]?\d+)?$")
        return (
            pl.when(is_number)
            .then(text)
            .otherwise(text.str.replace(f"^({FORMULA_PREFIX_REGEX})", "'$1"))
            .replace("", None)
        )

    table = _flatten_columns(table).with_columns(
        cs.float().cast(pl.String).str.replace(r"\.0$", "")
    )
    column_names = pl.select(
        escape_text(pl.lit(pl.Series(table.columns))).fill_null("")
    ).to_series()
    return table.select(
        (escape_text(pl.nth(index)) if dtype == pl.String else pl.nth(index)).alias(
            column_names[index]
        )
        for index, dtype in enumerate(table.dtypes)
    )


def _write_parquet(batches: Iterable[pl.DataFrame], temporary_path: Path) -> None:
    """Write `batches` as one Parquet file.

    polars accepts only UTF-8 paths, so it gets a file object. If `temporary_path` is not UTF-8, the
    intermediate files go to the system's temporary directory.
    """
    is_utf8 = pipes.make_printable(str(temporary_path)) == str(temporary_path)
    with (
        tempfile.TemporaryDirectory(
            dir=temporary_path.parent if is_utf8 else None
        ) as batch_directory,
        temporary_path.open("wb") as output_file,
    ):
        batch_paths: list[Path] = []
        try:
            for batch in batches:
                batch_paths.append(Path(batch_directory, f"{len(batch_paths)}.parquet"))
                batch.write_parquet(batch_paths[-1])
            pl.scan_parquet(batch_paths, glob=False).sink_parquet(output_file)
        except pl.exceptions.ComputeError as error:
            raise OSError(str(error)) from error


def _count_utf16_units(text: pl.Series) -> pl.Series:
    """Return each cell's length as Excel counts it, where an emoji is two characters."""
    return text.str.len_chars() + text.str.count_matches(r"[\x{10000}-\x{10FFFF}]")


def _collect_for_workbook(batches: Iterable[pl.DataFrame], path: Path) -> pl.DataFrame:
    flat_batches = []
    row_count = 0
    for batch in (
        _flatten_columns(raw_batch, _SCALAR_COLUMNS | cs.time() | cs.duration())
        for raw_batch in batches
    ):
        flat_batches.append(batch)
        row_count += len(batch)
        if row_count > _MAX_XLSX_ROWS or any(
            (_count_utf16_units(column) > _MAX_XLSX_CELL_CHARS).any()
            for column in batch.select(cs.string())
        ):
            raise CpaError(
                f"{path} would be too large: a workbook holds {_MAX_XLSX_ROWS:,} rows, "
                f"and {_MAX_XLSX_CELL_CHARS:,} characters a cell. Write .csv or .parquet."
            )
    return pl.concat(flat_batches)
