"""A prepared corpus: a directory of token id shards, and an index file that describes them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import xxhash

from cpa import _core
from cpa._core import CpaError
from cpa.corpus.provenance import Provenance
from cpa.corpus.readers import TextBlock
from cpa.corpus.shard_metadata import SOURCE_MARKER, ShardMetadata, format_marker
from cpa.storage import container
from cpa.text.tagger import Tagger
from cpa.utils import executors, limits
from cpa.utils.files import StrPath, compute_fingerprint, hash_file_content, require_path


def _add_empty_shard_metadata(state: container.StateDict) -> container.StateDict:
    return state | {"places": []}


def _add_empty_provenance(state: container.StateDict) -> container.StateDict:
    return state | {"provenance": None}


CORPUS_FORMAT = container.FileFormat("corpus", [_add_empty_shard_metadata, _add_empty_provenance])
INDEX_FILE_NAME = "corpus.cpa"
_MAX_VERIFY_THREADS = 8


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Tokenized text on disk, usually tagged, as written by `cpa.prepare`."""

    directory: Path
    run_hash: str
    """A hash of the input files and options of the run that prepared the corpus."""
    word_count: int
    is_tagged: bool
    tagger: Tagger
    token_types: str
    """Token types from id 1, as rows of form, Penn tag, lemma and count. Id 0 ends a paragraph."""
    shard_names: list[str]
    """Each shard's name, which is the hash of its content."""
    metadata_names: list[str]
    """The name of each shard's metadata file. Empty for an untagged corpus or format version 1."""
    provenance: Provenance

    @classmethod
    def load(cls, folder: StrPath) -> Self:
        """Open a prepared corpus.

        Args:
            folder: The output directory of `cpa.prepare`.

        Returns:
            The corpus. Only its index is read, and its shards are read on demand.
        """
        if not is_corpus(require_path(folder)):
            raise CpaError(
                f"{folder} is not a finished corpus. Make one with `cpa prepare TEXT -o {folder}`."
            )
        state = CORPUS_FORMAT.load(Path(folder, INDEX_FILE_NAME))
        return cls(
            directory=Path(folder),
            run_hash=state["identity"],
            word_count=state["words"],
            is_tagged=state["is_tagged"],
            tagger=Tagger.from_state_dict(state["tagger"]),
            token_types=state["types"],
            shard_names=state["shards"],
            metadata_names=state["places"],
            provenance=Provenance.from_state_dict(state["provenance"]),
        )

    @classmethod
    def load_if_path(cls, corpus: Corpus | StrPath) -> Corpus:
        """Return `corpus` if it is a `Corpus`, and otherwise load it from that directory."""
        return corpus if isinstance(corpus, Corpus) else cls.load(corpus)

    def __repr__(self) -> str:
        return f"<Corpus of {self.word_count:,} words in {self.directory}>"

    def save_index(self) -> None:
        state = {
            "identity": self.run_hash,
            "words": self.word_count,
            "is_tagged": self.is_tagged,
            "tagger": self.tagger.to_state_dict(),
            "types": self.token_types,
            "shards": self.shard_names,
            "places": self.metadata_names,
            "provenance": self.provenance.to_state_dict(),
        }
        CORPUS_FORMAT.write(self.directory / INDEX_FILE_NAME, state)

    def hash_content(self) -> str:
        """Return a hash of the tokens and their sources, which a move or copy does not change."""
        return compute_fingerprint(
            self.shard_names,
            self.metadata_names,
            xxhash.xxh3_64_hexdigest(self.token_types.encode()),
        )

    def check_tagged(self) -> None:
        if not self.is_tagged:
            raise CpaError(f"{self.directory} has no tags. Prepare it again without --tagger none.")

    def get_shard_paths(self) -> list[Path]:
        """Return the shard paths, after checking only that they exist."""
        return self._validate_shards(Path.exists)

    def verify_shards(self) -> list[Path]:
        """Return the shard paths, after reading each in full to verify its hash."""
        return self._validate_shards(
            lambda path: path.exists() and hash_file_content(path) == path.stem
        )

    def _validate_shards(self, is_valid: Callable[[Path], bool]) -> list[Path]:
        paths = [self.directory / f"{name}.ids" for name in self.shard_names]
        with executors.open_thread_pool(min(limits.get_core_count(), _MAX_VERIFY_THREADS)) as pool:
            for path, passed in zip(paths, pool.map(is_valid, paths), strict=True):
                if not passed:
                    raise CpaError(f"{path} is missing or damaged. Run `cpa prepare` again.")
        return paths

    def load_shard_metadata(self, shard_index: int) -> ShardMetadata | None:
        return (
            ShardMetadata.load(self.directory, self.metadata_names[shard_index])
            if self.metadata_names
            else None
        )

    def open(self) -> _core.Corpus:
        return _core.Corpus(self.token_types, self.verify_shards())

    def iter_blocks(self) -> Iterator[TextBlock]:
        """Yield one block per document, so that this corpus can be an input of another."""
        rows = [row.rpartition("\t")[0] + "\n" for row in self.token_types.split("\n")[:-1]]
        if not self.is_tagged:
            rows = [row.partition("\t")[0] + " " for row in rows]
        text_by_id = np.array(["\n", *rows], dtype=object)
        for shard_index, path in enumerate(self.verify_shards()):
            ids = np.fromfile(path, "<u4")
            metadata = self.load_shard_metadata(shard_index) or ShardMetadata(
                None, np.zeros(1, int), ""
            )
            documents = np.split(ids, metadata.document_offsets[1:])
            for document_ids, source in zip(documents, metadata.sources.split("\n"), strict=True):
                yield TextBlock(
                    "".join(text_by_id[document_ids]),
                    self.is_tagged,
                    markers=format_marker(SOURCE_MARKER, source),
                )


def is_corpus(path: Path) -> bool:
    return (path / INDEX_FILE_NAME).exists()
