"""Converts pattern definitions to synthetic training lines."""

import re

import polars as pl

from cpa.data import notation
from cpa.data.dataset import LineDataset
from cpa.text.tagger import Tagger

_SCHEMA = pl.Schema(
    {
        "verb": pl.String,
        "column": pl.Int64,
        "left": pl.String,
        "node": pl.String,
        "right": pl.String,
    }
)


def build_definition_dataset(patterns: pl.DataFrame, tagger: Tagger) -> LineDataset:
    """Return a line for each of `patterns` that has a definition. `column` is its label index."""
    rows = []
    indexed = patterns.with_columns(column=pl.int_range(pl.len()).over("verb")).fill_null("")
    for verb, label_index, *texts in indexed.select(
        "verb", "column", "notation", "implicature"
    ).rows():
        notation_text, implicature_text = map(notation.to_example_sentence, texts)
        if notation_text or implicature_text:
            rows.append((verb, label_index, *_build_kwic(verb, notation_text, implicature_text)))
    return LineDataset.from_table(pl.DataFrame(rows, schema=_SCHEMA, orient="row"), tagger)


def _build_kwic(verb: str, notation_text: str, implicature_text: str) -> tuple[str, str, str]:
    node_match = re.search(
        rf"\b{re.escape(verb.removesuffix('e'))}(?:e|e?s|ed|ing)?\b", notation_text
    )
    if node_match:
        return (
            notation_text[: node_match.start()],
            node_match[0],
            f"{notation_text[node_match.end() :]} . {implicature_text}",
        )
    # A gloss is a synonym followed by the arguments: "discharge a gun".
    synonym, _, rest = (implicature_text or notation_text).partition(" ")
    return "", verb, f"{rest} . {synonym} {notation_text}"
