"""Verb lemmas and inflections, from LemmInflect's tables of the SPECIALIST Lexicon.

The tables are read as files, because importing that package would load spaCy.
"""

import gzip
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

# Maps each regular suffix to the lemma endings that it can replace.
_REGULAR_SUFFIXES = {
    "ies": ["y"],
    "ied": ["y"],
    "ing": ["", "e"],
    "ed": ["", "e"],
    "es": ["e", ""],
    "s": [""],
}
_CONTRACTIONS = {
    apostrophe + form: verb
    for form, verb in {"s": "be", "re": "be", "m": "be", "ve": "have", "d": "have"}.items()
    for apostrophe in "'’"
}
_FUNCTION_WORDS = frozenset(
    """a about above across after against along although among an and any anybody anyone anything
    around as at because before behind below beneath beside between beyond both but by cannot
    couldn despite didn doesn don down during each either every everybody everyone everything for
    from hadn hasn haven he her hers herself him himself his how i if in inside into isn it its
    itself me mine my myself neither no nobody none nor nothing of off on onto or our ours ourselves
    out outside over per she shouldn since so some somebody someone something than that the their
    theirs them themselves these they this those though through throughout till to toward towards
    under unless unlike until up upon us via wasn we weren what whatever when whenever where whereas
    wherever whether which while who whoever whom whose why with within without wouldn yes you your
    yours yourself""".split()  # noqa: SIM905
)
"""Supplements LemmInflect's table, which has only nouns, verbs, adjectives and adverbs."""
_SILENT_E_STEM = re.compile(r"([^l]l|[^z]z|[cuv]|is|at|[^e]ur|[ad]g)$")


@cache
def _read_table(table: str = "lemma_lu") -> str:
    """Return a table as CSV. The rows of `lemma_lu` are form, word class, and `/`-joined lemmas."""
    spec = find_spec("lemminflect")
    assert spec and spec.origin
    path = Path(spec.origin).with_name("resources") / f"{table}.csv.gz"
    return "\n" + gzip.decompress(path.read_bytes()).decode()


@cache
def _load_verb_lemmas() -> dict[str, str]:
    return dict(re.findall(r"\n([a-z-]+),verb,(.+)", _read_table()))


@cache
def _load_word_forms() -> set[str]:
    return set(re.findall(r"\n([a-z]+),", _read_table()))


@cache
def _load_paradigms() -> dict[str, str]:
    be_paradigm = {"be": "was,been,being,is"}
    return dict(re.findall(r"\n([a-z-]+),verb,(.+)", _read_table("infl_lu"))) | be_paradigm


def inflect_verb(verb: str) -> list[str]:
    """Return the base, past, past participle, present participle and third person of `verb`."""
    if verb in _load_paradigms():
        past, *other_forms = (cell.partition("/")[0] for cell in _load_paradigms()[verb].split(","))
        return [verb, past, *(form or past for form in other_forms)]
    stem = verb.removesuffix("e")
    third_person = verb + ("es" if verb.endswith(("s", "x", "z", "ch", "sh")) else "s")
    return [verb, f"{stem}ed", f"{stem}ed", f"{stem}ing", third_person]


def is_common_word(form: str) -> bool:
    """Return whether `form` is an English word that is written in lower case, unlike a name."""
    return form in _FUNCTION_WORDS or form in _load_word_forms()


def is_verb_form(form: str) -> bool:
    return form in _load_verb_lemmas()


@lru_cache(maxsize=1 << 16)
def get_verb_lemmas(form: str) -> tuple[str, ...]:
    """Return the verb lemmas of a lower-case `form`, most likely first: *find*, *found*.

    A form that is not in the table is treated as regular, and is also its own last candidate.
    """
    if is_verb_form(form):
        return tuple(_load_verb_lemmas()[form].split("/"))
    prefix, _, last_part = form.rpartition("-")
    if prefix and is_verb_form(last_part):
        return (*(f"{prefix}-{lemma}" for lemma in get_verb_lemmas(last_part)), form)
    return (*sorted(_guess_stems(form), key=lambda stem: stem not in _load_word_forms()), form)


def _guess_stems(form: str) -> list[str]:
    for ending, replacements in _REGULAR_SUFFIXES.items():
        stem = form.removesuffix(ending)
        if stem != form and len(stem) > 1 and not form.endswith("ss"):
            stems = [stem + replacement for replacement in replacements]
            if ending not in ("ed", "ing"):
                return stems
            if stem[-1] == stem[-2] and stem[-1] not in "lsfz":
                return [stem[:-1], stem]
            return stems[::-1] if _SILENT_E_STEM.search(stem) else stems
    return []


def normalize_spelling(verb: str) -> str:
    """Normalize `verb` so that variants are equal: *realise* and *realize*, *fulfil(l)*."""
    head, space, rest = verb.partition(" ")
    if len(head) > 5:
        head = re.sub(r"(?<=[iy])se$", "ze", head)
    if head.endswith("ll") and len(head) > 5:
        head = head.removesuffix("l")
    return head + space + rest


def get_most_likely_lemmas() -> dict[str, str]:
    """Map each verb form in the table to its most likely lemma."""
    return {
        form: joined_lemmas.partition("/")[0] for form, joined_lemmas in _load_verb_lemmas().items()
    }


def map_forms_to_verbs(verbs: Iterable[str]) -> dict[str, str]:
    """Map each inflection and spelling variant of the single-word `verbs` to its verb.

    A form that is also a lemma, such as *found*, is omitted, so that its tag disambiguates it.
    """
    verb_by_spelling = {verb: verb for verb in verbs}
    verb_by_form = {}
    for verb in list(verb_by_spelling):
        for variant in (
            re.sub("ze$", "se", verb),
            normalize_spelling(verb),
            normalize_spelling(verb) + "l",
        ):
            if variant not in verb_by_spelling and normalize_spelling(
                variant
            ) == normalize_spelling(verb):
                verb_by_spelling[variant] = verb_by_form[variant] = verb
    for base_form, verb in verb_by_spelling.items():
        if not is_verb_form(base_form):
            stems = (base_form, base_form[:-1], base_form + base_form[-1], base_form[:-1] + "i")
            candidate_forms = (
                stem + ending for stem in stems for ending in ("s", "es", "ed", "ing")
            )
            verb_by_form |= {
                form: verb
                for form in candidate_forms
                if base_form in _guess_stems(form) and not is_verb_form(form)
            }
    for form, joined_lemmas in (_load_verb_lemmas() | _CONTRACTIONS).items():
        if joined_lemmas in verb_by_spelling and joined_lemmas != form:
            verb_by_form[form] = verb_by_spelling[joined_lemmas]
        elif "/" in joined_lemmas and form not in (form_lemmas := joined_lemmas.split("/")):
            verb_by_form.update(
                (form, verb_by_spelling[lemma])
                for lemma in reversed(form_lemmas)
                if lemma in verb_by_spelling
            )
    return verb_by_form
