"""Finds the node word in an unmarked sentence or in a multi-word hit."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from cpa.data.markup import WORD_REGEX
from cpa.data.phrases import MatchLevel, match_phrases
from cpa.text import inflections
from cpa.text.tagger import Tagger

type Span = tuple[int, int]
_AUXILIARIES = ["be", "have", "do", "get", "will", "can", "may", "must", "shall"]
_MIN_SENTENCES_TO_INFER_VERB = 5
_MIN_COMMON_VERB_PROPORTION = 0.95
_AUXILIARY_GAP_REGEX = re.compile(r"\s+(?:(?:not|never|also|just|\w+ly)\s+)?")
_OPENING_MARKERS = tuple("\xa0*[{<_")
_CLOSING_MARKERS = tuple("\xa0*]}>_")


def is_form_of(word: str, verbs: Sequence[str]) -> bool:
    return any(_is_form(word, verb) for verb in verbs)


@lru_cache(maxsize=1 << 16)
def _is_form(word: str, verb: str) -> bool:
    head = inflections.normalize_spelling(verb.partition(" ")[0])
    forms = (word.lower(), *inflections.get_verb_lemmas(word.lower()))
    return head in map(inflections.normalize_spelling, forms)


def find_head_spans(nodes: Sequence[str], verbs: Sequence[Sequence[str]]) -> list[Span | None]:
    """Return the verb's span in each node: *let* in *let her talk*, *fired* in *has been fired*.

    The verb is a form of one of that row's `verbs`, or else of the lemma most frequent in `nodes`.
    """
    candidates = [_find_verb_candidates(node) for node in nodes]
    lemma_counts: Counter[str] = Counter()
    for node, words in zip(nodes, candidates, strict=True):
        main_verbs = (word[0].lower() for word in words if not _is_auxiliary(node, word, words))
        lemma_counts.update(
            {lemma for word in main_verbs for lemma in inflections.get_verb_lemmas(word)}
        )

    def score_word(word: re.Match[str]) -> int:
        return max(lemma_counts[lemma] for lemma in inflections.get_verb_lemmas(word[0].lower()))

    head_spans: list[Span | None] = []
    for node, words, row_verbs in zip(nodes, candidates, verbs, strict=True):
        verb_forms = [word for word in WORD_REGEX.finditer(node) if is_form_of(word[0], row_verbs)]
        head = max(verb_forms or words, key=score_word, default=None)
        head_spans.append(head.span() if head else None)
    return head_spans


def find_common_verb(hit_forms: Sequence[str], sentences: Sequence[str]) -> str | None:
    """Return the only verb that all `hit_forms` have, or without any, nearly all `sentences`."""
    texts = hit_forms or sentences
    if not hit_forms and len(set(sentences)) < _MIN_SENTENCES_TO_INFER_VERB:
        return None
    counts: Counter[str] = Counter()
    for text in texts:
        forms = filter(inflections.is_verb_form, WORD_REGEX.findall(text.lower()))
        counts.update({lemma for form in forms for lemma in inflections.get_verb_lemmas(form)})
    min_count = len(texts) * (1 if hit_forms else _MIN_COMMON_VERB_PROPORTION)
    verbs = [verb for verb, count in counts.items() if count >= min_count]
    verbs = [verb for verb in verbs if hit_forms or verb not in _AUXILIARIES]
    return verbs[0] if len(verbs) == 1 else None


def _find_verb_candidates(node: str) -> list[re.Match[str]]:
    words = list(WORD_REGEX.finditer(node))
    return [word for word in words if _may_be_verb(word[0].lower())] or words


def _is_auxiliary(node: str, word: re.Match[str], verbs: list[re.Match[str]]) -> bool:
    gap = _AUXILIARY_GAP_REGEX.match(node, word.end())
    is_before_verb = gap is not None and any(other.start() == gap.end() for other in verbs)
    return is_before_verb and is_form_of(word[0], _AUXILIARIES)


def _may_be_verb(form: str) -> bool:
    return inflections.is_verb_form(form) or form.endswith(("ed", "ing"))


@dataclass
class Sentence:
    text: str
    verbs: Sequence[str]
    """The candidate lemmas. Empty if only `hint` identifies the hit."""
    hint: str | None
    """The hit's word form, or its word or character index."""

    def find_hits(self) -> list[Span]:
        """Return the spans of the words that match `verbs` or `hint`."""
        form = self.hint.lower().split()[0] if self.hint and not self.hint.isdigit() else None
        # A part of a word, as in "hand-drawn", is a last resort.
        for word_regex in (WORD_REGEX, re.compile(r"[^\W\d_]+")):
            matches = [
                word for word in word_regex.finditer(self.text) if self._is_candidate(word, form)
            ]
            if matches := [word for word in matches if word[0].lower() == form] or matches:
                return [word.span() for word in matches]
        return []

    def _is_candidate(self, word: re.Match[str], form: str | None) -> bool:
        if not self.verbs:
            return word[0].lower() == form if form else _may_be_verb(word[0].lower())
        return is_form_of(word[0], self.verbs)

    def get_positions(self, span: Span) -> tuple[int, int, int]:
        """Return the 0-based word index, 1-based word number and character offset of `span`."""
        word_number = len(self.text[: span[0] + 1].split())
        return word_number - 1, word_number, span[0]

    def is_marked(self, span: Span) -> bool:
        """Return whether `span` is in brackets, or english-corpora.org's no-break spaces."""
        before, after = self.text[: span[0]], self.text[span[1] :]
        is_closed = after.startswith(_CLOSING_MARKERS) or not after.strip()
        is_marked_at_start = not before and after.startswith(_CLOSING_MARKERS)
        return (before.endswith(_OPENING_MARKERS) and is_closed) or is_marked_at_start


def _match_hits(sentences: Sequence[Sentence], tagger: Tagger) -> list[dict[Span, MatchLevel]]:
    """Return the hits of each sentence, without those that lack the rest of its verb's phrase."""
    keys, rows = [], []
    for index, sentence in enumerate(sentences):
        text = sentence.text
        for start, end in sentence.find_hits():
            verbs = [verb for verb in sentence.verbs if _is_form(text[start:end], verb)]
            for verb in verbs or [""]:
                keys.append((index, (start, end)))
                rows.append((verb, text[:start], text[start:end], text[end:]))
    levels: list[dict[Span, MatchLevel]] = [{} for _ in sentences]
    for (index, span), level in zip(keys, match_phrases(rows, tagger), strict=True):
        if level > levels[index].get(span, MatchLevel.ABSENT):
            levels[index][span] = level
    return levels


def find_sentence_hits(sentences: Sequence[Sentence], tagger: Tagger) -> list[list[Span]]:
    """Return each sentence's hits, filtered by index hint, markers, phrase match and POS tag.

    All hints are read in the indexing convention that matches the most hits.
    """
    levels = _match_hits(sentences, tagger)
    hit_spans = [list(hit_levels) for hit_levels in levels]
    indexed = [
        (index, sentence, int(sentence.hint))
        for index, sentence in enumerate(sentences)
        if sentence.hint and sentence.hint.isdigit()
    ]
    convention_counts = Counter(
        convention
        for index, sentence, hinted_position in indexed
        for span in hit_spans[index]
        for convention, position in enumerate(sentence.get_positions(span))
        if position == hinted_position
    )
    for convention, _ in convention_counts.most_common(1):
        for index, sentence, hinted_position in indexed:
            matching_spans = [
                span
                for span in hit_spans[index]
                if sentence.get_positions(span)[convention] == hinted_position
            ]
            hit_spans[index] = matching_spans or (hit_spans[index] if sentence.verbs else [])
    for index, sentence in enumerate(sentences):
        if len(hit_spans[index]) > 1:
            hit_spans[index] = (
                list(filter(sentence.is_marked, hit_spans[index])) or hit_spans[index]
            )
        # In "gave a talk and gave up", only the second hit has the whole phrase.
        best_level = max((levels[index][span] for span in hit_spans[index]), default=None)
        hit_spans[index] = [span for span in hit_spans[index] if levels[index][span] == best_level]
    ambiguous_indices = [index for index, spans in enumerate(hit_spans) if len(spans) > 1]
    sentence_tags = tagger.tag_by_offset([sentences[index].text for index in ambiguous_indices])
    for index, tags in zip(ambiguous_indices, sentence_tags, strict=True):
        verb_spans = [span for span in hit_spans[index] if tags.get(span[0], "").startswith("VB")]
        hit_spans[index] = verb_spans or hit_spans[index]
    return hit_spans
