"""The evaluation report as a self-contained HTML file."""

from importlib.metadata import version
from pathlib import Path

import polars as pl
from jinja2 import Environment, PackageLoader

from cpa.evaluation.results import Evaluation
from cpa.report.scores import describe_data
from cpa.utils.files import StrPath, write_user_output
from cpa.utils.pipes import make_printable

_MAX_CONTEXT_CHARS = 90
_MAX_ERRORS_PER_VERB = 200


def write_html(result: Evaluation, path: StrPath, *, command: str = "") -> None:
    """Write an evaluation report as a self-contained HTML file.

    The page embeds its data as JSON and renders one verb at a time, so it scales to many verbs.

    Args:
        result: The return value of `cpa.evaluate`.
        path: The file to write.
        command: The command line to show in the report's header.
    """
    errors = result.predictions.filter(pl.col("gold").ne_missing(pl.col("predicted"))).unique(
        ["system", "line"], keep="first", maintain_order=True
    )
    errors = errors.sort("confidence", descending=True, maintain_order=True).filter(
        pl.int_range(pl.len()).over("system", "verb") < _MAX_ERRORS_PER_VERB
    )
    error_lines = errors.unique("line", maintain_order=True).select(
        "line",
        pl.col("left").str.tail(_MAX_CONTEXT_CHARS),
        "node",
        pl.col("right").str.head(_MAX_CONTEXT_CHARS),
    )
    data = {
        "systems": result.summary["system"].to_list(),
        "best": result.best,
        "verbs": result.data.filter(pl.col("verb").is_in(result.by_verb["verb"].implode()))
        .select("verb", "patterns_used", "train", "test")
        .rows(),
        "scores": result.by_verb.select(
            "system", "verb", pl.col("micro", "macro", "weighted").round(4)
        ).rows(),
        "sizes": result.by_training_lines.rows(),
        "confusions": result.confusions.rows(),
        "errors": errors.select("system", "verb", "line", "gold", "predicted", "confidence").rows(),
        "lines": {line_index: kwic_parts for line_index, *kwic_parts in error_lines.rows()},
    }
    differences = {
        row["system"]: row for row in result.differences.filter(measure="weighted").to_dicts()
    }
    template = Environment(
        loader=PackageLoader("cpa.report", "templates"), autoescape=True
    ).get_template("report.html")
    page = template.render(
        result=result,
        command=make_printable(command),
        version=version("cpa-verbs"),
        about=describe_data(result),
        differences=differences,
        data=data,
        most_errors=_MAX_ERRORS_PER_VERB,
    )
    with write_user_output(Path(path)) as temporary_path:
        temporary_path.write_text(page, encoding="utf-8")
