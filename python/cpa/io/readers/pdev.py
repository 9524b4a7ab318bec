"""Reads PDEV's JSON: the first paper's crawl, and the website's export of one pattern's lines."""

import json
import re
from pathlib import Path
from typing import Any

import polars as pl

from cpa._core import CpaError
from cpa.io.raw_table import LEXICON_COLUMNS, LINE_COLUMNS, RawTable, ReadOptions, make_text_table
from cpa.io.readers.sniffing import read_full_text, read_prefix


def read(path: Path, options: ReadOptions) -> RawTable | None:
    prefix = read_prefix(path)
    if not (prefix.startswith("{") and re.search(r'"(pattNum|examples|Lines)"\s*:', prefix)):
        return None
    try:
        data = json.loads(read_full_text(path), parse_float=str, parse_int=str)
        return _parse_site_lines(path, data["Lines"]) if "Lines" in data else _parse_crawl(data)
    except json.JSONDecodeError as error:
        raise CpaError(
            f"{path}, line {error.lineno}, is broken JSON: {error.msg}. Get a fresh copy."
        ) from error
    except (
        KeyError,
        TypeError,
        AttributeError,
        RecursionError,
        UnicodeError,
        pl.exceptions.PolarsError,
    ) as error:
        raise CpaError(
            f"{path} is not in PDEV's layout ({error!r}). It should be "
            "{verb: [{pattNum, patt, impl, examples: [{left, kwic, right}]}]}."
        ) from error


def _parse_crawl(data: dict[str, Any]) -> RawTable:
    is_split = all(isinstance(data.get(part), dict) for part in ("train", "test"))
    lines, patterns = [], []
    splits = [(part, data[part]) for part in ("train", "test")] if is_split else [("", data)]
    for split, verbs in splits:
        for verb, entries in verbs.items():
            for entry in entries:
                patterns.append([verb, entry["pattNum"], entry.get("patt"), entry.get("impl")])
                lines += [
                    [
                        verb,
                        entry["pattNum"],
                        line["left"],
                        line["kwic"],
                        line["right"],
                        line.get("ref"),
                        split,
                    ]
                    for line in entry.get("examples", [])
                ]
    table = make_text_table(lines, [*LINE_COLUMNS, "ref", "pdev_split"])
    lexicon = make_text_table(patterns, LEXICON_COLUMNS).unique(maintain_order=True)
    return RawTable(table if is_split else table.drop("pdev_split"), lexicon=lexicon)


def _parse_site_lines(path: Path, lines: list[dict[str, Any]]) -> RawTable:
    """Parse `lines`. Their verb and pattern come from a file name such as `fire-3.json`."""
    name_match = re.fullmatch(r"([a-z]+)[-_ ](\d+)", path.stem.lower())
    rows = [
        [
            *(name_match.groups() if name_match else (None, None)),
            *(
                " ".join(" ".join(part["str"] for part in line[field]).split())
                for field in ("Left", "Kwic", "Right")
            ),
            line.get("ref"),
        ]
        for line in lines
    ]
    return RawTable(make_text_table(rows, [*LINE_COLUMNS, "ref"]))
