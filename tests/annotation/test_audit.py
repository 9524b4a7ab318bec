import cpa
import polars as pl
import pytest
from simulated import append_duplicates, make_synthetic_lines
from support import raises_cpa_error, run_cli_ok


@pytest.mark.parametrize("duplicate_mode", ["none", "exact", "near"])
def test_audit_finds_label_errors_despite_duplicates(duplicate_mode, vectors):
    lines = make_synthetic_lines(200, signal_rate=1, objects_per_pattern=1)
    flipped_label = pl.col("pattern").replace({"1": "2", "2": "1"})
    mislabelled = append_duplicates(lines[:5].with_columns(flipped_label), duplicate_mode)
    result = cpa.audit(pl.concat([mislabelled, lines[5:]]), vectors=vectors)
    assert sorted(result.lines["row"][: len(mislabelled)]) == list(range(1, len(mislabelled) + 1))
    assert result.slips == len(mislabelled)


def test_audit_reports_no_label_errors_for_ambiguous_verb(vectors_file):
    cpa.write_table(make_synthetic_lines(200, signal_rate=0.4), "a.csv")
    assert cpa.audit("a.csv", vectors=vectors_file).lines["likelier"].count() > 40
    stdout = run_cli_ok("audit", "a.csv", "--vectors", vectors_file).stdout
    assert stdout.startswith("None of 200 labels are probably slips.")


def test_audit_rejects_method_without_probabilities(lines):
    with raises_cpa_error("needs a method that gives probabilities"):
        cpa.audit(lines, method="prototype")


def test_audit_ranks_mislabelled_row_first(lines, vectors):
    mislabelled = lines.with_columns(lines["pattern"].clone().scatter(2, "2"))
    top_row = cpa.audit(mislabelled, vectors=vectors).lines.row(0, named=True)
    assert top_row["row"] == 3
    assert top_row["pattern"] == "2"
    assert top_row["likelier"] == "1"


def test_audit_ranks_randomly_split_pattern_pair_first(vectors):
    is_relabelled = (pl.col("pattern") == "1") & (pl.int_range(pl.len()) % 2 == 0)
    split_lines = make_synthetic_lines(150, class_weights=(2, 1, 1)).with_columns(
        pattern=pl.when(is_relabelled).then(pl.lit("4")).otherwise("pattern")
    )
    pairs = cpa.audit(split_lines, vectors=vectors).pairs
    assert pairs.select("verb", "pattern", "other").row(0) == ("fire", "1", "4")
