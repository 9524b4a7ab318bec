"""Assigns each row one node and one verb, or a reason to skip it."""

from collections.abc import Collection, Sequence

import polars as pl

from cpa._core import CpaError
from cpa.data import labels, markup
from cpa.data.phrases import MatchLevel, match_phrases
from cpa.io import hits, lemmatization
from cpa.text import inflections
from cpa.text.tagger import Tagger

_KWIC_COLUMNS = ["left", "node", "right"]
_MARKER_CHARS = "*[]{}<>_"


def locate_nodes(
    lines: pl.DataFrame,
    tagger: Tagger,
    known_verbs: Collection[str],
    requested_verbs: Sequence[str],
) -> pl.DataFrame:
    """Return `lines` with `node`, `verb` and `why_set_aside` resolved.

    Ambiguous lemmas resolve to `known_verbs`. If `requested_verbs` is not empty, the rows of other
    verbs are skipped.
    """
    requested_verbs = [
        lemmatization.lemmatize_verb(verb, [], known_verbs) for verb in requested_verbs
    ]
    known_verbs = {*known_verbs, *requested_verbs}
    rows = lemmatization.lemmatize_verb_column(lines, known_verbs)
    rows = _reduce_nodes_to_heads(
        _find_missing_nodes(rows, tagger, requested_verbs), requested_verbs
    )
    rows = rows.with_columns(markup.normalize_whitespace(pl.col(_KWIC_COLUMNS)))
    rows = _skip_rows(rows, ~pl.col("node").str.contains(r"\p{L}"), "its node is not a word")
    has_explicit_verb = rows["verb"].is_not_null()
    rows = lemmatization.unify_verb_spellings(
        lemmatization.infer_verbs_from_nodes(rows, tagger, known_verbs), known_verbs
    )
    if requested_verbs:
        rows = _restrict_to_requested_verbs(rows, has_explicit_verb, requested_verbs, tagger)
    is_date = pl.col("label").str.contains(labels.DATE_REGEX)
    return _skip_rows(rows, is_date, "a spreadsheet has made its label a date")


def _skip_rows(rows: pl.DataFrame, condition: pl.Expr, reason: str) -> pl.DataFrame:
    new_reason = pl.when(condition).then(pl.lit(reason))
    return rows.with_columns(pl.coalesce("why_set_aside", new_reason))


def _replace_cells(
    rows: pl.DataFrame,
    row_indices: list[int],
    cells: list[Sequence[str | None]],
    column_names: list[str],
) -> pl.DataFrame:
    replacements = pl.DataFrame(cells, schema=dict.fromkeys(column_names, pl.String), orient="row")
    return rows.with_columns(
        rows[name].clone().scatter(row_indices, replacements[name]) for name in column_names
    )


def _find_missing_nodes(
    rows: pl.DataFrame, tagger: Tagger, requested_verbs: Sequence[str]
) -> pl.DataFrame:
    """Find the node of each sentence that does not mark one."""
    row_indices = rows["node"].is_null().arg_true().to_list()
    sentences = [
        hits.Sentence(text, [verb] if verb else requested_verbs, hint)
        for text, verb, hint in rows[row_indices].select("left", "verb", "hint").rows()
    ]
    _infer_missing_hints(sentences, rows["node"].drop_nulls().unique().to_list())
    unspecified_flags = [not (sentence.verbs or sentence.hint) for sentence in sentences]
    if len(row_indices) == len(rows) and all(unspecified_flags):
        raise CpaError(
            f"{rows['file'][0]} does not say which verb its sentences are for. Give --verb, name a "
            "column with --column verb=HEADING, or mark each one as <head>fired</head>."
        )
    cells: list[Sequence[str | None]] = []
    for sentence, spans, is_unspecified in zip(
        sentences, hits.find_sentence_hits(sentences, tagger), unspecified_flags, strict=True
    ):
        text = sentence.text
        if len(spans) == 1 and not is_unspecified:
            cells.append((*_split_at_span("", text, "", spans[0]), None))
        elif is_unspecified:
            cells.append((text, "", "", "no verb is marked or named"))
        elif spans:
            reason = "the sentence has the verb more than once. Mark one with <head> and </head>"
            cells.append((text, "", "", reason))
        else:
            cells.append((text, "", "", "the sentence has no form of the verb"))
    return _replace_cells(rows, row_indices, cells, [*_KWIC_COLUMNS, "why_set_aside"])


def _infer_missing_hints(sentences: Sequence[hits.Sentence], nodes: Sequence[str]) -> None:
    """Infer a missing hint from a sentence's markers, or a missing verb from the other rows."""
    unspecified = [sentence for sentence in sentences if not (sentence.verbs or sentence.hint)]
    for sentence in unspecified:
        marked_spans = list(filter(sentence.is_marked, sentence.find_hits()))
        if len(marked_spans) == 1:
            sentence.hint = sentence.text[slice(*marked_spans[0])]
    if any(sentence.hint is None for sentence in unspecified):
        hit_forms = [*nodes, *filter(None, (sentence.hint for sentence in unspecified))]
        verb = hits.find_common_verb(hit_forms, [sentence.text for sentence in unspecified])
        for sentence in unspecified:
            sentence.verbs = [verb] if verb and sentence.hint is None else []


def _reduce_nodes_to_heads(rows: pl.DataFrame, requested_verbs: Sequence[str]) -> pl.DataFrame:
    is_single_word = rows["node"].str.contains(r"^\s*(?:\p{L}|\p{M}|['’-]\p{L})*\s*$")
    row_indices = (~is_single_word).arg_true().to_list()
    texts = rows[row_indices].select(_KWIC_COLUMNS).rows()
    candidate_verbs = [[verb] if verb else requested_verbs for verb in rows["verb"][row_indices]]
    spans = hits.find_head_spans([node for _, node, _ in texts], candidate_verbs)
    cells: list[Sequence[str | None]] = [
        _split_at_span(text[0], text[1], text[2], span) if span else text
        for text, span in zip(texts, spans, strict=True)
    ]
    return _replace_cells(rows, row_indices, cells, _KWIC_COLUMNS)


def _split_at_span(left: str, text: str, right: str, span: hits.Span) -> tuple[str, str, str]:
    before, after = text[: span[0]].rstrip(_MARKER_CHARS), text[span[1] :].lstrip(_MARKER_CHARS)
    return f"{left} {before}", text[span[0] : span[1]], f"{after.rstrip(_MARKER_CHARS)} {right}"


def _restrict_to_requested_verbs(
    rows: pl.DataFrame, has_explicit_verb: pl.Series, requested_verbs: Sequence[str], tagger: Tagger
) -> pl.DataFrame:
    """Skip the rows of other verbs than `requested_verbs`.

    A single requested verb is also assigned to rows that name none, unless they clearly have
    another.
    """
    verb = pl.col("verb")
    usable_verbs = rows.filter(pl.col("why_set_aside").is_null())["verb"].unique(
        maintain_order=True
    )
    if len(requested_verbs) == 1:
        head = requested_verbs[0].partition(" ")[0]
        is_present = head in usable_verbs or requested_verbs[0] in usable_verbs
        other_verbs = [
            lemma
            for lemma in usable_verbs
            if is_present and inflections.is_verb_form(lemma) and lemma != head
        ]
        phrase_rows = rows.select(pl.lit(requested_verbs[0]), *_KWIC_COLUMNS).rows()
        levels = pl.Series(match_phrases(phrase_rows, tagger), dtype=pl.Int64)
        # On a labelled row, aligned words count as the phrase even if the POS tags disagree.
        is_aligned = (levels == MatchLevel.ALIGNED) & rows["label"].is_not_null()
        is_complete_phrase = (levels == MatchLevel.GRAMMATICAL) | is_aligned
        is_reassigned = (
            ~pl.lit(has_explicit_verb)
            & ~verb.is_in(other_verbs)
            & (is_complete_phrase | (not is_complete_phrase.any()))
        )
        rows = rows.with_columns(
            verb=pl.when(is_reassigned).then(pl.lit(requested_verbs[0])).otherwise(verb)
        )
    if missing_verbs := [lemma for lemma in requested_verbs if lemma not in rows["verb"]]:
        raise CpaError(
            f"{rows['file'][0]} has no verb {missing_verbs[0]!r}. "
            f"It has: {', '.join(usable_verbs[:8])}."
        )
    if has_explicit_verb.any() and not has_explicit_verb.all() and len(requested_verbs) == 1:
        return rows  # --verb only fills the empty cells of the verb column
    return _skip_rows(
        rows, ~verb.is_in(requested_verbs), "its verb is not the one that --verb asks for"
    )
