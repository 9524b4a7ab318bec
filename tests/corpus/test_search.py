import json
from pathlib import Path

import cpa
import numpy as np
import polars as pl
import pytest
from cpa import demo
from cpa.corpus.shard_metadata import BLANK_LINE_MARKER, FILE_MARKER, DocumentTracker
from hypothesis import given
from hypothesis import strategies as st
from support import raises_cpa_error, run_cli_error, run_cli_ok, write_file

TEXT = """\
It rained all that day. The old and tired soldier fired his gun (twice), \
and didn’t hit a “thing”. Then he left.
She gave up smoking. He gave the whole idea up. They gave a talk.

The fire went out. The firm has fired two clerks—so they say—at noon. We are going to fire it.
"""


@pytest.fixture(scope="module")
def small_corpus(tmp_path_factory):
    directory = tmp_path_factory.mktemp("small")
    (directory / "a.txt").write_text(TEXT, encoding="utf-8")
    records = [
        {"title": "Kilns", "text": "One.\n\nPotters fired the clay."},
        {"text": "Guns fired."},
    ]
    (directory / "b.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    page = "<page><title>Q&amp;A</title><ns>0</ns><text>He [[fired]] the cook.</text></page>"
    (directory / "c.xml").write_text(f"<mediawiki>{page}</mediawiki>")
    rows = [
        '<doc id="d7">',
        "She\tPRP\tshe",
        "fired\tVBD\tfire",
        "it\tPRP\tit",
        ".\t.\t.",
        "</doc>",
    ]
    (directory / "d.vrt").write_text("\n".join(rows))
    return cpa.prepare(directory, tmp_path_factory.mktemp("prepared") / "corpus")


def test_find_lines_returns_spacing_full_sentences_and_sources(small_corpus):
    lines = cpa.find_lines("fire", small_corpus)
    assert lines.columns == ["id", "verb", "pattern", "left", "node", "right", "source"]
    assert lines.select("left", "node", "right").row(0) == (
        "It rained all that day. The old and tired soldier",
        "fired",
        "his gun (twice), and didn’t hit a “thing”.",
    )
    assert lines["right"][1] == "two clerks—so they say—at noon."
    assert lines["source"].to_list() == [
        "a.txt, document 1",
        "a.txt, document 2",
        "a.txt, document 2",
        "b.jsonl, Kilns",
        "b.jsonl, document 2",
        "c.xml, Q&A",
        "d.vrt, d7",
    ]
    assert lines["right"][-1] == "it." and lines["pattern"].is_null().all()
    assert cpa.find_lines("Fired", small_corpus).equals(lines)


def test_prepare_keeps_sources_when_extending_corpus(small_corpus):
    extended_corpus = cpa.prepare(
        [small_corpus.directory, write_file("e.txt", "I fired him.")], "larger"
    )
    sources = cpa.find_lines("fire", small_corpus)["source"].to_list()
    assert cpa.find_lines("fire", extended_corpus)["source"].to_list() == [
        *sources,
        "e.txt, document 1",
    ]


@given(st.lists(st.lists(st.booleans(), max_size=5), min_size=1, max_size=5))
def test_documents_are_numbered_across_shards(shards):
    """In `shards`, True is a paragraph of one token and False is an empty line."""
    documents, actual, expected = DocumentTracker(), [], []
    document_number, starts_document = 0, True
    for index, shard in enumerate(shards):
        boundary_markers = [(0, FILE_MARKER + "a")] * (index == 0)
        boundary_markers += [
            (sum(shard[:position]), BLANK_LINE_MARKER)
            for position, is_text in enumerate(shard)
            if not is_text
        ]
        metadata = documents.build_metadata(np.array([1, 0] * sum(shard)), None, boundary_markers)
        actual += metadata.get_sources(2 * np.arange(sum(shard)))
        for is_text in shard:
            document_number += is_text and starts_document
            starts_document = not is_text
            expected += [f"a, document {document_number}"] * is_text
    assert actual == expected


def test_find_lines_matches_split_phrase_and_skips_going_to(small_corpus):
    lines = cpa.find_lines("give up", small_corpus)
    assert [right[:9] for right in lines["right"]] == ["up smokin", "the whole"]
    assert set(lines["verb"]) == {"give up"}
    assert cpa.find_lines("go", small_corpus)["node"].to_list() == ["went"]


def test_find_lines_matches_sketch_collocate_counts(corpus):
    for relation, word, count, _ in cpa.Sketches.of(corpus).collocates("fire-v").rows():
        assert len(cpa.find_lines("fire", corpus, collocates={relation: word})) == count
    lines = cpa.find_lines("fire", corpus, collocates={"object": "Shot"})
    assert (lines["left"] + lines["right"]).str.contains("shot").all()


def test_find_lines_sample_is_seeded_deduplicated_and_prefix_stable(corpus):
    sample, larger_sample, reseeded_sample = (
        cpa.find_lines("fire", corpus, sample=size, seed=seed)
        for size, seed in [(10, 1), (20, 1), (10, 2)]
    )
    assert (
        len(sample) == 10
        and larger_sample[:10].equals(sample)
        and not reseeded_sample.equals(sample)
    )
    assert larger_sample.join(cpa.find_lines("fire", corpus), on=["id", "left"]).height == 20
    assert not larger_sample.select("left", "right").is_duplicated().any()


def test_concordance_command_writes_unlabelled_table_and_aligned_kwic(corpus):
    run_cli_ok("concordance", "fire", "--corpus", corpus.directory, "--sample", 20, "-o", "a.xlsx")
    import_report = cpa.read_concordance("a.xlsx").reading
    assert (import_report.verbs, import_report.unlabelled) == ({"fire": 20}, 20)
    output_lines = run_cli_ok(
        "concordance", "fire", "--corpus", corpus.directory
    ).stdout.splitlines()
    assert {line[47:50].lower() for line in output_lines} == {"fir"}


def test_find_lines_rejects_invalid_query_with_hint(small_corpus):
    for verb, collocates, message in [
        ("frie", {}, "no verb 'frie'. Try: fire"),
        ("fire", {"objekt": "gun"}, "no relation 'objekt'"),
        ("fire", {"object": "bun"}, "no line of 'fire' with object=bun"),
        ("", {}, "Give a verb"),
        ("fire", {"object": ["gun"]}, "as in"),
        ("fire up", {}, "no line of 'fire up'"),
    ]:
        with raises_cpa_error(message):
            cpa.find_lines(verb, small_corpus, collocates=collocates)
    cpa.prepare(demo.TEXT, "bare", tagger="none")
    assert "has no tags" in run_cli_error("concordance", "fire", "--corpus", "bare")
    assert "RELATION=WORD" in run_cli_error(
        "concordance", "fire", "--corpus", "bare", "--with", "gun"
    )


def test_tag_files_tags_prepared_corpus_for_all_verbs_or_one(small_corpus, corpus, model):
    run_cli_ok("tag", corpus.directory, "-m", model.path, "-o", "all.csv")
    model.tag_files(corpus.directory, "fire.csv", verb="fire")
    all_rows, fire_rows = pl.read_csv("all.csv"), pl.read_csv("fire.csv")
    assert set(all_rows["verb"]) == set(model.verbs)
    assert all_rows.filter(verb="fire")["id", "predicted"].equals(fire_rows["id", "predicted"])
    lines = cpa.find_lines("fire", corpus)
    assert fire_rows["predicted"].cast(str).to_list() == model.predict(lines)["predicted"].to_list()
    assert not cpa.read_concordance("fire.csv").has_labels
    with raises_cpa_error("no words"):
        cpa.prepare(write_file("empty.txt", "1 2 3"), "stopped")
    assert "not a finished corpus" in run_cli_error("tag", "stopped", "-m", model.path)
    assert "by itself" in run_cli_error(
        "tag", small_corpus.directory, Path(demo.TEXT), "-m", model.path
    )
