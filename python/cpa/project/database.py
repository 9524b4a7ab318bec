"""An open project. Each action is one transaction, and is recorded in the undo log."""

import json
import os
import sqlite3
import stat
import threading
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from cpa._core import CpaError
from cpa.project import schema
from cpa.utils.files import atomic_write
from cpa.utils.permissions import restrict_permissions
from cpa.utils.pipes import make_printable
from cpa.utils.progress import log

type Row = dict[str, Any]
MAX_LINES_PER_VERB = 100_000
"""The maximum number of lines of one verb."""
LINES_REMOVED_MESSAGE = "Some of those lines are no longer in the project."
_VERB_CONDITION = "verb = ? AND set_aside IS NULL"


class ClientState(NamedTuple):
    tab_id: str
    base_revision: int
    """The revision that the tab displayed when the user acted."""


class ConflictError(CpaError):
    """Another tab changed the same data after the client's base revision."""

    pass


class Change(NamedTuple):
    """A change to cells of one row. `before` is None for an insert, and `after` for a delete."""

    table: str
    id: int
    before: Row | None
    after: Row | None

    def reverse(self) -> Change:
        return Change(self.table, self.id, self.after, self.before)


@dataclass
class ChangeSet:
    """The changes of one action to one verb. Each is applied immediately, in its transaction."""

    project: Project
    verb: str
    title: str = ""
    changes: list[Change] = field(default_factory=list)

    def insert(self, table: str, row: Row) -> None:
        row = {name: value for name, value in row.items() if value is not None}
        row["verb"] = self.verb
        row_id = self.project.apply(Change(table, 0, None, row))
        self.changes.append(Change(table, row_id, None, row))

    def update(self, table: str, row: Row, /, **cells: object) -> None:
        """Set `cells` in `row`, which must have its `id` and the current values of those cells."""
        if after := {name: value for name, value in cells.items() if row[name] != value}:
            self._apply_and_append(
                Change(table, row["id"], {name: row[name] for name in after}, after)
            )

    def delete(self, table: str, row: Row) -> None:
        self._apply_and_append(
            Change(table, row["id"], {name: row[name] for name in row.keys() - {"id"}}, None)
        )

    def _apply_and_append(self, change: Change) -> None:
        self.project.apply(change)
        self.changes.append(change)


class Project:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            with atomic_write(path) as temporary, schema.translate_sqlite_errors(path):
                schema.create_database(temporary)
        self.path = path
        self.notices: list[str] = []
        """Messages about external changes to the file while it was open."""
        self._writes: list[tuple[str, Sequence[object]]] = []
        restrict_permissions(path)
        self._connect()
        self.revision = 0
        """The number of change sets applied since the project was opened."""
        self.verb_revisions: dict[str, int] = defaultdict(int)
        """The revision that last changed each verb."""
        self.text_revisions: dict[str, int] = defaultdict(int)
        """The revision that last added, removed or edited the text of each verb's lines."""
        self._lock = threading.RLock()
        self._revisions_by_key: dict[Hashable, dict[str, int]] = defaultdict(dict)
        self._columns_by_table = {
            table: set(self.select(table, condition="false").columns) - {"id"}
            for table in ("lines", "patterns", "file_labels")
        }

    def close(self) -> None:
        with self.lock():
            try:
                self._verify_file()
            finally:
                self.connection.close()
                self._initial_content, self._writes = b"", []

    def _connect(self) -> None:
        self.connection = schema.connect(self.path)
        self._file_stat = self.path.stat()
        self._data_version = self.connection.execute("PRAGMA data_version").fetchone()
        # Together these restore the work if another program overwrites the file in place.
        self._initial_content = self.connection.serialize()
        self._writes.clear()

    def _execute(self, statement: str, values: Sequence[object]) -> sqlite3.Cursor:
        cursor = self.connection.execute(statement, values)
        if statement.startswith(("INSERT", "UPDATE", "DELETE")):
            self._writes.append((statement, values))
        return cursor

    def _verify_file(self) -> None:
        """Save the work under a new file if the open one has been renamed, deleted or replaced."""
        try:
            is_same_file = os.path.samestat(self._file_stat, self.path.stat())
        except FileNotFoundError:
            self._save_copy(self.path, "was renamed or deleted")
            return
        if not is_same_file or self._is_overwritten():
            names = (
                f"{self.path.stem}.recovered-{number}{self.path.suffix}" for number in count(1)
            )
            recovery_path = next(
                path for path in map(self.path.with_name, names) if not path.exists()
            )
            self._save_copy(
                recovery_path, "was replaced by another program, such as a sync client,"
            )

    def _is_overwritten(self) -> bool:
        try:
            version: tuple[int] = self.connection.execute("PRAGMA data_version").fetchone()
        except sqlite3.DatabaseError as error:
            return error.sqlite_errorcode != sqlite3.SQLITE_BUSY
        return bool(version != self._data_version)

    def _save_copy(self, path: Path, cause: str) -> None:
        with closing(sqlite3.connect(":memory:")) as replica:
            replica.deserialize(self._initial_content)
            for statement, values in self._writes:
                replica.execute(statement, values).fetchall()
            replica.commit()
            replica.execute("VACUUM")  # purged data must not remain in free pages
            with atomic_write(path) as temporary:
                temporary.touch(stat.S_IMODE(self._file_stat.st_mode))
                temporary.write_bytes(replica.serialize())
        notice = f"{self.path} {cause} while it was open. All your work is now saved in {path}, "
        notice += "and in no other copy."
        self.connection.close()
        self.path = path
        self._connect()
        self.notices.append(make_printable(notice))
        log.warning(notice)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Hold the project's lock, so that no other thread changes it."""
        with self._lock, schema.translate_sqlite_errors(self.path):
            yield

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit the block's writes to disk atomically, or roll them back if it raises."""
        with self.lock():
            self._verify_file()
            self.connection.execute("BEGIN IMMEDIATE")
            write_count = len(self._writes)
            try:
                yield
                self.connection.execute("COMMIT")
            except BaseException:
                del self._writes[write_count:]
                self.connection.rollback()
                raise

    def select(
        self,
        table: str,
        columns: Sequence[str] = (),
        condition: str = "true",
        values: Sequence[object] = (),
    ) -> pl.DataFrame:
        with self.lock():
            return schema.select(self.connection, table, columns, condition, values)

    def query(self, statement: str, *values: object) -> list[Any]:
        with self.lock():
            return self._execute(statement, values).fetchall()

    def select_lines(
        self, verb: str, *columns: str, ids: Iterable[int] | None = None
    ) -> pl.DataFrame:
        """Return `id` and `columns` of the usable lines of `verb`, or of those among `ids`."""
        if ids is None:
            return self.select("lines", ["id", *columns], _VERB_CONDITION, [verb])
        # The unary plus disables the index on `verb`, so SQLite looks rows up by id.
        condition = f"id IN (SELECT value FROM json_each(?)) AND +{_VERB_CONDITION}"
        return self.select("lines", ["id", *columns], condition, [json.dumps(list(ids)), verb])

    def list_verbs(self) -> list[str]:
        query = "SELECT DISTINCT verb FROM lines WHERE set_aside IS NULL ORDER BY verb"
        return [verb for (verb,) in self.query(query)]

    def select_patterns(self, verb: str) -> pl.DataFrame:
        return self.select("patterns", (), "verb = ?", [verb]).sort("rank", "id")

    def get_setting(self, name: str) -> str | None:
        rows = self.query("SELECT value FROM settings WHERE name = ?", name)
        return rows[0][0] if rows else None

    def set_setting(self, name: str, value: str) -> None:
        if self.get_setting(name) != value:
            self.query("INSERT OR REPLACE INTO settings VALUES (?, ?)", name, value)

    @contextmanager
    def begin_change(self, verb: str, client: ClientState) -> Iterator[ChangeSet]:
        change_set = ChangeSet(self, verb)
        with self.lock():
            with self.transaction():
                yield change_set
                self._check_conflicts(verb, change_set.changes, client)
                self.record_action(change_set)
            self._advance_revision(verb, change_set.changes, client)

    def record_action(self, change_set: ChangeSet) -> None:
        """Append `change_set` to the undo log, and discard its verb's redo history."""
        if change_set.changes:
            self.query("DELETE FROM actions WHERE verb = ? AND is_undone = 1", change_set.verb)
            changes = json.dumps(change_set.changes, ensure_ascii=False, separators=(",", ":"))
            self.query(
                "INSERT INTO actions VALUES (NULL, ?, ?, 0, ?)",
                change_set.verb,
                change_set.title,
                changes,
            )

    def peek_history(self, verb: str, is_undo: bool) -> tuple[int, str] | None:
        """Return the id and title of the next action to undo, or if not `is_undo`, to redo."""
        order = "DESC" if is_undo else "ASC"
        query = (
            f"SELECT id, title FROM actions WHERE verb = ? AND is_undone = ? ORDER BY id {order}"
        )
        return next(iter(self.query(f"{query} LIMIT 1", verb, not is_undo)), None)

    def undo_or_redo(self, verb: str, client: ClientState, is_undo: bool) -> ChangeSet:
        """Undo the last action on `verb`, or if not `is_undo`, redo the next."""
        with self.lock():
            with self.transaction():
                self._check_unmodified(("verb", verb), client)
                if not (action := self.peek_history(verb, is_undo)):
                    raise CpaError(f"There is nothing to {'undo' if is_undo else 'redo'}.")
                action_id, title = action
                changes = self._load_changes(action_id)
                if is_undo:
                    changes = [change.reverse() for change in reversed(changes)]
                for change in changes:
                    self.apply(change)
                self.query("UPDATE actions SET is_undone = ? WHERE id = ?", is_undo, action_id)
            self._advance_revision(verb, changes, client)
        return ChangeSet(self, verb, f"{'Undid' if is_undo else 'Redid'}: {title}", changes)

    def apply(self, change: Change) -> int:
        """Execute `change` and return an inserted row's id. An `id` of 0 allocates a new one."""
        table, row_id, before, after = change
        cells = after or {}
        if after is None:
            statement = f"DELETE FROM {table} WHERE id = ?"
        elif before is None:
            statement = (
                f"INSERT INTO {table} ({', '.join(cells)}, id) VALUES ({'?, ' * len(cells)}?)"
            )
        else:
            statement = f"UPDATE {table} SET {' = ?, '.join(cells)} = ? WHERE id = ?"
        return self._execute(statement, [*cells.values(), row_id or None]).lastrowid or 0

    def _load_changes(self, action_id: int) -> list[Change]:
        """Load an action's changes. Validates table and column names, since they go into SQL."""
        ((changes_json,),) = self.query("SELECT changes FROM actions WHERE id = ?", action_id)
        try:
            changes = [Change(*fields) for fields in json.loads(changes_json)]
            for table, _, before, after in changes:
                if not {*(before or ()), *(after or ())} <= self._columns_by_table[table]:
                    raise KeyError(table)
        except (KeyError, TypeError, ValueError) as error:
            raise CpaError(f"The history in {self.path} is damaged, and ends here.") from error
        return changes

    def _check_conflicts(self, verb: str, changes: list[Change], client: ClientState) -> None:
        for key in [("patterns", verb), *_iter_conflict_keys(verb, changes)]:
            self._check_unmodified(key, client)

    def _check_unmodified(self, key: Hashable, client: ClientState) -> None:
        revision_by_tab = self._revisions_by_key.get(key, {})
        if any(
            tab != client.tab_id and revision > client.base_revision
            for tab, revision in revision_by_tab.items()
        ):
            raise ConflictError(
                "Another tab has just changed this. Look again, and repeat it if need be."
            )

    def _advance_revision(self, verb: str, changes: list[Change], client: ClientState) -> None:
        if not changes:
            return
        self.revision += 1
        self.verb_revisions[verb] = self.revision
        if any(map(_changes_text, changes)):
            self.text_revisions[verb] = self.revision
        for key in [("verb", verb), *_iter_conflict_keys(verb, changes)]:
            self._revisions_by_key[key][client.tab_id] = self.revision


def _changes_text(change: Change) -> bool:
    cells = {*(change.before or ()), *(change.after or ())}
    return change.table == "lines" and bool(cells & {"left", "node", "right", "set_aside"})


def _iter_conflict_keys(verb: str, changes: list[Change]) -> Iterator[Hashable]:
    """Yield the keys on which `changes` can conflict. Inserts and drafts overwrite nothing."""
    for table, row_id, before, _ in changes:
        if before is not None and before.keys() != {"drafted"}:
            yield (table, row_id) if table == "lines" else ("patterns", verb)
