"""Trains the semantic type classifier on WordNet's hypernyms and SemCor's nouns."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa.data.dataset import LineDataset
from cpa.data.ontology import load_ontology
from cpa.features.encoder.node_encoder import Encoder
from cpa.features.semantic_types import SemanticTypeClassifier
from cpa.utils.arrays import Float32Array, Float64Array

_ENTITY_TYPES = {"person": "Human", "location": "Location", "group": "Institution"}
"""Maps SemCor's named entity classes to semantic types."""
_HYPERNYM_POINTERS = ("@", "@i")
_L2_PENALTY = 300.0
_MAX_ITERATIONS = 30


def read_senses(wordnet_directory: Path) -> pl.DataFrame:
    """Return each noun sense's `key`, `noun`, `rank`, `type` and `count` in tagged texts."""
    rows = [
        (key, key.partition("%")[0], synset, int(rank), int(count))
        for line in (wordnet_directory / "index.sense").read_text(encoding="utf-8").splitlines()
        if "%1:" in line
        for key, synset, rank, count in [line.split()]
    ]
    hypernyms = {}
    for line in (wordnet_directory / "data.noun").read_text(encoding="utf-8").splitlines():
        fields = line.partition(" | ")[0].split(" ")
        hypernyms[fields[0]] = [
            fields[index + 1] for index, field in enumerate(fields) if field in _HYPERNYM_POINTERS
        ]
    synset_types = (
        (synset, load_ontology().senses.get(f"{noun}.n.{rank:02}"))
        for _, noun, synset, rank, _ in rows
    )
    type_by_synset = {synset: type_id for synset, type_id in synset_types if type_id is not None}
    depths = load_ontology().ancestor_matrix.sum(axis=0).tolist()

    @cache
    def find_nearest_type(synset: str) -> tuple[int, int]:
        """Return the distance to the nearest type, and its id. Ties go to the deeper type."""
        if synset in type_by_synset:
            return 0, type_by_synset[synset]
        hypernym_types = map(find_nearest_type, hypernyms[synset])
        distance, type_id = min(
            hypernym_types, key=lambda pair: (pair[0], -depths[pair[1]]), default=(0, 0)
        )
        return distance + 1, type_id

    typed_rows = [
        (key, noun, rank, find_nearest_type(synset)[1], count)
        for key, noun, synset, rank, count in rows
    ]
    return pl.DataFrame(typed_rows, schema=["key", "noun", "rank", "type", "count"], orient="row")


def assign_semantic_types(semcor_lines: pl.DataFrame, sense_table: pl.DataFrame) -> pl.DataFrame:
    """Return the nouns and names of `semcor_lines`, with their `noun`, `type` and `is_name`."""
    entity_type_ids = {
        entity_class: load_ontology().names.index(name)
        for entity_class, name in _ENTITY_TYPES.items()
    }
    is_name = pl.col("key").is_in(_ENTITY_TYPES)
    joined = semcor_lines.join(
        sense_table.select("key", "noun", "type"), on="key", how="left", maintain_order="left"
    )
    return joined.select(
        "left",
        "node",
        "right",
        is_name=is_name,
        noun=pl.coalesce("noun", pl.col("node").str.to_lowercase()),
        type=pl.coalesce("type", pl.col("key").replace_strict(entity_type_ids, default=None)),
    ).drop_nulls("type")


def fit_type_classifier(
    noun_dataset: LineDataset,
    verb_dataset: LineDataset,
    sense_table: pl.DataFrame,
    encoder: Encoder,
) -> SemanticTypeClassifier:
    """Fit a multinomial logistic regression, with leave-one-out log priors as offsets."""
    from scipy.optimize import minimize

    # Smooth each sense's count with a pseudo-count of 1 / rank.
    noun_type_counts = sense_table.group_by("noun", "type").agg(
        count=(pl.col("count") + 1 / pl.col("rank")).sum()
    )
    labels = noun_dataset.table["type"].to_numpy()
    label_cells = np.arange(len(labels)), labels
    type_counts = np.bincount(labels, minlength=len(load_ontology().names)) + 1
    class_prior = (type_counts / type_counts.sum()).astype(np.float32)
    classifier = SemanticTypeClassifier(
        noun_type_counts.sort("noun", "type"), class_prior, np.zeros(0), np.zeros(0), encoder
    )

    is_name = noun_dataset.table["is_name"].to_numpy()
    counts = classifier.get_type_counts(noun_dataset.table["noun"].to_list())
    counts[label_cells] -= (counts[label_cells] > 1) & ~is_name
    log_priors = np.log(classifier.compute_priors(counts, is_name), dtype=np.float32)
    features = _append_bias_column(encoder.compute_standardized_embeddings(noun_dataset))
    shape = features.shape[1], len(class_prior)

    def compute_loss_and_gradient(flat_weights: Float64Array) -> tuple[float, Float64Array]:
        scores = features @ flat_weights.reshape(shape).astype(np.float32) + log_priors
        scores -= scores.max(axis=1, keepdims=True)
        residuals = np.exp(scores)
        normalizers = residuals.sum(axis=1)
        residuals /= normalizers[:, None]
        residuals[label_cells] -= 1
        loss = (np.log(normalizers) - scores[label_cells]).sum(
            dtype=float
        ) + _L2_PENALTY * flat_weights @ flat_weights / 2
        return loss, (features.T @ residuals).ravel() + _L2_PENALTY * flat_weights

    initial_weights = np.zeros(shape).ravel()
    result = minimize(
        compute_loss_and_gradient,
        initial_weights,
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": _MAX_ITERATIONS},
    )
    weights = result.x.reshape(shape).astype(np.float32)
    return replace(
        classifier,
        weights=weights,
        noun_weights=_fit_noun_detector(features, verb_dataset, encoder),
    )


def _fit_noun_detector(
    noun_features: NDArray[np.floating], verb_dataset: LineDataset, encoder: Encoder
) -> Float32Array:
    """Return the weights of a ridge regression with target 1 for nouns and 0 for verbs."""
    verb_features = _append_bias_column(encoder.compute_standardized_embeddings(verb_dataset))
    gram_matrix = (
        noun_features.T @ noun_features
        + verb_features.T @ verb_features
        + _L2_PENALTY * np.eye(noun_features.shape[1])
    )
    return np.asarray(np.linalg.solve(gram_matrix, noun_features.sum(axis=0)), np.float32)


def _append_bias_column(features: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.pad(features, [(0, 0), (0, 1)], constant_values=1)
