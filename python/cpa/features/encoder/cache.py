"""An on-disk FIFO cache of embeddings, keyed by a hash of the text. The text is not stored."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress

import numpy as np
import xxhash
from numpy.typing import NDArray

from cpa.utils.arrays import Float16Array
from cpa.utils.files import get_cache_directory

MAX_CACHE_BYTES = 500_000_000
"""Enough for about 280,000 BERT embeddings."""
_PAGE_BYTES = 16384
_ROW_OVERHEAD_BYTES = 250
_KEYS_PER_QUERY = 900
_FILE_NAME = "encoded-lines-2.sqlite"
_CHECKSUM_BYTES = 8
_UNAVAILABLE_CODES = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_READONLY,
)


def read_embeddings(keys: Sequence[bytes]) -> dict[bytes, Float16Array]:
    """Return the cached embeddings of `keys`. Misses are omitted."""
    embeddings = {}

    def select_rows(connection: sqlite3.Connection) -> None:
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            batch_keys = keys[start : start + _KEYS_PER_QUERY]
            query = (
                f"SELECT key, vector FROM lines WHERE key IN ({','.join('?' * len(batch_keys))})"
            )
            for key, blob in connection.execute(query, batch_keys):
                # SQLite has no checksums. A damaged row is a miss, and is overwritten later.
                is_intact = type(key) is type(blob) is bytes and blob == _append_checksum(
                    key, blob[:-_CHECKSUM_BYTES]
                )
                if is_intact:
                    embeddings[key] = np.frombuffer(blob[:-_CHECKSUM_BYTES], "<f2")

    _try_transaction(select_rows)
    return embeddings


def write_embeddings(embeddings: Mapping[bytes, NDArray[np.floating]]) -> None:
    """Store `embeddings` as float16, and evict the oldest rows beyond `MAX_CACHE_BYTES`."""
    rows = [
        (key, _append_checksum(key, embedding.astype("<f2").tobytes()))
        for key, embedding in embeddings.items()
    ]

    def insert_rows(connection: sqlite3.Connection) -> None:
        max_rows = MAX_CACHE_BYTES // (len(rows[0][1]) + _ROW_OVERHEAD_BYTES)
        connection.executemany("INSERT OR REPLACE INTO lines VALUES (?, ?)", rows)
        max_rowid_query = "SELECT max(rowid) FROM lines"
        connection.execute(f"DELETE FROM lines WHERE rowid <= ({max_rowid_query}) - ?", [max_rows])

    if rows:
        _try_transaction(insert_rows)


def _append_checksum(key: bytes, vector: bytes) -> bytes:
    return vector + xxhash.xxh3_64_digest(key + vector)


def _try_transaction(operation: Callable[[sqlite3.Connection], None]) -> None:
    """Run `operation`. Skip a locked, full or read-only cache, and delete a corrupt one."""
    path = get_cache_directory() / _FILE_NAME
    with suppress(OSError):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            for stale_path in set(path.parent.glob("encoded-lines-*.sqlite")) - {path}:
                stale_path.unlink()
            path.touch(0o600)
            with closing(sqlite3.connect(path, timeout=2)) as connection, connection:
                connection.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
                connection.execute(
                    "CREATE TABLE IF NOT EXISTS lines (key BLOB UNIQUE, vector BLOB)"
                )
                operation(connection)
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _UNAVAILABLE_CODES:
                path.unlink()
