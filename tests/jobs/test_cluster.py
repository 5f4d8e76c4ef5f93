"""A real Dask scheduler and two workers, on loopback."""

import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress

import psutil
import pytest
from distributed import Client

from benchmarks.harness import ROOT
from dabias_core import api
from dabias_core.errors import DabiasError
from dabias_core.experiments.requests import make_request
from dabias_core.jobs import cluster, lifecycle, queue
from dabias_core.store.job_database import JobState
from tests.helpers import ENDLESS_SETTINGS, import_blobs, wait_until

SPEC = {"dataset": "blobs", "tasks": [{"source": "near", "target": "far"}], "seeds": 2}
SPEC |= {"methods": ["dann-mmd", "meda"], "settings": {"epochs": 20}}
LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def dask_cluster(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dask")
    scheduler_file, log_file = directory / "scheduler.json", (directory / "log").open("w")
    environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(directory)}

    def start_process(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK_OPTIONS]
        return psutil.Popen(
            command, cwd=ROOT, env=environment, stdout=log_file, stderr=subprocess.STDOUT
        )

    processes = [start_process("scheduler", "--port", "0", "--scheduler-file", scheduler_file)]
    try:
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"))
        address = json.loads(scheduler_file.read_text())["address"]
        processes += [start_process("worker", address) for _ in range(2)]
        with Client(address, set_as_default=False) as dask_client:
            dask_client.wait_for_workers(2, timeout=120)
            yield address, dask_client
    finally:
        children = [child for process in processes for child in process.children(recursive=True)]
        for process in (*processes, *children):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        log_file.close()


def read_weights(store):
    return {file.parent.name: file.read_bytes() for file in store.home.glob("runs/*/*.safetensors")}


@pytest.mark.slow
def test_results_equal_local_ones_after_a_worker_is_killed(
    dask_cluster, store, tmp_path, monkeypatch
):
    (address, dask_client), killed_pids = dask_cluster, []

    def kill_busy_worker():
        wait_until(lambda: list(store.signals_directory.glob("????????????.json")))  # progress
        busy_workers = wait_until(
            lambda: [name for name, tasks in dask_client.processing().items() if tasks]
        )
        killed_pids.append(dask_client.run(os.getpid, workers=busy_workers[:1])[busy_workers[0]])
        psutil.Process(killed_pids[0]).kill()

    import_blobs()
    (thread := threading.Thread(target=kill_busy_worker)).start()
    remote = api.sweep(SPEC, scheduler=address)
    thread.join()
    assert killed_pids
    assert not remote.pending_requests and not any(row.failures for row in remote.rows)
    assert {job.device for job in store.jobs.list_training_jobs()} == {address}

    monkeypatch.setenv("DABIAS_HOME", str(tmp_path / "local"))
    import_blobs()
    local = api.sweep(SPEC)
    assert [row.accuracy for row in remote.rows] == [row.accuracy for row in local.rows]
    assert len(read_weights(store)) == 12
    assert read_weights(store) == read_weights(local.store)


@pytest.mark.slow
def test_supervisor_submits_jobs_to_the_cluster_and_cancels_them(dask_cluster, store):
    (address, dask_client), blobs = dask_cluster, import_blobs()
    task = blobs.make_task(["near"], "far")
    endless_run, short_run = (
        queue.enqueue_run(store, make_request(blobs, task, "nn", settings=settings), address)
        for settings in (ENDLESS_SETTINGS, {"epochs": 1})
    )
    lifecycle.start_supervisor(store)
    wait_until(lambda: short_run.is_finished and store.read_progress(endless_run.id).losses)
    assert any(dask_client.processing().values())
    api.cancel(endless_run)
    wait_until(lambda: store.jobs.get(endless_run.id).state == JobState.CANCELLED)
    wait_until(lambda: not any(dask_client.processing().values()))


def test_unreachable_scheduler_is_reported_and_leaves_nothing_queued(store, monkeypatch):
    import_blobs()
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        with pytest.raises(DabiasError, match="No Dask scheduler responds"):
            api.sweep(SPEC, scheduler=f"127.0.0.1:{closed_port.getsockname()[1]}")
    assert not store.jobs.list_active()
