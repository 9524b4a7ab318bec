"""Identifies an encoder's checkpoint, and locates its files."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Self

from cpa._core import CpaError
from cpa.features.encoder import graph, hub
from cpa.storage.container import StateDict
from cpa.utils.files import (
    atomic_write,
    compute_fingerprint,
    get_cache_directory,
    hash_file_content,
)
from cpa.utils.progress import track_progress

SUPPORTED_MODELS_HINT = (
    "Give a BERT or RoBERTa model with tokenizer.json and model.safetensors, such as "
    "google-bert/bert-base-uncased, or one with model.onnx."
)
_SAFETENSORS_FILE = "model.safetensors"
_ONNX_FILES = ("onnx/model.onnx", "model.onnx")
_TOKENIZER_FILE = "tokenizer.json"
_CONFIG_FILE = "config.json"
_HUB_NAME_PATTERN = re.compile(r"\w[\w.-]*(?:/[\w.-]+)?")


@dataclass(frozen=True)
class _FileSet:
    """The files of a model, in a directory or on the hub."""

    contains: Callable[[str], bool]
    fetch: Callable[[str], Path]

    @classmethod
    def from_directory(cls, directory: Path) -> Self:
        return cls(lambda name: (directory / name).is_file(), directory.joinpath)


@dataclass(frozen=True)
class EncoderCheckpoint:
    name: str
    """A Hugging Face model name, or the absolute path of a directory."""
    revision: str | None
    files_hash: str | None
    """The hash of the checkpoint's files. None for early models, which did not store it."""
    is_onnx: bool
    max_context_tokens: int = 24
    """The number of subword tokens that are encoded on each side of a node."""

    @classmethod
    def find(cls, name: str, revision: str | None = None) -> Self:
        """Return the encoder in the directory `name`, or the hub's model `name` at `revision`."""
        path = Path(name).expanduser()
        if path.is_dir():
            name, revision = str(path.resolve()), None
        elif not _HUB_NAME_PATTERN.fullmatch(name) or ("/" in name and path.parent.is_dir()):
            # Checked here, so that a mistyped path is not sent to the hub.
            raise CpaError(f"The encoder directory {name} does not exist. Check the path.")
        files = _collect_files(name, revision, is_onnx=None)
        if not path.is_dir():
            revision = files[0].parent.name
        return cls(name, revision, _hash_files(files), is_onnx=files[1].suffix == ".onnx")

    @classmethod
    def from_state_dict(cls, state: StateDict) -> Self:
        return cls(
            state["name"], state["revision"], state["hash"], state["is_onnx"], state["reach"]
        )

    def to_state_dict(self) -> StateDict:
        return {
            "name": self.name,
            "revision": self.revision,
            "hash": self.files_hash,
            "is_onnx": self.is_onnx,
            "reach": self.max_context_tokens,
        }

    def relocate(self, directory: str | None, model_path: Path) -> Self:
        """Return a copy with its files in `directory`, or beside the model if they moved.

        `prepare_runtime_files` checks that the files are the same.
        """
        if directory is not None:
            if not Path(directory).is_dir():
                raise CpaError(f"The encoder directory {directory} does not exist. Check the path.")
            return replace(self, name=str(Path(directory).resolve()))
        beside_model = model_path.resolve().parent / PureWindowsPath(self.name).name
        has_moved = _is_directory_name(self.name) and not Path(self.name).is_dir()
        return (
            replace(self, name=str(beside_model)) if has_moved and beside_model.is_dir() else self
        )

    def compute_cache_key(self) -> str:
        """Return a hash that is equal for checkpoints that produce the same embeddings."""
        return compute_fingerprint(
            self.files_hash or _hash_files(self._get_files()),
            self.max_context_tokens,
            graph.GRAPH_VERSION,
        )

    def prepare_runtime_files(self) -> tuple[Path, Path]:
        """Return the paths of the tokenizer and the ONNX graph.

        A converted graph is cached, and then needs no download.
        """
        directory = get_cache_directory() / "encoders" / f"{self.files_hash}-{graph.GRAPH_VERSION}"
        cached_paths = directory / _TOKENIZER_FILE, directory / "model.onnx"
        checksum_file = directory / "checksum"
        with suppress(OSError):
            if (
                not self.is_onnx
                and checksum_file.read_bytes() == _hash_files([*cached_paths]).encode()
            ):
                return cached_paths
        files = self._get_files()
        if self.files_hash not in (None, _hash_files(files)):
            raise CpaError(
                f"The encoder {self.name} has changed since this model was fitted, or its files in "
                f"{files[0].parent} are damaged. Put the old files back, or fit the model again."
            )
        tokenizer, weights, *extra_files = files
        if self.is_onnx:
            return tokenizer, weights
        with atomic_write(cached_paths[0]) as temporary_path:
            temporary_path.write_bytes(tokenizer.read_bytes())
        with (
            track_progress(f"Converting {self.name}"),
            atomic_write(cached_paths[1]) as temporary_path,
        ):
            graph.build_onnx_graph(json.loads(extra_files[0].read_bytes()), weights, temporary_path)
        with atomic_write(checksum_file) as temporary_path:
            temporary_path.write_bytes(_hash_files([*cached_paths]).encode())
        return cached_paths

    def _get_files(self) -> list[Path]:
        return _collect_files(self.name, self.revision, self.is_onnx)


def _is_directory_name(name: str) -> bool:
    """A model may have been fitted on another operating system."""
    return PurePosixPath(name).is_absolute() or PureWindowsPath(name).is_absolute()


def _collect_files(name: str, revision: str | None, is_onnx: bool | None) -> list[Path]:
    """Return the tokenizer, the weights, and the files that the weights need.

    `is_onnx` is None to choose the format. The hub is contacted only if its cache lacks a file.
    """
    if _is_directory_name(name) or Path(name).is_dir():
        if not Path(name).is_dir():
            raise CpaError(
                f"This model was fitted with the encoder directory {name}, which does not exist. "
                "Put that directory beside the model, or give its path to --encoder."
            )
        files = _FileSet.from_directory(Path(name))
        # A directory's ONNX file is its owner's choice. On the hub, it is often for another task.
        if is_onnx is None and any(map(files.contains, _ONNX_FILES)):
            is_onnx = True
        return _select_files(name, files, is_onnx)
    if snapshot := hub.find_cached_snapshot(name, revision, _TOKENIZER_FILE):
        with suppress(CpaError):
            return _select_files(name, _FileSet.from_directory(snapshot), is_onnx)
    repository = hub.Repository(name, revision)
    return _select_files(
        name, _FileSet(repository.file_sizes.__contains__, repository.download), is_onnx
    )


def _select_files(name: str, files: _FileSet, is_onnx: bool | None) -> list[Path]:
    def fetch_required(file_name: str) -> Path:
        if not files.contains(file_name):
            raise CpaError(f"The encoder {name} has no {file_name}. {SUPPORTED_MODELS_HINT}")
        return files.fetch(file_name)

    tokenizer = fetch_required(_TOKENIZER_FILE)
    onnx_name = next(filter(files.contains, _ONNX_FILES), None)
    if not is_onnx:
        conversion_error = _find_conversion_error(files)
        if conversion_error is None:
            return [tokenizer, files.fetch(_SAFETENSORS_FILE), files.fetch(_CONFIG_FILE)]
        if is_onnx is False or onnx_name is None:
            raise CpaError(f"The encoder {name} {conversion_error}. {SUPPORTED_MODELS_HINT}")
    model = fetch_required(onnx_name or _ONNX_FILES[-1])
    directory = model.parent.relative_to(tokenizer.parent)
    external = [
        (directory / file_name).as_posix() for file_name in graph.list_external_files(model)
    ]
    return [tokenizer, model, *map(fetch_required, external)]


def _find_conversion_error(files: _FileSet) -> str | None:
    """Return why `graph.build` cannot convert this model, as a predicate of its name, or None."""
    if not files.contains(_CONFIG_FILE):
        return f"has neither {_CONFIG_FILE} nor {_ONNX_FILES[-1]}"
    config_path = files.fetch(_CONFIG_FILE)
    try:
        config = dict(json.loads(config_path.read_bytes()))
    except ValueError, TypeError:
        return f"has a {_CONFIG_FILE} that is not a JSON object"
    if not graph.is_supported(config):
        return f"has an architecture that cpa cannot convert ({config.get('model_type')})"
    if files.contains(_SAFETENSORS_FILE):
        return None
    if files.contains(f"{_SAFETENSORS_FILE}.index.json"):
        return "has its weights in several shards, and cpa reads only a single file"
    if files.contains("pytorch_model.bin") or files.contains("pytorch_model.bin.index.json"):
        return "has only pickled weights (.bin), which cpa does not load because they can run code"
    return f"has no {_SAFETENSORS_FILE}"


def _hash_files(files: list[Path]) -> str:
    return compute_fingerprint(*map(hash_file_content, files))
