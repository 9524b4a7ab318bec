import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cpa
import polars as pl
import pytest
from cpa.text import spacy_model
from cpa.utils import limits
from cpa.utils.executors import open_cluster_pool
from distributed import Client, LocalCluster
from support import make_demo_text, run_cli_error, run_cli_ok, wait_until, write_file

LOOPBACK_OPTIONS = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


@pytest.fixture
def cluster():
    """A scheduler on loopback, and two worker processes that are not restarted if killed."""
    with (
        LocalCluster(n_workers=0, **LOOPBACK_OPTIONS) as scheduler,
        Client(scheduler, set_as_default=False) as client,
    ):
        options = [
            "--host",
            "127.0.0.1",
            "--nthreads",
            "1",
            "--no-nanny",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            scheduler.scheduler_address,
            *options,
        ]
        workers = [subprocess.Popen(command, cwd="/", stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=60)
            yield client, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def run_and_kill_worker(job, worker, first_output_glob):
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(job)
        wait_until(lambda: future.done() or list(Path().glob(first_output_glob)))
        assert not future.done(), future.result()
        worker.kill()
        return future.result(timeout=120)


def test_prepare_recovers_from_killed_worker(cluster):
    client, workers = cluster
    write_file("a.txt", make_demo_text(700_000))
    cluster_result = run_and_kill_worker(
        lambda: cpa.prepare("a.txt", "spread", tagger="spacy", cluster=client),
        workers[0],
        "spread/*/0*.shard",
    )
    local_result = cpa.prepare("a.txt", "local", tagger="spacy")
    assert (cluster_result.shard_names, cluster_result.token_types) == (
        local_result.shard_names,
        local_result.token_types,
    )


def test_tag_recovers_from_killed_worker(cluster, model):
    client, workers = cluster
    write_file("a.txt", make_demo_text(1_000_000) * 12)
    args = [
        "tag",
        "a.txt",
        "-m",
        model.path,
        "-o",
        "spread.parquet",
        "--cluster",
        client.scheduler.address,
    ]
    run_and_kill_worker(lambda: run_cli_ok(*args), workers[0], "*.unfinished/0.part")
    model.tag_files("a.txt", "local.parquet")
    assert pl.read_parquet("spread.parquet").equals(pl.read_parquet("local.parquet"))


def test_prepare_reports_unreachable_scheduler():
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved_socket.getsockname()[1]}"
        args = ["prepare", write_file("a.txt", "words"), "-o", "c", "--tagger", "none"]
        assert "No Dask scheduler" in run_cli_error(*args, "--cluster", address)


def test_tag_files_runs_spacy_tagger_on_daemon_workers(lines):
    cpa.Model.fit(lines).save("model")
    model = cpa.Model.load("model")
    write_file("a.txt", make_demo_text(550_000))
    with LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK_OPTIONS) as scheduler:
        model.tag_files("a.txt", "spread.parquet", cluster=scheduler.scheduler_address)
    model.tag_files("a.txt", "local.parquet")
    assert pl.read_parquet("spread.parquet").equals(pl.read_parquet("local.parquet"))


def test_tag_reports_scheduler_shutdown(cluster, model):
    client, _ = cluster
    write_file("a.txt", make_demo_text(1_000_000) * 40)
    args = ["tag", "a.txt", "-m", model.path, "-o", "a.tsv", "--cluster", client.scheduler.address]
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(run_cli_error, *args)
        wait_until(lambda: future.done() or list(Path().glob("*.unfinished/0.part")))
        client.cluster.close()
        assert "The Dask scheduler has gone" in future.result()


def test_draft_on_cluster_matches_local_result(starter, cluster, corpus):
    cluster_result = cpa.draft(corpus=corpus, output="a.cpa", sample=30, cluster=cluster[0])
    local_result = cpa.draft(corpus=corpus, output="b.cpa", sample=30)
    assert "fire" in cluster_result.verbs and cluster_result.patterns.equals(local_result.patterns)


def test_tag_files_on_cluster_matches_local_result_for_prepared_corpus(cluster, corpus, model):
    model.tag_files(corpus.directory, "a.csv", cluster=cluster[0])
    model.tag_files(corpus.directory, "b.csv")
    assert pl.read_csv("a.csv").equals(pl.read_csv("b.csv"))


def test_cluster_executor_warns_without_workers_and_limits_tasks_to_one_core(caplog):
    with (
        LocalCluster(n_workers=0, processes=False, protocol="tcp", **LOOPBACK_OPTIONS) as scheduler,
        Client(scheduler, set_as_default=False) as client,
        open_cluster_pool(client) as pool,
    ):
        assert "has no workers yet" in caplog.text
        scheduler.scale(1)
        assert list(pool.map(lambda _: limits.get_core_count(), [0])) == [1]


def test_tag_on_cluster_uses_callers_spacy_model(cluster, lines):
    shutil.copytree(spacy_model.locate_spacy_model(spacy_model.DEFAULT_SPACY_MODEL), "first")
    cpa.Model.fit(lines, spacy_model=str(Path("first").resolve())).save("model.cpa")
    moved_path = Path("first").rename("moved").resolve()
    model = cpa.Model.load("model.cpa", spacy_model=str(moved_path))
    model.tag_files(write_file("a.txt", "She fired the gun."), "a.tsv", cluster=cluster[0])
    assert pl.read_csv("a.tsv", separator="\t")["node"].to_list() == ["fired"]
