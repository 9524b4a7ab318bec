"""Streams raw text or a prepared corpus through a model in batches, locally or on a cluster."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from cpa._core import CpaError, split_paragraphs
from cpa.corpus import readers
from cpa.corpus.chunking import estimate_text_bytes
from cpa.corpus.corpus import Corpus, is_corpus
from cpa.corpus.prepare import compute_provenance, find_source_files
from cpa.corpus.search import VerbSearch
from cpa.io.writer import check_table_path, write_table
from cpa.model import unknown_verbs
from cpa.storage import container
from cpa.text.sentences import find_last_boundary
from cpa.utils import executors
from cpa.utils.files import StrPath, check_not_input, compute_fingerprint, require_paths
from cpa.utils.permissions import inherit_permissions
from cpa.utils.pipes import get_display_name
from cpa.utils.progress import log, track_progress
from cpa.utils.work_directory import open_work_directory

_CHARS_PER_BATCH = 1 << 20
_LINES_PER_BATCH = 5000
_LINES_PER_ENCODER_BATCH = 500
_FAST_HINT = "--fast skips the encoder"
_PART_CACHE = container.CacheFormat("part", cache_version=2)


class TaggingResult(NamedTuple):
    """The output for one batch. The field names are the keys of the stored part files."""

    table: pl.DataFrame
    unknown: Counter[str]
    """The number of skipped occurrences of each verb that the model lacks."""


type TagFunction = Callable[[list[str] | pl.DataFrame], TaggingResult]
"""Tags a list of paragraphs, or a table of lines from a prepared corpus."""


@dataclass(frozen=True)
class TextBatch:
    file: str
    text: str
    line_offset: int
    """The number of lines in `file` before `text`."""
    char_offset: int
    """The number of characters in `file` before `text`."""


@dataclass(frozen=True)
class TaggingJob:
    """The tagging function of a run, and the worker pool that executes it."""

    tag: TagFunction
    pool: AbstractContextManager[executors.WorkerPool]
    uses_encoder: bool
    """If true, tagging is slow and batches are smaller."""
    verbs: Sequence[str]
    """The verbs to search for in a prepared corpus."""


def iter_text_batches(job: TaggingJob, file: str, texts: Iterable[str]) -> Iterator[TextBatch]:
    # Small batches keep the time estimate of a slow run up to date.
    batch_size = readers.BLOCK_CHARS if job.uses_encoder else _CHARS_PER_BATCH
    buffer = ""
    line_offset = char_offset = 0
    for text in texts:
        buffer += text
        if len(buffer) >= batch_size and (batch_end := _find_batch_end(buffer)):
            yield TextBatch(file, buffer[:batch_end], line_offset, char_offset)
            line_offset += buffer.count("\n", 0, batch_end)
            char_offset += batch_end
            buffer = buffer[batch_end:]
    if buffer or not char_offset:
        yield TextBatch(file, buffer, line_offset, char_offset)


def _find_batch_end(text: str) -> int:
    """Return the offset at which to split `text`, or 0 if more input is needed.

    Features depend on the whole paragraph, so only one over the batch size is split.
    """
    *paragraphs, _ = split_paragraphs(text[: text.rfind(" ") + 1].rstrip())
    if paragraphs or len(text) < _CHARS_PER_BATCH:
        return sum(len(paragraph) + 1 for paragraph in paragraphs)
    return find_last_boundary(text)


def iter_file_batches(job: TaggingJob, files: list[Path]) -> Iterator[TextBatch | pl.DataFrame]:
    if any(map(is_corpus, files)):
        if len(files) > 1:
            raise CpaError("Tag a prepared corpus by itself, apart from any other text.")
        return _iter_corpus_batches(job, Corpus.load(files[0]))
    return _iter_raw_text_batches(job, files)


def _iter_corpus_batches(job: TaggingJob, corpus: Corpus) -> Iterator[pl.DataFrame]:
    search = VerbSearch(corpus, sorted({verb.partition(" ")[0] for verb in job.verbs}))
    batch_size = _LINES_PER_ENCODER_BATCH if job.uses_encoder else _LINES_PER_BATCH
    pending_positions = np.zeros(0, np.uint64)
    with track_progress("Tagging", sum(search.count_occurrences().values())) as advance:
        for shard_index in range(len(corpus.shard_names)):
            pending_positions = np.append(pending_positions, search.find_positions(shard_index))
            while len(pending_positions) > batch_size:
                yield search.get_lines(pending_positions[:batch_size])
                pending_positions = pending_positions[batch_size:]
                advance(batch_size, _FAST_HINT * job.uses_encoder)
        yield search.get_lines(pending_positions)


def _iter_raw_text_batches(job: TaggingJob, files: list[Path]) -> Iterator[TextBatch]:
    with track_progress("Tagging", estimate_text_bytes(files)) as advance:
        for file in files:
            for batch in iter_text_batches(
                job, get_display_name(file), readers.read_raw_text(file)
            ):
                yield batch
                advance(len(batch.text), _FAST_HINT * job.uses_encoder)


def tag_batch(tag_function: TagFunction, batch: TextBatch | pl.DataFrame) -> TaggingResult:
    """Tag `batch`. For raw text, add `file` and `line`, and make spans relative to the file."""
    if isinstance(batch, pl.DataFrame):
        return tag_function(batch)
    paragraphs = split_paragraphs(batch.text)
    table, unknown_verb_counts = tag_function(paragraphs)
    paragraph_offsets = np.cumsum([0, *(len(paragraph) + 1 for paragraph in paragraphs)])
    row_offsets = paragraph_offsets[table["text"].to_numpy()]
    line_ends = np.cumsum([len(line_numbers) + 1 for line_numbers in batch.text.split("\n")])
    node_starts = table["start"].to_numpy() + row_offsets
    line_numbers = np.searchsorted(line_ends, node_starts, side="right") + batch.line_offset + 1
    table = table.drop("text").with_columns(
        pl.col("start", "end") + pl.Series(row_offsets + batch.char_offset)
    )
    file_names = pl.Series([batch.file]).new_from_index(0, len(table))
    return TaggingResult(
        pl.DataFrame({"file": file_names, "line": line_numbers}).hstack(table), unknown_verb_counts
    )


def iter_tagged_tables(
    job: TaggingJob, pending_batches: Iterable[TextBatch | pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    return _iter_tables(_iter_results(job, pending_batches))


def _iter_results(
    job: TaggingJob, pending_batches: Iterable[TextBatch | pl.DataFrame]
) -> Iterator[TaggingResult]:
    with job.pool as pool:
        yield from pool.map(partial(tag_batch, job.tag), pending_batches)


def _iter_tables(results: Iterable[TaggingResult]) -> Iterator[pl.DataFrame]:
    unknown_verb_counts: Counter[str] = Counter()
    for result in results:
        unknown_verb_counts.update(result.unknown)
        yield result.table
    unknown_verbs.log_unknown_verbs(unknown_verb_counts)


def tag_to_file(
    job: TaggingJob,
    paths: StrPath | Iterable[StrPath],
    output: Path,
    settings: Mapping[str, object],
    force: bool,
) -> None:
    """Tag `paths` into `output`, resuming an interrupted run with the same text and `settings`."""
    input_paths = require_paths(paths)
    check_not_input(output, input_paths)
    check_table_path(output)
    work_directory = Path(f"{output}.unfinished").resolve()
    files = [
        file
        for file in find_source_files(input_paths, exclude=work_directory)
        if file.resolve() != output.resolve()
    ]
    _, text_hash = compute_provenance(files, output)
    # Rows from text files have a `file` column, so the output depends on the paths.
    file_names_hash = compute_fingerprint(
        [get_display_name(file) for file in files if not is_corpus(file)]
    )
    settings = {"text": text_hash, "file names": file_names_hash, **settings}
    with (
        inherit_permissions([*input_paths, *files]),
        open_work_directory(work_directory, settings, "*.part", force),
    ):
        completed_count = next(
            index
            for index in range(1 << 62)
            if _PART_CACHE.load_if_valid(work_directory / f"{index}.part") is None
        )
        if completed_count:
            log.info(f"Resuming: {completed_count:,} shards are done.")
        pending_batches = (
            batch
            for index, batch in enumerate(iter_file_batches(job, files))
            if index >= completed_count
        )
        for result in _iter_results(job, pending_batches):
            _PART_CACHE.write(work_directory / f"{completed_count}.part", result._asdict())
            completed_count += 1
        with track_progress(f"Writing {output.name}"):
            results = (
                TaggingResult(**_PART_CACHE.load(work_directory / f"{index}.part"))
                for index in range(completed_count)
            )
            write_table(_iter_tables(results), output)
