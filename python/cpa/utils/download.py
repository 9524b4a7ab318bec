"""Downloads a package from conda-forge, without requiring conda."""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cpa._core import CpaError
from cpa.utils.files import check_disk_space
from cpa.utils.progress import ProgressCallback, log, track_progress

if TYPE_CHECKING:
    from requests import Response

_TIMEOUT_SECONDS = 30.0
_RETRY_DELAYS = (1.0, 3.0, 10.0)
"""Seconds to wait after each consecutive attempt that received no bytes."""
_TRANSIENT_STATUS_CODES = (408, 429, 500, 502, 503, 504)
_MAX_RETRY_AFTER_SECONDS = 300


@dataclass(frozen=True)
class CondaPackage:
    name: str
    file_name: str
    size: int
    sha256: str


def download_package(package: CondaPackage, directory: Path) -> Path:
    """Download `package` to `directory`, verify its SHA-256, and return the path.

    An interrupted download is resumed.
    """
    archive = directory / package.file_name
    if archive.exists() and _compute_sha256(archive) == package.sha256:
        return archive
    partial_file = archive.with_name(archive.name + ".part")
    directory.mkdir(parents=True, exist_ok=True)
    partial_file.touch()
    check_disk_space(
        partial_file, package.size - partial_file.stat().st_size, f"Downloading {package.file_name}"
    )
    log.info(f"Downloading {package.name} from conda-forge ({package.size / 1e6:.0f} MB).")
    # A partial file from an earlier run may be corrupt, so allow one retry from byte 0.
    for _ in range(2 if partial_file.stat().st_size else 1):
        with track_progress(f"Downloading {package.name}", package.size) as advance:
            advance(partial_file.stat().st_size)
            _download_with_retries(package, partial_file, advance)
        if (actual_hash := _compute_sha256(partial_file)) == package.sha256:
            return partial_file.replace(archive)
        partial_file.write_bytes(b"")
    raise CpaError(
        f"SHA-256 mismatch for {package.file_name}: expected {package.sha256}, "
        f"got {actual_hash}. The partial file was discarded. Run the command again."
    )


def _compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _get_channel_url() -> str:
    from rattler import Channel

    return Channel("conda-forge").base_url


def _download_with_retries(
    package: CondaPackage, partial_file: Path, advance: ProgressCallback
) -> None:
    import requests

    failure_count = 0
    while (start := partial_file.stat().st_size) < package.size:
        cause, is_transient, retry_after = "it ended early", True, 0.0
        try:
            _download_remainder(package, partial_file, advance)
        except requests.RequestException as error:
            cause = type(error).__name__
            if error.response is not None:
                cause, retry_after = str(error), _parse_retry_after(error.response)
                is_transient = error.response.status_code in _TRANSIENT_STATUS_CODES
        if partial_file.stat().st_size > start:
            failure_count = 0
        elif retry_after > _MAX_RETRY_AFTER_SECONDS:
            raise CpaError(
                f"conda-forge asks for a wait of {retry_after / 60:,.0f} minutes before it sends "
                f"{package.name}. Run the command again then: it goes on from where it stopped."
            )
        elif is_transient and failure_count < len(_RETRY_DELAYS):
            if retry_after:
                log.info(f"conda-forge is busy. Retrying in {retry_after:.0f} s, as it asks.")
            time.sleep(max(_RETRY_DELAYS[failure_count], retry_after))
            failure_count += 1
        else:
            raise CpaError(
                f"Could not download {package.name} from conda-forge ({cause}). Check the "
                "connection, and run the command again: it goes on from where it stopped."
            )


def _parse_retry_after(response: Response) -> float:
    """Return the seconds that `response` asks the client to wait, or 0."""
    from urllib3 import Retry
    from urllib3.exceptions import InvalidHeader

    with suppress(InvalidHeader):
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    return 0


def _download_remainder(
    package: CondaPackage, partial_file: Path, advance: ProgressCallback
) -> None:
    """Append the missing bytes to `partial_file`, which no response causes to be truncated."""
    import requests

    start = partial_file.stat().st_size
    url = f"{_get_channel_url()}noarch/{package.file_name}"
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        # A server that ignores the range sends the whole file again.
        skip_count = 0 if response.status_code == requests.codes.partial_content else start
        expected_length = str(package.size - start + skip_count)
        is_html = response.headers.get("Content-Type", "").startswith("text/html")
        if is_html or response.headers.get("Content-Length", expected_length) != expected_length:
            message = "the reply is not the file, so the network may require a sign-in"
            raise requests.HTTPError(message, response=response)
        with partial_file.open("ab") as file:
            for chunk in response.iter_content(1 << 16):
                advance(file.write(chunk[skip_count:]))
                skip_count = max(0, skip_count - len(chunk))
