"""Records the source files of a corpus or vectors, to refuse an overwrite that drops some."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import xxhash
from numpy.typing import NDArray

from cpa._core import CpaError
from cpa.storage.container import StateDict
from cpa.utils import executors, limits
from cpa.utils.files import hash_file_content

_MAX_LISTED_NAMES = 3
_WORD_COUNT_TOLERANCE = 0.99
"""Releases tokenize slightly differently, so the same text can give fewer words."""


@dataclass(frozen=True)
class Provenance:
    """The source files of an output. It is empty for outputs of releases that recorded none."""

    names: Sequence[str]
    path_hashes: NDArray[np.uint64]
    """The hash of each path relative to the output's directory, which an edit does not change."""
    content_hashes: NDArray[np.uint64]
    """The hash of each file's content, which a move does not change."""

    @classmethod
    def from_files(cls, files: Sequence[Path], names: Sequence[str], output: Path) -> Self:
        directory = output.resolve().parent

        def hash_file(file: Path) -> tuple[int, int]:
            path = file.resolve()
            key = os.path.relpath(path, directory) if path.drive == directory.drive else path
            return xxhash.xxh3_64_intdigest(os.fsencode(key)), int(hash_file_content(file)[:16], 16)

        with executors.open_thread_pool(limits.get_core_count()) as pool:
            hashes = np.array(list(pool.map(hash_file, files)), np.uint64).reshape(-1, 2)
        return cls(names, hashes[:, 0], hashes[:, 1])

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(
            [name for part in parts for name in part.names],
            np.concatenate([part.path_hashes for part in parts]),
            np.concatenate([part.content_hashes for part in parts]),
        )

    @classmethod
    def from_state_dict(cls, state: StateDict | None) -> Self:
        if state is None:
            return cls([], np.zeros(0, np.uint64), np.zeros(0, np.uint64))
        names = state["names"].split("\0")[:-1]
        return cls(names, state["path_hashes"].copy(), state["content_hashes"].copy())

    def to_state_dict(self) -> StateDict:
        return {
            "names": "".join(name + "\0" for name in self.names),
            "path_hashes": self.path_hashes,
            "content_hashes": self.content_hashes,
        }

    def check_covers(self, previous: Self, output: object) -> None:
        """Raise `CpaError` if this lacks a source of `previous`, the provenance of `output`."""
        is_kept = np.isin(previous.path_hashes, self.path_hashes)
        is_kept |= np.isin(previous.content_hashes, self.content_hashes)
        if missing_names := [previous.names[index] for index in np.flatnonzero(~is_kept).tolist()]:
            summary = ", ".join(missing_names[:_MAX_LISTED_NAMES])
            if len(missing_names) > _MAX_LISTED_NAMES:
                summary += f" and {len(missing_names) - _MAX_LISTED_NAMES:,} more"
            raise CpaError(
                f"{output} was made from text that this run lacks: {summary}. Add that text, "
                "choose another output, or add --force to replace it."
            )


def check_word_count(word_count: int, previous_word_count: int, output: object) -> None:
    """Raise `CpaError` if `word_count` is clearly below `previous_word_count`.

    This is the fallback for `Provenance.check_covers` when `output` has no recorded sources.
    """
    if word_count < _WORD_COUNT_TOLERANCE * previous_word_count:
        raise CpaError(
            f"{output} was made from {previous_word_count:,} words, and this run has only "
            f"{word_count:,}. Choose another output, or add --force to replace it."
        )
