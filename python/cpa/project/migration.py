"""Fills the tables that version 2 of a project added, from a project of version 1."""

import json
import sqlite3
from dataclasses import dataclass, field
from typing import Any, NamedTuple

_UNKNOWN_FILE = ""
"""Version 1 did not record which file a pattern came from, so all files share these labels."""
_LINES_FILE_ID, _LEXICON_FILE_ID = 0, 1
_TEXT_COLUMNS = ("notation", "implicature")

type _Cells = dict[str, Any]
type _LabelKey = tuple[str, str]
"""A verb and one of its labels in the input files."""
type _Target = int | str
"""A pattern's id, or the `x` or `u` that it was merged into."""


class _Action(NamedTuple):
    id: int
    verb: str
    title: str
    pattern_changes: list[tuple[int, _Cells | None, _Cells | None]]


@dataclass
class _History:
    """Replays a project's pattern changes, and tracks the target of each file label."""

    patterns: dict[int, _Cells]
    targets: dict[_LabelKey, _Target] = field(default_factory=dict)
    texts: dict[int, _Cells] = field(default_factory=dict)
    """Each pattern's notation and implicature, as imported from a lexicon."""
    first_ids: dict[_LabelKey, int] = field(default_factory=dict)
    merges: list[tuple[int, _LabelKey, int, _Target]] = field(default_factory=list)
    """For each merge: the action's id, the label, and its targets before and after."""

    def replay(self, actions: list[_Action]) -> None:
        for action in reversed(actions):
            for pattern_id, before, _ in reversed(action.pattern_changes):
                self._apply(pattern_id, before)
        for pattern_id, cells in self.patterns.items():
            self._bind_label(pattern_id)
            self._record_texts(pattern_id, cells)
        for action in actions:
            for pattern_id, before, after in action.pattern_changes:
                if after is None and action.title.startswith("Merge "):
                    self._record_merge(action, pattern_id)
                self._apply(pattern_id, after)
                if after is not None and action.title.startswith("Read "):
                    self._record_texts(pattern_id, after)
                    if before is None:
                        self._bind_label(pattern_id)

    def _apply(self, pattern_id: int, cells: _Cells | None) -> None:
        if cells is None:
            self.patterns.pop(pattern_id, None)
        else:
            self.patterns.setdefault(pattern_id, {}).update(cells)

    def _bind_label(self, pattern_id: int) -> None:
        key = self.patterns[pattern_id]["verb"], self.patterns[pattern_id]["pattern"]
        self.targets[key] = self.first_ids[key] = pattern_id

    def _record_texts(self, pattern_id: int, cells: _Cells) -> None:
        texts = {name: cells[name] for name in _TEXT_COLUMNS if name in cells}
        self.texts.setdefault(pattern_id, {}).update(texts)

    def _record_merge(self, action: _Action, merged_id: int) -> None:
        name = action.title.removeprefix(f"Merge {self.patterns[merged_id]['pattern']} into ")
        ids = {(row["verb"], row["pattern"]): key for key, row in self.patterns.items()}
        for key, target in self.targets.items():
            if target == merged_id:
                self.targets[key] = ids.get((action.verb, name), name)
                self.merges.append((action.id, key, merged_id, self.targets[key]))


def add_file_labels(database: sqlite3.Connection) -> None:
    """Recover the pattern that each label of the input files stands for, from the undo log.

    A pattern came from a file if it precedes the log, or if reading a file created it.
    """
    columns = ("verb", "pattern", *_TEXT_COLUMNS)
    rows = database.execute(f"SELECT id, {', '.join(columns)} FROM patterns")
    history = _History({key: dict(zip(columns, cells, strict=True)) for key, *cells in rows})
    query = "SELECT id, verb, title, changes FROM actions WHERE NOT is_undone ORDER BY id"
    try:
        history.replay(
            [
                _Action(
                    key, verb, title, [row[1:] for row in json.loads(log) if row[0] == "patterns"]
                )
                for key, verb, title, log in database.execute(query)
            ]
        )
        _merge_verb_options(database)
    except (LookupError, TypeError, ValueError) as error:
        raise sqlite3.DatabaseError("its history cannot be read") from error

    has_lexicon = database.execute("DELETE FROM settings WHERE name GLOB 'lexicon *'").rowcount > 0
    for file_id in [_LINES_FILE_ID, _LEXICON_FILE_ID][: 1 + has_lexicon]:
        _insert_file(database, file_id, history)
    database.execute("INSERT INTO files (name, is_lexicon) SELECT DISTINCT name, 0 FROM inputs")


def _insert_file(database: sqlite3.Connection, file_id: int, history: _History) -> None:
    """Insert a file and its labels, and add them to logged merges so that undo restores them."""
    is_lexicon = file_id == _LEXICON_FILE_ID
    query = "INSERT INTO files (id, name, is_lexicon) VALUES (?, ?, ?)"
    database.execute(query, [file_id, _UNKNOWN_FILE, is_lexicon])
    entry_ids = {}
    for key, target in history.targets.items():
        texts = history.texts[history.first_ids[key]] if is_lexicon else {}
        entry_ids[key] = database.execute(
            "INSERT INTO file_labels (file_id, verb, label, pattern_id, merged_into, notation, "
            "implicature) VALUES (?, ?, ?, ?, ?, ?, ?)",
            [file_id, *key, *_encode_target(target).values(), *map(texts.get, _TEXT_COLUMNS)],
        ).lastrowid
    for action_id, key, before, after in history.merges:
        change = ["file_labels", entry_ids[key], _encode_target(before), _encode_target(after)]
        query = "UPDATE actions SET changes = json_insert(changes, '$[#]', json(?)) WHERE id = ?"
        database.execute(query, [json.dumps(change), action_id])


def _encode_target(target: _Target) -> _Cells:
    is_id = isinstance(target, int)
    return {"pattern_id": target if is_id else None, "merged_into": None if is_id else target}


def _merge_verb_options(database: sqlite3.Connection) -> None:
    """Give a file's latest import all its verbs. Version 1 imported it once for each `--verb`."""
    verbs_by_name: dict[str, list[str]] = {}
    for input_id, name, options_json in database.execute(
        "SELECT id, name, options FROM inputs"
    ).fetchall():
        options, verbs = json.loads(options_json), verbs_by_name.setdefault(name, [])
        if isinstance(options.get("verb"), str):
            verbs += [] if options["verb"] in verbs else [options["verb"]]
            if len(verbs) > 1:
                query = "UPDATE inputs SET options = ? WHERE id = ?"
                database.execute(query, [json.dumps(options | {"verb": verbs}), input_id])
