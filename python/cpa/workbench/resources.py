"""The workbench's corpus, vectors and models. They load lazily, so the page opens at once."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa.corpus.corpus import Corpus
from cpa.corpus.search import VerbSearch, create_verb_search
from cpa.data.dataset import LineDataset
from cpa.features.encoder.node_encoder import STARTER_ENCODER, Encoder
from cpa.features.extractor import FeatureExtractor
from cpa.features.semantic_types import TYPES_FORMAT, SemanticTypeClassifier
from cpa.io import lexicon
from cpa.model.file_format import MODEL_FORMAT
from cpa.model.model import Model
from cpa.model.training_config import TrainingConfig
from cpa.utils.files import StrPath
from cpa.vectors.vectors import Vectors

NO_STARTER_HINT = (
    "Run `cpa starter` once, and cpa will draft patterns and notation for you, give each slot its "
    "semantic types, and make better suggestions from fewer labels."
)


def has_starter() -> bool:
    return MODEL_FORMAT.starter_path.exists() and TYPES_FORMAT.starter_path.exists()


@dataclass(frozen=True)
class Resources:
    corpus: Corpus | None = None
    vectors: Vectors | StrPath | None = None
    encoder_name: str | None = None
    spacy_model: str | None = None
    can_draft: bool = field(default_factory=has_starter)
    _search_cache: dict[str, tuple[VerbSearch, NDArray[np.uint64]]] = field(default_factory=dict)

    @property
    def effective_encoder_name(self) -> str | None:
        return self.encoder_name or (STARTER_ENCODER if self.can_draft else None)

    @cached_property
    def _base_config(self) -> TrainingConfig:
        config = TrainingConfig.from_options(
            lexicon.EMPTY_LEXICON,
            vectors=self.vectors,
            encoder=self.effective_encoder_name,
            spacy_model=self.spacy_model,
        )
        if self.corpus and not config.vectors and not self.spacy_model:
            return replace(config, tagger=self.corpus.tagger)  # may be much faster than spaCy
        return config

    def get_training_config(self, is_encoded: bool = True) -> TrainingConfig:
        """Return the training configuration, whose method uses no encoder unless `is_encoded`."""
        return self._base_config if is_encoded else self._base_config.with_default_classifier()

    def build_extractor(self, dataset: LineDataset, is_encoded: bool) -> FeatureExtractor:
        encoder = (
            Encoder.fit(self.effective_encoder_name, dataset)
            if self.effective_encoder_name and is_encoded
            else None
        )
        return FeatureExtractor.from_resources(self._base_config.vectors, encoder)

    def find_wide_line(self, verb: str, position: int) -> pl.DataFrame:
        """Return the corpus line at `position` with wide context, or no row if there is none."""
        assert self.corpus
        if not (cached := self._search_cache.get(verb)):
            search, _ = create_verb_search(verb, self.corpus)
            self._search_cache.clear()
            cached = self._search_cache[verb] = search, search.find_positions()
        search, positions = cached
        return search.get_lines(positions[positions == position], wide_context=True)

    @cached_property
    def starter(self) -> Model:
        return Model.load(STARTER_ENCODER)

    @cached_property
    def type_classifier(self) -> SemanticTypeClassifier:
        return SemanticTypeClassifier.load_starter()
