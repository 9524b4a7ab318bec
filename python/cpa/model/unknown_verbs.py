"""Counts and logs the verbs in raw text that were skipped because the model lacks them."""

from collections import Counter

from cpa.data.dataset import LineDataset
from cpa.io.import_report import format_count
from cpa.utils.progress import log

_MAX_LISTED_VERBS = 5


def count_unknown_verbs(dataset: LineDataset) -> Counter[str]:
    """Count the verbs of `dataset`, which are all unknown, and those skipped in its text.

    Fragments that are mistagged as verbs, such as the *re* of *re-enter*, are excluded.
    """
    counts = Counter(dataset.verb_lemmas[verb_id] for verb_id in dataset.verb_ids.tolist())
    for lemma, occurrence_count in dataset.occurrences.skipped():
        if len(lemma) > 2 or lemma in ("be", "do", "go"):
            counts[lemma] += occurrence_count
    return counts


def log_unknown_verbs(counts: Counter[str]) -> None:
    if counts:
        ranked = sorted(counts.items(), key=lambda verb: (-verb[1], verb[0]))
        listed = ", ".join(f"{verb} ({count:,})" for verb, count in ranked[:_MAX_LISTED_VERBS])
        suffix = (
            f" and {len(ranked) - _MAX_LISTED_VERBS:,} more"
            if len(ranked) > _MAX_LISTED_VERBS
            else ""
        )
        total = format_count(counts.total(), "use")
        log.info(f"Skipped {total} of verbs that the model does not know: {listed}{suffix}.")
