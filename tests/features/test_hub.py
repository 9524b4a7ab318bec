"""Each obstacle to using a model on Hugging Face gets its own cause. The hub is a mock."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from cpa import starter
from cpa.features.encoder.checkpoint import EncoderCheckpoint
from huggingface_hub import constants, hf_api
from support import raises_cpa_error

COMMIT = "a" * 40
BERT = {"model_type": "bert", "hidden_act": "gelu"}


class MockHub(BaseHTTPRequestHandler):
    def do_GET(self):
        files, name = self.server.files, self.path.partition(f"/resolve/{COMMIT}/")[2]
        if name and self.server.error_code:
            return self.send_body(403, b"", {"X-Error-Code": self.server.error_code})
        if name:
            etag = hashlib.sha256(files[name]).hexdigest()
            return self.send_body(200, files[name], {"X-Repo-Commit": COMMIT, "ETag": etag})
        siblings = [{"rfilename": name, "size": len(data)} for name, data in files.items()]
        info = {"id": "some/model", "sha": COMMIT, "siblings": siblings}
        self.send_body(200, json.dumps(info).encode(), {})

    do_HEAD = do_GET

    def send_body(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), MockHub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(hf_api.api, "endpoint", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(Path("hub").resolve()))
        server.error_code = None
        server.files = {"tokenizer.json": b"{}", "config.json": json.dumps(BERT).encode()}
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"model.safetensors.index.json": b"{}"}, "several shards"),
        ({"pytorch_model.bin": b"0"}, "only pickled weights"),
        (
            {"model.safetensors": b"0", "config.json": b'{"model_type": "modernbert"}'},
            r"architecture that cpa cannot convert \(modernbert\)",
        ),
    ],
)
def test_find_names_cause_of_unusable_model(hub, files, cause):
    hub.files |= files
    with raises_cpa_error(cause):
        EncoderCheckpoint.find("some/model")


def test_find_explains_gated_model(hub):
    hub.error_code = "GatedRepo"
    with raises_cpa_error("is gated on Hugging Face"):
        EncoderCheckpoint.find("some/model")


def test_find_asks_again_for_missing_file_and_announces_download(hub, caplog):
    with raises_cpa_error("has no model.safetensors"):
        EncoderCheckpoint.find("some/model")
    hub.files["model.safetensors"] = b"0"
    with caplog.at_level("INFO"):
        assert EncoderCheckpoint.find("some/model").revision == COMMIT
    assert "Downloading model.safetensors of some/model" in caplog.text


@pytest.mark.parametrize("path", ["./modle", "models/bert", "/no/such/directory"])
def test_find_reports_mistyped_directory(hub, path):
    Path("models").mkdir()
    with raises_cpa_error("directory .* does not exist"):
        EncoderCheckpoint.find(path)


def test_starter_pins_encoder_to_commit():
    assert len(bytes.fromhex(starter.ENCODER_REVISION)) == 20
