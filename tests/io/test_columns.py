"""Column role inference, and tables with misaligned rows, no header or several sheets."""

import openpyxl
import polars as pl
import pytest
from cpa import read_concordance
from cpa.io.input_detection import read_if_concordance
from cpa.io.raw_table import ReadOptions
from support import raises_cpa_error, read_located_rows, write_file

LINES = [
    ("1", "The old soldier", "fired", "his rifle twice"),
    ("2", "Our new manager", "fires", "cooks every week"),
    ("1", "Two young guards", "fired", "at the gate"),
    ("2", "The bank is", "firing", "all its clerks"),
]
EXPECTED = [("fire", *line) for line in LINES]


def format_table(header, row_template, delimiter=","):
    """`row_template` is a format string with the fields `n`, `label`, `left`, `node`, `right`."""
    cells = [
        dict(zip(["n", "label", "left", "node", "right"], (n, *line), strict=True))
        for n, line in enumerate(LINES, 1)
    ]
    return "".join(
        text.replace(",", delimiter) + "\n"
        for text in [header, *(row_template.format(**fields) for fields in cells)]
        if text
    )


@pytest.mark.parametrize(
    ("header", "row_template"),
    [
        ("Hit,Context_before,Query_item,Context_after,sense", "{n},{left},{node},{right},{label}"),
        ("pre,keyword,post,pattern,sense", "{left},{node},{right},{node},{label}"),
        ("pre,keyword,post,pattern,sense", "{left},{node},{right},fir*,{label}"),
        ("pre,keyword,post,pattern,sense", r"{left},{node},{right},\bfir(e[sd]?|ing),{label}"),
        ("verb,left,node,right,sense", "transitive{n},{left},{node},{right},{label}"),
        ("verb,sentence,sense", "[fire],{left} {node} {right},{label}"),
        ("verb,sentence,sense", "Fire (v.),{left} {node} {right},{label}"),
        ("left,node,right,label,sense", "{left},{node},{right},news,{label}"),
        ("left,node,right,pattern,sense", "{left},{node},{right},,{label}"),
        ("left,node,right,pattern,sense", "{left},{node},{right},{label},{label}"),
        ("verb,lemma,left,node,right,sense", "{node},fire,{left},{node},{right},{label}"),
        ("Left,Verb,Right,Sense", "{left},{node},{right},{label}"),
        ("text,sentence,verb,sense", "{n},{left} {node} {right},fire,{label}"),
        ("Concordance line,sense", "{left} <<< {node} >>> {right},{label}"),
        ("sentence,verb_form,sense", "{left} {node} {right},{node},{label}"),
        ("left,node,right,sense", "row{n},{left},{node},{right},{label}"),
        ("sense,left,node,right,note", "{n},{label},{left},{node},{right},"),
        ("id,sense,left,node,right", "{n},{label},{left},{node},{right},"),
    ],
)
def test_read_concordance_infers_roles_from_cell_values(header, row_template):
    assert read_located_rows(write_file("a.csv", format_table(header, row_template))) == EXPECTED


def test_read_concordance_never_uses_search_term_as_label():
    path = write_file(
        "a.csv", format_table("pre,keyword,post,pattern", "{left},{node},{right},fire")
    )
    assert read_concordance(path).reading.patterns.is_empty()


@pytest.mark.parametrize("column_name", ["Label", "Sense"])
def test_read_concordance_lists_candidates_for_ambiguous_label_column(column_name):
    path = write_file(
        "a.csv",
        format_table(f"Sense,left,node,right,{column_name}", "{label},{left},{node},{right},g{n}"),
    )
    with raises_cpa_error(
        rf"Sense \(1, 2\); {column_name}.*\(g1, g2, g3\).*--column pattern=Sense"
    ):
        read_located_rows(path)
    assert read_located_rows(path, columns={"pattern": "Sense"}) == EXPECTED


def test_read_concordance_counts_single_valued_column_as_label_candidate():
    cells = pl.DataFrame(LINES, ["frame", "left", "node", "right"], orient="row")
    with raises_cpa_error("several columns could be the pattern"):
        read_concordance(cells.with_columns(pattern=pl.Series(["1", "1", None, None])))


@pytest.mark.parametrize("delimiter", [" ", "\t", ","])
def test_read_concordance_parses_r_tables(delimiter):
    text = format_table(
        '"sense","left","node","right"', '"{n}",{label},"{left}","{node}","{right}"', delimiter
    )
    path = write_file("a.txt", text.replace("twice", r"\"twice\""))
    assert read_located_rows(path) == [(*EXPECTED[0][:4], 'his rifle "twice"'), *EXPECTED[1:]]
    assert read_concordance(path).table.columns[0] == ""


def test_read_concordance_keeps_rows_with_unbalanced_quotes_in_tsv():
    text = 'left\tnode\tright\tsense\nHe\tfired\t" Stop\t1\nShe\tfired\tit . "\t2\n'
    assert [row[-1] for row in read_located_rows(write_file("a.tsv", text))] == ['" Stop', 'it . "']


def test_read_concordance_headerless_allows_missing_labels_and_ignores_genre():
    text = format_table("", "{left},{node},{right},{label}", "\t") + "He\tfired\tit\n"
    assert read_located_rows(write_file("a.txt", text), columns={"node": 2})[:4] == EXPECTED
    path = write_file("a.txt", text.replace("\t1", "\tFIC").replace("\t2", "\tNEWS"))
    assert read_concordance(path, columns={"node": 2}).reading.patterns.is_empty()
    with raises_cpa_error("no headings"):
        path = write_file("a.txt", "He fired it\t1\nI fired\t2\nWe fired\t\nGo\t\nFire\t\n")
        read_if_concordance(path, ReadOptions(), has_verb=True)


def test_read_concordance_merges_kwic_and_sentence_layouts():
    paths = [
        write_file("a.csv", format_table("sense,left,node,right", "{label},{left},{node},{right}")),
        write_file(
            "b.csv", format_table("sense,verb,sentence", "{label},fire,{left} {node} {right}")
        ),
    ]
    assert (
        read_located_rows(paths) == read_located_rows(read_concordance(paths).table) == 2 * EXPECTED
    )


def test_check_labelled_suggests_candidate_column():
    path = write_file(
        "a.csv", format_table("id,Mine,left,node,right", "{n},{label},{left},{node},{right}")
    )
    with raises_cpa_error("--column pattern=HEADING. It could be: Mine.$"):
        read_concordance(path).check_labelled()


@pytest.mark.parametrize(("name", "delimiter"), [("a.txt", "\t"), ("a.csv", ";"), ("a", ",")])
def test_headerless_table_is_not_prose_and_is_read_by_column_number(name, delimiter):
    path = write_file(name, format_table("", "{label},{left},{node},{right}", delimiter))
    with raises_cpa_error("first row is 1: '1', 2: 'The old soldier', 3: 'fired'.*--column node=3"):
        read_if_concordance(path, ReadOptions(), has_verb=False)
    assert read_located_rows(path, columns={"node": 3}) == EXPECTED
    assert read_concordance(path, columns={"node": 3}).table.columns == [
        "pattern",
        "left",
        "node",
        "right",
    ]


def test_read_concordance_does_not_treat_pasted_web_rows_as_lexicon():
    path = write_file(
        "a.txt", format_table("", "{n},2004,MAG,Weekly,A,B,C,{left} {node} {right}", "\t")
    )
    with raises_cpa_error("no headings"):
        read_concordance(path)
    actual = read_located_rows(path, columns={"sentence": "8"}, verb="fire")
    assert actual == [("fire", None, *line[1:]) for line in LINES]


@pytest.mark.parametrize(
    "text",
    [
        "Text\nleft, right\nShe fired.",
        "\tShe left, sadly.\n\tHe ran, and fell.\n\tIt cost 1,000, or more.\n",
        "It rose by 1,200 a day.\nIt fell by 3,400 then.\nIt stood at 5,600 now.\n",
        '{"text": "She fired.", "id": 1}\n',
        '"Well," he said, "go."\n"No," she said, "stay."\n"Yes," he said, "I ran."\n',
    ],
)
def test_input_detection_does_not_treat_prose_as_table(text):
    assert read_if_concordance(write_file("a.txt", text), ReadOptions(), has_verb=False) is None


@pytest.mark.parametrize("row", ["On Monday, he,fired,it,", "He,fired,it, twice,"])
def test_read_concordance_detects_extra_comma_in_unlabelled_row(row):
    text = format_table("left,node,right,pattern", "{left},{node},{right},{label}")
    with raises_cpa_error("row 6, has 5 cells under 4 headings"):
        read_located_rows(write_file("a.csv", text + row))
    assert read_located_rows(write_file("a.csv", text + "He,fired,it,,"))[:4] == EXPECTED


def test_read_concordance_skips_footer_row():
    text = (
        format_table("left,node,right,pattern", "{left},{node},{right},{label}") + "4 hits in all\n"
    )
    assert read_concordance(write_file("a.csv", text)).reading.set_aside["row"].to_list() == [6]


def make_workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


HEADER = ("sense", "left", "node", "right")


def test_read_concordance_merges_sheets_with_same_header():
    reversed_rows = [row[::-1] for row in [tuple(map(str.upper, HEADER)), *LINES[2:]]]
    book = make_workbook(
        one=[HEADER, *LINES[:2]], Notes=[["To do"]], two=reversed_rows, old=[HEADER, LINES[0]]
    )
    book["old"].sheet_state = "hidden"
    book.save("a.xlsx")
    assert read_located_rows("a.xlsx") == EXPECTED
    concordance = read_concordance("a.xlsx")
    assert concordance.table["sheet"].to_list() == ["one", "one", "two", "two"]
    assert concordance.lines.select("file", "row").row(2) == ("a.xlsx, sheet two", 2)
    assert "sheets one, two (skipped: Notes, old)" in str(concordance.reading)


def test_read_concordance_requires_sheet_option_for_differing_sheets():
    make_workbook(Lines=[HEADER, *LINES], Notes=[["Sentence", "Comment"], ["He fired.", "?"]]).save(
        "a.xlsx"
    )
    with raises_cpa_error("Lines .*; Notes .*--sheet 'Lines'"):
        read_located_rows("a.xlsx")
    assert read_located_rows("a.xlsx", sheet="lines") == EXPECTED
    with raises_cpa_error("no sheet 'Mine'. Give --sheet one of: Lines, Notes"):
        read_located_rows("a.xlsx", sheet="Mine")
    with raises_cpa_error("--sheet is for a workbook"):
        read_located_rows(pl.DataFrame(LINES, HEADER, orient="row"), sheet="Lines")


def test_read_concordance_reads_headerless_workbook_by_column_number():
    make_workbook(one=LINES).save("a.xlsx")
    with raises_cpa_error("sheet one, is a table with no headings"):
        read_located_rows("a.xlsx")
    assert read_located_rows("a.xlsx", columns={"node": 3}) == EXPECTED


def test_read_concordance_reverts_spreadsheet_autoconversion():
    import xlsxwriter

    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        for row, (label, number_format) in enumerate(
            [(1, "0.00"), (1.1, "0.0"), (1.1, "0.00"), (1.25, "0.0")], 1
        ):
            sheet.write_row(row, 1, LINES[0][1:])
            sheet.write_number(row, 0, label, book.add_format({"num_format": number_format}))
        sheet.write_formula(1, 3, "=- twice - at it", None, "#NAME?")
    actual = read_concordance("a.xlsx").table
    assert actual["sense"].to_list() == ["1", "1.1", "1.10", "1.25"]
    assert actual["right"][0] == "- twice - at it"
