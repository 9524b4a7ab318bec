"""Splits each sense into patterns: by particle, then by syntax, then by type of object."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from cpa.data.ontology import load_ontology
from cpa.drafting import clustering, slots
from cpa.drafting.argument_frames import (
    INTRANSITIVE,
    OBJECT,
    QUOTE,
    UNKNOWN,
    ArgumentFrame,
    has_semantic_type,
)
from cpa.utils.arrays import BoolArray, IntArray

_TWO_OBJECTS = "two objects"
_MIN_FRAME_PROPORTIONS = {
    INTRANSITIVE: 0.1,
    OBJECT: 0.06,
    _TWO_OBJECTS: 0.1,
    QUOTE: 0.15,
    "complement": 0.15,
    "infinitive": 0.1,
}
"""The proportion of a sense's lines below which a frame is attributed to parser errors."""
_COMMON_PREPOSITIONS = frozenset(["as", "by", "for", "from", "in", "like", "of", "with", "without"])
_MIN_TYPE_MARGIN = 0.8
"""The margin by which the mean logit within a type of object must exceed that to other types."""
_MIN_IDIOM_MARGIN = 1.5
"""The margin by which the mean logit within an idiom must exceed that to the nearest sense."""
_MIN_TYPE_PROPORTION = 0.1
_MIN_VERBAL_PROPORTION = 0.55


@dataclass(frozen=True)
class PatternSplitter:
    frames: Sequence[ArgumentFrame]
    same_sense_logits: NDArray[np.floating]
    min_pattern_size: int
    """The minimum number of lines in a pattern."""

    def split_lines(self, line_indices: IntArray) -> tuple[list[list[IntArray]], IntArray]:
        """Partition `line_indices` into senses and patterns.

        Returns the line indices of each pattern of each sense, and those of the non-verb lines.
        """
        clusters = self._cluster_lines(line_indices)
        is_verbal = np.array([frame.is_verbal for frame in self.frames])
        is_verbal_cluster = [
            is_verbal[cluster].mean() >= _MIN_VERBAL_PROPORTION for cluster in clusters
        ]
        non_verb_indices = np.concatenate(
            [line_indices[:0], *compress(clusters, np.logical_not(is_verbal_cluster))]
        )
        clustered_indices = np.concatenate([line_indices[:0], *clusters])
        outliers = np.setdiff1d(line_indices, clustered_indices)
        clusters = list(compress(clusters, is_verbal_cluster))

        verb_indices = np.setdiff1d(line_indices, non_verb_indices)
        idioms = list(self._find_idioms(verb_indices, clusters))
        idiom_indices = np.concatenate([line_indices[:0], *idioms])
        plain_senses, clusters_by_particle = [], defaultdict(list)
        for cluster in [*clusters, outliers]:
            indices = np.setdiff1d(cluster, idiom_indices)
            cluster_frames = [self.frames[index] for index in indices.tolist()]
            is_directional = cluster is not outliers and has_directions(cluster_frames)
            particles = np.array(
                [None if is_directional else frame.particle for frame in cluster_frames], object
            )
            for particle in dict.fromkeys(particles):
                if particle:
                    clusters_by_particle[particle].append(indices[particles == particle])
                elif cluster is not outliers:
                    plain_senses.append(indices[particles == particle])
        all_senses = plain_senses + [
            merged
            for particle_clusters in clusters_by_particle.values()
            for merged in self._merge_small_clusters(particle_clusters)
        ]
        patterns_by_sense = [
            self._split_sense(sense) for sense in all_senses if len(sense) >= self.min_pattern_size
        ]
        return patterns_by_sense + [[idiom] for idiom in idioms], non_verb_indices

    def _cluster_lines(self, line_indices: IntArray) -> list[IntArray]:
        if len(line_indices) < self.min_pattern_size:
            return []
        cluster_ids = clustering.cluster_senses(
            self.same_sense_logits[np.ix_(line_indices, line_indices)], self.min_pattern_size
        )
        return [
            line_indices[cluster_ids == cluster_id]
            for cluster_id in np.unique(cluster_ids)
            if cluster_id != clustering.OUTLIER
        ]

    def _find_idioms(self, line_indices: IntArray, clusters: list[IntArray]) -> Iterator[IntArray]:
        """Yield clusters that share an object word and are well separated from every sense."""
        objects = (self.frames[index].slots.get(OBJECT) for index in line_indices.tolist())
        words = np.array([filler and filler.word for filler in objects], object)
        for word in dict.fromkeys(filter(None, words)):
            for candidate in self._cluster_lines(line_indices[words == word]):
                remainders = [np.setdiff1d(cluster, candidate) for cluster in clusters]
                # Lines that are the majority of a sense cluster need no separate pattern.
                is_minority = all(
                    2 * len(remainder) >= len(cluster)
                    for remainder, cluster in zip(remainders, clusters, strict=True)
                )
                nearest_logit = max(
                    (
                        clustering.compute_mean_pairwise_logit(
                            self.same_sense_logits, candidate, remainder
                        )
                        for remainder in remainders
                        if len(remainder)
                    ),
                    default=0,
                )
                if (
                    is_minority
                    and clustering.compute_mean_pairwise_logit(
                        self.same_sense_logits, candidate, candidate
                    )
                    - nearest_logit
                    > _MIN_IDIOM_MARGIN
                ):
                    yield candidate

    def _split_sense(self, sense_indices: IntArray) -> list[IntArray]:
        subjects = [self.frames[index].slots.get("subject") for index in sense_indices.tolist()]
        informative = [filler for filler in subjects if filler and filler.is_informative]
        subject_counts = (
            (slots.compute_type_membership(informative) > 0.5).sum(axis=0) if informative else 0
        )
        is_leaf = load_ontology().ancestor_matrix.sum(axis=1) == 1
        is_alternating_type = (
            (subject_counts >= self.min_pattern_size)
            & is_leaf
            & ~load_ontology().get_subtype_mask("Animate", "Group")
        )
        return [
            pattern_indices
            for frame_indices in self._split_by_syntax(sense_indices)
            for pattern_indices in self._split_by_object(frame_indices, is_alternating_type)
        ]

    def _merge_small_clusters(self, clusters: list[IntArray]) -> list[IntArray]:
        """Merge each small cluster of one phrasal verb into the most similar large one."""
        large_clusters = [cluster for cluster in clusters if len(cluster) >= self.min_pattern_size]
        if not large_clusters:
            return [np.concatenate(clusters)]
        for cluster in (cluster for cluster in clusters if len(cluster) < self.min_pattern_size):
            nearest = np.argmax(
                [
                    clustering.compute_mean_pairwise_logit(self.same_sense_logits, cluster, other)
                    for other in large_clusters
                ]
            )
            large_clusters[nearest] = np.append(large_clusters[nearest], cluster)
        return large_clusters

    def _split_by_syntax(self, sense_indices: IntArray) -> list[IntArray]:
        frames = [self.frames[index] for index in sense_indices]
        intransitive = [
            frame
            for frame in frames
            if frame.complement_type in (INTRANSITIVE, UNKNOWN) and frame.is_verbal
        ]
        governed = (
            []
            if has_directions(frames)
            else find_governed_prepositions(intransitive, self.min_pattern_size)
        )

        def get_frame_name(frame: ArgumentFrame) -> str:
            first_preposition = next(iter(frame.prepositions), None)
            if frame.complement_type in (INTRANSITIVE, UNKNOWN) and first_preposition in governed:
                return f"{INTRANSITIVE} {first_preposition}"
            recipient = frame.slots.get("indirect_object")
            is_ditransitive = recipient is not None and has_semantic_type(
                recipient, "Animate", "Group"
            )
            return _TWO_OBJECTS if is_ditransitive else frame.complement_type

        frame_names = np.array([get_frame_name(frame) for frame in frames], object)
        counts = Counter(frame_names[frame_names != UNKNOWN])
        frequent_names = [
            name
            for name, count in counts.most_common()
            if count
            >= max(self.min_pattern_size, _MIN_FRAME_PROPORTIONS.get(name, 0) * len(sense_indices))
        ]
        if not frequent_names:
            return [sense_indices]
        frame_names[~np.isin(frame_names, frequent_names)] = frequent_names[0]
        return [sense_indices[frame_names == name] for name in frequent_names]

    def _split_by_object(
        self, line_indices: IntArray, is_alternating_type: BoolArray
    ) -> Iterator[IntArray]:
        while best_split := max(
            self._find_object_splits(line_indices, is_alternating_type),
            key=lambda split: split[0],
            default=None,
        ):
            _, split_indices = best_split
            yield split_indices
            line_indices = np.setdiff1d(line_indices, split_indices)
        yield line_indices

    def _find_object_splits(
        self, line_indices: IntArray, is_alternating_type: BoolArray
    ) -> Iterator[tuple[float, IntArray]]:
        """Yield a score and the line indices for each type of object that is separable.

        `is_alternating_type` marks the types that also occur as subject, as in *fire a gun* and
        *the gun fires*. Any positive margin separates such a type, here from *fire a shot*.
        """
        fillers = {
            index: filler
            for index in line_indices
            if (filler := self.frames[index].slots.get(OBJECT))
        }
        informative_indices = np.array(
            [index for index, filler in fillers.items() if filler.is_informative]
        )
        if len(informative_indices) < 2 * self.min_pattern_size:
            return
        min_split_size = max(
            2 * self.min_pattern_size, _MIN_TYPE_PROPORTION * len(informative_indices)
        )
        type_masks = (
            slots.compute_type_membership([fillers[index] for index in informative_indices]) > 0.5
        ).T
        for has_type, is_alternating in zip(type_masks, is_alternating_type, strict=True):
            type_indices, other_indices = (
                informative_indices[has_type],
                informative_indices[~has_type],
            )
            if (
                min_split_size <= len(type_indices) <= 0.6 * len(informative_indices)
                and len(other_indices) >= self.min_pattern_size
            ):
                within_logit = clustering.compute_mean_pairwise_logit(
                    self.same_sense_logits, type_indices, type_indices
                )
                cross_logit = clustering.compute_mean_pairwise_logit(
                    self.same_sense_logits, type_indices, other_indices
                )
                margin = within_logit - cross_logit
                if (excess_margin := margin - (0 if is_alternating else _MIN_TYPE_MARGIN)) > 0:
                    yield excess_margin * len(type_indices), type_indices


def has_directions(frames: Sequence[ArgumentFrame]) -> bool:
    """Return whether many of `frames` express a direction, with no dominant word for it."""
    word_counts = Counter(
        frame.particle or next(iter(frame.prepositions), None)
        for frame in frames
        if "direction" in frame.other_relations
    )
    is_diverse = len(word_counts) > 2 and max(word_counts.values()) <= 0.5 * word_counts.total()
    return is_diverse and word_counts.total() >= 0.45 * len(frames)


def find_governed_prepositions(frames: Sequence[ArgumentFrame], min_count: int) -> list[str]:
    """Return the prepositions that come first too often to be adjuncts, by descending count."""
    counts = Counter(next(iter(frame.prepositions)) for frame in frames if frame.prepositions)
    return [
        preposition
        for preposition, count in counts.most_common()
        if count
        >= max(min_count, (0.25 if preposition in _COMMON_PREPOSITIONS else 0.12) * len(frames))
    ]
