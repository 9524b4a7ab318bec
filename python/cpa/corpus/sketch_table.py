"""Builds the word sketch table of any word form, or of a phrase such as *give up*."""

import polars as pl

from cpa.corpus.corpus import Corpus
from cpa.corpus.search import find_lines
from cpa.corpus.word_sketches import Sketches
from cpa.data.dataset import LineDataset
from cpa.utils.files import StrPath
from cpa.utils.progress import log


def sketch(word: str, corpus: Corpus | StrPath) -> pl.DataFrame:
    """List the collocates of a word or phrase by grammatical relation.

    Args:
        word: A word in any form, a headword such as `fire-v`, or a phrase such as `give up`. A
            phrase's collocates are counted in its own lines, and have its verb's scores.
        corpus: A tagged corpus, or its directory.

    Returns:
        The columns `word`, `relation`, `collocate`, `count` and `score`, most salient first.
    """
    corpus = Corpus.load_if_path(corpus)
    return build_sketch_table(word, corpus, Sketches.of(corpus))


def build_sketch_table(word: str, corpus: Corpus, sketches: Sketches) -> pl.DataFrame:
    """Return the same table as `sketch`, from `sketches` that are already loaded."""
    if len(word.split()) > 1:
        headword, collocates = _compute_phrase_collocates(word, corpus, sketches)
    else:
        headword = sketches.find_headword(word)
        collocates = sketches.collocates(headword)
        if (
            not headword.endswith("-v")
            and headword != word
            and (verb := sketches.find_verb_headword(word))
        ):
            log.info(f"This is {headword}. For the verb, ask for {verb}.")
    # Ranking by score alone would favour collocates with a count of 1.
    salience = pl.col("score") * pl.col("count").log()
    ranked = collocates.sort(salience, "score", "count", descending=True, maintain_order=True)
    return ranked.select(pl.lit(headword).alias("word"), pl.all())


def _compute_phrase_collocates(
    phrase: str, corpus: Corpus, sketches: Sketches
) -> tuple[str, pl.DataFrame]:
    lines_table = find_lines(phrase, corpus)
    verb, *phrase_words = lines_table["verb"][0].split()
    arguments = LineDataset.from_table(lines_table, corpus.tagger).extract_arguments()
    external_arguments = arguments.filter(~pl.col("form").str.to_lowercase().is_in(phrase_words))
    keys = ["relation", "collocate"]
    counts = (
        external_arguments.rename({"word": "collocate"})
        .group_by(keys)
        .agg(count=pl.len())
        .sort(keys)
    )
    scores = sketches.collocates(f"{verb}-v").drop("count")
    collocates = counts.join(scores, on=keys, how="left", maintain_order="left").fill_null(0)
    return lines_table["verb"][0], collocates
