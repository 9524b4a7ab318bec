"""Differences between operating systems, simulated where the test cannot run on them."""

import bz2
import os
import platform
import subprocess
import sys
import webbrowser
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue

import cpa
import polars as pl
import pytest
from cpa import demo
from cpa.project.database import Project
from cpa.workbench import browser
from support import run_cli_error, run_cli_ok, write_file

URL = "http://127.0.0.1:1/token/"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_commands_accept_file_names_that_are_not_utf8(monkeypatch):
    name = os.fsdecode(b"caf\xe9")
    Path(name).mkdir()
    monkeypatch.chdir(name)
    write_file(f"{name}.tsv", demo.LINES.read_bytes())
    write_file(f"{name}.txt.bz2", bz2.compress(demo.TEXT.read_bytes()))
    with Path(f"{name}-text.parquet").open("wb") as file:
        pl.DataFrame({"text": ["She fired the cook."]}).write_parquet(file)
    run_cli_ok("train", f"{name}.txt.bz2", f"{name}-text.parquet", "--dim", 8, "-o", f"{name}.cpa")
    run_cli_ok("tag", f"{name}.tsv", "-o", f"{name}.parquet")
    run_cli_ok("eval", f"{name}.parquet", "--method", "frequent", "--html", f"{name}.html")
    assert "caf\\xe9" in Path(f"{name}.html").read_text(encoding="utf-8")
    cpa.label(f"{name}.tsv", browser=False).close()
    assert len(cpa.read_concordance(f"{name}.tsv.project").table) == 96
    assert "does not exist" in run_cli_error("fit", f"{name}.csv", "-o", "model.cpa")


@pytest.fixture
def opened_targets(monkeypatch):
    targets = SimpleQueue()
    monkeypatch.setattr(webbrowser, "open", targets.put)
    return targets


def test_open_browser_passes_url_under_wsl(opened_targets, monkeypatch):
    monkeypatch.setattr(platform, "release", lambda: "6.6.87-microsoft-standard-WSL2")
    browser.open_browser(URL, Path.cwd(), ExitStack())
    assert opened_targets.get(timeout=30) == URL


def test_open_browser_puts_redirect_where_snap_can_read_it(opened_targets, monkeypatch):
    home = Path("home").resolve()
    home.mkdir()
    monkeypatch.setattr(Path, "home", lambda: home)
    monkeypatch.setattr(platform, "release", lambda: "6.8.0-generic")
    monkeypatch.setattr(browser, "_SNAP_BROWSERS", [write_file("firefox", "")])
    with ExitStack() as stack:
        browser.open_browser(URL, Path.cwd(), stack)
        redirect = Path.from_uri(opened_targets.get(timeout=30))
        assert redirect.is_relative_to(home) and URL in redirect.read_text(encoding="utf-8")
    assert list(home.iterdir()) == []


def test_project_enables_full_fsync():
    project = Project(Path("work.project"))
    assert project.query("PRAGMA fullfsync") == [(1,)]
    project.close()


def test_main_explains_missing_visual_cpp_runtime():
    script = (
        "import sys\n"
        "class Finder:\n"
        "    def find_spec(self, name, *_):\n"
        "        if name == 'polars': raise ImportError('DLL load failed while importing polars')\n"
        "sys.meta_path.insert(0, Finder())\n"
        "from cpa.cli import main\nmain()"
    )
    command = [sys.executable, "-c", script, "fit", demo.LINES, "-o", "model.cpa"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert "Visual C++" in result.stderr and "Traceback" not in result.stderr


def test_import_exposes_starter_module():
    script = "import cpa; assert callable(cpa.starter.build)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
