"""The feature group `dependencies`: Table 2 of El Maarouf et al. (2014), from spaCy's parser."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cpa.data.dataset import LineDataset
from cpa.text import spacy_model, spacy_tagging
from cpa.text.sentences import trim_to_sentence

if TYPE_CHECKING:
    from spacy.tokens import Token

type Context = tuple[str, str, str]
_MAX_CONTEXT_CHARS = 400
_PREPOSITION_RELATIONS, _OBJECT_RELATIONS = ("prep", "agent", "dative"), ("pobj", "pcomp")


@dataclass(frozen=True)
class DependencyFeatures:
    def compute(self, dataset: LineDataset) -> list[set[str]]:
        contexts = [_trim_context(*context) for context in dataset.get_contexts(_MAX_CONTEXT_CHARS)]
        # Parsing takes three times as long as tagging, so batches are a third of the size.
        batch_slices = spacy_tagging.iter_batch_slices(
            ["".join(context) * 3 for context in contexts]
        )
        batches = [contexts[batch_slice] for batch_slice in batch_slices]
        results = spacy_tagging.map_in_parallel(
            "Parsing", _parse_batch, dataset.tagger.spacy_model, batches
        )
        return [features for result in results for features in result]


def _trim_context(left: str, node: str, right: str) -> Context:
    left, right = trim_to_sentence(left, node, right)
    return left.lstrip(), node, right.rstrip()


def _parse_batch(model_name: str, contexts: list[Context]) -> list[set[str]]:
    docs = spacy_model.load_pipeline(model_name, parse=True).pipe(map("".join, contexts))
    features = []
    for doc, (left, node, _) in zip(docs, contexts, strict=True):
        span = doc.char_span(len(left), len(left) + len(node), alignment_mode="expand")
        features.append(set(_iter_node_features(span.root)) if span else set())
    return features


def _iter_node_features(node: Token) -> Iterator[str]:
    node_relation, governor = node.dep_, node.head
    if node_relation in _OBJECT_RELATIONS and governor.dep_ in _PREPOSITION_RELATIONS:
        node_relation, governor = f"prep_{governor.lower_}", governor.head
    yield from _iter_token_features("K", node_relation, node)
    if governor != node:
        yield from _iter_token_features("G", governor.dep_, governor)
    for relation, dependent in _iter_dependents(node):
        yield from _iter_token_features("D", relation, dependent)
        for nested_relation, nested_dependent in _iter_dependents(dependent):
            yield from _iter_token_features("DD", nested_relation, nested_dependent)


def _iter_dependents(head: Token) -> Iterator[tuple[str, Token]]:
    """Yield (relation, dependent), collapsing prepositions: *in Blockley* gives `prep_in`."""
    for child in head.children:
        objects = [token for token in child.children if token.dep_ in _OBJECT_RELATIONS]
        if objects and child.dep_ in _PREPOSITION_RELATIONS:
            yield f"prep_{child.lower_}", objects[0]
        elif child.dep_ != "punct":
            yield child.dep_, child


def _iter_token_features(position: str, relation: str, token: Token) -> Iterator[str]:
    yield f"{position}R {relation}"
    relation_label = relation if position.startswith("D") else ""
    yield f"{position}L {relation_label} {token.lemma_.lower()}"
    if relation_label:
        # With its relation, a lemma is seldom seen with enough verbs to pass the paper's filter.
        yield f"{position}W {token.lemma_.lower()}"
    yield f"{position}P {relation_label} {token.tag_}"
    yield f"{position}NE {relation_label} {token.ent_type_ or 'O'}"
