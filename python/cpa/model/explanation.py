"""Explains predictions by runner-up patterns, occlusion attribution and nearest examples."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa.data.dataset import LineDataset
from cpa.model.predictions import Predictions
from cpa.utils.arrays import IntArray
from cpa.utils.progress import track_progress

EXPLANATION_COLUMNS = ["runners_up", "deciding_words", "nearest_lines"]
_WINDOW_SIZE = 10
_TOP_K = 3
_NEIGHBOUR_COUNT = 2
_MAX_SNIPPET_CHARS = 45
_MIN_RELATIVE_ATTRIBUTION = 0.15
"""The minimum attribution of a listed word, as a fraction of the largest in its line."""


def explain_predictions(predictions: Predictions, examples: LineDataset) -> pl.DataFrame:
    """Return `EXPLANATION_COLUMNS` for each line. Nearest lines are taken from `examples`."""
    cells = np.full((len(predictions.dataset), len(EXPLANATION_COLUMNS)), "", object)
    predicted_indices = np.flatnonzero(predictions.label_indices >= 0)
    predicted_indices = predicted_indices[
        np.argsort(predictions.verb_ids[predicted_indices], kind="stable")
    ]
    example_index = _ExampleIndex(predictions, examples)
    with track_progress("Explaining", len(predicted_indices)) as advance:
        for batch_slice, _ in predictions.dataset[predicted_indices].iter_batches():
            line_indices = predicted_indices[batch_slice]
            batch = predictions[line_indices]
            cells[line_indices, 0] = _format_runners_up(batch)
            cells[line_indices, 1] = _compute_occlusion_attribution(batch)
            cells[line_indices, 2] = example_index.find_nearest(batch)
            advance(len(line_indices))
    table = pl.DataFrame(
        cells.T.tolist(), schema=dict.fromkeys(EXPLANATION_COLUMNS, pl.String), orient="col"
    )
    return table.select(pl.all().replace("", None))


def _rank_labels(predictions: Predictions) -> IntArray:
    """Return each line's label indices: the predicted label, then by descending score."""
    scores = predictions.scores.copy()
    scores[np.arange(len(scores)), predictions.label_indices] = np.inf
    return np.argsort(-scores, axis=1, kind="stable")


def _format_runners_up(predictions: Predictions) -> list[str]:
    inventory = predictions.classifier.inventory
    patterns = inventory.table["pattern"].to_list()
    display_values = np.where(
        np.isnan(predictions.probabilities), predictions.scores, predictions.probabilities
    )
    texts = []
    rows = zip(
        predictions.verb_ids,
        _rank_labels(predictions),
        predictions.scores,
        display_values,
        strict=True,
    )
    for verb_id, label_indices, scores, values in rows:
        offset = inventory.label_offsets[verb_id]
        runners_up = [index for index in label_indices[1:_TOP_K] if np.isfinite(scores[index])]
        texts.append(
            ", ".join(f"{patterns[offset + index]} ({values[index]:.2f})" for index in runners_up)
        )
    return texts


def _compute_occlusion_attribution(predictions: Predictions) -> list[str]:
    """List the words whose masking most reduces the predicted label's margin over the mean."""
    dataset = predictions.dataset
    ambiguous_indices = np.flatnonzero(
        predictions.classifier.inventory.class_counts[predictions.verb_ids] > 1
    )
    candidates = dataset.occurrences.telling_words(
        dataset[ambiguous_indices].selection, _WINDOW_SIZE
    )
    if not candidates:
        return [""] * len(dataset)
    candidate_indices, positions, forms = zip(*candidates, strict=True)
    line_indices = ambiguous_indices[list(candidate_indices)]
    predicted_labels = predictions.label_indices[line_indices]

    def compute_margin(scores: NDArray[np.floating]) -> NDArray[np.floating]:
        """Masking *up* leaves the senses of *give up* unscored, so they get `min_score`."""
        is_scored = np.isfinite(scores)
        min_score = scores.min(axis=1, where=is_scored, initial=0)
        mean_score = scores.sum(axis=1, where=is_scored) / np.maximum(is_scored.sum(axis=1), 1)
        predicted_scores = scores[np.arange(len(scores)), predicted_labels]
        floored_scores = np.maximum(predicted_scores, min_score)
        return np.asarray(floored_scores - mean_score)

    masked_scores = predictions.classifier.compute_scores(
        dataset[line_indices].with_masked_tokens(np.array(positions))
    )
    attributions = compute_margin(predictions.scores[line_indices]) - compute_margin(masked_scores)
    max_attributions = np.zeros(len(dataset))
    np.maximum.at(max_attributions, line_indices, attributions)
    is_listed = attributions > np.maximum(
        _MIN_RELATIVE_ATTRIBUTION * max_attributions[line_indices], 1e-4
    )
    words: list[dict[str, None]] = [{} for _ in range(len(dataset))]
    for index in np.argsort(-attributions, kind="stable"):
        if is_listed[index]:
            words[line_indices[index]][forms[index]] = None
    return [", ".join(list(line_words)[:_TOP_K]) for line_words in words]


class _ExampleIndex:
    def __init__(self, predictions: Predictions, dataset: LineDataset) -> None:
        self._extractor = predictions.classifier.feature_extractor
        self._dataset = dataset
        self._indices_by_verb = dict(dataset.group_by_verb())
        self._label_indices = predictions.classifier.inventory.encode_labels(
            dataset, dataset.patterns
        )
        rows = dataset.table.select(dataset.patterns, "left", "node", "right").iter_rows()
        self._snippets = [_format_snippet(*row) for row in rows]
        self._extractor.precompute_embeddings(dataset)

    def find_nearest(self, predictions: Predictions) -> list[str]:
        """Return snippets of each line's nearest examples that have its predicted pattern."""
        texts = [""] * len(predictions.dataset)
        for verb, line_indices in predictions.dataset.group_by_verb():
            if (candidates := self._indices_by_verb.get(verb)) is None:
                continue
            similarities = self._extractor.compute_similarities(
                predictions.dataset[line_indices], self._dataset[candidates]
            )
            has_same_label = (
                self._label_indices[candidates] == predictions.label_indices[line_indices, None]
            )
            ranking = np.argsort(
                np.where(has_same_label, -similarities, np.inf), axis=1, kind="stable"
            )
            for line_index, neighbours, is_same_label in zip(
                line_indices, ranking[:, :_NEIGHBOUR_COUNT], has_same_label, strict=True
            ):
                example_indices = candidates[neighbours[is_same_label[neighbours]]]
                texts[line_index] = " ‖ ".join(self._snippets[index] for index in example_indices)
        return texts


def _format_snippet(pattern: str, left: str, node: str, right: str) -> str:
    if len(left) > _MAX_SNIPPET_CHARS:
        left = left[-_MAX_SNIPPET_CHARS:].partition(" ")[2]
    if len(right) > _MAX_SNIPPET_CHARS:
        right = right[:_MAX_SNIPPET_CHARS].rpartition(" ")[0]
    return f"[{pattern}] {left} {node} {right}"
