import gzip
import io
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from cpa import CpaError, Model, Vectors
from hypothesis import given
from hypothesis import strategies as st
from support import make_lines_table, raises_cpa_error, write_file

VECTOR_BYTES = np.array([1, 2], "<f4").tobytes()


def make_vectors(words, rows):
    return Vectors("".join(word + "\n" for word in words), np.array(rows, np.float32))


def read_strict_word2vec(name):
    """Reference reader that accepts only the format that word2vec writes."""
    content = Path(name).read_bytes()
    file = io.BytesIO(gzip.decompress(content) if name.endswith(".gz") else content)
    word_count, dim = map(int, file.readline().split(b" "))
    words, rows = [], []
    for _ in range(word_count):
        words.append(b"".join(iter(lambda: file.read(1), b" ")).decode())
        if ".bin" in name:
            rows.append(np.frombuffer(file.read(4 * dim), "<f4"))
            assert file.read(1) == b"\n"
        else:
            rows.append([float(number) for number in file.readline().split(b" ")])
    assert not file.read()
    return words, np.array(rows, np.float32)


@pytest.mark.parametrize("name", ["a.txt", "a.bin", "a.bin.gz"])
def test_export_writes_word2vec_format_and_round_trips(name):
    original = make_vectors(
        ["new york", "\xa0", 'é"'], np.random.default_rng(1).normal(size=(3, 5))
    )
    original.export(name)
    reloaded, (words, matrix) = Vectors.load(name), read_strict_word2vec(name)
    assert reloaded.words == words == ["new_york", "\xa0", 'é"']
    assert np.array_equal(reloaded.matrix, original.matrix) and np.array_equal(
        matrix, original.matrix
    )


def test_export_keeps_pos_tags(vectors):
    vectors.export("a.bin")
    assert np.array_equal(Vectors.load("a.bin")["Fired"], vectors["fired-v"])


@pytest.mark.parametrize(
    ("content", "expected_words"),
    [
        ("2 2\nfire 1 2 \n\xa0 1 2 \n", ["fire", "\xa0"]),
        ("fire 1 2\r\n. . . 1 2\r\n\r\n", ["fire", ". . ."]),
        ("\ufeff2 2\n\nfire 1 2\n3 1 2", ["fire", "3"]),
        (b"2 2\nfire " + VECTOR_BYTES + b"caf\xc3 " + VECTOR_BYTES, ["fire", "caf\ufffd"]),
        (b"2 2\nfire " + VECTOR_BYTES + b"\nice " + VECTOR_BYTES + b"\n", ["fire", "ice"]),
    ],
)
def test_load_reads_third_party_formats(content, expected_words):
    loaded = Vectors.load(write_file("a", content))
    assert (loaded.words, loaded.matrix.tolist()) == (expected_words, [[1, 2], [1, 2]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("3 2\na 1 2\n", "promises 3"),
        ("a 1 2\nb 1\n", "vector 2"),
        ("a 1 nan\n", "'a' is not all numbers"),
        (b"1 2\na \x00\x01", "cut short"),
        ("", "not a file of vectors"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", "a whole fastText model"),
        (b"PK\x03\x04", "a zip archive"),
    ],
)
def test_load_rejects_malformed_files(content, message):
    with raises_cpa_error(message):
        Vectors.load(write_file("a", content))


def test_load_converts_third_party_pos_tags(caplog):
    loaded = Vectors.load(
        write_file("a", "fire_VERB 1 0\ngun_NOUN 0 1\nCook_NN 2 0\nthe_DET 1 1\n")
    )
    assert loaded.words == ["fire-v", "gun-n", "cook-n", "the-det"]
    model = Model.fit(
        make_lines_table(("1", "*Fired* gun"), ("2", "*Fired* cook")),
        method="prototype",
        vectors=loaded,
    )
    assert model.predict(make_lines_table((None, "He *fired* cooks")))["predicted"][0] == "2"
    assert "lack most words" not in caplog.text
    Model.fit(make_lines_table(("1", "*Fired* a rifle")), vectors=loaded)
    assert "lack most words" in caplog.text


def test_load_succeeds_or_raises_cpa_error_on_any_bytes():
    @given(
        st.lists(
            st.sampled_from([b"1", b"2", b" ", b"\n", b"a", b"1e99", b"\xff", VECTOR_BYTES]),
            max_size=14,
        )
    )
    def check_load(parts):
        try:
            loaded = Vectors.load(write_file("a", b"".join(parts)))
        except CpaError as error:
            assert str(error).startswith(("a ", "a,", "In a"))
        else:
            assert len(loaded.words) == len(loaded.matrix) and np.isfinite(loaded.matrix).all()

    check_load()


def test_similar_does_not_copy_matrix():
    matrix = np.random.default_rng(1).normal(size=(20_000, 100))
    make_vectors([f"w{row}" for row in range(len(matrix))], matrix).save("a")
    cosines = matrix @ matrix[7] / np.linalg.norm(matrix, axis=1)
    tracemalloc.start()
    neighbours = Vectors.load("a").similar("w7", 3)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert neighbours["word"].to_list() == [f"w{row}" for row in np.argsort(-cosines)[1:4]]
    assert peak_bytes < Path("a").stat().st_size / 4


def test_similar_suggests_alternative_for_unknown_word(vectors):
    with raises_cpa_error("no 'fired-j'. They have 'fired-v'"):
        vectors.similar("fired-j")


def test_analogy_reports_accuracy_and_coverage_by_category():
    analogy_vectors = make_vectors(
        ["man", "woman", "king", "queen", "dog"],
        [[1, 0, 0], [0, 1, 0], [1, 0, 1], [0, 1, 1], [0, 0, -1]],
    )
    questions = write_file(
        "q", ": royal\nMan woman king queen\nman woman king dog\n: pets\nman woman dog cat\n"
    )
    assert analogy_vectors.analogy(questions).select("category", "accuracy", "coverage").rows() == [
        ("royal", 0.5, 1),
        ("pets", None, 0),
        ("all", 0.5, 2 / 3),
    ]
    with raises_cpa_error("line 1"):
        analogy_vectors.analogy(write_file("q", "man woman king\n"))
