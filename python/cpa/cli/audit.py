from pathlib import Path
from typing import Annotated

from typer import Option

from cpa.cli import options


def audit(
    lines: options.LineFiles,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Also write the whole ranking as a table."),
    ] = None,
    top: Annotated[int, Option(min=0, help="How many lines to show.")] = 15,
    patterns: options.Patterns = None,
    vectors: options.Vectors = None,
    encoder: options.Encoder = None,
    columns: options.Columns = None,
    sheet: options.Sheet = None,
    verb: options.Verb = None,
    spacy_model: options.SpacyModel = None,
) -> None:
    """Rank labelled lines that look wrong."""
    import cpa
    from cpa.io.writer import check_table_path
    from cpa.report.lexicography import print_audit

    if output:
        options.check_not_input(output, *lines, patterns, vectors)
        check_table_path(output)
    explicit_options = options.drop_unset(
        patterns=patterns, vectors=vectors, encoder=encoder, spacy_model=spacy_model
    )
    result = cpa.audit(
        lines,
        columns=options.parse_column_roles(columns),
        verb=verb,
        sheet=sheet,
        **explicit_options,
    )
    if output:
        cpa.write_table(result.lines, output)
    print_audit(result, top)
