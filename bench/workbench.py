"""Measure workbench latency in a real browser. Requires chromedriver."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cpa
import numpy as np
import polars as pl
from common import get_or_train_vectors, parse_arguments, prepare_starter_cache, time_call
from selenium.webdriver import Keys

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from browsing import ServerProcess, WorkbenchPage, start_chromium

VERB, LABEL_COUNT, KEY_PRESS_COUNT = "take", 200, 30
# Records the time from each keydown to the paint of its label and of the updated suggestions.
KEY_LATENCY_SCRIPT = """
window.times = [];
const waitForPaint = () =>
  new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
const list = document.getElementById("lines");
addEventListener("keydown", async ({ key, timeStamp }) => {
  if (!"123".includes(key)) return;
  const suggestionsUpdated = new Promise((resolve) => {
    const observer = new MutationObserver(() => {
      if (list.dataset.behind === "false") resolve(observer.disconnect());
    });
    observer.observe(list, { attributeFilter: ["data-behind"] });
  });
  await waitForPaint();
  const labelLatency = performance.now() - timeStamp;
  await suggestionsUpdated;
  await waitForPaint();
  times.push([labelLatency, performance.now() - timeStamp]);
});"""
SCROLL_SCRIPT = """
const [resolve] = arguments, list = document.getElementById("lines"), frames = [];
const frame = (now) => {
  frames.push(now);
  list.scrollTop += 300;
  if (frames.length < 300) requestAnimationFrame(frame);
  else resolve(frames.slice(1).map((time, index) => time - frames[index]));
};
requestAnimationFrame(frame);"""


def make_partly_labelled_lines(corpus, line_count):
    """Simulate manual labels with the starter's eight most frequent senses."""
    lines = cpa.find_lines(VERB, corpus, sample=line_count)
    senses = cpa.Model.load("starter").predict(lines.head(3 * LABEL_COUNT), fast=True)["predicted"]
    top_senses = senses.value_counts().sort("count", "predicted", descending=True)["predicted"][:8]
    pattern_numbers = senses.replace_strict(top_senses, list("12345678"), default=None)
    labels = pl.select(
        pl.when(pattern_numbers.cum_count() <= LABEL_COUNT).then(pattern_numbers)
    ).to_series()
    return lines.with_columns(pattern=labels.extend_constant(None, line_count - len(labels)))


def format_percentiles(milliseconds):
    return "median {:.0f} ms, 95th percentile {:.0f} ms".format(
        *np.percentile(milliseconds, [50, 95])
    )


def press_keys(page, title, press_count=KEY_PRESS_COUNT):
    time.sleep(0.1)
    page.driver.execute_script("times.length = 0")
    for count in range(1, press_count + 1):
        page.send_keys("123"[count % 3])
        page.wait_until(
            lambda count=count: page.driver.execute_script("return times.length") == count
        )
        time.sleep(0.1)
    paint_times, suggestion_times = np.array(page.driver.execute_script("return times")).T
    print(
        f"  {title}, a key shows in {format_percentiles(paint_times)}; "
        f"suggestions in {format_percentiles(suggestion_times)}"
    )


def measure_latency(corpus, line_count, directory):
    path = directory / f"{line_count}.parquet"
    make_partly_labelled_lines(corpus, line_count).write_parquet(path)
    print(f"{line_count:,} lines, {LABEL_COUNT} labels")
    with start_chromium() as driver:
        start_time = time.perf_counter()
        with ServerProcess(path, stderr=subprocess.DEVNULL) as server:
            page = WorkbenchPage(driver, server.url)

            def wait_for_milestone(milestone, condition):
                page.wait_until(condition, timeout=900)
                print(f"  {milestone}: {time.perf_counter() - start_time:.1f} s after the command")

            wait_for_milestone("Lines", page.get_rows)
            wait_for_milestone("First suggestions", lambda: page.get_texts(".suggestion"))
            driver.execute_script(KEY_LATENCY_SCRIPT)
            press_keys(page, "While encoding", 10)
            wait_for_milestone("All encoded", lambda: page.get_texts("#lines[aria-busy=false]"))
            press_keys(page, "Encoded")
            print(
                f"  A frame while scrolling: "
                f"{format_percentiles(driver.execute_async_script(SCROLL_SCRIPT))}"
            )
            page.press_keys(Keys.END)
            page.press_keys(Keys.PAGE_UP * 40, modifier=Keys.SHIFT)
            page.press_keys(Keys.ENTER, Keys.HOME, "g", "1")
            press_keys(page, "With about 900 more accepted in bulk")
    seconds, _ = time_call(lambda: cpa.finish(path, encoder="starter"))
    print(f"  A round of cpa.finish on the same lines, already encoded: {1000 * seconds:.0f} ms")


args = parse_arguments(
    __doc__,
    lines={"type": int, "nargs": "+", "default": [2000, 20_000]},
    warm={"action": "store_true", "help": "keep the cache of encoded lines"},
)
cache_directory = prepare_starter_cache(args)
get_or_train_vectors(args)
with tempfile.TemporaryDirectory() as directory:
    if not args.warm:
        empty_cache = Path(directory, "cache")
        shutil.copytree(
            cache_directory,
            empty_cache,
            copy_function=os.symlink,
            ignore=lambda *_: ["encoded-lines-2.sqlite"],
        )
        os.environ["CPA_CACHE"] = str(empty_cache)
    for count in args.lines:
        measure_latency(args.work / "corpus", count, Path(directory))
