"""Selection of the training, test and excluded lines of an evaluation."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa._core import CpaError
from cpa.data import labels
from cpa.data.dataset import LineDataset
from cpa.data.duplicates import Deduplication, compute_fingerprints
from cpa.evaluation import splits
from cpa.utils.arrays import BoolArray, IntArray

NO_PATTERN_REASON = "x or u"
_TRAIN_OVERLAP_REASON = "test lines that are training lines"


class Split(NamedTuple):
    train_indices: IntArray
    test_indices: IntArray


class SplitPlan:
    def __init__(self, lines: LineDataset) -> None:
        self.dataset = lines
        """The lines not excluded so far. Each `Split` holds indices into them."""
        self.name = ""
        self.splits: tuple[Split, ...] = ()
        self.excluded_counts: dict[str, int] = {}
        """The number of excluded lines for each reason."""

    def select_labelled_lines(self, normal_only: bool) -> None:
        """Exclude unlabelled, x, u and bulk-labelled lines, and exploitations if `normal_only`."""
        for reason, condition in {
            "unlabelled": pl.col("pattern").is_null(),
            NO_PATTERN_REASON: pl.col("pattern").is_in(labels.NON_PATTERN_LABELS),
            "exploitations": pl.col("is_exploitation") & normal_only,
            "labelled in bulk": pl.col("is_bulk"),
        }.items():
            self._select_lines(self.dataset.find_indices(~condition), reason)

    def use_predefined_split(self) -> None:
        """Test on the lines with `is_test`, except near-duplicates of training lines."""
        is_test = self._get_test_mask()
        is_seen = is_test & np.isin(
            self.dataset.duplicate_group_ids, self.dataset.duplicate_group_ids[~is_test]
        )
        if is_seen.sum() == is_test.sum():
            raise CpaError(
                f"All {is_test.sum():,} test lines are training lines, or copies of them, so they "
                "can't measure anything. Test other lines, or drop --test to split these."
            )
        self._select_lines(np.flatnonzero(~is_seen), _TRAIN_OVERLAP_REASON)
        self._set_splits("Given test lines", [is_test[~is_seen]])

    def use_unseen_lines(self, training_fingerprints: NDArray[np.integer]) -> None:
        """Test on the lines not in `training_fingerprints`, or on all lines if none remain."""
        self._get_test_mask()
        is_seen = np.isin(compute_fingerprints(self.dataset), training_fingerprints).any(axis=1)
        name = "Given test lines"
        if is_seen.all():
            name = "The model's own training lines, which say nothing of its accuracy on others"
        else:
            self._select_lines(np.flatnonzero(~is_seen), _TRAIN_OVERLAP_REASON)
        self._set_splits(name, [np.ones(len(self.dataset), bool)])

    def split_at_random(
        self, min_lines: int, fold_count: int | None, repeat_count: int, seed: int
    ) -> None:
        """Exclude duplicates and rare patterns, then make stratified 80/20 or k-fold splits."""
        self._select_lines(Deduplication.from_dataset(self.dataset).unique_indices, "copies")
        is_frequent = splits.make_frequent_pattern_mask(self.dataset, min_lines)
        self._select_lines(np.flatnonzero(is_frequent), "rare patterns and one-pattern verbs")
        seeds = range(seed, seed + repeat_count)
        if fold_count:
            name = f"{fold_count}-fold cross-validation"
            assignments = [
                splits.assign_folds(self.dataset, fold_count, split_seed) for split_seed in seeds
            ]
            test_masks = [
                fold_ids == fold for fold_ids in assignments for fold in range(fold_count)
            ]
        else:
            name = "80/20 split of each pattern"
            test_masks = [splits.make_test_mask(self.dataset, split_seed) for split_seed in seeds]
        if not all(mask.any() and not mask.all() for mask in test_masks):
            raise CpaError(
                f"Too few labelled lines: no verb has two patterns of {min_lines} different lines "
                "or more to fit and to test. Label more, or lower --min-lines or --folds."
            )
        self._set_splits(name + (f", {repeat_count} times" if repeat_count > 1 else ""), test_masks)

    def compute_split_fractions(self) -> pl.DataFrame:
        """Return each line's `verb`, `pattern`, and fraction of splits in `train` and `test`."""
        train, test = (
            np.bincount(np.concatenate(index_arrays), minlength=len(self.dataset))
            / len(self.splits)
            for index_arrays in zip(*self.splits, strict=True)
        )
        return self.dataset.table.select("verb", self.dataset.patterns, train=train, test=test)

    def _get_test_mask(self) -> BoolArray:
        is_test = self.dataset.table["is_test"].to_numpy()
        if not is_test.any():
            raise CpaError("No test line has a pattern. Lines labelled x or u are left out.")
        return is_test

    def _select_lines(self, line_indices: IntArray, exclusion_reason: str) -> None:
        self.excluded_counts[exclusion_reason] = len(self.dataset) - len(line_indices)
        self.dataset = self.dataset[line_indices]

    def _set_splits(self, name: str, test_masks: list[BoolArray]) -> None:
        self.name = name
        self.splits = tuple(
            Split(np.flatnonzero(~is_test), np.flatnonzero(is_test)) for is_test in test_masks
        )
