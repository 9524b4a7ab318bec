"""Spools pipes to temporary files, since format detection must read an input twice."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path
from typing import IO

_SUFFIX_BY_MAGIC = {b"PK\x03\x04": ".xlsx", b"PAR1": ".parquet"}
_pipe_names: dict[Path, str] = {}


def is_pipe(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device() or path.is_socket()


@cache
def _get_spool_directory() -> str:
    directory = tempfile.mkdtemp(prefix="cpa-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return directory


def spool_to_file(name: str, head: bytes, stream: IO[bytes] | None = None) -> Path:
    """Write `head` and the rest of `stream` to a temporary file that is deleted at exit."""
    suffix = "" if Path(name).suffix else _SUFFIX_BY_MAGIC.get(head[:4], "")
    spool_path = Path(tempfile.mkdtemp(dir=_get_spool_directory()), Path(name).name + suffix)
    with spool_path.open("wb") as file:
        file.write(head)
        if stream:
            shutil.copyfileobj(stream, file)
    _pipe_names[spool_path] = name
    return spool_path


def get_display_name(path: Path) -> str:
    """Return `path` for display, or the pipe's original name if `path` is a spooled copy."""
    return make_printable(_pipe_names.get(path, str(path)))


def make_printable(name: str) -> str:
    """Return a file name with escapes for its bytes that are not UTF-8."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def restore_pipe_names(message: str) -> str:
    """Replace each spooled file's path in `message` by the original name of its pipe."""
    for spool_path, name in _pipe_names.items():
        message = message.replace(str(spool_path), name)
    return message
