"""Precision, recall and F1 for each verb. An abstention lowers recall, and not precision."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa.data import labels
from cpa.utils.arrays import BoolArray

MEASURES = ["micro", "macro", "weighted", "precision", "recall", "macro_precision", "macro_recall"]
_RESAMPLE_COUNT = 1000


def matches_gold(predicted: pl.Expr) -> pl.Expr:
    """Return whether `predicted` matches the gold `pattern`. A gold `a|b` matches either."""
    return labels.parse_alternatives(pl.col("pattern")).list.contains(predicted).fill_null(False)


def resolve_gold_label() -> pl.Expr:
    """Return a single gold label per row: `a|b` resolves to `a` unless `b` is predicted."""
    first_label = labels.get_first_alternative(pl.col("pattern"))
    return pl.when(matches_gold(pl.col("predicted"))).then("predicted").otherwise(first_label)


def _safe_divide(
    numerator: NDArray[np.floating], denominator: NDArray[np.floating], default: float = 0
) -> NDArray[np.floating]:
    ratios: NDArray[np.floating] = np.divide(
        numerator, denominator, out=np.full(len(numerator), float(default)), where=denominator > 0
    )
    return ratios


@dataclass(frozen=True)
class EncodedPredictions:
    """One system's integer-encoded predictions, which can be rescored with any sample weights."""

    patterns: pl.DataFrame
    """Each `verb` and `gold` label that occurs, sorted."""
    verb_ids: NDArray[np.integer]
    """The verb index of each row of `patterns`."""
    gold: NDArray[np.integer]
    """The gold label of each line, as a row index into `patterns`."""
    predicted: NDArray[np.integer]
    """The predicted row index into `patterns`, or `len(patterns)` for an abstention."""

    @classmethod
    def from_table(cls, table: pl.DataFrame) -> Self:
        label_tables = [table.select("verb", gold=column) for column in ("gold", "predicted")]
        patterns = pl.concat(label_tables).drop_nulls().unique().sort("verb", "gold")
        gold, predicted = (
            label_table.join(
                patterns.with_row_index(), on=["verb", "gold"], how="left", maintain_order="left"
            )["index"]
            .fill_null(len(patterns))
            .to_numpy()
            for label_table in label_tables
        )
        return cls(patterns, patterns["verb"].rle_id().to_numpy(), gold, predicted)

    def score_patterns(
        self, sample_weight: NDArray[np.floating] | None = None
    ) -> dict[str, NDArray[np.floating]]:
        """Return each pattern's support, prediction count, true positives and F1."""
        sample_weight = np.ones(len(self.gold)) if sample_weight is None else sample_weight
        pattern_count = len(self.patterns)
        support, predicted_counts = (
            np.bincount(label_indices, sample_weight, pattern_count + 1)[:pattern_count]
            for label_indices in (self.gold, self.predicted)
        )
        true_positives = np.bincount(
            self.gold, sample_weight * (self.gold == self.predicted), pattern_count
        )
        return {
            "lines": support,
            "answers": predicted_counts,
            "correct": true_positives,
            "f1": _safe_divide(2 * true_positives, support + predicted_counts),
        }

    def compute_verb_f1(
        self, sample_weight: NDArray[np.floating] | None = None
    ) -> dict[str, NDArray[np.floating]]:
        """Return each verb's support and F1 scores. Macro F1 skips patterns with no support."""
        pattern_scores = self.score_patterns(sample_weight)
        support = self._sum_by_verb(pattern_scores["lines"])
        return {
            "lines": support,
            "micro": _safe_divide(
                2 * self._sum_by_verb(pattern_scores["correct"]),
                support + self._sum_by_verb(pattern_scores["answers"]),
            ),
            "macro": _safe_divide(
                self._sum_by_verb(pattern_scores["f1"]),
                self._sum_by_verb(pattern_scores["lines"] > 0),
            ),
            "weighted": _safe_divide(
                self._sum_by_verb(pattern_scores["f1"] * pattern_scores["lines"]), support
            ),
        }

    def score_verbs(self) -> dict[str, NDArray[np.floating]]:
        """Return each verb's support and every score in `MEASURES`."""
        pattern_scores = self.score_patterns()
        support, predicted_counts, true_positives = (
            pattern_scores["lines"],
            pattern_scores["answers"],
            pattern_scores["correct"],
        )
        tested_pattern_counts = self._sum_by_verb(support > 0)
        return self.compute_verb_f1() | {
            "precision": _safe_divide(
                self._sum_by_verb(true_positives), self._sum_by_verb(predicted_counts), np.nan
            ),
            "recall": _safe_divide(self._sum_by_verb(true_positives), self._sum_by_verb(support)),
            "macro_precision": _safe_divide(
                self._sum_by_verb(_safe_divide(true_positives, predicted_counts)),
                tested_pattern_counts,
            ),
            "macro_recall": _safe_divide(
                self._sum_by_verb(_safe_divide(true_positives, support)), tested_pattern_counts
            ),
        }

    def _sum_by_verb(
        self, pattern_values: NDArray[np.floating] | BoolArray
    ) -> NDArray[np.floating]:
        return np.bincount(self.verb_ids, pattern_values)


def compute_weighted_mean(scores: NDArray[np.floating], weights: NDArray[np.floating]) -> float:
    """Return the weighted mean of `scores`, ignoring NaN (precision with no predictions)."""
    has_score = ~np.isnan(scores)
    if not has_score.any():
        return float("nan")
    # np.average is several times slower, and this runs for every bootstrap resample.
    weights = weights[has_score]
    return float(scores[has_score] @ weights / weights.sum())


def compute_paired_intervals(
    systems: list[EncodedPredictions], group_ids: NDArray[np.integer], seed: int
) -> NDArray[np.floating]:
    """Return paired bootstrap 95% intervals of each system's F1 minus that of `systems[0]`.

    Lines with the same value in `group_ids` are resampled together. The result has the shape
    (2, len(systems), 3): the lower and upper bounds for micro, macro and weighted F1.
    """

    def compute_differences(sample_weight: NDArray[np.floating] | None) -> NDArray[np.floating]:
        system_scores = [system.compute_verb_f1(sample_weight) for system in systems]
        scores = np.array(
            [
                [
                    compute_weighted_mean(verb_scores[name], verb_scores["lines"])
                    for name in MEASURES[:3]
                ]
                for verb_scores in system_scores
            ]
        )
        return np.asarray(scores - scores[0])

    _, group_indices = np.unique(group_ids, return_inverse=True)
    rng = np.random.default_rng(seed)
    group_count = group_indices.max() + 1
    resamples = (
        np.bincount(rng.integers(group_count, size=group_count), minlength=group_count)
        for _ in range(_RESAMPLE_COUNT)
    )
    samples = np.array(
        [
            compute_differences(group_counts[group_indices].astype(float))
            for group_counts in resamples
        ]
    )
    # Resamples omit some rare patterns, which biases macro and weighted F1. Subtract the bias.
    percentiles = np.percentile(samples, [2.5, 97.5], axis=0)
    centred_bounds = percentiles - samples.mean(axis=0)
    return np.asarray(centred_bounds + compute_differences(None))


def compute_calibration_error(confidence: NDArray[np.floating], is_correct: BoolArray) -> float:
    """Return the expected calibration error (ECE), over ten equal-width confidence bins."""
    bin_indices = np.minimum(confidence * 10, 9).astype(int)
    bin_gaps = np.bincount(bin_indices, confidence - is_correct)
    return float(np.abs(bin_gaps).sum() / len(bin_indices))
