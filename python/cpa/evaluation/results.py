"""The scores of several systems on the same test lines. All scores are fractions of 1."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from cpa._core import CpaError
from cpa.evaluation import metrics
from cpa.io.import_report import ImportReport
from cpa.utils.arrays import IntArray

_TRAINING_SIZE_BINS = {
    0: "0",
    1: "1–4",
    5: "5–9",
    10: "10–19",
    20: "20–49",
    50: "50–99",
    100: "100+",
}


@dataclass(frozen=True, repr=False)
class Evaluation:
    protocol: str
    predictions: pl.DataFrame
    """One row per `system` and test `line`, with `gold`, `predicted`, `confidence` and the text.
    Near-duplicate lines have the same `group`."""
    training: pl.DataFrame
    """The number of training `lines` per `verb` and `pattern`, averaged over the splits."""
    data: pl.DataFrame
    """For each verb: `patterns`, `patterns_used`, `lines`, `train` and `test`."""
    left_out: dict[str, int]
    reading: ImportReport
    seed: int = 1

    @cached_property
    def _outcomes(self) -> dict[str, metrics.EncodedPredictions]:
        return {
            str(system): metrics.EncodedPredictions.from_table(rows)
            for (system,), rows in self.predictions.group_by("system", maintain_order=True)
        }

    @cached_property
    def by_verb(self) -> pl.DataFrame:
        """The scores of each system on each verb."""
        tables = [
            pl.DataFrame(
                {
                    "system": system,
                    "verb": outcomes.patterns["verb"].unique(maintain_order=True),
                    **outcomes.score_verbs(),
                }
            )
            for system, outcomes in self._outcomes.items()
        ]
        return pl.concat(tables).with_columns(pl.col("lines").cast(pl.Int64)).fill_nan(None)

    @cached_property
    def summary(self) -> pl.DataFrame:
        """Each system's calibration error, and its mean scores with verbs weighted by support."""
        calibration_errors = []
        for system in self._outcomes:
            rows = self.predictions.filter(system=system).drop_nulls(["confidence", "predicted"])
            is_correct = (rows["gold"] == rows["predicted"]).to_numpy()
            calibration_errors.append(
                metrics.compute_calibration_error(rows["confidence"].to_numpy(), is_correct)
                if len(rows)
                else None
            )
        return self._average_over_verbs(weight_by_support=True).with_columns(
            calibration_error=pl.Series(calibration_errors, dtype=pl.Float64)
        )

    @cached_property
    def unweighted(self) -> pl.DataFrame:
        """Each system's mean scores with verbs weighted equally, as in the second paper."""
        return self._average_over_verbs(weight_by_support=False)

    @cached_property
    def answered(self) -> pl.DataFrame:
        """Each system's results on the lines where it did not abstain.

        `share` is the coverage, `accuracy` the accuracy on those lines, and `baseline` the accuracy
        of each verb's most frequent pattern on the same lines.
        """
        is_answered = pl.col("predicted").is_not_null()
        return self.predictions.group_by("system", maintain_order=True).agg(
            share=is_answered.mean(),
            accuracy=(pl.col("gold") == pl.col("predicted")).mean(),
            baseline=pl.col("is_commonest").filter(is_answered).mean(),
        )

    def _average_over_verbs(self, weight_by_support: bool) -> pl.DataFrame:
        rows = []
        for system, outcomes in self._outcomes.items():
            verb_scores = outcomes.score_verbs()
            weights = (
                verb_scores["lines"] if weight_by_support else np.ones_like(verb_scores["lines"])
            )
            rows.append(
                {"system": system}
                | {
                    measure: metrics.compute_weighted_mean(verb_scores[measure], weights)
                    for measure in metrics.MEASURES
                }
            )
        return pl.DataFrame(rows).fill_nan(None)

    @cached_property
    def by_training_lines(self) -> pl.DataFrame:
        """The mean F1 of patterns, binned by their number of training lines."""
        tables = [
            outcomes.patterns.with_columns(system=pl.lit(system), **outcomes.score_patterns())
            for system, outcomes in self._outcomes.items()
        ]
        training_counts = self.training.select("verb", gold="pattern", known="lines")
        table = (
            pl.concat(tables)
            .filter(pl.col("lines") > 0)
            .join(training_counts, on=["verb", "gold"], how="left", maintain_order="left")
        )
        lower_bounds = list(_TRAINING_SIZE_BINS)
        line_counts = table["known"].fill_null(0).ceil()
        bins = np.array(lower_bounds)[np.searchsorted(lower_bounds, line_counts, side="right") - 1]
        means = (
            table.with_columns(bin=bins)
            .group_by("system", "bin", maintain_order=True)
            .agg(pl.len().alias("patterns"), pl.mean("f1"))
        )
        return means.sort("bin", maintain_order=True).select(
            "system",
            pl.col("bin").replace_strict(_TRAINING_SIZE_BINS).alias("training_lines"),
            "patterns",
            "f1",
        )

    @cached_property
    def best(self) -> str:
        """The name of the system with the highest weighted F1."""
        return str(self.summary["system"][int(self.summary["weighted"].to_numpy().argmax())])

    @cached_property
    def differences(self) -> pl.DataFrame:
        """Each system's F1 minus that of `best`, with a paired bootstrap 95% interval."""
        return self.compare(self.best)

    def compare(self, baseline: str) -> pl.DataFrame:
        """Compare every other system with `baseline` by a paired bootstrap.

        Args:
            baseline: A name in the `system` column of `summary`.

        Returns:
            One row per `system` and F1 `measure`, with its `difference` from the baseline
            (`against`), and the bounds `low` and `high` of the 95% interval.
        """
        if baseline not in self._outcomes:
            raise CpaError(
                f"{baseline!r} was not scored. Choose from: {', '.join(self._outcomes)}."
            )
        other_systems = [system for system in self._outcomes if system != baseline]
        rows = []
        if other_systems:
            group_ids = self.predictions.filter(system=baseline)["group"].to_numpy()
            low, high = metrics.compute_paired_intervals(
                [self._outcomes[system] for system in [baseline, *other_systems]],
                group_ids,
                self.seed,
            )
            scores = {row["system"]: row for row in self.summary.iter_rows(named=True)}
            rows = [
                (
                    system,
                    baseline,
                    measure,
                    scores[system][measure] - scores[baseline][measure],
                    low[system_index, measure_index],
                    high[system_index, measure_index],
                )
                for system_index, system in enumerate(other_systems, 1)
                for measure_index, measure in enumerate(metrics.MEASURES[:3])
            ]
        return pl.DataFrame(
            rows, schema=["system", "against", "measure", "difference", "low", "high"], orient="row"
        )

    @cached_property
    def confusions(self) -> pl.DataFrame:
        """The number of `lines` per `system`, `verb`, `gold` label and `predicted` label."""
        keys = ["system", "verb", "gold", "predicted"]
        return self.predictions.group_by(keys).agg(lines=pl.len()).sort(keys, nulls_last=True)

    def confusion(self, verb: str, system: str | None = None) -> tuple[list[str | None], IntArray]:
        """Return the confusion matrix of one verb.

        Args:
            verb: The lemma of a verb that has test lines.
            system: A name in the `system` column of `summary`. Defaults to `best`.

        Returns:
            The labels, with `None` for abstentions, and a matrix of line counts whose rows are
            gold labels and whose columns are predicted labels.
        """
        cells = self.confusions.filter(verb=verb, system=system or self.best)
        if cells.is_empty():
            raise CpaError(
                f"There are no test lines of {verb!r}. Check its spelling, or lower --min-lines."
            )
        label_table = pl.concat([cells["gold"], cells["predicted"]]).unique().to_frame()
        numeric_label = pl.col("gold").cast(pl.Int64, strict=False)
        labels = label_table.sort(numeric_label, "gold", nulls_last=True)["gold"].to_list()
        matrix = np.zeros((len(labels), len(labels)), int)
        for gold, predicted, line_count in cells.select("gold", "predicted", "lines").iter_rows():
            matrix[labels.index(gold), labels.index(predicted)] = line_count
        return labels, matrix

    @property
    def table(self) -> pl.DataFrame:
        """The rows of `summary`, with a null `verb`, followed by those of `by_verb`."""
        combined = pl.concat([self.summary, self.by_verb], how="diagonal_relaxed")
        return combined.select("system", "verb", pl.exclude("system", "verb"))

    def to_dict(self) -> dict[str, Any]:
        """Convert the result to the structure that `cpa eval --json` prints.

        Returns:
            `version`, `protocol`, `seed`, `left_out`, and each score table as a list of rows.
        """
        table_names = (
            "summary",
            "unweighted",
            "answered",
            "differences",
            "by_training_lines",
            "by_verb",
            "confusions",
            "data",
        )
        return {
            "version": 1,
            "protocol": self.protocol,
            "seed": self.seed,
            "left_out": self.left_out,
        } | {name: getattr(self, name).to_dicts() for name in table_names}

    def __repr__(self) -> str:
        return f"{self.protocol}\n{self.summary.select('system', *metrics.MEASURES[:5])}"
