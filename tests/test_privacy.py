"""Nothing leaves the machine, and nothing private outlives the option that removes it."""

import os
import shlex
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import cpa
import huggingface_hub.constants
import polars as pl
import pytest
from cpa import demo
from safetensors.numpy import load_file
from support import CLI_COMMAND, get_method_options, make_lines_table, run_cli_ok, write_file

UNSHARE = ["unshare", "--map-root-user", "--net"]
NAMES = ["Zebulon", "Quimby", "Ottoline", "Farquhar"]


def count_connection_attempts(script, environment):
    """Run a shell script in a network namespace with no interface, and count its attempts."""
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("needs a network namespace")
    command = [*UNSHARE, "sh", "-ec", f"({script}) >&2; cat /proc/net/snmp"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    names, values = (row.split() for row in result.stdout.splitlines()[:2])
    counters = dict(zip(names, values, strict=True))
    return int(counters["OutNoRoutes"]) + int(counters["OutRequests"])


def test_count_connection_attempts_detects_failed_connection():
    code = "import socket; socket.socket().connect_ex(('127.0.0.1', 9))"
    assert count_connection_attempts(shlex.join([sys.executable, "-c", code]), os.environ) > 0


def test_commands_make_no_connection_and_write_only_caches_in_home(starter_cache):
    home = Path("home").resolve()
    cache = shutil.copytree(starter_cache, home / ".cache" / "cpa", symlinks=True)
    environment = {
        "HOME": str(home),
        "PATH": os.environ["PATH"],
        "HF_HUB_CACHE": huggingface_hub.constants.HF_HUB_CACHE,
    }
    commands = [
        ["prepare", demo.TEXT, "-o", "corpus"],
        ["train", "corpus", "--dim", "8", "-o", "vectors.cpa"],
        ["fit", demo.LINES, "--encoder", "starter", "-o", "model.cpa"],
        ["draft", "--corpus", "corpus", "--verb", "fire", "-o", "draft.cpa"],
        ["tag", "--text", "She fired the ombudsman."],
    ]
    script = "; ".join(shlex.join([*CLI_COMMAND, *map(str, arguments)]) for arguments in commands)
    assert count_connection_attempts(script, environment) == 0
    assert {path for path in home.rglob("*") if not path.is_relative_to(cache)} == {cache.parent}


def make_lines_with_names():
    rows = [("1", f"{name} *fired* the {gun}") for name in NAMES for gun in ("gun", "old rifle")]
    rows += [("2", f"The {boss} *fired* {name}") for name in NAMES for boss in ("board", "firm")]
    return make_lines_table(*rows)


def find_names(path):
    content = Path(path).read_bytes().lower()
    if content[8:].startswith(b'{"__metadata__"'):  # a model's tables are compressed
        tables = (each for each in load_file(path).values() if each.tobytes().startswith(b"ARROW1"))
        content += b"".join(
            pl.read_ipc(each.tobytes()).write_json().encode().lower() for each in tables
        )
    return [name for name in NAMES if name.lower().encode() in content]


@pytest.mark.parametrize("method", ["blend", "svm", "bootstrap"])
def test_fit_with_no_examples_stores_and_publishes_no_name(method, corpus):
    options = get_method_options(method, None, corpus)
    cpa.Model.fit(make_lines_with_names(), **options).save("default.cpa")
    assert find_names("default.cpa") == NAMES

    model = cpa.Model.fit(make_lines_with_names(), examples=0, **options)
    model.save("private.cpa")
    cpa.write_entries(model, "entry.json")
    assert find_names("private.cpa") == find_names("entry.json") == []
    assert "rifle" in Path("entry.json").read_text(encoding="utf-8")


def test_draft_with_no_examples_stores_no_name(starter):
    lines = make_lines_with_names().drop("pattern")
    lines = pl.concat([lines, lines.with_columns(pl.col("right") + " before dawn on Monday")])
    cpa.draft(lines, "draft.cpa", examples=0)
    assert find_names("draft.cpa") == []


def test_draft_with_no_examples_leaves_lower_case_name_out_of_notation(starter):
    endings = ["at dawn", "on Monday", "for theft", "without notice", "last year", "in anger"]
    subjects = ["The board", "A manager", "Her uncle", "Our council", "That firm", "The editor"]
    rows = [
        (None, f"{who} *fired* quimby {when}") for who, when in zip(subjects, endings, strict=True)
    ]
    assert "quimby" in "".join(cpa.draft(make_lines_table(*rows)).patterns["notation"].drop_nulls())
    cpa.draft(make_lines_table(*rows), "draft.cpa", examples=0)
    assert "quimby" not in "".join(cpa.Model.load("draft.cpa").patterns["notation"].drop_nulls())


def test_save_reports_verbatim_line_count(lines, caplog):
    with caplog.at_level("INFO"):
        cpa.Model.fit(lines, examples=0).save("a.cpa")
        assert "verbatim" not in caplog.text
        cpa.Model.fit(lines, examples=3).save("a.cpa")
    assert "holds 30 lines verbatim" in caplog.text


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes")
@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_outputs_are_no_more_readable_than_inputs(mode):
    for name, source in {"lines.tsv": demo.LINES, "text.txt": demo.TEXT}.items():
        write_file(name, source.read_bytes()).chmod(mode)
    cpa.label("lines.tsv", browser=False).close()
    run_cli_ok("tag", "lines.tsv", "--method", "frequent", "-o", "tagged.csv")
    cpa.Vectors.train(cpa.prepare("text.txt", "corpus", tagger="none"), "vectors.cpa", dim=8)
    cpa.Model.fit("lines.tsv").save("python.cpa")
    cpa.write_entries("python.cpa", "entry.html")
    names = ["lines.tsv.project", "tagged.csv", "corpus", "vectors.cpa"]
    for name in [*names, "python.cpa", "entry.html"]:
        readers = Path(name).stat().st_mode & (stat.S_IRGRP | stat.S_IROTH)
        assert readers == mode & stat.S_IRGRP, name
