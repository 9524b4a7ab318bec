"""Applies a version of an input file to a project, which may have lines from an earlier one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from cpa._core import CpaError
from cpa.data import labels
from cpa.entries.entry_data import get_label_sort_keys
from cpa.io.import_report import format_count
from cpa.project.database import Row
from cpa.project.schema import RemovalReason
from cpa.workbench.commands import pattern_commands
from cpa.workbench.importing.label_map import LabelMap
from cpa.workbench.importing.row_matching import Record, RowMatcher, RowPolicy, hash_text

TEXT_COLUMNS = ["left", "node", "right"]
_LABEL_COLUMNS = ["pattern", "mark", "how"]
FILED = pl.concat_str(pl.col(_LABEL_COLUMNS).fill_null(""), separator="\t")
"""A label as the file had it, by which to tell later whether it was changed there."""
_MIN_RENUMBERED_ROWS = 3
_MAX_LISTED = 5
_SNIPPET_CHARS = 60

type Cells = Mapping[str, str | None]


@dataclass
class ImportSummary:
    added: int = 0
    reworded: int = 0
    relabelled: int = 0
    removed: int = 0
    redefined: int = 0
    conflicting_rows: list[int] = field(default_factory=list)
    conflicting_patterns: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        counts = {
            "New lines: {:,}.": self.added,
            "Lines with corrected text: {:,}.": self.reworded,
            "Labels taken from it: {:,}.": self.relabelled,
            "Patterns with new text: {:,}.": self.redefined,
            "Lines that it no longer has, which are removed: {:,}. They return with their labels "
            "if it has them again, unless --purge has erased them.": self.removed,
        }
        sentences = [template.format(count) for template, count in counts.items() if count]
        if self.conflicting_rows:
            sentences.append(
                f"Labels not taken, because you set those lines in the workbench: "
                f"{len(self.conflicting_rows):,} (rows {format_list(self.conflicting_rows)})."
            )
        if self.conflicting_patterns:
            sentences.append(
                "Text not taken, because the workbench has changed or deleted those patterns: "
                f"{format_list(self.conflicting_patterns)}."
            )
        return " ".join(sentences) or "No line or label is new."


def format_list(items: Iterable[object]) -> str:
    texts = list(map(str, items))
    more = f" and {len(texts) - _MAX_LISTED:,} more" if len(texts) > _MAX_LISTED else ""
    return ", ".join(texts[:_MAX_LISTED]) + more


def merge_lexicon(label_map: LabelMap, rows: list[Row], summary: ImportSummary) -> None:
    """Apply one verb's `rows` of a lexicon, by a three-way merge with its earlier version."""
    label_map.follow_renumbering(_find_moved_texts(label_map, rows))
    if any(_has_moved_text(label_map, row) for row in rows):
        label_map.question(row["pattern"] for row in rows)
    for row in rows:
        label, key = row["pattern"], labels.normalize_label(row["pattern"])
        texts = {part: row[part] for part in pattern_commands.TEXT_FIELDS}
        entry = label_map.entries.get(key)
        if entry and texts.items() <= entry.items():
            continue
        is_deleted = entry is not None and label_map.lookup(label) is None
        name = None if is_deleted else label_map.resolve(label, texts)
        edit, entry = label_map.edit, label_map.entries[key]
        patterns = edit.project.select_patterns(edit.verb).filter(
            pl.col("pattern").eq_missing(name)
        )
        pattern = next(iter(patterns.to_dicts()), None)
        change_count = len(edit.changes)
        for part in (part for part in texts if texts[part] != entry[part]):
            is_draft = row[f"drafted_{part}"]
            is_unchanged = pattern is not None and pattern[part] == entry[part]
            if pattern and (
                is_unchanged or (texts[part] and pattern_commands.is_draftable(pattern, part))
            ):
                cells = {part: texts[part], f"drafted_{part}": 1 if is_draft else None}
                edit.update("patterns", pattern, **cells)
            elif texts[part] and not is_draft and (not pattern or pattern[part] != texts[part]):
                summary.conflicting_patterns.append(f"{edit.verb} {label} ({part})")
        summary.redefined += len(edit.changes) > change_count
        edit.update("file_labels", entry, **texts)


def _find_moved_texts(label_map: LabelMap, rows: list[Row]) -> dict[str, str]:
    """Return the earlier label of each of `rows` whose text the lexicon had under another label."""

    def get_texts(row: Row) -> tuple[str | None, ...]:
        return tuple(row[part] for part in pattern_commands.TEXT_FIELDS)

    entries = [entry for entry in label_map.entries.values() if any(get_texts(entry))]
    current = {(labels.normalize_label(row["pattern"]), get_texts(row)) for row in rows}
    vacated = {
        get_texts(entry): entry["label"]
        for entry in entries
        if (labels.normalize_label(entry["label"]), get_texts(entry)) not in current
    }
    return {row["pattern"]: vacated[get_texts(row)] for row in rows if get_texts(row) in vacated}


def _has_moved_text(label_map: LabelMap, row: Row) -> bool:
    """Return whether `row` now has the text of another label, as in a renumbered lexicon."""
    entry = label_map.entries.get(labels.normalize_label(row["pattern"]))
    namesakes = (each for each in label_map.patterns.values() if each["pattern"] == row["pattern"])
    others = [*label_map.entries.values(), *namesakes]
    return entry is not None and any(
        row[part] and row[part] != entry[part] and any(row[part] == other[part] for other in others)
        for part in pattern_commands.TEXT_FIELDS
    )


@dataclass
class LineMerge:
    """Brings the rows of one file into a project. What a person did there beats the file."""

    file_name: str
    get_label_map: Callable[[str], LabelMap]
    """Takes a verb."""
    policy: RowPolicy | None
    summary: ImportSummary

    def run(
        self,
        old: Iterable[tuple[Row, Cells]],
        new: Iterable[tuple[Row, Cells]],
        row_numbers: list[int],
    ) -> list[int]:
        """Merge the `new` rows into the `old` lines, and return the indices of rows to erase.

        `row_numbers` has each new row's number in the file, for messages.
        """
        self._row_numbers = row_numbers
        lines = {self._describe_line(line, cells): line for line, cells in old}
        rows = {_describe_row(row, cells): row for row, cells in new}
        matcher = RowMatcher(list(lines), list(rows), self.policy)
        matcher.match()
        if matcher.ambiguous_pairs and self.policy is None:
            raise self._explain([(lines[old], rows[new]) for old, new in matcher.ambiguous_pairs])

        unmatched = [(record, lines[record]) for record in matcher.old]
        pairs: list[tuple[Row | None, Row]] = []
        for record, row in rows.items():
            match = matcher.pairs.get(record)
            if match and _is_displaced(lines[match], row):
                unmatched.append((match, lines[match]))
                match = None
            pairs.append((lines[match] if match else None, row))
        self._resolve_labels(pairs)
        for record, line in unmatched:
            self._remove_line(line, has_work=record.work is not None)
        for previous, row in pairs:
            if previous is None:
                self._insert_line(row)
            else:
                self._update_line(previous, row)
        return [
            row["row"] for line, row in pairs if line and line["set_aside"] == RemovalReason.ERASED
        ]

    def _describe_line(self, line: Row, cells: Cells) -> Record:
        removal = line["set_aside"]
        if removal == RemovalReason.ERASED:
            return Record(line["verb"], line["filed"], ("", ""), 0, "", {}, removal, 3, False)
        work = None
        if removal == RemovalReason.BY_USER:
            work = removal
        elif _was_usable(line) and (line["labelled_at"] or self._differs_from_file(line)):
            work = tuple(line[column] for column in _LABEL_COLUMNS)
        priority = {RemovalReason.BY_USER: 2, RemovalReason.FROM_FILE: 4}.get(
            removal, int(work is None)
        )
        is_current = removal != RemovalReason.FROM_FILE
        return replace(
            _describe_row(line, cells), work=work, priority=priority, is_current=is_current
        )

    def _differs_from_file(self, line: Row) -> bool:
        label, mark, how = line["filed"].split("\t")
        names = list(map(self.get_label_map(line["verb"]).lookup, labels.split_alternatives(label)))
        expected = ["|".join(dict.fromkeys(filter(None, names))), mark, how]
        return None in names or expected != [line[column] or "" for column in _LABEL_COLUMNS]

    def _resolve_labels(self, pairs: list[tuple[Row | None, Row]]) -> None:
        """Bind the labels that will be taken, so that new patterns are created in label order."""
        pairs_by_verb = defaultdict(list)
        for line, row in pairs:
            if not row["set_aside"]:
                pairs_by_verb[row["verb"]].append((line, row))
        for verb, verb_pairs in pairs_by_verb.items():
            label_map = self.get_label_map(verb)
            label_map.follow_renumbering(_find_moved_labels(verb_pairs))
            if _has_project_numbering(label_map, verb_pairs):
                label_map.question(_sort_labels(row for _, row in verb_pairs))
            for label in _sort_labels(row for line, row in verb_pairs if _takes_label(line, row)):
                label_map.resolve(label)

    def _translate_label(self, row: Row) -> Row:
        """Return the label columns of `row`, with the project's names for its patterns."""
        if row["set_aside"] or not row["pattern"]:
            return {column: row[column] for column in _LABEL_COLUMNS}
        names = map(
            self.get_label_map(row["verb"]).lookup, labels.split_alternatives(row["pattern"])
        )
        pattern = "|".join(dict.fromkeys(filter(None, names)))
        mark = None if pattern in labels.NON_PATTERN_LABELS else row["mark"]
        return {"pattern": pattern, "mark": mark, "how": row["how"]}

    def _insert_line(self, row: Row) -> None:
        label_map = self.get_label_map(row["verb"])
        # An export's predictions are all that is left of a draft's choice of lines.
        drafted = row["drafted"] and label_map.lookup(row["drafted"])
        drafted = drafted if drafted in label_map.drafted_names else None
        label_map.edit.insert("lines", row | self._translate_label(row) | {"drafted": drafted})
        self.summary.added += not row["set_aside"]

    def _remove_line(self, line: Row, has_work: bool) -> None:
        edit = self.get_label_map(line["verb"]).edit
        self.summary.removed += line["set_aside"] is None
        if not has_work and line["set_aside"] != RemovalReason.FROM_FILE:
            edit.delete("lines", line)
        elif line["set_aside"] is None:
            edit.update("lines", line, set_aside=RemovalReason.FROM_FILE)

    def _update_line(self, line: Row, row: Row) -> None:
        cells = {"input": row["input"], "row": row["row"]}
        if not _is_frozen(line, row):
            cells |= {name: row[name] for name in ["filed", "set_aside", "source", *TEXT_COLUMNS]}
            self.summary.added += bool(line["set_aside"] and not row["set_aside"])
            self.summary.reworded += any(row[name] != line[name] for name in TEXT_COLUMNS)
            if _takes_label(line, row):
                cells |= (label := self._translate_label(row))
                self.summary.relabelled += (
                    not row["set_aside"] and not label.items() <= line.items()
                )
            elif _normalize_filed(line) != _normalize_filed(row):
                label = self._translate_label(row)
                if (label["pattern"], label["mark"]) != (line["pattern"], line["mark"]):
                    self.summary.conflicting_rows.append(self._row_numbers[row["row"]])
        self.get_label_map(line["verb"]).edit.update("lines", line, **cells)

    def _explain(self, pairs: list[tuple[Row, Row]]) -> CpaError:
        line, row = pairs[0]
        row_numbers = sorted(self._row_numbers[row["row"]] for _, row in pairs)
        return CpaError(
            f"{self.file_name} has {format_count(len(pairs), 'changed row')} "
            f"({format_list(row_numbers)}) that may or may not be lines which you worked on in the "
            "workbench, and no id that settles it. "
            f"Row {self._row_numbers[row['row']]} reads {_quote(row)}, and the project "
            f"has {_quote(line)}. Nothing was changed. Add --changed-rows corrected to keep your "
            "labels on these rows, or --changed-rows new if they are other lines."
        )


def _describe_row(row: Row, cells: Cells) -> Record:
    text_hash = hash_text(row["left"], row["node"], row["right"])
    context = row["left"], row["right"]
    return Record(row["verb"], text_hash, context, row["row"], _normalize_filed(row), cells)


def _normalize_filed(row: Row) -> str:
    label, _, rest = row["filed"].partition("\t")
    return "\t".join([*map(labels.normalize_label, labels.split_alternatives(label)), rest])


def _was_usable(line: Row) -> bool:
    return line["set_aside"] is None or line["set_aside"] in RemovalReason


def _is_displaced(line: Row, row: Row) -> bool:
    """Return whether `row` now has another verb, or has new text in which no hit can be used."""
    if line["set_aside"] in (RemovalReason.BY_USER, RemovalReason.ERASED):
        return False
    has_new_verb = bool(row["verb"]) and row["verb"] != line["verb"]
    has_new_text = hash_text(*map(row.__getitem__, TEXT_COLUMNS)) != hash_text(
        *map(line.__getitem__, TEXT_COLUMNS)
    )
    return has_new_verb or (has_new_text and bool(row["set_aside"]) and _was_usable(line))


def _is_frozen(line: Row, row: Row) -> bool:
    """A line stays as it is if a person removed it, or if its row can no longer be used."""
    is_removed = line["set_aside"] in (RemovalReason.BY_USER, RemovalReason.ERASED)
    return is_removed or bool(row["set_aside"] and _was_usable(line))


def _takes_label(line: Row | None, row: Row) -> bool:
    if line is None or not _was_usable(line):
        return True
    is_open = line["labelled_at"] is None and not _is_frozen(line, row)
    return is_open and _normalize_filed(line) != _normalize_filed(row)


def _find_moved_labels(pairs: list[tuple[Row | None, Row]]) -> dict[str, str]:
    """Return the earlier label of each label to which all the rows of that one have moved.

    The result is empty unless a label is reused, as in a swap. Otherwise this is plain relabelling.
    """
    destinations = defaultdict(list)
    for line, row in pairs:
        label = line["filed"].partition("\t")[0] if line and line["set_aside"] is None else ""
        if label and row["pattern"] and label not in labels.NON_PATTERN_LABELS and "|" not in label:
            destinations[label].append(row["pattern"])
    moved = {old: new for old, new in destinations.items() if len(set(new)) == 1 and new[0] != old}
    moves = {new[0]: old for old, new in moved.items() if new[0] not in labels.NON_PATTERN_LABELS}
    is_merge = len(moves) < len(moved) or any(new in destinations.keys() - moved for new in moves)
    is_reused = not moves.keys().isdisjoint(moved)
    has_evidence = sum(map(len, moved.values())) >= _MIN_RENUMBERED_ROWS
    return moves if is_reused and has_evidence and not is_merge else {}


def _has_project_numbering(label_map: LabelMap, pairs: list[tuple[Row | None, Row]]) -> bool:
    """Return whether most renumbered lines now have their new numbers, as in an export."""
    renumbered = [
        row["pattern"] == line["pattern"]
        for line, row in pairs
        if line and line["pattern"] and line["set_aside"] is None
        if row["pattern"] and label_map.lookup(line["pattern"]) != line["pattern"]
        if not (label := line["filed"].partition("\t")[0])
        or label_map.lookup(label) == line["pattern"]
    ]
    return sum(renumbered) > max(1, len(renumbered) / 2)


def _sort_labels(rows: Iterable[Row]) -> list[str]:
    names = (name for row in rows for name in labels.split_alternatives(row["pattern"] or ""))
    table = pl.DataFrame({"pattern": list(dict.fromkeys(names))}, {"pattern": pl.String})
    return table.sort(*get_label_sort_keys(), nulls_last=True, maintain_order=True)[
        "pattern"
    ].to_list()


def _quote(row: Row) -> str:
    parts = row["left"][-_SNIPPET_CHARS:], row["node"], row["right"][:_SNIPPET_CHARS]
    return repr(" ".join(parts).strip())
