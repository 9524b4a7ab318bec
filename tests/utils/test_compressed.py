"""A damaged archive is an error on any number of threads, and no other error is called damage."""

import bz2
import random

import pytest
from cpa.utils import files
from support import raises_cpa_error, write_file

BLOCK_MAGIC = b"1AY&SY"
TEXT = random.Random(1).randbytes(160_000).hex().encode()
"""Four blocks at level 1."""


def read_all(path, threads):
    with files.open_binary(path, threads) as file:
        return file.read()


def flip_bit(data, bit_offset):
    damaged = bytearray(data)
    damaged[bit_offset // 8] ^= 0x80 >> bit_offset % 8
    return bytes(damaged)


def find_block_offsets(data):
    bits, magic = (f"{int.from_bytes(part):0{8 * len(part)}b}" for part in (data, BLOCK_MAGIC))
    return [offset for offset in range(len(bits)) if bits.startswith(magic, offset)]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("stream_count", [1, 4])
def test_unpacking_detects_damaged_magic_of_any_block(threads, stream_count):
    size = len(TEXT) // stream_count
    data = b"".join(bz2.compress(TEXT[start:][:size], 1) for start in range(0, len(TEXT), size))
    assert read_all(write_file("a.bz2", data + bz2.compress(b"")), threads) == TEXT
    offsets = find_block_offsets(data)
    assert len(offsets) == 4
    for offset in offsets:
        with raises_cpa_error("a.bz2 is damaged"):
            read_all(write_file("a.bz2", flip_bit(data, offset + 9)), threads)


@pytest.mark.parametrize("suffix", [".bz2", ".gz", ".xz", ".zst"])
def test_unpacking_refuses_empty_archive(suffix):
    with raises_cpa_error("is damaged or cut short"):
        read_all(write_file(f"a{suffix}", b""), 2)


@pytest.mark.parametrize("error", [MemoryError, KeyError])
def test_unpacking_does_not_call_callers_error_damage(error):
    with pytest.raises(error), files.open_binary(write_file("a.bz2", bz2.compress(TEXT))):
        raise error
