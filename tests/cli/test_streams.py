"""Pipes, standard streams, and outputs that name an input."""

import gzip
import os
import subprocess
from pathlib import Path

import cpa
import pytest
from cpa import demo
from support import (
    CLI_COMMAND,
    make_demo_text,
    make_lines_table,
    run_cli_error,
    run_cli_ok,
    write_file,
)

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs /dev")


def run_with_stdin(content, *arguments, **options):
    command = [*CLI_COMMAND, *map(str, arguments)]
    return subprocess.run(command, input=content, capture_output=True, timeout=120, **options)


@posix_only
@pytest.mark.parametrize(
    "name", ["a.csv", "a.xlsx", "a.txt", "long.txt", "long.txt.gz", "long.csv"]
)
def test_tag_gives_same_output_for_pipe_and_file(name, model, lines):
    if "txt" in name:
        text = make_demo_text(200_000 if "long" in name else 500).encode()
        write_file(name, gzip.compress(text, 0) if name.endswith(".gz") else text)
    else:
        cpa.write_table(
            lines.sample(2000 if "long" in name else 9, with_replacement=True, seed=1), name
        )
    expected = run_cli_ok("tag", name, "-m", model.path).stdout
    assert expected.count("\n") > 5
    for arguments, display_name in [([], "stdin"), (["/dev/stdin"], "/dev/stdin")]:
        actual = run_with_stdin(
            Path(name).read_bytes(), "tag", *arguments, "-m", model.path
        ).stdout.decode()
        assert actual == expected.replace(f"\n{name}\t", f"\n{display_name}\t")


@posix_only
def test_audit_reads_from_pipe(vectors_file):
    process = run_with_stdin(
        demo.LINES.read_bytes(), "audit", "/dev/stdin", "--vectors", vectors_file
    )
    assert b"Read 96 rows of /dev/stdin" in process.stderr
    assert (
        b"/dev/stdin, row 2"
        in run_with_stdin(b"left,node,right\na,b,c,d", "audit", "/dev/stdin").stderr
    )


def test_tag_writes_utf_8_under_any_code_page(model):
    cpa.write_table(make_lines_table(("1", "In Łódź they *fired* him")), "a.tsv")
    process = run_with_stdin(
        b"", "tag", "a.tsv", "-m", model.path, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert "Łódź" in process.stdout.decode("utf-8")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_tag_fails_on_truncated_stdout(model, unbuffered):
    resource = pytest.importorskip("resource")
    with Path("out").open("wb") as output_file:
        process = subprocess.run(
            [*CLI_COMMAND, "tag", demo.LINES, "-m", model.path],
            stdout=output_file,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        )
    assert process.returncode == 1
    assert process.stderr.splitlines()[-1].startswith(b"Error: File too large")


@pytest.mark.parametrize(
    "arguments",
    [
        "eval a.csv --html a.csv",
        "eval b.csv --test a.csv --html link.csv",
        "audit b.csv --patterns a.csv -o a.csv",
        "tag b.csv --patterns a.csv -o ./a.csv",
        "vectors export a.csv -o link.csv",
    ],
)
def test_commands_never_overwrite_input(arguments, lines):
    for name in ("a.csv", "b.csv"):
        cpa.write_table(lines, name)
    os.link("a.csv", "link.csv")
    assert "never overwrites" in run_cli_error(*arguments.split())


def test_options_are_applied_or_rejected(model):
    write_file("a.txt", "They planted vines, and fired the gardener.")
    output_lines = run_cli_ok(
        "tag", "a.txt", "-m", model.path, "--verb", "fired"
    ).stdout.splitlines()
    assert [line.split("\t")[5] for line in output_lines] == ["verb", "fire"]
    assert "--reach is given twice" in run_cli_error(
        "eval", "a.txt", "--reach", "1", "--reach", "2"
    )
    assert "repeats a role" in run_cli_error(
        "audit", "a.txt", "--column", "node=a", "--column", "node=b"
    )
    assert "--text takes no" in run_cli_error("tag", "--text", "a", "--sheet", "b")
