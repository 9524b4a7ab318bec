from pathlib import Path
from typing import Annotated

from typer import Option

from cpa.cli import options

_NEXT_COMMANDS = """\
cpa demo --write sample          copy the sample's files, as templates
cpa label sample/lines.tsv       then try the workbench on them, in your browser
cpa starter                      build the ready-made model, for drafts (1 GB to download)
cpa tag lines.xlsx -o done.xlsx  finish your own partly labelled concordance
cpa train TEXT -o vectors.cpa    train vectors on your own corpus"""


def demo(
    write: Annotated[
        Path | None, Option(metavar="FOLDER", help="Copy the sample's files there, as templates.")
    ] = None,
    spacy_model: options.SpacyModel = None,
) -> None:
    """Run the whole pipeline on a small sample."""
    import cpa
    from cpa import demo as sample
    from cpa.report.lexicography import print_tagged
    from cpa.report.scores import print_summary
    from cpa.report.terminal import make_safe_text, print_section

    if write:
        print_section(make_safe_text("Wrote " + ", ".join(map(str, sample.write_templates(write)))))
    print_section(make_safe_text("1. Train word vectors on a page of text", "bold underline"))
    vectors = cpa.Vectors.train(
        sample.TEXT,
        dim=100,
        epochs=300,
        sample=0,
        threads=1,
        **options.drop_unset(spacy_model=spacy_model),
    )
    print_section(
        make_safe_text(
            "\n2. Compare methods on model-labelled lines of four verbs", "bold underline"
        )
    )
    print_summary(cpa.evaluate(sample.LINES, patterns=sample.PATTERNS, vectors=vectors, folds=5))
    print_section(
        make_safe_text(
            "These scores are no benchmark: the sample is tiny, and a language model wrote it to "
            "be easy. Useful vectors take millions of words.",
            "yellow",
        )
    )
    print_section(make_safe_text("3. Fit a model, and tag new sentences", "bold underline"))
    model = cpa.Model.fit(sample.LINES, patterns=sample.PATTERNS, vectors=vectors)
    print_tagged(sample.NEW_SENTENCES, model.tag(sample.NEW_SENTENCES), model.patterns)
    print_section(make_safe_text("What to run next", "bold underline"), _NEXT_COMMANDS)
