"""The XML of Sketch Engine and NoSketch Engine. Their CSV and XLSX are ordinary tables."""

from pathlib import Path
from typing import Any

from cpa.io.raw_table import RawTable, ReadOptions, make_text_table
from cpa.io.readers.sniffing import parse_xml, read_prefix


def read(path: Path, options: ReadOptions) -> RawTable | None:
    prefix = read_prefix(path)
    if not (prefix.startswith("<") and "<concordance" in prefix):
        return None
    rows = [
        [
            line.get("refs") or _get_child_text(line, "ref"),
            None if line.get("label") == "_" else line.get("label"),
            *(_get_child_text(line, part) for part in ("left", "kwic", "right")),
        ]
        for line in parse_xml(path).iter("line")
    ]
    return RawTable(make_text_table(rows, ["reference", "pattern", "left", "node", "right"]))


def _get_child_text(line: Any, tag: str) -> str:
    parts = line.iterchildren(tag, f"{tag}_context")
    return "".join(text for part in parts for text in part.itertext()).strip()
