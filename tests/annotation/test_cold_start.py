import cpa
import polars as pl
from simulated import append_duplicates, make_synthetic_lines, remove_labels
from support import ENCODER_NAME, raises_cpa_error, run_cli_ok


def test_finish_first_suggestions_cover_all_patterns(vectors):
    """The input is sorted by pattern, so its first rows all have the same one."""
    lines = make_synthetic_lines(
        300, class_weights=(6, 3, 2, 2), signal_rate=1, objects_per_pattern=1
    ).sort("pattern")
    result = cpa.finish(remove_labels(lines), vectors=vectors)
    assert result.model is None and result.table.columns == [*lines.columns, "label_next"]
    assert sorted(result.table["label_next"]) == list(range(1, 301))
    assert lines.sort(result.table["label_next"])["pattern"][:4].n_unique() == 4


def test_finish_interleaves_verbs_and_ranks_duplicates_last(lines):
    table = cpa.finish(remove_labels(append_duplicates(lines, "exact")), encoder=ENCODER_NAME).table
    assert table.sort("label_next")["verb"][:4].n_unique() == 4
    assert table["label_next"][: len(lines)].max() == len(lines)


def test_tag_command_prints_next_step_and_output_is_valid_input(lines, vectors_file):
    cpa.write_table(remove_labels(lines), "a.csv")
    stderr = run_cli_ok("tag", "a.csv", "--vectors", vectors_file, "-o", "b.csv").stderr
    assert "cpa draft" in stderr and "lowest label_next" in stderr
    first_round = pl.read_csv("b.csv").with_columns(
        pattern=pl.when(pl.col("label_next") <= 20).then(lines["pattern"])
    )
    second_round = cpa.finish(first_round, vectors=vectors_file).table
    assert second_round.columns == [
        *lines.columns,
        "predicted",
        "confidence",
        "label_next",
        "novelty",
    ]


def test_finish_rejects_labels_under_unrecognized_column_name(lines, vectors):
    partly_labelled = lines.with_columns(pl.when(pl.int_range(pl.len()) < 40).then("pattern"))
    with raises_cpa_error("It could be: Verdict"):
        cpa.finish(partly_labelled.rename({"pattern": "Verdict"}), vectors=vectors)
    lines_with_genre = lines.drop("pattern").with_columns(genre=pl.Series(["news", "fiction"] * 48))
    assert cpa.finish(lines_with_genre, vectors=vectors).table["label_next"].count() == 96
