"""Tags each chunk file (cleaned text in the work directory) into one shard.

Each step writes atomically and skips existing output, so an interrupted run can be resumed. No step
calls fsync: a file damaged by a power failure fails its checksum and is regenerated.
"""

import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from cpa import _core
from cpa.corpus import shard_metadata
from cpa.storage import container
from cpa.text import spacy_tagging
from cpa.text.tagger import Tagger

RAW_TEXT_SUFFIX, TAGGED_SUFFIX, SHARD_SUFFIX = ".prose", ".tagged", ".shard"
SHARD_CACHE = container.CacheFormat("shard", cache_version=2)
TAGGER_CACHE = container.CacheFormat("tagger", cache_version=1)


def tag_chunk(tagger_file: Path | None, run_hash: str, chunk_file: Path) -> None:
    """Tag `chunk_file`, write its shard and delete it. Runs in any thread, process or worker.

    If `tagger_file` is None, the text is only split on white space.
    """
    shard_file = chunk_file.with_suffix(SHARD_SUFFIX)
    if shard_file.exists():
        return
    no_space_before = None
    markers: list[shard_metadata.BoundaryMarker] = []
    if chunk_file.suffix == TAGGED_SUFFIX and tagger_file:
        rows, markers = shard_metadata.extract_markers(_read_lines(chunk_file), is_tagged=True)
        tokens = _core.Tokens.from_tagged("".join(row + "\n" for row in rows))
    elif chunk_file.suffix == TAGGED_SUFFIX:
        forms = (row.partition("\t")[0] + " " if row else "\n" for row in _read_lines(chunk_file))
        tokens = _core.Tokens.from_split("".join(forms).encode())
    elif tagger_file:
        paragraphs, markers = shard_metadata.extract_markers(
            _read_lines(chunk_file), is_tagged=False
        )
        tokens = _tag_paragraphs(paragraphs, _load_tagger(tagger_file, run_hash))
        no_space_before = tokens.glue(paragraphs)
    else:
        tokens = _core.Tokens.from_split(chunk_file.read_bytes())
    state = {
        "ids": tokens.ids(),
        "types": tokens.table(),
        "glue": no_space_before,
        "marks": json.dumps(markers),
    }
    SHARD_CACHE.write(shard_file, state)
    chunk_file.unlink(missing_ok=True)


def _read_lines(chunk_file: Path) -> Iterator[str]:
    """Stream the lines: in one string, a single non-BMP character would quadruple memory use."""
    with chunk_file.open("rb", buffering=1 << 20) as file:
        yield from (line.removesuffix(b"\n").decode() for line in file)


def _tag_paragraphs(paragraphs: list[str], tagger: Tagger) -> _core.Tokens:
    """Tag on one core, because the other cores process other chunks."""
    if tagger.student_parameters:
        return tagger.tag(paragraphs)
    batches = (
        paragraphs[batch_slice] for batch_slice in spacy_tagging.iter_batch_slices(paragraphs)
    )
    rows = (spacy_tagging.tag_to_rows(tagger.spacy_model, batch) for batch in batches)
    return _core.Tokens.from_tagged("".join(rows))


def read_tagger(path: Path) -> Tagger | None:
    state = TAGGER_CACHE.load_if_valid(path)
    return None if state is None else Tagger.from_state_dict(state)


def delete_damaged_shards(directory: Path) -> bool:
    """Delete the shards in `directory` that fail their checksum. Return whether any did."""
    damaged = [
        shard
        for shard in directory.glob(f"*{SHARD_SUFFIX}")
        if SHARD_CACHE.load_if_valid(shard) is None
    ]
    for shard in damaged:
        shard.unlink()
    return bool(damaged)


@lru_cache(maxsize=1)
def _load_tagger(path: Path, run_hash: str) -> Tagger:
    """`run_hash` is only a cache key, so that a long-lived worker reloads `path` for a new run."""
    return Tagger.from_state_dict(TAGGER_CACHE.load(path))
