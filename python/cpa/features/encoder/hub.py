"""Downloads an encoder's files from Hugging Face, without telemetry, and logs each download."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType

from cpa._core import CpaError
from cpa.utils.progress import log, track_progress

_MAX_TIMEOUT_SECONDS = 86_400
"""Mirrors advise a timeout of decades, which overflows in the client's call to `poll`."""


@cache
def _import_hub() -> ModuleType:
    """With telemetry on, the client fetches a registry of tools and reports those that it finds."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import huggingface_hub
    import huggingface_hub.constants
    import huggingface_hub.errors

    # The variable has no effect if the caller imported the client first.
    constants = huggingface_hub.constants
    constants.HF_HUB_DISABLE_TELEMETRY = True
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    return huggingface_hub


def find_cached_snapshot(name: str, revision: str | None, file_name: str) -> Path | None:
    """Return the cached directory of model `name` if it has `file_name`. Makes no request."""
    with _translate_errors(name):
        cached = _import_hub().try_to_load_from_cache(name, file_name, revision=revision)
    return Path(cached).parent if isinstance(cached, str) else None


class Repository:
    """The files of one commit of a model on the hub."""

    def __init__(self, name: str, revision: str | None) -> None:
        self.name = name
        log.info(f"Looking up the encoder {name} on Hugging Face.")
        with _translate_errors(name):
            # Resolving also records the commit in the cache, for later runs without a connection.
            self._commit = str(_import_hub().resolve_revision(name, revision=revision).resolved)
            info = _import_hub().model_info(name, revision=self._commit, files_metadata=True)
        self.file_sizes = {file.rfilename: file.size or 0 for file in info.siblings or []}

    def download(self, file_name: str) -> Path:
        """Return the cached path of `file_name`, and download it if it is not there."""
        hub = _import_hub()
        cached = hub.try_to_load_from_cache(self.name, file_name, revision=self._commit)
        if isinstance(cached, str):
            return Path(cached)
        megabytes = self.file_sizes.get(file_name, 0) / 1e6
        log.info(f"Downloading {file_name} of {self.name} ({megabytes:,.1f} MB).")
        with _translate_errors(self.name), track_progress(f"Downloading {file_name}"):
            return Path(hub.hf_hub_download(self.name, file_name, revision=self._commit))


@contextmanager
def _translate_errors(name: str) -> Iterator[None]:
    errors = _import_hub().errors
    try:
        yield
    except errors.GatedRepoError as error:
        raise CpaError(
            f"The encoder {name} is gated on Hugging Face. Accept its terms on its page, run "
            "`hf auth login`, and run the command again."
        ) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise _make_not_found_error(name) from error
    except errors.RevisionNotFoundError as error:
        raise CpaError(
            f"Hugging Face no longer has the required revision of the encoder {name}. Fit the "
            "model again."
        ) from error
    except Exception as error:  # the client has no base class for a failed transfer
        if _has_not_found_status(error):  # a mirror omits the hub's own error codes
            raise _make_not_found_error(name) from error
        cause = error.strerror if isinstance(error, OSError) and error.strerror else None
        raise CpaError(
            f"Could not download the encoder {name} from Hugging Face "
            f"({cause or type(error).__name__}). Check its name and the connection, and run the "
            "command again."
        ) from error


def _has_not_found_status(error: BaseException | None) -> bool:
    status = getattr(getattr(error, "response", None), "status_code", None)
    return status in (403, 404) or (error is not None and _has_not_found_status(error.__cause__))


def _make_not_found_error(name: str) -> CpaError:
    return CpaError(
        f"The encoder {name} is neither a directory nor a public model on Hugging Face. Check its "
        "name, or for a private model run `hf auth login`."
    )
