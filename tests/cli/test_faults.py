"""Fault injection for each command that writes: a kill at a random time, and a full disk."""

import random
import subprocess
import time
from pathlib import Path

import cpa
import pytest
from cpa import demo
from support import CLI_COMMAND, make_demo_text, run_cli_error, run_cli_ok, wait_until, write_file

resource = pytest.importorskip("resource")
OUTPUT_READERS = {
    "prepare {text} --tagger none --force -o out": lambda: cpa.Corpus.load("out").verify_shards(),
    "train {text} --tagger none --threads 1 --epochs 1 -o out": lambda: cpa.Vectors.load(
        "out"
    ).matrix.tobytes(),
    "fit {lines} --vectors {vectors} -o out": lambda: Path("out").read_bytes(),
    "eval {lines} --vectors {vectors} --html out": lambda: Path("out").read_bytes(),
    "audit {lines} --vectors {vectors} -o out.csv": lambda: Path("out.csv").read_bytes(),
    "tag {lines} -m {model} -o out.xlsx": lambda: cpa.read_concordance("out.xlsx").table.rows(),
    "tag {lines} -m {model} -o out.parquet": lambda: Path("out.parquet").read_bytes(),
    "tag {text} -m {model} -o out.tsv": lambda: Path("out.tsv").read_bytes(),
    "vectors export {vectors} -o out": lambda: Path("out").read_bytes(),
}


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))


@pytest.mark.parametrize("template", OUTPUT_READERS)
def test_command_failure_preserves_previous_output(template, model, vectors_file):
    text_path, read_output = (
        write_file("a.txt", make_demo_text(300_000).rstrip()),
        OUTPUT_READERS[template],
    )
    arguments = template.format(
        text=text_path, lines=demo.LINES, vectors=vectors_file, model=model.path
    ).split()
    run_cli_ok(*arguments)
    expected, rng = read_output(), random.Random(1)

    def get_directory_mtimes():
        return {
            (path, path.stat().st_mtime_ns)
            for path in [Path(), *Path().glob("out*")]
            if path.is_dir()
        }

    def invalidate_output():
        """Force the next run to recompute: `prepare` reuses a corpus if its text is unchanged."""
        if arguments[0] == "prepare":
            write_file(text_path, text_path.read_text() + " ")

    for _ in range(3):
        invalidate_output()
        initial_mtimes = get_directory_mtimes()
        with subprocess.Popen(
            [*CLI_COMMAND, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process:
            wait_until(
                lambda initial_mtimes=initial_mtimes, process=process: (
                    process.poll() is not None or get_directory_mtimes() != initial_mtimes
                )
            )
            time.sleep(rng.random() ** 3 / 10)
            process.kill()
        assert read_output() == expected

    invalidate_output()
    assert "run the command again" in run_cli_error(*arguments, preexec_fn=limit_file_size)
    assert read_output() == expected
    run_cli_ok(*arguments)
    assert read_output() == expected
    assert not list(Path().rglob("*unfinished*"))
