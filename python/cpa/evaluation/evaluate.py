"""Fitting and scoring of several classifiers on the same splits."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cpa._core import CpaError
from cpa.classifiers import TRAINABLE_CLASSIFIERS, get_classifier_class
from cpa.classifiers.base import AnyClassifier
from cpa.corpus.corpus import Corpus
from cpa.data.dataset import LineDataset
from cpa.errors import check_range
from cpa.evaluation import metrics
from cpa.evaluation.protocol import SplitPlan
from cpa.evaluation.results import Evaluation
from cpa.io.concordance import Concordance, ConcordanceInput, read_concordance
from cpa.io.readers import TableInput
from cpa.model.model import Model
from cpa.model.predictions import Predictions, check_min_confidence
from cpa.model.training_config import (
    TrainingConfig,
    check_options,
    drop_none_values,
    resolve_default_vectors,
)
from cpa.utils.arrays import BoolArray
from cpa.utils.files import StrPath
from cpa.utils.pipes import make_printable
from cpa.utils.progress import track_progress
from cpa.vectors.vectors import Vectors

type VectorSources = Vectors | StrPath | Sequence[Vectors | StrPath | None]
type Systems = Mapping[str, TrainingConfig | Model]


def evaluate(
    lines: ConcordanceInput,
    *,
    test: ConcordanceInput | None = None,
    model: Model | StrPath | None = None,
    methods: Sequence[str] = (),
    patterns: TableInput | None = None,
    vectors: VectorSources | None = None,
    encoder: str | None = None,
    corpus: Corpus | StrPath | None = None,
    verbs: Sequence[str] = (),
    columns: Mapping[str, str | int] | None = None,
    sheet: str | None = None,
    min_lines: int = 5,
    normal_only: bool = False,
    folds: int | None = None,
    repeats: int = 1,
    min_confidence: float = 0,
    reach: int | None = None,
    definition_weight: float | None = None,
    min_score: float | None = None,
    min_diff: float | None = None,
    spacy_model: str | None = None,
    seed: int = 1,
) -> Evaluation:
    """Score each method with each set of vectors, or score a saved model.

    Without `test`, `model` or a split in the input, it excludes near-duplicates, patterns with
    fewer than `min_lines` lines, and then verbs with one pattern, and splits the rest at random.

    Args:
        lines: Labelled concordance lines: a path, a polars DataFrame, or an iterable of these.
        test: Lines to score after fitting to all of `lines`.
        model: A model, or its path, to score on `lines`. It excludes the options for fitting.
        methods: Classifier names. Defaults to every fast one whose required resources are given.
        patterns: A lexicon with `verb`, `pattern`, and `notation` or `implicature`.
        vectors: Word vectors, a path, or a sequence of these, in which `None` means no vectors.
        encoder: `starter`, or another transformer encoder, for `blend`.
        corpus: A prepared corpus, or its path, for the thesaurus of `bootstrap`.
        verbs: The verbs to score. Defaults to all.
        columns: Maps a role to a column name or 1-based number, as in `{"node": 3}`.
        sheet: The worksheet to read from a workbook.
        min_lines: The minimum number of distinct lines per pattern, for random splits.
        normal_only: Whether to exclude exploitations, such as `1.a`.
        folds: The number of cross-validation folds. Defaults to one 80/20 split.
        repeats: How many times to repeat the split, with consecutive seeds.
        min_confidence: Abstain below this probability, from 0 to 1.
        reach: For `prototype`, the number of context words on each side of the node.
        definition_weight: For `prototype`, the weight of a pattern's definition, as a proportion
            of its line count.
        min_score: For `bootstrap`, abstain below this score.
        min_diff: For `bootstrap`, abstain below this margin over the second-best score.
        spacy_model: The name or directory of the spaCy model.
        seed: The random seed for splitting, fitting and bootstrap resampling.

    Returns:
        The predictions and score tables of every system.

    Raises:
        CpaError: If the input is invalid, or none of `methods` uses one of the given options.
    """
    check_range("folds", 2 if folds is None else folds, 2, 1000)
    check_range("repeats", repeats, 1, 1000)
    check_range("seed", seed, 0, 2**62)
    sources = [source for source in (lines, test) if source is not None]
    parts = [read_concordance(source, columns=columns, sheet=sheet) for source in sources]
    concordance = read_concordance(parts, verb=verbs).with_patterns(patterns)
    concordance.check_labelled()
    is_test = _get_predefined_test_mask(parts, is_all_test=model is not None)
    if is_test.any() and (folds or repeats > 1):
        raise CpaError(
            "--folds and --repeats make their own splits, and these lines have one. Drop them, "
            "or drop --test or -m."
        )
    options = drop_none_values(
        vectors=_load_named_vectors(resolve_default_vectors(vectors, encoder)) or None,
        encoder=encoder,
        corpus=corpus,
        reach=reach,
        definition_weight=definition_weight,
        min_score=min_score,
        min_diff=min_diff,
    )
    method_names = [methods] if isinstance(methods, str) else list(methods)
    systems: Systems
    if model is None:
        systems = _build_training_configs(
            concordance.lexicon, method_names, options, spacy_model, seed
        )
    elif methods or options or test is not None or patterns is not None:
        raise CpaError(
            "-m scores a saved model on LINES, so it takes no --test, and no options for fitting."
        )
    else:
        model = model if isinstance(model, Model) else Model.load(model, spacy_model=spacy_model)
        systems = {model.classifier.name: model}
    check_min_confidence(min_confidence, *map(_get_classifier_class, systems.values()))

    if model:
        concordance = concordance.apply_label_aliases(model.classifier.label_aliases)
        concordance = concordance.match_label_case(model.patterns)
    concordance = replace(concordance, lines=concordance.lines.with_columns(is_test=is_test))
    (tagger, *_) = (system.tagger for system in systems.values())
    usable_dataset, import_report = concordance.locate_nodes(
        tagger, model.classifier.inventory.searchable_verbs if model else ()
    )
    for system in systems.values():
        if isinstance(system, TrainingConfig) and system.classifier_class.optional_resources:
            system.log_vector_hints(usable_dataset)
    plan = SplitPlan(usable_dataset)
    plan.excluded_counts["set aside"] = len(import_report.set_aside)
    plan.select_labelled_lines(normal_only)
    labelled_dataset = plan.dataset
    if model:
        plan.use_unseen_lines(model.fingerprints)
    elif is_test.any():
        plan.use_predefined_split()
    else:
        plan.split_at_random(min_lines, folds, repeats, seed)

    split_fractions = plan.compute_split_fractions()
    training_counts = split_fractions.group_by("verb", "pattern").agg(lines=pl.sum("train"))
    return Evaluation(
        protocol=plan.name,
        predictions=_predict_all_splits(systems, plan, min_confidence),
        training=model.patterns if model else training_counts,
        data=_compute_verb_statistics(labelled_dataset, split_fractions),
        left_out=plan.excluded_counts,
        reading=import_report,
        seed=seed,
    )


def _get_classifier_class(system: TrainingConfig | Model) -> type[AnyClassifier]:
    return (
        system.classifier_class if isinstance(system, TrainingConfig) else type(system.classifier)
    )


def _get_predefined_test_mask(parts: list[Concordance], is_all_test: bool) -> BoolArray:
    """Return the test mask that `model`, `test` or a `pdev_split` column defines, if any."""
    first_table = parts[0].table
    if len(parts) == 1 and not is_all_test and "pdev_split" in first_table.columns:
        return (first_table["pdev_split"] == "test").fill_null(False).to_numpy()
    return np.repeat([is_all_test, True][: len(parts)], [len(part.table) for part in parts])


def _load_named_vectors(vectors: VectorSources | None) -> dict[str, Vectors | None]:
    """Load `vectors` as float16, keyed by a unique display name."""
    vectors_by_name: dict[str, Vectors | None] = {}
    for source in [vectors] if isinstance(vectors, Vectors | str | os.PathLike) else vectors or []:
        if source is None:
            vectors_by_name["no vectors"] = None
            continue
        loaded = source if isinstance(source, Vectors) else Vectors.load(source)
        name = loaded.arch if isinstance(source, Vectors) else make_printable(Path(source).name)
        vectors_by_name[
            f"{name} {len(vectors_by_name) + 1}" if name in vectors_by_name else name
        ] = loaded.to_float16()
    return vectors_by_name if any(vectors_by_name.values()) else {}


def _build_training_configs(
    lexicon: pl.DataFrame,
    methods: list[str],
    options: dict[str, Any],
    spacy_model: str | None,
    seed: int,
) -> dict[str, TrainingConfig]:
    """Return a config per method and set of vectors, keyed by system name.

    If `methods` is empty, use every fast classifier whose required resources are in `options`.
    """
    classifier_classes = [get_classifier_class(name) for name in methods] or [
        classifier_class
        for classifier_class in TRAINABLE_CLASSIFIERS.values()
        if not classifier_class.is_slow
        and set(classifier_class.required_resources) <= options.keys()
    ]
    check_options(classifier_classes, options)
    configs = {}
    for classifier_class in classifier_classes:
        classifier_options = {
            name: value
            for name, value in options.items()
            if name in classifier_class.get_option_names()
        }
        vectors_by_name = classifier_options.pop("vectors", {"": None})
        for name, vectors in vectors_by_name.items():
            if vectors is None and "vectors" in classifier_class.required_resources:
                continue
            config = TrainingConfig.from_options(
                lexicon,
                classifier_class.name,
                vectors=vectors,
                spacy_model=spacy_model,
                seed=seed,
                **classifier_options,
            )
            # Keep `vectors=None` even if the encoder would supply default vectors.
            config = replace(config, vectors=vectors)
            configs[
                f"{classifier_class.name} ({name})"
                if len(vectors_by_name) > 1
                else classifier_class.name
            ] = config
    # A config with no tagger of its own reuses another's distilled tagger, to avoid loading spaCy.
    distilled_tagger = next(
        (candidate.tagger for candidate in configs.values() if candidate.tagger.student_parameters),
        None,
    )
    return {
        name: replace(config, tagger=distilled_tagger)
        if distilled_tagger and not (config.vectors or config.sketches)
        else config
        for name, config in configs.items()
    }


def _predict_all_splits(systems: Systems, plan: SplitPlan, min_confidence: float) -> pl.DataFrame:
    dataset_by_tagger: dict[int, LineDataset] = {}
    tables = []
    with track_progress("Evaluating", len(systems) * len(plan.splits)) as advance:
        for name, system in systems.items():
            advance(0, name)
            tagger_id = id(system.tagger.student_parameters)
            if tagger_id not in dataset_by_tagger:
                dataset_by_tagger[tagger_id] = plan.dataset.with_tagger(system.tagger)
            dataset = dataset_by_tagger[tagger_id]
            for train_indices, test_indices in plan.splits:
                model = system if isinstance(system, Model) else system.fit(dataset[train_indices])
                predictions = _predict_split(
                    model.classifier, dataset[test_indices], min_confidence
                )
                tables.append(predictions.with_columns(system=pl.lit(name), line=test_indices))
                advance()
    table = pl.concat(tables).with_columns(gold=metrics.resolve_gold_label())
    return table.drop(
        "pattern",
        "label",
        "hint",
        "source",
        "is_exploitation",
        "is_bulk",
        "is_marked",
        "is_test",
        "why_set_aside",
    )


def _predict_split(
    classifier: AnyClassifier, dataset: LineDataset, min_confidence: float
) -> pl.DataFrame:
    predictions = Predictions.compute(classifier, dataset)
    prediction_table = predictions.to_table(
        min_confidence if classifier.supports_probabilities else 0
    )
    majority_labels = classifier.inventory.get_majority_labels(predictions.verb_ids)
    return dataset.table.hstack(prediction_table).with_columns(
        is_commonest=metrics.matches_gold(pl.lit(majority_labels)),
        group=dataset.duplicate_group_ids,
    )


def _compute_verb_statistics(
    labelled_dataset: LineDataset, split_fractions: pl.DataFrame
) -> pl.DataFrame:
    table = labelled_dataset.table.select("verb", labelled_dataset.patterns)
    total_counts = table.group_by("verb").agg(patterns=pl.n_unique("pattern"), lines=pl.len())
    used_counts = split_fractions.group_by("verb").agg(
        pl.col("pattern").n_unique().alias("patterns_used"),
        pl.sum("train", "test").round().cast(pl.Int64),
    )
    return total_counts.join(used_counts, on="verb", how="left").fill_null(0).sort("verb")
