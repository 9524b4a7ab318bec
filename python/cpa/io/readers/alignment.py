"""Pads or trims each row of a delimited file to the header's width, and detects shifted cells."""

from pathlib import Path

from cpa._core import CpaError
from cpa.io.raw_table import ReadOptions
from cpa.io.readers.headerless import NumberedRows

_TEXT_ROLES = ("left", "node", "right", "sentence")


def align_rows(
    path: Path, header: list[str], body: NumberedRows, delimiter: str, options: ReadOptions
) -> list[str]:
    """Resize the rows of `body` in place, and return the column names. Raise on shifted cells."""
    column_names = list(header)
    if _has_row_names(header, body, options):
        column_names.insert(0, "")
    widths = [len(cells) for _, cells in body]
    # Exporters end all rows with a delimiter, or none. An isolated extra one means a split cell.
    expected_widths = {len(column_names), max(set(widths), key=widths.count, default=0)}
    while not column_names[-1].strip() and not any(
        cell for _, cells in body for cell in cells[len(column_names) - 1 :]
    ):
        column_names.pop()
    width = len(column_names)
    roles = [options.get_role(column_name) for column_name in column_names]
    min_width = max(
        (index + 1 for index, role in enumerate(roles) if role in _TEXT_ROLES), default=width
    )
    complete_rows = [
        cells for _, cells in body if len(cells) in expected_widths or len(cells) == width
    ]
    values_by_column = {
        index: {cells[index].strip() for cells in complete_rows if len(cells) > index}
        for index, role in enumerate(roles)
        if role in ("node", "pattern")
    }

    def is_misaligned(cells: list[str]) -> bool:
        if len(cells) == 1 and width > 2 and not any(char in cells[0] for char in ",;\t"):
            return False  # a note, such as a footer total, which has no node and is skipped
        if len(cells) < width:
            missing_indices = [index for index in values_by_column if index >= len(cells)]
            return len(cells) < min_width or any(
                cells[-1].strip() in values_by_column[index] - {""} for index in missing_indices
            )
        if any(map(str.strip, cells[width:])):
            return True
        has_known_values = values_by_column and all(
            cells[index].strip() in {*values_by_column[index], ""} for index in values_by_column
        )
        return len(cells) not in expected_widths and not has_known_values

    for row_number, cells in body:
        if len(cells) != width:
            if is_misaligned(cells):
                delimiter_name = "tab" if delimiter == "\t" else repr(delimiter)
                likely_cause = (
                    f"a missing {delimiter_name}"
                    if len(cells) < width
                    else f"an extra {delimiter_name}"
                )
                raise CpaError(
                    f"{path}, row {row_number}, has {len(cells)} cells under {width} headings. "
                    f"Look for {likely_cause}, and put quotation marks around a cell that has "
                    "one in its text."
                )
            cells[:] = cells[:width] + [""] * (width - len(cells))
    return column_names


def _has_row_names(header: list[str], body: NumberedRows, options: ReadOptions) -> bool:
    """Return whether the rows start with R's row names, which have no cell in the header."""
    rows = [cells for _, cells in body]
    if not rows or any(len(cells) != len(header) + 1 for cells in rows):
        return False
    if len({cells[0] for cells in rows}) < len(rows) or " " in "".join(cells[0] for cells in rows):
        return False
    if any(cells[-1].strip() for cells in rows):
        return len(rows) > 1

    def count_mismatches(shift: int) -> int:
        """Count the cells that break the rule that only a node is a single word."""
        roles = [
            (index + shift, options.get_role(column_name))
            for index, column_name in enumerate(header)
        ]
        return sum(
            (len(cells[index].split()) == 1) != (role == "node")
            for cells in rows
            for index, role in roles
            if role in _TEXT_ROLES
        )

    return count_mismatches(1) < count_mismatches(0)
