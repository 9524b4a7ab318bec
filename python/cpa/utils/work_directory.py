"""Locks, and the directories that hold a run's partial results until it succeeds."""

import errno
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cpa._core import CpaError
from cpa.utils.permissions import restrict_permissions


class LockHeldError(CpaError):
    """Another run holds a lock."""


@contextmanager
def acquire_lock(path: Path, wait: bool) -> Iterator[None]:
    """Hold a lock on `path` that is released at process exit. Without `flock`, use a PID file.

    If another process holds it, block if `wait`, and otherwise raise `LockHeldError`.
    """
    from filelock import FileLock, SoftFileLock, Timeout

    with ExitStack() as stack:
        try:
            try:
                stack.enter_context(FileLock(path, blocking=wait, preserve_lock_file=True))
            except OSError as error:
                if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                    raise
                stack.enter_context(SoftFileLock(f"{path}.owner", blocking=wait))
        except Timeout as error:
            raise LockHeldError(
                f"Another run is using {path.parent}. Let it finish, or stop it. "
                f"If there is none, delete {path.name}* there."
            ) from error
        yield


@contextmanager
def open_work_directory(
    directory: Path,
    settings: Mapping[str, object] | None = None,
    results: str | None = None,
    force: bool = False,
) -> Iterator[Path]:
    """Lock `directory` for one run, and remove it if the run succeeds.

    Args:
        directory: Created if it does not exist.
        settings: All that must be equal for a run to resume another. Keys are shown to the user,
            and so are the values of options, whose keys start with `--`.
        results: A glob pattern for finished results, which only `force` discards.
        force: Whether to discard the results of a stopped run with other settings.
    """
    lock_file, settings_file = directory / "cpa.lock", directory / "identity"
    has_content = directory.is_file() or any(directory.glob("*"))
    if has_content and not lock_file.exists():
        raise CpaError(f"{directory} is in the way, and cpa did not make it. Move it.")
    directory.mkdir(parents=True, exist_ok=True)
    restrict_permissions(directory)
    lock_file.touch()
    with acquire_lock(lock_file, wait=False):
        current = {name: str(value) for name, value in (settings or {}).items()}
        previous: dict[str, str] = {}
        with suppress(OSError, ValueError, TypeError):
            previous = dict(json.loads(settings_file.read_bytes()))
        if previous != current:
            if results and not force and any(directory.glob(results)):
                raise CpaError(
                    f"{directory} holds the finished part of a stopped run, which differs from "
                    f"this one in {_describe_differences(previous, current)}. Repeat that run to "
                    "resume it, choose another output, or add --force to discard its work."
                )
            for path in set(directory.iterdir()) - set(directory.glob("cpa.lock*")):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            settings_file.write_text(json.dumps(current), encoding="ascii")
        yield directory
        settings_file.unlink(missing_ok=True)
    shutil.rmtree(directory)


def _describe_differences(previous: Mapping[str, str], current: Mapping[str, str]) -> str:
    if previous.keys() != current.keys():
        return "its version of cpa"
    return ", ".join(
        f"{name} ({previous[name]} then, {value} now)" if name.startswith("--") else f"its {name}"
        for name, value in current.items()
        if previous[name] != value
    )
