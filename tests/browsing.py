"""Selenium helpers that drive `cpa label` in headless Chromium with keyboard input."""

import os
import shutil
import subprocess
import time
from pathlib import Path

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from support import CLI_COMMAND

_CHROMIUM_FLAGS = [
    "headless",
    "no-sandbox",
    "disable-dev-shm-usage",
    "disable-background-networking",
]
_GET_ROWS_SCRIPT = """
return [...document.querySelectorAll("#rows .row")].map((row) => ({
  id: Number(row.id.slice(5)),
  label: row.children[0].textContent,
  suggestion: row.children[1].textContent,
  text: `${row.children[4].textContent} ${row.children[5].textContent}`,
  is_current: row.classList.contains("current"),
}))"""


def start_chromium(width=1400, height=900):
    options = webdriver.ChromeOptions()
    for flag in [*_CHROMIUM_FLAGS, f"window-size={width},{height}"]:
        options.add_argument(f"--{flag}")
    options.add_experimental_option("prefs", {"download.default_directory": str(Path.cwd())})
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


class ServerProcess:
    """Runs `cpa label` with `args` in a subprocess, which is killed on context exit."""

    def __init__(self, *args, **options):
        self.process = subprocess.Popen(
            [*CLI_COMMAND, "label", *map(str, args), "--no-browser"],
            stdout=subprocess.PIPE,
            encoding="utf-8",
            env=os.environ,
            **options,
        )
        self.url = self.process.stdout.readline().strip()
        assert self.url.startswith("http://127.0.0.1:")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()


class WorkbenchPage:
    """Page object for the workbench at `url`."""

    def __init__(self, driver, url):
        self.driver = driver
        driver.get(url)
        self.wait_until(lambda: self.get_text("#saved") == "Saved")

    def wait_until(self, condition, timeout=90):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, self.get_text("#alert, dialog .error")
            time.sleep(0.02)

    def get_texts(self, selector):
        script = (
            "return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)"
        )
        return self.driver.execute_script(script, selector)

    def get_text(self, selector):
        return " ".join(self.get_texts(selector))

    def get_rows(self):
        return self.driver.execute_script(_GET_ROWS_SCRIPT)

    def get_current_row(self):
        return next(row for row in self.get_rows() if row["is_current"])

    def send_keys(self, *keys, modifier=None):
        action_chain = ActionChains(self.driver)
        if modifier:
            action_chain.key_down(modifier).send_keys(*keys).key_up(modifier).perform()
        else:
            action_chain.send_keys(*keys).perform()

    def wait_until_idle(self):
        """Wait until all changes are saved, suggestions are up to date and no dialog is open."""
        self.wait_until(
            lambda: self.get_texts("#lines[aria-busy=false]") and not self.get_texts("dialog")
        )

    def press_keys(self, *keys, modifier=None):
        self.send_keys(*keys, modifier=modifier)
        self.wait_until_idle()

    def submit_dialog(self, key, *keys):
        """Open a dialog with `key`, type `keys` in it, and submit it with Enter."""
        self.send_keys(key)
        self.wait_until(lambda: self.get_texts("dialog[open]"))
        self.press_keys(*keys, Keys.ENTER)
