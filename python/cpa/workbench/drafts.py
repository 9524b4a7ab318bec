"""Drafts a verb's first patterns, and the description of any pattern, with the starter."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from cpa.data.dataset import LineDataset
from cpa.data.labels import list_unique_patterns
from cpa.data.ontology import load_ontology
from cpa.drafting.pipeline import (
    MIN_LINES_TO_DRAFT,
    NothingToDraftError,
    explain_empty_draft,
    sample_unique_lines,
)
from cpa.drafting.verb_draft import OUTLIER_LABEL, VerbDraft
from cpa.entries.entry_data import get_label_sort_keys
from cpa.project.database import ChangeSet
from cpa.utils.arrays import IntArray
from cpa.workbench.commands import pattern_commands
from cpa.workbench.resources import Resources
from cpa.workbench.snapshot import Snapshot

_MAX_DRAFT_SAMPLE_LINES = 400
"""Limits a draft to seconds. The suggestion model classifies the remaining lines."""
_MAX_DESCRIPTION_SAMPLE_LINES = 80
_MAX_TYPES_PER_SLOT = 4
_SEED = 1


@dataclass(frozen=True)
class Draft:
    patterns: pl.DataFrame
    """The verb's patterns when drafting began, to detect concurrent changes."""
    labels: dict[int, str]
    lexicon: pl.DataFrame

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        dataset = snapshot.dataset
        is_labelled = pl.col("pattern").is_not_null()
        subsets = [dataset.filter(is_labelled), dataset.filter(~is_labelled)]
        sample_indices = np.concatenate(
            [_sample_lines(subset, _MAX_DRAFT_SAMPLE_LINES).ids for subset in subsets]
        )
        if len(sample_indices) < MIN_LINES_TO_DRAFT:
            raise NothingToDraftError(
                f"A draft takes {MIN_LINES_TO_DRAFT} different lines. Add more."
            )
        existing_names = snapshot.patterns["pattern"].to_list()
        draft = _draft_verb(
            snapshot.texts.resources, dataset[np.sort(sample_indices)], existing_names
        )
        lexicon = draft.build_lexicon().sort(*get_label_sort_keys())
        if lexicon.is_empty():
            raise NothingToDraftError(explain_empty_draft(draft.labels.tolist()))
        labels = dict(zip(draft.dataset.table["id"], draft.labels, strict=True))
        return cls(snapshot.patterns, labels, lexicon)

    def apply(self, change_set: ChangeSet) -> None:
        """Add this draft to `change_set`, replacing earlier drafts but no edit by the user."""
        lines_table = change_set.project.select_lines(change_set.verb, "pattern", "drafted")
        used_names = list_unique_patterns(lines_table["pattern"])
        retained_rows = {}
        for row in self.patterns.to_dicts():
            is_unedited = all(
                pattern_commands.is_draftable(row, part) for part in pattern_commands.TEXT_FIELDS
            )
            if (
                is_unedited
                and row["pattern"] in lines_table["drafted"]
                and row["pattern"] not in used_names
            ):
                change_set.delete("patterns", row)
            else:
                retained_rows[row["pattern"]] = row
        final_names: dict[str | None, str | None] = {OUTLIER_LABEL: None}
        for texts in self.lexicon.to_dicts():
            name = texts["pattern"]
            if name in retained_rows:
                pattern_commands.update_drafted_texts(change_set, retained_rows[name], texts)
            else:
                # Use plain numbers, so that each pattern's label is also its keyboard shortcut.
                final_names[name] = number = pattern_commands.get_next_number(change_set)
                pattern_commands.insert_pattern(change_set, number, texts, is_drafted=True)
        for row in lines_table.to_dicts():
            name = self.labels.get(row["id"])
            change_set.update("lines", row, drafted=final_names.get(name, name))
        change_set.title = "Draft the patterns"


@dataclass(frozen=True)
class Description:
    notation: str | None
    implicature: str | None
    types: dict[str, list[tuple[str, int]]]
    """For each slot, its most frequent semantic types with their counts."""

    @property
    def texts(self) -> pattern_commands.PatternTexts:
        return {"notation": self.notation, "implicature": self.implicature}


def describe_groups(
    resources: Resources, dataset: LineDataset, groups: Sequence[IntArray]
) -> list[Description]:
    """Return a drafted description for each of `groups`, which are indices into `dataset`."""
    group_labels = np.full(len(dataset), None, object)
    for number, line_indices in enumerate(groups):
        group_labels[_sample_lines(dataset[line_indices], _MAX_DESCRIPTION_SAMPLE_LINES).ids] = str(
            number
        )
    sample = dataset.with_patterns(group_labels.tolist()).filter(pl.col("pattern").is_not_null())
    draft = _draft_verb(resources, sample, [])
    texts = draft.build_lexicon().sort("pattern").select("notation", "implicature").rows()
    return [
        Description(notation, implicature, _count_semantic_types(draft, str(number)))
        for number, (notation, implicature) in enumerate(texts)
    ]


def _count_semantic_types(draft: VerbDraft, label: str) -> dict[str, list[tuple[str, int]]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for occurrence, drafted_label in zip(draft.argument_frames, draft.labels, strict=True):
        if drafted_label != label:
            continue
        prepositional_slots = {
            f"pp_{word}": filler for word, filler in occurrence.prepositions.items()
        }
        for relation, filler in (occurrence.slots | prepositional_slots).items():
            if filler and filler.is_informative:
                counts[relation][load_ontology().names[filler.type_probabilities.argmax()]] += 1
    return {
        relation: counter.most_common(_MAX_TYPES_PER_SLOT) for relation, counter in counts.items()
    }


def _sample_lines(dataset: LineDataset, line_count: int) -> LineDataset:
    return sample_unique_lines(dataset, _SEED, line_count)


def _draft_verb(resources: Resources, dataset: LineDataset, existing_names: list[str]) -> VerbDraft:
    retagged = LineDataset.from_table(dataset.table, resources.starter.tagger)
    return VerbDraft(
        dataset.table["verb"][0],
        retagged,
        existing_names,
        resources.starter,
        resources.type_classifier,
    )
