"""Write a fixture project and its expected contents. Run it for each new schema version."""

import json
import lzma
import os
import sys
import tempfile
from pathlib import Path

import cpa
from cpa import demo
from cpa.project.schema import VERSION

FIXTURE_DIRECTORY = Path(__file__).resolve().parent
sys.path.append(str(FIXTURE_DIRECTORY.parent))
from workbench_fixtures import open_workbench  # noqa: E402

with tempfile.TemporaryDirectory() as work_directory:
    os.chdir(work_directory)
    corpus = cpa.prepare(demo.TEXT, "corpus")
    lines = cpa.read_concordance(demo.LINES).table.filter(verb="fire")[::2].with_row_index("number")
    with open_workbench(lines, patterns=demo.PATTERNS, corpus=corpus) as tab:
        tab.execute_command("draw")
        tab.execute_command("label", lines=[1], pattern="2", mark="f")
        tab.execute_command("accept", lines=tab.get_line_ids()[-2:], patterns=["1", "x"])
        tab.execute_command(
            "describe", pattern="2", name="Sack", notation="[[Human]] fire [[Human]]"
        )
        tab.execute_command(
            "split",
            pattern="1",
            halves=tab.execute_query("halves", lines=tab.get_line_ids(pattern="1"))[0]["halves"],
        )
        tab.execute_command("merge", pattern="3", into="1")
        tab.execute_command("undo")
    concordance = cpa.read_concordance("work.project")
    expected = {"table": concordance.table.rows(), "lexicon": concordance.lexicon.rows()}
    (FIXTURE_DIRECTORY / f"project-{VERSION}.json").write_text(json.dumps(expected) + "\n")
    with lzma.open(FIXTURE_DIRECTORY / f"project-{VERSION}.xz", "xb") as compressed_file:
        compressed_file.write(Path("work.project").read_bytes())
