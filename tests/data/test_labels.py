import cpa
import polars as pl
import pytest
from cpa import read_concordance
from hypothesis import given
from hypothesis import strategies as st
from support import raises_cpa_error


def make_table(*labels):
    left_contexts = [f"Line {number} said she" for number in range(len(labels))]
    return pl.DataFrame({"pattern": labels, "left": left_contexts, "node": "fired", "right": "it"})


def normalize_labels(*labels):
    return read_concordance(make_table(*labels)).lines["pattern"].to_list()


@pytest.mark.parametrize(
    ("raw_labels", "expected"),
    [
        (
            ["1.10", "1.1", "1.0", "５.", "6.0E+00", "X", "U"],
            ["1.10", "1.1", "1", "5", "6", "x", "u"],
        ),
        (["", "_", "NA", "n/a", "?", "-", "#N/A", "NaN", "0", "none"], [None] * 8 + ["0", "none"]),
        (["Shoot", "shoot ", "SHOOT", " shoot", "Sack"], ["shoot"] * 4 + ["Sack"]),
        (["1", "01", "1?", "1", "007"], ["1"] * 4 + ["007"]),
        (["2", " 2.F", "3.a | 4", "5.s"], ["2", "2", "3|4", "5"]),
        (["1.a", "1.b", "1.c", "2.a"], ["1.a", "1.b", "1.c", "2.a"]),
        (["1.a", "1.c", "2", "2.a", "2.f"], ["1.a", "1.c", "2", "2", "2"]),
        (["Sack", "Sack", "sack.E", "1a", "1a.f", "run.e"], ["Sack"] * 3 + ["1a", "1a", "run.e"]),
        (["1.a", "1.b", "1.e", "2", "2.e", "1.b.e"], ["1.a", "1.b", "1.e", "2", "2", "1.b"]),
        (["go", "go.a", "go.b"], ["go", "go.a", "go.b"]),
    ],
)
def test_read_concordance_normalizes_labels(raw_labels, expected):
    assert normalize_labels(*raw_labels) == expected


@given(st.lists(st.text("10aAb.|? [", max_size=4), min_size=1, max_size=6))
def test_label_grouping_is_independent_of_row_order(labels):
    def make_equality_matrix(normalized):
        return [[other == label for other in normalized] for label in normalized]

    assert make_equality_matrix(normalize_labels(*labels)) == make_equality_matrix(
        normalize_labels(*labels[::-1])[::-1]
    )


def test_fit_treats_notation_as_single_label():
    labels = ["[[Human | Firm]] fire [[Gun]]", "[[Human | Firm]] fire {cook | clerk}"]
    assert set(cpa.Model.fit(make_table(*labels), method="frequent").patterns["pattern"]) == set(
        labels
    )


def test_label_spelling_follows_lexicon_model_or_other_files():
    lexicon = pl.DataFrame({"pattern": ["Sack", "1.a", "1.b"], "implicature": "to"})
    model = cpa.Model.fit(make_table("sack", "SACK", "1.a"), patterns=lexicon, method="frequent")
    assert model.patterns.select("pattern", "implicature").rows() == [("Sack", "to"), ("1.a", "to")]
    test_table = make_table("sack").with_columns(right=pl.lit("them all"))
    assert cpa.evaluate(test_table, model=model).summary["micro"][0] == 1
    assert set(read_concordance([make_table("Sack", "Sack"), test_table]).lines["pattern"]) == {
        "Sack"
    }


@pytest.mark.parametrize("date", ["02-Jan", "Jan-02", "2027-01-02 00:00:00", "1/2/2027", "01. Feb"])
def test_read_concordance_skips_one_date_label_and_rejects_several(date):
    assert read_concordance(make_table("1", "1", date)).reading.set_aside["row"].to_list() == [3]
    with raises_cpa_error("row 3: the label .* is a date, as are 1 more"):
        read_concordance(make_table("1", "1", date, date))


def test_read_concordance_warns_about_label_typos():
    (warning,) = read_concordance(make_table(*"111222", "2a", "1/2", "10", "3")).reading.warnings
    assert warning.endswith("'1/2' (like '1'), '2a' (like '2').")
    (warning,) = read_concordance(make_table(*"111222", *["1 or 2", "(2)"] * 3)).reading.warnings
    assert warning.endswith("'(2)' (like '2'), '1 or 2' (like '1').")
    (warning,) = read_concordance(make_table(*["dismiss"] * 3, "dismis", "shoot")).reading.warnings
    assert warning.endswith(": 'dismis' (like 'dismiss').")


def test_fit_warns_about_unused_and_undefined_patterns():
    lexicon = pl.DataFrame({"pattern": ["1", "2"], "implicature": "to"})
    unused, undefined = cpa.Model.fit(make_table("1", "3", "x"), patterns=lexicon).reading.warnings
    assert "on no line" in unused and unused.endswith(": fire 2.")
    assert "not defined" in undefined and undefined.endswith(": fire 3.")


def test_dash_is_label_only_alongside_plus():
    assert normalize_labels("+", "-", "–", "NA") == ["+", "-", "-", None]
    assert normalize_labels("1", "-", "–", "2") == ["1", None, None, "2"]
