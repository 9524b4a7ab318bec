"""The tagger of a corpus, stored with it so that concordance lines get consistent tags."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cpa import _core
from cpa.storage.container import StateDict
from cpa.text import spacy_model, spacy_tagging
from cpa.text.truecasing import restore_case


@dataclass(frozen=True, eq=False)
class StudentParameters:
    """The parameters of the Rust tagger, distilled from spaCy."""

    weights: NDArray[np.int16]
    token_types: str
    """The table of token types in the training sample."""
    rules: str
    """The teacher's contractions and lemma tables."""
    agreement: float | None = None
    """The proportion of held-out words that got the teacher's tag."""

    @classmethod
    def from_state_dict(cls, state: StateDict) -> Self:
        return cls(state["weights"], state["taught"], state["rules"], state.get("agreement"))

    def to_state_dict(self) -> StateDict:
        return {
            "weights": self.weights,
            "taught": self.token_types,
            "rules": self.rules,
            "agreement": self.agreement,
        }


@dataclass(frozen=True, eq=False)
class Tagger:
    """Tags with the distilled Rust tagger if it has parameters for one, and else with spaCy."""

    spacy_model: str = spacy_model.DEFAULT_SPACY_MODEL
    student_parameters: StudentParameters | None = None

    @classmethod
    def from_state_dict(cls, state: StateDict) -> Self:
        student = state["learned"]
        return cls(state["spacy_model"], student and StudentParameters.from_state_dict(student))

    def to_state_dict(self) -> StateDict:
        return {
            "spacy_model": self.spacy_model,
            "learned": self.student_parameters and self.student_parameters.to_state_dict(),
        }

    @cached_property
    def _student(self) -> _core.Tagger:
        assert self.student_parameters
        return _core.Tagger(
            self.student_parameters.weights,
            self.student_parameters.token_types,
            self.student_parameters.rules,
        )

    def is_equivalent(self, other: Tagger) -> bool:
        """Return whether `other` gives the same tags. A distilled tagger does not run spaCy."""
        if self.student_parameters or other.student_parameters:
            return self.student_parameters is other.student_parameters
        return self.spacy_model == other.spacy_model

    def tag(self, texts: Sequence[str]) -> _core.Tokens:
        """Tokenize and tag `texts`. Each text becomes one paragraph."""
        if self.student_parameters:
            return self._student.tag(texts)
        batches = [texts[batch_slice] for batch_slice in spacy_tagging.iter_batch_slices(texts)]
        rows = spacy_tagging.map_in_parallel(
            "Tagging", spacy_tagging.tag_to_rows, self.spacy_model, batches
        )
        return _core.Tokens.from_tagged("".join(rows))

    def tag_by_offset(self, texts: Sequence[str]) -> list[dict[int, str]]:
        """For each of `texts`, map each token's start offset to its Penn tag."""
        tags_by_text: list[dict[int, str]] = [{}]
        texts = restore_case(texts)
        for start, _, tag in self.tag(texts).spans(texts) if texts else []:
            if tag:
                tags_by_text[-1][start] = tag
            else:
                tags_by_text.append({})
        return tags_by_text[: len(texts)]
