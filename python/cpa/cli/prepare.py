from typing import Annotated

from typer import Option

from cpa.cli import options


def prepare(
    texts: options.Texts,
    output: Annotated[str, Option("--output", "-o", metavar="CORPUS", help="The folder to write.")],
    tagger: options.Tagger = "auto",
    spacy_model: options.SpacyModel = None,
    threads: options.Threads = None,
    cluster: options.Cluster = None,
    force: options.Force = False,
) -> None:
    """Tokenize and tag text once, for many later runs.

    The same command resumes a run that was stopped.
    """
    import cpa
    from cpa.report.terminal import print_status

    corpus = cpa.prepare(
        texts,
        output,
        tagger=tagger,
        threads=threads,
        cluster=cluster,
        force=force,
        **options.drop_unset(spacy_model=spacy_model),
    )
    print_status(f"Prepared {corpus.word_count:,} words in {output}.")
    if corpus.is_tagged:
        print_status(f"To make an entry: cpa label --corpus {output}")
    print_status(f"To train vectors: cpa train {output} -o vectors.cpa")
