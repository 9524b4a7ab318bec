import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest
from cpa.utils.work_directory import open_work_directory
from support import raises_cpa_error, write_file

WORK = Path("work")


def interrupt_run(settings, **options):
    """Stop a run after it writes a partial result. Return whether it found an earlier one."""
    with pytest.raises(KeyboardInterrupt), open_work_directory(WORK, settings, **options) as work:
        has_resumed = (work / "part").exists()
        (work / "part").touch()
        raise KeyboardInterrupt
    return has_resumed


def test_open_work_directory_resumes_only_with_equal_settings():
    assert [interrupt_run({"text": text}) for text in "aab"] == [False, True, False]


def test_open_work_directory_keeps_finished_results_unless_forced():
    interrupt_run({"--sample": 50, "corpus": "a"}, results="part")
    with (
        raises_cpa_error(r"--sample \(50 then, 200 now\), its corpus.*--force"),
        open_work_directory(WORK, {"--sample": 200, "corpus": "b"}, "part"),
    ):
        pass
    assert interrupt_run({"--sample": 50, "corpus": "a"}, results="part")
    assert not interrupt_run({"--sample": 200, "corpus": "a"}, results="part", force=True)


def test_open_work_directory_refuses_foreign_directory():
    WORK.mkdir()
    write_file("work/thesis", "mine")
    with raises_cpa_error("cpa did not make it"), open_work_directory(WORK):
        pass


@pytest.mark.parametrize("error_code", [None, errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_open_work_directory_excludes_second_run(error_code, monkeypatch):
    def fail_flock(*_):
        raise OSError(error_code, os.strerror(error_code))

    if error_code:
        monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", fail_flock)
    with open_work_directory(WORK), raises_cpa_error("Another run"), open_work_directory(WORK):
        pass
    assert not WORK.exists()


def test_open_work_directory_resumes_killed_run_without_flock(monkeypatch):
    def fail_flock(*_):
        raise OSError(errno.ENOSYS, "")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", fail_flock)
    script = (
        "import fcntl, os, pathlib\nfrom cpa.utils.work_directory import open_work_directory\n"
        f"def fail_flock(*_): raise OSError({errno.ENOSYS}, '')\nfcntl.flock = fail_flock\n"
        "with open_work_directory(pathlib.Path('work')) as work:\n"
        "    (work / 'part').touch(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    with open_work_directory(WORK) as work:
        assert (work / "part").exists()
