from typing import Annotated

from typer import Argument, BadParameter, Option

from cpa.cli import options

_TERMINAL_SAMPLE_SIZE = 25


def concordance(
    verb: Annotated[str, Argument(metavar="VERB", help='A verb, or a phrase such as "give up".')],
    corpus: Annotated[str, Option(metavar="PATH", help="A prepared corpus.")],
    sample: Annotated[
        int | None, Option(metavar="N", help="Draw this many at random, without near copies.")
    ] = None,
    seed: int = 1,
    collocates: Annotated[
        list[str] | None,
        Option(
            "--with",
            metavar="RELATION=WORD",
            help="Only lines with this collocate of a sketch, such as object=gun. Repeatable.",
        ),
    ] = None,
    output: options.TableOutput = None,
) -> None:
    """Draw a verb's lines from a corpus."""
    import cpa
    from cpa.io.import_report import format_count
    from cpa.io.writer import check_table_path
    from cpa.report.lexicography import print_lines
    from cpa.report.terminal import print_status

    pairs = [collocate.partition("=") for collocate in collocates or []]
    if not all(all(pair) for pair in pairs):
        raise BadParameter("Write it as RELATION=WORD, such as object=gun.", param_hint="--with")
    if output:
        check_table_path(output)
    sample_size = sample if output or sample is not None else _TERMINAL_SAMPLE_SIZE
    lines = cpa.find_lines(
        verb, corpus, sample=sample_size, seed=seed, collocates=[pair[::2] for pair in pairs]
    )
    if output:
        cpa.write_table(lines, output)
        print_status(f"Wrote {format_count(len(lines), 'line')} of {lines['verb'][0]} to {output}.")
    else:
        print_lines(lines)
        print_status("Those lines are drawn at random. Add -o lines.xlsx to keep a sample, or all.")
    if sample and len(lines) < sample:
        print_status("The corpus has no more different lines of it.")
