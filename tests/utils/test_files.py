import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from cpa.utils import executors, files
from support import raises_cpa_error, write_file


def test_atomic_write_failure_keeps_old_file_and_removes_temporary():
    path = write_file("out", "old")
    with pytest.raises(KeyboardInterrupt), files.atomic_write(path) as temporary_path:
        temporary_path.write_text("half")
        raise KeyboardInterrupt
    assert list(Path().iterdir()) == [path]
    assert path.read_text() == "old"


def test_output_is_replaceable_until_modified():
    for text in ("first", "second"):
        with files.write_user_output(Path("out")) as temporary_path:
            temporary_path.write_text(text)
    with raises_cpa_error("not an unchanged output"):
        files.check_replaceable(write_file("out", "second, and a label"))


def test_disk_space_check_reports_required_size():
    with raises_cpa_error("needs about 1,000,000,000,000 MB"):
        files.check_disk_space(Path("a/b"), 1e18, "This")


def test_process_pool_raises_when_worker_dies():
    with raises_cpa_error("worker process died"), executors.open_process_pool(1) as pool:
        list(pool.map(os._exit, [1]))


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes")
def test_output_replacement_keeps_mode_and_symlink():
    write_file("out", "").chmod(0o600)
    Path("link").symlink_to("out")
    with files.write_user_output(Path("link")) as temporary_path:
        temporary_path.write_text("new")
    assert (Path("out").read_text(), Path("out").stat().st_mode & 0o777) == ("new", 0o600)


def test_output_allows_concurrent_writers():
    with files.write_user_output(Path("out")) as first_path:
        first_path.write_text("first")
        with files.write_user_output(Path("out")) as second_path:
            second_path.write_text("second")
    assert Path("out").read_text() == "first"


def test_output_hash_count_is_bounded(monkeypatch):
    monkeypatch.setenv("CPA_CACHE", "cache")
    monkeypatch.setattr(files, "_MAX_OUTPUT_HASHES", 10)
    for number in range(40):
        with files.write_user_output(Path("out")) as temporary_path:
            temporary_path.write_text(str(number))
        time.sleep(0.005)
    assert 5 <= len(list(Path("cache/written").iterdir())) <= 10


def test_worker_exits_with_parent_when_parent_pid_is_unchanged():
    """Simulates Windows, where the parent PID never changes, by monitoring a sibling process."""
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as parent:
        script = (
            "import time; from cpa.utils import executors; "
            f"executors._initialize_worker({parent.pid}); "
            "print(flush=True); time.sleep(90)"
        )
        with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as worker:
            worker.stdout.readline()
            assert worker.poll() is None
            parent.kill()
            assert worker.wait(timeout=30) == 1
