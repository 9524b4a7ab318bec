"""Gives each line's verb one lemma and one spelling. Ambiguities resolve to `known_verbs`."""

from collections import Counter
from collections.abc import Collection

import polars as pl

from cpa.data.phrases import PhraseMatcher, make_phrase_dataset
from cpa.text import inflections
from cpa.text.inflections import get_verb_lemmas, normalize_spelling
from cpa.text.tagger import Tagger

_INFLECTED_TAGS = ("VBD", "VBN", "VBZ", "VBG")
_MAX_CONTEXT_CHARS = 200


def lemmatize_verb_column(rows: pl.DataFrame, known_verbs: Collection[str]) -> pl.DataFrame:
    forms = pl.coalesce("node", "hint").str.to_lowercase().str.strip_chars()
    verb_forms = rows.select("verb", form=forms).drop_nulls("verb").unique()
    if (
        len(verb_forms) > 1
        and verb_forms["verb"].equals(verb_forms["form"])
        and not any(" " in verb for verb in verb_forms["verb"])
    ):
        return rows.with_columns(verb=pl.lit(None, pl.String))  # the column only repeats the node
    forms_by_verb = verb_forms.group_by("verb").agg(pl.col("form").drop_nulls()).rows()
    lemma_by_verb = {
        verb: lemmatize_verb(verb, nodes, known_verbs) for verb, nodes in forms_by_verb
    }
    return rows.with_columns(pl.col("verb").replace(lemma_by_verb))


def lemmatize_verb(verb: str, nodes: list[str], known_verbs: Collection[str]) -> str:
    """Return the lemma of `verb`: *got out* gives *get out*.

    `nodes` disambiguate, so *saw* is not *see* if they include *sawed*.
    """
    if verb in known_verbs:
        return verb
    head, space, rest = verb.partition(" ")
    lemma_counts = Counter(
        lemma for node in nodes for lemma in get_verb_lemmas(node.partition(" ")[0])
    )

    def score_lemma(lemma: str) -> tuple[int, bool, bool]:
        is_unchanged = lemma == head and (
            inflections.is_verb_form(head) or not head.endswith(("ed", "ing"))
        )
        return lemma_counts[lemma], lemma + space + rest in known_verbs, is_unchanged

    return max(get_verb_lemmas(head), key=score_lemma) + space + rest


def infer_verbs_from_nodes(
    rows: pl.DataFrame, tagger: Tagger, known_verbs: Collection[str]
) -> pl.DataFrame:
    """Fill each null `verb` with its node's lemma.

    The other nodes, and then the POS tag, decide whether *found* is *find*.
    """
    row_indices = rows["verb"].is_null().arg_true().to_list()
    texts = rows[row_indices].select("left", "node", "right").rows()
    forms = {node.lower() for _, node, _ in texts}
    phrases = {*known_verbs, *rows["verb"].drop_nulls().unique()}
    heads = {normalize_spelling(verb.partition(" ")[0]) for verb in phrases}
    lemma_counts = Counter(
        key for form in forms for key in set(map(normalize_spelling, get_verb_lemmas(form)))
    )

    def find_best_lemmas(form: str) -> list[str]:
        scores = {
            lemma: (normalize_spelling(lemma) in heads, lemma_counts[normalize_spelling(lemma)] > 1)
            for lemma in get_verb_lemmas(form)
        }
        return [lemma for lemma, score in scores.items() if score == max(scores.values())]

    lemmas_by_form = {form: find_best_lemmas(form) for form in forms}
    verbs = [lemmas_by_form[node.lower()][0] for _, node, _ in texts]
    ambiguous_forms = {
        form
        for form in forms
        if inflections.is_verb_form(form) and form in lemmas_by_form[form][1:]
    }
    ambiguous_indices = [
        index for index, (_, node, _) in enumerate(texts) if node.lower() in ambiguous_forms
    ]
    base_form_flags = _are_base_forms([texts[index] for index in ambiguous_indices], tagger)
    for index, is_base in zip(ambiguous_indices, base_form_flags, strict=True):
        if is_base:
            verbs[index] = texts[index][1].lower()
    matcher = PhraseMatcher(sorted(verb for verb in phrases if " " in verb))
    phrase_indices = [index for index, verb in enumerate(verbs) if verb in matcher.head_ids]
    dataset = make_phrase_dataset(
        [(verbs[index], *texts[index]) for index in phrase_indices], tagger
    )
    for index, verb in zip(
        phrase_indices, matcher.assign_phrases(dataset).table["verb"], strict=True
    ):
        verbs[index] = verb
    return rows.with_columns(
        rows["verb"].clone().scatter(row_indices, pl.Series(verbs, dtype=pl.String))
    )


def _are_base_forms(texts: list[tuple[str, ...]], tagger: Tagger) -> list[bool]:
    left_contexts = [left[-_MAX_CONTEXT_CHARS:] for left, _, _ in texts]
    sentences = [
        f"{left[-_MAX_CONTEXT_CHARS:]} {node} {right[:_MAX_CONTEXT_CHARS]}"
        for left, node, right in texts
    ]
    base_form_flags = []
    for left, tags in zip(left_contexts, tagger.tag_by_offset(sentences), strict=True):
        preceding_tags = [tag for start, tag in tags.items() if start < len(left)]
        base_form_flags.append(
            preceding_tags[-1:] == ["MD"] or tags.get(len(left) + 1) not in _INFLECTED_TAGS
        )
    return base_form_flags


def unify_verb_spellings(rows: pl.DataFrame, known_verbs: Collection[str]) -> pl.DataFrame:
    counts = rows.group_by("verb", maintain_order=True).len().sort("len", maintain_order=True)
    verbs = counts["verb"].to_list()
    preferred = {normalize_spelling(verb): verb for verb in [*verbs, *sorted(known_verbs)]}
    replacements = {
        verb: preferred[normalize_spelling(verb)] for verb in verbs if verb not in known_verbs
    }
    return rows.with_columns(pl.col("verb").replace(replacements))
