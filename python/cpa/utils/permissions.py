"""Keeps an output no more readable than the inputs that it was made from."""

import os
import stat
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from pathlib import Path

_denied_bits: ContextVar[int] = ContextVar("denied_bits", default=0)


def find_denied_bits(inputs: Iterable[object]) -> int:
    """Return the mode bits of the group and of others, for each that cannot read all of `inputs`.

    An input that is not the path of a regular file or a directory is ignored.
    """
    denied = 0
    for path in inputs:
        if isinstance(path, str | os.PathLike):
            with suppress(OSError, ValueError):
                mode = Path(path).stat().st_mode
                if stat.S_ISREG(mode) or stat.S_ISDIR(mode):
                    denied |= 0 if mode & stat.S_IRGRP else stat.S_IRWXG
                    denied |= 0 if mode & stat.S_IROTH else stat.S_IRWXO
    return denied


def deny_permissions(bits: int) -> AbstractContextManager[object]:
    """Return a context within which `restrict_permissions` clears `bits` too."""
    return _denied_bits.set(_denied_bits.get() | bits)


def inherit_permissions(inputs: Iterable[object]) -> AbstractContextManager[object]:
    """Return a context within which outputs deny access to whoever cannot read all `inputs`."""
    return deny_permissions(find_denied_bits(inputs))


def restrict_permissions(path: Path) -> None:
    mode = stat.S_IMODE(path.stat().st_mode)
    if mode & _denied_bits.get():
        with suppress(PermissionError):  # another user's file, or a file system without modes
            path.chmod(mode & ~_denied_bits.get())
