"""Runs the same jobs on threads, processes or a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from cpa._core import CpaError
from cpa.errors import import_extra
from cpa.utils import limits
from cpa.utils.progress import log

_IDLE_TIMEOUT_SECONDS = 20
type Cluster = Any
"""A Dask client, or its scheduler's address."""


@dataclass
class WorkerPool:
    """An executor, and a function that returns its current number of workers."""

    executor: Executor
    get_worker_count: Callable[[], int]

    def map[Item, Result](
        self, job: Callable[[Item], Result], items: Iterable[Item]
    ) -> Generator[Result]:
        """Yield `job(item)` in order. About two items per worker are pending, to bound memory."""
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(self.executor.submit(job, item))
                while pending and (pending[0].done() or len(pending) > 2 * self.get_worker_count()):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except BrokenExecutor as error:
            raise CpaError(
                "A worker process died, perhaps for lack of memory. Run the command again to "
                "resume, with fewer --threads if it recurs."
            ) from error
        finally:
            for future in pending:
                future.cancel()


@contextmanager
def open_thread_pool(worker_count: int) -> Iterator[WorkerPool]:
    with ThreadPoolExecutor(worker_count) as executor:
        yield WorkerPool(executor, lambda: worker_count)


def can_start_processes() -> bool:
    """Return False in a daemon process, which can't have children. Dask's workers are daemons."""
    return not multiprocessing.current_process().daemon


@contextmanager
def open_process_pool(worker_count: int) -> Iterator[WorkerPool]:
    """Open a loky process pool. Unlike multiprocessing, loky does not re-run the user's script."""
    from loky import ProcessPoolExecutor

    executor = ProcessPoolExecutor(worker_count, **_get_process_options())
    try:
        yield WorkerPool(executor, lambda: worker_count)
    finally:
        executor.shutdown(kill_workers=True)


def get_reusable_process_pool(worker_count: int) -> WorkerPool:
    """Return a shared process pool, whose workers keep their state until an idle timeout."""
    from loky import get_reusable_executor

    executor = get_reusable_executor(
        worker_count, timeout=_IDLE_TIMEOUT_SECONDS, **_get_process_options()
    )
    return WorkerPool(executor, lambda: worker_count)


def _get_process_options() -> dict[str, Any]:
    single_thread_env = dict.fromkeys(
        ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"
    )
    # Otherwise glibc unmaps spaCy's arrays after each batch, which causes page faults in the next.
    malloc_env = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(256 << 20)}
    return {
        "initializer": _initialize_worker,
        "initargs": (os.getpid(),),
        "env": single_thread_env | malloc_env,
    }


def _initialize_worker(parent_pid: int) -> None:
    """Ignore SIGINT, which the parent handles, and exit when `parent_pid` exits."""
    import psutil

    def watch_parent() -> None:
        # On Windows `getppid` does not change when the parent exits, so poll the parent process.
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent_pid)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch_parent, daemon=True).start()


class _ClusterPool(WorkerPool):
    def map[Item, Result](
        self, job: Callable[[Item], Result], items: Iterable[Item]
    ) -> Generator[Result]:
        return super().map(partial(_run_on_one_core, job), items)


def _run_on_one_core[Item, Result](job: Callable[[Item], Result], item: Item) -> Result:
    """Dask runs a task on each of a worker's threads, so a task must not start more."""
    with limits.max_cores.set(1):
        return job(item)


@contextmanager
def open_cluster_pool(cluster: Cluster) -> Iterator[WorkerPool]:
    distributed = import_extra("distributed", "cluster")
    with ExitStack() as stack:
        client = cluster
        if isinstance(cluster, str):
            # A client that loses its scheduler logs tracebacks, which the `CpaError` replaces.
            stack.enter_context(distributed.utils.silence_logging_cmgr(logging.CRITICAL))
            try:
                client = stack.enter_context(
                    distributed.Client(cluster, timeout=10, set_as_default=False)
                )
            except (OSError, ValueError) as error:
                raise CpaError(
                    f"No Dask scheduler answers at {cluster}. Check the address."
                ) from error
        try:
            if not client.nthreads():
                log.warning("The Dask scheduler has no workers yet. Waiting for one to join.")
            yield _ClusterPool(
                client.get_executor(pure=False), lambda: max(1, sum(client.nthreads().values()))
            )
        except (CancelledError, OSError, RuntimeError) as error:
            if client.status == "running":
                raise
            raise CpaError(
                "The Dask scheduler has gone. Start it again, and run this again to resume."
            ) from error
        except distributed.KilledWorker as error:
            raise CpaError(
                "One shard kept killing workers. Give them more memory, and run this again."
            ) from error
