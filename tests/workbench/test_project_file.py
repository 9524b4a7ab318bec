import gc
import os
import sqlite3
import weakref
from contextlib import closing
from datetime import date
from pathlib import Path

import cpa
import polars as pl
import pytest
from cpa import demo
from cpa.workbench.session import Workbench
from polars.testing import assert_frame_equal
from support import make_lines_table, raises_cpa_error, run_cli_ok, write_file
from workbench_fixtures import open_workbench

SENTENCES_CSV = """\
Nr;Sentence;Lemma;Sense;Note
1;She fired the clerk.;fire;Sack;=1+1
2;He fired, and fired again.;fire;Shoot;twice
3;They fired a gun.;fire;shoot;
4;We planted a rose.;plant;;
5;The cook was fired.;fire;;late
"""


def test_export_preserves_user_columns_and_input_file():
    with open_workbench(write_file("mine.csv", SENTENCES_CSV)) as tab:
        tab.execute_command("label", lines=[5], pattern="Sack", mark="f")
        table = cpa.read_concordance(tab.export_file("lines", ".xlsx", None)).table
    assert Path("mine.csv").read_text() == SENTENCES_CSV
    original = cpa.read_concordance("mine.csv").table
    user_columns = ["Nr", "Sentence", "Lemma", "Note"]
    assert_frame_equal(
        table.select(user_columns).fill_null(""), original.select(user_columns).fill_null("")
    )
    assert table["Sense"].str.to_lowercase().to_list() == ["sack", "shoot", "shoot", None, "sack.f"]
    assert table["how_labelled"].to_list() == ["file", "file", "file", None, "key"]
    assert "more than once" in table["why_abstained"][1]
    for source in ("lines.xlsx", "work.project"):
        import_report = cpa.read_concordance(source).reading
        assert (
            import_report.exploitations,
            len(import_report.set_aside),
            len(import_report.patterns),
        ) == (1, 1, 2)


def test_export_preserves_dtypes_across_input_layouts(lines):
    typed_lines = lines.head(3).with_columns(
        seen=date(2020, 1, 2), score=0.5, how_labelled=pl.lit("pen")
    )
    with open_workbench(typed_lines, write_file("mine.csv", SENTENCES_CSV)) as tab:
        table = pl.read_parquet(tab.export_file("lines", ".parquet"))
    assert table["seen"].to_list() == [date(2020, 1, 2)] * 3 + [None] * 4
    assert table["own_how_labelled"][0] == "pen"
    assert table["pattern"].count() == 6
    assert cpa.read_concordance("lines.parquet").reading.verbs == {"fire": 6}


def test_reimport_is_idempotent_and_keeps_workbench_labels():
    with open_workbench(write_file("mine.csv", SENTENCES_CSV)) as tab:
        tab.execute_command("create", name="Other", lines=[1])
        before = tab.dump_tables()
    with open_workbench("mine.csv") as tab:
        assert tab.dump_tables() == before
    changed_csv = SENTENCES_CSV.replace(";Sack;", ";Shoot;").replace(";;late", ";Sack;early")
    with open_workbench(
        write_file("mine.csv", changed_csv + "6;Pots are fired.;fire;Bake;\n")
    ) as tab:
        assert tab.get_lines()["pattern"].str.to_lowercase().to_list() == [
            "other",
            "shoot",
            "sack",
            "bake",
        ]
        assert "early" in cpa.read_concordance("work.project").table["Note"]
        tab.execute_command("undo")
        assert tab.get_lines()["pattern"].str.to_lowercase().to_list() == ["other", "shoot", None]
        before = tab.dump_tables()
    Path("mine.csv").unlink()
    with open_workbench("mine.csv") as tab:
        assert tab.dump_tables() == before


def test_commands_read_project_as_concordance_with_lexicon(vectors_file):
    with open_workbench(demo.LINES, patterns=demo.PATTERNS) as tab:
        tab.execute_command("describe", pattern="2", name="Sack", implicature="ends a job")
        tab.execute_command("label", lines=[1, 2], pattern=None)
        tab.execute_command("accept", lines=[1], patterns=["1"])
        tab.execute_command("label", lines=[3, 4], pattern="3")
        # The project is readable while the workbench has it open.
        model = cpa.Model.fit("work.project", vectors=vectors_file)
    assert (
        model.patterns.filter(pattern="Sack").select("lines", "implicature").row(0)[1]
        == "ends a job"
    )
    assert model.patterns["lines"].sum() == 95
    result = cpa.evaluate("work.project", methods="frequent", folds=2)
    assert result.left_out["labelled in bulk"] == 2
    assert {3, 4} <= set(cpa.audit("work.project", vectors=vectors_file).lines["row"].head(6))
    assert "predicted 1 more" in run_cli_ok("tag", "work.project", "--vectors", vectors_file).stderr
    lexicon_model = cpa.Model.fit(demo.LINES, patterns="work.project", method="frequent")
    assert lexicon_model.patterns["notation"].count() == 9


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 99", "Upgrade cpa"),
        ("PRAGMA application_id = 7", "not a project"),
        ("CREATE TRIGGER t AFTER UPDATE ON lines BEGIN DELETE FROM lines; END", "damaged"),
        ("ALTER TABLE lines DROP COLUMN mark", "damaged"),
    ],
)
def test_label_rejects_incompatible_database_without_modifying_it(statement, message):
    with open_workbench(demo.LINES):
        pass
    with closing(sqlite3.connect("work.project", isolation_level=None)) as database:
        database.execute(statement)
    before = Path("work.project").read_bytes()
    with raises_cpa_error(message):
        cpa.label(project="work.project", browser=False)
    assert Path("work.project").read_bytes() == before


def test_project_rejects_truncated_file_and_invalid_undo_log():
    with open_workbench(demo.LINES) as tab:
        tab.execute_command("delete", pattern="1")
        tab.project.query("""UPDATE actions SET changes = '[["inputs", 1, null, {"name": "a"}]]'""")
        with raises_cpa_error("history"):
            tab.execute_command("undo")
    write_file("cut.project", Path("work.project").read_bytes()[:20_000])
    with raises_cpa_error("damaged"):
        cpa.read_concordance("cut.project")


def test_read_concordance_combines_project_with_table_and_keeps_exploitations(lines):
    with open_workbench(demo.LINES) as tab:
        first_id, *other_ids = tab.get_line_ids(pattern="3")
        tab.execute_command("label", lines=[first_id], pattern="3", mark="a")
        tab.execute_command("label", lines=other_ids, pattern="3", mark="f")
    assert cpa.read_concordance("work.project").reading.exploitations == 1 + len(other_ids)
    assert cpa.read_concordance([lines, "work.project"]).reading.verbs["fire"] == 64


ROWS = [
    ("1", "The soldier *fired* a rifle at the wall"),
    ("1", "A hunter *fired* both barrels"),
    ("2", "The firm *fired* its secretery last week"),
    ("2", "Her boss *fired* her for lateness"),
    (None, "They *fired* the cannon at noon"),
]


def write_and_open_project(rows):
    make_lines_table(*rows).write_csv("mine.csv")
    return open_workbench("mine.csv")


def test_reimport_maps_input_labels_to_renumbered_patterns():
    with write_and_open_project(ROWS) as tab:
        tab.execute_command("move", pattern="2", place=0)
        tab.execute_command("renumber")
    with write_and_open_project(
        [*ROWS[:4], ("1", ROWS[4][1]), ("2", "We *fired* the cook")]
    ) as tab:
        assert tab.get_lines()["pattern"].to_list() == ["2", "2", "1", "1", "2", "1"]


def test_reimport_keeps_label_of_respelled_row_and_reports_deleted_row(caplog):
    with write_and_open_project(ROWS) as tab:
        tab.execute_command("label", lines=[3], pattern="u")
        tab.execute_command("label", lines=[4], pattern=None)
    corrected = [
        ROWS[0],
        ("2", ROWS[2][1].replace("secretery", "secretary")),
        ("1", ROWS[3][1]),
        ROWS[4],
    ]
    with caplog.at_level("INFO"), write_and_open_project(corrected) as tab:
        assert tab.get_lines()["pattern"].to_list() == ["1", "u", None, None]
        assert "secretary" in tab.get_lines()["right"][1]
    assert "Lines that it no longer has, which are removed: 1." in caplog.text
    assert "in the workbench: 1 (rows 4)." in caplog.text


def test_reimport_applies_input_reverted_to_earlier_version():
    for label in ("2", "1", "2"):
        with write_and_open_project([*ROWS[:4], (label, ROWS[4][1])]) as tab:
            assert tab.get_lines()["pattern"][4] == label


def test_label_persists_import_options_and_accumulates_verbs(lines):
    lines.rename({"pattern": "meaning"}).write_csv("mine.csv")
    columns = {"pattern": "meaning"}
    for options in [{"columns": columns, "verb": "run"}, {}, {"columns": columns, "verb": "fire"}]:
        cpa.label("mine.csv", browser=False, **options).close()
        write_file("mine.csv", Path("mine.csv").read_text() + "\n")
    import_report = cpa.read_concordance("mine.csv.project").reading
    assert import_report.verbs == {"fire": 32, "run": 20} and import_report.unlabelled == 0


def test_import_rejects_export_of_same_project():
    with write_and_open_project(ROWS) as tab:
        tab.export_file("lines", ".csv")
    with raises_cpa_error("already has 5 of the 5 lines"), open_workbench("lines.csv"):
        pass


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_export_round_trips_subpatterns_and_exploitations(suffix):
    rows = zip(["1.a", "1.b", "1.a", "2", "2"], (text for _, text in ROWS), strict=True)
    with write_and_open_project(rows) as tab:
        tab.execute_command("describe", pattern="1.b", name="3")
        tab.execute_command("label", lines=[1], pattern="1.a", mark="e")
        tab.execute_command("label", lines=[4], pattern="2", mark="f")
        export_path = tab.export_file("lines", suffix)
        expected = tab.get_lines().select("pattern", "mark")
    with open_workbench(export_path, path="again.project") as tab:
        assert tab.get_lines().select("pattern", "mark").equals(expected)


@pytest.mark.skipif(os.name == "nt", reason="an open file cannot be moved on Windows")
@pytest.mark.parametrize(
    ("modify_file", "cause", "saved_name"),
    [
        (lambda path: path.rename("other"), "was renamed or deleted", "work.project"),
        (Path.unlink, "was renamed or deleted", "work.project"),
        (lambda path: path.copy("copy").replace(path), "was replaced", "work.recovered-1.project"),
        (
            lambda path: path.write_bytes(Path("early").read_bytes()),
            "was replaced",
            "work.recovered-1.project",
        ),
    ],
)
def test_project_saves_all_work_after_its_file_is_moved(modify_file, cause, saved_name):
    with write_and_open_project(ROWS) as tab:
        Path("work.project").copy("early")
        tab.execute_command("label", lines=[1], pattern="2")
        modify_file(Path("work.project"))
        tab.execute_command("label", lines=[5], pattern="1")
        (notice,) = tab.project.notices
    assert cause in notice and saved_name in notice
    assert cpa.read_concordance(saved_name).table["pattern"].to_list() == list("21221")


def test_close_frees_workbench():
    server = cpa.label(demo.LINES, project="work.project", browser=False)
    references = [weakref.ref(item) for item in gc.get_objects() if isinstance(item, Workbench)]
    server.close()
    gc.collect()
    assert references and not any(reference() for reference in references)
