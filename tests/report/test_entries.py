import json
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import cpa
import numpy as np
import polars as pl
import pytest
from cpa.entries.examples import trim_to_sentences
from cpa.ml import prevalence
from hypothesis import given
from hypothesis import strategies as st
from support import make_lines_table, raises_cpa_error, run_cli_error, run_cli_ok, write_file

INJECTION_PAYLOAD = "<script>*a*</script> [b](c)"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    lines = make_lines_table(
        ("1", "It rained. Then Mr. Lee *fired* the data at Dr. Ray. He left."),
        ("1", "and so he *fired* the data into"),
        ("1", f"She *fired* {INJECTION_PAYLOAD.replace('*', '_')} guns."),
        ("1.a", "She *fired* a look at him."),
        ("2", "They *fired* the cook."),
        ("u", "It *fired* oddly."),
        ("x", "The *fire* is out."),
    ).with_columns(source=pl.format("book {}", pl.int_range(pl.len())))
    patterns = pl.DataFrame(
        {"pattern": ["1"], "notation": ["[[Human]] fire {gun}"], "implicature": [INJECTION_PAYLOAD]}
    )
    path = tmp_path_factory.mktemp("entries") / "model.cpa"
    cpa.Model.fit(lines, patterns=patterns).save(path)
    return cpa.Model.load(path)


def test_entry_has_full_examples_surface_collocates_and_exploitations(model):
    entry = model.entry("fire")
    assert entry.select("pattern", "share").rows() == [
        ("1", 0.8),
        ("2", 0.2),
        ("u", None),
        ("x", None),
    ]
    first_pattern = entry.row(0, named=True)
    assert first_pattern["examples"][0] == {
        "left": "Then Mr. Lee",
        "node": "fired",
        "right": "the data at Dr. Ray.",
        "source": "book 0",
    }
    assert first_pattern["examples"][-1]["left"] == "and so he"
    assert [item["exploitation"] for item in first_pattern["exploitations"]] == ["1.a"]
    words = {item["word"] for item in first_pattern["collocates"]}
    assert {"data", "Lee"} <= words and not {"he", "she", "datum"} & words
    stdout = run_cli_ok("show", "-m", model.path).stdout
    assert "Exploitation 1.a: She fired a look at him. (book 3)" in stdout
    assert "Lines that fit no pattern: 1." in stdout and "draft" not in stdout


@given(
    st.lists(st.sampled_from(["Ab", "cd", "efg.", "Mr.", "“Hi!”", "x" * 90]), max_size=30),
    st.data(),
)
def test_as_sentences_trims_at_word_boundaries(words, data):
    node_index = data.draw(st.integers(0, len(words)))
    line = {
        "left": " ".join(words[:node_index]),
        "node": "fired",
        "right": " ".join(words[node_index:]),
    }
    left, _, right = trim_to_sentences(pl.DataFrame([line])).row(0)
    left, right = left.removeprefix("…").split(), right.removesuffix("…").split()
    assert words[node_index - len(left) : node_index + len(right)] == left + right


def test_show_escapes_user_text_in_each_format(model):
    class TextCollector(HTMLParser):
        texts = ""

        def handle_data(self, data):
            self.texts += data

    for suffix in ("html", "md", "json"):
        run_cli_ok("show", "-m", model.path, "-o", f"a.{suffix}")
    html = Path("a.html").read_text(encoding="utf-8")
    parser = TextCollector()
    parser.feed(html)
    assert INJECTION_PAYLOAD in parser.texts and "<script" not in html and "http" not in html
    assert r"\<script\>\*a\*\</script\> \[b\](c)" in Path("a.md").read_text(encoding="utf-8")
    (entry,) = json.loads(Path("a.json").read_text(encoding="utf-8"))["entries"]
    assert entry["senses"][0]["definitions"][0] == {
        "definitionType": "implicature",
        "text": INJECTION_PAYLOAD,
    }
    for example in entry["senses"][0]["examples"]:
        (marker,) = example["headwordMarkers"]
        assert example["text"][marker["startIndex"] : marker["endIndex"]] == "fired"
    assert ".html, .md, .json" in run_cli_error("show", "-m", model.path, "-o", "a.pdf")


def test_write_entries_flags_drafted_text_in_each_format(model):
    drafted_fields = pl.DataFrame({"verb": "fire", "pattern": ["1"], "part": "notation"})
    drafted_model = replace(model, entries=replace(model.entries, drafted=drafted_fields))
    for suffix, marker in {
        "html": ">drafted notation<",
        "md": "*drafted notation*",
        "json": '\n      "drafted-notation"',
    }.items():
        for source_model, expected_count in [(model, 0), (drafted_model, 1)]:
            cpa.write_entries(source_model, f"a.{suffix}")
            assert Path(f"a.{suffix}").read_text(encoding="utf-8").count(marker) == expected_count


def test_prevalence_estimate_corrects_classifier_bias():
    """Half of class 1 is misclassified as class 0, and class 2 is excluded from the total."""
    confusions = np.array([[200, 0, 0], [100, 100, 0], [0, 0, 100]])
    proportions, low, high = prevalence.estimate_prevalence(
        confusions, np.array([750, 250, 500]), np.arange(3) < 2
    )
    assert proportions.sum() == pytest.approx(1) and 0.35 < proportions[1] < 0.5
    assert low[1] < 0.5 < high[1] and high[1] - low[1] < 0.35


def test_entry_estimates_corpus_prevalence(lines, vectors, corpus):
    model = cpa.Model.fit(lines, vectors=vectors)
    entry = model.entry("fire", corpus=corpus)
    predicted = model.predict(cpa.find_lines("fire", corpus, sample=3000))["predicted"]
    for pattern, proportion, low, high in entry[
        "pattern", "corpus_share", "corpus_low", "corpus_high"
    ].rows():
        assert low < proportion < high and proportion == pytest.approx(
            (predicted == pattern).mean(), abs=0.1
        )
    model.save("a.cpa")
    assert (
        "with 95% intervals"
        in run_cli_ok("show", "-m", "a.cpa", "--corpus", corpus.directory).stdout
    )
    cpa.prepare(write_file("a.txt", "She fired the gun."), "small")
    assert model.entry("fire", corpus="small")["corpus_share"].is_null().all()
    with raises_cpa_error("does not know how it errs"):
        cpa.Model.fit(lines, method="frequent").entry("fire", corpus=corpus)


def test_sketch_command_accepts_inflected_form_or_phrase(corpus):
    run_cli_ok("sketch", "fired", "--corpus", corpus.directory, "-o", "a.csv")
    table = pl.read_csv("a.csv")
    assert set(table["word"]) == {"fire-v"} and table["count"][0] > 1
    phrase_sketch = cpa.sketch("fire at", corpus)
    assert 0 < phrase_sketch["count"].sum() < table["count"].sum()
    assert "fire at" in run_cli_ok("sketch", "fire at", "--corpus", corpus.directory).stdout


def test_eval_command_writes_scores_and_fits_narrow_terminal(lines, vectors_file):
    cpa.write_table(lines, "a.csv")
    Path("other-vectors.cpa").symlink_to(vectors_file)
    vector_options = "--vectors", vectors_file, "--vectors", "other-vectors.cpa"
    result = run_cli_ok(
        "eval", "a.csv", *vector_options, "-o", "b.csv", "--html", "c.html", env={"COLUMNS": "80"}
    )
    table = pl.read_csv("b.csv")
    assert table.filter(pl.col("verb").is_null())["system"].n_unique() == 6 < len(table)
    by_verb = result.stdout.partition("F1, averaged")[0]
    assert all(system in by_verb for system in table["system"])
    assert "seed 1: <code>cpa eval a.csv" in Path("c.html").read_text(encoding="utf-8")


def test_dmlex_keeps_definitions_for_meaning_and_examples_unique():
    lines = make_lines_table(
        ("1", "He *fired* a gun and then fired a rocket."),
        ("1", "He fired a gun and then *fired* a rocket."),
        ("2", "They *fired* the cook."),
    )
    patterns = pl.DataFrame({"pattern": ["1"], "implicature": ["shoots"]})
    model = replace(cpa.Model.fit(lines, patterns=patterns), credits="WordNet 3.0, Princeton")
    cpa.write_entries(model, "a.json")
    resource = json.loads(Path("a.json").read_text(encoding="utf-8"))
    (entry,) = resource["entries"]
    sense = entry["senses"][0]
    assert "indicator" not in sense
    assert [definition["text"] for definition in sense["definitions"]] == ["shoots"]
    assert [len(example["headwordMarkers"]) for example in sense["examples"]] == [2]
    descriptions = {label["tag"]: label["description"] for label in resource["labelTags"]}
    assert {"pattern 1", "share 67%"} <= set(sense["labels"]) <= descriptions.keys()
    assert descriptions[entry["labels"][0]] == "WordNet 3.0, Princeton"


def test_dmlex_xml_has_same_content_as_json(model):
    for suffix in ("json", "xml"):
        cpa.write_entries(model, f"a.{suffix}")
    (entry,) = json.loads(Path("a.json").read_text(encoding="utf-8"))["entries"]
    root = ElementTree.parse("a.xml").getroot()
    assert root.tag == "{http://docs.oasis-open.org/lexidma/ns/dmlex-1.0}lexicographicResource"
    for element, sense in zip(root.findall("{*}entry/{*}sense"), entry["senses"], strict=True):
        assert [label.get("tag") for label in element.findall("{*}label")] == sense["labels"]
        for name in ("definition", "example"):
            texts = ["".join(text.itertext()) for text in element.findall(f"{{*}}{name}/{{*}}text")]
            assert texts == [item["text"] for item in sense[f"{name}s"]]
        assert {marker.text for marker in element.findall(".//{*}headwordMarker")} == {"fired"}
