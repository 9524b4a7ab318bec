"""Verb pattern disambiguation for Corpus Pattern Analysis.

Public names are imported lazily, so `import cpa` loads no dependencies.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cpa import starter
    from cpa._core import CpaError
    from cpa.annotation.audit import audit
    from cpa.annotation.autolabel import finish
    from cpa.corpus.corpus import Corpus
    from cpa.corpus.prepare import prepare
    from cpa.corpus.search import find_lines
    from cpa.corpus.sketch_table import sketch
    from cpa.corpus.word_sketches import Sketches
    from cpa.drafting.draft import draft
    from cpa.evaluation.evaluate import evaluate
    from cpa.io.concordance import read_concordance
    from cpa.io.writer import write_table
    from cpa.model.model import Model
    from cpa.report.html import write_html
    from cpa.report.publish import write_entries
    from cpa.vectors.vectors import Vectors
    from cpa.workbench.launch import label

__all__ = [
    "Corpus",
    "CpaError",
    "Model",
    "Sketches",
    "Vectors",
    "audit",
    "draft",
    "evaluate",
    "find_lines",
    "finish",
    "label",
    "prepare",
    "read_concordance",
    "sketch",
    "starter",
    "write_entries",
    "write_html",
    "write_table",
]

_MODULE_BY_NAME = {
    "Corpus": "corpus.corpus",
    "CpaError": "_core",
    "Model": "model.model",
    "Sketches": "corpus.word_sketches",
    "Vectors": "vectors.vectors",
    "audit": "annotation.audit",
    "draft": "drafting.draft",
    "evaluate": "evaluation.evaluate",
    "find_lines": "corpus.search",
    "finish": "annotation.autolabel",
    "label": "workbench.launch",
    "prepare": "corpus.prepare",
    "read_concordance": "io.concordance",
    "sketch": "corpus.sketch_table",
    "write_entries": "report.publish",
    "write_html": "report.html",
    "write_table": "io.writer",
}


def __getattr__(name: str) -> Any:
    if name == "starter":
        return import_module("cpa.starter")
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'cpa' has no attribute {name!r}")
    return getattr(import_module(f"cpa.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
