"""The `draft` entry point: builds a model with entries from unlabelled lines or a corpus."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from cpa._core import CpaError
from cpa.corpus.corpus import Corpus
from cpa.corpus.search import find_lines
from cpa.drafting import batch
from cpa.drafting.pipeline import draft_model
from cpa.errors import check_range
from cpa.features.encoder.node_encoder import STARTER_ENCODER
from cpa.features.semantic_types import SemanticTypeClassifier
from cpa.io.concordance import ConcordanceInput, build_concordance, read_concordance
from cpa.io.raw_table import RawTable, ReadOptions
from cpa.io.readers import TableInput
from cpa.model.file_format import MODEL_FORMAT, check_no_verbs_lost
from cpa.model.model import Model
from cpa.model.training_config import TrainingConfig, drop_none_values
from cpa.utils import executors
from cpa.utils.files import StrPath
from cpa.utils.permissions import find_denied_bits, inherit_permissions
from cpa.vectors.vectors import Vectors

_DEFAULT_SAMPLE_SIZE = 250


def draft(
    lines: ConcordanceInput | None = None,
    output: StrPath | None = None,
    *,
    corpus: Corpus | StrPath | None = None,
    verbs: str | Sequence[str] = (),
    sample: int | None = None,
    patterns: TableInput | None = None,
    vectors: Vectors | StrPath | None = None,
    encoder: str | None = None,
    columns: Mapping[str, str | int] | None = None,
    sheet: str | None = None,
    examples: int = 10,
    cluster: executors.Cluster = None,
    seed: int = 1,
    force: bool = False,
) -> Model:
    """Find the patterns of unlabelled or partly labelled lines, and fit a model to them.

    Existing labels and definitions are kept. Give either `lines` or `corpus`.

    Args:
        lines: A path, a polars DataFrame, or an iterable of these.
        output: The path to save the model to. Required to draft a whole corpus.
        corpus: A prepared corpus, or its path, to sample the lines from.
        verbs: The verbs to draft. With `corpus` and no verbs, every frequent verb is drafted, and
            the same call resumes an interrupted run.
        sample: The number of lines to sample for each verb of `corpus`, from 5 to 2000. The
            default is 250.
        patterns: A table of existing notation and implicatures, or its path.
        vectors: Word vectors for the fitted model, or their path.
        encoder: The encoder for the fitted model. The default is the starter's.
        columns: Maps a role to a column name or 1-based number, as in `{"node": 3}`.
        sheet: The worksheet to read from a workbook.
        examples: The maximum number of example lines to store for each pattern.
        cluster: The cluster to distribute the verbs over, when drafting a whole corpus.
        seed: The random seed for sampling and training.
        force: Replace an `output` that has other verbs, and discard an interrupted run that had
            another corpus or other options.

    Returns:
        The fitted model, with its drafted notation and implicatures marked as drafts.
    """
    check_range("examples", examples, 0, 1_000_000)
    check_range("sample", _DEFAULT_SAMPLE_SIZE if sample is None else sample, 5, 2000)
    verbs = [verbs] if isinstance(verbs, str) else list(verbs)
    if (lines is None) == (corpus is None):
        raise CpaError("Give either files of lines, or a --corpus.")
    if corpus is None:
        _reject_options("files of lines", sample=sample, cluster=cluster)
    elif verbs:
        _reject_options(
            "some verbs of a corpus", column=columns or None, sheet=sheet, cluster=cluster
        )
    else:
        training_options = {
            "patterns": patterns,
            "vectors": vectors,
            "encoder": (encoder != STARTER_ENCODER and encoder) or None,
        }
        _reject_options(
            "a whole dictionary", column=columns or None, sheet=sheet, **training_options
        )
    if output is not None:
        MODEL_FORMAT.check_replaceable(Path(output))
    type_classifier = SemanticTypeClassifier.load_starter()

    if corpus is not None:
        corpus = Corpus.load_if_path(corpus)
        if not verbs:
            if output is None:
                raise CpaError(
                    "A whole dictionary takes long, so it needs an output to resume from."
                )
            with inherit_permissions([corpus.directory]):
                return batch.draft_dictionary(
                    corpus,
                    Path(output),
                    sample or _DEFAULT_SAMPLE_SIZE,
                    seed,
                    examples,
                    cluster,
                    force,
                )
        sampled_lines = pl.concat(
            find_lines(verb, corpus, sample=sample or _DEFAULT_SAMPLE_SIZE, seed=seed)
            for verb in verbs
        )
        sample_table = RawTable(sampled_lines, denied_bits=find_denied_bits([corpus.directory]))
        lines = build_concordance(
            f"the sample from {corpus.directory}", sample_table, ReadOptions()
        )
        verbs = []
        if output is not None:
            check_no_verbs_lost(Path(output), sampled_lines["verb"].unique().to_list(), force)
    assert lines is not None
    concordance = read_concordance(lines, columns=columns, verb=verbs, sheet=sheet).with_patterns(
        patterns
    )
    if not concordance.has_labels:
        concordance.check_no_unassigned_label_column()
    config = TrainingConfig.from_options(
        concordance.lexicon, vectors=vectors, encoder=encoder or STARTER_ENCODER, seed=seed
    )
    model = draft_model(concordance, config, Model.load(STARTER_ENCODER), type_classifier, examples)
    if output is not None:
        model.save(output, force=force)
    return model


def _reject_options(input_description: str, **options: object) -> None:
    for name in drop_none_values(**options):
        raise CpaError(f"--{name} does nothing in a draft of {input_description}. Drop it.")
