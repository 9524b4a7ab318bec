"""Reading an edited file back is exact, or changes nothing and says why."""

from pathlib import Path

import cpa
import polars as pl
import pytest
from cpa import demo
from support import make_lines_table, raises_cpa_error, write_file
from workbench_fixtures import open_workbench

ROWS = [
    ("1", "The soldier *fired* a rifle at the wall"),
    ("1", "A hunter *fired* both barrels"),
    ("2", "The firm *fired* its secretary last week"),
    ("2", "Her boss *fired* her for lateness"),
    (None, "At noon on Monday the old captain *fired* the gun"),
    (None, "They *fired* two clerks"),
]
LEXICON = "pattern,notation,implicature\n1,,shoots\n2,,dismisses\n"


def reopen(rows, ids=None, name="mine.csv", **options):
    table = make_lines_table(*rows)
    (table if ids is None else table.with_columns(id=pl.Series(ids))).write_csv(name)
    return open_workbench(name, **options)


def replace_row(index, label=None, text=None, rows=ROWS):
    return [*rows[:index], (label or rows[index][0], text or rows[index][1]), *rows[index + 1 :]]


def get_labels(tab):
    return tab.get_lines()["pattern"].to_list()


def get_texts(tab):
    return tab.project.select_patterns("fire").select("pattern", "notation", "implicature").rows()


def swap_numbers(tab):
    tab.execute_command("move", pattern="2", place=0)
    tab.execute_command("renumber")


def test_reimport_maps_label_whose_lines_were_all_confirmed():
    with reopen(ROWS) as tab:
        tab.execute_command("label", lines=[1, 2], pattern="1")
        tab.execute_command("label", lines=[3, 4], pattern="2")
        swap_numbers(tab)
    with reopen(replace_row(4, "1")) as tab:
        assert get_labels(tab) == ["2", "2", "1", "1", "2", None]


def test_reimport_maps_label_that_came_from_lexicon():
    rows = [(None, text) for _, text in ROWS]
    with reopen(rows, patterns=write_file("patterns.csv", LEXICON)) as tab:
        swap_numbers(tab)
    with reopen(replace_row(4, "1", rows=rows), patterns="patterns.csv") as tab:
        assert get_labels(tab)[4] == "2"
        assert get_texts(tab) == [("1", None, "dismisses"), ("2", None, "shoots")]


def test_reimport_of_sorted_file_keeps_split_and_rename():
    rows = [({"1": "shoot", "2": "sack"}.get(label), text) for label, text in ROWS]
    with reopen(rows) as tab:
        tab.execute_command("split", pattern="shoot", halves=[[1], [2]])
        tab.execute_command("describe", pattern="shoot", name="Shoot")
        before = tab.get_lines()
    with reopen(sorted(rows, key=lambda row: row[1])) as tab:
        assert tab.get_lines().equals(before)


def test_reimport_applies_lexicon_edits_to_renumbered_patterns():
    with reopen(ROWS, patterns=write_file("patterns.csv", LEXICON)) as tab:
        swap_numbers(tab)
    edited = LEXICON.replace("1,,", "1,[[Human]] fire [[Gun]],").replace("dismisses", "sacks")
    with open_workbench("mine.csv", patterns=write_file("patterns.csv", edited)) as tab:
        assert get_texts(tab) == [("1", None, "sacks"), ("2", "[[Human]] fire [[Gun]]", "shoots")]


def test_reimport_creates_pattern_for_label_of_deleted_one():
    with reopen(ROWS) as tab:
        tab.execute_command("delete", pattern="2")
    with reopen(replace_row(5, "2", rows=replace_row(1, "2"))) as tab:
        assert get_labels(tab) == ["1", "2", None, None, None, "2"]


@pytest.mark.parametrize(("policy", "expected"), [("own", "4"), ("project", "3")])
def test_reimport_refuses_label_that_file_and_workbench_both_added(policy, expected):
    with reopen(ROWS) as tab:
        tab.execute_command("create", name="3", lines=[5])
    before = Path("work.project").read_bytes()
    with raises_cpa_error("fire 3. Nothing was changed"), reopen(replace_row(5, "3")):
        pass
    assert Path("work.project").read_bytes() == before
    with reopen(replace_row(5, "3"), file_labels=policy) as tab:
        assert get_labels(tab)[4:] == ["3", expected]


@pytest.mark.parametrize("has_ids", [False, True])
def test_reimport_after_find_and_replace_keeps_every_label(has_ids):
    rows = [(None, f"The colour sergeant {n} *fired* gun {n} at dawn") for n in range(300)]
    ids = range(300) if has_ids else None
    with reopen(rows, ids) as tab:
        tab.execute_command("create", name="even", lines=tab.get_line_ids()[::2])
        before = get_labels(tab)
    with reopen([(None, text.replace("colour", "color")) for _, text in rows], ids) as tab:
        assert get_labels(tab) == before
        assert tab.get_lines()["left"].str.contains("color ").all()


@pytest.mark.parametrize(("policy", "expected"), [("corrected", "1"), ("new", None)])
def test_reimport_refuses_similar_row_in_place_of_labelled_line(policy, expected):
    with reopen(ROWS) as tab:
        tab.execute_command("label", lines=[5], pattern="1")
    edited = replace_row(4, text=ROWS[4][1].replace("gun", "cook"))
    with raises_cpa_error(r"1 changed row \(6\).*fired the cook.*fired the gun"), reopen(edited):
        pass
    with reopen(edited, changed_rows=policy) as tab:
        assert tab.get_lines().filter(right="the cook")["pattern"].to_list() == [expected]
        assert len(tab.get_lines()) == len(ROWS)


def test_reimport_tells_identical_rows_apart_by_id():
    rows = [*ROWS[:4], ROWS[4], ROWS[4]]
    with reopen(rows, list("abcdef")) as tab:
        tab.label_lines([5, 6], ["1", "2"])
    with reopen(rows[::-1], list("fedcba")):
        labels = dict(cpa.read_concordance("work.project").table["id", "pattern"].rows())
    assert (labels["e"], labels["f"]) == ("1", "2")


def test_reimport_moves_row_whose_verb_was_corrected():
    table = make_lines_table(*ROWS, (None, "She *planted* a rose"))
    table.write_csv("mine.csv")
    with open_workbench("mine.csv") as tab:
        assert len(tab.get_lines()) == 7
    table.with_columns(verb=pl.Series(["fire"] * 6 + ["plant"])).write_csv("mine.csv")
    with open_workbench("mine.csv") as tab:
        assert (len(tab.get_lines()), len(tab.project.select_lines("plant"))) == (6, 1)


def test_reimport_follows_renamed_and_edited_file():
    with reopen(ROWS) as tab:
        swap_numbers(tab)
    Path("mine.csv").unlink()
    with reopen(replace_row(5, "2"), name="final.csv") as tab:
        assert get_labels(tab) == ["2", "2", "1", "1", None, "1"]


@pytest.mark.parametrize("suffix", [None, ".csv", ".xlsx"])
def test_exported_draft_reopens_with_its_marks_order_and_spelling(starter, lines, suffix):
    columns = ["pattern", "notation", "implicature", "drafted_notation", "drafted_implicature"]
    with open_workbench(lines.filter(verb="fire").drop("pattern")) as tab:
        tab.get_suggestions()
        tab.execute_command("describe", pattern="1", name="01", implicature="my own words")
        tab.execute_command("move", pattern="2", place=0)
        tab.execute_command("label", lines=[1], pattern="01")
        expected = tab.project.select_patterns("fire").select(columns)
        exported = tab.export_file("lines", ".csv")
        patterns = tab.export_file("patterns", suffix) if suffix else "work.project"
    assert expected["drafted_notation"].count()
    with open_workbench(exported, path="again.project", patterns=patterns) as tab:
        assert tab.project.select_patterns("fire").select(columns).equals(expected)
        assert get_labels(tab)[0] == "01"


def test_reimport_leaves_project_unchanged_for_unchanged_files():
    with open_workbench(demo.LINES, patterns=demo.PATTERNS) as tab:
        swap_numbers(tab)
    before = Path("work.project").read_bytes()
    with open_workbench(demo.LINES, patterns=demo.PATTERNS):
        assert Path("work.project").read_bytes() == before


def swap_file_labels(rows):
    return [({"1": "2", "2": "1"}.get(label), text) for label, text in rows]


def test_reimport_follows_renumbering_of_users_own_files():
    with reopen(ROWS, patterns=write_file("patterns.csv", LEXICON)) as tab:
        tab.label_lines([5, 6], ["1", "2"])
        before = get_labels(tab), get_texts(tab)
    write_file("patterns.csv", "pattern,notation,implicature\n1,,dismisses\n2,,shoots\n")
    rows = swap_file_labels(ROWS)
    with raises_cpa_error("--file-labels own"), reopen(rows, patterns="patterns.csv"):
        pass
    with reopen(rows, patterns="patterns.csv", file_labels="own") as tab:
        assert (get_labels(tab), get_texts(tab)) == before
    with reopen([*rows, ("1", "We *fired* the cook")], patterns="patterns.csv") as tab:
        assert get_labels(tab)[-1] == "2"


def test_reimport_accepts_file_that_took_projects_numbering():
    with reopen(ROWS) as tab:
        swap_numbers(tab)
    with reopen(replace_row(4, "2", rows=swap_file_labels(ROWS))) as tab:
        assert get_labels(tab) == ["2", "2", "1", "1", "2", None]


def test_reimport_treats_lexicon_saved_under_new_name_as_next_version():
    with reopen(ROWS, patterns=write_file("patterns.csv", LEXICON)) as tab:
        swap_numbers(tab)
    with open_workbench(
        "mine.csv", patterns=write_file("new.csv", LEXICON.replace("shoots", "aims"))
    ) as tab:
        assert get_texts(tab) == [("1", None, "dismisses"), ("2", None, "aims")]


def test_reimport_restores_lexicon_text_of_retyped_pattern():
    with reopen(ROWS, patterns=write_file("patterns.csv", LEXICON)) as tab:
        tab.execute_command("delete", pattern="2")
    with reopen(replace_row(5, "2"), patterns="patterns.csv") as tab:
        assert get_texts(tab)[1] == ("2", None, "dismisses")


@pytest.mark.parametrize(
    ("before", "after", "is_ambiguous"),
    [
        ("On Monday teh owner *fired* the gun", "On Monday the owner *fired* the gun", False),
        ("The centre *fired* a cafe owner", "The center *fired* a café owner", False),
        ("On Monday the owner *fired* the pottery", "On Monday the owner *fired* the potter", True),
        ("Smith *fired* Jones", "PERSON *fired* PERSON", True),
    ],
)
def test_reimport_accepts_only_spelling_changes_without_asking(before, after, is_ambiguous):
    with reopen(replace_row(4, text=before)) as tab:
        tab.execute_command("label", lines=[5], pattern="1")
    rows = replace_row(4, text=after)
    if is_ambiguous:
        with raises_cpa_error("1 changed row"), reopen(rows):
            pass
    with reopen(rows, changed_rows="corrected" if is_ambiguous else None) as tab:
        assert get_labels(tab)[4] == "1" and len(tab.get_lines()) == len(ROWS)


def test_reimport_with_policy_new_keeps_certain_matches():
    with reopen(replace_row(5, text="They *fired* teh two clerks")) as tab:
        tab.label_lines([5, 6], ["1", "2"])
    rows = replace_row(4, text=ROWS[4][1].replace("gun", "cook"))
    with reopen(
        replace_row(5, text="They *fired* the two clerks", rows=rows), changed_rows="new"
    ) as tab:
        labels = dict(tab.get_lines()["right", "pattern"].rows())
    assert (labels["the cook"], labels["the two clerks"]) == (None, "2")


def test_reimport_tells_two_hits_of_one_sentence_apart():
    texts = [
        "{} captain *fired* the cook who fired the gun",
        "{} captain fired the cook who *fired* the gun",
    ]
    with reopen([*ROWS, *((None, text.format("Teh")) for text in texts)]) as tab:
        tab.label_lines([7, 8], ["2", "1"])
    with reopen([*ROWS, *((None, text.format("The")) for text in texts[::-1])]) as tab:
        assert tab.get_lines().filter(right="the gun")["pattern"].to_list() == [None, "1"]


def test_reimport_ignores_regenerated_row_numbers():
    rows = [*ROWS[:4], ROWS[4], ROWS[4]]
    with reopen(rows, range(6)) as tab:
        tab.label_lines([5, 6], ["1", "2"])
    with reopen(rows[1:], range(5)):
        assert cpa.read_concordance("work.project").table["pattern"].to_list() == list("12212")


def test_reimport_does_not_give_deleted_rows_label_to_reused_id():
    with reopen(ROWS, range(6)) as tab:
        tab.execute_command("label", lines=[6], pattern="2")
    with reopen(ROWS[:5], range(5)):
        pass
    with (
        raises_cpa_error("1 changed row"),
        reopen(replace_row(5, text="They *fired* two rifles"), range(6)),
    ):
        pass


def test_reimport_removes_line_whose_row_is_redacted():
    with reopen(ROWS, range(6)) as tab:
        tab.execute_command("label", lines=[5], pattern="1")
    with reopen(replace_row(4, text="**"), range(6)) as tab:
        assert tab.get_line_ids() == [1, 2, 3, 4, 6]


def test_reimport_refuses_file_without_its_label_column():
    with reopen(ROWS):
        make_lines_table(*ROWS).rename({"pattern": "meaning"}).write_csv("mine.csv")
    with raises_cpa_error("no longer has its column of labels"), open_workbench("mine.csv"):
        pass


def test_reimport_reads_lettered_labels_by_each_verbs_own_patterns():
    plant = make_lines_table(
        ("1.a", "She *planted* a rose"), ("1.b", "He *planted* a bomb"), verb="plant"
    )
    table = pl.concat([make_lines_table(*replace_row(1, "1.a")), plant])
    for version in (table, table.reverse()):
        version.write_csv("mine.csv")
        with open_workbench("mine.csv") as tab:
            assert tab.get_lines()["pattern", "mark"].row(1) == ("1", "a")


def test_reimport_keeps_label_of_row_that_moves_to_another_input():
    other = [("1", "The ship *fired* a broadside")]
    make_lines_table(*other).write_csv("other.csv")
    make_lines_table(*ROWS).write_csv("mine.csv")
    with open_workbench("other.csv", "mine.csv") as tab:
        tab.execute_command("label", lines=[7], pattern="2")
    make_lines_table(*other, ROWS[5]).write_csv("other.csv")
    make_lines_table(*ROWS[:5]).write_csv("mine.csv")
    with open_workbench("other.csv", "mine.csv") as tab:
        assert tab.get_lines().filter(right="two clerks")["pattern"].to_list() == ["2"]
