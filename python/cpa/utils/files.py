"""Text input with decompression, atomic output, and file hashes."""

import glob
import io
import os
import platform
import re
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import platformdirs
import xxhash

from cpa._core import CpaError
from cpa.utils import pipes
from cpa.utils.bzip2 import open_bzip2
from cpa.utils.permissions import restrict_permissions

type StrPath = str | os.PathLike[str]
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
_ENCODING_HINT = 'Save it as UTF-8, which in Excel is "CSV UTF-8", or as .xlsx.'
_HOST_HASH = xxhash.xxh32_hexdigest(platform.node().encode())
_MAX_TEMP_AGE_SECONDS = 7 * 24 * 3600
_MAX_OUTPUT_HASHES = 1000
_BUFFER_BYTES = 1 << 16
_TEMP_DIRECTORY_MODE = 0o777 if os.name == "nt" else 0o700
"""On Windows, 0o700 sets an ACL that a file would keep when it is moved out of the directory."""


def get_cache_directory() -> Path:
    return Path(os.environ.get("CPA_CACHE") or platformdirs.user_cache_dir("cpa"))


def require_path(path: StrPath) -> Path:
    """Return `path`, or a spooled copy if it is a pipe. Raise `CpaError` if it does not exist."""
    if not isinstance(path, str | os.PathLike):
        raise CpaError(f"Give the path of a file or folder, not a {type(path).__name__}.")
    if not os.path.exists(path):  # noqa: PTH110, since pathlib fails on a name that is too long
        raise CpaError(f"{str(path)[:200]} does not exist. Check the path.")
    if not pipes.is_pipe(Path(path)):
        return Path(path)
    with Path(path).open("rb") as pipe:
        return pipes.spool_to_file(str(path), pipe.read(4), pipe)


def require_paths(paths: StrPath | Iterable[StrPath]) -> list[Path]:
    is_single_path = isinstance(paths, str) or not isinstance(paths, Iterable)
    return [require_path(path) for path in ([paths] if is_single_path else paths)]  # type: ignore[arg-type, union-attr]


def check_not_input(output: Path, inputs: Iterable[StrPath]) -> None:
    """Raise `CpaError` if `output` is one of `inputs`, even through a link or in another case."""
    for path in map(Path, inputs):
        if output.exists() and path.exists() and output.samefile(path):
            raise CpaError(
                f"{output} is an input, which cpa never overwrites. Give the output another name."
            )


def get_format_suffix(path: Path) -> str:
    """Return the lower-case suffix that identifies the format: `.xml` for `dump.xml.bz2`."""
    return (Path(path.stem) if path.suffix.lower() in COMPRESSED_SUFFIXES else path).suffix.lower()


@contextmanager
def open_text(
    path: Path, newline: str | None = None, threads: int | None = None
) -> Iterator[IO[str]]:
    """Open `path` as UTF-8 text, decompressing if needed. Decoding errors raise `CpaError`."""
    with (
        open_binary(path, threads) as file,
        io.TextIOWrapper(file, "utf-8-sig", newline=newline) as text,
    ):
        yield text


@contextmanager
def open_binary(path: Path, threads: int | None = None) -> Iterator[IO[bytes]]:
    """Open `path` as bytes, decompressing if needed. Corrupt data raises `CpaError`."""
    from xopen import xopen

    with report_decode_errors(path):
        if path.suffix.lower() not in COMPRESSED_SUFFIXES:
            file = xopen(path, "rb", threads=0)
        else:
            file = io.BufferedReader(_DecompressingReader(path, threads), _BUFFER_BYTES)
        with file:
            yield file


class _DecompressingReader(io.RawIOBase):
    """Reports the errors of the decompressor, and no others, as damage to the file."""

    def __init__(self, path: Path, threads: int | None) -> None:
        from xopen import xopen

        self._path = path
        with self._report_damage():
            if not path.stat().st_size:
                raise EOFError("it is empty")
            is_bzip2 = path.suffix.lower() == ".bz2"
            self._file: Any = (
                open_bzip2(path, threads) if is_bzip2 else xopen(path, "rb", threads=0)
            )

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with self._report_damage():
            return int(self._file.readinto(buffer))

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()

    @contextmanager
    def _report_damage(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each decompressor has an exception of its own
            if isinstance(error, MemoryError | ImportError) or getattr(error, "errno", None):
                raise
            raise CpaError(
                f"{self._path} is damaged or cut short ({error}). Get a fresh copy."
            ) from error


def check_no_nul(path: Path, head: str) -> str:
    """Return `head`, the start of `path`. Raise `CpaError` if it has NUL characters.

    UTF-16 and binary files can decode as UTF-8 without an error, but contain NULs.
    """
    if "\0" in head:
        raise CpaError(f"{path} is not UTF-8 text: it has NUL characters. {_ENCODING_HINT}")
    return head


@contextmanager
def report_decode_errors(path: Path) -> Iterator[None]:
    """Convert a `UnicodeDecodeError` into a `CpaError` that names `path`."""
    try:
        yield
    except UnicodeDecodeError as error:
        preceding_text = error.object[max(0, error.start - 30) : error.start].decode(
            errors="ignore"
        )
        location = f" (see what follows {preceding_text!r})" if preceding_text else ""
        raise CpaError(f"{path} is not UTF-8 text{location}. {_ENCODING_HINT}") from error


def hash_file_content(path: Path) -> str:
    hasher = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            hasher.update(block)
    return hasher.hexdigest()


def check_disk_space(path: Path, required_bytes: float, purpose: str) -> None:
    """Raise `CpaError` if the file system of `path` has less than `required_bytes` free."""
    directory = next(parent for parent in path.absolute().parents if parent.exists())
    free_bytes = shutil.disk_usage(directory).free
    if free_bytes < required_bytes:
        raise CpaError(
            f"{purpose} needs about {required_bytes / 1e6:,.0f} MB in {directory}, which has "
            f"{free_bytes / 1e6:,.0f} MB free. Free some space, or write to another disk."
        )


@contextmanager
def atomic_write(path: Path, is_durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path, and on success rename that file to `path` atomically.

    If `is_durable` is False, fsync is skipped, so the reader must verify a checksum.
    """
    target = path.resolve() if path.is_symlink() else path
    temp_directory = target.with_name(
        f".{target.name}.unfinished-{_HOST_HASH}-{os.getpid()}-{os.urandom(4).hex()}"
    )
    temp_path = temp_directory / path.name
    try:
        temp_directory.mkdir(parents=True, mode=_TEMP_DIRECTORY_MODE)
        yield temp_path
        if is_durable:
            with temp_path.open("rb+") as file:
                _flush_to_disk(file.fileno())
        if target.is_file():
            shutil.copymode(target, temp_path)
        restrict_permissions(temp_path)
        temp_path.replace(target)
    except OSError as error:
        raise CpaError(
            f"Could not write {path}: {error.strerror or error}. Fix that and run the command "
            "again; nothing that was saved is lost."
        ) from error
    finally:
        shutil.rmtree(temp_directory, ignore_errors=True)


def _flush_to_disk(descriptor: int) -> None:
    if sys.platform == "darwin":
        import fcntl

        # There, fsync leaves the data in the drive's cache. Network volumes lack F_FULLFSYNC.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def remove_stale_temp_dirs(directory: Path, name_pattern: str) -> None:
    """Remove the temporary directories that killed runs of `atomic_write` left in `directory`.

    `name_pattern` is a glob for the name of the output file.
    """
    for temp_directory in directory.glob(f".{name_pattern}.unfinished-*"):
        owner = re.search(r"\.unfinished-(?:(\w+)-(\d+)-)?[0-9a-f]{8}$", temp_directory.name)
        with suppress(OSError):
            if owner and (
                _has_process_exited(owner[1], owner[2])
                or time.time() - temp_directory.stat().st_mtime > _MAX_TEMP_AGE_SECONDS
            ):
                shutil.rmtree(temp_directory)


def _has_process_exited(host_hash: str | None, pid: str) -> bool:
    import psutil

    return host_hash == _HOST_HASH and not psutil.pid_exists(int(pid))


def _get_output_hash_path(path: Path) -> Path:
    """Return the path of the empty file that records that cpa wrote the content of `path`."""
    return get_cache_directory() / "written" / hash_file_content(path)


def check_replaceable(path: Path) -> None:
    """Raise `CpaError` unless `path` is absent, empty, or an unmodified output of cpa."""
    if path.exists() and not (
        path.is_file() and (not path.stat().st_size or _get_output_hash_path(path).exists())
    ):
        raise CpaError(
            f"{path} exists, and is not an unchanged output of cpa. Choose another name, "
            "or delete it."
        )


@contextmanager
def write_user_output(path: Path) -> Iterator[Path]:
    """Write a user-editable file atomically, and record its hash for `check_replaceable`."""
    check_replaceable(path)
    remove_stale_temp_dirs(path.parent, glob.escape(path.name))
    with atomic_write(path) as temp_path:
        yield temp_path
        with suppress(OSError):
            hash_file = _get_output_hash_path(temp_path)
            hash_file.parent.mkdir(parents=True, exist_ok=True)
            hash_file.touch()
            _prune_output_hashes(hash_file.parent)


def _prune_output_hashes(directory: Path) -> None:
    hash_files = list(directory.iterdir())
    if len(hash_files) > _MAX_OUTPUT_HASHES:
        hash_files.sort(key=lambda hash_file: hash_file.stat().st_mtime_ns)
        for hash_file in hash_files[: -_MAX_OUTPUT_HASHES // 2]:
            hash_file.unlink()


def get_file_signature(path: Path) -> tuple[str, int, int]:
    """Return the resolved path, size and mtime of `path`, for detecting changes."""
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns


def compute_fingerprint(*parts: object) -> str:
    """Return a hash of the `repr` of `parts`."""
    return xxhash.xxh3_64_hexdigest(repr(parts).encode())
