"""Finds and samples a verb's concordance lines in a prepared corpus."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa import _core
from cpa._core import CpaError
from cpa.corpus.corpus import Corpus
from cpa.data.dataset import LineDataset
from cpa.errors import check_range
from cpa.text import inflections
from cpa.utils.files import StrPath

type Collocates = Mapping[str, str] | Sequence[tuple[str, str]]
_SCHEMA = pl.Schema(
    {"id": pl.Int64, "verb": pl.Int64, "left": pl.String, "node": pl.String, "right": pl.String}
)
_MAX_BATCH_SIZE = 50_000


class NoLinesError(CpaError):
    """The corpus has no line that matches the query."""


class VerbSearch:
    """Finds the occurrences of the single-word lemmas `verbs` in a tagged `corpus`."""

    def __init__(self, corpus: Corpus, verbs: Sequence[str]) -> None:
        corpus.check_tagged()
        self.corpus = corpus
        self.verb_lemmas = list(verbs)
        verb_matcher = _core.Verbs(
            self.verb_lemmas, inflections.map_forms_to_verbs(self.verb_lemmas)
        )
        self._searcher = _core.Search(corpus.token_types, corpus.get_shard_paths(), verb_matcher)
        self._shard_offsets = self._searcher.starts()

    def count_occurrences(self) -> dict[str, int]:
        return dict(
            zip(self.verb_lemmas, self._searcher.frequencies(len(self.verb_lemmas)), strict=True)
        )

    def find_positions(self, shard_index: int | None = None) -> NDArray[np.uint64]:
        """Return the corpus offsets of the occurrences, in one shard or by default in all."""
        shard_range = (
            (0, len(self.corpus.shard_names))
            if shard_index is None
            else (shard_index, shard_index + 1)
        )
        return self._searcher.positions(*shard_range)

    def get_lines(
        self,
        positions: NDArray[np.uint64],
        phrase: str | None = None,
        collocates: Sequence[tuple[str, str]] = (),
        wide_context: bool = False,
    ) -> pl.DataFrame:
        """Return the lines at `positions` that match `phrase` and have all of `collocates`.

        The columns are `id`, `verb`, `left`, `node`, `right` and `source`.
        """
        shard_indices = np.unique(
            np.searchsorted(self._shard_offsets, positions, "right") - 1
        ).tolist()
        metadata_by_shard = {
            shard_index: metadata
            for shard_index in shard_indices
            if (metadata := self.corpus.load_shard_metadata(shard_index))
        }
        no_space_before = {
            shard_index: metadata.no_space_before
            for shard_index, metadata in metadata_by_shard.items()
            if metadata.no_space_before is not None
        }
        rows = self._searcher.lines(
            positions, no_space_before, phrase, list(collocates), wide_context
        )
        table = pl.DataFrame(rows, schema=_SCHEMA, orient="row")

        ids = table["id"].to_numpy().astype(np.uint64)
        line_shard_indices = np.searchsorted(self._shard_offsets, ids, "right") - 1
        sources = np.full(len(table), None, object)
        for shard_index in metadata_by_shard.keys() & set(line_shard_indices.tolist()):
            is_in_shard = line_shard_indices == shard_index
            token_offsets = (ids[is_in_shard] - self._shard_offsets[shard_index]).astype(int)
            sources[is_in_shard] = metadata_by_shard[shard_index].get_sources(token_offsets)
        return table.with_columns(
            verb=pl.lit(phrase)
            if phrase
            else pl.Series(self.verb_lemmas, dtype=pl.String)[table["verb"]],
            source=pl.Series(sources.tolist(), dtype=pl.String).replace("", None),
        )

    def iter_batches(
        self,
        positions: NDArray[np.uint64],
        batch_size: int = _MAX_BATCH_SIZE,
        phrase: str | None = None,
        collocates: Sequence[tuple[str, str]] = (),
    ) -> Iterator[pl.DataFrame]:
        """Yield the lines of the first `batch_size` positions, then of batches 4 times larger."""
        while True:
            batch_size = min(batch_size, _MAX_BATCH_SIZE)
            yield self.get_lines(positions[:batch_size], phrase, collocates)
            positions, batch_size = positions[batch_size:], 4 * batch_size
            if not len(positions):
                return


def find_lines(
    verb: str,
    corpus: Corpus | StrPath,
    *,
    sample: int | None = None,
    seed: int = 1,
    collocates: Collocates = (),
) -> pl.DataFrame:
    """Find the concordance lines of a verb or phrase in a corpus.

    Args:
        verb: A verb in any form, or a phrase such as `give up`.
        corpus: A tagged corpus, or its directory.
        sample: The maximum number of lines, drawn at random without near-duplicates. By default,
            all lines are returned in corpus order.
        seed: The random seed. A larger `sample` with the same seed starts with the same lines.
        collocates: Keep only the lines that have all of these, as in `{"object": "gun"}`.

    Returns:
        The columns `id`, `verb`, `pattern` (all null), `left`, `node`, `right` and `source`.
    """
    check_range("sample", 1 if sample is None else sample, 1, 10**9)
    check_range("seed", seed, 0, 2**62)
    corpus = Corpus.load_if_path(corpus)
    collocate_pairs = _parse_collocates(collocates)
    search, phrase_words = create_verb_search(verb, corpus)
    query = " ".join([*search.verb_lemmas, *phrase_words])
    phrase = query if phrase_words else None
    positions = search.find_positions()
    if sample is None:
        table = pl.concat(search.iter_batches(positions, phrase=phrase, collocates=collocate_pairs))
    else:
        shuffled = np.random.default_rng(seed).permutation(positions)
        table = _take_unique_lines(
            search.iter_batches(shuffled, 2 * sample, phrase, collocate_pairs), sample, corpus
        )
    if table.is_empty():
        requested = " and ".join(map("=".join, collocate_pairs))
        hint = f" with {requested}. `cpa sketch` lists its collocates" if collocate_pairs else ""
        raise NoLinesError(f"{corpus.directory} has no line of {query!r}{hint}.")
    empty_pattern = pl.lit(None, pl.String).alias("pattern")
    return table.select("id", "verb", empty_pattern, "left", "node", "right", "source")


def create_verb_search(verb: str, corpus: Corpus) -> tuple[VerbSearch, list[str]]:
    """Return a search for the lemma of the first word of `verb`, and the remaining words."""
    words = verb.lower().removesuffix("-v").replace("_", " ").split()
    if not words:
        raise CpaError('Give a verb, such as fire, or a phrase, such as "give up".')
    head, *phrase_words = words
    if head == "to" and phrase_words:
        head, *phrase_words = phrase_words
    for lemma in sorted(inflections.get_verb_lemmas(head), key=lambda lemma: lemma != head):
        search = VerbSearch(corpus, [lemma])
        is_base_form = (
            lemma != head or not head.endswith(("ed", "ing")) or inflections.is_verb_form(head)
        )
        if is_base_form and search.count_occurrences()[lemma]:
            return search, phrase_words
    frequencies = VerbSearch(
        corpus, sorted(set(inflections.get_most_likely_lemmas().values()))
    ).count_occurrences()
    close_matches = get_close_matches(
        head, [candidate for candidate, count in frequencies.items() if count]
    )
    hint = f"Try: {', '.join(close_matches)}" if close_matches else "Check its spelling"
    raise NoLinesError(f"{corpus.directory} has no verb {head!r}. {hint}.")


def _parse_collocates(collocates: Collocates) -> list[tuple[str, str]]:
    pairs = collocates.items() if isinstance(collocates, Mapping) else collocates
    if not all(
        isinstance(pair, tuple | list) and [*map(type, pair)] == [str, str] for pair in pairs
    ):
        raise CpaError('Give collocates as in {"object": "gun"}.')
    pairs = [(relation.strip().lower(), word.strip().lower()) for relation, word in pairs]
    relation_names = _core.relation_names()
    for relation, _ in pairs:
        if relation not in relation_names:
            example_names = [
                name for name in relation_names if not name.startswith("pp_") and "_of" not in name
            ]
            raise CpaError(
                f"There is no relation {relation!r}. Give one as `cpa sketch` names it: "
                f"{', '.join(example_names)}, or a preposition as in pp_at."
            )
    return pairs


def _take_unique_lines(
    batches: Iterator[pl.DataFrame], line_count: int, corpus: Corpus
) -> pl.DataFrame:
    """Return the first `line_count` lines of `batches`, skipping near-duplicates."""
    consumed_batches = []
    for batch in batches:
        consumed_batches.append(batch)
        table = pl.concat(consumed_batches)
        table = table[LineDataset.from_table(table, corpus.tagger).unique_indices]
        if len(table) >= line_count:
            break
    return table.head(line_count)
