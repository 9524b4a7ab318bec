"""Third-party vector formats: word2vec binary and text, fastText `.vec`, and GloVe."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray
from xopen import xopen

from cpa import _core
from cpa._core import CpaError
from cpa.utils.arrays import Float32Array
from cpa.utils.files import get_format_suffix, open_binary, write_user_output
from cpa.utils.progress import track_progress

_MAX_LINE_BYTES = 1 << 20
_BATCH_SIZE = 4096
_ERROR_BY_MAGIC_BYTES = {
    b"\xba\x16\x4f\x2f": "a whole fastText model. Give the .vec file that comes with it",
    b"PK\x03\x04": "a zip archive. Unpack it, and give the file of vectors that it holds",
    b"\x80": "a Python pickle, such as gensim's. Export it with save_word2vec_format",
    b"\x93NUMPY": "a NumPy array, with no words. Export it in word2vec's format",
    b"\xff\xfe": "not UTF-8 text. Save it as UTF-8",
}
_WORD_CLASS_BY_UPOS = {"VERB": "v", "AUX": "v", "NOUN": "n", "PROPN": "n", "ADJ": "j", "ADV": "r"}
_TAGGED_WORD = re.compile(r"(.+)[_|/]([A-Z]{1,5}\$?)")


def read_vectors(path: Path) -> tuple[list[str], Float32Array]:
    """Return the words and the matrix in `path`, detecting the format from its content."""
    words: list[str] = []
    matrix_bytes = bytearray()
    with open_binary(path) as file:
        first_line = file.readline(_MAX_LINE_BYTES).removeprefix(b"\xef\xbb\xbf")
        for magic, message in _ERROR_BY_MAGIC_BYTES.items():
            if first_line.startswith(magic):
                raise CpaError(f"{path} is {message}.")
        header = re.fullmatch(rb"\s*(\d{1,10})\s+(\d{1,5})\s*", first_line)
        expected_count, dim = (
            (int(header[1]), int(header[2])) if header else (None, len(first_line.split()) - 1)
        )
        if dim < 1:
            raise CpaError(
                f"{path} is not a file of vectors. Give cpa's own, or word2vec, "
                "fastText or GloVe text."
            )
        first_line = file.readline(_MAX_LINE_BYTES) if header else first_line
        is_text = not header or not first_line.strip() or _parse_line(first_line, dim)
        read_records = _read_text_records if is_text else _read_binary_records
        with (
            track_progress(f"Reading {path.name}", expected_count) as advance,
            np.errstate(over="ignore"),
        ):
            for word, vector in read_records(path, first_line, file, dim):
                # word2vec truncates long words, possibly inside a UTF-8 sequence.
                words.append(word.decode(errors="replace"))
                matrix_bytes += vector
                if not len(words) % _BATCH_SIZE:
                    advance(_BATCH_SIZE)
    if not words or expected_count not in (None, len(words)):
        raise CpaError(
            f"{path} has {len(words):,} vectors, but its header promises "
            f"{expected_count}. Get a fresh copy."
        )
    matrix = np.frombuffer(matrix_bytes, "<f4").reshape(len(words), dim)
    if not np.isfinite([matrix.min(), matrix.max()]).all():
        invalid_word = words[np.isfinite(matrix).all(axis=1).argmin()]
        raise CpaError(
            f"In {path}, the vector of {invalid_word!r} is not all numbers. Train or "
            f"export it again."
        )
    return words, matrix


def normalize_tags(words: list[str]) -> tuple[list[str], bool]:
    """Convert tags such as `fire_VERB` to `fire-v`. Also return whether the words have tags."""
    penn_classes = _core.penn_classes()
    sample = words[:200]
    if all(
        "-" in word and word.rpartition("-")[2] in penn_classes.values() for word in sample[:20]
    ):
        return words, True
    if sum(bool(_TAGGED_WORD.fullmatch(word)) for word in sample) < 0.8 * len(sample):
        return words, False
    word_classes = penn_classes | _WORD_CLASS_BY_UPOS

    def convert_tag(word: str) -> str:
        match = _TAGGED_WORD.fullmatch(word)
        return (
            f"{match[1].lower()}-{word_classes.get(match[2], match[2].lower())}" if match else word
        )

    return list(map(convert_tag, words)), True


def _parse_line(line: bytes, dim: int) -> tuple[bytes, bytes] | None:
    """Return the word and its float32 bytes, or None unless `line` is a word and `dim` numbers."""
    word, *numbers = line.rstrip().rsplit(None, dim) or [b""]
    try:
        return (
            (word, np.array(list(map(float, numbers)), "<f4").tobytes())
            if len(numbers) == dim
            else None
        )
    except ValueError:
        return None


def _read_text_records(
    path: Path, first_line: bytes, file: IO[bytes], dim: int
) -> Iterator[tuple[bytes, bytes]]:
    for record_number, line in enumerate(
        chain([first_line], iter(lambda: file.readline(_MAX_LINE_BYTES), b"")), 1
    ):
        if parsed := _parse_line(line, dim):
            yield parsed
        elif line.strip():
            raise CpaError(
                f"{path}, vector {record_number}, is not a word and {dim} numbers. "
                "Is this a file of vectors?"
            )


def _read_binary_records(
    path: Path, buffer: bytes, file: IO[bytes], dim: int
) -> Iterator[tuple[bytes, bytes]]:
    record_pattern, offset = re.compile(rb"\n?([^ \n]{1,4096}) (.{%d})" % (4 * dim), re.DOTALL), 0
    while True:
        if match := record_pattern.match(buffer, offset):
            yield match[1], match[2]
            offset = match.end()
        elif len(buffer) - offset < _MAX_LINE_BYTES and (chunk := file.read(_MAX_LINE_BYTES)):
            buffer, offset = buffer[offset:] + chunk, 0
        elif buffer[offset:].strip():
            raise CpaError(
                f"{path} is damaged or cut short, or not a file of vectors. Get a fresh copy."
            )
        else:
            return


def write_vectors(path: Path, words: Sequence[str], matrix: NDArray[np.floating]) -> None:
    """Write word2vec's binary format if `path` has the suffix `.bin`, else its text format."""
    is_binary = get_format_suffix(path) == ".bin"
    with (
        write_user_output(path) as temporary_path,
        xopen(temporary_path, "wb", threads=0) as file,
        track_progress("Exporting", len(words)) as advance,
    ):
        file.write(f"{len(words)} {matrix.shape[1]}\n".encode())
        for start in range(0, len(words), _BATCH_SIZE):
            # Whitespace is the delimiter in both formats.
            keys = [re.sub(r"[ \t\r\n]", "_", word) for word in words[start : start + _BATCH_SIZE]]
            rows = matrix[start : start + _BATCH_SIZE].astype("<f4", order="C")
            if is_binary:
                file.writelines(
                    key.encode() + b" " + row.tobytes() + b"\n"
                    for key, row in zip(keys, rows, strict=True)
                )
            else:
                file.write(_core.rows_as_text(keys, rows))
            advance(len(keys))
