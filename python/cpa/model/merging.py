"""Merges `blend` models that have the same features and disjoint verbs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from cpa.classifiers.base import AnyClassifier
from cpa.classifiers.blend_parameters import BlendParameters
from cpa.classifiers.inventory import PatternInventory
from cpa.entries.entry_data import EntryData
from cpa.features.encoder.node_encoder import Encoder
from cpa.model.model import Model
from cpa.text.tagger import Tagger
from cpa.vectors.vectors import Vectors


def strip_shared_parts(model: Model) -> Model:
    """Return `model` without its vectors, tagger and encoder, which `merge_models` restores."""
    assert model.fast_classifier
    return replace(
        model,
        classifier=replace(model.classifier.with_encoder(None), vectors=None),
        fast_classifier=replace(model.fast_classifier, vectors=None),
        tagger=Tagger(),
    )


def merge_models(
    models: Sequence[Model], vectors: Vectors, tagger: Tagger, encoder: Encoder
) -> Model:
    """Return one model with the verbs of all `models`, which must be in alphabetical order."""
    inventory = PatternInventory(pl.concat(model.patterns for model in models))

    def merge_classifiers(classifiers: Sequence[AnyClassifier]) -> AnyClassifier:
        parameters = BlendParameters.concatenate(
            [classifier.parameters for classifier in classifiers]
        )
        return replace(
            classifiers[0], inventory=inventory, vectors=vectors, fitted_parameters=parameters
        )

    return Model(
        classifier=merge_classifiers([model.classifier for model in models]).with_encoder(encoder),
        fast_classifier=merge_classifiers(
            [model.fast_classifier for model in models if model.fast_classifier]
        ),
        tagger=tagger,
        entries=EntryData.concatenate([model.entries for model in models]),
        fingerprints=np.unique(np.concatenate([model.fingerprints for model in models])),
        credits=max(model.credits for model in models),
    )
