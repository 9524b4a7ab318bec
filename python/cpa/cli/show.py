from pathlib import Path
from typing import Annotated

from typer import Argument, Option

_MAX_PRINTED_VERBS = 20


def show(
    verb: Annotated[
        str | None, Argument(metavar="[VERB]", help="With none, every verb of the model.")
    ] = None,
    model: Annotated[
        str, Option("--model", "-m", metavar="MODEL", help="A saved model.")
    ] = "starter",
    corpus: Annotated[
        str | None, Option(metavar="PATH", help="A prepared corpus, in which to estimate shares.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="A .html, .md, or DMLex .xml or .json file."),
    ] = None,
) -> None:
    """Print or publish entries: patterns, shares, collocates and examples."""
    from cpa import CpaError, Model, write_entries
    from cpa.report.entries import print_entries
    from cpa.report.terminal import print_status

    loaded_model = Model.load(model)
    if output:
        write_entries(loaded_model, output, verb=verb, corpus=corpus)
        print_status(f"Wrote {output}.")
    elif verb is None and len(loaded_model.verbs) > _MAX_PRINTED_VERBS:
        raise CpaError(
            f"The model has {len(loaded_model.verbs):,} verbs. Name one, such as "
            f"{loaded_model.verbs[0]!r}, "
            "or add -o entries.html to write them all."
        )
    else:
        print_entries(loaded_model.build_entries(verb, corpus=corpus))
