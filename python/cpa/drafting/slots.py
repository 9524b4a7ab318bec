"""Describes a slot's fillers by the most specific semantic types, or by a lexical set."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cpa.data.ontology import load_ontology
from cpa.drafting.argument_frames import Filler
from cpa.utils.arrays import IntArray

_MAX_TYPES = 3
_MIN_TYPE_PROPORTION = 0.1
"""The proportion of the fillers that a type must cover to be listed."""
_MIN_COVERAGE = 0.55
"""If the types and words cover a lower proportion of the fillers, one supertype replaces them."""
_MIN_COVERAGE_IF_GENERIC = 0.38
"""Replaces `_MIN_COVERAGE` if the supertype would be *Entity* or *Anything*."""
_MIN_SUPERTYPE_COVERAGE = 0.7
_MIN_GAIN = 0.24
_MAX_TOTAL_PRIOR = 0.5
"""If the priors of several types sum to more than this, one supertype replaces them."""
_DEPTH_COEFFICIENT = 0.15
_MIN_INFORMATION_CONTENT = 0.6
"""Excludes *Entity* from a list of alternative types."""
_MAX_WORDS = 3
_MAX_LEXICAL_SET_SIZE = 4
_MIN_LEXICAL_SET_COVERAGE = 0.8
_MIN_MEAN_WORD_COUNT = 2.5
"""The minimum mean frequency of the words in a lexical set."""


@dataclass(frozen=True)
class SlotDescription:
    types: tuple[str, ...]
    words: tuple[str, ...] = ()


def describe_slot(fillers: Sequence[Filler], class_prior: NDArray[np.floating]) -> SlotDescription:
    """Return the types and words that describe `fillers`, given each type's `class_prior`."""
    informative = [filler for filler in fillers if filler.is_informative]
    if not informative:
        return SlotDescription(("Anything",))
    if words := _find_lexical_set(informative):
        return SlotDescription((), words)
    types: list[str] = []
    lexical_set: list[str] = []
    is_uncovered = np.ones(len(informative), bool)
    for type_id, filler_indices in _select_types(informative, class_prior):
        is_uncovered[filler_indices] = False
        if words := _find_lexical_set([informative[index] for index in filler_indices]):
            lexical_set += words
        else:
            types.append(load_ontology().names[type_id])
    uncovered_counts = Counter(
        filler.word
        for filler, uncovered in zip(informative, is_uncovered, strict=True)
        if uncovered and filler.word
    )
    frequent_words = {
        word: count
        for word, count in uncovered_counts.most_common(_MAX_WORDS)
        if count >= max(2 + (len(informative) > 15), _MIN_TYPE_PROPORTION / 3 * len(informative))
    }
    coverage = 1 - (is_uncovered.sum() - sum(frequent_words.values())) / len(informative)
    information_content = _compute_information_content(class_prior)
    is_supertype = compute_type_membership(informative).mean(axis=0) >= _MIN_SUPERTYPE_COVERAGE
    supertype_id = np.where(is_supertype, information_content, -1).argmax()
    is_too_broad = (
        len(types) > 1
        and class_prior[load_ontology().get_subtype_mask(*types)].sum() > _MAX_TOTAL_PRIOR
    )
    is_specific = information_content[supertype_id] > _MIN_INFORMATION_CONTENT
    min_coverage = _MIN_COVERAGE if is_specific else _MIN_COVERAGE_IF_GENERIC
    if not is_too_broad and coverage >= min_coverage:
        return SlotDescription(
            tuple(types),
            tuple(dict.fromkeys([*lexical_set, *frequent_words]))[:_MAX_LEXICAL_SET_SIZE],
        )
    return SlotDescription((load_ontology().names[supertype_id],))


def compute_type_membership(fillers: Sequence[Filler]) -> NDArray[np.floating]:
    """Return P(filler is of the type or of a subtype), with shape (fillers, types)."""
    return np.asarray(
        np.array([filler.type_probabilities for filler in fillers])
        @ load_ontology().ancestor_matrix.T
    )


def _compute_information_content(class_prior: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return -ln P(type or subtype) for each type."""
    return np.asarray(-np.log(load_ontology().ancestor_matrix @ class_prior))


def _select_types(
    fillers: Sequence[Filler], class_prior: NDArray[np.floating]
) -> Iterator[tuple[int, IntArray]]:
    """Greedily yield up to `_MAX_TYPES` type ids, each with the indices of its fillers.

    Each maximizes s × (-ln b + `_DEPTH_COEFFICIENT` × depth), where s is the proportion of
    `fillers` that it newly covers and b is its prior.
    """
    covers = load_ontology().ancestor_matrix
    probabilities = compute_type_membership(fillers)
    information_content = _compute_information_content(class_prior)
    depths = covers.sum(axis=0)
    is_uncovered = np.ones(len(fillers), bool)
    is_allowed = information_content > _MIN_INFORMATION_CONTENT
    for _ in range(_MAX_TYPES):
        proportions = probabilities[is_uncovered].sum(axis=0) / len(fillers)
        counts = (probabilities[is_uncovered] > 0.5).sum(axis=0)
        is_eligible = (
            is_allowed & (proportions >= _MIN_TYPE_PROPORTION) & (counts >= min(2, len(fillers)))
        )
        is_eligible &= proportions * information_content >= _MIN_GAIN
        if not is_eligible.any():
            return
        scores = proportions * (information_content + _DEPTH_COEFFICIENT * depths)
        best_id = int(np.where(is_eligible, scores, 0).argmax())
        yield best_id, np.flatnonzero(is_uncovered & (probabilities[:, best_id] > 0.5))
        is_uncovered &= probabilities[:, best_id] <= 0.5
        is_allowed &= ~covers[best_id] & ~covers[:, best_id]


def _find_lexical_set(fillers: Sequence[Filler]) -> tuple[str, ...]:
    """Return the smallest set of words that covers most of `fillers`, or `()` if there is none."""
    counts = Counter(filler.word for filler in fillers if filler.word)
    repeated_words = [pair for pair in counts.most_common(_MAX_WORDS) if pair[1] > 1]
    covered_count = 0
    for size, (_, count) in enumerate(repeated_words, 1):
        covered_count += count
        if (
            covered_count >= _MIN_LEXICAL_SET_COVERAGE * len(fillers)
            and covered_count >= _MIN_MEAN_WORD_COUNT * size
        ):
            return tuple(word for word, _ in repeated_words[:size])
    return ()
