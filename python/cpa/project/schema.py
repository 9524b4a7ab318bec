"""The storage format of a workbench project: one versioned SQLite file."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path

import polars as pl

from cpa._core import CpaError
from cpa.project.migration import add_file_labels

_APPLICATION_ID = b"CPAp"
_MIGRATIONS = [
    """
    CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
    CREATE TABLE inputs (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL, digest TEXT NOT NULL, options TEXT NOT NULL,
        headings TEXT NOT NULL, cells BLOB NOT NULL
    ) STRICT;
    CREATE TABLE lines (
        id INTEGER PRIMARY KEY AUTOINCREMENT, verb TEXT NOT NULL,
        left TEXT NOT NULL, node TEXT NOT NULL, right TEXT NOT NULL, source TEXT,
        input INTEGER, row INTEGER, filed TEXT, set_aside TEXT, position INTEGER, sought INTEGER,
        pattern TEXT, mark TEXT, how TEXT, labelled_at INTEGER, drafted TEXT
    ) STRICT;
    CREATE INDEX lines_by_verb ON lines (verb, set_aside, pattern, how);
    CREATE TABLE patterns (
        id INTEGER PRIMARY KEY AUTOINCREMENT, verb TEXT NOT NULL, rank INTEGER NOT NULL,
        pattern TEXT NOT NULL, notation TEXT, implicature TEXT,
        drafted_notation INTEGER, drafted_implicature INTEGER
    ) STRICT;
    CREATE TABLE actions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, verb TEXT NOT NULL, title TEXT NOT NULL,
        is_undone INTEGER NOT NULL, changes TEXT NOT NULL
    ) STRICT;
    CREATE INDEX actions_by_verb ON actions (verb, is_undone);
    """,
    """
    CREATE TABLE files (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL, is_lexicon INTEGER NOT NULL, digest TEXT
    ) STRICT;
    CREATE TABLE file_labels (
        id INTEGER PRIMARY KEY AUTOINCREMENT, verb TEXT NOT NULL, file_id INTEGER NOT NULL,
        label TEXT NOT NULL, pattern_id INTEGER, merged_into TEXT, notation TEXT, implicature TEXT
    ) STRICT;
    CREATE INDEX file_labels_by_verb ON file_labels (verb);
    """,
]
"""The SQL at index n migrates a database from version n to version n + 1."""
VERSION = len(_MIGRATIONS)
_POLARS_DTYPES = {"TEXT": pl.String(), "INTEGER": pl.Int64(), "BLOB": pl.Binary()}


class RemovalReason(StrEnum):
    """Values of `lines.set_aside` for a line that no command or export may show."""

    FROM_FILE = "removed: from the file"
    """The line keeps its label, and is restored if its row reappears in the file."""
    BY_USER = "removed: in the workbench"
    ERASED = "removed: erased"
    """Only a hash of the text is left, in `filed`."""


NOT_REMOVED_CONDITION = "coalesce(set_aside, '') NOT GLOB 'removed: *'"


def is_project(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(72)
    return header.startswith(b"SQLite format 3\0") and header[68:] == _APPLICATION_ID


def create_database(path: Path) -> None:
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        _upgrade(database, 0, VERSION)


def connect(path: Path, is_read_only: bool = False) -> sqlite3.Connection:
    """Open, validate and migrate the project at `path`. The caller manages transactions.

    If `is_read_only`, an earlier version is migrated in memory, and the file is not changed.
    """
    if not is_project(path):
        raise CpaError(f"{path} is not a project of cpa's. Check the path, or choose another name.")
    with translate_sqlite_errors(path):
        database = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
        try:
            database.execute("PRAGMA trusted_schema = OFF")
            # With this, even a power cut just after a commit does not undo it.
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("PRAGMA fullfsync = ON")  # on macOS, fsync stops at the drive's cache
            database.execute("PRAGMA secure_delete = ON")
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise CpaError(
                    f"{path} has format {version}, and this cpa reads up to {VERSION}. Upgrade cpa."
                )
            _validate_database(database, version)
            if version < VERSION and is_read_only:
                with closing(database) as on_disk:
                    database = sqlite3.connect(":memory:", isolation_level=None)
                    on_disk.backup(database)
            if version < VERSION:
                _upgrade(database, version, VERSION)
        except BaseException:
            database.close()
            raise
    return database


def _upgrade(database: sqlite3.Connection, from_version: int, to_version: int) -> None:
    database.executescript(
        f"BEGIN; PRAGMA application_id = {int.from_bytes(_APPLICATION_ID)};"
        f"{''.join(_MIGRATIONS[from_version:to_version])} PRAGMA user_version = {to_version};"
    )
    if from_version == 1:
        add_file_labels(database)
    database.execute("COMMIT")


def _validate_database(database: sqlite3.Connection, version: int) -> None:
    """Raise unless the schema is exactly that of `version`, so no foreign trigger or view runs."""
    query = "SELECT type, name, sql FROM sqlite_schema WHERE name NOT GLOB 'sqlite_*' ORDER BY name"
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as reference:
        _upgrade(reference, 0, version)
        has_expected_schema = (
            database.execute(query).fetchall() == reference.execute(query).fetchall()
        )
    if version < 1 or not has_expected_schema:
        raise sqlite3.DatabaseError("its tables have been changed")
    if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
        raise sqlite3.DatabaseError("it fails SQLite's check")


@contextmanager
def translate_sqlite_errors(path: Path) -> Iterator[None]:
    """Convert SQLite's errors to a `CpaError` that names `path`."""
    try:
        yield
    except sqlite3.OperationalError as error:
        raise CpaError(
            f"Could not use {path}: {error}. Check that its disk has room and can be written to, "
            "and try again. What was saved before is safe."
        ) from error
    except sqlite3.DatabaseError as error:
        raise CpaError(f"{path} is damaged ({error}). Restore it from a copy.") from error


def select(
    database: sqlite3.Connection,
    table: str,
    columns: Sequence[str] = (),
    condition: str = "true",
    values: Sequence[object] = (),
) -> pl.DataFrame:
    """Return `columns` (all if empty) of the rows that meet `condition`, ordered by id."""
    sql_types = dict(database.execute("SELECT name, type FROM pragma_table_info(?)", [table]))
    schema = {name: _POLARS_DTYPES[sql_types[name]] for name in columns or sql_types}
    query = f"SELECT {', '.join(schema)} FROM {table} WHERE {condition} ORDER BY id"
    return pl.DataFrame(database.execute(query, values).fetchall(), schema, orient="row")
