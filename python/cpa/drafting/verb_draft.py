"""Drafts one verb: labels for its lines, and notation and an implicature for its patterns."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from string import ascii_lowercase

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa.data.dataset import LineDataset
from cpa.data.labels import NON_PATTERN_LABELS
from cpa.drafting import clustering, notation_generator
from cpa.drafting.argument_frames import ArgumentFrame, extract_argument_frames
from cpa.drafting.patterns import PatternSplitter
from cpa.features.semantic_types import SemanticTypeClassifier
from cpa.model.model import Model
from cpa.model.predictions import Predictions
from cpa.text.inflections import is_common_word
from cpa.utils.arrays import BoolArray, IntArray

NON_VERB_LABEL, OUTLIER_LABEL = NON_PATTERN_LABELS
_MIN_PATTERN_LINES = 3
_MIN_PATTERN_PROPORTION = 0.01
_MIN_TYPICAL_LOGIT = -0.3
"""A line is typical of its pattern if its mean same-sense logit there exceeds this."""
_MIN_GLOSS_PROBABILITY = 0.3
_CONFIDENT_GLOSS_PROBABILITY = 0.65
_MIN_IDIOM_GLOSS_PROBABILITY = 0.55
"""Higher for idioms: WordNet lacks most, so the starter predicts the literal sense."""
_GENERIC_TYPE = re.compile(r"\[\[(Anything|Entity|Physical_Object|Abstract_Entity)\b")


@dataclass(frozen=True)
class VerbDraft:
    verb: str
    dataset: LineDataset
    """The verb's lines, without duplicates. Some may have user labels."""
    reserved_labels: list[str]
    """The labels that the user has already used or defined for the verb."""
    starter: Model
    type_classifier: SemanticTypeClassifier
    keeps_names: bool = True
    """Whether a lexical set may contain a word that is not in the English lexicon."""

    @cached_property
    def labels(self) -> NDArray[np.object_]:
        """Each line's label. User labels are kept, and propagate to the rest of their pattern."""
        user_labels = np.array(self.dataset.patterns.to_list(), object)
        is_labelled = self.dataset.patterns.is_not_null().to_numpy()
        is_noun = self.type_classifier.predict_is_noun(self.dataset) & ~is_labelled
        splitter = PatternSplitter(
            self.argument_frames, self._same_sense_logits, self._min_pattern_size
        )
        senses, non_verb_indices = splitter.split_lines(np.flatnonzero(~is_noun))
        labels = np.where(is_noun, NON_VERB_LABEL, OUTLIER_LABEL).astype(object)
        labels[non_verb_indices] = NON_VERB_LABEL
        new_senses: list[list[IntArray]] = []
        for sense in self._merge_and_prune_patterns(senses):
            new_senses.append([])
            for line_indices in sense:
                seed_indices = self._select_seed_lines(line_indices, user_labels)
                if len(seed_indices):
                    seed_labels = np.unique(user_labels[seed_indices])
                    membership = user_labels[seed_indices, None] == seed_labels
                    mean_logits = self._same_sense_logits[np.ix_(line_indices, seed_indices)] @ (
                        membership / membership.sum(axis=0)
                    )
                    labels[line_indices] = seed_labels[mean_logits.argmax(axis=1)]
                elif (~is_labelled[line_indices]).sum() >= self._min_pattern_size:
                    new_senses[-1].append(line_indices[~is_labelled[line_indices]])
        for label, line_indices in self._assign_labels(new_senses):
            labels[line_indices] = label
        return np.where(is_labelled, user_labels, labels)

    def _select_seed_lines(
        self, line_indices: IntArray, user_labels: NDArray[np.object_]
    ) -> IntArray:
        """Return the labelled lines among `line_indices` whose labels may propagate.

        An x, a u or an atypical line qualifies only if `_MIN_PATTERN_LINES` lines have its label.
        """
        counts = Counter(user_labels[line_indices])

        def is_seed(index: int) -> bool:
            is_typical = (
                user_labels[index] not in NON_PATTERN_LABELS
                and self._same_sense_logits[index, line_indices].mean() > _MIN_TYPICAL_LOGIT
            )
            return user_labels[index] is not None and (
                is_typical or counts[user_labels[index]] >= _MIN_PATTERN_LINES
            )

        return line_indices[list(map(is_seed, line_indices.tolist()))]

    def _assign_labels(self, senses: list[list[IntArray]]) -> Iterator[tuple[str, IntArray]]:
        """Label the patterns by descending size, numbering from after `reserved_labels`."""
        used_numbers = (
            int(match[0])
            for label in self.reserved_labels
            if (match := re.match(r"\d{1,6}", label))
        )
        ranked = sorted(filter(None, senses), key=lambda sense: -sum(map(len, sense)))
        for number, sense in enumerate(ranked, 1 + max(used_numbers, default=0)):
            for rank, line_indices in enumerate(sorted(sense, key=len, reverse=True)):
                letter = ascii_lowercase[min(rank, 25)] if len(sense) > 1 else ""
                yield f"{number}{letter}", line_indices

    def build_lexicon(self) -> pl.DataFrame:
        """Return `verb`, `pattern`, `notation` and `implicature` for each pattern with lines.

        The gloss of a larger sense is reused only at `_CONFIDENT_GLOSS_PROBABILITY` or above. A
        pattern with no gloss inherits that of its sense.
        """
        rows = []
        gloss_by_sense: dict[str, str | None] = {}
        sense_by_gloss: dict[str | None, str] = {}
        for label, _ in Counter(self.labels).most_common():
            if label not in NON_PATTERN_LABELS:
                notation, gloss, probability = self._describe_pattern(
                    np.flatnonzero(self.labels == label)
                )
                sense = re.sub(r"(?<=\d)[a-z]$", "", label)
                is_gloss_allowed = (
                    sense_by_gloss.setdefault(gloss, sense) == sense
                    or probability >= _CONFIDENT_GLOSS_PROBABILITY
                )
                gloss = (gloss if is_gloss_allowed else None) or gloss_by_sense.get(sense)
                gloss_by_sense.setdefault(sense, gloss)
                is_notation = "[[" in label
                rows.append((self.verb, label, None if is_notation else notation, gloss))
        schema = dict.fromkeys(["verb", "pattern", "notation", "implicature"], pl.String)
        return pl.DataFrame(rows, schema=schema, orient="row")

    def compute_example_mask(self) -> BoolArray:
        """Return a mask of the lines that have their pattern's most frequent complement type."""
        mask = np.zeros(len(self.dataset), bool)
        for label in set(self.labels):
            line_indices = np.flatnonzero(self.labels == label)
            frames = [self.argument_frames[index] for index in line_indices.tolist()]
            complement_type = notation_generator.find_majority_complement_type(frames)
            has_majority_type = np.array(
                [frame.complement_type == complement_type for frame in frames]
            )
            mask[line_indices] = has_majority_type if has_majority_type.any() else True
        return mask

    def _merge_and_prune_patterns(self, senses: list[list[IntArray]]) -> list[list[IntArray]]:
        """Merge patterns with equal notation and gloss, and drop small ones with generic types."""
        patterns = [
            (sense_index, line_indices)
            for sense_index, sense in enumerate(senses)
            for line_indices in sense
        ]
        by_description: dict[tuple[str, str | None], tuple[int, IntArray]] = {}
        for sense_index, line_indices in sorted(patterns, key=lambda pattern: -len(pattern[1])):
            notation, gloss, probability = self._describe_pattern(line_indices)
            is_generic = (
                _GENERIC_TYPE.search(notation) and probability < _CONFIDENT_GLOSS_PROBABILITY
            )
            if not (
                is_generic and len(line_indices) < 2 * self._min_pattern_size and len(patterns) > 1
            ):
                first_sense_index, earlier_indices = by_description.get(
                    (notation, gloss), (sense_index, line_indices[:0])
                )
                by_description[notation, gloss] = (
                    first_sense_index,
                    np.append(earlier_indices, line_indices),
                )
        return [
            [
                indices
                for first_sense_index, indices in by_description.values()
                if first_sense_index == sense_index
            ]
            for sense_index in range(len(senses))
        ]

    def _describe_pattern(self, line_indices: IntArray) -> tuple[str, str | None, float]:
        """Return the notation of `line_indices`, a WordNet gloss, and that gloss's probability.

        The gloss is that of the most probable sense whose phrase matches the notation. It is None
        if no such sense is probable enough.
        """
        frames = [self.argument_frames[index] for index in line_indices.tolist()]
        notation = notation_generator.generate_notation(
            self.verb, frames, self.type_classifier.class_prior
        )
        words = set(re.findall(r"[a-z]+", re.sub(r"\[+[^\]]*\]+", "", notation)))
        is_idiomatic = ("{" in notation and notation.count("[[") < 2) or any(
            frame.particle in words for frame in frames
        )
        probabilities = np.nan_to_num(self._sense_probabilities[line_indices]).mean(axis=0).tolist()
        for probability, (sense_name, gloss) in sorted(
            zip(probabilities, self._wordnet_senses, strict=False), reverse=True
        ):
            phrase_words = set(sense_name.partition(".v.")[0].split("_")[1:]) - set(
                self.verb.split()
            )
            is_phrase = bool(phrase_words & words)
            min_probability = (
                _MIN_IDIOM_GLOSS_PROBABILITY
                if is_idiomatic and not is_phrase
                else _MIN_GLOSS_PROBABILITY
            )
            if probability >= min_probability and (is_phrase or not phrase_words):
                return notation, gloss, probability
        return notation, None, 0

    @property
    def _min_pattern_size(self) -> int:
        return max(_MIN_PATTERN_LINES, round(_MIN_PATTERN_PROPORTION * len(self.dataset)))

    @cached_property
    def _wordnet_senses(self) -> list[tuple[str, str]]:
        return self.starter.patterns.filter(verb=self.verb).select("pattern", "implicature").rows()

    @cached_property
    def argument_frames(self) -> list[ArgumentFrame]:
        frames = extract_argument_frames(self.dataset, self.type_classifier)
        if not self.keeps_names:
            for fillers in (
                fillers for frame in frames for fillers in (frame.slots, frame.prepositions)
            ):
                for slot, filler in fillers.items():
                    if filler and filler.word and not is_common_word(filler.word):
                        fillers[slot] = replace(filler, word=None)
        return frames

    @cached_property
    def _sense_probabilities(self) -> NDArray[np.floating]:
        """Each line's probability of each WordNet sense, or NaN if WordNet lacks the verb."""
        return Predictions.compute(self.starter.classifier, self.dataset).probabilities

    @cached_property
    def _same_sense_logits(self) -> NDArray[np.floating]:
        return clustering.compute_same_sense_logits(
            self.dataset, self.starter.classifier.feature_extractor, self._sense_probabilities
        )
