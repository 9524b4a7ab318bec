"""Builds the starter's table of senses and its training lines."""

from pathlib import Path

import polars as pl

from cpa.starter import wordnet
from cpa.text.tagger import Tagger

_MAX_LINES_PER_SENSE = 300
"""More lines would add encoding time and little accuracy."""
# The Brown corpus's categories: press, general prose, learned writing and fiction.
_GENRE_IDS = {
    letter: genre
    for genre, letters in enumerate(["abc", "defgh", "j", "klmnpr"])
    for letter in letters
}


def read_training_data(
    sources_directory: Path, semcor_lines: pl.DataFrame, tagger: Tagger
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return WordNet's senses, with their count of `lines` in SemCor, and the training lines.

    Each line has its `sense` (a row index into the senses), base `verb`, `phrase`, `pattern`,
    `source` and `genre`, which is -1 for a line from WordNet.
    """
    senses = wordnet.read_senses(sources_directory / "wordnet")
    wordnet_lines = wordnet.build_lines(senses, tagger)
    verb_lines = _assign_patterns(semcor_lines, senses, wordnet_lines)
    counts = verb_lines.group_by("pattern").agg(lines=pl.len().cast(pl.Int64))
    senses = senses.join(counts, on="pattern", how="left", maintain_order="left")

    is_sampled = pl.int_range(pl.len()).shuffle(seed=1).over("pattern") < _MAX_LINES_PER_SENSE
    genre = pl.col("document").str.slice(len("br-"), 1).replace_strict(_GENRE_IDS)
    verb_lines = verb_lines.filter(is_sampled).select(
        "pattern", "left", "node", "right", source=pl.lit("semcor"), genre=genre
    )
    lines = pl.concat([verb_lines, wordnet_lines], how="diagonal")
    indexed_senses = senses.select("pattern", "phrase").with_row_index("sense")
    lines = lines.join(indexed_senses, on="pattern", maintain_order="left").with_columns(
        pl.col("genre").fill_null(-1), verb=pl.col("phrase").str.extract(r"^\S+", 0)
    )
    return senses.with_columns(pl.col("lines").fill_null(0)), lines


def _assign_patterns(
    lines: pl.DataFrame, senses: pl.DataFrame, wordnet_lines: pl.DataFrame
) -> pl.DataFrame:
    """Return the SemCor `lines` that have a WordNet 3.0 sense, with it as `pattern`.

    SemCor has phrases that WordNet has since dropped, such as *consist of*. Their sense keys do
    not apply to the plain verb. Such a line takes the one sense of the verb whose examples have
    the phrase, and is dropped if there is none, or several.
    """
    examples = wordnet_lines.filter(source="example").join(senses, on="pattern")
    next_word = pl.col("right").str.extract(r"^\w+", 0)
    attested = examples.select("pattern", lemma=pl.col("phrase") + "_" + next_word).unique()
    is_dropped = ~pl.col("lemma").is_in(senses["key"].str.extract("^[^%]+", 0).implode())
    attested = attested.filter(pl.col("lemma").is_unique(), is_dropped)

    key = pl.col("key")
    by_key = key.replace_strict(senses["key"], senses["pattern"], default=None)
    by_phrase = key.str.extract("^(.+)%2:").replace_strict(
        attested["lemma"], attested["pattern"], default=None
    )
    return lines.with_columns(pattern=pl.coalesce(by_key, by_phrase)).drop_nulls("pattern")
