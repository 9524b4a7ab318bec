import json
from pathlib import Path

import openpyxl
import pytest
from cpa import CpaError, read_concordance
from cpa.data import notation
from cpa.io.lexicon import read_pattern_table
from cpa.io.raw_table import LEXICON_COLUMNS
from hypothesis import given
from hypothesis import strategies as st
from support import raises_cpa_error, read_located_rows, write_file

ROW = ("fire", "1", "She said “go”,", "fired", "it's off")
HEADER = "verb\tpattern\tleft\tnode\tright\n"
TSV = HEADER + "\t".join(ROW) + "\n"
PDEV_ENTRY = {
    "pattNum": 1,
    "patt": "[[Human]] fire",
    "impl": "shoot",
    "examples": [{"left": ROW[2], "kwic": ROW[3], "right": ROW[4], "ref": "a"}],
}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", TSV),
        ("a.txt", "\ufeffMy lines\r\n\r\n" + TSV.replace("\n", "\t\r\n\t\t\t\t\r\n")),
        (
            "a.csv",
            TSV.replace("\t", ";")
            .replace("verb;pattern", " Verb ;PATTERN")
            .replace("fire;1", "Fire ;1,0"),
        ),
        ("a.csv", 'verb,pattern,left,node,right\nfire,1.a,"She said “go”,",fired,it\'s off'),
        ("a.jsonl", json.dumps(dict(zip(HEADER.split(), ROW, strict=True)) | {"pattern": 1})),
        (
            "a.json",
            json.dumps([dict(zip(HEADER.split(), ROW, strict=True)) | {"pattern": 1}], indent=1),
        ),
        ("a.tsv", "verb\tlabel\tsentence\nfire\t1\tShe said “go”, <head>fired</head> it's off"),
        ("a.json", json.dumps({"fire": [PDEV_ENTRY]})),
        ("a.json", json.dumps({"train": {"fire": [PDEV_ENTRY]}, "test": {}}, indent=1)),
        (
            "fire-1.json",
            json.dumps(
                {
                    "Lines": [
                        {
                            "Left": [{"str": "She said "}, {"str": "“go”,"}],
                            "Kwic": [{"str": " fired"}],
                            "Right": [{"str": ROW[4]}],
                        }
                    ]
                }
            ),
        ),
        (
            "a.csv",
            '\ufeff"corpus","x"\n"query","[lemma=""fire""]"\n"Reference","Left","KWIC","Right","Label"\n"a","</s><s> She said “go”,","fired","it\'\'s off","1"',
        ),
        (
            "a.xml",
            "<export><concordance><line refs='a' label='1'><left>She said “go”,</left><kwic> "
            "fired</kwic><right>it's off</right></line></concordance></export>",
        ),
        (
            "a.tsv",
            "Text ID\tContext before\tQuery_item\tContext after\tSense\n7\tShe said "
            "“go”,\tfired\tit's off\t1",
        ),
        (
            "a.xml",
            "<corpus><lexelt item='fire.v'><instance id='a'><answer senseid='1'/><context>She "
            "said &ldquo;go&rdquo;, <head>fired</head> it's "
            "<head>off</head></context></instance></lexelt></corpus>",
        ),
        (
            "a.train",
            "<lexelt item='fire.v'><instance id='a'><answer senseid='1'/><context>She said “go”, <head>fired</head> "
            "it's off</context></instance></lexelt>\n<lexelt item='gun.n'></lexelt>",
        ),
        (
            "a.xml",
            "<concordance><lines><line label='1'><ref>a</ref><left_context>She said <b>“go”</b>,</left_context>"
            "<kwic> fired </kwic><right_context>it's off</right_context></line></lines></concordance>",
        ),
    ],
    ids=range(16),
)
def test_read_concordance_gives_same_row_for_every_format(name, content):
    assert read_located_rows(write_file(name, content), verb="fire") == [ROW]


def read_lexicon_rows(source):
    return read_pattern_table(source).select(LEXICON_COLUMNS).rows()


def test_read_concordance_parses_antconc():
    for text in (
        "a.txt\tShe said “go”, \tfired \tit's off \n",
        "1\t She said “go”,\tfired it's off\ta.txt\r\n",
    ):
        assert read_located_rows(write_file("a.txt", text * 2)) == [("fire", None, *ROW[2:])] * 2


def test_read_concordance_parses_workbook_with_title_numbers_and_extra_sheets():
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("lines")
    for row in [
        [],
        ["My lines"],
        [],
        [*HEADER.split(), "count"],
        ["fire", 1.0, *ROW[2:], 7],
        [],
        ["fire", "1.10", *ROW[2:], 8.5],
    ]:
        sheet.append(row)
    book.save("a.xlsx")
    concordance = read_concordance("a.xlsx")
    assert concordance.lines.select("pattern", "row").rows() == [("1", 5), ("1.10", 7)]
    assert concordance.table["count"].to_list() == [7, 8.5]


def test_read_concordance_parses_framenet():
    Path("fn/lu").mkdir(parents=True)
    lexical_unit_xml = """<lexUnit POS="{}" name="fire_(up).v" frame="Firing" xmlns="urn:x"><definition>COD: dismiss.</definition><subCorpus><sentence>
        <text>She fired him .</text><annotationSet><layer name="Target"><label start="4" end="8"/></layer></annotationSet></sentence></subCorpus></lexUnit>"""
    write_file("fn/lu/lu1.xml", lexical_unit_xml.format("V"))
    write_file("fn/lu/lu2.xml", lexical_unit_xml.format("N"))
    assert read_located_rows("fn") == [("fire", "Firing", "She", "fired", "him .")]
    assert read_lexicon_rows("fn") == [("fire", "Firing", None, "dismiss.")]


def test_read_concordance_applies_senseval_key():
    write_file("a.key", "fire.v a U 2\n")
    xml = (
        "<corpus><lexelt item='fire.v'><instance id='a'><context>A & B "
        "<head>fired</head></context></instance></lexelt></corpus>"
    )
    assert read_located_rows(write_file("a.xml", xml)) == [
        ("fire", "unassignable|2", "A & B", "fired", "")
    ]


def test_read_concordance_parses_all_words_file_or_directory():
    Path("set").mkdir()
    write_file("set/a.gold.key.txt", "t0 gun%1\nt1 give_up%2 give_up%3\n")
    xml = """<corpus><text><sentence><instance id="t0" lemma="gun" pos="NOUN">Guns</instance>
        <instance id="t1" lemma="give_up" pos="VERB">gave up</instance><wf pos=".">.</wf></sentence></text></corpus>"""
    expected = [("give up", "give_up%2|give_up%3", "Guns", "gave", "up .")]
    assert (
        read_located_rows(write_file("set/a.data.xml", xml)) == read_located_rows("set") == expected
    )


def test_read_pattern_table_parses_each_lexicon_format():
    with raises_cpa_error("'shoot' has no pattern"):
        read_lexicon_rows(write_file("a.csv", "pattern,implicature\n,shoot"))
    expected = [("fire", "1", "[[Human]] fire", "shoot")]
    assert (
        read_lexicon_rows(
            write_file("a.csv", "Verb,Pattern,Notation,Implicature\nfire,1.0,[[Human]] fire,shoot")
        )
        == expected
    )
    assert (
        read_lexicon_rows(write_file("fire.txt", "9\t1\tshoot\t\t\t\t[[Human]] fire")) == expected
    )
    assert read_lexicon_rows(write_file("a.json", json.dumps({"fire": [PDEV_ENTRY]}))) == expected


def test_read_concordance_unquotes_only_spreadsheet_quoted_tsv():
    unquoted_row, quoted_row = 'fire\t1\t" Go\tfire\tnow "\n', 'fire\t1\t""" Go"\tfire\t"now """\n'
    assert (
        read_located_rows(write_file("a.tsv", HEADER + unquoted_row))
        == read_located_rows(write_file("b.tsv", HEADER + quoted_row))
        == [("fire", "1", '" Go', "fire", 'now "')]
    )


def test_read_concordance_requires_mapping_for_unrecognized_columns():
    path = write_file("a.csv", "Left,Verb,Lemma,Right\nShe,fired,Fire,him")
    with raises_cpa_error("no node column among: Left, Verb, Lemma, Right.*--column node="):
        read_located_rows(path)
    assert read_located_rows(path, columns={"node": "Verb"}) == [
        ("fire", None, "She", "fired", "him")
    ]
    with raises_cpa_error("no column 'Mine'"):
        read_located_rows(path, columns={"node": "Verb", "pattern": "Mine"})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.tsv",
            TSV + "fire\t1\tShe fired\thim\n",
            "a.tsv, row 3, has 4 cells under 5 headings.*missing tab",
        ),
        ("a.csv", "left,node,right\nShe,fired,him, twice\n", "row 2.*an extra ','"),
        ("a.csv", 'left,node,right\n"She,fired,him\n', "row 2"),
        ("a.txt", TSV.encode("utf-16"), "not UTF-8 text. Save it as UTF-8"),
        ("a.csv", TSV.encode("utf-16-le"), "not UTF-8 text"),
        ("a.tsv", HEADER, "no lines"),
        ("a.tsv", "", "no row of headings"),
        ("a.tsv", "left\tnode\tright\tpattern\tpattern\na\tb\tc\t1\t2", "several columns could be"),
        ("a.csv", "left,node,right\ncafé,a,b".encode("cp1252"), "Save it as UTF-8"),
        ("a.xlsx", "not a workbook", "not a readable workbook"),
        ("a.json", '{"fire": [{"pattNum": 1, "examples": 3}]}', "not in PDEV's layout"),
        ("a.json", '{"pattNum": ' + "[" * 200_000, "not in PDEV's layout"),
        ("a.jsonl", '{"node": "a"}\n[1]', "line 2"),
        ("a.xml", "<concordance>" + "<a>" * 100_000, "broken XML"),
    ],
    ids=range(14),
)
def test_read_concordance_rejects_invalid_input(name, content, message):
    with raises_cpa_error(message):
        read_located_rows(write_file(name, content))


def test_read_concordance_does_not_expand_xml_entities():
    entities = "".join(f'<!ENTITY é{level + 1} "{f"&é{level};" * 10}">' for level in range(9))
    xml = f'<!DOCTYPE a [<!ENTITY é0 "lol">{entities}]><concordance><line><kwic>&é9;</kwic></line></concordance>'
    assert read_concordance(write_file("a.xml", xml)).table["node"][0] == "&é9;"


def test_read_concordance_succeeds_or_raises_cpa_error_on_any_text():
    fragments = [
        "left",
        "node",
        "right",
        "sentence",
        "pattern",
        "\t",
        "\t",
        ",",
        "\n",
        "\r",
        '"',
        "a.txt",
        "1",
        "\0",
        "{",
        "<lexelt>",
        "'=",
    ]

    @given(
        st.sampled_from(["", "left\tnode\tright\n", "left,node,right\n"]),
        st.lists(st.sampled_from(fragments), max_size=20),
    )
    def check_read(header, parts):
        try:
            concordance = read_concordance(write_file("a.csv", header + "".join(parts)))
        except CpaError as error:
            assert "a.csv" in str(error)
        else:
            assert len(concordance.lines) == len(concordance.table) > 0

    check_read()


def test_notation_parts_classifies_segments():
    text = "[[Human 1 | Physical_Object]] fire {gun} [Adv[Direction]] ([[human"
    assert [segment_type for segment_type, _ in notation.iter_segments(text)] == [
        "type",
        "text",
        "set",
        "text",
        "cue",
        "text",
        "type",
    ]
    assert notation.to_example_sentence(text) == "human physical object fire gun human"


@given(st.text("[]{}()|= a_1"))
def test_notation_parts_is_lossless(text):
    assert "".join(part for _, part in notation.iter_segments(text)) == text


def test_read_concordance_detects_missing_tab_before_final_label():
    text = "left\tnode\tright\tpattern\nShe\tfired\thim\t2\nHe\tfired\tit\n"
    assert [row[1] for row in read_located_rows(write_file("a.tsv", text))] == ["2", None]
    with raises_cpa_error("row 4.*missing tab"):
        read_located_rows(write_file("a.tsv", text + "They fired\ther\t2\n"))


def test_read_concordance_keeps_quoted_word_in_plain_tsv():
    assert (
        read_located_rows(write_file("a.tsv", HEADER + 'fire\t1\t"Stop"\tfire\tnow\n'))[0][2]
        == '"Stop"'
    )


def test_workbook_keeps_all_cells_and_can_contain_lexicon():
    book = openpyxl.Workbook()
    for row in [
        [*HEADER.split(), "year", "mixed"],
        [*ROW, 2016, "n/a"],
        ["fire", "None", *ROW[2:], 7, 3],
    ]:
        book.active.append(row)
    sheet = book.create_sheet("patterns")
    for row in [["pattern", "implicature"], [1, "shoot"], ["1.f", "ask"]]:
        sheet.append(row)
    book.save("a.xlsx")
    table = read_concordance("a.xlsx").table.select("pattern", "year", "mixed")
    assert table.write_csv(include_header=False) == "1,2016,n/a\nNone,7,3\n"
    assert read_lexicon_rows("a.xlsx") == [(None, "1", None, "shoot")]


def test_read_concordance_merges_files_with_different_headers():
    paths = [
        write_file("a.csv", "left,node,right\na,b,c"),
        write_file("b.csv", "Left,KWIC,Right\nd,e,f"),
    ]
    assert read_concordance(paths).table.rows() == [("a", "b", "c"), ("d", "e", "f")]
