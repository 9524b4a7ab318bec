"""The ontology of semantic types, loaded from `ontology.txt`."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from cpa.utils.arrays import BoolArray

_INDENT_WIDTH = 2


@dataclass(frozen=True)
class SemanticTypeOntology:
    names: list[str]
    """The type names, each after its parent. The first is the root."""
    parents: list[int]
    senses: dict[str, int]
    """Maps a WordNet sense, such as `gun.n.01`, to the index of its type."""

    @cached_property
    def ancestor_matrix(self) -> BoolArray:
        """Element [i, j] is true if type i is type j or one of its ancestors."""
        matrix = np.eye(len(self.names), dtype=bool)
        for child, parent in enumerate(self.parents[1:], 1):
            matrix[:, child] |= matrix[:, parent]
        return matrix

    def get_subtype_mask(self, *names: str) -> BoolArray:
        """Return whether each type is one of `names` or a descendant of one."""
        return np.asarray(
            self.ancestor_matrix[[self.names.index(name) for name in names]].any(axis=0)
        )


@cache
def load_ontology() -> SemanticTypeOntology:
    ontology = SemanticTypeOntology([], [], {})
    ancestors: list[int] = []
    for line in Path(__file__).with_name("ontology.txt").read_text(encoding="utf-8").splitlines():
        if line.strip() and not line.startswith("#"):
            name, *senses = line.split()
            del ancestors[line.index(name) // _INDENT_WIDTH :]
            ontology.parents.append(ancestors[-1] if ancestors else -1)
            ancestors.append(len(ontology.names))
            ontology.senses.update(dict.fromkeys(senses, len(ontology.names)))
            ontology.names.append(name)
    return ontology
