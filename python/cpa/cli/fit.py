from pathlib import Path
from typing import Annotated

from typer import Option

from cpa.cli import options


def fit(
    lines: options.LineFiles,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    patterns: options.Patterns = None,
    vectors: options.Vectors = None,
    method: options.Method = None,
    corpus: options.Corpus = None,
    encoder: options.Encoder = None,
    columns: options.Columns = None,
    sheet: options.Sheet = None,
    verb: options.Verb = None,
    normal_only: options.NormalOnly = False,
    examples: options.Examples = 10,
    reach: options.Reach = None,
    definition_weight: options.DefinitionWeight = None,
    min_score: options.MinScore = None,
    min_diff: options.MinDiff = None,
    spacy_model: options.SpacyModel = None,
    force: options.Force = False,
) -> None:
    """Fit a model to labelled lines, and save it."""
    from cpa import Model
    from cpa.model.file_format import MODEL_FORMAT
    from cpa.report.terminal import print_status

    MODEL_FORMAT.check_replaceable(output)
    explicit_options = options.drop_unset(
        patterns=patterns,
        vectors=vectors,
        method=method,
        corpus=corpus,
        encoder=encoder,
        spacy_model=spacy_model,
        reach=reach,
        definition_weight=definition_weight,
        min_score=min_score,
        min_diff=min_diff,
    )
    model = Model.fit(
        lines,
        columns=options.parse_column_roles(columns),
        verb=verb,
        sheet=sheet,
        normal_only=normal_only,
        examples=examples,
        **explicit_options,
    )
    model.save(output, force=force)
    print_status(
        f"Saved {model.classifier.name} in {output}. Verbs: {len(model.verbs):,}, patterns: "
        f"{len(model.patterns):,}, lines: {model.patterns['lines'].sum():,}."
    )
