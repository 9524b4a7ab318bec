from dataclasses import dataclass, field

import numpy as np
import polars as pl
from cpa import read_concordance
from cpa.data.duplicates import Deduplication
from support import make_lines_table


def make_dataset(corpus, *rows):
    return read_concordance(make_lines_table(*rows)).locate_nodes(corpus.tagger)[0]


@dataclass(frozen=True)
class RightContextFeature:
    requested_ids: list = field(default_factory=list, compare=False)

    def compute(self, lines):
        self.requested_ids.extend(lines.ids)
        return [right.strip() for _, _, right in lines.get_contexts()]


def test_slice_keeps_row_ids_and_cached_features(corpus):
    dataset = make_dataset(corpus, *((label, f"She *fired* {label}") for label in "abcd"))
    subset = dataset[1:][np.array([2, 0])]
    right_context = RightContextFeature()
    assert subset.ids.tolist() == [3, 1]
    assert subset.get_or_compute_feature(right_context) == subset.patterns.to_list() == ["d", "b"]
    assert dataset.filter(pl.col("pattern") > "a").get_or_compute_feature(right_context) == [
        "b",
        "c",
        "d",
    ]
    assert right_context.requested_ids == [1, 3, 2]


def test_arguments_have_offsets_and_can_be_masked(corpus):
    dataset = make_dataset(corpus, ("1", "*Fired*"), ("1", "The café *fired* the manager."))[1:]
    (argument,) = dataset.extract_arguments().filter(relation="object").to_dicts()
    assert "".join(dataset.get_contexts()[0])[argument["start"] : argument["end"]] == "manager"
    assert dataset.with_masked_tokens(np.array([argument["position"]])).get_or_compute_feature(
        RightContextFeature()
    ) == ["the ."]


def test_duplicates_with_different_labels_split_unit_weight(corpus):
    texts = ["She *fired* the old gun", "He *fired* him", "she *fired* the old gun ."]
    dataset = make_dataset(
        corpus, ("1", texts[0]), ("2", texts[1]), ("2", texts[2]), ("1", texts[2])
    )
    deduplicated = Deduplication.from_dataset(dataset)
    assert deduplicated.unique_indices.tolist() == [0, 1, 2]
    assert deduplicated.inverse_indices.tolist() == [0, 1, 2, 0]
    assert deduplicated.weights.tolist() == [2 / 3, 1, 1 / 3]
