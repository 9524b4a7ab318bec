"""Stored files: safetensors, whose header holds the file type, version and a JSON manifest.

The manifest is a tree whose arrays, tables and long strings are stored as tensors, which are
memory-mapped on loading. A checksum covers the manifest and the tensors.
"""

import glob
import io
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from cpa._core import CpaError
from cpa.utils.files import (
    StrPath,
    atomic_write,
    get_cache_directory,
    remove_stale_temp_dirs,
    require_path,
)

type StateDict = dict[str, Any]
type _Tensors = dict[str, NDArray[Any]]
_DTYPES = {
    "BOOL": "?",
    **{f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    **{f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)},
}
USE_MEMORY_MAP = os.name != "nt"
"""Windows can't replace or delete a memory-mapped file, so files are read into memory there."""
_MAX_INLINE_TEXT_CHARS = 4096


class DamagedFileError(CpaError):
    """A stored file is truncated, malformed or fails its checksum."""


@dataclass(frozen=True)
class FileFormat:
    """A type of file that users keep, so every earlier version must remain loadable."""

    file_type: str
    migrations: Sequence[Callable[[StateDict], StateDict]] = ()
    """`migrations[i]` converts a state from version `i + 1` to version `i + 2`."""

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def save(self, path: Path, state: StateDict) -> None:
        """Write `state` to a user-supplied `path`, refusing to replace a file of another type."""
        self.check_replaceable(path)
        remove_stale_temp_dirs(path.parent, glob.escape(path.name))
        self.write(path, state)

    def write(self, path: Path, state: StateDict) -> None:
        """Write `state` without checking what it replaces, for directories that cpa manages."""
        _write_container(path, self.file_type, self.version, state)

    def load(self, path: Path) -> StateDict:
        version, state = _read_container(path, self.file_type, self.version)
        for migrate in self.migrations[version - 1 :]:
            state = migrate(state)
        return state

    def load_previous(self, path: Path) -> StateDict | None:
        """Return what saving at `path` would replace, or None if that is nothing or is damaged."""
        self.check_replaceable(path)
        try:
            return self.load(path) if path.exists() else None
        except DamagedFileError:
            return None

    def check_replaceable(self, path: Path) -> None:
        if path.exists():
            with io.BytesIO() if path.is_dir() else path.open("rb") as file:
                head = file.read(80)
            if f'"cpa":"{{\\"kind\\": \\"{self.file_type}\\"'.encode() not in head:
                raise CpaError(
                    f"{path} exists, and is not a {self.file_type} file of cpa's. "
                    "Choose another name, "
                    "or delete it."
                )

    def locate(self, path: StrPath) -> Path:
        """Return `path` if it exists. The name `starter` resolves to the built starter file."""
        if path != "starter" or Path(path).is_file():
            return require_path(path)
        if not self.starter_path.exists():
            raise CpaError("The starter is not built yet. Run `cpa starter` once.")
        return self.starter_path

    @property
    def starter_path(self) -> Path:
        return get_cache_directory() / "starter" / f"{self.file_type}.cpa"


@dataclass(frozen=True)
class CacheFormat:
    """A type of file that can be regenerated, so a stale or damaged one is a cache miss."""

    file_type: str
    cache_version: int
    """The cache version. Increment it whenever the same input would give different content."""

    def write(self, path: Path, state: StateDict) -> None:
        _write_container(path, self.file_type, self.cache_version, state, is_durable=False)

    def load(self, path: Path) -> StateDict:
        """Load a file that this run has written or validated. Raise `CpaError` if damaged."""
        return _read_container(path, self.file_type, self.cache_version)[1]

    def load_if_valid(self, path: Path) -> StateDict | None:
        """Return the state at `path`, or None if it is missing, damaged or of another version."""
        try:
            stored_version, state = _read_container(path, self.file_type, self.cache_version)
        except CpaError:
            return None
        return state if stored_version == self.cache_version else None


def is_container_file(path: Path) -> bool:
    """Return whether `path` starts with a container header, even if the rest is damaged."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(32)[8:].startswith(b'{"__metadata__":{"cpa"')


def _write_container(
    path: Path, file_type: str, version: int, state: StateDict, is_durable: bool = True
) -> None:
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    arrays: _Tensors = {}
    manifest = json.dumps(_flatten(state, file_type, arrays))
    metadata = {
        "kind": file_type,
        "version": version,
        "manifest": manifest,
        "checksum": _hash_contents(version, manifest, arrays),
    }
    with atomic_write(path, is_durable) as temp_path:
        temp_path.touch()
        mode = temp_path.stat().st_mode
        try:
            save_file(arrays, temp_path, {"cpa": json.dumps(metadata)})
        except SafetensorError as error:
            raise OSError(str(error)) from error
        temp_path.chmod(mode)  # safetensors makes files that only their owner can read


def _read_container(path: Path, file_type: str, max_version: int) -> tuple[int, StateDict]:
    if not is_container_file(path):
        raise CpaError(
            f"{path} is not a {file_type} file that cpa wrote, or is damaged. Check the path."
        )
    try:
        data = (
            np.memmap(path, mode="r").view(np.ndarray)
            if USE_MEMORY_MAP
            else np.fromfile(path, "u1")
        )
        data_offset = 8 + int(data[:8].view("<u8")[0])
        header = json.loads(data[8:data_offset].tobytes())
        metadata = json.loads(header.pop("__metadata__")["cpa"])
        version = metadata["version"]
        if metadata["kind"] != file_type:
            raise CpaError(
                f"{path} is a {metadata['kind']} file, but a {file_type} file is needed here."
            )
        if version > max_version:
            raise CpaError(
                f"{path} has format {version}, and this cpa reads up to {max_version}. Upgrade cpa."
            )
        arrays = {
            name: data[data_offset:][slice(*entry["data_offsets"])]
            .view(_DTYPES[entry["dtype"]])
            .reshape(entry["shape"])
            for name, entry in header.items()
        }
        if _hash_contents(version, metadata["manifest"], arrays) != metadata["checksum"]:
            raise ValueError("wrong checksum")
        return version, _unflatten(json.loads(metadata["manifest"]), arrays)
    except CpaError:
        raise
    except (
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        is_starter = path.parent == get_cache_directory() / "starter"
        hint = "Run `cpa starter` again" if is_starter else "Copy it again, or make it again"
        raise DamagedFileError(f"{path} is damaged or cut short. {hint}.") from error


def compute_checksum(state: StateDict) -> str:
    """Return a hash of the content of `state`, wherever it was loaded from."""
    arrays: _Tensors = {}
    return _hash_contents(1, json.dumps(_flatten(state, "state", arrays)), arrays)


def _hash_contents(version: int, manifest: str, arrays: _Tensors) -> str:
    hasher = xxhash.xxh3_128(manifest.encode(), seed=version - 1)
    for name, array in sorted(arrays.items()):
        hasher.update(f"{name}{array.dtype.str}{array.shape}".encode())
        hasher.update(array.reshape(-1).data)
    return hasher.hexdigest()


def _flatten(value: Any, name: str, arrays: _Tensors) -> Any:
    """Return the manifest of `value`, and add its arrays, tables and long strings to `arrays`."""
    if isinstance(value, dict):
        return {key: _flatten(item, f"{name}.{key}", arrays) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        value_type, arrays[name] = "array", np.ascontiguousarray(value)
    elif isinstance(value, str) and len(value) > _MAX_INLINE_TEXT_CHARS:
        value_type, arrays[name] = "text", np.frombuffer(value.encode(), np.uint8)
    elif hasattr(value, "write_ipc"):
        table = value.write_ipc(None, compression="zstd").getvalue()
        value_type, arrays[name] = "table", np.frombuffer(table, np.uint8)
    else:
        return value
    return {"$form": value_type, "$tensor": name}


def _unflatten(value: Any, arrays: _Tensors) -> Any:
    match value:
        case {"$form": "array", "$tensor": name}:
            return arrays[name]
        case {"$form": "text", "$tensor": name}:
            return str(arrays[name].data, "utf-8")
        case {"$form": "table", "$tensor": name}:
            import polars as pl

            return pl.read_ipc(arrays[name].tobytes())
        case dict():
            return {key: _unflatten(item, arrays) for key, item in value.items()}
    return value
