"""Downloads from a loopback server that injects HTTP errors, truncation and stalls."""

import hashlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from cpa.utils import download
from support import raises_cpa_error, write_file

CONTENT = bytes(range(256)) * 2000
PARTIAL_BYTES = 1 << 17
PACKAGE = download.CondaPackage(
    "data", "data.conda", len(CONTENT), hashlib.sha256(CONTENT).hexdigest()
)


class FaultInjectingHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        fault = self.server.errors.pop(0) if self.server.errors else None
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.range_offsets.append(start)
        if isinstance(fault, int):
            return self.send_error(fault)
        if fault == "sign-in":
            return self.send_page(200, {"Content-Type": "text/html"})
        if isinstance(fault, dict):
            return self.send_page(429, fault)
        start = 0 if fault == "no ranges" else start
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(CONTENT) - start)
        self.end_headers()
        self.wfile.write(
            CONTENT[start : start + PARTIAL_BYTES if fault in ("cut", "stall") else None]
        )
        time.sleep(0.6 * (fault == "stall"))

    def send_page(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"<html>Sign in</html>")

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), FaultInjectingHandler) as http_server:
        http_server.errors, http_server.range_offsets = [], []
        threading.Thread(target=http_server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(
            download, "_get_channel_url", lambda: f"http://127.0.0.1:{http_server.server_port}/"
        )
        monkeypatch.setattr(download, "_RETRY_DELAYS", (0, 0))
        monkeypatch.setattr(download, "_TIMEOUT_SECONDS", 0.3)
        yield http_server
        http_server.shutdown()


@pytest.mark.parametrize(
    ("faults", "expected_offsets"),
    [
        ([503, 429], [0, 0, 0]),
        (
            ["cut", "stall", 503, "cut"],
            [0, PARTIAL_BYTES, 2 * PARTIAL_BYTES, 2 * PARTIAL_BYTES, 3 * PARTIAL_BYTES],
        ),
        (["cut", "no ranges"], [0, PARTIAL_BYTES]),
    ],
)
def test_download_resumes_from_last_offset(server, faults, expected_offsets):
    server.errors = faults
    assert download.download_package(PACKAGE, Path()).read_bytes() == CONTENT
    assert server.range_offsets == expected_offsets


@pytest.mark.parametrize("error_statuses", [[404], [503] * 3])
def test_download_raises_on_persistent_error_and_resumes_on_next_run(server, error_statuses):
    server.errors = ["cut", *error_statuses]
    with raises_cpa_error(f"Could not download data.*{error_statuses[0]}"):
        download.download_package(PACKAGE, Path())
    assert download.download_package(PACKAGE, Path()).read_bytes() == CONTENT
    assert server.range_offsets == [0, *[PARTIAL_BYTES] * (len(error_statuses) + 1)]


def test_download_refetches_corrupt_partial_file(server):
    write_file("data.conda.part", b"junk")
    assert download.download_package(PACKAGE, Path()).read_bytes() == CONTENT
    assert server.range_offsets == [4, 0]


def test_download_keeps_partial_file_after_sign_in_page(server):
    write_file("data.conda.part", CONTENT[:-1000])
    server.errors = ["sign-in"]
    with raises_cpa_error("may require a sign-in"):
        download.download_package(PACKAGE, Path())
    assert Path("data.conda.part").read_bytes() == CONTENT[:-1000]


def test_download_honours_retry_after(server, monkeypatch):
    delays = []
    monkeypatch.setattr(download, "time", SimpleNamespace(sleep=delays.append))
    server.errors = [{"Retry-After": "7"}, {"Retry-After": "3600"}]
    with raises_cpa_error("asks for a wait of 60 minutes"):
        download.download_package(PACKAGE, Path())
    assert delays == [7]
