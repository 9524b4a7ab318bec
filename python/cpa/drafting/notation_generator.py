"""Generates a pattern's notation from the argument frames of its lines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cpa.drafting.argument_frames import (
    INTRANSITIVE,
    OBJECT,
    QUOTE,
    REFLEXIVE,
    UNKNOWN,
    ArgumentFrame,
    Filler,
    has_semantic_type,
)
from cpa.drafting.patterns import find_governed_prepositions, has_directions
from cpa.drafting.slots import SlotDescription, describe_slot

_MIN_OBLIGATORY_PROPORTION = 0.6
_MIN_OPTIONAL_PROPORTION = 0.25
_MIN_COUNT = 3
_SYNTACTIC_CUES = {
    "clause": "[THAT-CLAUSE]",
    "infinitive": "[to-INF]",
    "gerund": "[-ING]",
    "complement": "[COMPLEMENT]",
    QUOTE: "[QUOTE]",
    REFLEXIVE: "[[Self]]",
}


@dataclass(frozen=True)
class _Element:
    text: str
    slot: SlotDescription | None = None
    is_optional: bool = False


def generate_notation(
    verb: str, frames: Sequence[ArgumentFrame], class_prior: NDArray[np.floating]
) -> str:
    """Return the notation for `frames`. `class_prior` is each semantic type's prior probability."""
    complement_type = find_majority_complement_type(frames)
    matching_frames = [
        frame
        for frame in frames
        if frame.complement_type in (complement_type, UNKNOWN) and frame.is_verbal
    ] or frames

    def get_fillers(relation: str, frames: Sequence[ArgumentFrame]) -> list[Filler]:
        return [frame.slots[relation] for frame in frames if relation in frame.slots]

    elements = [
        _Element("", _describe_subject(get_fillers("subject", matching_frames), class_prior)),
        _Element(verb),
    ]
    is_directional = has_directions(frames)
    particle, particle_count = Counter(frame.particle for frame in frames).most_common(1)[0]
    if particle and not is_directional and particle_count > max(1, len(frames) / 2):
        elements.append(_Element(particle))
    if complement_type == OBJECT:
        if (
            len(recipients := get_fillers("indirect_object", matching_frames))
            >= len(matching_frames) / 2
        ):
            elements.append(_Element("", describe_slot(recipients, class_prior)))
        elements.append(
            _Element("", describe_slot(get_fillers(OBJECT, matching_frames), class_prior))
        )
    else:
        elements.append(_Element(_SYNTACTIC_CUES.get(complement_type, "[NO OBJ]")))
    if is_directional:
        elements.append(_Element("[Adv[Direction]]"))
    else:
        elements += _describe_prepositions(
            [frame for frame in frames if frame.complement_type == complement_type]
            or matching_frames,
            class_prior,
        )
    return _format_notation(
        [*elements, *_describe_other_complements(matching_frames, complement_type)]
    )


def _describe_subject(
    fillers: Sequence[Filler], class_prior: NDArray[np.floating]
) -> SlotDescription:
    """Describe the subject slot. With too few informative fillers, use *Human* or *Anything*.

    The omitted agent of a passive and a pronoun such as *they* are usually human.
    """
    if sum(filler.is_informative for filler in fillers) >= _MIN_COUNT:
        return describe_slot(fillers, class_prior)
    human_count = sum(has_semantic_type(filler, "Human", "Human_Group") for filler in fillers)
    return SlotDescription(("Human",) if 2 * human_count >= len(fillers) else ("Anything",))


def find_majority_complement_type(frames: Sequence[ArgumentFrame]) -> str:
    """Return the most frequent known complement type in `frames`, or else `INTRANSITIVE`."""
    counts = Counter(frame.complement_type for frame in frames if frame.complement_type != UNKNOWN)
    return counts.most_common(1)[0][0] if counts else INTRANSITIVE


def _describe_prepositions(
    frames: Sequence[ArgumentFrame], class_prior: NDArray[np.floating]
) -> Iterator[_Element]:
    for preposition in find_governed_prepositions(frames, min(_MIN_COUNT, len(frames)))[:2]:
        complements = [
            frame.prepositions[preposition] for frame in frames if preposition in frame.prepositions
        ]
        fillers = [filler for filler in complements if filler]
        is_optional = len(complements) < _MIN_OBLIGATORY_PROPORTION * len(frames)
        if len(fillers) >= len(complements) / 2:
            yield _Element(preposition, describe_slot(fillers, class_prior), is_optional)
        else:
            yield _Element(f"{preposition} [-ING]", None, is_optional)


def _describe_other_complements(
    frames: Sequence[ArgumentFrame], complement_type: str
) -> Iterator[_Element]:
    """Yield clausal and predicative complements, and an obligatory locative, as with *put*."""
    proportions = {
        relation: count / len(frames)
        for relation, count in Counter(
            relation for frame in frames for relation in frame.other_relations
        ).items()
    }
    if len(frames) < _MIN_COUNT:
        return
    if proportions.get("place", 0) >= _MIN_OBLIGATORY_PROPORTION:
        yield _Element("[Adv[Location]]")
    for relation in ("complement", "infinitive", "gerund", "clause"):
        proportion = proportions.get(relation, 0)
        if (
            complement_type in (OBJECT, REFLEXIVE)
            and proportion >= _MIN_OPTIONAL_PROPORTION
            and proportion * len(frames) >= _MIN_COUNT
        ):
            yield _Element(_SYNTACTIC_CUES[relation], None, proportion < _MIN_OBLIGATORY_PROPORTION)


def _format_notation(elements: list[_Element]) -> str:
    """Join `elements`, and number each semantic type that occurs in more than one slot."""
    type_counts = Counter(
        name for element in elements if element.slot for name in element.slot.types
    )
    type_numbers = Counter[str]()
    texts = []
    for element in elements:
        alternatives = []
        if element.slot and element.slot.types:
            type_numbers.update(element.slot.types)
            names = (
                f"{name} {type_numbers[name]}" if type_counts[name] > 1 else name
                for name in element.slot.types
            )
            alternatives.append(f"[[{' | '.join(names)}]]")
        if element.slot and element.slot.words:
            alternatives.append(f"{{{' | '.join(element.slot.words)}}}")
        text = f"{element.text} {' | '.join(alternatives)}".strip()
        texts.append(f"({text})" if element.is_optional else text)
    return " ".join(texts)
