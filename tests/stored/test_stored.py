"""Files stored by each release load completely, with no loss of accuracy."""

import json
import tarfile
from pathlib import Path

import cpa
import pytest
from cpa.classifiers import TRAINABLE_CLASSIFIERS
from cpa.corpus import corpus
from cpa.model import file_format
from cpa.vectors import vectors
from safetensors import safe_open
from support import HELD_OUT_PATH, compute_metrics, raises_cpa_error

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(scope="module")
def extracted_directories(tmp_path_factory):
    directories = {archive_path: tmp_path_factory.mktemp("stored") for archive_path in ARCHIVES}
    for archive_path, stored_directory in directories.items():
        with tarfile.open(archive_path) as tar_file:
            tar_file.extractall(stored_directory, filter="data")
    return directories


@pytest.fixture(params=ARCHIVES, ids=lambda archive_path: archive_path.name)
def stored_directory(request, extracted_directories):
    return extracted_directories[request.param]


def load_expected(stored_directory):
    return json.loads((stored_directory / "expected.json").read_text())


def test_archives_cover_every_format_version(extracted_directories):
    def read_version(path):
        with safe_open(path, "numpy") as file:
            return json.loads(file.metadata()["cpa"])["version"]

    formats_by_file = {
        "corpus/corpus.cpa": corpus.CORPUS_FORMAT,
        "vectors.cpa": vectors.VECTORS_FORMAT,
        "blend.cpa": file_format.MODEL_FORMAT,
    }
    for name, stored_format in formats_by_file.items():
        stored_versions = {
            read_version(stored_directory / name)
            for stored_directory in extracted_directories.values()
        }
        assert stored_versions == set(range(1, stored_format.version + 1))


def test_load_reads_stored_corpus_and_vectors(stored_directory):
    similar_words = (
        cpa.Vectors.load(stored_directory / "vectors.cpa").similar("gun", 3)["word"].to_list()
    )
    assert similar_words == load_expected(stored_directory)["similar"]
    assert (
        "shot-n" in cpa.Sketches.of(stored_directory / "corpus").collocates("fire-v")["collocate"]
    )
    assert "gun-n" in cpa.Vectors.train(stored_directory / "corpus", dim=8)
    right_contexts = cpa.find_lines("fire", stored_directory / "corpus")["right"]
    assert len(right_contexts) > 20 and not right_contexts.str.contains(" [.,]").any()


def test_load_preserves_stored_model_entries_and_accuracy(stored_directory):
    expected = load_expected(stored_directory)["models"]
    assert TRAINABLE_CLASSIFIERS.keys() <= expected.keys()
    for name, expected_model in expected.items():
        cpa.Model.load(stored_directory / f"{name}.cpa").save("again.cpa")
        model = cpa.Model.load("again.cpa")
        assert model.patterns.to_dicts() == expected_model["patterns"]
        for actual_row, expected_row in zip(
            model.entry("fire").to_dicts(), expected_model["entry"], strict=True
        ):
            examples = [
                {name: example[name] for name in expected_row["examples"][0]}
                for example in actual_row["examples"]
            ]
            assert expected_row.items() <= (actual_row | {"examples": examples}).items()
        metrics = compute_metrics(model.predict(HELD_OUT_PATH, explain=True))
        assert metrics["accuracy"] >= expected_model["accuracy"] - 0.015, name
        assert metrics["assurance"] >= expected_model["assurance"] - 0.005, name


@pytest.mark.parametrize("change", [{"blocks": ["cues", "telepathy"]}, {"method": "oracle"}])
def test_load_rejects_unknown_feature_group_or_method(model, change):
    file_format.MODEL_FORMAT.save(
        Path("later.cpa"), file_format.MODEL_FORMAT.load(model.path) | change
    )
    with raises_cpa_error("Upgrade cpa"):
        cpa.Model.load("later.cpa")


def test_predict_uses_only_stored_feature_groups(model):
    """A model fitted before a feature group was added must be unaffected by that group."""
    state = file_format.MODEL_FORMAT.load(model.path)
    vector_dim = model.classifier.vectors.matrix.shape[1]
    dense_weights = state["state"]["dense"].copy()
    dense_weights[:, :vector_dim] = 0
    for name, feature_groups, weights in [
        ("zeroed", state["blocks"], dense_weights),
        ("without", state["blocks"][1:], dense_weights[:, vector_dim:]),
    ]:
        changes = {
            "blocks": feature_groups,
            "state": state["state"] | {"dense": weights, "novelty": None},
        }
        file_format.MODEL_FORMAT.save(Path(name), state | changes)
    zeroed, without_group = (
        cpa.Model.load(name).predict(HELD_OUT_PATH) for name in ("zeroed", "without")
    )
    assert zeroed["confidence"].to_list() == pytest.approx(without_group["confidence"], abs=2e-4)
    assert not zeroed.equals(model.predict(HELD_OUT_PATH))


def test_stored_draft_keeps_patterns_marks_and_predictions(extracted_directories):
    drafts = [
        path for directory in extracted_directories.values() for path in directory.glob("draft.cpa")
    ]
    assert drafts
    for path in drafts:
        expected, draft = load_expected(path.parent)["draft"], cpa.Model.load(path)
        assert draft.patterns.to_dicts() == expected["patterns"]
        predicted = draft.predict(cpa.demo.LINES, verb="fire")["predicted"]
        assert predicted.to_list() == expected["predicted"]
        cpa.write_entries(draft, "entry.md")
        assert "marked as a draft" in Path("entry.md").read_text(encoding="utf-8")
