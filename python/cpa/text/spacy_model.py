"""Locates, downloads and loads spaCy's model."""

import importlib.util
import shutil
import tempfile
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cpa._core import CpaError, get_title_abbreviations
from cpa.utils.download import CondaPackage, download_package
from cpa.utils.files import compute_fingerprint, get_cache_directory, hash_file_content
from cpa.utils.work_directory import acquire_lock

if TYPE_CHECKING:
    from spacy.language import Language

DEFAULT_SPACY_MODEL = "en_core_web_sm"
_VERSIONED_NAME = f"{DEFAULT_SPACY_MODEL}-3.8.0"
_PACKAGE = CondaPackage(
    f"spacy-model-{DEFAULT_SPACY_MODEL}",
    f"spacy-model-{_VERSIONED_NAME}-pyhd8ed1ab_0.conda",
    12_733_133,
    "27649bd0e680285e186c71d8e3e7ac393a6ead2b857b5fb45e391579280e4121",
)
_CONTENT_HASH = "1d37024e0cf3d6f4"
_INSTALL_HINT = (
    f"Run `python -m spacy download {DEFAULT_SPACY_MODEL}`, "
    "or give --spacy-model a model's name or folder."
)
# spaCy's string store never shrinks, so a pipeline is reloaded when it exceeds this size.
_MAX_STRING_COUNT = 400_000
_thread_state = threading.local()


def locate_spacy_model(name: str) -> str:
    """Return the `spacy.load` argument for `name`, downloading the default model if necessary."""
    if name != DEFAULT_SPACY_MODEL or importlib.util.find_spec(DEFAULT_SPACY_MODEL):
        return name
    directory = get_cache_directory() / _VERSIONED_NAME
    if not _is_intact(directory):
        directory.parent.mkdir(parents=True, exist_ok=True)
        with acquire_lock(directory.with_name(f"{directory.name}.lock"), wait=True):
            if not _is_intact(directory):
                _download_model(directory)
    return str(directory)


def _is_intact(directory: Path) -> bool:
    """Return whether the cached copy of the default model is complete and undamaged."""
    digests = sorted(
        hash_file_content(path) for path in directory.glob("**/[!.]*") if path.is_file()
    )
    return compute_fingerprint(digests) == _CONTENT_HASH


def _download_model(directory: Path) -> None:
    from rattler.package_streaming import extract

    try:
        archive = download_package(_PACKAGE, directory.parent)
    except CpaError as error:
        raise CpaError(f"{error}\n{_INSTALL_HINT}") from error
    with tempfile.TemporaryDirectory(dir=directory.parent) as temp_directory:
        extract(archive, Path(temp_directory, "package"))
        shutil.rmtree(directory, ignore_errors=True)
        Path(
            temp_directory, "package", "site-packages", DEFAULT_SPACY_MODEL, _VERSIONED_NAME
        ).rename(directory)
    archive.unlink()


def load_pipeline(name: str, parse: bool = False) -> Language:
    """Return this thread's cached pipeline for the model `name`.

    It assigns tags and lemmas, and with `parse`, also dependencies and entities.
    """
    import spacy
    from spacy.attrs import IDS
    from thinc.api import use_ops

    pipelines: dict[tuple[str, bool], Language] = _thread_state.__dict__.setdefault("pipelines", {})
    if (name, parse) not in pipelines or len(
        pipelines[name, parse].vocab.strings
    ) > _MAX_STRING_COUNT:
        source = locate_spacy_model(name)
        try:
            # NumPy's BLAS uses AVX-512 where spaCy's own does not.
            with use_ops("numpy", use_blis=False):
                nlp = spacy.load(
                    source, exclude=["senter"] if parse else ["senter", "parser", "ner"]
                )
        except (OSError, ValueError, AttributeError, ImportError) as error:
            raise CpaError(f"spaCy could not load the model {source}. {_INSTALL_HINT}") from error
        if nlp.lang != "en" or not {"tagger", "lemmatizer"} <= set(nlp.pipe_names):
            raise CpaError(
                f"{name} is not an English model with a tagger and a lemmatizer. {_INSTALL_HINT}"
            )
        _index_lemmas(nlp)
        tokenizer: Any = nlp.tokenizer
        title_rules = {
            f"{title}.": [{IDS["ORTH"]: f"{title}."}] for title in get_title_abbreviations()
        }
        tokenizer.rules = title_rules | tokenizer.rules
        pipelines[name, parse] = nlp
    return pipelines[name, parse]


def _index_lemmas(nlp: Language) -> None:
    """Replace the lemmatizer's lists of base forms by dicts, to avoid a linear search per word."""
    index = nlp.get_pipe("lemmatizer").lookups.get_table("lemma_index", {})  # type: ignore[attr-defined]
    for word_class in list(index):
        index[word_class] = dict.fromkeys(index[word_class])
