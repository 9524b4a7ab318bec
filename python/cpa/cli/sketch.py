from typing import Annotated

from typer import Argument, Option

from cpa.cli import options


def sketch(
    word: Annotated[str, Argument(metavar="WORD", help='Such as fire, fire-v or "give up".')],
    corpus: Annotated[str, Option(metavar="PATH", help="A prepared corpus.")],
    top: Annotated[int, Option(min=1, help="How many words to show in each list.")] = 8,
    output: options.TableOutput = None,
) -> None:
    """Show a word's collocates by relation, and similar words."""
    import cpa
    from cpa.corpus.sketch_table import build_sketch_table
    from cpa.io.writer import check_table_path
    from cpa.report.lexicography import print_sketch
    from cpa.report.terminal import print_status

    if output:
        check_table_path(output)
    loaded_corpus = cpa.Corpus.load(corpus)
    sketches = cpa.Sketches.of(loaded_corpus)
    collocates = build_sketch_table(word, loaded_corpus, sketches)
    if output:
        cpa.write_table(collocates, output)
        print_status(f"Wrote {output}.")
    elif len(word.split()) > 1:
        print_sketch(word, collocates, None, top)
    else:
        print_sketch(sketches.find_headword(word), collocates, sketches.similar(word, top), top)
