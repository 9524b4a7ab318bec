"""Opens a project, and serves its workbench until it is closed."""

import os
import secrets
import socket
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import polars as pl

from cpa._core import CpaError
from cpa.corpus.corpus import Corpus, is_corpus
from cpa.errors import check_choice, check_range
from cpa.features.encoder.node_encoder import STARTER_ENCODER, Encoder
from cpa.io.import_report import format_count
from cpa.io.readers import TableInput
from cpa.model.training_config import drop_none_values
from cpa.project.database import Project
from cpa.project.schema import is_project
from cpa.utils import pipes
from cpa.utils.files import StrPath, require_path
from cpa.utils.permissions import inherit_permissions
from cpa.utils.progress import log
from cpa.utils.work_directory import LockHeldError, open_work_directory
from cpa.vectors.vectors import VECTORS_FORMAT, Vectors
from cpa.workbench.browser import open_browser
from cpa.workbench.importing import importer
from cpa.workbench.importing.label_map import LabelPolicy
from cpa.workbench.importing.purge import purge_project
from cpa.workbench.importing.row_matching import RowPolicy
from cpa.workbench.resources import NO_STARTER_HINT, Resources
from cpa.workbench.session import Workbench

_ADDRESS_FILE = "address"
_PROJECT_SUFFIX = ".project"


@dataclass
class ServerHandle:
    """A workbench that serves at `url` in the background. A `with` block closes it."""

    url: str
    _project: Project = field(repr=False)
    _stack: ExitStack = field(repr=False)

    @property
    def project(self) -> Path:
        """The path of the project file, which changes if another program replaces that file."""
        return self._project.path

    def close(self) -> None:
        """Stop the server, close the project and release its lock."""
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def label(
    lines: TableInput | Iterable[TableInput] = (),
    *,
    project: StrPath | None = None,
    corpus: Corpus | StrPath | None = None,
    patterns: TableInput | None = None,
    vectors: Vectors | StrPath | None = None,
    encoder: str | None = None,
    columns: Mapping[str, str | int] | None = None,
    verb: str | None = None,
    sheet: str | None = None,
    spacy_model: str | None = None,
    port: int = 0,
    browser: bool = True,
    changed_rows: RowPolicy | None = None,
    file_labels: LabelPolicy | None = None,
    purge: bool = False,
) -> ServerHandle:
    """Start the workbench on a new project, or on the one that the same call created before.

    Args:
        lines: A path, a polars DataFrame, or an iterable of these. The first may be a project.
        project: The project file. By default, the first input's path with `.project` appended.
        corpus: A tagged corpus, or its directory, to sample lines from.
        patterns: A lexicon to import, as a path or a DataFrame.
        vectors: Word vectors, or their file, for the suggestions.
        encoder: The contextual encoder for the suggestions. By default the starter's, if built.
        columns: Maps a role to a column name or 1-based number, as in `{"node": 3}`.
        verb: The verb whose lines to import.
        sheet: The worksheet to read from a workbook.
        spacy_model: The spaCy pipeline that tags the lines.
        port: The port on 127.0.0.1, or 0 for any free port.
        browser: Whether to open the page in the default browser.
        changed_rows: Whether ambiguous rows of an edited input are `"corrected"` or `"new"` lines.
        file_labels: Whether ambiguous labels in an input follow the files' `"own"` numbering or
            that of the `"project"`.
        purge: Whether to erase removed lines, earlier versions of the inputs and the undo history.

    Returns:
        A handle with the page's `url`. The server runs until its `close()` is called.
    """
    check_range("port", port, 0, 65535)
    check_choice("changed-rows", changed_rows or "new", ("corrected", "new"))
    check_choice("file-labels", file_labels or "own", ("own", "project"))
    sources = [lines] if isinstance(lines, str | os.PathLike | pl.DataFrame) else list(lines)
    path, sources = _resolve_project_path(sources, project, corpus)
    requested_corpus = Corpus.load_if_path(corpus) if corpus is not None else None
    if requested_corpus:
        requested_corpus.check_tagged()
    if isinstance(vectors, str | os.PathLike):
        VECTORS_FORMAT.locate(vectors)
    if encoder == STARTER_ENCODER:
        Encoder.load_starter()

    with ExitStack() as stack:
        directory = _acquire_project_lock(stack, path)
        listener = stack.enter_context(_open_listener(port))
        with ExitStack() as rollback:
            if not path.exists():
                rollback.callback(path.unlink, missing_ok=True)
            with inherit_permissions(
                [*sources, patterns, requested_corpus and requested_corpus.directory]
            ):
                database = Project(path)
            rollback.callback(database.close)
            read_options = drop_none_values(
                columns=dict(columns or {}) or None, verb=verb, sheet=sheet
            )
            file_importer = importer.Importer(database, read_options, changed_rows, file_labels)
            file_importer.import_files(sources, patterns)
            if purge:
                log.info(
                    f"Erased {format_count(purge_project(database), 'removed line')}, the earlier "
                    f"versions of the inputs and the undo history from {path}."
                )
            resources = Resources(
                _resolve_corpus(database, requested_corpus), vectors, encoder, spacy_model
            )
            rollback.pop_all()
        if not resources.can_draft:
            log.info(f"There is no starter, so there are no drafts. {NO_STARTER_HINT}")
        workbench = Workbench(database, resources)
        stack.callback(workbench.close)
        url = _start_server(stack, workbench, listener)
        _write_address_file(directory, url)
        if browser:
            open_browser(url, directory, stack)
        return ServerHandle(url, database, stack.pop_all())


def _resolve_project_path(
    sources: list[TableInput], project: StrPath | None, corpus: Corpus | StrPath | None
) -> tuple[Path, list[TableInput]]:
    """Return the project's path, and the `sources` other than the project itself."""
    paths = [Path(source) for source in sources if not isinstance(source, pl.DataFrame)]
    if project is None and paths and is_project(paths[0]):
        tables = [source for source in sources if isinstance(source, pl.DataFrame)]
        return paths[0], [*tables, *paths[1:]]
    for directory in filter(is_corpus, paths):
        raise CpaError(f"{directory} is a corpus. Give it as --corpus {directory}.")
    if project is not None:
        if not (sources or corpus is not None):
            require_path(project)
        return Path(project), sources
    if len(paths) < len(sources) or any(map(pipes.is_pipe, paths[:1])):
        raise CpaError("These lines are in no file, so name the project with --project FILE.")
    if not paths and corpus is None:
        raise CpaError("Give a file of lines, a project, or a --corpus to draw lines from.")
    first_input = paths[0] if paths else Corpus.load_if_path(corpus or "").directory
    first_input = first_input if first_input.name not in ("", "..") else first_input.resolve()
    path = first_input.with_name(first_input.name + _PROJECT_SUFFIX)
    if not path.exists():
        require_path(first_input)
        for orphan in (
            first_input.parent.glob(f"*{first_input.suffix}{_PROJECT_SUFFIX}")
            if first_input.suffix
            else []
        ):
            if not orphan.with_suffix("").exists():
                log.warning(
                    f"This starts a new project. If {first_input.name} is {orphan.stem} under a "
                    f"new name, stop, and add --project {orphan} to go on with your work."
                )
    return path, sources


def _acquire_project_lock(stack: ExitStack, path: Path) -> Path:
    """Lock the project at `path` until `stack` closes, and return the lock's directory."""
    directory = Path(f"{path.resolve()}.open")
    lock = open_work_directory(directory, {"run": secrets.token_hex()})
    try:
        lock.__enter__()
    except LockHeldError as error:
        lock_holder = "by another user, or is just starting"
        with suppress(OSError):
            lock_holder = (directory / _ADDRESS_FILE).read_text(encoding="utf-8")
        raise CpaError(
            f"{path} is already open {lock_holder}\nUse that page, or stop that command first."
        ) from error
    # Exit as on success even after an error, since the directory holds no resumable state.
    stack.enter_context(suppress(FileNotFoundError))  # its parent may be renamed meanwhile
    stack.callback(lock.__exit__, None, None, None)
    return directory


def _write_address_file(directory: Path, url: str) -> None:
    address = f"on {socket.gethostname()}, in process {os.getpid()}, at {url}"
    (directory / _ADDRESS_FILE).touch(0o600)
    (directory / _ADDRESS_FILE).write_text(address, encoding="utf-8")


def _resolve_corpus(project: Project, corpus: Corpus | None) -> Corpus | None:
    """Store the path of `corpus` in `project`, or load the stored corpus if `corpus` is None."""
    if corpus:
        project.set_setting(
            "corpus", pipes.make_printable(importer.make_relative_path(project, corpus.directory))
        )
        return corpus
    if (name := project.get_setting("corpus")) is None:
        return None
    if not is_corpus(directory := project.path.parent / name):
        log.warning(f"The project's corpus is no longer at {directory}. Name it with --corpus.")
        return None
    return Corpus.load(directory)


def _open_listener(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise CpaError(
            f"Port {port} can't be used: {reason}. Choose another with --port."
        ) from error


def _start_server(stack: ExitStack, workbench: Workbench, listener: socket.socket) -> str:
    """Serve `workbench` on a thread until `stack` closes, and return its URL."""
    import uvicorn

    from cpa.workbench.server import create_app

    token = secrets.token_urlsafe(24)
    config = uvicorn.Config(
        create_app(workbench, token),
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=60,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()

    def stop_server() -> None:
        server.should_exit = True
        workbench.worker.stop()
        thread.join()

    stack.callback(stop_server)
    while thread.is_alive() and not server.started:
        time.sleep(0.005)
    return f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/"
