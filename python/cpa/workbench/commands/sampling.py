"""Samples corpus lines into a project: at random, or by similarity to one line."""

from contextlib import suppress

import numpy as np
import polars as pl

from cpa._core import CpaError
from cpa.corpus.corpus import Corpus
from cpa.corpus.search import NoLinesError, find_lines
from cpa.data.dataset import LineDataset
from cpa.io.import_report import format_count
from cpa.project.database import MAX_LINES_PER_VERB, ChangeSet, Project
from cpa.workbench.snapshot import Snapshot

_FIRST_SAMPLE_SIZE = 250
_NEXT_SAMPLE_SIZE = 100
_RANDOM_POOL_SIZE = 3000
_POOL_SIZE_PER_COLLOCATE = 200
_SHORTLIST_SIZE = 80
_RETRIEVED_LINE_COUNT = 15
_TEXT_COLUMNS = ["left", "node", "right"]


def sample_random_lines(project: Project, corpus: Corpus, verb: str) -> pl.DataFrame:
    """Return a first random sample of `verb`, which may be inflected, or extend the sample."""
    sampled = find_lines(verb, corpus, sample=_FIRST_SAMPLE_SIZE)
    existing_lines = project.select_lines(sampled["verb"][0], *_TEXT_COLUMNS, "sought")
    removed_positions = _get_removed_positions(project, sampled["verb"][0])
    if existing_lines.is_empty() and not removed_positions:
        return sampled
    sampled = find_lines(
        verb, corpus, sample=len(existing_lines) + len(removed_positions) + _NEXT_SAMPLE_SIZE
    )
    sampled = sampled.filter(~pl.col("id").is_in(removed_positions))
    return sampled.join(
        existing_lines.filter(pl.col("sought").is_null()),
        on=_TEXT_COLUMNS,
        how="anti",
        maintain_order="left",
    ).head(_NEXT_SAMPLE_SIZE)


def retrieve_similar_lines(snapshot: Snapshot, corpus: Corpus, query_index: int) -> pl.DataFrame:
    """Return the corpus lines most similar to the line at `query_index`.

    The encoder is slow, so it only reranks a shortlist that is retrieved without it.
    """
    texts = snapshot.texts
    pools = [find_lines(snapshot.verb, corpus, sample=_RANDOM_POOL_SIZE)]
    query_collocates = texts.collocates.filter(line=query_index).drop_nulls()
    for relation, word in query_collocates.select("relation", "word").rows():
        with suppress(NoLinesError):
            collocate = [(relation, word)]
            pools.append(
                find_lines(
                    snapshot.verb, corpus, sample=_POOL_SIZE_PER_COLLOCATE, collocates=collocate
                )
            )
    pool = pl.concat(pools).with_columns(verb=pl.lit(snapshot.verb))
    combined = pl.concat([texts.table.drop("id"), pool], how="diagonal")
    unique_indices = LineDataset.from_table(combined, corpus.tagger).unique_indices
    table = combined[
        np.concatenate([[query_index], unique_indices[unique_indices >= len(texts.table)]])
    ]
    for is_encoded, top_k in [(False, _SHORTLIST_SIZE), (True, _RETRIEVED_LINE_COUNT)]:
        dataset = LineDataset.from_table(table, texts.dataset.tagger)
        extractor = texts.resources.build_extractor(dataset, is_encoded)
        similarities = extractor.compute_similarities(dataset[:1], dataset)[0, 1:]
        nearest = np.argsort(-similarities, kind="stable")[:top_k]
        table = table[np.concatenate([[0], 1 + nearest])]
    return table[1:]


def add_lines(change_set: ChangeSet, sampled_lines: pl.DataFrame, is_retrieved: bool) -> None:
    """Insert the `sampled_lines` that the project lacks.

    Retrieved lines are excluded from pattern proportions, until a random sample includes them.
    """
    existing_lines = change_set.project.select_lines(change_set.verb, *_TEXT_COLUMNS, "sought")
    if len(existing_lines) + len(sampled_lines) > MAX_LINES_PER_VERB:
        raise CpaError(f"A project takes {MAX_LINES_PER_VERB:,} lines of one verb.")
    if not is_retrieved:
        for row in existing_lines.join(sampled_lines, on=_TEXT_COLUMNS, how="semi").to_dicts():
            change_set.update("lines", row, sought=None)
    new_lines = sampled_lines.join(
        existing_lines, on=_TEXT_COLUMNS, how="anti", maintain_order="left"
    )
    new_lines = new_lines.filter(
        ~pl.col("id").is_in(_get_removed_positions(change_set.project, change_set.verb))
    )
    for row in new_lines.select(*_TEXT_COLUMNS, "source", position="id").to_dicts():
        change_set.insert("lines", row | {"sought": is_retrieved or None})
    change_set.title = (
        f"Draw {format_count(len(new_lines), 'line')}"
        if len(new_lines)
        else "The corpus has no more lines"
    )


def _get_removed_positions(project: Project, verb: str) -> list[int]:
    query = "SELECT position FROM lines WHERE verb = ? AND set_aside NOT NULL AND position NOT NULL"
    return [position for (position,) in project.query(query, verb)]
