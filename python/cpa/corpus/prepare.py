"""Prepares a corpus: splits text into chunks, tags them, and merges their token type tables."""

import json
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, suppress
from functools import partial
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray

from cpa import _core
from cpa._core import CpaError
from cpa.corpus import chunk_tagging, distillation, readers, shard_metadata
from cpa.corpus.chunking import estimate_text_bytes, get_short_names, write_chunk_files
from cpa.corpus.corpus import CORPUS_FORMAT, INDEX_FILE_NAME, Corpus, is_corpus
from cpa.corpus.provenance import Provenance, check_word_count
from cpa.errors import check_choice, check_range
from cpa.storage import container
from cpa.text import spacy_tagging
from cpa.text.spacy_model import DEFAULT_SPACY_MODEL, locate_spacy_model
from cpa.text.tagger import Tagger
from cpa.utils import executors, limits
from cpa.utils.files import (
    StrPath,
    atomic_write,
    check_disk_space,
    compute_fingerprint,
    remove_stale_temp_dirs,
    require_paths,
)
from cpa.utils.permissions import inherit_permissions, restrict_permissions
from cpa.utils.progress import log, track_progress
from cpa.utils.work_directory import open_work_directory

TAGGERS = ("auto", "spacy", "none")
_WORK_DIRECTORY_NAME = "unfinished"
_CORPUS_FILE_PATTERN = re.compile(r"[0-9a-f]{32}\.(ids|places)|unfinished|\..*\.unfinished-[\w-]+")
_CHUNK_COUNT, _SPACY_CHUNK_COUNT = 12, 256
"""Large chunks duplicate fewer token types, but spaCy needs many chunks to use all cores."""
_WRITER_THREADS = 4
type _PendingShard = tuple[
    NDArray[np.uint32], NDArray[np.uint32], shard_metadata.ShardMetadata | None
]
"""The map from a shard's local ids to corpus ids, its tokens as local ids, and its metadata."""


def prepare(
    texts: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    tagger: str = "auto",
    spacy_model: str = DEFAULT_SPACY_MODEL,
    threads: int | None = None,
    cluster: executors.Cluster = None,
    force: bool = False,
) -> Corpus:
    """Tokenize and tag text into a corpus. Repeating the call resumes an interrupted run.

    Args:
        texts: Paths of text files, directories or prepared corpora.
        output: The directory to write the corpus to.
        tagger: `auto` (spaCy for a small corpus, and a tagger distilled from spaCy for a large
            one), `spacy`, or `none` for text that is already split on white space.
        spacy_model: The name or directory of an English spaCy model.
        threads: The number of cores to use. The default is all that are available.
        cluster: A Dask client or scheduler address. Workers must see `output` at the same path.
        force: Replace a corpus that has sources which `texts` lacks, and discard an interrupted
            run with other texts or options.

    Returns:
        The prepared corpus.
    """
    check_choice("tagger", tagger, TAGGERS)
    thread_count = limits.get_core_count() if threads is None else threads
    check_range("threads", thread_count, 1, 1024)
    directory = Path(output).resolve()
    paths = require_paths(texts)
    files = find_source_files(paths, exclude=directory)
    provenance, text_hash = compute_provenance(files, directory)
    settings = {"text": text_hash, "--tagger": tagger, "--spacy-model": spacy_model}
    run_hash = compute_fingerprint(settings, CORPUS_FORMAT.version)
    previous = None
    if container.is_container_file(directory / INDEX_FILE_NAME) and CORPUS_FORMAT.load_previous(
        directory / INDEX_FILE_NAME
    ):
        previous = Corpus.load(output)
        with suppress(CpaError):
            if (
                previous.run_hash == run_hash
                and not (directory / _WORK_DIRECTORY_NAME).exists()
                and previous.verify_shards()
                and all(
                    previous.load_shard_metadata(shard_index)
                    for shard_index in range(len(previous.metadata_names))
                )
            ):
                log.info("The corpus is already prepared from these files.")
                return previous
        if not force:
            provenance.check_covers(previous.provenance, output)
    if (
        directory.exists()
        and not container.is_container_file(directory / INDEX_FILE_NAME)
        and (
            directory.is_file()
            or not all(_CORPUS_FILE_PATTERN.fullmatch(path.name) for path in directory.iterdir())
        )
    ):
        raise CpaError(f"{output} exists, and is not a corpus. Choose another name, or delete it.")
    if not (directory / _WORK_DIRECTORY_NAME).exists():
        check_disk_space(directory, estimate_disk_bytes(files), "Preparing this corpus")

    open_pool = partial(_open_pool, cluster, thread_count, spacy_model)
    with (
        inherit_permissions([*paths, *files]),
        open_work_directory(
            directory / _WORK_DIRECTORY_NAME, settings, f"*{chunk_tagging.SHARD_SUFFIX}", force
        ) as work_directory,
    ):
        restrict_permissions(directory)
        is_tagged = tagger != "none"
        chunk_count = _SPACY_CHUNK_COUNT if tagger == "spacy" else _CHUNK_COUNT
        chunk_files = write_chunk_files(files, work_directory, thread_count, is_tagged, chunk_count)
        tagger_file = work_directory / "tagger.cpa"
        raw_text_chunks = [
            chunk_file
            for chunk_file in chunk_files
            if chunk_file.suffix == chunk_tagging.RAW_TEXT_SUFFIX
        ]
        selected_tagger = chunk_tagging.read_tagger(tagger_file)
        if selected_tagger is None:
            selected_tagger = (
                _select_tagger(files, raw_text_chunks, spacy_model, open_pool)
                if tagger == "auto"
                else Tagger(spacy_model)
            )
            chunk_tagging.TAGGER_CACHE.write(tagger_file, selected_tagger.to_state_dict())
        needs_spacy = (
            is_tagged and not selected_tagger.student_parameters and len(raw_text_chunks) > 1
        )
        with open_pool(needs_spacy) as pool:
            job = partial(chunk_tagging.tag_chunk, tagger_file if is_tagged else None, run_hash)
            with closing(_tag_chunks(chunk_files, job, pool)) as tagged_chunks:
                type_table, shard_names, metadata_names = _merge_shards(
                    tagged_chunks, directory, is_tagged
                )
        corpus = Corpus(
            Path(output),
            run_hash,
            type_table.words(),
            is_tagged,
            selected_tagger,
            type_table.table(),
            shard_names,
            metadata_names,
            provenance,
        )
        if not corpus.word_count:
            raise CpaError(
                f"There are no words in {', '.join(map(str, files[:3]))}. "
                "Give files of English text."
            )
        if previous and not previous.provenance.names and not force:
            check_word_count(corpus.word_count, previous.word_count, output)
        corpus.save_index()
        referenced_names = {*shard_names, *metadata_names}
        for path in [*directory.glob("*.ids"), *directory.glob("*.places")]:
            if _CORPUS_FILE_PATTERN.fullmatch(path.name) and path.stem not in referenced_names:
                path.unlink()
        remove_stale_temp_dirs(directory, "*")
    return corpus


def _open_pool(
    cluster: executors.Cluster, worker_count: int, model: str, needs_spacy: bool
) -> AbstractContextManager[executors.WorkerPool]:
    if cluster is not None:
        return executors.open_cluster_pool(cluster)
    if not needs_spacy:
        return executors.open_thread_pool(worker_count)
    locate_spacy_model(model)
    return executors.open_process_pool(min(worker_count, spacy_tagging.get_max_worker_count()))


def _select_tagger(
    files: list[Path],
    raw_text_chunks: list[Path],
    model: str,
    open_pool: Callable[[bool], AbstractContextManager[executors.WorkerPool]],
) -> Tagger:
    """Reuse the distilled tagger of a corpus in `files[0]`, or else select by the text size."""
    if is_corpus(files[0]) and (inherited := Corpus.load(files[0]).tagger).student_parameters:
        return inherited
    if (
        sum(chunk_file.stat().st_size for chunk_file in raw_text_chunks)
        <= 1.5 * distillation.MIN_SAMPLE_BYTES
    ):
        return Tagger(model)
    with open_pool(True) as pool:
        return distillation.distill_tagger(raw_text_chunks, model, pool)


def _tag_chunks(
    chunk_files: list[Path], job: Callable[[Path], None], pool: executors.WorkerPool
) -> Generator[Path]:
    """Run `job` on the chunks that have no shard, and yield each chunk once its shard exists."""
    pending_sizes = {
        chunk_file: chunk_file.stat().st_size
        for chunk_file in chunk_files
        if not chunk_file.with_suffix(chunk_tagging.SHARD_SUFFIX).exists()
    }
    if len(pending_sizes) < len(chunk_files):
        done_count = len(chunk_files) - len(pending_sizes)
        log.info(f"Resuming: {done_count:,} of {len(chunk_files):,} shards are done.")
    with (
        track_progress("Tagging", sum(pending_sizes.values())) as advance,
        closing(pool.map(job, pending_sizes)) as results,
    ):
        for chunk_file in chunk_files:
            if chunk_file in pending_sizes:
                next(results)
                advance(pending_sizes[chunk_file])
            yield chunk_file


def find_source_files(paths: list[Path], exclude: Path | None = None) -> list[Path]:
    """Expand `paths` into text files and prepared corpora, omitting those under `exclude`."""
    for path in paths:
        if not is_corpus(path) and (path / _WORK_DIRECTORY_NAME / "cpa.lock").exists():
            raise CpaError(f"{path} is not a finished corpus. Run the same `cpa prepare` again.")
    files = [
        file for path in paths for file in ([path] if is_corpus(path) else readers.list_files(path))
    ]
    files = [
        file
        for file in files
        if not (exclude and file.resolve().is_relative_to(exclude))
        and not container.is_container_file(file)
    ]
    if not files:
        raise CpaError(
            f"There is no text in {', '.join(map(str, paths))}. Give files of English text."
        )
    return files


def compute_provenance(files: list[Path], output: Path) -> tuple[Provenance, str]:
    """Return the provenance of an `output` made from `files`, and a hash of their names and text.

    A prepared corpus among `files` contributes its own sources.
    """
    names = dict(zip(files, get_short_names(files), strict=True))
    corpora = {file: Corpus.load(file) for file in files if is_corpus(file)}
    plain_files = [file for file in files if file not in corpora]
    file_provenance = Provenance.from_files(
        plain_files, [names[file] for file in plain_files], output
    )
    hashes: dict[Path, object] = dict(
        zip(plain_files, file_provenance.content_hashes.tolist(), strict=True)
    )
    hashes |= {file: corpus.hash_content() for file, corpus in corpora.items()}
    provenance = Provenance.concatenate(
        [file_provenance, *(corpus.provenance for corpus in corpora.values())]
    )
    return provenance, compute_fingerprint([(names[file], hashes[file]) for file in files])


def estimate_disk_bytes(files: list[Path]) -> float:
    """Estimate peak disk use, when each shard exists with both local ids and corpus ids."""
    return 1.9 * estimate_text_bytes(files)


def _merge_shards(
    chunk_files: Iterable[Path], directory: Path, has_metadata: bool
) -> tuple[_core.TypeTable, list[str], list[str]]:
    """Remap all shards to one token type table, and write them to `directory`.

    Return the table, the names of the shards, and the names of their metadata files.
    """
    type_table, document_tracker = _core.TypeTable(), shard_metadata.DocumentTracker()

    def load_shards() -> Iterator[_PendingShard]:
        for chunk_file in chunk_files:
            shard = chunk_tagging.SHARD_CACHE.load(
                chunk_file.with_suffix(chunk_tagging.SHARD_SUFFIX)
            )
            ids, markers = shard["ids"], json.loads(shard["marks"])
            metadata = (
                document_tracker.build_metadata(ids, shard["glue"], markers)
                if has_metadata
                else None
            )
            if len(ids):
                yield type_table.merge(shard["types"]), ids, metadata

    def save_shard(shard: _PendingShard) -> tuple[str, str | None]:
        """Name the file by its content hash, so that it never replaces a different shard."""
        id_map, local_ids, metadata = shard
        ids = _core.renumbered(local_ids, id_map).astype("<u4", copy=False)
        name = xxhash.xxh3_128_hexdigest(ids.data)
        with atomic_write(directory / f"{name}.ids") as temporary:
            temporary.write_bytes(ids.data)
        return name, metadata.save(directory) if metadata else None

    with executors.open_thread_pool(_WRITER_THREADS) as pool:
        saved_names = list(pool.map(save_shard, load_shards()))
    return type_table, [name for name, _ in saved_names], [name for _, name in saved_names if name]
