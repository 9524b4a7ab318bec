from pathlib import Path
from typing import Annotated

from typer import Option, echo

from cpa.cli import options


def evaluate(
    lines: options.LineFiles,
    test: Annotated[
        str | None,
        Option(metavar="FILE", help="Fit to LINES and score these, dropping no pattern."),
    ] = None,
    model: Annotated[
        str | None,
        Option("--model", "-m", metavar="MODEL", help="Score this saved model on LINES."),
    ] = None,
    methods: Annotated[
        list[str] | None,
        Option("--method", metavar="NAME", help=options.METHODS_HELP + " Repeatable."),
    ] = None,
    vectors: Annotated[
        list[str] | None, Option(metavar="PATH", help="Word vectors, or `starter`. Repeatable.")
    ] = None,
    patterns: options.Patterns = None,
    corpus: options.Corpus = None,
    encoder: options.Encoder = None,
    verbs: Annotated[
        list[str] | None,
        Option("--verb", help="Score this verb alone, with its confusion matrix. Repeatable."),
    ] = None,
    min_lines: Annotated[int, Option(help="Without --test, drop patterns with fewer lines.")] = 5,
    normal_only: options.NormalOnly = False,
    folds: Annotated[int | None, Option(help="Cross-validate, instead of one 80/20 split.")] = None,
    repeats: Annotated[int, Option(help="Split this many times.")] = 1,
    seed: int = 1,
    min_confidence: options.MinConfidence = 0,
    as_json: Annotated[bool, Option("--json", help="Print every figure as JSON.")] = False,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a report that works offline.")
    ] = None,
    output: options.TableOutput = None,
    columns: options.Columns = None,
    sheet: options.Sheet = None,
    reach: options.Reach = None,
    definition_weight: options.DefinitionWeight = None,
    min_score: options.MinScore = None,
    min_diff: options.MinDiff = None,
    spacy_model: options.SpacyModel = None,
) -> None:
    """Score methods and vectors side by side."""
    import json
    import shlex
    import sys

    import cpa
    from cpa.io.writer import check_table_path
    from cpa.report.scores import print_evaluation
    from cpa.utils.files import check_replaceable

    for path, check_path in [(html, check_replaceable), (output, check_table_path)]:
        if path:
            options.check_not_input(path, *lines, *(vectors or []), test, patterns, model)
            check_path(path)
    explicit_options = options.drop_unset(
        test=test,
        model=model,
        methods=methods,
        vectors=vectors,
        patterns=patterns,
        corpus=corpus,
        encoder=encoder,
        verbs=verbs,
        folds=folds,
        spacy_model=spacy_model,
        reach=reach,
        definition_weight=definition_weight,
        min_score=min_score,
        min_diff=min_diff,
    )
    result = cpa.evaluate(
        lines,
        columns=options.parse_column_roles(columns),
        sheet=sheet,
        min_lines=min_lines,
        normal_only=normal_only,
        repeats=repeats,
        seed=seed,
        min_confidence=min_confidence,
        **explicit_options,
    )
    if html:
        cpa.write_html(result, html, command=shlex.join(["cpa", *sys.argv[1:]]))
    if output:
        cpa.write_table(result.table, output)
    if as_json:
        echo(json.dumps(result.to_dict(), indent=1))
    else:
        print_evaluation(result, result.by_verb["verb"].unique().sort().to_list() if verbs else [])
