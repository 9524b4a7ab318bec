"""The cores and memory that this process may use, within a container's or a job's limits."""

import math
import os
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

_CGROUP_MEMBERSHIP_FILE = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
max_cores: ContextVar[int | None] = ContextVar("max_cores", default=None)
"""Set for a task on a cluster, whose scheduler gives the other cores to other tasks."""


def get_core_count() -> int:
    """Return the number of usable cores: the minimum of affinity, `max_cores` and cgroup quotas."""
    core_limits = [os.process_cpu_count() or 1, *filter(None, [max_cores.get()])]
    for directory in _find_cgroups("cpu"):
        quota = _read_integers(directory, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(quota) == 2:
            core_limits.append(math.ceil(quota[0] / quota[1]))
    return min(core_limits)


def get_free_memory() -> int:
    """Return the available memory in bytes, within any cgroup limit."""
    import psutil

    free_bytes = [psutil.virtual_memory().available]
    for directory in _find_cgroups("memory"):
        for limit in _read_integers(directory, "memory.max", "memory.limit_in_bytes"):
            used = sum(_read_integers(directory, "memory.current", "memory.usage_in_bytes"))
            free_bytes.append(max(0, limit - max(0, used - _read_page_cache_bytes(directory))))
    return int(min(free_bytes))


def _read_page_cache_bytes(directory: Path) -> int:
    """A group's usage includes cached files, which the kernel reclaims on demand."""
    path = directory / "memory.stat"
    rows = path.read_text("utf-8").splitlines() if os.access(path, os.R_OK) else []
    counters = {name: int(value) for name, value in map(str.split, rows)}
    # In cgroup v1, only the `total_` counters include descendant groups.
    return sum(
        counters.get(f"total_{name}", counters.get(name, 0))
        for name in ("active_file", "inactive_file")
    )


def _find_cgroups(controller: str) -> Iterator[Path]:
    """Yield this process's cgroup (v1 or v2) and its ancestors, since any may set a limit."""
    for line in (
        _CGROUP_MEMBERSHIP_FILE.read_text("utf-8").splitlines()
        if _CGROUP_MEMBERSHIP_FILE.exists()
        else []
    ):
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            cgroup = Path(path.lstrip("/"))
            yield from (
                _CGROUP_ROOT / controllers / directory for directory in [cgroup, *cgroup.parents]
            )


def _read_integers(directory: Path, *file_names: str) -> list[int]:
    """Return the integers in the readable `file_names`, skipping `max` and -1 (no limit)."""
    files = [directory / name for name in file_names if os.access(directory / name, os.R_OK)]
    return [
        int(word) for file in files for word in file.read_text("utf-8").split() if word.isdigit()
    ]
