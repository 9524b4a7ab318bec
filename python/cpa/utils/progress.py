"""Progress reporting. The command line sets a listener, and library calls have none.

Status messages go to the `cpa` logger.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Protocol

log = logging.getLogger("cpa")


class ProgressCallback(Protocol):
    def __call__(self, amount: float = 1, detail: str = "") -> None: ...


type ProgressListener = Callable[[str, float | None], AbstractContextManager[ProgressCallback]]
progress_listener: ContextVar[ProgressListener | None] = ContextVar("listener", default=None)


def _ignore_progress(amount: float = 1, detail: str = "") -> None:
    pass


@contextmanager
def track_progress(title: str, total: float | None = None) -> Iterator[ProgressCallback]:
    """Report a task of `total` units. Yield a callback to call with each completed amount."""
    current_listener = progress_listener.get()
    with (
        current_listener(title, total)
        if current_listener
        else nullcontext(_ignore_progress) as advance
    ):
        yield advance
