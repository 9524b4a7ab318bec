"""Drafts every verb of a concordance, and fits a model to the result."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from cpa._core import CpaError
from cpa.data.dataset import LineDataset
from cpa.drafting.verb_draft import NON_VERB_LABEL, VerbDraft
from cpa.features.semantic_types import SemanticTypeClassifier
from cpa.io.concordance import Concordance
from cpa.io.lexicon import EMPTY_LEXICON
from cpa.model.model import Model
from cpa.model.training_config import TrainingConfig
from cpa.text.inflections import is_common_word
from cpa.utils.progress import log, track_progress

MIN_LINES_TO_DRAFT = 5
_MAX_LINES_PER_VERB = 2000
"""Clustering is quadratic in the number of lines, and more lines reveal few new patterns."""
_MIN_ENGLISH_PROPORTION = 0.6
"""Among lower-case context words. English scores over 0.9, and related languages under 0.4."""
_KEY_COLUMNS = ["verb", "pattern"]


class NothingToDraftError(CpaError):
    """The lines are too few, are not English, or form no pattern."""


def draft_model(
    concordance: Concordance,
    config: TrainingConfig,
    starter: Model,
    type_classifier: SemanticTypeClassifier,
    example_count: int,
) -> Model:
    """Label `concordance` by clustering, and return a model with drafted definitions."""
    dataset, import_report = replace(concordance, lexicon=EMPTY_LEXICON).locate_nodes(
        starter.tagger
    )
    dataset = dataset.sort_by_content()
    _check_english(dataset)
    user_lexicon = config.resolve_lexicon(dataset).unique(_KEY_COLUMNS, keep="last")
    _warn_about_unused_patterns(user_lexicon, dataset)
    samples = {
        verb: sample_unique_lines(dataset[line_indices], config.seed)
        for verb, line_indices in dataset.group_by_verb()
    }
    if rare_verbs := [verb for verb, sample in samples.items() if len(sample) < MIN_LINES_TO_DRAFT]:
        message = f"under {MIN_LINES_TO_DRAFT} different lines of {', '.join(rare_verbs[:8])}"
        if len(rare_verbs) == len(samples):
            raise NothingToDraftError(f"There are {message}: too few to draft. Add more.")
        log.warning(f"There are {message}: too few to draft, so only their labels are kept.")

    labels = np.array(dataset.base_table["pattern"].to_list(), object)
    is_example_candidate = np.ones(len(labels), bool)
    lexicons = []
    with track_progress("Drafting", len(samples) - len(rare_verbs)) as advance:
        for verb, sample in (
            (verb, sample) for verb, sample in samples.items() if verb not in rare_verbs
        ):
            reserved_labels = [
                *sample.patterns.drop_nulls(),
                *user_lexicon.filter(verb=verb)["pattern"],
            ]
            draft = VerbDraft(
                verb,
                sample,
                reserved_labels,
                starter,
                type_classifier,
                keeps_names=example_count > 0,
            )
            is_unlabelled = sample.patterns.is_null().to_numpy()
            labels[sample.ids[is_unlabelled]] = draft.labels[is_unlabelled]
            is_example_candidate[sample.ids[is_unlabelled]] = draft.compute_example_mask()[
                is_unlabelled
            ]
            lexicons.append(draft.build_lexicon())
            advance(1, verb)
    if all(lexicon.is_empty() for lexicon in lexicons):
        raise NothingToDraftError(explain_empty_draft(list(filter(None, labels))))

    labelled = dataset.with_patterns(labels.tolist()).filter(pl.col("pattern").is_not_null())
    auto_labelled = labelled.table.filter(pl.col("label").is_null())
    is_example_candidate = is_example_candidate[labelled.ids]
    labelled = labelled.with_tagger(config.tagger)
    # Train without the drafted definitions, which add no information to the lines.
    config = config.with_lexicon(user_lexicon)
    model = Model.from_fit_result(
        config, config.fit(labelled), labelled, example_count, import_report, is_example_candidate
    )
    return model.with_drafts(pl.concat(lexicons), auto_labelled)


def explain_empty_draft(labels: Sequence[str]) -> str:
    """Return the message for lines whose drafted `labels` include no pattern."""
    non_verb_count = list(labels).count(NON_VERB_LABEL)
    if 2 * non_verb_count > len(labels):
        return (
            f"In {non_verb_count:,} of {len(labels):,} lines the node is a noun or an adjective, "
            "and cpa drafts only verbs. Give lines in which it is a verb."
        )
    return "No three of these lines have the same pattern. Add more lines."


def _check_english(dataset: LineDataset) -> None:
    context = pl.concat_str(
        pl.col("left").str.tail(100), pl.col("right").str.head(100), separator=" "
    )
    words = dataset.table.select(context.str.extract_all(r"\b[\p{Ll}\p{Lo}]{2,}\b").explode())
    counts = words.to_series().drop_nulls().value_counts().rows()
    word_count = sum(count for _, count in counts)
    english_count = sum(count for word, count in counts if is_common_word(word))
    if english_count < _MIN_ENGLISH_PROPORTION * word_count:
        raise NothingToDraftError(
            f"Only {english_count / word_count:.0%} of the words in these lines are English, and "
            "cpa drafts only English verbs. Check the file and its columns."
        )


def _warn_about_unused_patterns(user_lexicon: pl.DataFrame, dataset: LineDataset) -> None:
    labelled = dataset.table.select("verb", dataset.patterns)
    unused = user_lexicon.join(labelled, on="verb", how="semi").join(
        labelled, on=_KEY_COLUMNS, how="anti"
    )
    if len(unused):
        names = ", ".join(
            " ".join(row) for row in unused.select(_KEY_COLUMNS).sort(_KEY_COLUMNS).head(8).rows()
        )
        log.warning(f"These patterns get no lines until you label one or two of each: {names}.")


def sample_unique_lines(
    dataset: LineDataset, seed: int, max_count: int = _MAX_LINES_PER_VERB
) -> LineDataset:
    """Sample up to `max_count` lines of `dataset` without duplicates, preferring labelled ones."""
    order = np.random.default_rng(seed).permutation(len(dataset))
    order = order[np.argsort(dataset.patterns.is_null().to_numpy()[order], kind="stable")]
    unique_indices = order[dataset[order].unique_indices[:max_count]]
    return dataset[np.sort(unique_indices)]
