import json
import tempfile
from pathlib import Path

import cpa
import polars as pl
import pytest
from cpa import demo
from cpa.project.database import ClientState, ConflictError
from cpa.workbench.messages import COMMAND, parse_message
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated import make_synthetic_lines
from support import make_lines_table, raises_cpa_error
from workbench_fixtures import open_workbench


@pytest.fixture
def tab(vectors):
    with open_workbench(demo.LINES, patterns=demo.PATTERNS, vectors=vectors) as tab:
        yield tab


def test_label_commands_record_provenance(tab):
    first, second, third, fourth, fifth = line_ids = tab.get_line_ids()[:5]
    tab.execute_command("label", lines=line_ids, pattern=None)
    tab.execute_command("label", lines=[first], pattern="2")
    tab.execute_command("accept", lines=[second], patterns=["1"])
    tab.execute_command("accept", lines=[first, third], patterns=["3", "3"])
    tab.execute_command("label", lines=[first, fourth], pattern="2")
    tab.execute_command("exploit", lines=[fifth], patterns=["1"], on=True)
    assert tab.get_lines().head(6).select("pattern", "mark", "how").rows() == [
        ("2", None, "key"),
        ("1", None, "accepted"),
        ("3", None, "bulk"),
        ("2", None, "bulk"),
        ("1", "e", "accepted"),
        ("1", None, "file"),
    ]


def test_pattern_commands_update_line_labels():
    labels = ["1", "2", "2.f", "1|2", "3", "3|2", None]
    lines = make_lines_table(
        *((label, f"She *fired* number {index}") for index, label in enumerate(labels))
    )
    with open_workbench(lines) as tab:

        def read_labels():
            return cpa.read_concordance(tab.project.path).table["pattern"].to_list()

        tab.execute_command("describe", pattern="2", name="Sack", notation=" [[Human]]  fire ")
        assert read_labels() == ["1", "Sack", "Sack.f", "1|Sack", "3", "3|Sack", None]
        tab.execute_command("move", pattern="3", place=0)
        tab.execute_command("renumber")
        assert read_labels() == ["2", "3", "3.f", "2|3", "1", "1|3", None]
        tab.execute_command("merge", pattern="3", into="2")
        assert read_labels() == ["2", "2", "2.f", "2", "1", "1|2", None]
        assert tab.project.select_patterns("fire")["notation"].to_list() == [None, "[[Human]] fire"]
        tab.execute_command("delete", pattern="1")
        assert read_labels() == ["2", "2", "2.f", "2", None, "2", None]
        tab.execute_command("merge", pattern="2", into="x")
        assert read_labels() == ["x", "x", "x", "x", None, "x", None]


def test_split_recovers_merged_patterns(vectors):
    with open_workbench(
        make_synthetic_lines(120, class_weights=(2, 1, 1), signal_rate=1, objects_per_pattern=1),
        vectors=vectors,
    ) as tab:
        merged_ids = tab.get_line_ids(pattern="2")
        tab.execute_command("merge", pattern="2", into="1")
        proposals = tab.execute_query("halves", lines=tab.get_line_ids(pattern="1"))
        partition = proposals[0]["halves"]
        assert sorted([*partition[0], *partition[1]]) == tab.get_line_ids(pattern="1")
        assert sorted(partition[1]) == merged_ids
        assert (
            len({frozenset(proposal["halves"][0]) for proposal in proposals}) == len(proposals) > 1
        )

        new_pattern = tab.execute_command("split", pattern="1", halves=partition)["pattern"]
        assert tab.get_pattern_names() == ["1", new_pattern, "3"]
        assert tab.get_line_ids(pattern=new_pattern, how="bulk") == merged_ids


def test_split_proposals_handle_duplicate_lines():
    with open_workbench(make_lines_table(*[("1", "She *fired* him")] * 2)) as tab:
        assert sorted(tab.execute_query("halves", lines=[1, 2])[0]["halves"]) == [[1], [2]]
        with raises_cpa_error("two lines"):
            tab.execute_query("halves", lines=[1])


@pytest.mark.parametrize("name", ["2", "X", "1.e", "a|b", "NA", "2-Jan", "1.0", "what?", "a" * 201])
def test_create_rejects_name_that_does_not_round_trip(tab, name):
    with raises_cpa_error("Choose another|Shorten"):
        tab.execute_command("create", name=name, lines=[])


@pytest.mark.parametrize(
    "command",
    [
        {"kind": "label", "lines": [1], "pattern": "9"},
        {"kind": "label", "lines": [1, 9999], "pattern": "2"},
        {"kind": "label", "lines": [True], "pattern": "2"},
        {"kind": "label", "lines": [1], "pattern": "x", "mark": "e"},
        {"kind": "create", "name": "New", "lines": [9999]},
        {"kind": "accept", "lines": [1], "patterns": []},
        {"kind": "merge", "pattern": "1", "into": "1"},
        {"kind": "split", "pattern": "1", "halves": [[1], []]},
        {"kind": "draw"},
        {"kind": "draft"},
        {"kind": "redo"},
        {"kind": "shout"},
    ],
)
def test_rejected_command_leaves_project_unchanged(tab, command):
    before = tab.dump_tables()
    with raises_cpa_error(r"\.$"):
        tab.execute_command(**command)
    assert tab.dump_tables() == before


PATTERN_NAMES = st.sampled_from(["1", "2", "3", "4", "Sack", "x"])
LINE_IDS = st.lists(st.integers(1, 6), min_size=1, max_size=3, unique=True)
COMMANDS = st.one_of(
    st.fixed_dictionaries({"kind": st.just(kind), **fields})
    for kind, fields in {
        "label": {"lines": LINE_IDS, "pattern": st.none() | PATTERN_NAMES},
        "create": {"lines": LINE_IDS, "name": st.none() | PATTERN_NAMES},
        "describe": {
            "pattern": PATTERN_NAMES,
            "name": PATTERN_NAMES,
            "notation": st.text("ab", max_size=2),
        },
        "move": {"pattern": PATTERN_NAMES, "place": st.integers(0, 4)},
        "merge": {"pattern": PATTERN_NAMES, "into": PATTERN_NAMES},
        "split": {"pattern": PATTERN_NAMES, "halves": st.just([[1, 3, 5], [2, 4, 6]])},
        "delete": {"pattern": PATTERN_NAMES},
        "renumber": {},
    }.items()
)


@settings(max_examples=25)
@given(st.lists(COMMANDS, min_size=3, max_size=10))
def test_undo_and_redo_restore_every_state_after_restart(vectors, commands):
    labels = ["1", "1", "2.a", "2", "3|1", None]
    lines = make_lines_table(
        *((label, f"She *fired* number {index}") for index, label in enumerate(labels))
    )
    with tempfile.TemporaryDirectory() as directory:
        with open_workbench(lines, path=Path(directory, "p"), vectors=vectors) as tab:
            states = [tab.dump_tables()]
            for command in commands:
                try:
                    tab.execute_command(**command)
                except cpa.CpaError:
                    assert tab.dump_tables() == states[-1]
                states += [tab.dump_tables()] * (tab.dump_tables() != states[-1])
                used_patterns = (
                    tab.get_lines()["pattern"].drop_nulls().str.split("|").explode().drop_nulls()
                )
                assert set(used_patterns) <= {*tab.get_pattern_names(), "x"}
        with open_workbench(path=Path(directory, "p"), vectors=vectors) as tab:
            for kind, expected_states in [("undo", states[-2::-1]), ("redo", states[1:])]:
                for state in expected_states:
                    tab.execute_command(kind)
                    assert tab.dump_tables() == state
                with raises_cpa_error(f"nothing to {kind}"):
                    tab.execute_command(kind)


def test_undo_history_is_per_verb(tab):
    tab.execute_command("delete", pattern="1")
    tab.verb = "plant"
    tab.execute_command("delete", pattern="2")
    tab.verb = "fire"
    assert tab.execute_command("undo")["title"] == "Undid: Delete pattern 1"
    assert "2" not in tab.project.select_patterns("plant")["pattern"]


def test_stale_command_raises_conflict_instead_of_overwriting(tab):
    def execute_stale_command(**command):
        return tab.workbench.execute_command(
            "fire", parse_message(COMMAND, json.dumps(command)), ClientState("other", 0)
        )

    tab.execute_command("label", lines=[1], pattern="2")
    for command in [{"kind": "label", "lines": [2, 1], "pattern": "3"}, {"kind": "undo"}]:
        with pytest.raises(ConflictError):
            execute_stale_command(**command)
    execute_stale_command(kind="label", lines=[3], pattern="3")
    execute_stale_command(kind="label", lines=[3], pattern="2")
    assert tab.get_lines()["pattern"].head(3).to_list() == ["2", "1", "2"]

    tab.execute_command("move", pattern="2", place=0)
    tab.execute_command("renumber")
    with pytest.raises(ConflictError):
        execute_stale_command(kind="label", lines=[tab.get_line_ids(pattern="3")[0]], pattern="1")
    tab.execute_command("label", lines=[3], pattern="3")
    assert tab.get_lines().filter(pl.col("id") == 3)["pattern"][0] == "3"


def test_command_on_full_disk_raises_and_rolls_back(tab):
    before = tab.dump_tables()
    ((page_count,),) = tab.project.query("PRAGMA page_count")
    tab.project.query(f"PRAGMA max_page_count = {page_count}")
    texts = {"notation": "é" * 2000, "implicature": "é" * 2000}
    with raises_cpa_error("disk is full.*What was saved before is safe"):
        tab.execute_command("create", lines=[1], **texts)
    assert tab.dump_tables() == before
    tab.project.query("PRAGMA max_page_count = 100000")
    assert tab.execute_command("create", lines=[1], **texts)["pattern"] == "4"
