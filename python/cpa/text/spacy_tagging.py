"""spaCy's tags and lemmas, as rows of form, tag and lemma with an empty row after each text."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any
from weakref import WeakKeyDictionary

from cpa.text import inflections, spacy_model
from cpa.text.sentences import split_passages
from cpa.utils import executors, limits
from cpa.utils.progress import track_progress

# spaCy's tokenizer takes quadratic time on a long run without spaces.
_WORD_PATTERN = re.compile(r"\S{1,256}")
_MAX_PASSAGE_CHARS = 10_000
_LEMMA_PIPES = ["attribute_ruler", "lemmatizer"]
_BATCH_CHARACTERS = 60_000
# Starting a worker costs as much as tagging this many batches.
_BATCHES_PER_WORKER = 4
_MEMORY_BYTES_PER_WORKER = 700_000_000
_total_batch_count = 0
_lemmas_by_pipeline: WeakKeyDictionary[object, dict[tuple[str, str], str]] = WeakKeyDictionary()


def tag_to_rows(model: str, texts: Sequence[str]) -> str:
    """Tag `texts` with the spaCy `model`, and return their tab-separated token rows."""
    nlp = spacy_model.load_pipeline(model)
    passages = (
        (passage.rstrip(), index)
        for index, text in enumerate(texts)
        for passage in split_passages(" ".join(_WORD_PATTERN.findall(text)), _MAX_PASSAGE_CHARS)
    )
    # (form hash, tag hash) pairs, which are faster to extract than `Token` objects.
    tokens: list[list[tuple[int, int]]] = [[] for _ in texts]
    for doc, index in nlp.pipe(passages, as_tuples=True, batch_size=32, disable=_LEMMA_PIPES):
        tokens[index] += zip(*doc.to_array(["ORTH", "TAG"]).T.tolist(), strict=True)
    hashes = list(dict.fromkeys(chain.from_iterable(tokens)))
    strings = nlp.vocab.strings
    unique_pairs = [(strings[form], strings[tag]) for form, tag in hashes]
    row_by_hashes = {
        key: f"{form}\t{tag}\t{lemma}\n"
        for key, (form, tag), lemma in zip(
            hashes, unique_pairs, _lemmatize_pairs(model, unique_pairs), strict=True
        )
    }
    return "".join("".join(map(row_by_hashes.__getitem__, text)) + "\n" for text in tokens)


def _lemmatize_pairs(model: str, form_tag_pairs: Sequence[tuple[str, str]]) -> list[str]:
    """Return the lemma of each (form, tag) pair. Lemmas need no context, so they are cached."""
    from spacy.tokens import Doc

    nlp = spacy_model.load_pipeline(model)
    lemma_cache = _lemmas_by_pipeline.setdefault(nlp, {})
    uncached_pairs = [pair for pair in form_tag_pairs if pair not in lemma_cache]
    doc = Doc(
        nlp.vocab,
        words=[form for form, _ in uncached_pairs],
        tags=[tag for _, tag in uncached_pairs],
    )
    if nlp.has_pipe("attribute_ruler"):
        ruler: Any = nlp.get_pipe("attribute_ruler")
        # Adjacent tokens in `doc` are unrelated, so multi-token rules don't apply.
        single_token_matches = [
            (*rule, start, end) for *rule, start, end in ruler.match(doc) if end == start + 1
        ]
        ruler.set_annotations(doc, single_token_matches)
    for (form, tag), token in zip(uncached_pairs, nlp.get_pipe("lemmatizer")(doc), strict=True):
        lemma_cache[form, tag] = (
            _lemmatize_verb(form, tag, token.lemma_) if tag.startswith("VB") else token.lemma_
        )
    return [lemma_cache[pair] for pair in form_tag_pairs]


def _lemmatize_verb(form: str, tag: str, spacy_lemma: str) -> str:
    """Prefer the inflection table: spaCy gives *singe* for *singing*, *instal* for *installed*."""
    form = form.lower()
    if not inflections.is_verb_form(form):
        return spacy_lemma
    candidates = inflections.get_verb_lemmas(form)
    return form if tag in ("VB", "VBP") and form in candidates else candidates[0]


def iter_batch_slices(texts: Sequence[str]) -> Iterator[slice]:
    """Yield consecutive slices of `texts`, each of about `_CHARS_PER_BATCH` characters."""
    start, char_count = 0, 0
    for end, text in enumerate(texts, 1):
        char_count += len(text)
        if char_count >= _BATCH_CHARACTERS or end == len(texts):
            yield slice(start, end)
            start, char_count = end, 0


def map_in_parallel[Item, Result](
    title: str, job: Callable[[str, Item], Result], model: str, items: list[Item]
) -> list[Result]:
    """Return `job(model, item)` for each of `items`, using worker processes if there are many."""
    spacy_model.locate_spacy_model(model)
    results = []
    with track_progress(title, len(items)) as advance:
        for result in _select_map_function(len(items))(partial(job, model), items):
            results.append(result)
            advance()
    return results


def _select_map_function(batch_count: int) -> Callable[..., Iterator[Any]]:
    """Return the built-in `map`, or a process pool's if the work justifies its startup cost.

    Raw text arrives a megabyte per call, so the cost is amortized over all calls so far.
    """
    global _total_batch_count
    _total_batch_count += batch_count
    worker_count = min(limits.get_core_count(), _total_batch_count // _BATCHES_PER_WORKER)
    if worker_count < 2 or batch_count < _BATCHES_PER_WORKER or not executors.can_start_processes():
        return map
    return executors.get_reusable_process_pool(
        min(worker_count, batch_count, get_max_worker_count())
    ).map


def get_max_worker_count() -> int:
    return max(1, limits.get_free_memory() // _MEMORY_BYTES_PER_WORKER)


def export_rules(model: str) -> str:
    """Return the contractions and inflections of `model`, as rows for the distilled tagger."""
    from spacy.attrs import IDS

    nlp = spacy_model.load_pipeline(model)
    exceptions = nlp.tokenizer.rules.items()  # type: ignore[union-attr]
    rows = [
        ["split", *(token[IDS["ORTH"]] for token in tokens)]
        for text, tokens in exceptions
        if text.split() == [text]
    ]
    tables = nlp.get_pipe("lemmatizer").lookups  # type: ignore[attr-defined]
    for spacy_class, word_class in [("noun", "n"), ("verb", "v"), ("adj", "j"), ("adv", "r")]:
        irregular, endings, bases = (
            tables.get_table(f"lemma_{table}", {}).get(spacy_class)
            for table in ("exc", "rules", "index")
        )
        rows += [
            ["irregular", word_class, form, form_lemmas[-1]]
            for form, form_lemmas in (irregular or {}).items()
        ]
        rows += [["ending", word_class, *ending] for ending in endings or []]
        rows.append(["bases", word_class, *filter(str.isalpha, bases or [])])
    rows += [["irregular", "v", *pair] for pair in inflections.get_most_likely_lemmas().items()]
    return "".join("\t".join(row) + "\n" for row in rows)
