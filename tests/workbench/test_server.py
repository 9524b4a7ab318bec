import random
import signal
import socket
import stat
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import urlsplit

import cpa
import psutil
import pytest
import requests
from browsing import ServerProcess
from cpa import demo
from support import raises_cpa_error, run_cli_error, write_file


@pytest.fixture
def http_session():
    with requests.Session() as session:
        session.trust_env = False
        yield session


@pytest.fixture
def server(vectors):
    with cpa.label(demo.LINES, project="work.project", vectors=vectors, browser=False) as server:
        yield server


def make_command_body(**fields):
    return {"verb": "fire", "tab": "test", "seen": 0, **fields}


def test_server_requires_token_and_local_host_and_origin(server, http_session):
    address = urlsplit(server.url)
    root_url = f"http://{address.netloc}"
    delete_body = make_command_body(kind="delete", pattern="1")
    for base_url in (
        f"{root_url}/",
        f"{root_url}/é/",
        server.url[:-2] + "/",
        server.url[:-1] + "a/",
    ):
        for name in ("", "main.js", "entry"):
            assert http_session.get(base_url + name).status_code == 403
        assert http_session.post(base_url + "api/act", json=delete_body).status_code == 403
    for headers in [
        {"Host": "example.invalid"},
        {"Host": "localhost:1.example.invalid"},
        {"Origin": "http://example.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ]:
        assert (
            http_session.post(server.url + "api/act", json=delete_body, headers=headers).status_code
            == 403
        )
    assert len(cpa.read_concordance("work.project").reading.patterns) == 10

    tunnel_headers = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert http_session.post(server.url + "api/act", json=delete_body, headers=tunnel_headers).ok
    policy = http_session.get(server.url).headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert http_session.get(server.url + "..%2Fserver.py").status_code == 404


def test_server_binds_loopback_and_stores_url_with_owner_only_permissions(server):
    port = urlsplit(server.url).port
    listening_addresses = [
        connection.laddr
        for connection in psutil.Process().net_connections()
        if connection.status == "LISTEN"
    ]
    assert [ip for ip, bound_port in listening_addresses if bound_port == port] == ["127.0.0.1"]
    files_with_url = [
        path
        for path in Path().rglob("*")
        if path.is_file() and server.url.encode() in path.read_bytes()
    ]
    assert files_with_url
    if sys.platform != "win32":
        assert {stat.S_IMODE(path.stat().st_mode) for path in files_with_url} == {0o600}
    server.close()
    assert [path.name for path in Path().iterdir()] == ["work.project"]


@pytest.mark.parametrize(
    "body",
    [b"", b"[1]", b'{"verb": "\\ud800", "tab": "", "seen": 0}', b"[" * 100_000, b'{"verb": 1}'],
    ids=["empty", "list", "surrogate", "nested", "number"],
)
def test_server_returns_400_with_message_for_malformed_body(server, http_session, body):
    response = http_session.post(server.url + "api/act", data=body)
    assert response.status_code == 400 and "Reload" in response.json()["error"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_label_reports_url_of_running_server_and_reopens_project(http_session):
    input_path = write_file("mine.tsv", demo.LINES.read_text())
    with ServerProcess(input_path, stderr=subprocess.PIPE) as server_process:
        assert http_session.post(
            server_process.url + "api/act", json=make_command_body(kind="delete", pattern="1")
        ).ok
        for args in ([input_path], ["mine.tsv.project"]):
            assert server_process.url in run_cli_error("label", *args, "--no-browser")
        server_process.process.send_signal(signal.SIGTERM)
        assert server_process.process.wait() == 0
        assert "cpa starter" in server_process.process.stderr.read()
    with ServerProcess(input_path) as restarted_process:
        assert restarted_process.url != server_process.url
        updates = http_session.post(
            restarted_process.url + "api/news", json={"verb": "fire", "known": {}}
        ).json()
        assert updates["labels"]["undo"] == "Delete pattern 1"


def test_label_leaves_no_files_after_failed_start(corpus):
    write_file("prose.txt", "Just some prose.\n")
    with socket.create_server(("127.0.0.1", 0)) as bound_socket:
        for message, source, options in [
            ("Give a file", (), {}),
            ("does not exist", "absent.csv", {}),
            ("does not exist", (), {"project": "absent.project"}),
            ("no row of headings", "prose.txt", {}),
            ("not a project", demo.LINES, {"project": "prose.txt"}),
            ("--corpus", corpus.directory, {}),
            ("cpa starter", demo.LINES, {"project": "new", "encoder": "starter"}),
            ("--port", demo.LINES, {"project": "new", "port": bound_socket.getsockname()[1]}),
        ]:
            with raises_cpa_error(message):
                cpa.label(source, browser=False, **options)
    assert [path.name for path in Path().iterdir()] == ["prose.txt"]


def test_server_keeps_acknowledged_labels_after_kill(http_session, vectors_file):
    """Each label has a random exploitation code, so that a stale label cannot match it."""
    rng, acknowledged, in_flight = random.Random(1), {}, {}
    write_file("mine.tsv", demo.LINES.read_text())
    response_count = 0
    for _ in range(50):
        with ServerProcess(
            "mine.tsv", "--vectors", vectors_file, stderr=subprocess.DEVNULL
        ) as server_process:
            updates = http_session.post(
                server_process.url + "api/news", json={"verb": "fire", "known": {}}
            ).json()
            stored_lines = updates["labels"]["lines"]
            stored_labels = dict(
                zip(
                    stored_lines["id"],
                    zip(stored_lines["pattern"], stored_lines["mark"], strict=True),
                    strict=True,
                )
            )
            assert acknowledged in (stored_labels, {}) or acknowledged | in_flight == stored_labels
            acknowledged = stored_labels
            threading.Timer(rng.uniform(0, 0.15), server_process.process.kill).start()
            with pytest.raises(requests.RequestException):
                while True:
                    line_ids = rng.sample(range(1, 33), rng.choice([1, 1, 5]))
                    pattern, exploitation_code = (
                        rng.choice("123"),
                        "".join(rng.choices("acefs", k=8)),
                    )
                    in_flight = dict.fromkeys(line_ids, (pattern, exploitation_code))
                    body = make_command_body(
                        kind="label", lines=line_ids, pattern=pattern, mark=exploitation_code
                    )
                    assert http_session.post(server_process.url + "api/act", json=body).ok
                    acknowledged |= in_flight
                    response_count += 1
    assert response_count > 50
    assert cpa.read_concordance("mine.tsv.project").reading.exploitations > 0
