import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from cpa.cli import options

if TYPE_CHECKING:
    import polars as pl

    from cpa.io.concordance import Concordance

_PREVIEW_ROW_COUNT = 15


def tag(
    files: Annotated[
        list[str] | None,
        Argument(
            metavar="[FILES]...",
            help="Concordances, prose, or a prepared corpus. With none, standard input.",
        ),
    ] = None,
    text: Annotated[list[str] | None, Option(help="A sentence to tag. Repeatable.")] = None,
    model: Annotated[
        str | None, Option("--model", "-m", metavar="MODEL", help="A saved model, or `starter`.")
    ] = None,
    output: options.TableOutput = None,
    explain: Annotated[
        bool, Option("--explain", help="Add runners-up, deciding words and nearest labelled lines.")
    ] = False,
    fast: Annotated[
        bool, Option("--fast", help="Skip the model's encoder, for whole corpora.")
    ] = False,
    min_confidence: options.MinConfidence = 0,
    columns: options.Columns = None,
    sheet: options.Sheet = None,
    verb: options.Verb = None,
    patterns: options.Patterns = None,
    vectors: options.Vectors = None,
    method: options.Method = None,
    corpus: options.Corpus = None,
    encoder: options.Encoder = None,
    normal_only: options.NormalOnly = False,
    cluster: options.Cluster = None,
    spacy_model: options.SpacyModel = None,
    force: options.Force = False,
) -> None:
    """Label the verbs of a sentence, of prose, or of a concordance.

    With no -m, a concordance that has some labels is finished from them, and anything else is
    tagged by the starter. A concordance also gets label_next: the lines to label first.
    """
    from cpa import CpaError, Model
    from cpa.cli import tag_input
    from cpa.io.raw_table import ReadOptions
    from cpa.io.writer import check_table_path
    from cpa.model import batch_tagging
    from cpa.model.model import TagOptions
    from cpa.report.lexicography import print_tagged
    from cpa.report.terminal import print_status

    if text and (files or columns or sheet or cluster):
        raise BadParameter("--text takes no files, --column, --sheet or --cluster.")
    if output:
        options.check_not_input(output, *(files or []), patterns, vectors, model)
        check_table_path(output)
    read_options = ReadOptions(options.parse_column_roles(columns), sheet)
    inputs = (
        tag_input.TagInput() if text else tag_input.read_input(files or ["-"], read_options, verb)
    )
    concordance = inputs.concordance
    if concordance and cluster:
        raise CpaError("--cluster is for prose, and this is a concordance. Drop it.")
    fit_options = options.drop_unset(
        patterns=patterns,
        vectors=vectors,
        method=method,
        corpus=corpus,
        encoder=encoder,
        normal_only=normal_only or None,
    )
    predict_options: dict[str, Any] = {
        "min_confidence": min_confidence,
        "explain": explain,
        "fast": fast,
    }
    if concordance and not model:
        return _run_autolabel(
            concordance,
            output,
            fit_options | predict_options | options.drop_unset(spacy_model=spacy_model),
        )
    # With -m, --encoder overrides the encoder directory that the model recorded.
    encoder_directory = (
        fit_options.pop("encoder") if model and encoder and Path(encoder).is_dir() else None
    )
    if fit_options:
        raise CpaError(
            f"--{next(iter(fit_options)).replace('_', '-')} is for learning from a concordance's "
            "labels. Drop it here: a model holds all that it needs."
        )
    if not model:
        print_status("No -m given, so the starter will predict.")
    loaded_model = Model.load(
        model or "starter", spacy_model=spacy_model, encoder=encoder_directory
    )
    if concordance:
        _write_or_preview(loaded_model.predict(concordance, **predict_options), concordance, output)
    elif text and output:
        _write_output(loaded_model.tag(text, verb=verb, **predict_options), output)
    elif text:
        print_tagged(
            text, loaded_model.tag(text, verb=verb, **predict_options), loaded_model.patterns
        )
    elif inputs.paths and output:
        loaded_model.tag_files(
            inputs.paths, output, verb=verb, cluster=cluster, force=force, **predict_options
        )
        print_status(f"Wrote {output}.")
    else:
        job = loaded_model.create_tagging_job(
            cluster, TagOptions(verb, min_confidence, explain, fast)
        )
        _write_output(batch_tagging.iter_tagged_tables(job, inputs.iter_batches(job)), output)


def _run_autolabel(
    concordance: Concordance, output: Path | None, autolabel_options: dict[str, Any]
) -> None:
    from cpa import finish
    from cpa.report.terminal import print_status

    result = finish(concordance, **autolabel_options)
    _write_or_preview(result.table, concordance, output)
    if result.model is None:
        print_status(
            "No labels were found, so nothing is predicted. "
            f"{concordance.format_label_column_hint()}"
        )
        print_status("To have cpa sort the lines into patterns itself, run `cpa draft` on them.")
    if not result.labelled:
        return print_status("Label the rows with the lowest label_next first, and run this again.")
    ranked_rows = result.table.filter(result.table["label_next"].is_not_null())
    print_status(
        f"Learned from {result.labelled:,} labelled lines, "
        f"and predicted {ranked_rows['predicted'].count():,} more."
    )
    if result.accuracy is not None:
        print_status(
            f"Expect about {result.accuracy:.0%} of predictions to be right. "
            f"The commonest pattern alone would get {result.baseline:.0%} of them."
        )
    print_status(result.basis)
    if len(ranked_rows):
        print_status(
            "To improve on that, label the rows with the lowest label_next, and run this again."
        )


def _write_or_preview(table: pl.DataFrame, concordance: Concordance, output: Path | None) -> None:
    """Write `table`, or print its first rows if `output` is None and stdout is a terminal."""
    from cpa.report.lexicography import print_labelling_order, print_predictions
    from cpa.report.terminal import print_status

    if output or not sys.stdout.isatty():
        _write_output(table, output)
    else:
        if "novelty" in table.columns:
            print_predictions(
                concordance.lines.head(_PREVIEW_ROW_COUNT), table.head(_PREVIEW_ROW_COUNT)
            )
        else:
            top_indices = table["label_next"].arg_sort(nulls_last=True).head(_PREVIEW_ROW_COUNT)
            print_labelling_order(concordance.lines[top_indices], table["label_next"][top_indices])
        print_status(
            f"That is {min(_PREVIEW_ROW_COUNT, len(table))} of {len(table):,} rows. "
            f"Add -o done.xlsx, "
            "or another table's name, to keep them all."
        )
    if "why_abstained" in table.columns:
        for reason, row_count in table["why_abstained"].drop_nulls().value_counts(sort=True).rows():
            print_status(f"No prediction for {row_count:,} of the rows: {reason}.")


def _write_output(table: pl.DataFrame | Iterable[pl.DataFrame], output: Path | None) -> None:
    """Write `table` to `output`, or to stdout as TSV if `output` is None."""
    from cpa.io.writer import stream_tsv, write_table
    from cpa.report.terminal import print_status

    if output:
        write_table(table, output)
        print_status(f"Wrote {output}.")
    else:
        stream_tsv(table, sys.stdout)
