"""Reads input files in parallel, and splits them into chunk files of cleaned text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from threading import Event
from typing import NamedTuple

import xxhash

from cpa.corpus import chunk_tagging, readers, shard_metadata
from cpa.corpus.corpus import Corpus, is_corpus
from cpa.corpus.readers import TextBlock
from cpa.storage import container
from cpa.utils import executors
from cpa.utils.files import atomic_write, hash_file_content
from cpa.utils.pipes import make_printable
from cpa.utils.progress import ProgressCallback, track_progress

_MANIFEST_CACHE = container.CacheFormat("pieces", cache_version=3)
_MIN_CHUNK_BYTES, _MAX_CHUNK_BYTES = 1 << 17, 1 << 24
_MAX_READER_THREADS = 8
_MAX_PREPROCESS_THREADS = 16
"""Each thread holds one or two chunks in memory, and more threads would be I/O-bound."""
type TextChunk = tuple[Path, list[TextBlock]]
"""The path of a chunk file, and the blocks to write to it."""


class InputFile(NamedTuple):
    path: Path
    short_name: str
    text_bytes: int


def estimate_text_bytes(files: list[Path]) -> int:
    """Estimate the bytes of raw text in `files`, after decompression and markup removal."""
    return sum(
        readers.estimate_file_text_bytes(file)
        for path in files
        for file in readers.list_files(path)
    )


def write_chunk_files(
    files: list[Path], work_directory: Path, threads: int, include_markers: bool, chunk_count: int
) -> list[Path]:
    """Write the text of `files` to chunk files in `work_directory`, and return them in order.

    There are about `chunk_count` chunks, within the limits on chunk size. They do not depend on
    `threads`. `include_markers` adds the marker lines for file and document boundaries.
    """
    manifest_file = work_directory / "pieces.cpa"
    state = _MANIFEST_CACHE.load_if_valid(manifest_file)
    if (
        chunk_tagging.delete_damaged_shards(work_directory)
        or state is None
        or not _are_chunks_intact(work_directory, state["digests"])
    ):
        file_sizes = [estimate_text_bytes([file]) for file in files]
        total_bytes = sum(file_sizes)
        chunk_bytes = min(max(_MIN_CHUNK_BYTES, total_bytes // chunk_count), _MAX_CHUNK_BYTES)
        input_files = list(map(InputFile, files, get_short_names(files), file_sizes, strict=True))
        file_groups = _group_files(input_files, chunk_bytes)
        reader_count = min(threads, len(file_groups), _MAX_READER_THREADS)
        preprocess_count = min(threads, _MAX_PREPROCESS_THREADS)
        with (
            track_progress("Reading", total_bytes) as advance,
            executors.open_thread_pool(preprocess_count) as preprocess_pool,
            executors.open_thread_pool(reader_count) as reader_pool,
        ):
            per_reader_pool = executors.WorkerPool(
                preprocess_pool.executor, lambda: max(1, preprocess_count // reader_count)
            )
            decompression_threads = {
                file: max(threads // reader_count, threads * file_size // max(1, total_bytes))
                for file, file_size in zip(files, file_sizes, strict=True)
            }
            writer = _ChunkWriter(
                work_directory,
                chunk_bytes,
                include_markers,
                decompression_threads,
                per_reader_pool,
                advance,
                Event(),
            )
            try:
                # Submit all groups at once, so that a long file blocks no other reader.
                group_digests = reader_pool.executor.map(
                    writer.write_chunks, range(len(file_groups)), file_groups
                )
                state = {"digests": dict(chain.from_iterable(group_digests))}
            finally:
                writer.stop_event.set()
        _MANIFEST_CACHE.write(manifest_file, state)
    return [work_directory / name for name in state["digests"]]


@dataclass(frozen=True)
class _ChunkWriter:
    directory: Path
    chunk_bytes: int
    include_markers: bool
    decompression_threads: dict[Path, int]
    """For each file: an equal part of the threads, or more in proportion to its size."""
    preprocess_pool: executors.WorkerPool
    advance: ProgressCallback
    stop_event: Event

    def write_chunks(self, group_index: int, file_group: list[InputFile]) -> list[tuple[str, str]]:
        """Write the chunks of `file_group`, and return the file name and digest of each."""
        chunks = self._split_chunks(group_index, self._read_blocks(file_group))
        return list(self.preprocess_pool.map(self._write_chunk, chunks))

    def _read_blocks(self, file_group: list[InputFile]) -> Iterator[TextBlock]:
        for file, name, remaining_bytes in file_group:
            file_marker = shard_metadata.format_marker(shard_metadata.FILE_MARKER, name)
            if is_corpus(file):
                blocks = Corpus.load(file).iter_blocks()
            else:
                blocks = readers.read_blocks(file, threads=self.decompression_threads[file])
            for block in blocks:
                if self.stop_event.is_set():
                    raise InterruptedError
                read_bytes = min(remaining_bytes, block.estimated_length)
                self.advance(read_bytes)
                remaining_bytes -= read_bytes
                block.markers, file_marker = file_marker + block.markers, ""
                yield block
            self.advance(remaining_bytes)

    def _split_chunks(self, group_index: int, blocks: Iterable[TextBlock]) -> Iterator[TextChunk]:
        chunk_blocks: list[TextBlock] = []
        chunk_index = byte_count = 0

        def make_chunk() -> TextChunk:
            suffix = (
                chunk_tagging.TAGGED_SUFFIX
                if chunk_blocks[0].is_tagged
                else chunk_tagging.RAW_TEXT_SUFFIX
            )
            return self.directory / f"{group_index:07}-{chunk_index:07}{suffix}", chunk_blocks

        for block in blocks:
            if chunk_blocks and (
                byte_count >= self.chunk_bytes or block.is_tagged != chunk_blocks[0].is_tagged
            ):
                yield make_chunk()
                chunk_blocks, chunk_index, byte_count = [], chunk_index + 1, 0
            chunk_blocks.append(block)
            byte_count += block.estimated_length
        if chunk_blocks:
            yield make_chunk()

    def _write_chunk(self, chunk: TextChunk) -> tuple[str, str]:
        path, blocks = chunk
        hasher = xxhash.xxh3_128()
        if not path.with_suffix(chunk_tagging.SHARD_SUFFIX).exists():
            with atomic_write(path, is_durable=False) as temporary, temporary.open("wb") as file:
                for block in blocks:
                    file.write(text := block.extract_text(self.include_markers).encode())
                    hasher.update(text)
        return path.name, hasher.hexdigest()


def _are_chunks_intact(directory: Path, digests: dict[str, str]) -> bool:
    """Return whether each chunk file matches its digest, or has been replaced by its shard."""
    return all(
        path.with_suffix(chunk_tagging.SHARD_SUFFIX).exists()
        or (path.exists() and hash_file_content(path) == digests[path.name])
        for path in (directory / name for name in digests)
    )


def _group_files(files: list[InputFile], chunk_bytes: int) -> list[list[InputFile]]:
    """Group consecutive `files`, one group per reader task, so that small files share chunks."""
    file_groups: list[list[InputFile]] = []
    group_bytes = chunk_bytes
    for file in files:
        if group_bytes >= chunk_bytes:
            file_groups.append([])
            group_bytes = 0
        file_groups[-1].append(file)
        group_bytes += file.text_bytes
    return file_groups


def get_short_names(files: list[Path]) -> list[str]:
    """Return each file's name, prefixed with its directory's name if it is not unique."""
    counts = Counter(file.name for file in files)
    return [
        make_printable(file.name if counts[file.name] == 1 else f"{file.parent.name}/{file.name}")
        for file in files
    ]
