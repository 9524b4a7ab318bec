"""Terminal rendering of an evaluation, modelled on Tables 2, 3, 4 and 8 of the first paper."""

from collections.abc import Sequence

import polars as pl
from rich.text import Text

from cpa.evaluation.protocol import NO_PATTERN_REASON
from cpa.evaluation.results import Evaluation
from cpa.report.terminal import (
    build_table,
    format_percent,
    make_safe_text,
    print_section,
    print_wide_table,
)

_MAX_PRINTED_VERBS = 10
_F1_MEASURES = ["micro", "macro", "weighted"]


def print_evaluation(result: Evaluation, verbs: Sequence[str] = ()) -> None:
    """Print the score tables of `result`, and a confusion matrix for each of `verbs`."""
    largest_verbs = (
        result.data.filter(pl.col("test") > 0)
        .sort("test", descending=True, maintain_order=True)
        .head(_MAX_PRINTED_VERBS)
    )
    print_section(make_safe_text(result.protocol, "bold"), make_safe_text(describe_data(result)))
    _print_verb_scores(result, largest_verbs)
    print_summary(result)
    if len(result.differences):
        differences_by_system = result.differences.with_columns(
            pl.col("difference", "low", "high") * 100
        ).group_by("system", maintain_order=True)
        rows = [
            [
                system,
                *(f"{row[3]:+.1f} ({row[4]:+.1f}, {row[5]:+.1f})" for row in differences.rows()),
            ]
            for (system,), differences in differences_by_system
        ]
        print_wide_table(
            f"Difference from {result.best}, with 95% interval", ["", *_F1_MEASURES], rows
        )
    f1_by_training_size = result.by_training_lines.pivot(
        "training_lines", index="system", values="f1"
    )
    print_wide_table(
        "F1 by a pattern's training lines",
        ["", *f1_by_training_size.columns[1:]],
        ([system, *map(format_percent, row)] for system, *row in f1_by_training_size.rows()),
    )
    for verb in verbs:
        _print_confusion_matrix(result, verb)


def _print_confusion_matrix(result: Evaluation, verb: str) -> None:
    labels, matrix = result.confusion(verb)
    # Long labels would not fit in the header row, so they are numbered.
    are_labels_short = all(len(label or "") <= 4 for label in labels)
    headers = [
        "none" if label is None else label if are_labels_short else f"#{number}"
        for number, label in enumerate(labels, 1)
    ]
    rows = []
    for row_index, (label, header, counts) in enumerate(zip(labels, headers, matrix, strict=True)):
        if label is None:
            continue
        cells = (
            Text(str(count) if count else "·", "bold green" if column_index == row_index else "")
            for column_index, count in enumerate(counts)
        )
        rows.append([label if are_labels_short else f"{header} {label}", *cells])
    print_wide_table(
        f"{verb}, by {result.best}: rows are true, columns predicted", ["", *headers], rows
    )


def describe_data(result: Evaluation) -> str:
    """Describe the verb, pattern and line counts of `result`, and the lines that it excluded."""
    statistics = result.data
    used_verbs = statistics.filter(pl.col("patterns_used") > 0)
    exclusions = ", ".join(
        f"{count:,} ({reason})" for reason, count in result.left_out.items() if count
    )
    description = (
        f"{len(used_verbs):,} of {len(statistics):,} verbs, "
        f"{used_verbs['patterns_used'].sum():,} patterns "
        f"({used_verbs['patterns_used'].sum() / len(used_verbs):.1f} a verb), "
        f"{used_verbs['train'].sum():,} training and {used_verbs['test'].sum():,} test lines."
    )
    if exclusions:
        description += f" Lines left out: {exclusions}."
    if result.left_out[NO_PATTERN_REASON]:
        description += (
            " So these scores are for lines that have a pattern. `cpa tag` must also tell those "
            "from x and u, and counts them."
        )
    return description


def print_summary(result: Evaluation) -> None:
    summary = result.summary.hstack(
        result.unweighted.select(pl.col(_F1_MEASURES).name.prefix("plain_"))
    )
    columns = dict(zip(_F1_MEASURES, _F1_MEASURES, strict=True)) | {
        f"plain_{name}": f"{name}*" for name in _F1_MEASURES
    }
    print_section(
        build_table(
            "F1, averaged over verbs by test lines",
            ["", *columns.values()],
            _format_score_rows(summary, list(columns)),
        ),
        make_safe_text("* with every verb counting the same", "dim"),
    )
    if (summary["recall"] < summary["precision"].fill_null(1) - 1e-9).any():
        measures = ["precision", "recall", "macro_precision", "macro_recall"]
        headers = ["", *(name.replace("_", " ") for name in measures)]
        print_wide_table("With abstention", headers, _format_score_rows(summary, measures))
        rows = ([system, *map(format_percent, row)] for system, *row in result.answered.rows())
        headers = ["", "answered", "right", "commonest pattern"]
        print_section(build_table("On the lines that each answered", headers, rows))
    for system, error in (
        summary.drop_nulls("calibration_error").select("system", "calibration_error").rows()
    ):
        print_section(make_safe_text(f"Expected calibration error of {system}: {error:.3f}"))


def _format_score_rows(summary: pl.DataFrame, columns: list[str]) -> list[list[object]]:
    """Format `columns` of `summary` as percentages, highlighting each column's maximum."""
    return [
        [
            row["system"],
            *(format_percent(row[name], row[name] == summary[name].max()) for name in columns),
        ]
        for row in summary.iter_rows(named=True)
    ]


def _print_verb_scores(result: Evaluation, largest_verbs: pl.DataFrame) -> None:
    scores = result.by_verb.pivot("system", index="verb", values="weighted")
    table_rows = largest_verbs.join(scores, on="verb", maintain_order="left").rows()
    rows = (
        [
            verb,
            f"{used_pattern_count}/{pattern_count}",
            train_count,
            test_count,
            *(format_percent(score, score == max(system_scores)) for score in system_scores),
        ]
        for (
            verb,
            pattern_count,
            _,
            used_pattern_count,
            train_count,
            test_count,
            *system_scores,
        ) in table_rows
    )
    title = "Weighted F1" + (
        f" of the {len(largest_verbs)} verbs with most lines"
        if len(scores) > len(largest_verbs)
        else " by verb"
    )
    print_wide_table(title, ["", "patterns", "train", "test", *scores.columns[1:]], rows)
