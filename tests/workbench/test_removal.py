"""Removed rows and columns leave the exports, and `purge` erases them from the project's file."""

import sqlite3
from contextlib import closing
from pathlib import Path

import cpa
import polars as pl
from support import make_lines_table
from workbench_fixtures import open_workbench

SECRETS = ["Zebulon", "Ottoline", "Farquhar"]
"""In a deleted row, a removed line and a deleted column."""
TABLE = make_lines_table(
    ("1", "Zebulon *fired* a rifle"),
    ("2", "The firm *fired* Ottoline"),
    ("1", "A hunter *fired* both barrels"),
    ("2", "Her boss *fired* her"),
).with_columns(speaker=pl.lit("Farquhar"), year=pl.lit("1990"))


def find_secrets_in_project():
    with closing(sqlite3.connect("work.project")) as database:
        blobs = [cells for (cells,) in database.execute("SELECT cells FROM inputs") if cells]
    text = "".join(pl.read_ipc(blob).write_csv() for blob in blobs)
    content = Path("work.project").read_bytes() + text.encode()
    return [secret for secret in SECRETS if secret.encode() in content]


def remove_secrets():
    TABLE.write_csv("mine.csv")
    with open_workbench("mine.csv") as tab:
        tab.execute_command("label", lines=[1], pattern="2")
        tab.execute_command("remove", lines=[2])
    TABLE[1:].drop("speaker").write_csv("mine.csv")


def test_export_omits_deleted_rows_removed_lines_and_deleted_columns():
    remove_secrets()
    with open_workbench("mine.csv") as tab:
        exported = pl.read_csv(tab.export_file("lines", ".csv"))
    for table in (exported, cpa.read_concordance("work.project").table):
        assert table["left"].to_list() == ["A hunter", "Her boss"]
        assert "year" in table.columns and "speaker" not in table.columns


def test_purge_erases_removed_data_and_file_does_not_restore_it():
    remove_secrets()
    with open_workbench("mine.csv"):
        assert find_secrets_in_project() == SECRETS
    cpa.label("mine.csv", project="work.project", purge=True, browser=False).close()
    assert find_secrets_in_project() == []

    TABLE[1:].drop("speaker").reverse().write_csv("mine.csv")
    with open_workbench("mine.csv") as tab:
        assert tab.get_lines()["pattern"].to_list() == ["1", "2"]
    assert find_secrets_in_project() == []


def test_remove_can_be_undone_and_deleted_row_returns_with_its_label():
    remove_secrets()
    with open_workbench("mine.csv"):
        TABLE.write_csv("mine.csv")
    with open_workbench("mine.csv") as tab:
        assert tab.get_lines()["pattern"].to_list() == ["2", "1", "2"]
        for _ in range(3):
            tab.execute_command("undo")
        assert tab.get_line_ids() == [1, 2, 3, 4]


def test_export_without_examples_holds_no_line_or_name():
    with open_workbench(TABLE) as tab:
        for what, suffix in [("model", ".cpa"), ("entry", ".html")]:
            assert b"Ottoline" in tab.export_file(what, suffix).read_bytes()
            content = tab.export_file(what, suffix, has_examples=False).read_bytes().lower()
            assert not any(secret.lower().encode() in content for secret in SECRETS)
