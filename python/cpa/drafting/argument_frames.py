"""Extracts each line's argument frame: its complements, slot fillers and their semantic types."""

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa.data.dataset import LineDataset
from cpa.data.ontology import load_ontology
from cpa.entries.entry_data import get_display_form
from cpa.features.semantic_types import NOUN_TAGS, SemanticTypeClassifier, is_informative

OBJECT, INTRANSITIVE, REFLEXIVE, QUOTE, UNKNOWN = "object", "bare", "self", "quote", "unknown"
_NOMINAL_TAGS = [*NOUN_TAGS, "PRP", "CD", "DT", "WP"]
_INDEFINITE_PRONOUNS = (
    "anything",
    "something",
    "nothing",
    "everything",
    "somebody",
    "anybody",
    "nobody",
    "someone",
    "anyone",
    "everyone",
)
_CLAUSAL_RELATIONS = ("clause", "infinitive", "gerund")
_PARTICLE_ADVERBS = frozenset(
    ["back", "away", "together", "forward", "aside", "around", "down", "in", "over"]
)
_TEMPORAL_PREPOSITIONS = frozenset(["after", "before", "during", "since", "throughout", "until"])
_LOCATIVE_PREPOSITIONS = frozenset(
    [
        "above",
        "among",
        "at",
        "behind",
        "below",
        "beneath",
        "beside",
        "between",
        "in",
        "inside",
        "near",
        "on",
        "outside",
        "under",
        "within",
    ]
)
_DIRECTIONAL_PREPOSITIONS = frozenset(
    [
        "across",
        "along",
        "around",
        "down",
        "into",
        "off",
        "onto",
        "out",
        "over",
        "past",
        "round",
        "through",
        "toward",
        "up",
    ]
)
_LOCATION_TYPES = ("Location", "Building", "Building_Part", "Structure")
_SPEECH_BEFORE_NODE = re.compile(r"[,?!] ?['\"”’]+ ?(?:\w+ ){0,2}\w*$")
_DETERMINER_OR_HYPHEN = re.compile(r"(?i)(?:\w-|\b(?:an?|the|its|his|their|my|your|our))$")
_SPEECH_AFTER_NODE = re.compile(r"[,:] ?['\"“‘`]")


@dataclass(frozen=True)
class Filler:
    word: str | None
    """None for a name, a number or a pronoun, which are excluded from lexical sets."""
    type_probabilities: NDArray[np.floating]
    """The probability of each semantic type."""
    is_informative: bool
    """Whether the word is evidence of a semantic type."""


@dataclass
class ArgumentFrame:
    complement_type: str = UNKNOWN
    """The type of complement, or `UNKNOWN` if the parser may have missed an object."""
    particle: str | None = None
    slots: dict[str, Filler] = field(default_factory=dict)
    """The fillers of `subject`, `object` and `indirect_object`, where present."""
    prepositions: dict[str, Filler | None] = field(default_factory=dict)
    """In sentence order, without temporal or locative adjuncts. None denotes a clause."""
    other_relations: set[str] = field(default_factory=set)
    """Non-prepositional relations, such as `infinitive`, and `place`, `direction` or `self`."""
    is_verbal: bool = True
    """False if the node is a noun or a modifier, as in *a scratch pad* and *fired clay*."""


def extract_argument_frames(
    dataset: LineDataset, type_classifier: SemanticTypeClassifier
) -> list[ArgumentFrame]:
    """Return the argument frame of each line of `dataset`."""
    compound = pl.when(pl.col("lemma").str.contains("_")).then(
        pl.col("lemma").str.replace("_", " ")
    )
    arguments = type_classifier.add_lemmas(dataset, dataset.extract_arguments()).with_columns(
        spelled=pl.coalesce(compound, get_display_form()),
        is_telling=is_informative(pl.col("form"), pl.col("tag")),
    )
    is_slot = pl.col("relation").str.contains("^pp_|ject$") & pl.col("tag").is_in(_NOMINAL_TAGS)
    arguments = arguments.with_columns(filler=pl.when(is_slot).then(is_slot.cum_sum() - 1))
    type_probabilities = type_classifier.predict_argument_types(dataset, arguments.filter(is_slot))
    frames = [ArgumentFrame() for _ in range(len(dataset))]
    particles_by_line = [verb.split()[1:] for verb in dataset.table["verb"]]
    for row in arguments.iter_rows(named=True):
        filler = None
        if row["filler"] is not None:
            is_common_noun = row["tag"] in ("NN", "NNS") and not row["form"].endswith(
                _INDEFINITE_PRONOUNS
            )
            filler = Filler(
                row["spelled"] if is_common_noun else None,
                type_probabilities[row["filler"]],
                row["is_telling"],
            )
        if row["form"].lower() not in particles_by_line[row["line"]]:
            _add_argument(frames[row["line"]], row["relation"], row["form"].lower(), filler)

    contexts = dataset.table.select("left", "right").rows()
    voices = zip(
        dataset.occurrences.voices(dataset.selection),
        dataset.occurrences.node_tags(dataset.selection),
        strict=True,
    )
    for frame, (left, right), verb_particles, (
        (is_passive, is_intransitive, is_attribute),
        tag,
    ) in zip(frames, contexts, particles_by_line, voices, strict=True):
        frame.is_verbal = tag.startswith("VB") and not (
            is_attribute or _DETERMINER_OR_HYPHEN.search(left[-20:])
        )
        for word in set(verb_particles) & set(frame.prepositions):  # the object of "look after"
            if filler := frame.prepositions.pop(word):
                frame.slots[OBJECT] = filler
        is_speech = _SPEECH_BEFORE_NODE.search(left[-40:]) or _SPEECH_AFTER_NODE.match(right)
        is_quoted = left.endswith(("“", "‘")) or right.startswith(("”", "’", '"'))
        frame.complement_type = _classify_complement(
            frame, is_passive, is_intransitive, bool(is_speech) and not is_quoted
        )
    return frames


def _add_argument(frame: ArgumentFrame, relation: str, form: str, filler: Filler | None) -> None:
    preposition = relation.removeprefix("pp_").replace("upon", "on").replace("towards", "toward")
    if relation == "particle" or (relation == "modifier" and form in _PARTICLE_ADVERBS):
        frame.particle = frame.particle or form
        frame.other_relations.add("direction")
    elif relation.startswith("pp_"):
        is_time = has_semantic_type(filler, "Time_Period", "Time_Point")
        if preposition in _DIRECTIONAL_PREPOSITIONS and not is_time:
            frame.other_relations.add("direction")
        if preposition in _LOCATIVE_PREPOSITIONS and has_semantic_type(filler, *_LOCATION_TYPES):
            frame.other_relations.add("place")
        elif preposition not in _TEMPORAL_PREPOSITIONS and not is_time:
            frame.prepositions.setdefault("out of" if preposition == "out" else preposition, filler)
    elif relation == OBJECT and form.endswith(("self", "selves")):
        frame.other_relations.add(REFLEXIVE)
    else:
        frame.other_relations.add(relation)
        if filler:
            frame.slots.setdefault(relation, filler)


def has_semantic_type(filler: Filler | None, *type_names: str) -> bool:
    """Return whether P(`filler` is of one of `type_names` or of a subtype) exceeds 0.5."""
    return (
        filler is not None
        and filler.type_probabilities[load_ontology().get_subtype_mask(*type_names)].sum() > 0.5
    )


def _classify_complement(
    frame: ArgumentFrame, is_passive: bool, is_intransitive: bool, is_speech: bool
) -> str:
    if not frame.is_verbal:
        return UNKNOWN
    if REFLEXIVE in frame.other_relations:
        return REFLEXIVE
    if OBJECT in frame.other_relations or OBJECT in frame.slots or is_passive:
        return OBJECT
    if clausal := next(
        (relation for relation in _CLAUSAL_RELATIONS if relation in frame.other_relations), None
    ):
        return clausal
    if is_speech:
        return QUOTE
    if "complement" in frame.other_relations:
        return "complement"
    return INTRANSITIVE if is_intransitive else UNKNOWN
