"""Immutable views of one verb of a project at one revision, as datasets and features."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from cpa._core import CpaError
from cpa.data.dataset import LineDataset
from cpa.data.labels import BULK
from cpa.data.schemas import make_line_table
from cpa.entries.entry_data import STOP_WORDS, get_display_form
from cpa.features.extractor import FeatureExtractor
from cpa.io.readers.project import build_label_expression, extract_lexicon
from cpa.model.training_config import TrainingConfig
from cpa.project.database import LINES_REMOVED_MESSAGE, Project
from cpa.utils.arrays import IntArray
from cpa.workbench.resources import Resources


@dataclass(eq=False)
class VerbTexts:
    """A verb's lines without labels. Features stay cached until lines are added or removed."""

    resources: Resources
    revision: int
    table: pl.DataFrame
    encoded_count: int = 0
    """The number of lines that have been encoded so far."""

    @classmethod
    def from_project(cls, project: Project, verb: str, resources: Resources) -> Self:
        table = project.select_lines(verb, "verb", "left", "node", "right", "source")
        return cls(resources, project.text_revisions[verb], table)

    @property
    def is_encoded(self) -> bool:
        return not self.resources.effective_encoder_name or self.encoded_count >= len(self.table)

    def get_line_indices(self, line_ids: list[int]) -> IntArray:
        """Return the row index of each of `line_ids`, or raise `CpaError` if one is missing."""
        if not np.isin(line_ids, self.table["id"]).all():
            raise CpaError(LINES_REMOVED_MESSAGE)
        return np.searchsorted(self.table["id"], line_ids)

    @cached_property
    def dataset(self) -> LineDataset:
        return LineDataset.from_table(
            make_line_table(self.table), self.resources.get_training_config().tagger
        )

    @cached_property
    def collocates(self) -> pl.DataFrame:
        """A table of `line`, `relation` and `word`, which is null for a stop word such as *it*."""
        word = pl.when(~get_display_form().is_in(STOP_WORDS)).then(get_display_form())
        return self.dataset.extract_arguments().select("line", "relation", word=word)


@dataclass(frozen=True, eq=False)
class Snapshot:
    verb: str
    revision: int
    texts: VerbTexts
    is_encoded: bool
    labels: pl.DataFrame
    """A row for each row of `texts.table`."""
    patterns: pl.DataFrame

    @classmethod
    def from_project(cls, project: Project, verb: str, texts: VerbTexts) -> Self:
        labels = project.select_lines(
            verb, "pattern", "mark", "how", "drafted", "sought", "labelled_at"
        )
        revision = project.verb_revisions[verb]
        return cls(verb, revision, texts, texts.is_encoded, labels, project.select_patterns(verb))

    @cached_property
    def dataset(self) -> LineDataset:
        columns = self.labels.with_columns(
            label=build_label_expression(),
            is_exploitation=pl.col("mark").is_not_null(),
            is_bulk=pl.col("how").eq_missing(BULK),
        )
        return self.texts.dataset.with_columns(columns)

    @cached_property
    def extractor(self) -> FeatureExtractor:
        extractor = self.texts.resources.build_extractor(self.texts.dataset, self.is_encoded)
        extractor.cache_dense_features(self.texts.dataset)
        return extractor

    @property
    def training_config(self) -> TrainingConfig:
        return self.texts.resources.get_training_config(self.is_encoded).with_lexicon(
            extract_lexicon(self.patterns)
        )
