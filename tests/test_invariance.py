"""A line's answer does not depend on its batch, the cache, its file's order or its letter case."""

import cpa
import polars as pl
import pytest
from cpa import demo
from cpa.features.encoder import cache
from cpa.text.truecasing import restore_case
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from simulated import make_near_duplicates, make_synthetic_lines, remove_labels
from support import HELD_OUT_PATH, get_method_options

BUILT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture
def unseen():
    return cpa.read_concordance(HELD_OUT_PATH).table


def assert_order_invariant(compute, table):
    table = table.with_row_index("id")
    shuffled = table.sample(fraction=1, shuffle=True, seed=5)
    assert_frame_equal(compute(shuffled).sort("id"), compute(table), check_exact=True)


@pytest.mark.parametrize("encoder", [BUILT_ENCODER, "starter"])
def test_predict_is_independent_of_batch_and_order(encoder, starter, lines, unseen, monkeypatch):
    model = cpa.Model.fit(lines, encoder=encoder)
    monkeypatch.setattr(cache, "read_embeddings", lambda _: {})
    together = model.predict(unseen)
    alone = pl.concat(model.predict(unseen[index]) for index in range(12))
    assert_frame_equal(alone, together.head(12), check_exact=True)
    assert_order_invariant(model.predict, unseen)
    monkeypatch.undo()
    assert_frame_equal(model.predict(unseen), together, check_exact=True)


@pytest.mark.parametrize("method", ["blend", "svm"])
def test_finish_is_independent_of_row_order(method, vectors):
    labelled = make_synthetic_lines(120, signal_rate=0.6)
    table = pl.concat(
        [
            labelled,
            make_near_duplicates(labelled[:20]),
            remove_labels(make_synthetic_lines(40, seed=2)),
        ]
    )
    options = get_method_options(method, vectors)
    assert_order_invariant(lambda rows: cpa.finish(rows, **options).table, table)


def test_finish_without_labels_is_independent_of_row_order(starter, unseen):
    assert_order_invariant(lambda rows: cpa.finish(rows).table, unseen.drop("pattern"))


def test_draft_is_independent_of_row_order(starter, lines):
    table = lines.filter(verb="fire").drop("pattern")
    assert_order_invariant(lambda rows: cpa.draft(rows).predict(rows), table)


def test_capitals_do_not_change_predictions(model, unseen):
    capitals = unseen.with_columns(pl.col("left", "node", "right").str.to_uppercase())
    assert model.predict(capitals)["predicted"].equals(model.predict(unseen)["predicted"])


def test_tag_finds_same_verbs_and_spans_in_capitals(starter):
    texts = [text for text in demo.TEXT.read_text().splitlines() if " fired " in text][:20]
    expected = starter.tag(texts, verb="fire")
    actual = starter.tag([text.upper() for text in texts], verb="fire")
    columns = ["text", "start", "end", "pattern"]
    assert_frame_equal(actual.select(columns), expected.select(columns))
    assert set(actual["node"]) == {"FIRED"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("THEY FIRED DR. SMITH'S COOK. I LEFT.", "They fired Dr. Smith's cook. I left."),
        ("The BBC fired a NATO expert.", "The BBC fired a NATO expert."),
        ("She fired the gun.", "She fired the gun."),
    ],
)
def test_restore_case_keeps_names_and_acronyms(text, expected):
    assert restore_case([text]) == [expected]


@given(st.text("ABßİǅé .'1", max_size=40))
def test_restore_case_keeps_character_offsets(text):
    (restored,) = restore_case([text])
    assert [char.casefold() for char in restored] == [char.casefold() for char in text]
