"""Writes a table as a workbook that is ready for labelling."""

import datetime
import tempfile
from pathlib import Path
from typing import Any

import polars as pl

from cpa.utils.progress import track_progress

_KWIC_FORMATS: dict[str, dict[str, object]] = {
    "left": {"align": "right"},
    "node": {"bold": True, "align": "center"},
}
_TIME_FORMATS = {
    pl.Date: "yyyy-mm-dd",
    pl.Datetime: "yyyy-mm-dd hh:mm:ss",
    pl.Time: "hh:mm:ss",
    pl.Duration: "[h]:mm:ss",
}
_MIN_DATE = datetime.date(1900, 3, 1)
"""Excel has no dates before 1900, and treats 1900 as a leap year."""
_MAX_INTEGER_DIGITS = 15


def write_workbook(table: pl.DataFrame, path: Path) -> None:
    import xlsxwriter

    options = {"nan_inf_to_errors": True, "remove_timezone": True}
    with (
        tempfile.TemporaryDirectory(dir=path.parent) as temporary_directory,
        track_progress("Writing the workbook", table.width + 1) as advance,
    ):
        workbook = xlsxwriter.Workbook(path, options | {"tmpdir": temporary_directory})
        worksheet = workbook.add_worksheet("lines")
        header_format = workbook.add_format({"bold": True, "bottom": 1})
        for column_index, column in enumerate(table):
            worksheet.write_string(0, column_index, column.name, header_format)
            _write_column(workbook, worksheet, column_index, _stringify_if_lossy(column))
            advance()
        worksheet.freeze_panes(1, 0)
        worksheet.autofilter(0, 0, len(table), table.width - 1)
        try:
            workbook.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise OSError(str(error)) from error


def _stringify_if_lossy(column: pl.Series) -> pl.Series:
    """Return `column` as text if a spreadsheet would alter any of its numbers or dates."""
    is_too_long = (
        column.dtype.is_integer()
        and (column.cast(pl.Float64).abs() >= 10**_MAX_INTEGER_DIGITS).any()
    )
    is_too_early = (
        column.dtype in (pl.Date, pl.Datetime) and (column.cast(pl.Date) < _MIN_DATE).any()
    )
    if is_too_long or is_too_early:
        return pl.Series(column.name, [None if cell is None else str(cell) for cell in column])
    return column


def _write_column(workbook: Any, worksheet: Any, column_index: int, column: pl.Series) -> None:
    format_properties = dict(_KWIC_FORMATS.get(column.name.lower().replace("kwic", "node"), {}))
    width = 19.0
    if column.dtype.is_temporal():
        format_properties["num_format"] = _TIME_FORMATS[column.dtype.base_type()]
        write_cell = worksheet.write_datetime
    else:
        width = column.cast(pl.String).str.len_chars().quantile(0.9) or 0
        write_cell = worksheet.write
    if column.dtype in (pl.String, pl.Null):
        # Text format keeps a label that is typed later, such as 1.10, from becoming a number.
        format_properties["num_format"] = "@"
        write_cell = worksheet.write_string
    cell_format = workbook.add_format(format_properties)
    worksheet.set_column(
        column_index, column_index, min(60, max(len(column.name) + 2, width) + 2), cell_format
    )
    for row_index, value in enumerate(column, 1):
        if value is not None:
            write_cell(row_index, column_index, value, cell_format)
