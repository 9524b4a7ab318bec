"""Finds probable label errors, and pairs of patterns that the classifier confuses."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa._core import CpaError
from cpa.classifiers import DEFAULT_METHOD, get_classifier_class
from cpa.data.dataset import LineDataset
from cpa.data.duplicates import Deduplication
from cpa.evaluation import metrics
from cpa.io.concordance import ConcordanceInput, read_concordance
from cpa.io.import_report import ImportReport
from cpa.io.readers import TableInput
from cpa.model.predictions import Predictions
from cpa.model.training_config import TrainingConfig, is_training_line
from cpa.utils.arrays import Float64Array
from cpa.utils.files import StrPath
from cpa.vectors.vectors import Vectors

_LABEL_NOISE_RATE = 0.05
"""The prior probability that a label is wrong, uniform over the verb's other patterns."""
_ITERATION_COUNT = 3
_MIN_LABEL_CONFIDENCE = 0.02
_MIN_CONFUSION_COUNT = 3
_SEPARATION_THRESHOLD = 0.75
_PAIR_SCHEMA = pl.Schema(
    {
        "verb": pl.String,
        "pattern": pl.String,
        "other": pl.String,
        "mixed_up": pl.Int64,
        "lines": pl.Int64,
        "separation": pl.Float64,
    }
)


@dataclass(frozen=True)
class AuditResult:
    lines: pl.DataFrame
    """All labelled lines, probable errors first. `suspicion` is P(label is wrong), and `likelier`
    is the predicted pattern where it differs from the label.
    """
    pairs: pl.DataFrame
    """The pairs of patterns whose pairwise balanced accuracy, `separation`, is below 0.75."""
    reading: ImportReport

    @property
    def slips(self) -> int:
        """The number of labels that differ from the prediction and have `suspicion` above 0.5."""
        return len(self.lines.drop_nulls("likelier").filter(pl.col("suspicion") > 0.5))


def audit(
    lines: ConcordanceInput,
    *,
    method: str = DEFAULT_METHOD,
    patterns: TableInput | None = None,
    vectors: Vectors | StrPath | None = None,
    encoder: str | None = None,
    columns: Mapping[str, str | int] | None = None,
    verb: str | None = None,
    sheet: str | None = None,
    spacy_model: str | None = None,
) -> AuditResult:
    """Find probable label errors, scoring each line with a fit that excludes its duplicate group.

    Args:
        lines: A path, a polars DataFrame, or an iterable of these.
        method: The name of a classifier that gives probabilities.
        patterns: A path or table with each pattern's notation and implicature.
        vectors: Word vectors, their path, or `starter`.
        encoder: The name or directory of a transformer encoder, or `starter`.
        columns: Maps a role to a column name or 1-based number, as in `{"node": 3}`.
        verb: Audit only this verb's lines. Also the verb of lines that name none.
        sheet: The worksheet to read from a workbook.
        spacy_model: The name or directory of the spaCy model that tags the lines.

    Returns:
        The ranked `lines`, the confused `pairs`, the count of `slips`, and the `reading`.
    """
    if not get_classifier_class(method).supports_probabilities:
        raise CpaError(f"An audit needs a method that gives probabilities. Use {DEFAULT_METHOD}.")
    concordance = read_concordance(lines, columns=columns, verb=verb, sheet=sheet)
    concordance = concordance.with_patterns(patterns)
    config = TrainingConfig.from_options(
        concordance.lexicon, method, vectors=vectors, encoder=encoder, spacy_model=spacy_model
    )
    dataset, import_report = config.load_dataset(concordance)
    labelled = dataset.filter(is_training_line(normal_only=False)).with_tagger(config.tagger)
    predicted, error_probability = _fit_and_score_labels(config, labelled, np.ones(len(labelled)))
    unique_indices = Deduplication.from_dataset(labelled).unique_indices
    pairs = _find_confused_pairs(labelled[unique_indices], predicted[unique_indices])
    # Label errors bias their neighbours' scores, so each iteration down-weights likely errors.
    for _ in range(_ITERATION_COUNT - 1):
        sample_weight = np.maximum(1 - error_probability, _MIN_LABEL_CONFIDENCE) ** 2
        predicted, error_probability = _fit_and_score_labels(config, labelled, sample_weight)

    table = labelled.table.with_columns(likelier=predicted, suspicion=error_probability)
    table = table.with_columns(pl.when(~metrics.matches_gold(pl.col("likelier"))).then("likelier"))
    ranked = table.sort(pl.col("likelier").is_null(), -pl.col("suspicion"), maintain_order=True)
    column_names = [
        "file",
        "row",
        "verb",
        "pattern",
        "likelier",
        "suspicion",
        "left",
        "node",
        "right",
    ]
    return AuditResult(
        ranked.select(column_names).with_columns(pl.col("suspicion").round(4)), pairs, import_report
    )


def _fit_and_score_labels(
    config: TrainingConfig, dataset: LineDataset, sample_weight: NDArray[np.floating]
) -> tuple[pl.Series, Float64Array]:
    """Return each line's out-of-fold prediction and label error probability."""
    classifier, out_of_fold_scores = config.fit(dataset, sample_weight)
    predictions = Predictions.compute(classifier, dataset, out_of_fold_scores)
    return classifier.inventory.decode_labels(
        predictions.verb_ids, predictions.label_indices
    ), estimate_label_error_probability(predictions)


def estimate_label_error_probability(predictions: Predictions) -> Float64Array:
    """Return P(label is wrong) for each line, or NaN if its label is not in the inventory.

    `predictions` must be out-of-fold. With p the label's probability, k other patterns and r =
    `_LABEL_NOISE_RATE`, the odds are r × (1 - p) / k to (1 - r) × p.
    """
    inventory, dataset = predictions.classifier.inventory, predictions.dataset
    label_indices = inventory.encode_labels(dataset, dataset.patterns)
    probabilities = predictions.probabilities.astype(np.float64)
    p_label = probabilities[np.arange(len(dataset)), label_indices] / probabilities.sum(axis=1)
    other_class_count = inventory.class_counts[predictions.verb_ids] - 1
    p_each_wrong_label = _LABEL_NOISE_RATE * (1 - p_label) / np.maximum(other_class_count, 1)
    p_wrong = np.where(other_class_count > 0, p_each_wrong_label, 0)
    p_correct = (1 - _LABEL_NOISE_RATE) * p_label
    posterior: Float64Array = np.where(label_indices >= 0, p_wrong / (p_wrong + p_correct), np.nan)
    return posterior


def _find_confused_pairs(dataset: LineDataset, predicted: pl.Series) -> pl.DataFrame:
    """Return the pairs whose 2×2 confusion matrix has a low balanced accuracy (`separation`)."""
    counts = Counter(zip(dataset.table["verb"], dataset.patterns, predicted, strict=True))
    confused_pairs = {
        (verb, *sorted([gold, prediction]))
        for verb, gold, prediction in counts
        if gold != prediction
    }
    rows = []
    for verb, pattern_a, pattern_b in confused_pairs:
        confusion = np.array(
            [
                [counts[verb, gold, prediction] for prediction in (pattern_a, pattern_b)]
                for gold in (pattern_a, pattern_b)
            ]
        )
        class_sizes = confusion.sum(axis=1)
        confusion_count = class_sizes.sum() - confusion.trace()
        if confusion_count >= _MIN_CONFUSION_COUNT and class_sizes.all():
            separation = (confusion.diagonal() / class_sizes).mean()
            if separation < _SEPARATION_THRESHOLD:
                rows.append(
                    (
                        verb,
                        pattern_a,
                        pattern_b,
                        int(confusion_count),
                        int(class_sizes.sum()),
                        float(separation),
                    )
                )
    table = pl.DataFrame(rows, schema=_PAIR_SCHEMA, orient="row")
    return table.sort(-pl.col("mixed_up"), "verb", "pattern", "other")
