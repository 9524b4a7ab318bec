"""Analogies in the format of Mikolov et al. (2013): `: category` lines, then four words a line."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa import _core
from cpa._core import CpaError
from cpa.errors import check_range
from cpa.utils.arrays import IntArray
from cpa.utils.files import open_text, require_path
from cpa.utils.progress import track_progress

_MAX_COSINES_PER_BATCH = 1 << 23
_MAX_LINE_CHARS = 10_000


def evaluate_analogies(
    vocabulary: _core.Vocabulary,
    matrix: NDArray[np.floating],
    is_tagged: bool,
    path: Path,
    limit: int,
) -> pl.DataFrame:
    """Score the analogies in `path` by 3CosAdd, among the `limit` most frequent words.

    Answers are compared without their tags. In a verb category, words are looked up as verbs.
    """
    check_range("limit", limit, 1, 1_000_000_000)
    matrix = matrix[:limit].astype(np.float32)
    matrix /= np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-20)
    words = (vocabulary.word(row).lower() for row in range(len(matrix)))
    id_by_word: dict[str, int] = {}
    untagged_ids = np.array(
        [
            id_by_word.setdefault(word.rpartition("-")[0] if is_tagged else word, len(id_by_word))
            for word in words
        ]
    )
    questions = list(_read_questions(path))
    rows = np.full((len(questions), 4), limit)
    for index, (category, question_words) in enumerate(questions):
        is_verb_category = any(
            keyword in category for keyword in ("verb-", "-verb", "tense", "participle")
        )
        tag = "VB" if is_verb_category else ""
        word_rows = (vocabulary.row(word, "" if "-" in word else tag) for word in question_words)
        rows[index] = [limit if row is None else row for row in word_rows]
    is_covered = (rows < limit).all(axis=1)
    is_correct, covered_indices = np.zeros(len(questions), bool), np.flatnonzero(is_covered)
    batch_size = max(1, _MAX_COSINES_PER_BATCH // len(matrix))
    with track_progress("Answering analogies", len(covered_indices)) as advance:
        for start in range(0, len(covered_indices), batch_size):
            batch = covered_indices[start : start + batch_size]
            query_vectors = matrix[rows[batch, :3]]
            cosines = (query_vectors[:, 1] - query_vectors[:, 0] + query_vectors[:, 2]) @ matrix.T
            is_correct[batch] = (
                _find_nearest_words(cosines, untagged_ids, untagged_ids[rows[batch, :3]])
                == untagged_ids[rows[batch, 3]]
            )
            advance(len(batch))
    table = pl.DataFrame(
        {
            "category": [category for category, _ in questions],
            "covered": is_covered,
            "correct": is_correct,
        }
    )
    table = pl.concat([table, table.with_columns(category=pl.lit("all"))])
    totals = table.group_by("category", maintain_order=True).agg(
        pl.len().alias("questions"), pl.sum("covered", "correct")
    )
    return totals.with_columns(
        accuracy=(pl.col("correct") / pl.col("covered")).fill_nan(None),
        coverage=pl.col("covered") / pl.col("questions"),
    )


def _find_nearest_words(
    cosines: NDArray[np.floating], untagged_ids: IntArray, query_ids: IntArray
) -> IntArray:
    """Return each question's nearest untagged word id outside its `query_ids`, or -1 if none.

    Overwrites the excluded entries of `cosines`.
    """
    nearest_ids = np.full(len(cosines), -1)
    for index, (excluded_ids, similarities) in enumerate(
        zip(query_ids.tolist(), cosines, strict=True)
    ):
        while (
            similarities[best_row := similarities.argmax()] > -np.inf
            and untagged_ids[best_row] in excluded_ids
        ):
            similarities[best_row] = -np.inf
        nearest_ids[index] = untagged_ids[best_row] if similarities[best_row] > -np.inf else -1
    return nearest_ids


def _read_questions(path: Path) -> Iterator[tuple[str, list[str]]]:
    category, question_count = path.stem, 0
    with open_text(require_path(path)) as file:
        for line_number, line in enumerate(iter(lambda: file.readline(_MAX_LINE_CHARS), ""), 1):
            words = line.split()
            if line.lstrip().startswith(":"):
                category = line.strip(": \t\n").lower()
            elif len(words) == 4:
                question_count += 1
                yield category, words
            elif words and not words[0].startswith("#"):
                raise CpaError(
                    f"{path}, line {line_number}, is neither `: category` nor four words. Fix it."
                )
    if not question_count:
        raise CpaError(f"{path} has no analogies. Give four words a line: man king woman queen.")
