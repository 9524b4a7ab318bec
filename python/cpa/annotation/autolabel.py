"""Completes a partly labelled concordance: trains on its labels and predicts the other rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import polars as pl

from cpa._core import CpaError
from cpa.annotation import accuracy_estimate, active_learning, cold_start, covariate_shift
from cpa.annotation.accuracy_estimator import INSUFFICIENT_LABELS_ESTIMATE, AccuracyEstimator
from cpa.classifiers import DEFAULT_METHOD
from cpa.corpus.corpus import Corpus
from cpa.data.dataset import LineDataset
from cpa.errors import check_range
from cpa.evaluation import splits
from cpa.io.concordance import ConcordanceInput, read_concordance
from cpa.io.import_report import ImportReport
from cpa.io.readers import TableInput
from cpa.model import explanation
from cpa.model.model import Model, select_training_examples
from cpa.model.output_columns import align_to_input_rows, append_output_columns
from cpa.model.predictions import UNKNOWN_VERB_REASON, Predictions, check_min_confidence
from cpa.model.training_config import FitResult, TrainingConfig, is_training_line
from cpa.utils.files import StrPath
from cpa.utils.progress import log, track_progress
from cpa.vectors.vectors import Vectors

_FOLD_COUNT = 10
_LARGE_DATASET_FOLD_COUNT = 3
_LARGE_DATASET_LINES = 2000
"""Above this number of unique labelled lines, three folds are as accurate as ten."""
_NO_LABELS_MESSAGE = "There is no estimate of accuracy: no line has a label."


@dataclass(frozen=True)
class AutolabelResult:
    table: pl.DataFrame
    """The input rows, with `predicted`, `confidence`, `label_next` and `novelty`."""
    model: Model | None
    """The fitted model. If there were no labels, the starter or None."""
    reading: ImportReport
    labelled: int
    """The number of training lines."""
    accuracy: float | None
    """The estimated accuracy on the unlabelled rows, or None if there is no estimate."""
    baseline: float | None
    """The estimated accuracy of each verb's majority label on the same rows."""
    basis: str
    """A message that says which rows `accuracy` covers, or why it is None."""


def finish(
    lines: ConcordanceInput,
    *,
    method: str = DEFAULT_METHOD,
    patterns: TableInput | None = None,
    vectors: Vectors | StrPath | None = None,
    encoder: str | None = None,
    corpus: Corpus | StrPath | None = None,
    columns: Mapping[str, str | int] | None = None,
    verb: str | None = None,
    sheet: str | None = None,
    normal_only: bool = False,
    min_confidence: float = 0,
    explain: bool = False,
    fast: bool = False,
    examples: int = 200,
    reach: int | None = None,
    definition_weight: float | None = None,
    min_score: float | None = None,
    min_diff: float | None = None,
    spacy_model: str | None = None,
    seed: int = 1,
) -> AutolabelResult:
    """Train on the labelled rows of a concordance and predict all its rows.

    Training reads only `pattern`, never `predicted` from an earlier run. Labelled rows are
    predicted out-of-fold, without their duplicates, so a disagreement may be a label error. With no
    labels, the result has `label_next`, and the starter's predictions unless `vectors` or `encoder`
    is given.

    Args:
        lines: A path, a polars DataFrame, or an iterable of these.
        method: The name of the classifier, as in `cpa fit --method`.
        patterns: A path or table with each pattern's notation and implicature.
        vectors: Word vectors, their path, or `starter`.
        encoder: The name or directory of a transformer encoder, or `starter`.
        corpus: A prepared corpus or its directory, for `bootstrap`.
        columns: Maps a role to a column name or 1-based number, as in `{"node": 3}`.
        verb: Read only this verb's lines. Also the verb of lines that name none.
        sheet: The worksheet to read from a workbook.
        normal_only: Exclude exploitations from training.
        min_confidence: Abstain (`predicted` is null) below this probability, from 0 to 1.
        explain: Add `runners_up`, `deciding_words` and `nearest_lines`.
        fast: Skip the starter's encoder. Valid only when the starter predicts.
        examples: The number of lines per pattern that the model stores and explanations cite.
        reach: The size of the context window, in words on each side of the node.
        definition_weight: The weight of a pattern's definition relative to its lines.
        min_score: For `bootstrap`, the minimum score of the best pattern.
        min_diff: For `bootstrap`, the minimum margin over the second-best pattern.
        spacy_model: The name or directory of the spaCy model that tags the lines.
        seed: The random seed.

    Returns:
        The output `table`, the `model`, and the estimated `accuracy` with its `baseline`.
    """
    check_range("examples", examples, 0, 1_000_000)
    concordance = read_concordance(lines, columns=columns, verb=verb, sheet=sheet)
    concordance = concordance.with_patterns(patterns)
    if fast and (concordance.has_labels or vectors or encoder):
        raise CpaError("--fast skips a saved model's encoder. Here, just give no --encoder.")
    config = TrainingConfig.from_options(
        concordance.lexicon,
        method,
        vectors=vectors,
        encoder=encoder,
        corpus=corpus,
        reach=reach,
        definition_weight=definition_weight,
        min_score=min_score,
        min_diff=min_diff,
        spacy_model=spacy_model,
        seed=seed,
    )
    config = replace(config, keeps_names=examples > 0)
    check_min_confidence(min_confidence, config.classifier_class)
    if not concordance.has_labels and (config.vectors or encoder):
        table, import_report = cold_start.rank_by_features(concordance, config, encoder)
        return AutolabelResult(table, None, import_report, 0, None, None, _NO_LABELS_MESSAGE)
    if not concordance.has_labels and method == DEFAULT_METHOD and patterns is None:
        log.info(
            "No labels were found, so the starter will predict. "
            f"{concordance.format_label_column_hint()}"
        )
        starter = Model.load("starter", spacy_model=spacy_model)
        table, import_report = cold_start.predict_and_rank(
            concordance, starter, min_confidence, explain, fast
        )
        return AutolabelResult(table, starter, import_report, 0, None, None, _NO_LABELS_MESSAGE)
    dataset, import_report = config.load_dataset(concordance, normal_only)
    labelled = dataset.filter(is_training_line(normal_only))
    non_training = dataset.filter(~is_training_line(normal_only))
    fit_result = config.fit(labelled)

    def build_prediction_table(
        fit_result: FitResult, training_set: LineDataset, predictions: Predictions
    ) -> pl.DataFrame:
        table = predictions.to_table(min_confidence).with_columns(id=predictions.dataset.ids)
        if explain:
            example_dataset = select_training_examples(fit_result, training_set, examples)
            return table.hstack(explanation.explain_predictions(predictions, example_dataset))
        return table

    predictions = covariate_shift.discount_for_shift(
        Predictions.compute(fit_result.classifier, non_training), labelled
    )
    tables = [build_prediction_table(fit_result, labelled, predictions)]
    for fold_result, training_set, validation_set in _fit_folds(config, labelled):
        tables.append(
            build_prediction_table(
                fold_result,
                training_set,
                Predictions.compute(fold_result.classifier, validation_set),
            )
        )
    if len(tables) == 1:  # a single labelled line cannot be cross-validated
        tables.append(pl.DataFrame({"id": labelled.ids, "why_abstained": UNKNOWN_VERB_REASON}))
    output_table = align_to_input_rows(pl.concat(tables, how="diagonal"), dataset).with_columns(
        pl.col("why_abstained").replace(UNKNOWN_VERB_REASON, "its verb has no other labelled line")
    )

    unlabelled = predictions[non_training.find_indices(pl.col("pattern").is_null())]
    label_next = pl.Series("label_next", [None] * len(output_table), pl.Int64)
    line_ranks = active_learning.rank_for_labelling(unlabelled, labelled.duplicate_group_ids)
    output_table.insert_column(2, label_next.scatter(unlabelled.dataset.ids, line_ranks))
    estimate = _estimate_accuracy(
        config, fit_result, labelled, unlabelled, output_table["predicted"]
    )
    return AutolabelResult(
        table=append_output_columns(concordance.table, output_table),
        model=Model.from_fit_result(
            config, fit_result, labelled, examples, import_report
        ).with_drafts(concordance.drafts),
        reading=import_report,
        labelled=len(labelled),
        accuracy=estimate.accuracy,
        baseline=estimate.baseline,
        basis=estimate.basis,
    )


def _fit_folds(
    config: TrainingConfig, labelled: LineDataset
) -> Iterator[tuple[FitResult, LineDataset, LineDataset]]:
    """Yield the fit result, training set and validation set of each fold."""
    fold_count = (
        _FOLD_COUNT
        if len(labelled.unique_indices) <= _LARGE_DATASET_LINES
        else _LARGE_DATASET_FOLD_COUNT
    )
    fold_ids = splits.assign_folds(labelled, fold_count, config.seed)
    if not fold_ids.any():
        return
    used_fold_count = int(fold_ids.max()) + 1
    with track_progress("Cross-validating", used_fold_count) as advance:
        for fold in range(used_fold_count):
            training_set = labelled[fold_ids != fold]
            yield config.fit(training_set), training_set, labelled[fold_ids == fold]
            advance()


def _estimate_accuracy(
    config: TrainingConfig,
    fit_result: FitResult,
    labelled: LineDataset,
    unlabelled: Predictions,
    predicted: pl.Series,
) -> accuracy_estimate.AccuracyEstimate:
    """Estimate accuracy, with the default classifier if that of `config` has no probabilities."""
    if not labelled.is_verified.all():
        return _estimate_from_verified_labels(
            config.with_default_classifier(), labelled, unlabelled.dataset, predicted
        )
    if not len(unlabelled.dataset):
        return accuracy_estimate.estimate_by_cross_validation(
            fit_result.classifier.inventory, labelled, predicted[labelled.ids]
        )
    is_same_classifier = config.classifier_class.supports_probabilities
    if not is_same_classifier:
        fit_result = config.with_default_classifier().fit(labelled)
        unlabelled = covariate_shift.discount_for_shift(
            Predictions.compute(fit_result.classifier, unlabelled.dataset), labelled
        )
    out_of_fold = Predictions.compute(
        fit_result.classifier, labelled, fit_result.out_of_fold_scores
    )
    return accuracy_estimate.estimate_from_probabilities(
        unlabelled, out_of_fold, predicted, is_same_classifier
    )


def _estimate_from_verified_labels(
    config: TrainingConfig, labelled: LineDataset, unlabelled: LineDataset, predicted: pl.Series
) -> accuracy_estimate.AccuracyEstimate:
    """Estimate accuracy on `unlabelled`, or on the bulk-accepted labels if that is empty."""
    verified = labelled[labelled.is_verified]
    if len(verified) < accuracy_estimate.MIN_LABELLED_LINES:
        return INSUFFICIENT_LABELS_ESTIMATE
    unverified, rows_description = unlabelled, accuracy_estimate.UNLABELLED_ROWS_DESCRIPTION
    if not len(unlabelled):
        unverified, rows_description = (
            labelled[~labelled.is_verified],
            "rows that were labelled in bulk",
        )
        predicted = labelled.base_table["pattern"]
    fit_result = config.fit(verified)
    return AccuracyEstimator.from_fit_result(
        fit_result, verified, Predictions.compute(fit_result.classifier, unverified)
    ).estimate_accuracy(predicted, rows_description)
