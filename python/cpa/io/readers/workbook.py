"""Reads workbooks. A column of one type keeps it, and a mixed column becomes text."""

import datetime
import re
import zipfile
from pathlib import Path
from typing import Any

import polars as pl

from cpa._core import CpaError
from cpa.io.raw_table import (
    MAX_HEADER_SEARCH_ROWS,
    RawTable,
    ReadOptions,
    make_missing_header_error,
    make_numbered_column_names,
    normalize_column_name,
)

_MAX_UNPACKED_BYTES = 1 << 31
_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
type Rows = list[list[Any]]


def read(path: Path, options: ReadOptions) -> RawTable | None:
    if path.suffix.lower() not in _SUFFIXES:
        return None
    all_sheets, hidden_names = _load_sheets(path)
    sheet_names = [name for name in all_sheets if name not in hidden_names]
    if options.sheet_name is not None:
        sheet_names = [
            name
            for name in all_sheets
            if normalize_column_name(name) == normalize_column_name(options.sheet_name)
        ][:1]
    if not sheet_names:
        expected = (
            "sheet with anything on it"
            if options.sheet_name is None
            else f"sheet {options.sheet_name!r}"
        )
        raise CpaError(f"{path} has no {expected}. Give --sheet one of: {', '.join(all_sheets)}.")
    header_indices = _find_headers(path, {name: all_sheets[name] for name in sheet_names}, options)
    tables = {
        name: _extract_columns(path, name, all_sheets[name], index, options)
        for name, index in header_indices.items()
    }
    if len({frozenset(map(normalize_column_name, columns)) for columns, _ in tables.values()}) > 1:
        choices = "; ".join(
            f"{name} ({', '.join(list(sheet_columns)[:6])})"
            for name, (sheet_columns, _) in tables.items()
        )
        raise CpaError(
            f"{path} has tables with different headings on several sheets: {choices}. "
            f"Choose one, as in --sheet {next(iter(tables))!r}."
        )

    (first_columns, _), *_ = tables.values()
    cells: dict[str, list[Any]] = {
        normalize_column_name(column_name): [] for column_name in first_columns
    }
    for columns, _ in tables.values():
        for column_name, column in columns.items():
            cells[normalize_column_name(column_name)] += column
    merged_columns = (
        list(first_columns.values())
        if len(tables) == 1
        else [cells[normalize_column_name(column_name)] for column_name in first_columns]
    )
    table = pl.DataFrame(
        [
            _build_series(column_name, column, options)
            for column_name, column in zip(first_columns, merged_columns, strict=True)
        ]
    )
    row_sheet_names = [name for name, (_, row_numbers) in tables.items() for _ in row_numbers]
    if len(tables) > 1 and "sheet" not in table.columns:
        table = table.with_columns(sheet=pl.Series(row_sheet_names, dtype=pl.String))
    return RawTable(
        table,
        row_numbers=[number for _, row_numbers in tables.values() for number in row_numbers],
        has_header=None not in header_indices.values(),
        row_sheet_names=row_sheet_names,
        skipped_sheets=[name for name in all_sheets if name not in tables],
    )


def _find_headers(
    path: Path, sheets: dict[str, Rows], options: ReadOptions
) -> dict[str, int | None]:
    """Map the name of each sheet to read to the index of its header row, or None if it has none."""
    expected_roles = (
        {"notation", "implicature"} if options.for_lexicon else {"node", "sentence", "left"}
    )
    all_headers, matching_headers = {}, {}
    for name, rows in sheets.items():
        leading_rows = [list(map(str, row)) for row in rows[:MAX_HEADER_SEARCH_ROWS]]
        if (index := options.find_header_index(leading_rows)) is not None:
            all_headers[name] = index
            if expected_roles & options.find_roles(leading_rows[index]):
                matching_headers[name] = index
    if (
        matching_headers
        or (all_headers and not options.has_column_numbers)
        or len(all_headers) == len(sheets)
    ):
        return dict(matching_headers or list(all_headers.items())[:1])
    if options.has_column_numbers:
        return dict.fromkeys(sheets)
    name, rows = next(iter(sheets.items()))
    raise make_missing_header_error(
        f"{path}, sheet {name},", next(row for row in rows if _is_filled(row))
    )


def _extract_columns(
    path: Path, name: str, rows: Rows, header_index: int | None, options: ReadOptions
) -> tuple[dict[str, list[Any]], list[int]]:
    """Return the cells of each column by name, and the 1-based numbers of their rows."""
    width = len(rows[0])
    column_names = (
        make_numbered_column_names(width)
        if header_index is None
        else [str(_narrow_to_int(cell)) for cell in rows[header_index]]
    )
    first_row_index = 0 if header_index is None else header_index + 1
    row_indices = [
        index
        for index in range(first_row_index, len(rows))
        if _is_filled(rows[index]) and rows[index] != column_names
    ]
    label_columns = [
        index
        for index, column_name in enumerate(column_names)
        if options.get_role(column_name) == "pattern"
    ]
    _restore_entered_text(path, name, rows, label_columns)
    column_indices = [
        index
        for index in range(width)
        if column_names[index] or any(rows[row_index][index] != "" for row_index in row_indices)
    ]
    unique_names = options.deduplicate_column_names(
        [column_names[index] for index in column_indices]
    )
    columns = {
        name: [rows[row_index][index] for row_index in row_indices]
        for name, index in zip(unique_names, column_indices, strict=True)
    }
    return columns, [index + 1 for index in row_indices]


def _is_filled(row: list[Any]) -> bool:
    return any(str(cell).strip() for cell in row)


def _load_sheets(path: Path) -> tuple[dict[str, Rows], set[str]]:
    """Return the rows of each non-empty sheet, and the names of the hidden sheets."""
    from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(part.file_size for part in archive.infolist()) > _MAX_UNPACKED_BYTES:
                    raise CpaError(
                        f"{path} unpacks to over {_MAX_UNPACKED_BYTES >> 30} GB, the limit. "
                        "Split it."
                    )
        with CalamineWorkbook.from_path(path) as workbook:
            rows_by_sheet = {}
            for name in workbook.sheet_names:
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
                rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                rows_by_sheet[name] = [
                    [cell.value if type(cell) is CellError else cell for cell in row]
                    for row in rows
                ]
            hidden_names = {
                metadata.name
                for metadata in workbook.sheets_metadata
                if metadata.visible != SheetVisibleEnum.Visible
            }
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise CpaError(
            f"{path} is not a readable workbook ({error}). Save it again as .xlsx."
        ) from error
    return {
        name: rows for name, rows in rows_by_sheet.items() if any(map(_is_filled, rows))
    }, hidden_names


def _restore_entered_text(
    path: Path, sheet_name: str, rows: Rows, label_columns: list[int]
) -> None:
    """Restore in `rows` text parsed as a formula, such as `- and`, and labels such as `1.10`.

    This needs formulas and number formats, which only the slower openpyxl reads.
    """
    has_errors = any("#NAME?" in row for row in rows)
    has_fractions = any(
        type(_narrow_to_int(row[index])) is float for row in rows for index in label_columns
    )
    if path.suffix.lower() not in _SUFFIXES[:2] or not (has_errors or has_fractions):
        return
    import openpyxl

    with path.open("rb") as file:
        sheet = openpyxl.load_workbook(file, read_only=True)[sheet_name]
        formatted_rows = sheet.iter_rows(
            min_row=1, min_col=1, max_row=len(rows), max_col=len(rows[0])
        )
        for row, cells in zip(rows, formatted_rows, strict=False):
            for index, cell in enumerate(cells):
                if row[index] == "#NAME?" and cell.data_type == "f":
                    row[index] = str(cell.value).removeprefix("=")
                decimals_match = index in label_columns and re.fullmatch(
                    r"0\.(0+)", cell.number_format or ""
                )
                if decimals_match and type(_narrow_to_int(row[index])) is float:
                    row[index] = max(
                        str(row[index]), f"{row[index]:.{len(decimals_match[1])}f}", key=len
                    )


def _narrow_to_int(cell: Any) -> Any:
    """Convert an integral float to an int, because a spreadsheet stores 1 as 1.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell


def _build_series(column_name: str, cells: list[Any], options: ReadOptions) -> pl.Series:
    values = [None if cell == "" else _narrow_to_int(cell) for cell in cells]
    value_types = {type(value) for value in values if value is not None}
    if value_types == {int, float} and options.get_role(column_name) != "pattern":
        return pl.Series(column_name, values, dtype=pl.Float64)
    if value_types == {datetime.date, datetime.datetime}:  # midnight is read as a date
        datetimes = [value and datetime.datetime.fromisoformat(str(value)) for value in values]
        return pl.Series(column_name, datetimes)
    if len(value_types) == 1:
        return pl.Series(column_name, values)
    return pl.Series(
        column_name, [None if value is None else str(value) for value in values], pl.String
    )
