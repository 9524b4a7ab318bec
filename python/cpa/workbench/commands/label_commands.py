"""The commands that label or remove lines."""

import re
import time
from collections.abc import Collection, Mapping

from cpa._core import CpaError
from cpa.data.labels import BULK, NON_PATTERN_LABELS
from cpa.io.import_report import format_count
from cpa.project.database import LINES_REMOVED_MESSAGE, ChangeSet, Row
from cpa.project.schema import RemovalReason

LABEL_COLUMNS = ["pattern", "mark", "how", "labelled_at"]
_EXPLOITATION_CODE_REGEX = re.compile("[acefs]+")


def label_lines(
    change_set: ChangeSet,
    line_ids: Collection[int],
    pattern: str | None,
    exploitation_code: str | None = None,
) -> None:
    """Label `line_ids` as `pattern`, or clear their labels if it is None.

    A line that already has `pattern` keeps its code, unless `exploitation_code` is given.
    """
    _check_patterns_exist(change_set, [pattern] if pattern else [])
    if exploitation_code is not None and (
        not _EXPLOITATION_CODE_REGEX.fullmatch(exploitation_code)
        or pattern in [None, *NON_PATTERN_LABELS]
    ):
        raise CpaError("An exploitation is a pattern with .e, .a, .c, .f or .s after it.")
    for row in _load_rows(change_set, line_ids):
        is_same_pattern = row["pattern"] == pattern
        if pattern is None and not is_same_pattern:
            _set_label(change_set, row, None, None, None)
        elif is_same_pattern and (pattern is None or len(line_ids) > 1):
            change_set.update("lines", row, mark=exploitation_code or row["mark"])
        else:
            _set_label(
                change_set,
                row,
                pattern,
                exploitation_code or (row["mark"] if is_same_pattern else None),
                _get_label_origin(line_ids, "key"),
            )
    count_text = format_count(len(line_ids), "line")
    change_set.title = (
        f"Label {count_text} as {pattern}" if pattern else f"Clear the label of {count_text}"
    )


def accept_suggestions(change_set: ChangeSet, suggestions: Mapping[int, str]) -> None:
    """Label unlabelled lines with the `suggestions` that the page showed, which may be stale."""
    _check_patterns_exist(change_set, suggestions.values())
    for row in _load_rows(change_set, suggestions):
        if row["pattern"] is None:
            _set_label(
                change_set,
                row,
                suggestions[row["id"]],
                None,
                _get_label_origin(suggestions, "accepted"),
            )
    change_set.title = f"Accept {format_count(len(change_set.changes), 'suggestion')}"


def mark_exploitations(
    change_set: ChangeSet, patterns: Mapping[int, str], is_exploitation: bool
) -> None:
    """Set or clear the exploitation code. An unlabelled line takes its entry in `patterns`."""
    _check_patterns_exist(change_set, patterns.values())
    for row in _load_rows(change_set, patterns):
        pattern = row["pattern"] or patterns[row["id"]]
        exploitation_code = (
            (row["mark"] or "e") if is_exploitation and pattern not in NON_PATTERN_LABELS else None
        )
        if row["pattern"]:
            change_set.update("lines", row, mark=exploitation_code)
        elif exploitation_code:
            _set_label(
                change_set, row, pattern, exploitation_code, _get_label_origin(patterns, "accepted")
            )
    usage = "exploited" if is_exploitation else "normal"
    change_set.title = f"Mark {format_count(len(patterns), 'line')} as {usage}"


def _set_label(
    change_set: ChangeSet,
    row: Row,
    pattern: str | None,
    exploitation_code: str | None,
    origin: str | None,
) -> None:
    """Write a label to `row`, with the current time. `origin` is stored in the column `how`."""
    now_ms = time.time_ns() // 1_000_000
    change_set.update(
        "lines", row, pattern=pattern, mark=exploitation_code, how=origin, labelled_at=now_ms
    )


def _get_label_origin(line_ids: Collection[int], single_line_origin: str) -> str:
    """Return `BULK` for several `line_ids`, since the user did not verify each line."""
    return single_line_origin if len(line_ids) == 1 else BULK


def _load_rows(change_set: ChangeSet, line_ids: Collection[int]) -> list[Row]:
    rows = change_set.project.select_lines(change_set.verb, *LABEL_COLUMNS, ids=line_ids).to_dicts()
    if len(rows) < len(set(line_ids)):
        raise CpaError(LINES_REMOVED_MESSAGE)
    return rows


def _check_patterns_exist(change_set: ChangeSet, patterns: Collection[str]) -> None:
    for name in set(patterns) - {
        *change_set.project.select_patterns(change_set.verb)["pattern"],
        *NON_PATTERN_LABELS,
    }:
        raise CpaError(f"{change_set.verb} has no pattern {name!r}. Create it first.")


def remove_lines(change_set: ChangeSet, line_ids: Collection[int]) -> None:
    """Hide the lines from the workbench, its exports and every command. It can be undone."""
    lines = change_set.project.select_lines(change_set.verb, "set_aside", ids=line_ids).to_dicts()
    if len(lines) < len(set(line_ids)):
        raise CpaError(LINES_REMOVED_MESSAGE)
    for line in lines:
        change_set.update("lines", line, set_aside=RemovalReason.BY_USER)
    change_set.title = f"Remove {format_count(len(lines), 'line')}"
