"""Classifies the semantic type of a word in context.

    P(type) ∝ prior(type | word) × exp(encoder embedding · the type's weights)

A noun's prior comes from the frequencies of its WordNet senses. Names and pronouns have their own.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa._core import CpaError
from cpa.data.dataset import LineDataset
from cpa.data.ontology import load_ontology
from cpa.features.encoder.node_encoder import Encoder
from cpa.storage.container import FileFormat, StateDict
from cpa.utils.arrays import BoolArray, Float32Array

TYPES_FORMAT = FileFormat("types")
_HUMAN_WORDS = frozenset(
    [
        "i",
        "me",
        "you",
        "he",
        "him",
        "she",
        "her",
        "we",
        "us",
        "who",
        "whom",
        "myself",
        "yourself",
        "himself",
        "herself",
        "ourselves",
        "yourselves",
        "someone",
        "somebody",
        "anyone",
        "anybody",
        "everyone",
        "everybody",
        "nobody",
        "people",
    ]
)
_PLURAL_PRONOUNS = frozenset(["they", "them", "themselves"])
_NAME_TYPE_PRIOR = {"Human": 0.45, "Location": 0.25, "Institution": 0.25, "Artifact": 0.05}
_NAME_PRIOR_WEIGHT = 0.7
"""The weight of `_NAME_TYPE_PRIOR` for a name. The rest goes to the word's prior as a noun."""
_PRIOR_SMOOTHING = 0.01
"""The probability that a noun has a type that none of its senses has."""
_CONTEXT_CHARS = 50
"""Characters on each side of a verb that are encoded in one pass for all its arguments."""
NOUN_TAGS = ["NN", "NNS", "NNP", "NNPS"]


@dataclass(frozen=True)
class SemanticTypeClassifier:
    noun_type_counts: pl.DataFrame
    """`noun`, `type` and `count`."""
    class_prior: NDArray[np.floating]
    """The relative frequency of each type over all nouns."""
    weights: NDArray[np.floating]
    """One column per type. The last row is the bias."""
    noun_weights: NDArray[np.floating]
    """The weights of a linear classifier of nouns against verbs. The last is the bias."""
    encoder: Encoder

    @classmethod
    def load_starter(cls) -> Self:
        state = (
            TYPES_FORMAT.load(TYPES_FORMAT.starter_path)
            if TYPES_FORMAT.starter_path.exists()
            else None
        )
        if state is None or state["names"] != load_ontology().names:
            raise CpaError("This needs the starter, built by this cpa. Run `cpa starter` once.")
        return cls(
            noun_type_counts=state["nouns"],
            class_prior=state["background"],
            weights=state["weights"],
            noun_weights=state["noun_weights"],
            encoder=Encoder.load_starter(),
        )

    def to_state_dict(self) -> StateDict:
        return {
            "names": load_ontology().names,
            "nouns": self.noun_type_counts,
            "background": self.class_prior,
            "weights": self.weights,
            "noun_weights": self.noun_weights,
        }

    def get_type_counts(self, lemmas: Sequence[str]) -> Float32Array:
        """Return the frequency of each type, with one row for each of `lemmas`."""
        requested = pl.DataFrame({"noun": pl.Series(lemmas, dtype=pl.String)}).with_row_index()
        matches = requested.join(self.noun_type_counts, on="noun")
        counts = np.zeros((len(lemmas), len(self.class_prior)), np.float32)
        counts[matches["index"].to_numpy(), matches["type"].to_numpy()] = matches[
            "count"
        ].to_numpy()
        return counts

    def compute_priors(
        self, counts: NDArray[np.floating], is_name: BoolArray
    ) -> NDArray[np.floating]:
        """Return smoothed type priors from `counts`, adjusted for the rows where `is_name`."""
        totals = counts.sum(axis=1, keepdims=True)
        priors = np.where(totals > 0, counts / np.maximum(totals, 1e-9), self.class_prior)
        priors[is_name] += _NAME_PRIOR_WEIGHT * (self._name_prior - priors[is_name])
        return np.asarray(priors + _PRIOR_SMOOTHING * (self.class_prior - priors))

    def predict_probabilities(
        self, dataset: LineDataset, priors: NDArray[np.floating]
    ) -> NDArray[np.floating]:
        """Return the type probabilities of each node in `dataset`, given its row of `priors`."""
        scores = (
            self.encoder.compute_standardized_embeddings(dataset) @ self.weights[:-1]
            + self.weights[-1]
        )
        unnormalized = priors * np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(unnormalized / unnormalized.sum(axis=1, keepdims=True))

    def predict_is_noun(self, dataset: LineDataset) -> BoolArray:
        """Return whether each node is a noun, like *hit* in *a big hit*, regardless of its tag."""
        scores = (
            self.encoder.compute_standardized_embeddings(dataset) @ self.noun_weights[:-1]
            + self.noun_weights[-1]
        )
        return np.asarray(scores > 0.5)

    def add_lemmas(self, dataset: LineDataset, arguments: pl.DataFrame) -> pl.DataFrame:
        """Add `lemma` to `arguments`. It is a compound if WordNet has one, such as `home_run`."""
        previous_tokens = dataset.occurrences.tokens_at(
            (arguments["position"] - 1).clip(0).to_list()
        )
        lemma = pl.col("word").str.replace(r"-[^-]*$", "").str.to_lowercase()
        modifiers = pl.Series(
            [form.lower() if tag in ("NN", "NNS", "JJ") else "" for form, tag in previous_tokens],
            dtype=pl.String,
        )
        compound = pl.lit(modifiers) + "_" + lemma
        is_known = compound.is_in(self.noun_type_counts["noun"].implode())
        return arguments.with_columns(lemma=pl.when(is_known).then(compound).otherwise(lemma))

    def predict_argument_types(
        self, dataset: LineDataset, arguments: pl.DataFrame
    ) -> NDArray[np.floating]:
        """Return the type probabilities of `arguments`, which are rows of `add_lemmas`."""
        if arguments.is_empty():
            return np.zeros((0, len(self.class_prior)), np.float32)
        lemmas = arguments["lemma"].to_list()
        is_name = arguments["tag"].str.starts_with("NNP").to_numpy()
        priors = self.compute_priors(self.get_type_counts(lemmas), is_name)
        for index, (form, tag) in enumerate(arguments.select("form", "tag").rows()):
            if (prior := self._get_non_noun_prior(form.lower(), tag)) is not None:
                priors[index] = prior
        return self.predict_probabilities(_build_argument_dataset(dataset, arguments), priors)

    def _get_non_noun_prior(self, form: str, tag: str) -> NDArray[np.floating] | None:
        """Return the type prior of a pronoun or a number, or None for a noun."""
        if form in _HUMAN_WORDS:
            return _encode_one_hot("Human")
        if tag == "CD":
            return _encode_one_hot(
                "Time_Period" if re.fullmatch(r"(1\d|20)\d\ds?", form) else "Numerical_Value"
            )
        if tag in NOUN_TAGS:
            return None
        non_human_prior = self.class_prior * ~load_ontology().get_subtype_mask("Human")
        return np.asarray(
            0.3 * non_human_prior + 0.7 * _encode_one_hot("Human")
            if form in _PLURAL_PRONOUNS
            else non_human_prior
        )

    @cached_property
    def _name_prior(self) -> NDArray[np.floating]:
        return np.sum(
            [probability * _encode_one_hot(name) for name, probability in _NAME_TYPE_PRIOR.items()],
            axis=0,
        )


def is_informative(form: pl.Expr, tag: pl.Expr) -> pl.Expr:
    """Return whether a word is evidence of a type. Pronouns such as *it* and *this* are not."""
    return tag.is_in([*NOUN_TAGS, "CD"]) | form.str.to_lowercase().is_in(_HUMAN_WORDS)


def _encode_one_hot(type_name: str) -> Float32Array:
    return np.asarray(np.array(load_ontology().names) == type_name, np.float32)


def _build_argument_dataset(dataset: LineDataset, arguments: pl.DataFrame) -> LineDataset:
    """Return a line for each argument. Those of one verb share a window of whole words."""
    spans = arguments.select(
        "line", "start", "end", first=pl.min("start").over("line"), last=pl.max("end").over("line")
    )
    rows = []
    for line_index, start, end, window_start, window_end in spans.rows():
        text_index, node_start, node_end = dataset.text.node_spans[dataset.ids[line_index]].tolist()
        text = dataset.text.texts[text_index]
        window_start = (
            text.rfind(" ", 0, max(0, min(window_start, node_start - _CONTEXT_CHARS))) + 1
        )
        window_end = (text + " ").find(
            " ", min(len(text), max(window_end, node_end + _CONTEXT_CHARS))
        )
        rows.append(
            ("", text[window_start:start].strip(), text[start:end], text[end:window_end].strip())
        )
    table = pl.DataFrame(rows, schema=["verb", "left", "node", "right"], orient="row")
    return LineDataset.from_table(table, dataset.tagger)
