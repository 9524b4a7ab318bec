"""Finds which row of an edited file each of a project's lines is.

Rows match by the file's id column, or by their text apart from spelling and find-and-replace.
Text that is only similar is no proof, so a line with a person's work on it is then ambiguous.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import xxhash

from cpa._core import CpaError
from cpa.workbench.importing import rewording
from cpa.workbench.importing.rewording import Words

type RowPolicy = Literal["corrected", "new"]
"""Whether a row with changed text is the same line as before, or another."""

_ID_HEADING = re.compile(r"(?i)(?:(?:.*[\W_])?(?:id|index|key|line|no|nr|num|number|ref|row))?\W*")
_MIN_SIMILARITY = 0.5
_MIN_SIMILARITY_WITH_ID = 0.3
MAX_CHANGED_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Record:
    """A row of the file, or a line with the cells that its row had."""

    verb: str
    text_hash: str
    context: tuple[str, str]
    """The text to the left and to the right of the node."""
    position: int
    """Its index in its version of the file."""
    file_label: str
    cells: Mapping[str, str | None]
    """Those of the user's other columns."""
    work: Hashable = None
    """What a person did to the line in the workbench. None if nothing would be lost with it."""
    priority: int = 0
    """Among identical lines, the lowest is the last to lose its row."""
    is_current: bool = True
    """False for a line that already had no row, which only its id or its text restores."""

    @property
    def words(self) -> Words:
        return rewording.split_words(*self.context)


def hash_text(left: str, node: str, right: str) -> str:
    """Ignore letter case, spacing and punctuation, which spreadsheets change as they save."""
    parts = (re.sub(r"\W+", "", part.casefold()) for part in (left, node, right))
    return xxhash.xxh3_64_hexdigest("\t".join(parts).encode())


@dataclass
class RowMatcher:
    old: list[Record]
    new: list[Record]
    """`match` removes each record that it pairs from these two lists."""
    policy: RowPolicy | None
    pairs: dict[Record, Record] = field(default_factory=dict)
    """The old record for each new one."""
    ambiguous_pairs: list[tuple[Record, Record]] = field(default_factory=list)

    def match(self) -> None:
        all_old, all_new = [record for record in self.old if record.is_current], self.new
        columns = sorted(
            {name for record in all_old for name in record.cells}
            & {name for record in all_new[:1] for name in record.cells}
        )
        id_like = sorted(filter(_has_id_heading, columns), key=lambda name: name.lower() != "id")
        # A column that numbers the rows afresh after each edit says nothing about a row.
        renumbered = [name for name in id_like if _is_renumbered(name, all_old, all_new)]
        columns = [name for name in columns if name not in renumbered]
        for name in id_like:
            if name not in renumbered and _has_unique_cells(name, all_old, all_new):
                self._match_ids(name)
                break

        def get_cells(record: Record) -> Hashable:
            return record.verb, record.text_hash, *map(record.cells.get, columns)

        self._match_groups(lambda record: (get_cells(record), record.file_label), is_exact=True)
        self._match_groups(get_cells, is_exact=True)
        self._match_groups(lambda record: (record.verb, record.text_hash), is_exact=False)
        self._match_groups(lambda record: record.text_hash, is_exact=False)
        self._match_replacements()
        self._match_similar()
        self._match_positions(all_old, all_new)

    def _match_ids(self, column: str) -> None:
        # A current line overrides a removed one that had the same id.
        olds = sorted(self.old, key=lambda record: record.is_current)
        by_id = {record.cells.get(column): record for record in olds}
        new_texts = {record.text_hash for record in self.new}
        for new in self.new:
            if not new.cells[column] or not (old := by_id.get(new.cells[column])):
                continue
            is_equal = old.text_hash == new.text_hash
            similarity = 1 if is_equal else rewording.compute_similarity(old.words, new.words)
            if old.is_current:
                is_same = similarity >= _MIN_SIMILARITY_WITH_ID or not any(new.words)
                self._pair(old, new, is_certain=is_same or old.work is None)
            elif is_equal or (similarity >= _MIN_SIMILARITY and old.text_hash not in new_texts):
                # The id of a deleted row may have been given to another.
                self._pair(old, new, is_certain=is_equal or _is_respelled(old, new))
        self._drop_paired()

    def _match_groups(self, get_key: Callable[[Record], Hashable], is_exact: bool) -> None:
        """Pair the records that have equal keys. If `is_exact`, such rows are interchangeable."""
        groups: dict[Hashable, tuple[list[Record], list[Record]]] = defaultdict(lambda: ([], []))
        for side, records in enumerate([self.old, self.new]):
            for record in records:
                groups[get_key(record)][side].append(record)
        for olds, news in groups.values():
            kept = set(sorted(olds, key=lambda record: record.priority)[: len(news)])
            contenders = [record for record in olds if record.is_current or record in kept]
            is_certain = is_exact or len({record.work for record in contenders}) == 1
            for old, new in zip(filter(kept.__contains__, olds), news, strict=False):
                self._pair(old, new, is_certain)
        self._drop_paired()

    def _match_replacements(self) -> None:
        """Pair the rows that a find-and-replace has changed, in linear time."""
        words = {record: record.words for record in [*self.old, *self.new] if record.is_current}
        sides = [[record for record in side if record in words] for side in (self.old, self.new)]
        replaced = rewording.find_replaced_words(
            *([words[each] for each in side] for side in sides)
        )
        groups: dict[Hashable, tuple[list[Record], list[Record]]] = defaultdict(lambda: ([], []))
        for side, records in enumerate(sides):
            for record in records:
                groups[record.verb, rewording.mask_words(words[record], replaced)][side].append(
                    record
                )
        pairs = [
            (olds[0], news[0]) for olds, news in groups.values() if len(olds) == len(news) == 1
        ]
        edits = [rewording.find_edits(words[old], words[new]) for old, new in pairs]
        recurring = rewording.find_recurring_edits(edits)
        for (old, new), row_edits in zip(pairs, edits, strict=True):
            if all(edit in recurring or rewording.is_spelling_edit(edit) for edit in row_edits):
                self._pair(old, new, is_certain=True)
        self._drop_paired()

    def _match_similar(self) -> None:
        olds = [record for record in self.old if record.is_current]
        if len(olds) > MAX_CHANGED_ROWS or len(self.new) > MAX_CHANGED_ROWS:
            olds = [record for record in olds if record.work is not None]
        is_too_large = len(olds) * len(self.new) > MAX_CHANGED_ROWS**2
        if not olds or not self.new or (is_too_large and self.policy == "new"):
            return
        if is_too_large:
            raise CpaError(
                f"Over {MAX_CHANGED_ROWS:,} rows have new text, which is too many to match with "
                "their lines. Change fewer at a time, or add --changed-rows new."
            )
        from scipy.optimize import linear_sum_assignment

        similarities = rewording.compute_similarities(
            [record.words for record in olds], [record.words for record in self.new]
        )
        similarities[similarities < _MIN_SIMILARITY] = 0
        has_work = np.array([record.work is not None for record in olds])
        for row, column in zip(*linear_sum_assignment(similarities, maximize=True), strict=True):
            if similarities[row, column]:
                # Another line with work may be the true origin of this row.
                is_certain = not similarities[has_work, column].any()
                old, new = olds[row], self.new[column]
                is_nearest = (similarities[:, column] >= similarities[row, column]).sum() == 1
                self._pair(old, new, is_certain or (is_nearest and _is_respelled(old, new)))
        self._drop_paired()

    def _match_positions(self, all_old: Sequence[Record], all_new: Sequence[Record]) -> None:
        """A row that stands where a line with work stood may be that line, heavily reworded."""
        old_runs = _group_unpaired(all_old, {old: old for old in self.pairs.values()})
        new_runs = _group_unpaired(all_new, self.pairs)
        doubted = {record for pair in self.ambiguous_pairs for record in pair}
        for anchor, olds in old_runs.items():
            news = new_runs.get(anchor, [])
            for old, new in zip(olds, news, strict=True) if len(olds) == len(news) else []:
                is_open = old.work is not None and doubted.isdisjoint([old, new])
                if is_open and rewording.could_be_rewrite(old.words, new.words):
                    self._pair(old, new, is_certain=False)
        self._drop_paired()

    def _pair(self, old: Record, new: Record, is_certain: bool) -> None:
        if not is_certain:
            self.ambiguous_pairs.append((old, new))
        if is_certain or self.policy != "new":
            self.pairs[new] = old

    def _drop_paired(self) -> None:
        paired = {*self.pairs, *self.pairs.values()}
        self.old = [record for record in self.old if record not in paired]
        self.new = [record for record in self.new if record not in paired]


def _is_respelled(old: Record, new: Record) -> bool:
    return all(map(rewording.is_spelling_edit, rewording.find_edits(old.words, new.words)))


def _has_id_heading(name: str) -> bool:
    return bool(_ID_HEADING.fullmatch(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)))


def _has_unique_cells(column: str, *versions: Sequence[Record]) -> bool:
    cells = (
        [each.cells[column] for each in records if each.cells.get(column)] for records in versions
    )
    return all(0 < len(ids) == len(set(ids)) for ids in cells)


def _is_renumbered(column: str, old: Sequence[Record], new: Sequence[Record]) -> bool:
    """Return whether a row whose text is unique has another value in `column` than it had."""

    def index_by_text(records: Sequence[Record]) -> dict[str, str | None]:
        counts = Counter(record.text_hash for record in records)
        unique = (record for record in records if counts[record.text_hash] == 1)
        return {record.text_hash: record.cells.get(column) for record in unique}

    before, after = index_by_text(old), index_by_text(new)
    return any(before[text] not in (after[text], None) for text in before.keys() & after.keys())


def _group_unpaired(
    records: Iterable[Record], anchors: Mapping[Record, Record]
) -> dict[Record | None, list[Record]]:
    """Group the `records` that are not in `anchors` by the anchor of the last one before them."""
    runs = defaultdict(list)
    anchor = None
    for record in sorted(records, key=lambda record: record.position):
        if record in anchors:
            anchor = anchors[record]
        else:
            runs[anchor].append(record)
    return runs
