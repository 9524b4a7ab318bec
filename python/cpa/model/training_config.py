"""The hyperparameters and resources of a classifier, shared by fitting and evaluation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa._core import CpaError
from cpa.classifiers import DEFAULT_METHOD, TRAINABLE_CLASSIFIERS, get_classifier_class
from cpa.classifiers.base import AnyTrainableClassifier, TrainingSet, argmax_with_ties
from cpa.classifiers.inventory import PatternInventory
from cpa.corpus.corpus import Corpus
from cpa.corpus.word_sketches import Sketches
from cpa.data.dataset import LineDataset
from cpa.data.duplicates import Deduplication
from cpa.entries.entry_data import EMPTY_CONFUSIONS, count_confusions
from cpa.errors import check_range
from cpa.features.encoder.node_encoder import STARTER_ENCODER
from cpa.io.concordance import Concordance
from cpa.io.import_report import ImportReport
from cpa.text.tagger import Tagger
from cpa.utils.files import StrPath
from cpa.utils.progress import log
from cpa.vectors.vectors import Vectors

MAX_PATTERNS_PER_VERB = 500
"""The limit per verb. No verb in PDEV has as many as 100."""
_MIN_VOCABULARY_COVERAGE = 0.25
_RESOURCE_HINTS = {
    "vectors": "Make some with `cpa train` or `cpa starter`.",
    "corpus": "Make one with `cpa prepare`.",
}


class FitResult(NamedTuple):
    classifier: AnyTrainableClassifier
    out_of_fold_scores: NDArray[np.float32] | None
    """Each line's scores from a fit without its duplicate group, if the classifier has them."""

    def compute_confusions(self, dataset: LineDataset) -> pl.DataFrame:
        """Count the out-of-fold (label, prediction) pairs of `dataset`, the training set."""
        if self.out_of_fold_scores is None:
            return EMPTY_CONFUSIONS
        unique_indices = Deduplication.from_dataset(dataset).unique_indices
        has_scores = ~np.isnan(self.out_of_fold_scores[unique_indices, 0])
        unique_indices = unique_indices[has_scores & dataset.is_verified[unique_indices]]
        inventory, scored = self.classifier.inventory, dataset[unique_indices]
        predicted = inventory.decode_labels(
            inventory.encode_verbs(scored),
            argmax_with_ties(self.out_of_fold_scores[unique_indices]),
        )
        return count_confusions(scored.table.select("verb", scored.patterns, predicted=predicted))


@dataclass(frozen=True)
class TrainingConfig:
    """Everything that training needs, except for the dataset."""

    classifier_class: type[AnyTrainableClassifier]
    settings: Any
    """An instance of `classifier_class.settings_class`."""
    lexicon: pl.DataFrame
    vectors: Vectors | None
    sketches: Sketches | None
    tagger: Tagger
    seed: int
    keeps_names: bool = True
    """Whether the fitted classifier may store proper names from its training lines."""

    @classmethod
    def from_options(
        cls,
        lexicon: pl.DataFrame,
        method: str = DEFAULT_METHOD,
        *,
        vectors: Vectors | StrPath | None = None,
        corpus: Corpus | StrPath | None = None,
        spacy_model: str | None = None,
        seed: int = 1,
        **settings: float | str | None,
    ) -> Self:
        """Validate the options and load the resources. None in `settings` selects the default."""
        classifier_class = get_classifier_class(method)
        check_range("seed", seed, 0, 2**62)
        check_options(
            [classifier_class], drop_none_values(vectors=vectors, corpus=corpus, **settings)
        )
        vectors = resolve_default_vectors(vectors, settings.get("encoder"))
        classifier_settings = classifier_class.settings_class(**drop_none_values(**settings))

        tagger = Tagger()
        sketches = None
        if vectors is not None:
            vectors = vectors if isinstance(vectors, Vectors) else Vectors.load(vectors)
            vectors = vectors.to_float16()
            tagger = vectors.tagger
        if corpus is not None:
            corpus = Corpus.load_if_path(corpus)
            tagger = corpus.tagger
            sketches = Sketches.of(corpus)
        if spacy_model:
            tagger = replace(tagger, spacy_model=spacy_model)
        return cls(classifier_class, classifier_settings, lexicon, vectors, sketches, tagger, seed)

    def load_dataset(
        self, concordance: Concordance, normal_only: bool = False
    ) -> tuple[LineDataset, ImportReport]:
        """Return the usable lines and the import report. Raise `CpaError` if none is labelled."""
        concordance.check_labelled()
        dataset, import_report = concordance.locate_nodes(self.tagger)
        if not len(dataset.find_indices(is_training_line(normal_only))):
            cause = "is set aside, or is an exploitation" if normal_only else "is set aside"
            first_reason = "".join(
                f" ({reason})" for reason in import_report.set_aside["reason"].head(1)
            )
            raise CpaError(
                f"Every labelled line of {concordance.origins[0].name} {cause}{first_reason}. "
                "Check --verb and --column, or label other lines."
            )
        dataset = dataset.sort_by_content()
        self.log_vector_hints(dataset)
        return dataset, import_report

    def log_vector_hints(self, dataset: LineDataset) -> None:
        """Warn if the vectors cover few words of `dataset`, or recommend some if none are set."""
        if self.vectors is not None:
            sample = dataset[:200].table["right"].str.head(100).str.extract_all(r"\p{L}+")
            words = [word for line_words in sample.to_list() for word in line_words]
            if sum(word in self.vectors for word in words) < _MIN_VOCABULARY_COVERAGE * len(words):
                log.warning("The --vectors lack most words of these lines. Are they for English?")
        if self.vectors is None and "vectors" in self.classifier_class.optional_resources:
            log.info(
                "For the best accuracy, run `cpa starter` once, then add --encoder starter. "
                "--vectors starter is quicker, and gains about half as much."
            )

    def fit(
        self, dataset: LineDataset, audit_weight: NDArray[np.floating] | None = None
    ) -> FitResult:
        """Fit a classifier to the labelled `dataset`. Duplicate lines count once."""
        inventory = PatternInventory.from_dataset(
            dataset, self.resolve_lexicon(dataset), self.classifier_class.predicts_unseen
        )
        if inventory.class_counts.max() > MAX_PATTERNS_PER_VERB:
            raise CpaError(
                f"{inventory.verb_lemmas[inventory.class_counts.argmax()]!r} has over "
                f"{MAX_PATTERNS_PER_VERB} patterns, "
                "the limit. Is the right column read as `pattern`? See --column."
            )
        deduplication = Deduplication.from_dataset(dataset)
        # Group ids are row numbers in the file. Replace each by its first index in this dataset.
        _, first_indices, group_indices = np.unique(
            dataset.duplicate_group_ids[deduplication.unique_indices],
            return_index=True,
            return_inverse=True,
        )
        training_set = TrainingSet(
            dataset=dataset[deduplication.unique_indices],
            label_indices=inventory.encode_labels(dataset, dataset.patterns)[
                deduplication.unique_indices
            ],
            sample_weight=deduplication.weights,
            group_ids=first_indices[group_indices],
            seed=self.seed,
            sketches=self.sketches,
            keeps_names=self.keeps_names,
            audit_weight=None
            if audit_weight is None
            else audit_weight[deduplication.unique_indices],
        )
        classifier = self.classifier_class(inventory, self.settings, self.vectors)
        out_of_fold_scores = classifier.fit(training_set)
        return FitResult(
            classifier,
            None
            if out_of_fold_scores is None
            else out_of_fold_scores[deduplication.inverse_indices],
        )

    def with_default_classifier(self) -> Self:
        classifier_class = TRAINABLE_CLASSIFIERS[DEFAULT_METHOD]
        return replace(
            self, classifier_class=classifier_class, settings=classifier_class.settings_class()
        )

    def with_lexicon(self, lexicon: pl.DataFrame) -> Self:
        return replace(self, lexicon=lexicon)

    def resolve_lexicon(self, dataset: LineDataset) -> pl.DataFrame:
        """Return the lexicon, with any null `verb` set to the only verb of `dataset`."""
        if not self.lexicon["verb"].has_nulls():
            return self.lexicon
        verbs = dataset.table["verb"]
        if verbs.n_unique() > 1:
            raise CpaError(
                "The lines have several verbs, so each of the --patterns needs its verb. "
                "Add a verb column."
            )
        return self.lexicon.with_columns(pl.col("verb").fill_null(pl.lit(verbs[0])))


def resolve_default_vectors[T](vectors: T, encoder: object) -> T | str:
    """Return `vectors`, defaulting to the starter's if `encoder` is the starter's."""
    return STARTER_ENCODER if vectors is None and encoder == STARTER_ENCODER else vectors


def drop_none_values(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def check_options(
    classifier_classes: Sequence[type[AnyTrainableClassifier]], options: Iterable[str]
) -> None:
    """Raise `CpaError` if `options` lacks a required resource, or has an unused option."""
    options = list(options)
    for classifier_class in classifier_classes:
        for resource in classifier_class.required_resources:
            if resource not in options:
                raise CpaError(
                    f"The {classifier_class.name} method needs --{resource}. "
                    f"{_RESOURCE_HINTS[resource]}"
                )
    for option in options:
        if not any(
            option in classifier_class.get_option_names() for classifier_class in classifier_classes
        ):
            supporting_methods = [
                name
                for name, classifier_class in TRAINABLE_CLASSIFIERS.items()
                if option in classifier_class.get_option_names()
            ]
            selected_methods = " or ".join(cls.name for cls in classifier_classes)
            raise CpaError(
                f"--{option.replace('_', '-')} is for {' and '.join(supporting_methods)}, "
                f"and does nothing for {selected_methods}. Drop it, or change --method."
            )


def is_training_line(normal_only: bool) -> pl.Expr:
    """Select the labelled lines, excluding exploitations if `normal_only` is true."""
    return pl.col("pattern").is_not_null() & ~(pl.col("is_exploitation") & normal_only)
