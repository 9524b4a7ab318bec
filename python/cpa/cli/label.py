import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, echo

from cpa.cli import options


def label(
    lines: Annotated[
        list[str] | None,
        Argument(metavar="[LINES]...", help="Concordances, with labels or without, or a project."),
    ] = None,
    project: Annotated[
        Path | None,
        Option(metavar="FILE", help="Where the work is kept.  [default: beside the first input]"),
    ] = None,
    corpus: Annotated[
        str | None, Option(metavar="PATH", help="A prepared corpus to draw lines from.")
    ] = None,
    patterns: options.Patterns = None,
    vectors: options.Vectors = None,
    encoder: options.Encoder = None,
    columns: options.Columns = None,
    sheet: options.Sheet = None,
    verb: options.Verb = None,
    spacy_model: options.SpacyModel = None,
    port: Annotated[
        int, Option(metavar="N", help="[default: any free one]", show_default=False)
    ] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    changed_rows: Annotated[
        Literal["corrected", "new"] | None,
        Option(help="If an edited file is ambiguous: whether its changed rows are the same lines."),
    ] = None,
    file_labels: Annotated[
        Literal["own", "project"] | None,
        Option(help="If an edited file is ambiguous: whose numbering its new labels follow."),
    ] = None,
    purge: Annotated[
        bool,
        Option(
            "--purge", help="Erase removed lines, earlier inputs and the undo history for good."
        ),
    ] = False,
) -> None:
    """Label lines and shape an entry in your browser, with a model that learns as you go.

    Every action is saved at once, and the same command reopens the project.
    """
    import cpa
    from cpa.report.terminal import print_status

    with (
        cpa.label(
            lines or (),
            project=project,
            corpus=corpus,
            patterns=patterns,
            vectors=vectors,
            encoder=encoder,
            columns=options.parse_column_roles(columns),
            verb=verb,
            sheet=sheet,
            spacy_model=spacy_model,
            port=port,
            browser=not no_browser,
            changed_rows=changed_rows,
            file_labels=file_labels,
            purge=purge,
        ) as server,
        suppress(KeyboardInterrupt),
    ):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print_status(
            f"Your work is kept in {server.project}. Stop with Ctrl-C. The workbench is at:"
        )
        echo(server.url)
        while True:
            time.sleep(1)  # on Windows, Ctrl-C does not interrupt a wait on a lock
    print_status(f"Stopped. All is saved in {server.project}.")
