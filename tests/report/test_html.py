from pathlib import Path

import cpa
import polars as pl

INJECTION_PAYLOAD = "</script><img src=x onerror='document.title=1'>"


def test_write_html_report_sorts_renders_and_escapes_text(browser, lines, vectors):
    injected_lines = lines.with_columns(
        pl.col("pattern").replace("2", INJECTION_PAYLOAD), pl.col("right") + " " + INJECTION_PAYLOAD
    )
    cpa.write_html(
        cpa.evaluate(injected_lines, methods=["frequent", "blend"], vectors=vectors, folds=2),
        "report.html",
    )
    browser.get(Path("report.html").resolve().as_uri())

    def get_texts(selector):
        return [
            element.get_attribute("textContent")
            for element in browser.find_elements("css selector", selector)
        ]

    assert get_texts("#verbs td:first-child") == ["fire", "plant", "run", "launch"]
    browser.find_element("css selector", "#verbs th").click()
    assert get_texts("#verbs td:first-child") == ["fire", "launch", "plant", "run"]
    browser.find_element("id", "search").send_keys("laun")
    browser.find_element("css selector", "#verbs td").click()
    browser.find_element("id", "system").send_keys("frequent")
    assert get_texts("#confusion td") == ["", "8", "", "10"]
    assert get_texts("#errors td:first-child") == [INJECTION_PAYLOAD] * 8
    assert [text[-len(INJECTION_PAYLOAD) :] for text in get_texts("#errors td:last-child")] == [
        INJECTION_PAYLOAD
    ] * 8
    assert len(get_texts("#sizes polyline")) == 2
    assert browser.title == "cpa evaluation"
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
