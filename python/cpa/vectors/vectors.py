"""Word vectors, with the tagger that was used on their training corpus."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from cpa import _core
from cpa._core import CpaError
from cpa.corpus.corpus import Corpus
from cpa.corpus.provenance import Provenance
from cpa.errors import check_range
from cpa.storage import container
from cpa.text import spacy_model
from cpa.text.tagger import Tagger
from cpa.utils import limits
from cpa.utils.arrays import Float32Array
from cpa.utils.files import StrPath, require_paths
from cpa.vectors.settings import Settings, TrainingSummary

if TYPE_CHECKING:
    import polars as pl


def _add_empty_provenance(state: container.StateDict) -> container.StateDict:
    return state | {"provenance": None}


VECTORS_FORMAT = container.FileFormat("vectors", [_add_empty_provenance])


@dataclass(frozen=True, eq=False, repr=False)
class Vectors:
    """Word vectors, indexed by tagged word (`fire-v`), or by `fire` for its most frequent tag."""

    keys: str
    """The words, most frequent first, each followed by a line feed."""
    matrix: NDArray[np.floating]
    is_tagged: bool = False
    tagger: Tagger = field(default_factory=Tagger)
    training_summary: TrainingSummary | None = None
    """The summary of the training run, or None for imported vectors."""
    provenance: Provenance = field(default_factory=lambda: Provenance.from_state_dict(None))
    """The training sources. A model's copy of the vectors omits them."""

    def __post_init__(self) -> None:
        if self.matrix.ndim != 2 or self.keys.count("\n") != len(self.matrix):
            raise CpaError("Vectors need a matrix with one row for each word of `keys`.")

    @classmethod
    def train(
        cls,
        texts: Corpus | StrPath | Iterable[StrPath],
        output: StrPath | None = None,
        *,
        arch: str = "sg-bf",
        dim: int = 300,
        window: int = 4,
        negative: int = 5,
        rate: float = 0.025,
        epochs: int | None = None,
        sample: float = 1e-3,
        max_vocab: int = 200_000,
        seed: int = 1,
        tagger: str = "auto",
        spacy_model: str = spacy_model.DEFAULT_SPACY_MODEL,
        threads: int | None = None,
        force: bool = False,
    ) -> Self:
        """Train skip-gram vectors on raw text or a prepared corpus.

        The defaults are the first paper's, except that it used `epochs=1, sample=0`.

        Args:
            texts: Text files or directories, or a prepared corpus.
            output: The file in which to save the vectors. If it is set, the same call resumes
                an interrupted run.
            arch: `sg-bf`, which models left and right context separately, or `sg`.
            dim: The number of dimensions. It must be even for `sg-bf`.
            window: The maximum number of context words on each side.
            negative: The number of negative samples per pair.
            rate: The initial learning rate.
            epochs: The number of passes. By default 1 to 50, more for a smaller corpus.
            sample: The frequency threshold for subsampling, or 0 to keep all words.
            max_vocab: The number of most frequent words to keep.
            seed: The random seed. Results are reproducible with `threads=1`.
            tagger: `auto`, `spacy`, or `none` for text that is already split on whitespace.
            spacy_model: The name or directory of the spaCy model.
            threads: The number of threads. Defaults to all cores.
            force: Whether to replace vectors that were trained on other text, and to discard
                an interrupted run that had other options.

        Returns:
            The trained vectors.
        """
        from cpa.vectors import pipeline

        settings = Settings(arch, dim, window, negative, rate, epochs, sample, max_vocab, seed)
        thread_count = limits.get_core_count() if threads is None else threads
        check_range("threads", thread_count, 1, 1024)
        paths = [texts.directory] if isinstance(texts, Corpus) else require_paths(texts)
        output_path = None if output is None else Path(output)
        replaced = None
        if output_path and (state := VECTORS_FORMAT.load_previous(output_path)):
            summary = TrainingSummary.from_state_dict(state["run"]) if state["run"] else None
            provenance = Provenance.from_state_dict(state["provenance"])
            replaced = pipeline.ReplacedVectors(provenance, summary.word_count if summary else 0)
            del state  # so that the file is not mapped while it is replaced
        job = pipeline.TrainingJob(paths, settings, tagger, spacy_model, thread_count, force)
        with job.run(output_path, replaced) as (result, corpus, provenance):
            words, matrix, summary = result
            vectors = cls(words, matrix, corpus.is_tagged, corpus.tagger, summary, provenance)
            if output_path:
                vectors.save(output_path)
        return vectors

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Load word vectors. Files in cpa's own format are memory-mapped.

        Args:
            path: Saved vectors, `starter`, or a word2vec, fastText or GloVe file.

        Returns:
            The loaded vectors.
        """
        path = VECTORS_FORMAT.locate(path)
        if container.is_container_file(path) or path.is_dir():
            state = VECTORS_FORMAT.load(path)
            provenance = Provenance.from_state_dict(state["provenance"])
            return replace(cls.from_state_dict(state), provenance=provenance)
        from cpa.vectors import exchange

        words, matrix = exchange.read_vectors(path)
        words, is_tagged = exchange.normalize_tags(words)
        return cls("".join(word + "\n" for word in words), matrix, is_tagged)

    @classmethod
    def from_state_dict(cls, state: container.StateDict) -> Self:
        return cls(
            keys=state["keys"],
            matrix=state["matrix"],
            is_tagged=state["is_tagged"],
            tagger=Tagger.from_state_dict(state["tagger"]),
            training_summary=TrainingSummary.from_state_dict(state["run"])
            if state["run"]
            else None,
        )

    def to_state_dict(self) -> container.StateDict:
        return {
            "keys": self.keys,
            "matrix": self.matrix,
            "is_tagged": self.is_tagged,
            "run": self.training_summary.to_state_dict() if self.training_summary else {},
            "tagger": self.tagger.to_state_dict(),
        }

    def save(self, path: StrPath) -> None:
        """Save the vectors in cpa's own format.

        Args:
            path: The file to write.
        """
        VECTORS_FORMAT.save(
            Path(path), self.to_state_dict() | {"provenance": self.provenance.to_state_dict()}
        )

    def export(self, path: StrPath) -> None:
        """Write the vectors in word2vec's format.

        Args:
            path: The file to write: binary if its suffix is `.bin`, otherwise text.
        """
        from cpa.vectors import exchange

        exchange.write_vectors(Path(path), self.words, self.matrix)

    def to_float16(self) -> Self:
        """Return the vectors with a float16 matrix, or `self` if it already has one."""
        if self.matrix.dtype == np.float16:
            return self
        half_bits = _core.to_half(np.ascontiguousarray(self.matrix, np.float32))
        return replace(self, matrix=half_bits.view(np.float16))

    @property
    def arch(self) -> str:
        """`sg-bf`, `sg` or `imported`."""
        return self.training_summary.settings.arch if self.training_summary else "imported"

    @cached_property
    def words(self) -> list[str]:
        """The vocabulary, in the row order of `matrix`."""
        return self.keys.split("\n")[:-1]

    @cached_property
    def vocabulary(self) -> _core.Vocabulary:
        return _core.Vocabulary(self.keys, self.is_tagged)

    def __len__(self) -> int:
        return len(self.matrix)

    def __repr__(self) -> str:
        return f"<Vectors: {self.arch}, {len(self):,} words, {self.matrix.shape[1]} dimensions>"

    def __contains__(self, word: str) -> bool:
        return self.vocabulary.row(word) is not None

    def __getitem__(self, word: str) -> Float32Array:
        """Look up the vector of a word.

        Args:
            word: A word such as `fire-v`, or `fire` for its most frequent tag.

        Returns:
            A float32 copy of its row of `matrix`.
        """
        return self.matrix[self.get_row_index(word)].astype(np.float32)  # type: ignore[no-any-return]

    def get_row_index(self, word: str) -> int:
        """Return the row index of `word` in `matrix`, or raise `CpaError` if it is unknown."""
        row = self.vocabulary.row(word)
        if row is None:
            untagged_row = self.vocabulary.row(word.rpartition("-")[0])
            hint = (
                "Check its spelling."
                if untagged_row is None
                else f"They have {self.vocabulary.word(untagged_row)!r}."
            )
            raise CpaError(f"These vectors have no {word!r}. {hint}")
        return row

    def similar(self, word: str, top: int = 10) -> pl.DataFrame:
        """Find the nearest neighbours of a word by cosine similarity.

        Args:
            word: A word such as `fire-v`, or `fire` for its most frequent tag.
            top: The number of neighbours, from 1 to 10,000.

        Returns:
            The columns `word` and `cosine`, nearest first.
        """
        import polars as pl

        check_range("top", top, 1, 10_000)
        query_row = self.get_row_index(word)
        (neighbours,) = _core.top_k(
            self.matrix.astype(np.float32, copy=False), self[word][None], top + 1
        )
        rows = [
            (self.vocabulary.word(neighbour_row), cosine)
            for neighbour_row, cosine in neighbours
            if neighbour_row != query_row
        ]
        return pl.DataFrame(
            rows[:top], schema={"word": pl.String, "cosine": pl.Float64}, orient="row"
        )

    def analogy(self, questions: StrPath, limit: int = 30_000) -> pl.DataFrame:
        """Score the vectors on word analogies.

        Args:
            questions: A file with four words per line, under `: category` lines.
            limit: The number of most frequent words to use.

        Returns:
            One row per `category`, and one for `all`, with the counts `questions`, `covered` and
            `correct`, and the fractions `accuracy` and `coverage`.
        """
        from cpa.vectors.analogies import evaluate_analogies

        return evaluate_analogies(
            self.vocabulary, self.matrix, self.is_tagged, Path(questions), limit
        )
