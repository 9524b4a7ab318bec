"""Opens the workbench in the user's browser, without showing its token to other users."""

import platform
import tempfile
import threading
import webbrowser
from contextlib import ExitStack
from pathlib import Path

_REDIRECT_FILE = "open.html"
_SNAP_BROWSERS = (Path("/snap/bin/firefox"), Path("/snap/bin/chromium"))


def open_browser(url: str, directory: Path, stack: ExitStack) -> None:
    """Open `url` by way of a private file in `directory`, since a command's arguments are public.

    `stack` removes any file that must be written elsewhere.
    """
    target = url
    # Under WSL the browser runs on Windows, where a Linux path means nothing.
    if "microsoft" not in platform.release().lower():
        if any(map(Path.exists, _SNAP_BROWSERS)):
            # A Snap can read only the visible files under the home directory.
            temporary = tempfile.TemporaryDirectory(prefix="cpa-workbench-", dir=Path.home())
            directory = Path(stack.enter_context(temporary))
        redirect = directory / _REDIRECT_FILE
        redirect.touch(0o600)
        page = f'<!doctype html><meta http-equiv="refresh" content="0; url={url}">'
        redirect.write_text(page, encoding="utf-8")
        target = redirect.as_uri()
    threading.Thread(target=webbrowser.open, args=[target], daemon=True).start()
