"""The `cpa train` pipeline: resource checks, corpus preparation, and resumable training."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

from cpa._core import CpaError
from cpa.corpus import chunking, prepare
from cpa.corpus.corpus import Corpus, is_corpus
from cpa.corpus.provenance import Provenance, check_word_count
from cpa.text import spacy_model
from cpa.utils.files import check_disk_space
from cpa.utils.permissions import inherit_permissions
from cpa.utils.work_directory import open_work_directory
from cpa.vectors import training
from cpa.vectors.settings import Settings

_CHECKPOINT_FILE_NAME = "checkpoint"


class ReplacedVectors(NamedTuple):
    """What the vectors that a run would replace were trained on."""

    provenance: Provenance
    word_count: int


@dataclass(frozen=True)
class TrainingJob:
    paths: list[Path]
    settings: Settings
    tagger: str
    spacy_model: str
    thread_count: int
    force: bool

    @contextmanager
    def run(
        self, output: Path | None, replaced: ReplacedVectors | None
    ) -> Iterator[tuple[training.TrainingResult, Corpus, Provenance]]:
        """Yield the result of training. Partial results are kept until the context succeeds."""
        with ExitStack() as stack:
            if output is None:
                directory = Path(stack.enter_context(tempfile.TemporaryDirectory()), "work")
            else:
                directory = Path(f"{output}.unfinished").resolve()
            files = prepare.find_source_files(self.paths, exclude=directory)
            prepared_corpus = self._load_prepared_corpus()
            provenance, _ = prepare.compute_provenance(files, output or directory)
            if self.force:
                replaced = None
            if replaced:
                provenance.check_covers(replaced.provenance, output)
            self._check_resources(files, directory if output else None, prepared_corpus is not None)

            stack.enter_context(inherit_permissions([*self.paths, *files]))
            stack.enter_context(open_work_directory(directory))
            corpus = prepared_corpus or prepare.prepare(
                files,
                directory / "corpus",
                tagger=self.tagger,
                spacy_model=self.spacy_model,
                threads=self.thread_count,
                force=self.force,
            )
            if replaced and not replaced.provenance.names:
                check_word_count(corpus.word_count, replaced.word_count, output)
            checkpoint = None
            if output:
                options = {
                    f"--{name.replace('_', '-')}": value
                    for name, value in asdict(self.settings).items()
                }
                settings = options | {"text": corpus.hash_content()}
                training_directory = open_work_directory(
                    directory / "training", settings, _CHECKPOINT_FILE_NAME, self.force
                )
                checkpoint = stack.enter_context(training_directory) / _CHECKPOINT_FILE_NAME
            result = training.train_vectors(corpus, self.settings, self.thread_count, checkpoint)
            yield result, corpus, provenance

    def _load_prepared_corpus(self) -> Corpus | None:
        if len(self.paths) > 1 or not is_corpus(self.paths[0]):
            return None
        corpus = Corpus.load(self.paths[0])
        corpus_tagger = (
            "none"
            if not corpus.is_tagged
            else "auto"
            if corpus.tagger.student_parameters
            else "spacy"
        )
        conflicts = {
            "--tagger": self.tagger not in ("auto", corpus_tagger),
            "--spacy-model": self.spacy_model
            not in (spacy_model.DEFAULT_SPACY_MODEL, corpus.tagger.spacy_model),
        }
        for option in filter(conflicts.get, conflicts):
            raise CpaError(
                f"{corpus.directory} is already prepared, so {option} cannot change its tags. Drop "
                f"{option}, or train on the original text."
            )
        return corpus

    def _check_resources(
        self, files: list[Path], directory: Path | None, is_prepared: bool
    ) -> None:
        # By Heaps' law, n bytes of English hold fewer than 100 √n distinct words.
        text_bytes = chunking.estimate_text_bytes(files)
        max_words = int(min(text_bytes, 100 * text_bytes**0.5))
        self.settings.check_memory(max_words)
        if directory and not directory.exists():
            required_bytes = 6.0 * self.settings.estimate_matrix_bytes(max_words)
            required_bytes += 0 if is_prepared else prepare.estimate_disk_bytes(files)
            check_disk_space(directory, required_bytes, "Training, with its checkpoints,")
