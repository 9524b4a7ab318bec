"""The `cpa` command. Subcommands import their dependencies lazily, to keep `--help` fast."""

from typing import Annotated

import typer

from cpa.cli import (
    audit,
    concordance,
    demo,
    draft,
    evaluate,
    fit,
    label,
    prepare,
    show,
    sketch,
    starter,
    tag,
    train,
    vectors,
)
from cpa.cli.runner import StrictCommand, handle_streams_and_errors

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(cls=StrictCommand)(demo.demo)
app.command(cls=StrictCommand)(starter.starter)
app.command(cls=StrictCommand)(concordance.concordance)
app.command(cls=StrictCommand)(draft.draft)
app.command(cls=StrictCommand)(label.label)
app.command(cls=StrictCommand)(show.show)
app.command(cls=StrictCommand)(tag.tag)
app.command(cls=StrictCommand)(audit.audit)
app.command(cls=StrictCommand)(fit.fit)
app.command("eval", cls=StrictCommand)(evaluate.evaluate)
app.command(cls=StrictCommand)(prepare.prepare)
app.command(cls=StrictCommand)(train.train)
app.command(cls=StrictCommand)(sketch.sketch)
app.add_typer(vectors.app, name="vectors")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        typer.echo(f"cpa {version('cpa-verbs')}")
        raise typer.Exit


@app.callback()
def _set_up_reporting(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Tell which pattern of a verb a sentence uses: fire a gun, or fire an employee.

    New here? Run `cpa demo`.
    """
    from cpa.report.terminal import report_to_stderr

    context.with_resource(report_to_stderr())


def main() -> None:
    with handle_streams_and_errors():
        app(prog_name="cpa")
