"""The exports of annotation tools, whose labels carry the span of their hit."""

import json

import polars as pl
import pytest
from support import raises_cpa_error, read_located_rows, write_file

ANNOTATIONS = [
    ("Café staff fired a gun, and fired the cook.", 11, 16, "shoot"),
    ("Café staff fired a gun, and fired the cook.", 28, 33, "dismiss"),
]
TEXT = ANNOTATIONS[0][0]
EXPECTED = [
    ("fire", "shoot", "Café staff", "fired", "a gun, and fired the cook."),
    ("fire", "dismiss", "Café staff fired a gun, and", "fired", "the cook."),
]


def test_read_label_studio_csv_gives_line_for_each_span():
    spans = [
        {"start": start, "end": end, "text": "fired", "labels": [label]}
        for _, start, end, label in ANNOTATIONS
    ]
    pl.DataFrame({"id": [1], "text": [TEXT], "label": [json.dumps(spans)]}).write_csv("a.csv")
    assert read_located_rows("a.csv") == EXPECTED


def test_read_doccano_spans_gives_line_for_each_span():
    record = {"id": 1, "text": TEXT, "label": [annotation[1:] for annotation in ANNOTATIONS]}
    assert read_located_rows(write_file("a.jsonl", json.dumps(record))) == EXPECTED


def test_read_doccano_classes_infers_shared_verb():
    records = [
        {"text": "They fired a gun.", "label": ["shoot"]},
        {"text": "The board fires staff.", "label": ["dismiss"]},
        {"text": "She is firing the cook.", "label": []},
        {"text": "Who will fire him?", "label": ["dismiss"]},
        {"text": "A soldier fired twice.", "label": ["shoot"]},
    ]
    rows = read_located_rows(write_file("a.jsonl", "\n".join(map(json.dumps, records))))
    assert {row[0] for row in rows} == {"fire"}
    assert [row[1] for row in rows] == ["shoot", "dismiss", None, "dismiss", "shoot"]


@pytest.mark.parametrize("template", ["{}:{}", "({}, {})", "{}-{}"])
def test_read_span_column_marks_hit(template):
    rows = [(text, template.format(start, end), label) for text, start, end, label in ANNOTATIONS]
    table = pl.DataFrame(rows, schema=["sentence", "offsets", "sense"], orient="row")
    assert read_located_rows(table, columns={"node": "offsets"}) == EXPECTED


def test_read_bold_word_as_hit():
    text = "sentence\tsense\nThey <b>fired</b> a gun.\tshoot\nWe <b>fire</b> staff.\tdismiss\n"
    assert [row[3] for row in read_located_rows(write_file("a.tsv", text))] == ["fired", "fire"]


def test_read_truncated_annotation_names_row():
    table = pl.DataFrame({"text": [TEXT], "label": ['[{"start": 11, "end"']})
    with raises_cpa_error("row 1: the column 'label' holds neither"):
        read_located_rows(table)


def test_read_bracketed_label_as_plain_text():
    table = pl.DataFrame({"sentence": ["They fired a gun."], "label": ["[1] shoot"]})
    assert read_located_rows(table, verb="fire")[0][1] == "[1] shoot"


@pytest.mark.parametrize("span", ["8:13", "9:14", "7:12", "8:14"])
def test_read_span_that_is_off_by_one_takes_nearest_word(span):
    sentence = "She was fired for losing the keys that were in the safe."
    table = pl.DataFrame({"sentence": [sentence], "offsets": [span], "sense": ["dismiss"]})
    assert read_located_rows(table, columns={"node": "offsets"})[0][3] == "fired"


def test_read_doccano_entities_as_spans():
    entities = [
        {"start_offset": start, "end_offset": end, "label": label}
        for _, start, end, label in ANNOTATIONS
    ]
    record = {"text": TEXT, "entities": entities, "relations": []}
    assert read_located_rows(write_file("a.jsonl", json.dumps(record))) == EXPECTED
