"""Estimates the prevalence of each pattern in a corpus, from predictions on a sample."""

from contextlib import suppress

import numpy as np
import polars as pl

from cpa._core import CpaError
from cpa.classifiers.base import AnyClassifier
from cpa.corpus.corpus import Corpus
from cpa.corpus.search import NoLinesError, find_lines
from cpa.data.dataset import LineDataset
from cpa.data.labels import NON_PATTERN_LABELS
from cpa.ml import prevalence
from cpa.model.predictions import Predictions
from cpa.text.tagger import Tagger
from cpa.utils.progress import log, track_progress

_SAMPLE_SIZE = 3000
_MIN_LINES = 20
_SCHEMA = pl.Schema(
    {"verb": pl.String, "pattern": pl.String, "sampled": pl.Int64}
    | dict.fromkeys(["corpus_share", "corpus_low", "corpus_high"], pl.Float64)
)


def estimate_corpus_shares(
    verbs: list[str],
    corpus: Corpus,
    classifier: AnyClassifier,
    tagger: Tagger,
    confusions: pl.DataFrame,
) -> pl.DataFrame:
    """Return each pattern's `corpus_share` with its 95% interval, and the `sampled` line count."""
    if confusions.is_empty():
        raise CpaError(
            "This model does not know how it errs, so it can't tell shares in a corpus. Fit it "
            "again with blend, or drop --corpus."
        )
    share_tables = [pl.DataFrame(schema=_SCHEMA)]
    with track_progress("Counting", len(verbs)) as advance:
        for verb in verbs:
            with suppress(NoLinesError):
                table = find_lines(verb, corpus, sample=_SAMPLE_SIZE).with_columns(
                    verb=pl.lit(verb)
                )
                predictions = Predictions.compute(classifier, LineDataset.from_table(table, tagger))
                predicted = predictions.to_table()["predicted"].drop_nulls()
                if (~predicted.is_in(NON_PATTERN_LABELS)).sum() >= _MIN_LINES:
                    share_tables.append(
                        estimate_verb_shares(predicted, confusions.filter(verb=verb), verb)
                    )
            advance(1, verb)
    if rare_verbs := sorted(set(verbs) - {table["verb"][0] for table in share_tables[1:]}):
        log.warning(
            f"The corpus has under {_MIN_LINES} lines of {', '.join(rare_verbs[:8])}"
            f"{' and others' * (len(rare_verbs) > 8)}, so their shares are those of the "
            "labelled lines."
        )
    return pl.concat(share_tables)


def estimate_verb_shares(predicted: pl.Series, confusions: pl.DataFrame, verb: str) -> pl.DataFrame:
    """Estimate shares from `predicted`, corrected for `confusions`. Labels x and u are excluded."""
    classes = pl.concat([predicted, confusions["pattern"], confusions["predicted"]]).unique().sort()
    confusion_matrix = np.zeros((len(classes), len(classes)))
    cell_indices = (
        classes.search_sorted(confusions[column_name]).to_numpy()
        for column_name in ("pattern", "predicted")
    )
    confusion_matrix[tuple(cell_indices)] = confusions["lines"].to_numpy()
    predicted_counts = np.bincount(
        classes.search_sorted(predicted).to_numpy(), minlength=len(classes)
    )
    is_pattern = ~classes.is_in(NON_PATTERN_LABELS).to_numpy()
    estimates = prevalence.estimate_prevalence(confusion_matrix, predicted_counts, is_pattern)
    columns = [verb, classes.filter(is_pattern), len(predicted), *estimates]
    return pl.DataFrame(dict(zip(_SCHEMA, columns, strict=True)), _SCHEMA)
