"""The commands that change patterns. Each also updates the labels of their lines."""

import re
from collections.abc import Collection, Mapping

import polars as pl

from cpa._core import CpaError
from cpa.data import labels
from cpa.io.raw_table import PATTERN_TEXT_COLUMNS
from cpa.model.training_config import MAX_PATTERNS_PER_VERB
from cpa.project.database import ChangeSet, Row
from cpa.project.schema import RemovalReason
from cpa.workbench.commands import label_commands

TEXT_FIELDS = PATTERN_TEXT_COLUMNS
_MAX_NAME_CHARS = 200
_MAX_TEXT_CHARS = 2000
type PatternTexts = Mapping[str, str | None]


def create_pattern(
    change_set: ChangeSet, name: str | None, texts: PatternTexts, line_ids: Collection[int] = ()
) -> str:
    """Create a pattern and label `line_ids` with it. Return `name`, by default the next number."""
    name = _validate_name(change_set, name) if name else get_next_number(change_set)
    insert_pattern(change_set, name, texts, is_drafted=False)
    if line_ids:
        label_commands.label_lines(change_set, line_ids, name)
    change_set.title = f"Create pattern {name}"
    return name


def insert_pattern(change_set: ChangeSet, name: str, texts: PatternTexts, is_drafted: bool) -> None:
    patterns = change_set.project.select_patterns(change_set.verb)
    if len(patterns) + len(labels.NON_PATTERN_LABELS) >= MAX_PATTERNS_PER_VERB:
        raise CpaError(
            f"A verb can have {MAX_PATTERNS_PER_VERB} patterns with x and u. Merge some."
        )
    rank = max(patterns["rank"], default=0) + 1
    change_set.insert(
        "patterns",
        {"pattern": name, "rank": rank, **_build_text_cells(_normalize_texts(texts), is_drafted)},
    )


def update_pattern(change_set: ChangeSet, pattern: str, name: str, texts: PatternTexts) -> None:
    """Rename `pattern` to `name`, and set its `texts`, which clears their drafted flags."""
    row = _load_pattern_row(change_set, pattern)
    change_set.update(
        "patterns", row, **_build_text_cells(_normalize_texts(texts), is_drafted=False)
    )
    change_set.title = f"Edit pattern {pattern}"
    if name != pattern:
        name = _validate_name(change_set, name, current_name=pattern)
        change_set.update("patterns", row, pattern=name)
        _relabel_lines(change_set, {pattern: name})
        change_set.title = f"Rename {pattern} to {name}"


def move_pattern(change_set: ChangeSet, pattern: str, index: int) -> None:
    """Move `pattern` to the 0-based `index` in the verb's order."""
    moved_row = _load_pattern_row(change_set, pattern)
    rows = [
        row
        for row in change_set.project.select_patterns(change_set.verb).to_dicts()
        if row != moved_row
    ]
    rows.insert(max(index, 0), moved_row)
    for rank, row in enumerate(rows, 1):
        change_set.update("patterns", row, rank=rank)
    change_set.title = f"Move pattern {pattern}"


def renumber_patterns(change_set: ChangeSet) -> None:
    rows = change_set.project.select_patterns(change_set.verb).to_dicts()
    new_names = {row["pattern"]: str(number) for number, row in enumerate(rows, 1)}
    for row in rows:
        change_set.update("patterns", row, pattern=new_names[row["pattern"]])
    _relabel_lines(change_set, new_names)
    change_set.title = "Number the patterns in order"


def merge_patterns(change_set: ChangeSet, pattern: str, into: str) -> None:
    """Merge `pattern` into the pattern `into`.

    A text of `into` is replaced only if it is empty, or is drafted while that of `pattern` is not.
    """
    if pattern == into:
        raise CpaError("A pattern can't be merged with itself. Choose another.")
    source_row = _load_pattern_row(change_set, pattern)
    target_cells: Row = {"pattern_id": None, "merged_into": into}
    if into not in labels.NON_PATTERN_LABELS:
        target_row = _load_pattern_row(change_set, into)
        target_cells = {"pattern_id": target_row["id"], "merged_into": None}
        for text_field in (text_field for text_field in TEXT_FIELDS if source_row[text_field]):
            flag_column = f"drafted_{text_field}"
            if not target_row[text_field] or (
                target_row[flag_column] and not source_row[flag_column]
            ):
                change_set.update(
                    "patterns",
                    target_row,
                    **{text_field: source_row[text_field], flag_column: source_row[flag_column]},
                )
    change_set.delete("patterns", source_row)
    condition = "verb = ? AND pattern_id = ?"
    file_labels = change_set.project.select(
        "file_labels", (), condition, [change_set.verb, source_row["id"]]
    )
    for entry in file_labels.to_dicts():
        change_set.update("file_labels", entry, **target_cells)
    _relabel_lines(change_set, {pattern: into})
    change_set.title = f"Merge {pattern} into {into}"


def delete_pattern(change_set: ChangeSet, pattern: str) -> None:
    change_set.delete("patterns", _load_pattern_row(change_set, pattern))
    _relabel_lines(change_set, {pattern: None})
    change_set.title = f"Delete pattern {pattern}"


def split_pattern(
    change_set: ChangeSet, pattern: str, clusters: list[list[int]], drafts: list[PatternTexts]
) -> str:
    """Move the second of `clusters` from `pattern` to a new pattern, and return its name.

    Each pattern takes its entry in `drafts`, except for texts that the user wrote. The labels
    become bulk labels, since the clustering assigned them.
    """
    original_row = _load_pattern_row(change_set, pattern)
    if len(clusters) != 2 or len(drafts) != 2 or not all(clusters):
        raise CpaError("Each half of a split needs a line.")
    update_drafted_texts(change_set, original_row, drafts[0])
    name = get_next_number(change_set)
    insert_pattern(change_set, name, drafts[1], is_drafted=True)
    original_index = (
        change_set.project.select_patterns(change_set.verb)["pattern"].to_list().index(pattern)
    )
    move_pattern(change_set, name, original_index + 1)
    for cluster_pattern, line_ids in zip((pattern, name), clusters, strict=True):
        for row in change_set.project.select_lines(
            change_set.verb, "pattern", "how", "drafted", ids=line_ids
        ).to_dicts():
            if row["pattern"] == pattern:
                change_set.update(
                    "lines", row, pattern=cluster_pattern, how=labels.BULK, drafted=cluster_pattern
                )
            elif row["pattern"] is None:
                change_set.update("lines", row, drafted=cluster_pattern)
    change_set.title = f"Split {name} off {pattern}"
    return name


def update_drafted_texts(change_set: ChangeSet, row: Row, draft: PatternTexts) -> None:
    """Write the texts of `draft` to the pattern `row`, except over those that the user wrote."""
    texts = {
        text_field: draft[text_field]
        for text_field in TEXT_FIELDS
        if draft.get(text_field) and is_draftable(row, text_field)
    }
    change_set.update("patterns", row, **_build_text_cells(texts, is_drafted=True))


def is_draftable(row: Row, text_field: str) -> bool:
    """Return whether `text_field` of the pattern `row` is empty or drafted."""
    return row[text_field] is None or bool(row[f"drafted_{text_field}"])


def get_next_number(change_set: ChangeSet) -> str:
    existing_names = change_set.project.select_patterns(change_set.verb)["pattern"]
    used_numbers = (
        int(match[0]) for name in existing_names if (match := re.match(r"\d{1,6}", name))
    )
    return str(max(used_numbers, default=0) + 1)


def _build_text_cells(texts: PatternTexts, is_drafted: bool) -> Row:
    drafted_flags = {
        f"drafted_{text_field}": 1 if is_drafted and text else None
        for text_field, text in texts.items()
    }
    return {**texts, **drafted_flags}


def _relabel_lines(change_set: ChangeSet, new_names: Mapping[str, str | None]) -> None:
    """Apply `new_names`, where None clears a label. Include removed lines, for a later restore."""
    lines = change_set.project.select(
        "lines",
        ["id", *label_commands.LABEL_COLUMNS, "drafted"],
        "verb = ? AND (set_aside IS NULL OR set_aside IN (?, ?))",
        [change_set.verb, RemovalReason.FROM_FILE, RemovalReason.BY_USER],
    )
    lines = lines.with_columns(choices=labels.parse_alternatives(pl.col("pattern")).fill_null([]))
    for row in lines.to_dicts():
        choices = filter(None, (new_names.get(choice, choice) for choice in row["choices"]))
        pattern = "|".join(dict.fromkeys(choices))
        cells: Row = {"pattern": pattern} if pattern else dict.fromkeys(["pattern", "mark", "how"])
        if pattern in labels.NON_PATTERN_LABELS:
            cells["mark"] = None
        if row["pattern"] and not pattern:
            cells["labelled_at"] = None  # the user did not clear this label explicitly
        change_set.update(
            "lines", row, drafted=new_names.get(row["drafted"], row["drafted"]), **cells
        )


def _load_pattern_row(change_set: ChangeSet, pattern: str) -> Row:
    for row in (
        change_set.project.select_patterns(change_set.verb).filter(pattern=pattern).to_dicts()
    ):
        return row
    raise CpaError(f"{change_set.verb} has no pattern {pattern!r}. Choose another.")


def _normalize_texts(texts: PatternTexts) -> PatternTexts:
    normalized = {
        text_field: " ".join((texts.get(text_field) or "").split()) or None
        for text_field in TEXT_FIELDS
    }
    for text_field, text in normalized.items():
        if len(text or "") > _MAX_TEXT_CHARS:
            raise CpaError(f"The {text_field} is over {_MAX_TEXT_CHARS:,} characters. Shorten it.")
    return normalized


def _validate_name(change_set: ChangeSet, name: str, current_name: str = "") -> str:
    """Return `name` normalized. It must be unique, and survive a round trip via a spreadsheet."""
    name = " ".join(name.split())
    other_names = [
        other
        for other in change_set.project.select_patterns(change_set.verb)["pattern"]
        if other != current_name
    ]
    if labels.normalize_label(name) in map(
        labels.normalize_label, [*other_names, *labels.NON_PATTERN_LABELS]
    ):
        raise CpaError(f"The label {name!r} is taken. Choose another, or merge the two patterns.")
    if len(name) > _MAX_NAME_CHARS:
        raise CpaError(f"A label can have {_MAX_NAME_CHARS} characters. Shorten it.")
    cells = pl.DataFrame({"verb": change_set.verb, "label": [name, *other_names]})
    known_labels = cells[1:].rename({"label": "pattern"})
    parsed = labels.resolve_patterns(
        cells.with_columns(labels.clean_label(pl.col("label")).alias("label")), known_labels
    )
    is_date = cells["label"].str.contains(labels.DATE_REGEX)[0]
    if labels.list_unique_patterns(parsed["pattern"][:1]) != [name] or is_date:
        raise CpaError(
            f"In a spreadsheet, {name!r} would be taken for a date, an exploitation, a choice of "
            "labels or no label. Choose another, such as 3, 3b or Dismiss."
        )
    return name
