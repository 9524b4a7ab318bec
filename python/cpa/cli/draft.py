from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cpa.cli import options

_MAX_PRINTED_VERBS = 10


def draft(
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    lines: Annotated[
        list[str] | None,
        Argument(metavar="[LINES]...", help="Concordances with few labels or none."),
    ] = None,
    corpus: Annotated[
        str | None, Option(metavar="PATH", help="A prepared corpus to draw the lines from.")
    ] = None,
    verbs: Annotated[
        list[str] | None,
        Option("--verb", help="Repeatable. With --corpus and no --verb, every common verb."),
    ] = None,
    sample: Annotated[
        int | None, Option(metavar="N", help="Lines of each verb, with --corpus.  [default: 250]")
    ] = None,
    patterns: options.Patterns = None,
    vectors: options.Vectors = None,
    encoder: options.Encoder = None,
    columns: options.Columns = None,
    sheet: options.Sheet = None,
    examples: options.Examples = 10,
    cluster: options.Cluster = None,
    seed: int = 1,
    force: options.Force = False,
) -> None:
    """Find a verb's patterns, write their notation, and save a model.

    It needs the starter. Labels and definitions that you give are kept.
    """
    import cpa
    from cpa.report.entries import print_entries
    from cpa.report.terminal import print_status

    model = cpa.draft(
        lines or None,
        output,
        corpus=corpus,
        verbs=verbs or (),
        sample=sample,
        patterns=patterns,
        vectors=vectors,
        encoder=encoder,
        columns=options.parse_column_roles(columns),
        sheet=sheet,
        examples=examples,
        cluster=cluster,
        seed=seed,
        force=force,
    )
    if len(model.verbs) <= _MAX_PRINTED_VERBS:
        print_entries(model.build_entries())
    print_status(f"Saved the draft in {output}. Verbs: {len(model.verbs):,}.")
    print_status(f"To publish it: cpa show -m {output} -o entries.html")
