"""Drafts every verb of a corpus as a separate task, so a run can be resumed or distributed."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from cpa._core import CpaError
from cpa.corpus.corpus import Corpus
from cpa.corpus.search import NoLinesError, VerbSearch, find_lines
from cpa.drafting.pipeline import NothingToDraftError, draft_model
from cpa.features.encoder.node_encoder import STARTER_ENCODER
from cpa.features.semantic_types import SemanticTypeClassifier
from cpa.io import lexicon
from cpa.io.concordance import read_concordance
from cpa.model import merging
from cpa.model.file_format import MODEL_FORMAT, check_no_verbs_lost
from cpa.model.model import Model
from cpa.model.training_config import TrainingConfig
from cpa.storage import container
from cpa.utils import executors
from cpa.utils.files import hash_file_content
from cpa.utils.progress import log, track_progress
from cpa.utils.work_directory import open_work_directory

MIN_VERB_FREQUENCY = 50
_VERB_CHECKPOINT = container.CacheFormat("drafted verb", cache_version=2)


@dataclass(frozen=True)
class VerbDraftJob:
    corpus: Path
    sample_size: int
    seed: int
    example_count: int
    input_hashes: object
    """Hashes of the corpus and the starter, which invalidate a long-lived worker's cache."""

    def __call__(self, verb: str) -> container.StateDict:
        """Return `verb`'s model state without the shared parts, or `{}` if it has no pattern."""
        corpus, config, starter, type_classifier = _load_resources(self)
        try:
            with _suppress_warnings():
                lines = read_concordance(
                    find_lines(verb, corpus, sample=self.sample_size, seed=self.seed)
                )
                model = draft_model(lines, config, starter, type_classifier, self.example_count)
        except NothingToDraftError, NoLinesError:
            return {}
        return merging.strip_shared_parts(model).to_state_dict()


@lru_cache(maxsize=1)
def _load_resources(
    job: VerbDraftJob,
) -> tuple[Corpus, TrainingConfig, Model, SemanticTypeClassifier]:
    config = TrainingConfig.from_options(
        lexicon.EMPTY_LEXICON, encoder=STARTER_ENCODER, seed=job.seed
    )
    return (
        Corpus.load(job.corpus),
        config,
        Model.load(STARTER_ENCODER),
        SemanticTypeClassifier.load_starter(),
    )


@contextmanager
def _suppress_warnings() -> Iterator[None]:
    """Log only errors. Import reports for thousands of verbs would hide the progress bar."""
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def find_frequent_verbs(corpus: Corpus, starter: Model) -> list[str]:
    """Return the starter's verbs that occur at least `MIN_VERB_FREQUENCY` times in `corpus`.

    Other words that are tagged as verbs are mostly tagging errors.
    """
    counts = VerbSearch(corpus, starter.classifier.inventory.searchable_verbs).count_occurrences()
    return sorted(verb for verb, count in counts.items() if count >= MIN_VERB_FREQUENCY)


def draft_dictionary(
    corpus: Corpus,
    output: Path,
    sample_size: int,
    seed: int,
    example_count: int,
    cluster: executors.Cluster,
    force: bool,
) -> Model:
    """Draft every frequent verb of `corpus`, save the merged model to `output`, and return it."""
    input_hashes = corpus.hash_content(), hash_file_content(MODEL_FORMAT.locate(STARTER_ENCODER))
    job = VerbDraftJob(corpus.directory.resolve(), sample_size, seed, example_count, input_hashes)
    _, config, starter, type_classifier = _load_resources(job)
    verbs = find_frequent_verbs(corpus, starter)
    check_no_verbs_lost(output, verbs, force)
    settings = {"corpus": input_hashes[0], "starter": input_hashes[1]}
    settings |= {
        "--sample": str(sample_size),
        "--seed": str(seed),
        "--examples": str(example_count),
    }
    directory = Path(f"{output}.unfinished").resolve()
    with open_work_directory(directory, settings, "*.part", force) as work_directory:
        checkpoint_paths = {
            verb: work_directory / f"{index}.part" for index, verb in enumerate(verbs)
        }
        pending_verbs = [
            verb for verb in verbs if _VERB_CHECKPOINT.load_if_valid(checkpoint_paths[verb]) is None
        ]
        if len(pending_verbs) < len(verbs):
            done_count = len(verbs) - len(pending_verbs)
            log.info(f"Resuming: {done_count:,} of {len(verbs):,} verbs are done.")
        pool = (
            executors.open_thread_pool(1)
            if cluster is None
            else executors.open_cluster_pool(cluster)
        )
        with track_progress("Drafting", len(pending_verbs)) as advance, pool as executor:
            for verb, state in zip(pending_verbs, executor.map(job, pending_verbs), strict=True):
                _VERB_CHECKPOINT.write(checkpoint_paths[verb], state)
                advance(1, verb)
        # Copy the arrays, or each memory-mapped file would stay open.
        states = map(_VERB_CHECKPOINT.load, checkpoint_paths.values())
        verb_models = [Model.from_state_dict(deepcopy(state)) for state in states if state]
        if not verb_models:
            raise CpaError(
                f"{corpus.directory} has no verb with {MIN_VERB_FREQUENCY} uses that make a "
                "pattern. Name one with --verb, or add more text."
            )
        if len(verb_models) < len(verbs):
            log.info(
                f"Left out {len(verbs) - len(verb_models):,} verbs whose lines make no pattern."
            )
        assert config.vectors
        model = merging.merge_models(
            verb_models, config.vectors, config.tagger, type_classifier.encoder
        )
        model.save(output, force=force)
    return Model.load(output)
