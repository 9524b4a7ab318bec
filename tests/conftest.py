import os
import shutil
from pathlib import Path

import cpa
import cpa.starter
import pytest
from browsing import start_chromium
from cpa import demo
from cpa.corpus import distillation
from cpa.text import spacy_model
from hypothesis import settings
from small_starter import build_small_starter
from support import make_demo_text

# Idle BLAS threads busy-wait, and the tests run many processes concurrently.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Set CPA_CACHE to a temporary directory that links only to the user's spaCy model."""
    spacy_model_path, cache_directory = (
        Path(spacy_model.locate_spacy_model(spacy_model.DEFAULT_SPACY_MODEL)),
        tmp_path_factory.mktemp("cache"),
    )
    if spacy_model_path.is_dir():
        (cache_directory / spacy_model_path.name).symlink_to(spacy_model_path)
    os.environ["CPA_CACHE"] = str(cache_directory)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory, own_cache):
    """A prepared corpus, tagged by a distilled tagger."""
    directory = tmp_path_factory.mktemp("corpus")
    (directory / "text.txt").write_text(make_demo_text(400_000))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(distillation, "MIN_SAMPLE_BYTES", 150_000)
        return cpa.prepare(directory / "text.txt", directory / "prepared")


@pytest.fixture(scope="session")
def vectors_file(corpus):
    cpa.Vectors.train(corpus, corpus.directory.parent / "vectors.cpa", dim=48, epochs=5, threads=1)
    return corpus.directory.parent / "vectors.cpa"


@pytest.fixture(scope="session")
def vectors(vectors_file):
    return cpa.Vectors.load(vectors_file)


@pytest.fixture(scope="session")
def lines():
    return cpa.read_concordance(demo.LINES).table


@pytest.fixture(scope="session")
def model(lines, vectors_file):
    path = vectors_file.parent / "model.cpa"
    cpa.Model.fit(lines, patterns=demo.PATTERNS, vectors=vectors_file).save(path)
    return cpa.Model.load(path)


@pytest.fixture(scope="session")
def starter_cache(tmp_path_factory, own_cache):
    """A cache directory that contains a small starter model."""
    cache_directory = tmp_path_factory.mktemp("starter")
    build_small_starter(cache_directory)
    return cache_directory


@pytest.fixture
def starter(starter_cache, monkeypatch):
    monkeypatch.setenv("CPA_CACHE", str(starter_cache))
    return cpa.Model.load("starter")


@pytest.fixture
def browser(in_own_folder):
    if not shutil.which("chromedriver") and not os.environ.get("CI"):
        pytest.skip("needs chromium and chromedriver")
    with start_chromium() as driver:
        yield driver
