"""Embeds WordNet's senses in the encoder's discriminant projection.

Most senses have at most one line in SemCor, so their synonyms and hypernym are used too.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cpa.ml.feature_matrix import compute_group_means


def compute_sense_embeddings(
    senses: pl.DataFrame, lines_table: pl.DataFrame, embeddings: NDArray[np.floating]
) -> list[NDArray[np.floating]]:
    """Return five matrices of mean `embeddings`, each with a row for each of `senses`.

    They average the sense's gloss, its examples, its synset's glosses, its hypernym's glosses and
    examples, and its synonyms' lines in SemCor.
    """

    def compute_sense_means(*sources: str) -> NDArray[np.floating]:
        row_indices = np.flatnonzero(lines_table["source"].is_in(sources).to_numpy())
        return compute_group_means(
            embeddings[row_indices], lines_table["sense"].to_numpy()[row_indices], len(senses)
        )

    synset_offsets = senses["synset"].unique().sort()
    synset_ids = synset_offsets.search_sorted(senses["synset"]).to_numpy()
    id_by_offset = {offset: index for index, offset in enumerate(synset_offsets)}
    hypernym_ids = [id_by_offset.get(offset, len(synset_offsets)) for offset in senses["hypernym"]]

    gloss_means, example_means, semcor_means = (
        compute_sense_means("gloss"),
        compute_sense_means("example", "synonym"),
        compute_sense_means("semcor"),
    )
    synset_descriptions = compute_group_means(
        gloss_means + example_means, synset_ids, len(synset_offsets) + 1
    )
    is_attested = semcor_means.any(axis=1)
    attested_synonym_counts = np.bincount(synset_ids, is_attested)[synset_ids] - is_attested
    synset_sums = (
        compute_group_means(semcor_means, synset_ids)
        * np.bincount(synset_ids).astype(np.float32)[:, None]
    )
    synonym_means = (synset_sums[synset_ids] - semcor_means) / np.maximum(
        attested_synonym_counts, 1, dtype=np.float32
    )[:, None]
    return [
        gloss_means,
        example_means,
        compute_group_means(gloss_means, synset_ids)[synset_ids],
        synset_descriptions[hypernym_ids],
        synonym_means,
    ]
