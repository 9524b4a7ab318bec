"""One splitter decides where sentences end, for features, examples and batches of prose."""

import cpa
import pytest
from cpa.text.sentences import split_passages, trim_to_sentence
from hypothesis import given
from hypothesis import strategies as st
from support import write_file

ABBREVIATED = ["Dr. Smith's", "Mrs. Lee's", "J. R. Hartley's", "the U.S. Army's", "Wm. Ray's"]


@pytest.mark.parametrize("owner", ABBREVIATED)
def test_trim_to_sentence_continues_past_abbreviation(owner):
    right = f" {owner} old pistol at the wall."
    left, trimmed = trim_to_sentence("It rained. Then Mr. Fox ", "fired", f"{right} He left.")
    assert (left, trimmed.rstrip()) == ("Then Mr. Fox ", right)


@pytest.mark.parametrize("owner", ABBREVIATED)
def test_features_and_sketches_reach_object_after_abbreviation(owner, lines):
    text = f"They fired {owner} old pistol at the wall."
    tagged = cpa.Model.fit(lines).tag(text, verb="fire")
    assert tagged["pattern"].to_list() == ["1"]
    corpus = cpa.prepare(write_file("a.txt", text), "corpus")
    assert len(cpa.find_lines("fire", corpus, collocates={"object": "pistol"})) == 1


@given(st.lists(st.sampled_from(["It rained.", "Dr.", "word", "x" * 30]), max_size=30))
def test_split_passages_keeps_text_and_limit(words):
    text = " ".join(words)
    passages = list(split_passages(text, 25))
    assert "".join(passages) == text
    assert all(0 < len(passage) <= 25 for passage in passages)
