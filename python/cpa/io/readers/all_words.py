"""Running text with word senses, in the unified format of Raganato et al. (2017).

The senses of `NAME.data.xml` are in `NAME.gold.key.txt`.
"""

from pathlib import Path

import polars as pl

from cpa.io.raw_table import LINE_COLUMNS, RawTable, ReadOptions, make_text_table
from cpa.io.readers.sniffing import parse_xml, read_answer_key, read_prefix


def read_directory(path: Path, options: ReadOptions) -> RawTable | None:
    files = sorted(path.glob("*.data.xml")) if path.is_dir() else []
    return RawTable(pl.concat(map(_read_lines, files))) if files else None


def read(path: Path, options: ReadOptions) -> RawTable | None:
    prefix = read_prefix(path)
    return RawTable(_read_lines(path)) if prefix.startswith("<") and "<wf " in prefix else None


def _read_lines(path: Path) -> pl.DataFrame:
    name = path.name.partition(".data.xml")[0]
    answers_by_id = read_answer_key(path.with_name(f"{name}.gold.key.txt"), id_column=0)
    rows = []
    for sentence in parse_xml(path).iter("sentence"):
        words = [word.text or "" for word in sentence]
        for index, word in enumerate(sentence):
            if word.tag == "instance" and word.get("pos") == "VERB":
                verb = word.get("lemma", "").replace("_", " ")
                label = "|".join(answers_by_id.get(word.get("id"), [])) or None
                kwic = " ".join(words[:index]), words[index], " ".join(words[index + 1 :])
                rows.append([f"{name}.{word.get('id')}", verb, label, *kwic])
    return make_text_table(rows, ["id", *LINE_COLUMNS])
