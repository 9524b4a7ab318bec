"""Word sketches and the thesaurus of a corpus, after El Maarouf et al. (2014), section 3.4."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa import _core
from cpa._core import CpaError
from cpa.corpus.corpus import Corpus
from cpa.storage import container
from cpa.text import inflections
from cpa.utils import limits
from cpa.utils.arrays import Float32Array
from cpa.utils.files import StrPath
from cpa.utils.progress import log, track_progress

_CACHE = container.CacheFormat("sketches", cache_version=3)
"""Increment the version whenever the parser changes."""
_REFERENCE_WORD_COUNT = 80e6
_REFERENCE_MEMORY_BYTES = 800e6
_GROWTH_EXPONENT = 0.8
"""The number of distinct triples is about proportional to the word count to this power."""


def _check_memory(corpus: Corpus) -> None:
    required_bytes = (
        _REFERENCE_MEMORY_BYTES * (corpus.word_count / _REFERENCE_WORD_COUNT) ** _GROWTH_EXPONENT
    )
    free_bytes = limits.get_free_memory()
    if required_bytes > free_bytes:
        raise CpaError(
            f"The sketches of {corpus.directory} need about {required_bytes / 1e9:,.1f} GB of "
            f"memory, and {free_bytes / 1e9:,.1f} GB is free. Count them once on a larger machine, "
            "or use less text."
        )


@dataclass(frozen=True)
class SketchMatrix:
    """A CSR matrix with a row for each lemma, and a column for each relation and collocate."""

    words: str
    """The lemmas, each followed by a line feed."""
    offsets: NDArray[np.uint64]
    contexts: NDArray[np.uint32]
    scores: Float32Array
    counts: NDArray[np.uint32]
    shard_names: list[str]
    corpus_hash: str

    @classmethod
    def from_state_dict(cls, state: container.StateDict) -> Self:
        return cls(
            words=state["words"],
            offsets=state["starts"],
            contexts=state["contexts"],
            scores=state["scores"],
            counts=state["counts"],
            shard_names=state["shards"],
            corpus_hash=state["corpus"],
        )

    def to_state_dict(self) -> container.StateDict:
        return {
            "words": self.words,
            "starts": self.offsets,
            "contexts": self.contexts,
            "scores": self.scores,
            "counts": self.counts,
            "shards": self.shard_names,
            "corpus": self.corpus_hash,
        }


class Sketches:
    """The collocates of each lemma, by grammatical relation.

    A headword is a lemma with its word class, as in `fire-v`. A bare `fire` resolves to its most
    frequent class.
    """

    def __init__(self, matrix: SketchMatrix) -> None:
        self.matrix = matrix
        self._vocabulary = _core.Vocabulary(matrix.words, True)
        self._thesaurus = _core.Thesaurus(matrix.offsets, matrix.contexts, matrix.scores)

    @classmethod
    def of(cls, corpus: Corpus | StrPath) -> Self:
        """Compute the word sketches of a corpus, or load them from the cache in its directory.

        Args:
            corpus: A tagged corpus, or its directory.

        Returns:
            The sketches of all its lemmas.
        """
        corpus = Corpus.load_if_path(corpus)
        corpus.check_tagged()
        path = corpus.directory / "sketches.cpa"
        if state := _CACHE.load_if_valid(path):
            cached = SketchMatrix.from_state_dict(state)
            if (cached.shard_names, cached.corpus_hash) == (corpus.shard_names, corpus.run_hash):
                return cls(cached)
        _check_memory(corpus)
        with track_progress("Finding relations", len(corpus.shard_names)) as advance:
            builder = _core.SketchBuilder(corpus.open())
            shard_indices = list(range(len(corpus.shard_names)))
            for start in shard_indices[:: limits.get_core_count()]:
                builder.add(batch := shard_indices[start : start + limits.get_core_count()])
                advance(len(batch))
            matrix = SketchMatrix(*builder.finish(), corpus.shard_names, corpus.run_hash)
        try:
            _CACHE.write(path, matrix.to_state_dict())
        except CpaError:
            log.warning(
                f"Could not keep the sketches in {corpus.directory}, so they will be counted again."
            )
        return cls(matrix)

    def find_headword(self, word: str) -> str:
        return self._vocabulary.word(self._find_row(word))

    def find_verb_headword(self, form: str) -> str | None:
        """Return the headword of the verb that `form` inflects, or None if the corpus lacks it."""
        for verb in (f"{lemma}-v" for lemma in inflections.get_verb_lemmas(form.lower())):
            if (row := self._vocabulary.row(verb)) is not None and self._vocabulary.word(
                row
            ) == verb:
                return verb
        return None

    def collocates(self, word: str) -> pl.DataFrame:
        """List the collocates of a word.

        Args:
            word: A headword such as `fire-v`, a lemma, or an inflected verb.

        Returns:
            The columns `relation`, `collocate`, `count` and `score` (equation 6), by descending
            score.
        """
        triples = self._thesaurus.collocates(self._find_row(word))
        entry_indices = [index for _, _, index in triples]
        columns = {
            "relation": pl.Series([relation for relation, _, _ in triples], dtype=pl.String),
            "collocate": pl.Series(
                [self._vocabulary.word(row) for _, row, _ in triples], dtype=pl.String
            ),
            "count": self.matrix.counts[entry_indices],
            "score": self.matrix.scores[entry_indices],
        }
        return pl.DataFrame(columns).sort("score", descending=True, maintain_order=True)

    def similar(self, word: str, top: int = 10) -> pl.DataFrame:
        """Find the most similar words of the same word class.

        Args:
            word: A headword such as `fire-v`, a lemma, or an inflected verb.
            top: The maximum number of words to return.

        Returns:
            The columns `word` and `similarity` (equation 7), most similar first.
        """
        row = self._find_row(word)
        words = pl.Series("word", self.matrix.words.split("\n")[:-1])
        same_class_rows = words.str.ends_with("-" + words[row].rpartition("-")[2]).arg_true()
        candidate_rows = same_class_rows.filter(same_class_rows != row).cast(pl.UInt32).to_numpy()
        table = pl.DataFrame(
            {
                "word": words[candidate_rows],
                "similarity": self._thesaurus.similarities(
                    np.full_like(candidate_rows, row), candidate_rows
                ),
            }
        )
        return (
            table.filter(pl.col("similarity") > 0)
            .sort("similarity", descending=True, maintain_order=True)
            .head(top)
        )

    def compute_similarities(
        self, first_words: Sequence[str], second_words: Sequence[str]
    ) -> Float32Array:
        """Return the similarity of each pair of `first_words` and `second_words`.

        It is 1 for identical headwords, and otherwise 0 if the corpus lacks either.
        """
        rows = {word: self._vocabulary.row(word) for word in {*first_words, *second_words}}
        pairs = np.array(
            [
                [-1 if (row := rows[word]) is None else row for word in words]
                for words in (first_words, second_words)
            ],
            np.int64,
        )
        is_known = (pairs >= 0).all(axis=0)
        # Similarity is symmetric, and fastest with the more frequent word (the lower row) first.
        packed_pairs = pairs[:, is_known].min(axis=0) << 32 | pairs[:, is_known].max(axis=0)
        unique_pairs, inverse_indices = np.unique(packed_pairs, return_inverse=True)
        similarities = np.array(
            [first == second for first, second in zip(first_words, second_words, strict=True)],
            np.float32,
        )
        similarities[is_known] = self._thesaurus.similarities(
            (unique_pairs >> 32).astype(np.uint32), unique_pairs.astype(np.uint32)
        )[inverse_indices]
        return similarities

    def _find_row(self, word: str) -> int:
        row = self._vocabulary.row(word)
        verb = self.find_verb_headword(word)
        # A form such as *filed* may also occur as an adjective, but resolves to its verb.
        is_inflected = (
            verb
            and word.lower() not in inflections.get_verb_lemmas(word.lower())
            and word.endswith(("ed", "ing"))
        )
        if verb and (
            row is None or (is_inflected and not self._vocabulary.word(row).endswith("-n"))
        ):
            row = self._vocabulary.row(verb)
        if row is None:
            raise CpaError(
                f"The corpus has no lemma {word!r}. Give a base form, such as fire or fire-v."
            )
        return row
