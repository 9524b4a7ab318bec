"""Generators of synthetic concordance lines for statistical tests."""

import random

import polars as pl
from cpa import demo

_VOCABULARY = sorted({word for word in demo.TEXT.read_text().lower().split() if word.isalpha()})


def make_synthetic_lines(
    line_count, seed=1, class_weights=(1, 1), signal_rate=0.9, objects_per_pattern=4
):
    """Return `line_count` lines of "fire", with patterns sampled by `class_weights`.

    Each pattern has `objects_per_pattern` object words. With probability `signal_rate` a line's
    object comes from its own pattern, and otherwise from a uniformly sampled one.
    """
    rng = random.Random(seed)
    objects_by_pattern = [
        _VOCABULARY[pattern :: len(class_weights)][:objects_per_pattern]
        for pattern in range(len(class_weights))
    ]
    rows = []
    for pattern in rng.choices(range(len(class_weights)), class_weights, k=line_count):
        candidate_objects = (
            objects_by_pattern[pattern]
            if rng.random() < signal_rate
            else rng.choice(objects_by_pattern)
        )
        left, right = (" ".join(rng.choices(_VOCABULARY, k=7)) for _ in "lr")
        rows.append(
            ("fire", str(pattern + 1), left, "fired", f"{rng.choice(candidate_objects)} {right}")
        )
    return pl.DataFrame(rows, schema=["verb", "pattern", "left", "node", "right"], orient="row")


def make_random_label_lines(line_count, seed=1):
    """Return lines whose labels are independent of their text."""
    return make_synthetic_lines(line_count, seed, signal_rate=0)


def make_near_duplicates(lines):
    """Return `lines` with the first word of `left` removed and " ." appended to `right`."""
    return lines.with_columns(pl.col("left").str.replace(r"^\S+ ", ""), pl.col("right") + " .")


def make_truncated_duplicates(lines):
    """Return `lines` with contexts truncated to 19 characters, as in a fixed-width export."""
    return lines.with_columns(pl.col("left").str.tail(19), pl.col("right").str.head(19))


def append_duplicates(lines, duplicate_type):
    duplicates_by_type = {
        "none": lines[:0],
        "exact": lines,
        "near": make_near_duplicates(lines),
        "cut": make_truncated_duplicates(lines),
    }
    return pl.concat([lines, duplicates_by_type[duplicate_type]])


def remove_labels(lines):
    return lines.with_columns(pattern=pl.lit(None, pl.String))
