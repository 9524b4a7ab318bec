"""Exports a project's lines, lexicon, entries and model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from cpa._core import CpaError
from cpa.data.dataset import LineDataset
from cpa.data.duplicates import Deduplication
from cpa.data.labels import NON_PATTERN_LABELS
from cpa.entries.drafted_text import CREDITS
from cpa.entries.entry_data import EntryData
from cpa.entries.examples import select_examples
from cpa.io.readers.project import extract_lexicon, format_patterns, read_project_rows
from cpa.model.model import Model
from cpa.model.output_columns import append_output_columns
from cpa.model.training_config import TrainingConfig
from cpa.project.database import Project
from cpa.project.schema import NOT_REMOVED_CONDITION
from cpa.report.publish import render_entries as render_entry_table
from cpa.workbench.resources import Resources
from cpa.workbench.suggestions import Suggestions, select_training_lines

_MAX_EXAMPLES_PER_PATTERN = 10
_MIN_LABELLED_EXAMPLES = 3
"""A pattern with fewer labelled lines also takes examples from its suggested lines."""
_PATTERN_KEY = ["verb", "pattern"]


def build_lines_table(
    project: Project, verb: str | None, all_suggestions: Sequence[Suggestions]
) -> pl.DataFrame:
    """Return the input rows of `verb`, or of all verbs, with current labels and any suggestions."""
    with project.lock():
        rows = project.select(
            "lines", (), f"coalesce(verb = ?, true) AND {NOT_REMOVED_CONDITION}", [verb]
        )
        if rows.is_empty():
            raise CpaError("There are no lines to export. Add some.")
        table = read_project_rows(project.connection, str(project.path), rows).table
    if not all_suggestions:
        return table
    predictions = pl.concat(
        suggestions.table.with_columns(suggestions.snapshot.labels["id"])
        for suggestions in all_suggestions
    )
    added = rows.select("id", why_abstained="set_aside").join(
        predictions, on="id", how="left", maintain_order="left"
    )
    column_names = ["predicted", "confidence", "label_next", "novelty", "why_abstained"]
    return append_output_columns(table, added.select(column_names))


def build_lexicon_table(project: Project, verb: str | None) -> pl.DataFrame:
    patterns = project.select("patterns", (), "coalesce(verb = ?, true)", [verb])
    return format_patterns(patterns)


def render_entries(all_suggestions: Sequence[Suggestions], suffix: str, has_examples: bool) -> str:
    """Render the entries in the format of `suffix`, with the patterns in the user's order.

    Entries don't depend on the classifier, so this fits only the majority-class baseline.
    """
    config = TrainingConfig.from_options(_build_lexicon(all_suggestions), "frequent")
    baseline = _build_publishable_model(all_suggestions, config, has_examples)
    ranks = _concatenate_patterns(all_suggestions).select(*_PATTERN_KEY, "rank")
    table = (
        baseline.build_entries()
        .join(ranks, on=_PATTERN_KEY, how="left")
        .sort("verb", "rank", nulls_last=True)
    )
    return render_entry_table(table, baseline.credits, suffix)


def build_model(
    resources: Resources, all_suggestions: Sequence[Suggestions], has_examples: bool
) -> Model:
    """Fit a model with the configuration and training data that the suggestions use."""
    config = resources.get_training_config().with_lexicon(_build_lexicon(all_suggestions))
    return _build_publishable_model(all_suggestions, config, has_examples)


def _build_publishable_model(
    all_suggestions: Sequence[Suggestions], config: TrainingConfig, has_examples: bool
) -> Model:
    """Count each unlabelled line under its suggestion, and flag that pattern as partly drafted."""
    all_suggestions = [
        suggestions
        for suggestions in all_suggestions
        if suggestions.assigned_patterns.is_not_null().any()
    ]
    if not all_suggestions:
        raise CpaError("No line has a pattern yet. Label a few first.")
    datasets = [_select_assigned_lines(suggestions) for suggestions in all_suggestions]
    assigned = pl.concat(dataset.table.with_columns(dataset.patterns) for dataset in datasets)
    fitted = _fit_model(all_suggestions, config, assigned)
    random_sample = assigned.filter(pl.col("sought").is_null())
    line_counts = random_sample.group_by(_PATTERN_KEY).agg(lines=pl.len().cast(pl.Int64))
    patterns = fitted.patterns.with_columns(lines=pl.lit(0, pl.Int64))
    patterns = patterns.update(line_counts, on=_PATTERN_KEY)
    verb_entries = [_build_entries(dataset, has_examples) for dataset in datasets]
    merged_entries = replace(
        fitted.entries,
        collocates=pl.concat(entry.collocates for entry in verb_entries),
        examples=pl.concat(entry.examples for entry in verb_entries),
    )
    publishable = replace(fitted.with_patterns(patterns), entries=merged_entries)
    drafted_lexicon = extract_lexicon(_concatenate_patterns(all_suggestions), is_drafted=True)
    unlabelled = assigned.filter(pl.col("label").is_null())
    publishable = publishable.with_drafts(drafted_lexicon, unlabelled)
    return _add_credits(publishable, all_suggestions[0].snapshot.texts.resources)


def _fit_model(
    all_suggestions: Sequence[Suggestions], config: TrainingConfig, assigned: pl.DataFrame
) -> Model:
    if config.classifier_class.predicts_unseen:
        table = pl.concat(
            select_training_lines(suggestions.snapshot.dataset)[0].table
            for suggestions in all_suggestions
        )
        sample_weight = table["trust"].to_numpy()
    else:
        # This classifier needs a line of each pattern, and a suggested one may have no labels.
        table, sample_weight = assigned.unique(_PATTERN_KEY), None
    dataset = LineDataset.from_table(table, all_suggestions[0].snapshot.dataset.tagger)
    return Model.from_fit_result(config, config.fit(dataset, sample_weight), dataset, 0, None)


def _add_credits(model: Model, resources: Resources) -> Model:
    """Credit WordNet if any implicature is one of its glosses, even if the user approved it."""
    if resources.can_draft:
        glosses = resources.starter.patterns["implicature"].drop_nulls().implode()
        if model.patterns["implicature"].is_in(glosses).any():
            return replace(model, credits=CREDITS)
    return model


def _select_assigned_lines(suggestions: Suggestions) -> LineDataset:
    """Return the lines that have a label or a suggestion, which becomes their `pattern`."""
    columns = pl.DataFrame(
        {"pattern": suggestions.assigned_patterns, "fit": suggestions.table["fit"]}
    )
    return suggestions.snapshot.dataset.with_columns(columns).filter(
        pl.col("pattern").is_not_null()
    )


def _build_entries(dataset: LineDataset, has_examples: bool) -> EntryData:
    distinct = dataset[Deduplication.from_dataset(dataset).unique_indices]
    is_labelled = pl.col("label").is_not_null()
    is_candidate = is_labelled | (is_labelled.sum().over("pattern") < _MIN_LABELLED_EXAMPLES)
    candidates = distinct.filter(is_candidate & ~pl.col("pattern").is_in(NON_PATTERN_LABELS))
    fit_scores = np.asarray(candidates.table["fit"].fill_null(0))
    examples = select_examples(
        candidates, fit_scores, _MAX_EXAMPLES_PER_PATTERN if has_examples else 0
    )
    return EntryData.from_dataset(distinct, examples, keeps_names=has_examples)


def _concatenate_patterns(all_suggestions: Sequence[Suggestions]) -> pl.DataFrame:
    return pl.concat(suggestions.snapshot.patterns for suggestions in all_suggestions)


def _build_lexicon(all_suggestions: Sequence[Suggestions]) -> pl.DataFrame:
    return extract_lexicon(_concatenate_patterns(all_suggestions))
