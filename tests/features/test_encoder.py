"""The ONNX graph against a NumPy reference transformer, and a published model end to end."""

import json
import shutil
import sqlite3
import threading
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import spacy
from cpa import Model, demo
from cpa.features.encoder import cache, graph, hub, transformer
from cpa.features.encoder.checkpoint import EncoderCheckpoint
from cpa.utils import progress
from cpa.utils.files import get_cache_directory
from safetensors.numpy import save_file
from scipy.special import erf, softmax
from support import (
    HELD_OUT_PATH,
    compute_metrics,
    make_demo_text,
    raises_cpa_error,
    run_cli_error,
    run_cli_ok,
    write_file,
)

PUBLISHED_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
HIDDEN_SIZE, HEAD_COUNT, LAYER_COUNT = 32, 4, 6
DENSE_LAYERS = ["attention.self.query", "attention.self.key", "attention.self.value"]
DENSE_LAYERS += ["attention.output.dense", "intermediate.dense", "output.dense"]


def make_random_weights(vocabulary_size=50):
    rng = np.random.default_rng(1)
    sizes = {"word": vocabulary_size, "position": 300, "token_type": 2}
    weights = {
        f"embeddings.{name}_embeddings.weight": (size, HIDDEN_SIZE) for name, size in sizes.items()
    }
    norms = ["embeddings"]
    for layer in (f"encoder.layer.{number}" for number in range(LAYER_COUNT)):
        norms += [f"{layer}.attention.output", f"{layer}.output"]
        for name in DENSE_LAYERS:
            weights |= {
                f"{layer}.{name}.weight": (HIDDEN_SIZE, HIDDEN_SIZE),
                f"{layer}.{name}.bias": HIDDEN_SIZE,
            }
    weights |= {
        f"{name}.LayerNorm.{part}": HIDDEN_SIZE for name in norms for part in ("weight", "bias")
    }
    return {
        name: (rng.normal(0, 0.15, shape) + name.endswith("Norm.weight")).astype("f4")
        for name, shape in weights.items()
    }


def run_reference_transformer(weights, input_ids, first_position):
    def apply_dense(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def apply_layer_norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    word, position, token_type = (
        weights[f"embeddings.{embedding_name}_embeddings.weight"]
        for embedding_name in ("word", "position", "token_type")
    )
    states = [
        apply_layer_norm(
            "embeddings",
            word[input_ids] + position[first_position:][: len(input_ids)] + token_type[0],
        )
    ]
    for layer in (f"encoder.layer.{number}" for number in range(LAYER_COUNT)):
        x = states[-1]
        heads = zip(
            *(
                np.split(apply_dense(f"{layer}.{name}", x), HEAD_COUNT, 1)
                for name in DENSE_LAYERS[:3]
            ),
            strict=True,
        )
        attention = np.hstack(
            [softmax(q @ k.T / (HIDDEN_SIZE / HEAD_COUNT) ** 0.5, 1) @ v for q, k, v in heads]
        )
        x = apply_layer_norm(
            f"{layer}.attention.output", x + apply_dense(f"{layer}.{DENSE_LAYERS[3]}", attention)
        )
        intermediate = apply_dense(f"{layer}.{DENSE_LAYERS[4]}", x)
        output = apply_dense(
            f"{layer}.{DENSE_LAYERS[5]}", intermediate * (1 + erf(intermediate / 2**0.5)) / 2
        )
        states.append(apply_layer_norm(f"{layer}.output", x + output))
    return np.mean(states[-LAYER_COUNT // 3 :], axis=0)


def make_config(model_type):
    sizes = {"num_hidden_layers": LAYER_COUNT, "num_attention_heads": HEAD_COUNT, "pad_token_id": 1}
    return sizes | {"model_type": model_type, "hidden_act": "gelu"}


@pytest.mark.parametrize(("model_type", "first_position"), [("bert", 0), ("roberta", 2)])
def test_graph_build_matches_reference_transformer(model_type, first_position):
    weights = make_random_weights()
    save_file(
        {
            f"{model_type}.{name.replace('Norm.bias', 'Norm.beta')}": tensor
            for name, tensor in weights.items()
        },
        "weights",
    )
    graph.build_onnx_graph(make_config(model_type), Path("weights"), Path("model.onnx"))
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    input_ids = np.random.default_rng(2).integers(50, size=(3, 9))
    (actual,) = onnxruntime.InferenceSession("model.onnx", options).run(
        None, {"input_ids": input_ids}
    )
    expected = [run_reference_transformer(weights, row, first_position) for row in input_ids]
    assert np.abs(actual - expected).mean() < 0.03


@pytest.fixture
def encoder_directory():
    """A tiny model with a real tokenizer."""
    Path("tiny").mkdir()
    shutil.copy(hub.Repository(PUBLISHED_MODEL, None).download("tokenizer.json"), "tiny")
    Path("tiny/config.json").write_text(json.dumps(make_config("bert")))
    save_file(make_random_weights(30_522), "tiny/model.safetensors")
    return Path("tiny")


@pytest.fixture
def encoded_inputs(monkeypatch):
    """Record the transformer's input sequences, except those of its self-check on loading."""
    inputs, original_forward = [], transformer.Transformer._compute_hidden_states
    monkeypatch.setattr(
        transformer.Transformer,
        "_compute_hidden_states",
        lambda self, batch: (
            inputs.extend(input_ids for input_ids in batch if len(input_ids) > 2)
            or original_forward(self, batch)
        ),
    )
    return inputs


def test_fit_loads_published_model_and_pins_revision(lines):
    Model.fit(lines, encoder=PUBLISHED_MODEL).save("model")
    model = Model.load("model")
    assert compute_metrics(model.predict(HELD_OUT_PATH))["accuracy"] > 0.92
    checkpoint = model.classifier.feature_extractor.encoder.embedder.checkpoint
    assert (checkpoint.name, len(checkpoint.revision), checkpoint.is_onnx) == (
        PUBLISHED_MODEL,
        40,
        False,
    )


def test_tag_encodes_each_sentence_once(lines, encoder_directory, encoded_inputs):
    model = Model.fit(lines, encoder="tiny")
    text = "It rained. She ran home, planted a tree and fired a gun. He fired it."
    encoded_inputs.clear()
    predictions = model.tag(text)
    assert (len(predictions), len(encoded_inputs)) == (4, 2)
    assert model.tag(text).equals(predictions) and len(encoded_inputs) == 2
    assert b"planted" not in next(get_cache_directory().glob("*.sqlite")).read_bytes()


def test_cache_enforces_size_limit_and_recovers_from_corruption(monkeypatch):
    monkeypatch.setenv("CPA_CACHE", "cache")
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 500_000)
    keys = [number.to_bytes(16) for number in range(2000)]
    for start in range(0, 2000, 20):
        cache.write_embeddings(dict.fromkeys(keys[start : start + 20], np.ones(768)))
    (path,) = Path("cache").iterdir()
    assert list(cache.read_embeddings(keys)) == keys[-278:]
    assert path.stat().st_size < 1.25 * cache.MAX_CACHE_BYTES
    with sqlite3.connect(path) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        assert cache.read_embeddings(keys) == {}
    connection.close()
    path.write_bytes(b"junk" * 1000)
    assert cache.read_embeddings(keys) == {}
    cache.write_embeddings({keys[0]: np.ones(2)})
    assert cache.read_embeddings(keys)[keys[0]].tolist() == [1, 1]


def convert_to_onnx(encoder_directory, output_name="states"):
    """Replace the safetensors checkpoint by an ONNX model with external weights."""
    graph.build_onnx_graph(
        make_config("bert"),
        encoder_directory / "model.safetensors",
        encoder_directory / "model.onnx",
    )
    model = onnx.load(encoder_directory / "model.onnx")
    model.graph.node[-1].output[0] = model.graph.output[0].name = output_name
    onnx.save(
        model, encoder_directory / "model.onnx", save_as_external_data=True, location="weights"
    )
    (encoder_directory / "model.safetensors").unlink()


def test_onnx_directory_resolves_from_any_cwd_and_is_rejected_if_modified(
    lines, encoder_directory, monkeypatch
):
    convert_to_onnx(encoder_directory)
    model = Model.fit(lines, encoder="tiny")
    monkeypatch.chdir("tiny")
    transformer.load_transformer.cache_clear()
    assert len(model.tag("She fired an unseen gun.")) == 1
    with Path("weights").open("r+b") as file:
        file.write(b"other")
    transformer.load_transformer.cache_clear()
    with raises_cpa_error("has changed since this model was fitted"):
        model.tag("She fired another unseen gun.")


def test_fit_rejects_encoder_that_outputs_logits(lines, encoder_directory):
    convert_to_onnx(encoder_directory, output_name="logits")
    with raises_cpa_error("gives logits, not a vector for each token"):
        Model.fit(lines, encoder="tiny")


def test_encoder_errors_name_missing_or_corrupt_file(lines, encoder_directory):
    with raises_cpa_error("has no tokenizer.json"):
        EncoderCheckpoint.find(".")
    weights = encoder_directory / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-99])
    with raises_cpa_error("model.safetensors is damaged"):
        Model.fit(lines, encoder="tiny")


class TruncatingHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        for name, value in {
            "X-Repo-Commit": "a" * 40,
            "ETag": '"b"',
            "Content-Length": 999,
        }.items():
            self.send_header(name, value)
        self.end_headers()

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


def test_fit_reports_truncated_encoder_download():
    with ThreadingHTTPServer(("127.0.0.1", 0), TruncatingHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub_environment = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": "hub",
        }
        message = run_cli_error(
            "fit", demo.LINES, "-o", "model", "--encoder", "some/model", env=hub_environment
        )
        server.shutdown()
    assert "Could not download the encoder some/model" in message


def test_fast_mode_matches_model_without_encoder(lines, vectors, encoder_directory, encoded_inputs):
    Model.fit(lines, vectors=vectors, encoder="tiny").save("model")
    model_without_encoder = Model.fit(lines, vectors=vectors)
    model = Model.load("model")
    encoded_inputs.clear()
    text = "They planted the hill with firs."
    assert model.predict(HELD_OUT_PATH, fast=True).equals(
        model_without_encoder.predict(HELD_OUT_PATH)
    )
    assert model.tag(text, fast=True).equals(model_without_encoder.tag(text, fast=True))
    nlp = spacy.blank("en")
    nlp.add_pipe("cpa", config={"model": "model", "fast": True})
    assert nlp(text)[1]._.cpa_confidence == model_without_encoder.tag(text)["confidence"][0]
    assert not encoded_inputs
    assert not model.tag(text).equals(model_without_encoder.tag(text))
    stdout = run_cli_ok("tag", "-m", "model", "--fast", input=text).stdout
    assert stdout.split()[-2] == str(model_without_encoder.tag(text)["confidence"][0])


def test_tag_files_suggests_fast_option_for_long_text(lines, vectors, encoder_directory):
    model = Model.fit(lines, vectors=vectors, encoder="tiny")
    details = []
    token = progress.progress_listener.set(
        lambda *_: nullcontext(lambda amount=1, detail="": details.append(detail))
    )
    for fast in (True, False):
        model.tag_files(write_file("a.txt", make_demo_text(150_000)), "a.tsv", fast=fast)
        assert any("--fast" in detail for detail in details) != fast
    progress.progress_listener.reset(token)


def test_predict_reencodes_corrupt_cache_rows(lines, encoder_directory, monkeypatch):
    monkeypatch.setattr(cache, "get_cache_directory", lambda: Path("cache"))
    model = Model.fit(lines, encoder="tiny")
    expected = model.predict(HELD_OUT_PATH)
    (path,) = Path("cache").iterdir()
    original_bytes = path.read_bytes()
    for offset in range(len(original_bytes) - 512, 0, -5000):
        path.write_bytes(original_bytes[:offset] + b"\xff" * 512 + original_bytes[offset + 512 :])
        assert model.predict(HELD_OUT_PATH).equals(expected)


def test_load_finds_moved_encoder_directory(lines, encoder_directory, monkeypatch):
    convert_to_onnx(encoder_directory)
    Model.fit(lines, encoder="tiny").save("model.cpa")
    expected = Model.load("model.cpa").predict(HELD_OUT_PATH)
    monkeypatch.setattr(cache, "read_embeddings", lambda _: {})
    Path("elsewhere").mkdir()
    encoder_directory.move_into("elsewhere")
    transformer.load_transformer.cache_clear()
    with raises_cpa_error("Put that directory beside the model, or give its path to --encoder"):
        Model.load("model.cpa").predict(HELD_OUT_PATH)
    assert Model.load("model.cpa", encoder="elsewhere/tiny").predict(HELD_OUT_PATH).equals(expected)
    assert (
        Model.load(Path("model.cpa").move_into("elsewhere")).predict(HELD_OUT_PATH).equals(expected)
    )
