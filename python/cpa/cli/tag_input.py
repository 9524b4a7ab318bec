"""Input detection for `cpa tag`: concordances, raw text files, or raw text in a pipe."""

import codecs
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl

from cpa._core import CpaError
from cpa.corpus import readers
from cpa.corpus.prepare import find_source_files
from cpa.io.concordance import Concordance, read_concordance
from cpa.io.input_detection import read_if_concordance
from cpa.io.raw_table import ReadOptions
from cpa.model import batch_tagging
from cpa.report.terminal import print_status
from cpa.utils import pipes
from cpa.utils.files import report_decode_errors, require_paths


@dataclass
class TagInput:
    concordance: Concordance | None = None
    paths: list[Path] = field(default_factory=list)
    pipe: tuple[str, Iterator[str]] | None = None
    """The name of the pipe, and an iterator over its decoded chunks."""

    def iter_batches(
        self, job: batch_tagging.TaggingJob
    ) -> Iterator[batch_tagging.TextBatch | pl.DataFrame]:
        if self.pipe:
            return batch_tagging.iter_text_batches(job, *self.pipe)
        return batch_tagging.iter_file_batches(job, find_source_files(self.paths))


def read_input(files: list[str], read_options: ReadOptions, verb: str | None) -> TagInput:
    """Open `files` as concordances or raw text. The name `-` means standard input."""
    if files == ["-"]:
        if sys.stdin.isatty():
            print_status("Reading standard input. Type some text, then Ctrl-D.")
        return _read_pipe("stdin", sys.stdin.buffer, read_options, verb)
    if len(files) == 1 and pipes.is_pipe(Path(files[0])):
        return _read_pipe(files[0], Path(files[0]).open("rb"), read_options, verb)
    return _read_files(require_paths(files), read_options, verb)


def _read_files(paths: list[Path], read_options: ReadOptions, verb: str | None) -> TagInput:
    detected = [read_if_concordance(path, read_options, bool(verb)) for path in paths]
    tables = [table for table in detected if table]
    if not tables:
        return TagInput(paths=paths)
    if len(tables) < len(detected):
        raise CpaError(f"{paths[detected.index(None)]} is prose. Tag it apart from concordances.")
    return TagInput(concordance=read_concordance(tables, verb=verb))


def _read_pipe(name: str, pipe: IO[bytes], read_options: ReadOptions, verb: str | None) -> TagInput:
    """Stream plain text longer than one block, and spool any other input to a temporary file."""
    first_block = pipe.read(readers.BLOCK_CHARS)
    has_more = len(first_block) == readers.BLOCK_CHARS
    if has_more and _is_plain_text(name, first_block, read_options):
        chunks = chain([first_block], iter(lambda: pipe.read(readers.BLOCK_CHARS), b""))
        return TagInput(pipe=(name, _decode_chunks(name, chunks)))
    return _read_files(
        [pipes.spool_to_file(name, first_block, pipe if has_more else None)], read_options, verb
    )


def _is_plain_text(name: str, first_block: bytes, read_options: ReadOptions) -> bool:
    with suppress(CpaError, UnicodeDecodeError):
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(first_block)
        sample_path = pipes.spool_to_file(name, text.encode())
        has_markup = text.lstrip().startswith(("<", "{"))
        return not has_markup and read_if_concordance(sample_path, read_options, False) is None
    return False


def _decode_chunks(name: str, chunks: Iterator[bytes]) -> Iterator[str]:
    with report_decode_errors(Path(name)):
        yield from codecs.iterdecode(chunks, "utf-8-sig")
