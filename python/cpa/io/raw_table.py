"""The table that a reader returns, and the options that control how it is read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import polars as pl

from cpa._core import CpaError

MAX_HEADER_SEARCH_ROWS = 50
"""The number of leading rows that are searched for the header."""
COLUMN_NAMES_BY_ROLE = {
    "verb": ["verb", "lemma", "headword", "verblemma"],
    "pattern": ["pattern", "label", "sense", "frame", "patternnumber", "patternno", "pattnum"],
    "left": ["left", "leftcontext", "contextbefore", "contextleft", "pre", "precontext"],
    "node": ["node", "kwic", "hit", "queryitem", "keyword", "match"],
    "right": ["right", "rightcontext", "contextafter", "contextright", "post", "postcontext"],
    "sentence": ["sentence", "text", "concordanceline", "concordance"],
    "notation": ["notation", "patt"],
    "implicature": ["implicature", "impl", "definition", "meaning", "gloss"],
}
"""The normalized column names that are recognized for each role."""
LINE_COLUMNS = ["verb", "pattern", "left", "node", "right"]
LEXICON_COLUMNS = ["verb", "pattern", "notation", "implicature"]
PATTERN_TEXT_COLUMNS = ["notation", "implicature"]
_ROLE_BY_COLUMN_NAME = {
    name: role for role, names in COLUMN_NAMES_BY_ROLE.items() for name in names
}


@lru_cache(maxsize=4096)
def normalize_column_name(column_name: str) -> str:
    return re.sub(r"[\W_]", "", column_name.lower()) or column_name


@dataclass(frozen=True)
class ReadOptions:
    requested_columns: Mapping[str, str] = field(default_factory=dict)
    """Maps a role to a column name or 1-based number. Other roles are inferred."""
    sheet_name: str | None = None
    for_lexicon: bool = False
    """Whether to read pattern definitions instead of concordance lines."""

    def __post_init__(self) -> None:
        for role in self.requested_columns:
            if role not in COLUMN_NAMES_BY_ROLE:
                raise CpaError(
                    f"--column takes ROLE=HEADING, with a role among "
                    f"{', '.join(COLUMN_NAMES_BY_ROLE)}, not {role!r}."
                )

    @property
    def has_column_numbers(self) -> bool:
        return any(name.isdigit() for name in self.requested_columns.values())

    def get_role(self, column_name: str) -> str | None:
        """Return the role that `column_name` implies, regardless of the column's cells."""
        for role, name in self.requested_columns.items():
            if normalize_column_name(
                f"column {name}" if name.isdigit() else name
            ) == normalize_column_name(column_name):
                return role
        return _ROLE_BY_COLUMN_NAME.get(normalize_column_name(column_name))

    def find_roles(self, row: Sequence[str]) -> set[str]:
        return {role for cell in row if len(cell) < 80 and (role := self.get_role(cell))}

    def deduplicate_column_names(self, column_names: Sequence[str]) -> list[str]:
        """Return `column_names` with the 1-based column number appended to each repeated name."""
        names: list[str] = []
        for number, name in enumerate(column_names, 1):
            names.append(f"{name} ({number})".strip() if name in names else name)
        return names

    def find_header_index(self, rows: Sequence[Sequence[str]]) -> int | None:
        """Return the index of the row that names the most roles, or None if there is no header.

        A single role suffices only if it is `sentence` or the user named its column.
        """
        role_counts = [len(self.find_roles(row)) for row in rows]
        if max(role_counts, default=0) >= 2:
            return role_counts.index(max(role_counts))
        sufficient_roles = {
            role for role, name in self.requested_columns.items() if not name.isdigit()
        }
        if not self.has_column_numbers:
            sufficient_roles.add("sentence")
        return next(
            (index for index, row in enumerate(rows) if sufficient_roles & self.find_roles(row)),
            None,
        )


@dataclass
class RawTable:
    table: pl.DataFrame
    row_numbers: Sequence[int] | None = None
    """The 1-based number of each row in the file. None means 1, 2, 3 and so on."""
    lexicon: pl.DataFrame | None = None
    """The pattern definitions, in formats that include them."""
    has_header: bool = True
    row_sheet_names: Sequence[str] = ()
    """The worksheet of each row. Set only for a workbook."""
    skipped_sheets: Sequence[str] = ()
    """The non-empty worksheets that were not read."""
    lines: pl.DataFrame | None = None
    """The already normalized lines. Set only for a project."""
    role_columns: Mapping[str, str] = field(default_factory=dict)
    """The column name of each role. Set only for a project."""
    drafts: pl.DataFrame | None = None
    """A lexicon of the text that cpa drafted. Set only for a project."""
    denied_bits: int = 0
    """The mode bits of the user classes that cannot read the file."""


def concatenate_by_role(parts: Sequence[tuple[pl.DataFrame, Mapping[str, str]]]) -> pl.DataFrame:
    """Concatenate tables, each paired with the column name of each of its roles.

    The columns of one role are merged under the name that the first table uses.
    """
    first_columns = parts[0][1]
    tables = []
    for table, role_columns in parts:
        shared_roles = [
            role
            for role in first_columns
            if role in role_columns and first_columns[role] not in table.columns
        ]
        tables.append(
            table.rename({role_columns[role]: first_columns[role] for role in shared_roles})
        )
    return pl.concat(tables, how="diagonal_relaxed")


def make_text_table(rows: Sequence[Sequence[object]], column_names: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame(rows, schema=dict.fromkeys(column_names, pl.String), orient="row")


def make_numbered_column_names(count: int) -> list[str]:
    return [f"column {number}" for number in range(1, count + 1)]


def make_missing_header_error(location: object, first_row: Sequence[object]) -> CpaError:
    cells = ", ".join(
        f"{index}: {str(cell)[:40]!r}" for index, cell in enumerate(first_row[:12], 1)
    )
    return CpaError(
        f"{location} is a table with no headings that cpa knows, such as left, node, right or "
        f"sentence. Its first row is {cells}. Say which column has the verb, by number or heading, "
        "as in --column node=3, or which has the whole line, as in --column sentence=3. Name the "
        "labels with --column pattern=1. If it is prose, replace what parts its cells with spaces."
    )
