import os
import random
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest
from cpa import CpaError, demo, read_concordance

HELD_OUT_PATH = Path(__file__).parent / "unseen.tsv"
"""Lines of the demo's verbs that are not in the demo, written and labelled by a language model."""
ENCODER_NAME = "Xenova/all-MiniLM-L6-v2"
CLI_COMMAND = [sys.executable, "-m", "cpa"]


def run_cli(*args, **options):
    environment = os.environ | {"COLUMNS": "100"} | options.pop("env", {})
    return subprocess.run(
        [*CLI_COMMAND, *map(str, args)],
        capture_output=True,
        encoding="utf-8",
        env=environment,
        timeout=120,
        **options,
    )


def run_cli_ok(*args, **options):
    result = run_cli(*args, **options)
    assert result.returncode == 0, result.stderr
    return result


def run_cli_error(*args, **options):
    """Run cpa with `args`, assert that it fails without a traceback, and return its stderr."""
    result = run_cli(*args, **options)
    assert result.returncode in (1, 2), result.stderr
    assert "Error:" in result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result.stderr


def raises_cpa_error(message):
    return pytest.raises(CpaError, match=message)


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def write_file(path, content):
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(path)


def make_demo_text(character_count):
    """Return about `character_count` characters of random demo sentences, three per line."""
    sentences, rng = demo.TEXT.read_text().splitlines(), random.Random(1)
    return "".join(
        " ".join(rng.choices(sentences, k=3)) + "\n" for _ in range(character_count // 150)
    )


def make_two_topic_text(word_count):
    """Return `word_count` words, in lines sampled alternately from a0 to a19 and b0 to b19."""
    rng = random.Random(1)
    return "".join(
        " ".join(f"{topic}{rng.randrange(20)}" for _ in range(10)) + "\n"
        for topic in "ab" * (word_count // 20)
    )


def get_method_options(method, vectors, corpus=None):
    """Return keyword arguments for `method`, with `vectors` and `corpus` if it accepts them."""
    from cpa.classifiers import TRAINABLE_CLASSIFIERS

    resources = {"vectors": vectors, "corpus": corpus}
    return {"method": method} | {
        name: value
        for name, value in resources.items()
        if name in TRAINABLE_CLASSIFIERS[method].get_option_names()
    }


def read_located_rows(source, **options):
    from cpa.text.tagger import Tagger

    lines, _ = read_concordance(source, **options).locate_nodes(Tagger())
    return lines.table.select("verb", "pattern", "left", "node", "right").rows()


def compute_metrics(predictions):
    """Return `accuracy` and `assurance`: mean confidence, negated for incorrect predictions."""
    is_correct = (predictions["predicted"] == predictions["pattern"]).fill_null(False)
    signed_confidence = predictions["confidence"].fill_null(0) * (2 * is_correct.cast(pl.Int8) - 1)
    return {"accuracy": is_correct.mean(), "assurance": signed_confidence.mean()}


def make_lines_table(*rows, verb="fire"):
    """Build a concordance table from (pattern, text) `rows`, such as ("1", "She *fired* him")."""
    cells = [(verb, pattern, *map(str.strip, text.split("*"))) for pattern, text in rows]
    return pl.DataFrame(
        cells,
        schema=dict.fromkeys(["verb", "pattern", "left", "node", "right"], pl.String),
        orient="row",
    )
