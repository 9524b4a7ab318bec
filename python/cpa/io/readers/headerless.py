"""Reads headerless TSV recognized by its layout: AntConc exports, and PDEV's pattern lists."""

import re
from collections.abc import Callable
from pathlib import Path

from cpa._core import CpaError
from cpa.io.raw_table import LEXICON_COLUMNS, RawTable, ReadOptions, make_text_table

type NumberedRows = list[tuple[int, list[str]]]
_FILE_NAME_REGEX = re.compile(r"\w\.[a-zA-Z]\w{1,4}\s*$")


def read(path: Path, rows: NumberedRows, options: ReadOptions) -> RawTable | None:
    first_row = rows[0][1]
    if options.for_lexicon:
        if len(first_row) < 7 or not first_row[1].strip().isdigit():
            return None
        verb = path.stem.lower()
        return _build_raw_table(
            path, rows, 7, LEXICON_COLUMNS, lambda row: [verb, row[1], row[6], row[2]]
        )
    if (
        len(first_row) >= 4
        and first_row[0].strip().isdigit()
        and _FILE_NAME_REGEX.search(first_row[3])
    ):
        return _build_raw_table(
            path, rows, 4, ["number", "left", "node", "right", "file"], _convert_antconc3_row
        )
    if len(first_row) == 4 and _FILE_NAME_REGEX.search(first_row[0]):
        column_names = ["file", "left", "node", "right"]
        return _build_raw_table(
            path, rows, 4, column_names, lambda row: [cell.strip() for cell in row[:4]]
        )
    return None


def _convert_antconc3_row(cells: list[str]) -> list[str]:
    """Convert a row of AntConc 3, whose hit is the first word of the third field."""
    _, node, right = [*re.split(r"(\w+)", cells[2], maxsplit=1), "", ""][:3]
    return [cells[0].strip(), cells[1].strip(), node, right.strip(), cells[3].strip()]


def _build_raw_table(
    path: Path,
    rows: NumberedRows,
    width: int,
    column_names: list[str],
    convert_row: Callable[[list[str]], list[str]],
) -> RawTable:
    for row_number, cells in rows:
        if len(cells) < width:
            raise CpaError(
                f"{path}, row {row_number}, has {len(cells)} cells, not {width}. "
                "Look for a missing tab."
            )
        if "node" in column_names and any(
            cell.strip() and not cell.strip().isdigit() for cell in cells[width:]
        ):
            raise CpaError(
                f"{path}, row {row_number}, has more cells than AntConc writes. "
                "Add a row of headings, such as left, node, right and pattern."
            )
    return RawTable(
        make_text_table([convert_row(cells) for _, cells in rows], column_names),
        [row_number for row_number, _ in rows],
    )
