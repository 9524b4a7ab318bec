"""Resource limits, on directories laid out as in the kernel's cgroup documentation."""

from pathlib import Path

import pytest
from cpa.utils import limits

CGROUP_V2_LIMITS = {
    "membership": "0::/slurm/job_7/step_0\n",
    "slurm/job_7/cpu.max": "250000 100000\n",
    "slurm/job_7/memory.max": "4096\n",
    "slurm/job_7/step_0/cpu.max": "max 100000\n",
    "slurm/job_7/step_0/memory.max": "max\n",
}
CGROUP_V1_LIMITS = {
    "membership": "5:memory:/job/step\n4:cpu,cpuacct:/job\n1:name=systemd:/\n",
    "memory/job/memory.limit_in_bytes": "4096\n",
    "memory/job/step/memory.limit_in_bytes": "9223372036854771712\n",
    "cpu,cpuacct/cpu.cfs_quota_us": "-1\n",
    "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
    "cpu,cpuacct/job/cpu.cfs_quota_us": "300000\n",
    "cpu,cpuacct/job/cpu.cfs_period_us": "100000\n",
}
CGROUP_V2_USAGE = {
    "slurm/job_7/memory.current": "3000\n",
    "slurm/job_7/memory.stat": "anon 1000\nactive_file 500\ninactive_file 1500\n",
}
CGROUP_V1_USAGE = {
    "memory/job/memory.usage_in_bytes": "3000\n",
    "memory/job/memory.stat": "inactive_file 1\ntotal_inactive_file 2000\n",
}


@pytest.mark.parametrize(
    ("files", "free_bytes"),
    [
        (CGROUP_V2_LIMITS, 4096),
        (CGROUP_V1_LIMITS, 4096),
        (CGROUP_V2_LIMITS | CGROUP_V2_USAGE, 3096),
        (CGROUP_V1_LIMITS | CGROUP_V1_USAGE, 3096),
    ],
)
def test_limits_take_tightest_group_less_its_usage(files, free_bytes, monkeypatch):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.setattr(limits, "_CGROUP_MEMBERSHIP_FILE", Path("membership"))
    monkeypatch.setattr(limits, "_CGROUP_ROOT", Path())
    monkeypatch.setattr("os.process_cpu_count", lambda: 64)
    assert (limits.get_core_count(), limits.get_free_memory()) == (3, free_bytes)
