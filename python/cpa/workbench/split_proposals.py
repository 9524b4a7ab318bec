"""Proposes binary splits of a pattern's lines: by 2-means, and by syntactic cues."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa._core import CpaError
from cpa.ml.feature_matrix import FeatureMatrix
from cpa.utils.arrays import BoolArray, IntArray
from cpa.workbench.snapshot import Snapshot

_MAX_AXIS_SAMPLE_LINES = 600
_MAX_KMEANS_ITERATIONS = 10
_MAX_CANDIDATE_CUES = 25
_MAX_SYNTACTIC_PROPOSALS = 3
_MIN_LINES = 2
_FRAME_RELATION_REGEX = "^pp_|object|particle|clause|infinitive|gerund|complement"


@dataclass(frozen=True)
class Proposal:
    title: str
    halves: list[list[int]]
    """The line ids of each cluster, most typical first. The larger cluster comes first."""


def propose_splits(snapshot: Snapshot, line_indices: IntArray) -> list[Proposal]:
    """Return the 2-means split of `line_indices`, then the best distinct syntactic splits."""
    if len(line_indices) < _MIN_LINES:
        raise CpaError("A split needs two lines or more. Label or draw some first.")
    features = snapshot.extractor.extract_matrix(snapshot.dataset[line_indices])
    masks = {"By meaning": _split_by_kmeans(features)}
    cue_masks = _split_by_syntax(snapshot.texts.collocates, line_indices)
    for title in sorted(cue_masks, key=lambda title: -_score_split(features, cue_masks[title])):
        mask = cue_masks[title]
        is_new = all(0 < (mask == other).sum() < len(mask) for other in masks.values())
        if is_new and len(masks) <= _MAX_SYNTACTIC_PROPOSALS:
            masks[title] = mask
    line_ids = snapshot.texts.table["id"].to_numpy()[line_indices]
    return [
        Proposal(title, _partition_ids(features, mask, line_ids)) for title, mask in masks.items()
    ]


def _split_by_kmeans(features: FeatureMatrix) -> BoolArray:
    """Run 2-means, initialized by the projection on the leading eigenvector of a sample."""
    sample = features[:: 1 + len(features) // _MAX_AXIS_SAMPLE_LINES]
    _, eigenvectors = np.linalg.eigh(sample.compute_centred_cosines(sample))
    projections = features.dot(sample.transpose_dot(eigenvectors[:, -1:]))[:, 0]
    mask = projections > projections.mean()
    if mask.all() or not mask.any():
        mask = np.arange(len(features)) == 0
    for _ in range(_MAX_KMEANS_ITERATIONS):
        new_mask = _compute_margins(features, mask) > 0
        if (new_mask == mask).all() or new_mask.all() or not new_mask.any():
            break
        mask = new_mask
    return np.asarray(mask)


def _split_by_syntax(collocates: pl.DataFrame, line_indices: IntArray) -> dict[str, BoolArray]:
    """Map the title of each frequent cue to a mask of the `line_indices` that have it."""
    selected = collocates.filter(pl.col("line").is_in(line_indices))
    slot = pl.col("relation").str.replace("pp_(.*)", "“$1”").str.replace("_", " ")
    is_frame_cue = pl.col("relation").str.contains(_FRAME_RELATION_REGEX)
    is_lexical_cue = pl.col("relation").is_in(["subject", "object", "particle"])
    titles = [
        pl.when(is_frame_cue).then(pl.format("With or without {}", slot)),
        pl.when(is_lexical_cue).then(pl.format("By the {} “{}”", slot, "word")),
    ]
    cues = pl.concat(selected.select("line", title=title) for title in titles).drop_nulls().unique()
    groups = cues.group_by("title").agg("line", size=pl.len())
    groups = groups.filter(pl.col("size").is_between(_MIN_LINES, len(line_indices) - _MIN_LINES))
    candidates = groups.sort("size", "title", descending=True).head(_MAX_CANDIDATE_CUES)
    return {title: np.isin(line_indices, members) for title, members, _ in candidates.rows()}


def _compute_margins(features: FeatureMatrix, mask: BoolArray) -> NDArray[np.floating]:
    """Return each line's margin, which is positive if it is nearer to the centroid of `mask`."""
    projections = _project_on_centroid_difference(features, mask)
    return np.asarray(projections - (projections[mask].mean() + projections[~mask].mean()) / 2)


def _project_on_centroid_difference(
    features: FeatureMatrix, mask: BoolArray
) -> NDArray[np.floating]:
    """Return x · (a - b) for each row x, where a and b are the centroids of `mask` and `~mask`."""
    coefficients = mask / mask.sum() - ~mask / (~mask).sum()
    return features.dot(features.transpose_dot(coefficients[:, None]))[:, 0]


def _score_split(features: FeatureMatrix, mask: BoolArray) -> float:
    """Return Ward's criterion up to a constant: |a - b|² times the sizes of both clusters."""
    projections = _project_on_centroid_difference(features, mask)
    squared_distance = projections[mask].mean() - projections[~mask].mean()
    return float(squared_distance * mask.sum() * (~mask).sum())


def _partition_ids(features: FeatureMatrix, mask: BoolArray, line_ids: IntArray) -> list[list[int]]:
    order = np.argsort(-_compute_margins(features, mask), kind="stable")
    sorted_ids, sorted_mask = line_ids[order], mask[order]
    clusters = [sorted_ids[sorted_mask].tolist(), sorted_ids[~sorted_mask][::-1].tolist()]
    return sorted(clusters, key=len, reverse=True)
