"""Shared benchmark helpers. docs/benchmarks.md lists what the data directory must contain."""

import argparse
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from xopen import xopen

WORD_REGEX = re.compile(r"[^\W\d_]+")
DATASET_NAMES = ("senseval3", "framenet")


def parse_arguments(description, **extra_options):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the directory of corpora and labelled lines")
    parser.add_argument("work", type=Path, help="a directory for shared outputs")
    for name, settings in extra_options.items():
        parser.add_argument(f"--{name}", **settings)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    sys.stdout.reconfigure(line_buffering=True)
    return args


@dataclass
class RunResult:
    seconds: float
    megabytes: float
    """Peak private memory of the process, excluding memory-mapped files."""
    stderr_text: str

    @property
    def words_per_second(self):
        return 1e6 * float(re.search(r"Trained at ([\d.]+)M", self.stderr_text)[1])

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def get_private_memory(process):
    memory = process.memory_info()
    return memory.rss - getattr(memory, "shared", 0)


def run_python(*arguments, **env):
    start_time, peak_bytes = time.perf_counter(), 0
    command_line = [sys.executable, *map(str, arguments)]
    is_server = "--no-browser" in arguments  # terminated after it prints its URL
    with psutil.Popen(
        command_line,
        stdout=subprocess.PIPE if is_server else subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=os.environ | env,
    ) as process:
        if is_server:
            process.stdout.readline()
            peak_bytes = get_private_memory(process)
            process.terminate()
        while process.poll() is None:
            with suppress(psutil.Error):
                peak_bytes = max(peak_bytes, get_private_memory(process))
            time.sleep(0.01)
        stderr_text = process.stderr.read().decode()
    if process.returncode:
        sys.exit(stderr_text)
    return RunResult(time.perf_counter() - start_time, peak_bytes / 1e6, stderr_text)


def run_cli(*arguments, **env):
    return run_python("-m", "cpa", *arguments, **env)


def time_call(function):
    start_time = time.perf_counter()
    result = function()
    return time.perf_counter() - start_time, result


def list_corpus_files(data):
    return sorted((data / "corpus").iterdir())


def iter_paragraphs(files):
    for path in files:
        with xopen(path, encoding="utf-8") as file:
            yield from (" ".join(line.split()) for line in file if line.strip())


def get_or_train_vectors(args, arch="sg-bf"):
    """Return the path of default vectors for the full corpus, training them if absent."""
    path = args.work / f"{arch}.cpa"
    if not path.exists():
        run_cli("prepare", args.data / "corpus", "-o", args.work / "corpus")
        run_cli("train", args.work / "corpus", "-o", path, "--arch", arch)
    return path


def prepare_starter_cache(args):
    """Point CPA_CACHE at the work directory, build the starter if absent, and return the cache."""
    os.environ["CPA_CACHE"] = str(args.work / "cache")
    run_cli("starter")
    return args.work / "cache"


def match_gold_labels(predictions, gold):
    """Return whether each prediction is correct. A gold label `a|b` accepts either."""
    pairs = zip(predictions, gold, strict=True)
    return np.array([predicted in accepted.split("|") for predicted, accepted in pairs])


def print_scores(title, table):
    print(title)
    for row in table.to_dicts():
        f1 = " / ".join(f"{100 * row[name]:.1f}" for name in ("micro", "macro", "weighted"))
        calibration_text = (
            f", calibration error {row['calibration_error']:.3f}"
            if row.get("calibration_error")
            else ""
        )
        precision_recall = (
            f", precision {100 * row['precision']:.1f}, recall {100 * row['recall']:.1f}"
        )
        print(
            f"  {row['system']:<28} "
            f"{f1}{precision_recall * (row['precision'] > row['recall'] + 1e-9)}{calibration_text}"
        )
