"""Projects of every schema version load with their full contents and undo history."""

import json
import lzma
from pathlib import Path

import cpa
import polars as pl
import pytest
from cpa import demo
from cpa.project.schema import VERSION
from workbench_fixtures import open_workbench

FIXTURE_DIRECTORY = Path(__file__).parent


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_project_of_each_version_loads_with_undo_history(version):
    Path("work.project").write_bytes(
        lzma.decompress((FIXTURE_DIRECTORY / f"project-{version}.xz").read_bytes())
    )
    expected = json.loads((FIXTURE_DIRECTORY / f"project-{version}.json").read_text())
    concordance = cpa.read_concordance("work.project")
    assert list(map(list, concordance.table.rows())) == expected["table"]
    assert list(map(list, concordance.lexicon.rows())) == expected["lexicon"]
    with open_workbench() as tab:
        assert tab.execute_command("redo")["title"] == "Redid: Merge 3 into 1"
        for _ in range(6):
            tab.execute_command("undo")
        original = cpa.read_concordance(demo.LINES).table.filter(verb="fire")[::2]
        assert tab.get_lines()["pattern"].equals(original["pattern"])


def test_migrated_project_merges_later_edits_of_its_lexicon():
    """In the fixture, pattern 2 was renamed to Sack and given a notation in the workbench."""
    Path("work.project").write_bytes(
        lzma.decompress((FIXTURE_DIRECTORY / "project-1.xz").read_bytes())
    )
    lexicon = pl.read_csv(demo.PATTERNS, separator="\t", infer_schema=False).filter(verb="fire")
    with open_workbench(patterns=lexicon) as tab:
        before = tab.project.select_patterns("fire")
    is_second = pl.col("pattern") == "2"
    edited = lexicon.with_columns(
        implicature=pl.when(pl.col("pattern") == "1")
        .then(pl.lit("shoots"))
        .otherwise("implicature"),
        notation=pl.when(is_second).then(pl.lit("overruled")).otherwise("notation"),
    )
    with open_workbench(patterns=edited) as tab:
        after = tab.project.select_patterns("fire")
    assert after["pattern"].to_list() == before["pattern"].to_list()
    assert after.filter(pattern="1")["implicature"].item() == "shoots"
    assert after.filter(pattern="Sack")["notation"].item() == "[[Human]] fire [[Human]]"
