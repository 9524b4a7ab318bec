"""Reads a FrameNet 1.7 directory. A verb's frames are its patterns."""

import re
from pathlib import Path

from cpa._core import CpaError
from cpa.io.raw_table import LEXICON_COLUMNS, LINE_COLUMNS, RawTable, ReadOptions, make_text_table
from cpa.io.readers.sniffing import parse_xml
from cpa.utils.progress import track_progress


def _is_annotated_verb(prefix: bytes) -> bool:
    """Return whether `prefix`, the start of a lexical unit's file, declares an annotated verb."""
    return (
        b'POS="V"' in prefix.partition(b"<lexUnit")[2].partition(b">")[0]
        and b'totalAnnotated="0"' not in prefix
    )


def read(path: Path, options: ReadOptions) -> RawTable | None:
    if not path.is_dir():
        return None
    files, lines, patterns = sorted(path.glob("lu/*.xml")), [], []
    if not files:
        raise CpaError(
            f"{path} is a folder, but has neither FrameNet's lu/*.xml nor *.data.xml. "
            "Name the files in it."
        )
    with track_progress("Reading FrameNet", len(files)) as advance:
        for file in files:
            advance()
            with file.open("rb") as stream:
                if not _is_annotated_verb(stream.read(1024)):
                    continue
            lexical_unit = parse_xml(file)
            verb = " ".join(
                re.sub(r"\(.*?\)|\[.*?\]|_|\.v$", " ", lexical_unit.get("name", "")).split()
            )
            frame = lexical_unit.get("frame")
            definition = re.sub(r"^\s*(COD|FN)\w*:", "", lexical_unit.findtext("{*}definition", ""))
            patterns.append([verb, frame, None, definition.strip()])
            for sentence in lexical_unit.iterfind("{*}subCorpus/{*}sentence"):
                text = sentence.findtext("{*}text", "")
                target_labels = sentence.iterfind(
                    "{*}annotationSet/{*}layer[@name='Target']/{*}label[@start][@end]"
                )
                if spans := [
                    (int(label.get("start")), int(label.get("end")) + 1) for label in target_labels
                ]:
                    start, end = min(spans)
                    if text[start:end].strip():
                        left, right = text[:start].strip(), text[end:].strip()
                        lines.append([verb, frame, left, text[start:end], right])
    lexicon = make_text_table(patterns, LEXICON_COLUMNS).unique(
        ["verb", "pattern"], keep="first", maintain_order=True
    )
    return RawTable(make_text_table(lines, LINE_COLUMNS), lexicon=lexicon)
