"""Serializes the page's state as JSON-compatible data. Tables are column-oriented."""

from typing import Any

import polars as pl

from cpa.data import notation
from cpa.data.labels import BULK, HOW_LABELLED_COLUMN
from cpa.data.markup import detokenize
from cpa.io.readers.project import read_project_rows
from cpa.project.database import Project
from cpa.workbench.resources import Resources
from cpa.workbench.snapshot import VerbTexts
from cpa.workbench.suggestions import Suggestions

type Json = dict[str, Any]
_MAX_CONTEXT_CHARS = 240
_MAX_WIDE_CONTEXT_CHARS = 5000
_MAX_CELL_CHARS = 240
_MAX_WORDS_PER_SLOT = 12
_MAX_SLOTS = 8
_MIN_SLOT_PROPORTION = 0.05
_CORE_SLOT_RANKS = {"subject": 0, "object": 1}


def serialize_texts(verb_texts: VerbTexts) -> Json:
    contexts = (
        pl.col("left").str.tail(_MAX_CONTEXT_CHARS),
        pl.col("right").str.head(_MAX_CONTEXT_CHARS),
    )
    return verb_texts.table.select("id", "node", *contexts).to_dict(as_series=False)


def serialize_collocates(verb_texts: VerbTexts) -> Json:
    line_ids = verb_texts.table["id"][verb_texts.collocates["line"]]
    return verb_texts.collocates.select("relation", "word", id=line_ids).to_dict(as_series=False)


def serialize_labels(project: Project, verb: str | None) -> Json:
    """Return all state that a command can change. `lines` has only labelled or retrieved lines."""
    next_actions = {
        name: project.peek_history(verb or "", name == "undo") for name in ("undo", "redo")
    }
    columns = ["id", "pattern", "mark", "how", "labelled_at", "sought"]
    condition = "verb = ? AND set_aside IS NULL AND (pattern IS NOT NULL OR sought)"
    return {
        "revision": project.revision,
        "lines": project.select("lines", columns, condition, [verb]).to_dict(as_series=False),
        "changed": project.verb_revisions[verb or ""],
        "patterns": [
            row | {"parts": list(notation.iter_segments(row["notation"] or ""))}
            for row in project.select_patterns(verb or "").to_dicts()
        ],
        "verbs": _count_verb_progress(project),
        **{name: action and action[1] for name, action in next_actions.items()},
    }


def _count_verb_progress(project: Project) -> list[Json]:
    line_counts = project.query(
        "SELECT verb, count(*), count(pattern), total(how = ?) FROM lines WHERE set_aside IS NULL "
        "GROUP BY verb",
        BULK,
    )
    is_written = "notation NOT NULL AND coalesce(drafted_notation, drafted_implicature) IS NULL"
    query = f"SELECT verb, count(*), total({is_written}) FROM patterns GROUP BY verb"
    pattern_counts = {verb: counts for verb, *counts in project.query(query)}
    keys = ["verb", "lines", "labelled", "bulk", "patterns", "written"]
    return [
        dict(zip(keys, [*row, *pattern_counts.get(row[0], (0, 0))], strict=True))
        for row in line_counts
    ]


def serialize_suggestions(suggestions: Suggestions) -> Json:
    table = suggestions.table.with_columns(suggestions.snapshot.labels["id"])
    return {
        "revision": suggestions.snapshot.revision,
        "lines": table.to_dict(as_series=False),
        "accuracy": suggestions.estimate.accuracy,
        "baseline": suggestions.estimate.baseline,
        "rows": suggestions.estimate.row_count,
        "basis": suggestions.estimate.basis,
    }


def serialize_fillers(verb_texts: VerbTexts, line_indices: list[int]) -> list[Json]:
    """Return the main slots of `line_indices`, each with its line count and most frequent words."""
    selected = verb_texts.collocates.filter(pl.col("line").is_in(line_indices))
    word_counts = (
        selected.drop_nulls()
        .group_by("relation", "word")
        .len()
        .sort(-pl.col("len").cast(int), "word")
    )
    slots = selected.group_by("relation").agg(lines=pl.n_unique("line").cast(int))
    is_core = pl.col("relation").is_in(list(_CORE_SLOT_RANKS))
    slots = slots.filter(is_core | (pl.col("lines") >= _MIN_SLOT_PROPORTION * len(line_indices)))
    slot_rank = pl.col("relation").replace_strict(_CORE_SLOT_RANKS, default=len(_CORE_SLOT_RANKS))
    top_slots = slots.sort(slot_rank, -pl.col("lines"), "relation").head(_MAX_SLOTS).to_dicts()
    for slot in top_slots:
        slot_words = word_counts.filter(relation=slot["relation"]).drop("relation")
        slot["words"] = slot_words.head(_MAX_WORDS_PER_SLOT).rows()
    return top_slots


def serialize_context(project: Project, resources: Resources, row: pl.DataFrame) -> Json:
    """Return the line in `row` with its widest available context and its other input cells."""
    line = row.row(0, named=True)
    if resources.corpus and line["position"] is not None:
        for wide_row in resources.find_wide_line(line["verb"], line["position"]).to_dicts():
            # The corpus may have been rebuilt from other texts since the line was sampled.
            if wide_row["left"].endswith(line["left"]) and wide_row["right"].startswith(
                line["right"]
            ):
                line |= wide_row
    with project.lock():
        raw_table = read_project_rows(project.connection, str(project.path), row)
    displayed_columns = {*raw_table.role_columns.values(), HOW_LABELLED_COLUMN}
    cells = {
        name: cell
        for name, cell in raw_table.table.row(0, named=True).items()
        if name not in displayed_columns
    }
    return {
        "left": detokenize(line["left"][-_MAX_WIDE_CONTEXT_CHARS:] + " "),
        "node": line["node"],
        "right": detokenize(" " + line["right"][:_MAX_WIDE_CONTEXT_CHARS]),
        "cells": [
            (name, str(cell)[:_MAX_CELL_CHARS])
            for name, cell in cells.items()
            if cell not in (None, "")
        ],
    }
