from typing import Annotated

from typer import Option

from cpa.cli import options


def train(
    texts: options.Texts,
    output: Annotated[str, Option("--output", "-o", metavar="VECTORS", help="The file to write.")],
    arch: Annotated[
        str, Option(metavar="sg-bf|sg", help="sg-bf learns left and right context apart.")
    ] = "sg-bf",
    dim: Annotated[int, Option(help="Dimensions.")] = 300,
    window: Annotated[int, Option(help="The most words to each side.")] = 4,
    negative: Annotated[int, Option(help="Negative samples for each pair.")] = 5,
    rate: Annotated[float, Option(help="The learning rate at the start.")] = 0.025,
    epochs: Annotated[int | None, Option(help="[default: more for a smaller corpus]")] = None,
    sample: Annotated[float, Option(help="Thin out words commoner than this. 0 keeps all.")] = 1e-3,
    max_vocab: Annotated[int, Option(help="How many of the commonest words to keep.")] = 200_000,
    threads: options.Threads = None,
    seed: Annotated[int, Option(help="On one thread, a seed gives the same bytes every time.")] = 1,
    tagger: options.Tagger = "auto",
    spacy_model: options.SpacyModel = None,
    force: options.Force = False,
) -> None:
    """Train word vectors on text or a prepared corpus.

    The same command resumes a run that was stopped.
    """
    from cpa import Vectors
    from cpa.report.terminal import print_status

    vectors = Vectors.train(
        texts,
        output,
        tagger=tagger,
        threads=threads,
        arch=arch,
        dim=dim,
        window=window,
        negative=negative,
        rate=rate,
        epochs=epochs,
        sample=sample,
        max_vocab=max_vocab,
        seed=seed,
        force=force,
        **options.drop_unset(spacy_model=spacy_model),
    )
    print_status(
        f"Saved {len(vectors):,} vectors in {output}. Try: cpa vectors similar {output} WORD"
    )
