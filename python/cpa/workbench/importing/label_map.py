"""What each label of an input file stands for in a project, however the patterns have changed.

The map is stored by pattern id, so renaming and renumbering do not touch it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal

from cpa.data.labels import NON_PATTERN_LABELS, normalize_label
from cpa.project.database import ChangeSet, Row
from cpa.workbench.commands import pattern_commands

type LabelPolicy = Literal["own", "project"]
"""Whether an ambiguous label is in the file's own numbering, or in the project's present one."""
type Target = int | str
"""A pattern's id, or the `x` or `u` that the pattern was merged into."""

_POSITIONAL_LABEL = re.compile(r"\d.*|[a-z]")
"""Two people can give such a label to different patterns. A name such as `dismiss` is safe."""


class LabelMap:
    """The labels of one file for one verb. Changes are part of `edit`, so they can be undone."""

    def __init__(
        self, edit: ChangeSet, file_id: int, is_new_file: bool, policy: LabelPolicy | None
    ) -> None:
        self.edit = edit
        self.ambiguous_labels: list[str] = []
        """If `policy` is None and this is not empty, the caller must roll `edit` back."""
        self._file_id = file_id
        self._is_new_file = is_new_file
        self._policy = policy
        self._reload()

    def lookup(self, label: str) -> str | None:
        """Return the current name of the pattern for `label`, or None if unknown or deleted."""
        if label in NON_PATTERN_LABELS:
            return label
        key = normalize_label(label)
        if key in self.entries:
            return self._get_name(self._get_target(self.entries[key]))
        return self._get_name(next(iter(self._find_inherited_targets(key)), None))

    def resolve(self, label: str, texts: pattern_commands.PatternTexts | None = None) -> str:
        """Return the name of the pattern for `label`, and create that pattern if there is none.

        `texts` are a lexicon's notation and implicature for `label`, which may identify it.
        """
        key = normalize_label(label)
        if label in NON_PATTERN_LABELS:
            return label
        if name := self._get_name(self._get_target(self.entries.get(key))):
            return name
        namesake = self._find_namesake(key)
        inherited = self._find_inherited_targets(key)
        candidates = [*dict.fromkeys([*inherited, *filter(None, [namesake])])]
        identified = [target for target in candidates if self._has_texts(target, texts)]
        target = candidates[0] if candidates else None
        if len(identified) == 1:
            target = identified[0]
        elif self._is_ambiguous(key, inherited, namesake):
            self.ambiguous_labels.append(label)
            if self._policy == "own":
                target = inherited[0] if inherited else None
            else:
                target = namesake or target
        deleted_id = None if target or key not in self.entries else self.entries[key]["pattern_id"]
        name = self._bind(label, target)
        if deleted_id:
            self._restore_siblings(key, deleted_id)
        return name

    def follow_renumbering(self, moves: Mapping[str, str]) -> None:
        """Handle evidence that each key of `moves` now means what its value meant in the file."""
        entries = {
            new: dict(self.entries.get(normalize_label(old), {})) for new, old in moves.items()
        }
        targets = {new: self._get_target(entry or None) for new, entry in entries.items()}
        targets = {new: target for new, target in targets.items() if target}
        is_project_numbering = all(self._get_name(target) == new for new, target in targets.items())
        if not is_project_numbering:
            self.ambiguous_labels += targets
        if is_project_numbering or self._policy == "own":
            for label, target in targets.items():
                self._bind(label, target)
                texts = {part: entries[label].get(part) for part in pattern_commands.TEXT_FIELDS}
                self.edit.update("file_labels", self.entries[normalize_label(label)], **texts)
            self._reload()

    def question(self, labels: Iterable[str]) -> None:
        """Treat `labels` as ambiguous where their stored pattern is not their present namesake.

        The caller has evidence that the file has changed to the project's present numbering.
        """
        for label in labels:
            namesake = self._find_namesake(normalize_label(label))
            if namesake and self.lookup(label) not in (None, self._get_name(namesake)):
                self.ambiguous_labels.append(label)
                if self._policy == "project":
                    self._bind(label, namesake)

    def adopt_project_labels(self) -> None:
        """If the user chose the project's numbering, apply it to the file's future labels too."""
        if self._policy == "project" and self.ambiguous_labels:
            for pattern in list(self.patterns.values()):
                if self.lookup(pattern["pattern"]) is None:
                    self._bind(pattern["pattern"], pattern["id"])

    def _restore_siblings(self, key: str, deleted_id: int) -> None:
        """A label that recreates its deleted pattern takes the lexicon's entry with it."""
        pattern_id = self.entries[key]["pattern_id"]
        for entry in (entries[key] for entries in self._siblings if key in entries):
            if entry["pattern_id"] == deleted_id:
                self.edit.update("file_labels", entry, pattern_id=pattern_id)
                texts = {part: entry[part] for part in pattern_commands.TEXT_FIELDS if entry[part]}
                self.edit.update("patterns", self.patterns[pattern_id], **texts)
        self._reload()

    def _reload(self) -> None:
        project, verb = self.edit.project, self.edit.verb
        self.patterns = {row["id"]: row for row in project.select_patterns(verb).to_dicts()}
        self.drafted_names = {
            row["pattern"]
            for row in self.patterns.values()
            if row["drafted_notation"] or row["drafted_implicature"]
        }
        entries_by_file: dict[int, dict[str, Row]] = defaultdict(dict)
        for entry in project.select("file_labels", (), "verb = ?", [verb]).to_dicts():
            entries_by_file[entry["file_id"]][normalize_label(entry["label"])] = entry
        self.entries = entries_by_file.pop(self._file_id, {})
        self._siblings = list(filter(self._shares_numbering, entries_by_file.values()))

    def _shares_numbering(self, other: dict[str, Row]) -> bool:
        pairs = (
            (self._get_target(self.entries[key]), self._get_target(other[key]))
            for key in self.entries.keys() & other.keys()
        )
        return all(first == second or None in (first, second) for first, second in pairs)

    def _get_target(self, entry: Row | None) -> Target | None:
        if entry is None:
            return None
        target: Target | None = entry["merged_into"] or entry["pattern_id"]
        return target if entry["merged_into"] or target in self.patterns else None

    def _get_name(self, target: Target | None) -> str | None:
        return self.patterns[target]["pattern"] if isinstance(target, int) else target

    def _find_namesake(self, key: str) -> int | None:
        matches = (row for row in self.patterns.values() if normalize_label(row["pattern"]) == key)
        return next((row["id"] for row in matches), None)

    def _find_inherited_targets(self, key: str) -> list[Target]:
        """A file of lines and its lexicon use the same labels."""
        targets = (self._get_target(entries.get(key)) for entries in self._siblings)
        return list(dict.fromkeys(filter(None, targets)))

    def _has_texts(self, target: Target, texts: pattern_commands.PatternTexts | None) -> bool:
        given = {part: text for part, text in (texts or {}).items() if text}
        return (
            bool(given)
            and isinstance(target, int)
            and given.items() <= self.patterns[target].items()
        )

    def _is_ambiguous(self, key: str, inherited: list[Target], namesake: int | None) -> bool:
        if inherited:
            is_renumbered = namesake not in (None, inherited[0])
            return len(inherited) > 1 or (is_renumbered and self._is_new_file)
        if namesake is None or not _POSITIONAL_LABEL.fullmatch(key):
            return False
        # The workbench gave this label. A new file may have been labelled by it, unless the
        # pattern has another label in the other files.
        entries = (entry for sibling in self._siblings for entry in sibling.values())
        return not self._is_new_file or any(entry["pattern_id"] == namesake for entry in entries)

    def _bind(self, label: str, target: Target | None) -> str:
        if target is None:
            is_taken = self._find_namesake(normalize_label(label)) is not None
            name = pattern_commands.get_next_number(self.edit) if is_taken else label
            pattern_commands.insert_pattern(self.edit, name, {}, is_drafted=False)
            target = self.edit.changes[-1].id
        cells: Row = {"pattern_id": None, "merged_into": None}
        cells["pattern_id" if isinstance(target, int) else "merged_into"] = target
        if entry := self.entries.get(normalize_label(label)):
            self.edit.update("file_labels", entry, **cells, notation=None, implicature=None)
        else:
            self.edit.insert("file_labels", {"file_id": self._file_id, "label": label, **cells})
        siblings = self._siblings
        self._reload()
        # One ambiguous label must not change how the file's other labels are resolved.
        self._siblings = siblings
        return self._get_name(target) or label
