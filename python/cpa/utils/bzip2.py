"""Decompresses bzip2, the slowest supported format, on all cores."""

import bz2
import io
import os
import re
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from cpa.utils import limits

_EMPTY_STREAMS = rb"(?:BZh\d\x17rE8P\x90\0{4})*"
_BLOCK_MAGIC = 0x314159265359
_END_OF_STREAM_MAGIC = 0x177245385090
_HEADER_BITS = 80
"""A 48-bit magic number and a 32-bit CRC, which need not start on a byte boundary."""
_MAX_GAP_BYTES = 1 << 16
_BUFFER_BYTES = 1 << 20


def open_bzip2(path: Path, threads: int | None = None) -> IO[bytes]:
    if sysconfig.get_platform() == "win-arm64":  # where indexed_bzip2 has no wheel
        return bz2.open(path)
    return io.BufferedReader(
        _VerifiedReader(path, threads or limits.get_core_count()), _BUFFER_BYTES
    )


class _VerifiedReader(io.RawIOBase):
    """indexed_bzip2 finds blocks by their magic numbers, and silently skips a damaged one."""

    def __init__(self, path: Path, threads: int) -> None:
        import indexed_bzip2

        self._path = path
        self._file = indexed_bzip2.open(str(path), parallelization=threads)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        byte_count: int = self._file.readinto(buffer)
        if not byte_count:
            with self._path.open("rb") as file:
                _verify_streams(file, sorted(self._file.block_offsets()))
        return byte_count

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()


def _verify_streams(file: IO[bytes], bit_offsets: Iterable[int]) -> None:
    """Raise `OSError` unless the blocks at `bit_offsets` account for the whole of `file`.

    Each stream's CRC must be the combination of its blocks' CRCs, and streams must be adjacent.
    """
    stream_end = 0
    combined_crc = None
    for bit_offset in bit_offsets:
        file.seek(bit_offset // 8)
        bits = int.from_bytes(file.read(11).ljust(11, b"\0")) >> (8 - bit_offset % 8)
        magic, crc = divmod(bits % (1 << _HEADER_BITS), 1 << 32)
        if magic == _BLOCK_MAGIC:
            if combined_crc is None:
                _verify_gap(file, stream_end, bit_offset // 8, _EMPTY_STREAMS + rb"BZh\d")
                combined_crc = 0
            combined_crc = ((combined_crc << 1 | combined_crc >> 31) & 0xFFFFFFFF) ^ crc
        elif magic == _END_OF_STREAM_MAGIC and combined_crc is not None:
            if crc != combined_crc:
                raise OSError(f"the stream that starts at byte {stream_end:,} has lost a block")
            stream_end, combined_crc = (bit_offset + _HEADER_BITS + 7) // 8, None
    if not (size := file.seek(0, os.SEEK_END)):
        raise OSError("it is empty")
    _verify_gap(file, stream_end, size, _EMPTY_STREAMS)


def _verify_gap(file: IO[bytes], start: int, end: int, pattern: bytes) -> None:
    file.seek(start)
    if end - start > _MAX_GAP_BYTES or not re.fullmatch(pattern, file.read(end - start)):
        raise OSError(f"what follows byte {start:,} is not a whole bzip2 stream")
