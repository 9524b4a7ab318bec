import json
import subprocess
import sys
from pathlib import Path

import cpa
import polars as pl
import pytest
from cpa import demo
from cpa.utils.files import get_cache_directory
from support import make_lines_table, run_cli_error, run_cli_ok, write_file


def test_import_loads_no_heavy_modules():
    script = (
        "import sys, cpa, cpa.cli; print(*{'numpy', 'polars', 'spacy', "
        "'cpa._core'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


def test_tag_with_distilled_tagger_does_not_import_spacy(model):
    script = (
        f"import sys, cpa; cpa.Model.load('{model.path}').tag('She ran.'); "
        f"print(*{{'spacy', 'sklearn', 'scipy'}} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


def test_demo_prints_walkthrough_and_writes_sample():
    stdout = run_cli_ok("demo", "--write", "sample").stdout
    assert all(
        part in stdout
        for part in (
            "no benchmark",
            "model-labelled",
            "fired: fire 1",
            "fired: fire 2",
            "What to run next",
        )
    )
    assert Path("sample/lines.tsv").read_bytes() == demo.LINES.read_bytes()


def test_eval_prints_json_and_tables(vectors_file):
    arguments = [
        "eval",
        demo.LINES,
        "--vectors",
        vectors_file,
        "--method",
        "frequent",
        "--method",
        "prototype",
    ]
    scores = json.loads(run_cli_ok(*arguments, "--json").stdout)["summary"]
    assert f"{100 * scores[1]['weighted']:.1f}" in run_cli_ok(*arguments).stdout
    assert "plant, by prototype: rows are true" in run_cli_ok(*arguments, "--verb", "plant").stdout


def test_tag_reads_text_from_stdin_or_file(model):
    text = "They planted the slope with vines.\n"
    from_stdin, from_file = (
        run_cli_ok("tag", "-m", model.path, input=text),
        run_cli_ok("tag", write_file("a.txt", text), "-m", model.path),
    )
    assert from_stdin.stdout.splitlines()[1].startswith("stdin\t1\t5\t12\tplanted\tplant\t2\t0.")
    assert from_file.stdout == from_stdin.stdout.replace("\nstdin", "\na.txt")
    assert run_cli_ok("tag", "-m", model.path, input="").stdout.startswith("file\tline")


def test_tag_is_idempotent_on_workbook(lines, vectors_file):
    cpa.write_table(
        lines.drop("verb").with_columns(pl.when(pl.int_range(pl.len()) % 2 == 0).then("pattern")),
        "a.xlsx",
    )
    assert (
        "Learned from 48 labelled lines"
        in run_cli_ok("tag", "a.xlsx", "--vectors", vectors_file, "-o", "b.xlsx").stderr
    )
    run_cli_ok("tag", "b.xlsx", "--vectors", vectors_file, "-o", "c.xlsx")
    assert cpa.read_concordance("b.xlsx").table.equals(cpa.read_concordance("c.xlsx").table)
    assert "never overwrites" in run_cli_error("tag", "b.xlsx", "-o", "b.xlsx")


def test_show_escapes_terminal_control_sequences():
    cpa.Model.fit(
        make_lines_table(("[red]1", "[/b] \x1b[2J She *fired* :smile:")), method="frequent"
    ).save("model")
    stdout = run_cli_ok("show", "fire", "-m", "model").stdout
    assert "[red]1" in stdout and "[/b] \ufffd[2J She fired :smile:" in stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tag She_fired_him", "She_fired_him does not exist"),
        ("tag --text a", "Run `cpa starter` once"),
        ("tag --text a --vectors b", "--vectors is for learning"),
        ("tag --text a -m a.tsv", "not a model file"),
        ("fit a.tsv -o model", "no node column"),
        ("fit a.tsv -o a.tsv", "Choose another name"),
        ("fit a.tsv -o model --column node", "ROLE=HEADING"),
        ("train a.tsv -o a.tsv/inner", "a.tsv"),
        ("sketch fire --corpus .", "not a finished corpus"),
        ("vectors similar a.tsv fire", "a file of vectors"),
    ],
)
def test_commands_report_invalid_arguments(arguments, message):
    write_file("a.tsv", "left\tright\na\tb\n")
    assert message in run_cli_error(*arguments.split())
    assert not (get_cache_directory() / "starter").exists()
