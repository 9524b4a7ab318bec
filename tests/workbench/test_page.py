import re
import sys
from pathlib import Path

import cpa
import polars as pl
import psutil
import pytest
from browsing import ServerProcess, WorkbenchPage
from selenium.webdriver import Keys
from simulated import make_synthetic_lines, remove_labels
from support import make_lines_table

XSS_PAYLOAD = "<img src=x onerror='document.title=1'>"


def get_pattern_names(page):
    return page.get_texts("#patterns li:not(.other) .key")


def get_console_errors(browser):
    return [entry for entry in browser.get_log("browser") if entry["source"] != "network"]


@pytest.fixture
def server(vectors):
    lines = make_synthetic_lines(400, signal_rate=1, objects_per_pattern=2)
    lines = pl.concat([lines[:10], remove_labels(lines[10:])])
    with cpa.label(lines, project="work.project", vectors=vectors, browser=False) as server:
        yield server


def test_page_builds_entry_from_empty_project_by_keyboard(browser, corpus, starter):
    args = "--corpus", corpus.directory, "--project", "work.project"
    with ServerProcess(*args) as server_process:
        page = WorkbenchPage(browser, server_process.url)
        page.send_keys("fired", Keys.ENTER)
        page.wait_until(page.get_rows)
        page.wait_until_idle()
        drafted_names = get_pattern_names(page)
        assert len(drafted_names) > 1 and "draft" in page.get_text("#patterns")
        assert all(row["suggestion"] and not row["label"] for row in page.get_rows())

        first_row = page.get_current_row()
        page.press_keys(Keys.ENTER)
        page.press_keys("2", "x", "1", Keys.UP, "e")
        labels = [row["label"] for row in page.get_rows()[:5]]
        assert labels == [first_row["suggestion"].removesuffix("?"), "2", "x", "1.e", ""]

        page.press_keys(Keys.RIGHT)
        page.submit_dialog("s", Keys.DOWN, Keys.SPACE)
        assert len(get_pattern_names(page)) == len(drafted_names) + 1
        page.press_keys(Keys.RIGHT * 2)
        page.submit_dialog("m", "1")
        assert "2" not in get_pattern_names(page)
        page.press_keys("z")
        assert len(get_pattern_names(page)) == len(drafted_names) + 1
        page.press_keys(Keys.ESCAPE)
        page.press_keys(Keys.RIGHT)
        page.send_keys("r")
        page.wait_until(lambda: page.get_texts(".slots .chip.type"))
        page.send_keys("a", modifier=Keys.CONTROL)
        page.press_keys(
            "[[hum", Keys.TAB, " fire [[firea", Keys.ENTER, Keys.TAB, "shoots", Keys.ENTER
        )
        assert get_console_errors(browser) == []
    page.wait_until(lambda: "has stopped" in page.get_text("#alert"), timeout=3)

    with ServerProcess(*args) as server_process:
        page = WorkbenchPage(browser, server_process.url)
        page.wait_until_idle()
        assert "[[Human]] fire [[Firearm]]" in page.get_text("#patterns")
        page.press_keys("z", "z")
        assert (
            get_pattern_names(page) == drafted_names
            and "[[Firearm]]" not in page.get_texts("#patterns .notation")[0]
        )
        page.press_keys("y", "y")
        page.send_keys("a", modifier=Keys.CONTROL)
        page.press_keys(Keys.ENTER)
        assert "0 unlabelled" in page.get_text("#estimate")

        page.send_keys("p")
        preview_script = "return frames[0]?.document.querySelector('main')?.textContent"
        page.wait_until(lambda: browser.execute_script(preview_script))
        preview_text = browser.execute_script(preview_script)
        page.press_keys(Keys.ENTER)
        page.wait_until(Path("fire-entry.html").exists)
        assert get_console_errors(browser) == []
    browser.get(Path("fire-entry.html").resolve().as_uri())
    assert page.get_text("main") == preview_text
    assert "[[Human]] fire [[Firearm]]" in preview_text and "shoots" in preview_text


def test_page_keeps_row_order_when_suggestions_change(browser, server):
    page = WorkbenchPage(browser, server.url)
    page.wait_until_idle()
    before = page.get_rows()
    page.press_keys("2" * 8)
    after = page.get_rows()
    assert [row["id"] for row in after] == [row["id"] for row in before]
    assert [row["suggestion"] for row in after[8:]] != [row["suggestion"] for row in before[8:]]
    assert after[8]["is_current"]
    page.press_keys("g")
    assert not any(row["label"] for row in page.get_rows())
    assert len(page.get_rows()) < 60


def test_label_key_after_undo_applies_to_restored_line(browser, server):
    page = WorkbenchPage(browser, server.url)
    page.wait_until_idle()
    page.press_keys("1z2x")
    page.wait_until(lambda: [row["label"] for row in page.get_rows()[:3]] == ["2", "x", ""])
    page.submit_dialog("l", "Shoot")
    page.submit_dialog("l", "sh")
    page.submit_dialog("l", "shoot.f")
    assert [row["label"] for row in page.get_rows()[2:5]] == ["Shoot", "Shoot", "Shoot.f"]


def test_page_sorts_filters_and_selects_rows(browser, server):
    page = WorkbenchPage(browser, server.url)
    page.wait_until_idle()
    page.submit_dialog("o", "right")
    right_contexts = [row["text"].partition("fired")[2] for row in page.get_rows()]
    assert right_contexts == sorted(right_contexts)
    page.submit_dialog("o", "least")
    confidences = [int(text[:-1]) for text in page.get_texts("#rows .sure")]
    assert confidences == sorted(confidences)

    term = browser.execute_script("return document.querySelector('#collocates option').value")
    page.press_keys("/", f"{term} confidence>0", Keys.ENTER)
    word = term.partition("=")[2]
    assert all(word[:-1] in row["text"] and not row["label"] for row in page.get_rows())
    page.press_keys(Keys.DOWN * 2, modifier=Keys.SHIFT)
    page.press_keys("u")
    assert len(page.get_texts(".label.bulk")) >= 3
    page.press_keys(Keys.ESCAPE, "ff")
    assert [row["label"] for row in page.get_rows()] == ["u"] * 3
    page.press_keys(Keys.BACKSPACE)
    assert cpa.read_concordance("work.project").lines["is_bulk"].sum() == 2


def test_page_shows_changes_from_another_tab(browser, server):
    page = WorkbenchPage(browser, server.url)
    page.wait_until_idle()
    line_id, first_window = page.get_current_row()["id"], browser.current_window_handle
    page.press_keys(Keys.UP)
    browser.switch_to.new_window("window")
    WorkbenchPage(browser, server.url).wait_until_idle()
    page.submit_dialog("o", "as in")
    page.press_keys(Keys.DOWN * (line_id - 1), "x")
    browser.switch_to.window(first_window)
    page.wait_until(lambda: page.get_current_row()["label"] == "x")


def test_page_escapes_user_text_and_loads_no_external_resources(browser, lines, vectors):
    payload_lines = lines.filter(verb="fire").with_columns(
        pl.col("pattern").replace("2", XSS_PAYLOAD),
        pl.col("right") + f" {XSS_PAYLOAD}",
        note=pl.lit(XSS_PAYLOAD),
    )
    patterns = pl.DataFrame({"pattern": ["1"], "notation": XSS_PAYLOAD, "implicature": XSS_PAYLOAD})
    with cpa.label(
        payload_lines, project="p", patterns=patterns, vectors=vectors, browser=False
    ) as server:
        page = WorkbenchPage(browser, server.url)
        page.wait_until_idle()
        page.press_keys("c")
        page.wait_until(lambda: page.get_text("#context").count(XSS_PAYLOAD) == 2)
        assert page.get_text("#patterns").count(XSS_PAYLOAD) == 3
        for key in "rsmv?p":
            page.send_keys(key)
            page.wait_until(lambda: page.get_texts("dialog[open]"))
            assert page.get_texts("img") == []
            page.press_keys(Keys.ESCAPE)
        resources = browser.execute_script("return performance.getEntriesByType('resource')")
        assert all(entry["name"].startswith(server.url) for entry in resources)
        assert browser.title == "fire · p" and get_console_errors(browser) == []


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's files")
def test_page_shows_error_on_full_disk(browser, lines, vectors_file):
    lines.write_csv("mine.csv")
    with ServerProcess("mine.csv", "--vectors", vectors_file) as server_process:
        page = WorkbenchPage(browser, server_process.url)
        page.wait_until_idle()
        before = page.get_current_row()
        process = psutil.Process(server_process.process.pid)
        _, hard_limit = original_limits = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (100, hard_limit))
        page.press_keys("u")
        assert re.search("Not saved.*disk has room", page.get_text("#alert"))
        assert page.get_text("#saved") == "Not saved" and page.get_current_row() == before

        process.rlimit(psutil.RLIMIT_FSIZE, original_limits)
        page.press_keys("u")
        assert page.get_text("#saved") == "Saved"
    assert "u" in cpa.read_concordance("mine.csv.project").lines["pattern"]


def dispatch_key(page, **event):
    """Dispatch a keydown `event`, and return True unless the page called preventDefault."""
    script = """const options = { bubbles: true, cancelable: true, ...arguments[0] };
    return document.activeElement.dispatchEvent(new KeyboardEvent("keydown", options));"""
    is_unhandled = page.driver.execute_script(script, event)
    page.wait_until_idle()
    return is_unhandled


def test_keys_support_other_layouts_and_ignore_browser_shortcuts(browser, server):
    page = WorkbenchPage(browser, server.url)
    page.wait_until_idle()
    assert dispatch_key(page, key="1", code="Digit1", altKey=True)
    dispatch_key(page, key="é", code="Digit2")  # AZERTY
    dispatch_key(page, key="ч", code="KeyX")  # Russian
    dispatch_key(page, key="+", code="Digit1")  # Czech
    assert [row["label"] for row in page.get_rows()[:4]] == ["2", "x", "1", ""]

    page.send_keys("/")
    dispatch_key(page, key="Enter", code="Enter", isComposing=True)
    assert browser.switch_to.active_element.tag_name == "input"
    assert get_console_errors(browser) == []


def test_remove_key_hides_line_until_undo(browser, server):
    page = WorkbenchPage(browser, server.url)
    page.wait_until_idle()
    line_id = page.get_current_row()["id"]
    page.press_keys(Keys.BACKSPACE, modifier=Keys.CONTROL)
    page.wait_until(lambda: line_id not in [row["id"] for row in page.get_rows()])
    page.press_keys("z")
    assert len(cpa.read_concordance("work.project").table) == 400
    assert get_console_errors(browser) == []


def test_filter_matches_relation_with_slash(browser):
    lines = make_lines_table(
        ("1", "They aimed and *fired* at once"),
        ("1", "She *fired* the gun"),
        ("2", "They *fire* and hire staff"),
    )
    with cpa.label(lines, project="work.project", browser=False) as server:
        page = WorkbenchPage(browser, server.url)
        page.wait_until_idle()
        page.press_keys("/", "and/or=hire", Keys.ENTER)
        page.wait_until(
            lambda: [row["text"] for row in page.get_rows()] == ["They fire and hire staff"]
        )
