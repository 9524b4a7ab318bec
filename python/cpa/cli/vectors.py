from typing import Annotated

from typer import Argument, Option, Typer

from cpa.cli import options
from cpa.cli.runner import StrictCommand

app = Typer(no_args_is_help=True, help="Look at, score and export word vectors.")
VectorsArgument = Annotated[
    str,
    Argument(
        metavar="VECTORS", help="cpa's own, a word2vec, fastText or GloVe file, or `starter`."
    ),
]


@app.command(cls=StrictCommand)
def similar(
    vectors: VectorsArgument,
    words: Annotated[
        list[str], Argument(metavar="WORD...", help="Such as fire, or fire-v for the verb.")
    ],
    top: Annotated[int, Option(help="How many to show.")] = 10,
) -> None:
    """List a word's nearest neighbours."""
    from cpa import Vectors
    from cpa.report.terminal import build_table, print_section

    word_vectors = Vectors.load(vectors)
    for word in words:
        rows = (
            [neighbour, f"{cosine:.3f}"]
            for neighbour, cosine in word_vectors.similar(word, top).rows()
        )
        print_section(
            build_table(
                "",
                [
                    f"near {word_vectors.vocabulary.word(word_vectors.get_row_index(word))}",
                    "cosine",
                ],
                rows,
            )
        )


@app.command(cls=StrictCommand)
def analogy(
    vectors: VectorsArgument,
    files: Annotated[
        list[str],
        Argument(metavar="QUESTIONS...", help="Four words a line, under `: category` lines."),
    ],
    limit: Annotated[int, Option(help="Use only this many of the commonest words.")] = 30_000,
) -> None:
    """Score analogies by category."""
    from cpa import Vectors
    from cpa.report.terminal import build_table, format_percent, print_section

    word_vectors = Vectors.load(vectors)
    for path in files:
        rows = (
            [category, question_count, format_percent(coverage), format_percent(accuracy)]
            for category, question_count, _, _, accuracy, coverage in word_vectors.analogy(
                path, limit
            ).rows()
        )
        print_section(build_table("", ["category", "questions", "coverage", "accuracy"], rows))


@app.command(cls=StrictCommand)
def export(
    vectors: VectorsArgument,
    output: Annotated[
        str,
        Option(
            "--output", "-o", metavar="FILE", help="Binary if it ends in .bin, and otherwise text."
        ),
    ],
) -> None:
    """Write word2vec's format, which gensim reads."""
    from cpa import Vectors
    from cpa.report.terminal import print_status

    options.check_not_input(output, vectors)
    word_vectors = Vectors.load(vectors)
    word_vectors.export(output)
    print_status(f"Wrote {len(word_vectors):,} vectors to {output}.")
