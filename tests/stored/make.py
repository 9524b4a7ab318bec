"""Write a fixture archive of the installed cpa's file formats, with its models' metrics.

Run it as `python tests/stored/make.py NAME` whenever a format gets a new version, and keep the
older archives.
"""

import json
import os
import sys
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path

import cpa
import pytest
from cpa import _core, demo
from cpa.text.tagger import StudentParameters, Tagger

FIXTURE_DIRECTORY = Path(__file__).resolve().parent
sys.path.append(str(FIXTURE_DIRECTORY.parent))
from small_starter import build_small_starter  # noqa: E402
from support import ENCODER_NAME, HELD_OUT_PATH, compute_metrics  # noqa: E402

with (
    tempfile.TemporaryDirectory() as work_directory,
    tempfile.TemporaryDirectory() as cache_directory,
    pytest.MonkeyPatch.context() as patch,
):
    os.chdir(work_directory)
    build_small_starter(Path(cache_directory))
    patch.setenv("CPA_CACHE", cache_directory)
    corpus = cpa.prepare(demo.TEXT, "corpus")
    spacy_vectors = cpa.Vectors.train(corpus, dim=16, epochs=300, sample=0, threads=1)
    sample = _core.Tokens.from_tagged("".join(chunk.raw_text for chunk in corpus.iter_blocks()))
    lemma_rules = "ending\tv\ted\te\nending\tv\ted\t\nbases\tv\tfire\tplant\tlaunch\n"
    student_parameters = StudentParameters(_core.Tagger.learn(sample), sample.table(), lemma_rules)
    corpus = replace(corpus, tagger=Tagger(student_parameters=student_parameters))
    corpus.save_index()
    vectors = cpa.Vectors.train(corpus, "vectors.cpa", dim=16, epochs=300, sample=0, threads=1)
    options_by_model = {
        "frequent": {"method": "frequent"},
        "random": {"method": "random", "seed": 7, "reach": 2},
        "prototype": {"method": "prototype", "vectors": spacy_vectors, "reach": 3},
        "svm": {"method": "svm"},
        "bootstrap": {"method": "bootstrap", "corpus": corpus, "min_score": 0.1},
        "blend": {"vectors": vectors},
        "blend-by-spacy": {"vectors": spacy_vectors},
        "blend-alone": {},
        "blend-encoder": {"vectors": spacy_vectors, "encoder": ENCODER_NAME},
        "blend-starter": {"encoder": "starter"},
    }
    expected = {"similar": vectors.similar("gun", 3)["word"].to_list(), "models": {}}
    for name, options in options_by_model.items():
        model = cpa.Model.fit(demo.LINES, patterns=demo.PATTERNS, **options)
        model.save(f"{name}.cpa")
        expected["models"][name] = compute_metrics(model.predict(HELD_OUT_PATH)) | {
            "patterns": model.patterns.to_dicts(),
            "entry": model.entry("fire").to_dicts(),
        }
    draft = cpa.draft(corpus=corpus, verbs="fire")
    draft.save("draft.cpa")
    expected["draft"] = {
        "patterns": draft.patterns.to_dicts(),
        "predicted": draft.predict(demo.LINES, verb="fire")["predicted"].to_list(),
    }
    Path("expected.json").write_text(json.dumps(expected))
    with tarfile.open(FIXTURE_DIRECTORY / f"{sys.argv[1]}.tar.xz", "x:xz") as tar_file:
        tar_file.add(".")
