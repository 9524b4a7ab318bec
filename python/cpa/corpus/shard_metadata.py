"""The metadata needed to cite from a shard: token spacing, and each document's source.

The tagger's input contains marker lines, which record where a file or a document starts.
"""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import xxhash
from numpy.typing import NDArray

from cpa.storage import container
from cpa.utils.arrays import IntArray

METADATA_FORMAT = container.FileFormat("places")
MARKER_PREFIX = "\0cpa:"
FILE_MARKER, DOCUMENT_MARKER, SOURCE_MARKER, BLANK_LINE_MARKER = (
    "file:",
    "document:",
    "source:",
    "gap:",
)
"""Marker types: a file name, an optional document title, a complete source, a blank line."""
type BoundaryMarker = tuple[int, str]
"""The index of the paragraph that follows a marker, and the marker's type and text."""


def format_marker(marker_type: str, text: object = "") -> str:
    """Return a marker line, with `text` on one line and truncated to 200 characters."""
    return f"{MARKER_PREFIX}{marker_type}{' '.join(str(text).split())[:200]}\n"


def extract_markers(
    chunk_lines: Iterable[str], is_tagged: bool
) -> tuple[list[str], list[BoundaryMarker]]:
    """Separate `chunk_lines` into paragraphs (or token rows, if `is_tagged`) and markers."""
    lines: list[str] = []
    markers: list[BoundaryMarker] = []
    paragraph_index = 0
    for line in chunk_lines:
        if line.startswith(MARKER_PREFIX):
            markers.append((paragraph_index, line.removeprefix(MARKER_PREFIX)))
        elif is_tagged or (line and not line.isspace()):
            lines.append(line)
            paragraph_index += not (is_tagged and line)
        else:
            markers.append((paragraph_index, BLANK_LINE_MARKER))
    return lines, markers


@dataclass(frozen=True)
class ShardMetadata:
    no_space_before: NDArray[np.uint8] | None
    """A bit for each token that has no space before it. None for pre-tokenized input."""
    document_offsets: IntArray
    """The offset in the shard of each document's first token."""
    sources: str
    """Each document's source, one per line."""

    @classmethod
    def load(cls, directory: Path, name: str) -> Self:
        # Copy the arrays: each memory map holds a file descriptor, and there may be thousands.
        state = deepcopy(METADATA_FORMAT.load(directory / f"{name}.places"))
        return cls(state["glue"], state["starts"], state["sources"])

    def save(self, directory: Path) -> str:
        """Write to `directory`, and return the file stem, which is the hash of the content."""
        spacing_bytes = b"" if self.no_space_before is None else self.no_space_before.tobytes()
        name = xxhash.xxh3_128_hexdigest(
            spacing_bytes + self.document_offsets.tobytes() + self.sources.encode()
        )
        state = {
            "glue": self.no_space_before,
            "starts": self.document_offsets,
            "sources": self.sources,
        }
        METADATA_FORMAT.write(directory / f"{name}.places", state)
        return name

    def get_sources(self, positions: NDArray[np.integer]) -> list[str]:
        """Return the source of the document at each token offset in `positions`."""
        sources = self.sources.split("\n")
        document_indices = np.searchsorted(self.document_offsets, positions, "right") - 1
        return [sources[index] for index in document_indices]


class DocumentTracker:
    """Tracks document sources across consecutive shards. Untitled ones are numbered per file."""

    def __init__(self) -> None:
        self._file_name = self._title = self._source = ""
        self._document_number = 0
        self._is_document_pending = False
        self._splits_at_blank_lines = True

    def build_metadata(
        self,
        ids: NDArray[np.integer],
        no_space_before: NDArray[np.uint8] | None,
        markers: list[BoundaryMarker],
    ) -> ShardMetadata:
        """Return the metadata of the next shard, whose token ids are `ids`."""
        paragraph_offsets = np.concatenate([[0], np.flatnonzero(ids == 0) + 1])
        sources: dict[int, str] = {}
        paragraph_index = 0
        for next_paragraph_index, marker in [*markers, (len(paragraph_offsets) - 1, "")]:
            if next_paragraph_index > paragraph_index:
                if self._is_document_pending or not sources:
                    sources[paragraph_offsets[paragraph_index]] = self._resolve_source()
                paragraph_index = next_paragraph_index
            self._apply_marker(marker)
        return ShardMetadata(
            no_space_before, np.array(list(sources), np.int64), "\n".join(sources.values())
        )

    def _resolve_source(self) -> str:
        """Start the pending document, if there is one, and return the current source."""
        if self._is_document_pending:
            self._document_number += 1
            name = self._title or f"document {self._document_number}"
            self._source = f"{self._file_name}, {name}" if self._file_name else self._title
            self._is_document_pending = False
        return self._source

    def _apply_marker(self, marker: str) -> None:
        marker_type, colon, name = marker.partition(":")
        marker_type += colon
        if marker_type == FILE_MARKER:
            self._file_name, self._title = name, ""
            self._document_number = 0
            self._splits_at_blank_lines = True
        elif marker_type in (DOCUMENT_MARKER, SOURCE_MARKER):
            self._title, self._splits_at_blank_lines = name, False
            self._file_name = self._file_name if marker_type == DOCUMENT_MARKER else ""
        self._is_document_pending |= marker_type in (
            FILE_MARKER,
            DOCUMENT_MARKER,
            SOURCE_MARKER,
        ) or (marker_type == BLANK_LINE_MARKER and self._splits_at_blank_lines)
