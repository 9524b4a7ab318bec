import json
import threading

import cpa
import polars as pl
import pytest
from cpa import demo
from cpa.features.encoder import cache
from cpa.features.encoder.transformer import Transformer
from cpa.workbench.background import BackgroundWorker
from simulated import make_random_label_lines, make_synthetic_lines, remove_labels
from support import HELD_OUT_PATH, raises_cpa_error
from workbench_fixtures import open_workbench


def keep_first_labels(lines, label_count):
    return pl.concat([lines[:label_count], remove_labels(lines[label_count:])])


def test_suggestions_match_finish(vectors):
    lines = keep_first_labels(
        make_synthetic_lines(200, class_weights=(3, 2, 1), signal_rate=0.7), 60
    )
    finish_result = cpa.finish(lines, vectors=vectors)
    with open_workbench(lines, vectors=vectors) as tab:
        suggestions = tab.get_suggestions()
    actual, expected = suggestions.table[60:], finish_result.table[60:]
    assert actual["predicted"].equals(expected["predicted"])
    for column_name in ("confidence", "novelty"):
        assert actual[column_name].to_list() == pytest.approx(
            expected[column_name].to_list(), abs=2e-4
        )
    assert (
        actual["label_next"].arg_sort().head(30).equals(expected["label_next"].arg_sort().head(30))
    )
    assert suggestions.estimate.accuracy == pytest.approx(finish_result.accuracy)


def test_suggestions_update_after_labelling(vectors):
    lines = make_synthetic_lines(100, signal_rate=1, objects_per_pattern=1)
    with open_workbench(remove_labels(lines), vectors=vectors) as tab:
        assert tab.get_suggestions().table["predicted"].count() == 0
        assert sorted(tab.get_suggestions().table["label_next"]) == list(range(1, 101))
        for name in "12":
            tab.execute_command("create", name=name, lines=[])
        tab.label_lines(tab.get_line_ids()[:20], lines["pattern"][:20])
        assert (tab.get_suggestions().assigned_patterns == lines["pattern"]).mean() > 0.9
        assert tab.get_lines()["pattern"].count() == 20


def test_bulk_accept_does_not_inflate_accuracy_estimate(vectors):
    lines = keep_first_labels(make_random_label_lines(300), 40)
    with open_workbench(lines, vectors=vectors) as tab:
        before = tab.get_suggestions()
        rows = before.table.with_columns(id=pl.Series(tab.get_line_ids())).drop_nulls("label_next")
        least_confident = rows.sort("confidence").head(200)
        tab.execute_command(
            "accept",
            lines=least_confident["id"].to_list(),
            patterns=least_confident["predicted"].to_list(),
        )
        assert tab.get_suggestions().estimate.accuracy == pytest.approx(
            before.estimate.accuracy, abs=0.01
        )
        lines_as_verified = lines.with_columns(tab.get_lines()["pattern"])
    assert cpa.finish(lines_as_verified, vectors=vectors).accuracy > before.estimate.accuracy + 0.1


def test_suggestions_flag_single_and_bulk_label_errors(vectors):
    lines = make_synthetic_lines(200, signal_rate=1, objects_per_pattern=2)
    with open_workbench(lines, vectors=vectors) as tab:
        first_id, *other_ids = tab.get_line_ids(pattern="1")[:3]
        tab.execute_command("label", lines=[first_id], pattern="2")
        tab.execute_command("label", lines=other_ids, pattern="2")
        flagged_rows = (
            tab.get_suggestions().table.with_row_index("id", 1).filter(pl.col("suspicion") > 0.5)
        )
    assert flagged_rows.select("id", "predicted").rows() == [
        (line_id, "1") for line_id in [first_id, *other_ids]
    ]


def test_draw_samples_lines_from_corpus(corpus, vectors):
    with open_workbench(corpus=corpus, vectors=vectors) as tab:
        tab.verb = "Fired"
        tab.verb = tab.execute_command("draw")["verb"]
        expected_lines = cpa.find_lines("fire", corpus, sample=250)
        assert tab.get_lines()["right"].to_list() == expected_lines["right"].to_list()
        shortest_index = expected_lines["left"].str.len_chars().arg_min()
        contexts = [tab.execute_query("context", line=line_id) for line_id in tab.get_line_ids()]
        assert expected_lines["right"][shortest_index] in contexts[shortest_index]["right"]
        assert (
            sum(len(context["left"]) for context in contexts)
            > 1.5 * expected_lines["left"].str.len_chars().sum()
        )
        tab.execute_command("undo")
        assert tab.get_line_ids() == []
        tab.verb = "frie"
        with raises_cpa_error("Try: fire"):
            tab.execute_command("draw")


def test_retrieved_lines_are_excluded_from_pattern_proportions(corpus, vectors, lines):
    labelled_lines = lines.filter(verb="fire").group_by("pattern", maintain_order=True).head(2)
    with open_workbench(labelled_lines, corpus=corpus, vectors=vectors) as tab:
        (query_id, _) = tab.get_line_ids(pattern="2")
        retrieved_ids = tab.execute_command("draw", like=query_id)["lines"]
        assert len(retrieved_ids) >= 5
        ranking = tab.execute_query("likeness", line=query_id)
        assert ranking[0] == query_id and sorted(ranking) == tab.get_line_ids()
        tab.execute_command("label", lines=retrieved_ids, pattern="2")
        assert tab.workbench.render_entry("fire", ".md").count("**33%**") == 3
        tab.execute_command("draw")
        assert tab.project.select_lines("fire", "sought")["sought"].count() < len(retrieved_ids)


def test_workbench_drafts_patterns_for_unlabelled_verb_without_labelling_lines(starter, lines):
    with open_workbench(remove_labels(lines.filter(verb="fire"))) as tab:
        suggestions = tab.get_suggestions()
        pattern_names = tab.get_pattern_names()
        assert (
            pattern_names == [str(index + 1) for index in range(len(pattern_names))]
            and len(pattern_names) > 1
        )
        assert tab.get_lines()["pattern"].count() == 0
        assert suggestions.table["predicted"].count() == 32
        assert (
            suggestions.estimate.accuracy is None and suggestions.table["confidence"].count() == 0
        )
        assert "draft" in tab.workbench.render_entry("fire", ".md")

        tab.execute_command(
            "describe", pattern="1", name="1", notation="mine", implicature="mine too"
        )
        tab.execute_command(
            "accept", lines=tab.get_line_ids(), patterns=suggestions.table["predicted"].to_list()
        )
        tab.execute_command("draft")
        tab.get_suggestions()
        assert tab.project.select_patterns("fire").select("notation", "implicature").row(0) == (
            "mine",
            "mine too",
        )
        entry = cpa.Model.fit("work.project").entry("fire")
        assert entry["drafted"][0].is_empty() and "notation" in entry["drafted"][1]
        assert " fire " in entry["notation"][1]

        description = tab.execute_query("description", lines=tab.get_line_ids(pattern="2"))
        assert description["notation"].startswith("[[") and description["types"]["subject"]
        assert tab.execute_query("description", lines=[1])["notation"]
        assert cpa.draft("work.project").entry("fire")["notation"][0] == "mine"
        while tab.get_pattern_names():
            tab.execute_command("undo")
    with open_workbench() as tab:
        assert tab.get_suggestions().table["predicted"].count() == 0


def test_poll_updates_does_not_block_on_encoder(starter, monkeypatch):
    release_event = threading.Event()
    monkeypatch.setattr(BackgroundWorker, "_encode", lambda *_: release_event.wait() and 1 / 0)
    with open_workbench(keep_first_labels(make_synthetic_lines(500), 30)) as tab:
        updates = tab.workbench.poll_updates("fire", {})
        assert len(updates["texts"]["id"]) == 500 and updates["status"]["encoded"] == 0
        while "advice" not in updates:
            updates |= tab.workbench.poll_updates(
                "fire", {name: section["stamp"] for name, section in updates.items()}
            )
        assert updates["advice"]["accuracy"] > 0.5
        release_event.set()
        assert tab.get_suggestions().table["predicted"].count() > 400
        assert (
            "could not use the encoder"
            in tab.workbench.poll_updates("fire", {})["status"]["faults"][0]
        )


def test_exported_model_matches_suggestions_and_entry(vectors, lines):
    all_lines = pl.concat(
        [lines, remove_labels(cpa.read_concordance(HELD_OUT_PATH).table)], how="diagonal"
    )
    with open_workbench(all_lines, patterns=demo.PATTERNS, vectors=vectors) as tab:
        model = cpa.Model.load(tab.export_file("model", ".cpa", None))
        table = cpa.read_concordance(tab.export_file("lines", ".tsv", None)).table[96:]
        assert model.predict(table)["predicted"].equals(table["predicted"])
        cpa.write_entries(model, "shown.md", verb="fire")
        assert (
            tab.export_file("entry", ".md").read_text()
            == tab.export_file("entry", ".md").with_name("shown.md").read_text()
        )

        tab.execute_command("move", pattern="3", place=0)
        (entry,) = json.loads(tab.export_file("entry", ".json").read_text())["entries"]
        assert [sense["labels"][0] for sense in entry["senses"]] == [
            f"pattern {label}" for label in "312"
        ]
        assert all(sense["labels"][-1] == "drafted-lines" for sense in entry["senses"])
        assert len(pl.read_csv(tab.export_file("patterns", ".csv", None))) == 10


def test_fillers_query_returns_observed_slot_fillers(vectors):
    with open_workbench(demo.LINES, vectors=vectors) as tab:
        subject_slot, dismiss_object_slot, *_ = tab.execute_query(
            "fillers", lines=tab.get_line_ids(pattern="2")
        )
        shoot_object_slot = tab.execute_query("fillers", lines=tab.get_line_ids(pattern="1"))[1]
    assert (subject_slot["relation"], dismiss_object_slot["relation"]) == ("subject", "object")
    assert "gun" in dict(shoot_object_slot["words"]) and "gun" not in dict(
        dismiss_object_slot["words"]
    )


def test_export_of_one_verb_does_not_encode_in_request(starter, lines, monkeypatch):
    encoding_threads, compute_states = set(), Transformer._compute_hidden_states

    def record_thread(self, batch):
        encoding_threads.add(threading.current_thread())
        return compute_states(self, batch)

    monkeypatch.setattr(Transformer, "_compute_hidden_states", record_thread)
    monkeypatch.setattr(cache, "read_embeddings", lambda _: {})
    with open_workbench(lines.filter(verb="fire"), encoder_name="starter") as tab:
        assert len(pl.read_csv(tab.export_file("lines", ".csv", None))) == 32
        tab.get_suggestions()
        tab.workbench.worker.stop()
        with raises_cpa_error("was stopped"):
            tab.export_file("model", ".cpa", None)
    assert encoding_threads and threading.current_thread() not in encoding_threads
