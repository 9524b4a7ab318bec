"""Distills spaCy into the Rust tagger, on a sample drawn from across a corpus."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from cpa import _core
from cpa.corpus import shard_metadata
from cpa.text import spacy_tagging
from cpa.text.tagger import StudentParameters, Tagger
from cpa.utils.executors import WorkerPool
from cpa.utils.progress import log, track_progress

MIN_SAMPLE_BYTES = 4_500_000
"""About 0.9M tokens, of which two thirds usually reach `_TARGET_AGREEMENT`."""
_MAX_SAMPLE_BYTES = 20_000_000
_EXCERPT_BYTES = 1500
_HELD_OUT_STRIDE = 25
_TARGET_AGREEMENT = 0.981
_WARNING_AGREEMENT = 0.97


@dataclass
class Agreement:
    tag_agreement: float
    """The proportion of alphabetic tokens with the same span and word class."""
    boundary_agreement: float
    """The proportion of tokens with the same span."""


def distill_tagger(chunk_files: list[Path], model: str, pool: WorkerPool) -> Tagger:
    """Train a tagger to reproduce the tags of the spaCy `model` on a sample of `chunk_files`."""
    texts = list(_sample_paragraphs(chunk_files))
    held_out = texts[::_HELD_OUT_STRIDE]
    del texts[::_HELD_OUT_STRIDE]
    # On a small corpus distillation dominates the run time, so train in stages and stop early.
    is_small_sample = sum(map(len, texts)) < 1.2 * MIN_SAMPLE_BYTES
    stages = [texts[0::3] + texts[1::3], texts[2::3]] if is_small_sample else [texts]
    teacher_tokens = _core.Tokens.from_tagged(_tag_with_spacy(held_out, model, pool))
    (rules,) = pool.map(spacy_tagging.export_rules, [model])
    rows = ""
    for stage_texts in stages:
        rows += _tag_with_spacy(stage_texts, model, pool)
        with track_progress("Learning to tag as spaCy does"):
            sample = _core.Tokens.from_tagged(rows)
            student = StudentParameters(_core.Tagger.learn(sample), sample.table(), rules)
            scores = compute_agreement(
                held_out, teacher_tokens, Tagger(model, student).tag(held_out)
            )
        if scores.tag_agreement >= _TARGET_AGREEMENT:
            break
    log.info(
        f"On held-back text, the learned tagger agrees with spaCy on {scores.tag_agreement:.1%} of "
        f"words and {scores.boundary_agreement:.2%} of token boundaries."
    )
    if scores.tag_agreement < _WARNING_AGREEMENT:
        log.warning(
            f"Agreement of {scores.tag_agreement:.1%} is poor: clean English gives 98%. "
            "Check the text "
            "for markup or other languages, or use --tagger spacy."
        )
    return Tagger(model, replace(student, agreement=scores.tag_agreement))


def _tag_with_spacy(texts: list[str], model: str, pool: WorkerPool) -> str:
    batches = [texts[batch_slice] for batch_slice in spacy_tagging.iter_batch_slices(texts)]
    rows = []
    with track_progress("Tagging a sample with spaCy", len(batches)) as advance:
        for batch_rows in pool.map(partial(spacy_tagging.tag_to_rows, model), batches):
            rows.append(batch_rows)
            advance()
    return "".join(rows)


def compute_agreement(
    texts: Sequence[str], reference: _core.Tokens, predicted: _core.Tokens
) -> Agreement:
    """Compare two taggings of `texts`. A word that is tokenized differently counts as wrong."""
    expected, actual = (
        _get_classes_by_span(texts, reference),
        _get_classes_by_span(texts, predicted),
    )
    word_spans = [
        (text_index, start, end)
        for text_index, start, end in expected
        if texts[text_index][start:end].isalpha()
    ]
    return Agreement(
        tag_agreement=sum(actual.get(span) == expected[span] for span in word_spans)
        / max(1, len(word_spans)),
        boundary_agreement=len(expected.keys() & actual.keys())
        / max(1, len(expected), len(actual)),
    )


def _get_classes_by_span(
    texts: Sequence[str], tokens: _core.Tokens
) -> dict[tuple[int, int, int], str]:
    """Map the (text index, start, end) of each token to its word class."""
    class_by_tag = _core.penn_classes()
    classes = {}
    text_index = 0
    for start, end, tag in tokens.spans(texts):
        if tag:
            classes[text_index, start, end] = class_by_tag[tag]
        text_index += not tag
    return classes


def _sample_paragraphs(chunk_files: list[Path]) -> Iterator[str]:
    """Yield paragraphs of evenly spaced excerpts, trimmed to whole sentences where possible."""
    total_bytes = sum(chunk_file.stat().st_size for chunk_file in chunk_files)
    sample_bytes = min(max(MIN_SAMPLE_BYTES, total_bytes // 200), _MAX_SAMPLE_BYTES)
    stride = max(_EXCERPT_BYTES, int(0.9 * total_bytes * _EXCERPT_BYTES / sample_bytes))
    offset = 0
    for chunk_file in chunk_files:
        size = chunk_file.stat().st_size
        with chunk_file.open("rb") as file:
            while offset < size:
                file.seek(offset)
                text = file.read(_EXCERPT_BYTES).decode(errors="ignore")
                sentence_starts = _core.find_sentence_starts(text)
                if sentence_starts and sentence_starts[-1] - sentence_starts[0] > len(text) // 2:
                    text = text[sentence_starts[0] : sentence_starts[-1]]
                yield from shard_metadata.extract_markers(text.split("\n"), is_tagged=False)[0]
                offset += stride
        offset -= size
