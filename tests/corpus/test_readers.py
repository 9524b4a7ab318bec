import bz2
import json
from pathlib import Path

import cpa
import polars as pl
import pytest
from cpa.corpus import readers
from support import make_two_topic_text, raises_cpa_error, write_file
from xopen import xopen

TEXT = "She fired a gun.\nI ran.\n"
PAGE_TEMPLATE = (
    "<page><title>{}</title><ns>0</ns><revision><text "
    "xml:space='preserve'>{}</text></revision></page>"
)


def read_text(path):
    return "".join(block.extract_text() for block in readers.read_blocks(Path(path)))


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz", ".zst"])
def test_read_decompresses_text_and_rejects_truncation(suffix):
    with xopen(f"a.txt{suffix}", "wb") as file:
        file.write(("\ufeff" + TEXT.replace("\n", "\r\n") * 9000).encode())
    assert read_text(f"a.txt{suffix}") == TEXT * 9000
    if suffix:
        with raises_cpa_error("damaged or cut short"):
            read_text(write_file(f"cut.txt{suffix}", Path(f"a.txt{suffix}").read_bytes()[:-9]))


def test_read_uses_text_column_of_jsonl_and_parquet():
    write_file(
        "a.jsonl",
        "".join(json.dumps({"id": 1, "Text": line}) + "\n\n" for line in TEXT.splitlines()),
    )
    pl.DataFrame({"text": [*TEXT.splitlines(), None]}).write_parquet("a.parquet")
    assert read_text("a.jsonl") == read_text("a.parquet") == TEXT


def test_read_detects_wikiextractor_files_by_content():
    write_file("wiki_00", json.dumps({"id": "1", "title": "A", "text": TEXT.strip()}) + "\n")
    write_file("wiki_01", f'<doc id="1" title="A">\n{TEXT}</doc>\n')
    assert read_text("wiki_00") == read_text("wiki_01") == TEXT


def test_read_keeps_input_tags_only_for_penn_tagset():
    conllu = "# text = x\n1-2\tx\n1\tShe\tshe\tPRON\tPRP\t_\n2\tran\trun\tVERB\t{}\t_\n\n"
    vertical = "<?xml version='1.0'?>\n<!-- a\nb -->\n<doc>\n<s>\nShe\tPRP\tshe-d\n<g/>\nran\t{}\trun-v\n</s>\n</doc>\n"
    for name, template in [("a.conllu", conllu), ("a.vert", vertical)]:
        assert (
            read_text(write_file(name, template.format("VBD")))
            == "She\tPRP\tshe\nran\tVBD\trun\n\n"
        )
        assert read_text(write_file(name, template.format("VVD"))) == "She ran\n"


def test_read_streams_wikipedia_dump_as_plain_text():
    page = PAGE_TEMPLATE.format(
        "A", "'''I''' saw a [[ship|boat]] {{convert|5|m|ft}} long.&lt;ref&gt;No.&lt;/ref&gt;"
    )
    dump_path = write_file("a.xml", f"\ufeff<mediawiki>{page * 20_000}</mediawiki>")
    assert read_text(dump_path) == "I saw a boat 5 m long.\n" * 20_000
    assert max(len(block.pages) for block in readers.read_blocks(dump_path)) < 1_200_000


def test_read_splits_long_line_into_bounded_chunks_at_word_boundaries():
    chunks = [
        chunk.raw_text for chunk in readers.read_blocks(write_file("a.txt", "seven " * 900_000))
    ]
    assert max(map(len, chunks)) < 2 * readers.MAX_PARAGRAPH_CHARS
    assert "".join(chunks).split() == ["seven"] * 900_000


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"a caf\xe9 here", "a.txt is not UTF-8.*a caf"),
        ("a.txt", "text".encode("utf-16-le"), "not UTF-8"),
        ("a.txt", " \n\n", "no words in a.txt"),
        ("a.vec", "2 2\na 0.1 -0.2\nb 0.3 0.4\n", "holds word vectors"),
        ("a.csv", "id,text\n1,She ran\n2,He fell\n", "is a table, not running text"),
        ("a.pdf", "%PDF", "does not read .pdf"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2"),
        ("a.jsonl", '{"words": "a"}\n', "no text column, only: words"),
        ("a.jsonl", "[" * 100_000, "line 1"),
        ("a.parquet", "PAR1", "not a readable Parquet"),
        ("a.conllu", "1 She she\n", "line 1, is not CoNLL-U"),
        ("a.xml", "<TEI/>", "not a Wikipedia dump"),
        ("a.xml", "<mediawiki>" + PAGE_TEMPLATE.format("A", "b")[:-20], "middle of a page"),
        (
            "a.xml",
            "<mediawiki>" + PAGE_TEMPLATE.format("A", "&bomb;"),
            "a.xml at or soon after the page 'A'",
        ),
    ],
    ids=range(14),
)
def test_prepare_rejects_invalid_input(name, content, message):
    with raises_cpa_error(message):
        cpa.prepare(write_file(name, content), "corpus", tagger="none")


def test_read_multistream_bzip2_is_complete_or_raises():
    first_stream, second_stream = (
        bz2.compress(f"{word}\n".encode() * 300_000) for word in ("one", "two")
    )
    multistream = first_stream + bz2.compress(b"") + second_stream + bz2.compress(b"")
    assert read_text(write_file("a.txt.bz2", multistream)) == "one\n" * 300_000 + "two\n" * 300_000
    bit_flipped = second_stream[:20] + bytes([second_stream[20] ^ 1]) + second_stream[21:]
    for corrupt_stream in (
        b"X" + second_stream[1:],
        bytes(len(second_stream)),
        second_stream[:2],
        bit_flipped,
    ):
        with raises_cpa_error("a.txt.bz2 is damaged"):
            read_text(write_file("a.txt.bz2", first_stream + corrupt_stream))


def test_prepare_keeps_file_order_when_reading_concurrently():
    texts = [
        f"{name} word\n" * count for name, count in enumerate([90_000, 3, 2, 60_000, 1, 40_000])
    ]
    names = [
        f"{index}.txt{suffix}"
        for index, suffix in enumerate([".bz2", "", ".gz", ".zst", "", ".xz"])
    ]
    for name, text in zip(names, texts, strict=True):
        with xopen(name, "w") as file:
            file.write(text)
    single_threaded, multithreaded = (
        cpa.prepare(names, f"by{count}", tagger="none", threads=count) for count in (1, 4)
    )
    assert single_threaded.shard_names == multithreaded.shard_names
    assert (
        "".join(block.raw_text for block in multithreaded.iter_blocks()).split()
        == "".join(texts).split()
    )
    write_file("3.txt.zst", b"damaged")
    with raises_cpa_error("3.txt.zst is damaged"):
        cpa.prepare(names, "by4", tagger="none", threads=4)


@pytest.mark.parametrize(
    ("line_counts", "threads", "expected"),
    [([9000], 1, [1]), ([9000], 6, [6]), ([9000] * 3, 6, [2, 2, 2]), ([90_000, 10], 8, [4, 7])],
)
def test_prepare_divides_threads_among_bzip2_files(line_counts, threads, expected, monkeypatch):
    import indexed_bzip2

    requested_threads, original_open = [], indexed_bzip2.open

    def record_open(path, parallelization):
        requested_threads.append(parallelization)
        return original_open(path, parallelization)

    monkeypatch.setattr(indexed_bzip2, "open", record_open)
    files = [
        write_file(f"{index}.txt.bz2", bz2.compress(make_two_topic_text(count * 20).encode()))
        for index, count in enumerate(line_counts)
    ]
    cpa.prepare(files, "corpus", tagger="none", threads=threads)
    assert sorted(requested_threads) == expected
