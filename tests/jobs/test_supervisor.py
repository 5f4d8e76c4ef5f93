"""Locks, device assignment and transient errors in the job system."""

import sqlite3
from concurrent.futures import Future
from contextlib import closing
from unittest.mock import Mock

import pytest

from dabias_core.datasets.storage import save_dataset
from dabias_core.errors import DabiasError
from dabias_core.jobs import foreground, queue, supervisor, worker, worker_process
from dabias_core.jobs.worker_process import WorkerProcess
from dabias_core.store import database
from dabias_core.store.job_database import Job, JobKind, JobState, QueueName
from dabias_core.store.records import DeviceInfo, MachineInfo
from tests.helpers import make_short_request


@pytest.fixture
def mock_supervisor(store, monkeypatch):
    """A supervisor on two GPUs, whose worker processes are mocks that never finish a job."""
    devices = [DeviceInfo(name=name, description=name) for name in ("cuda:0", "cuda:1", "cpu")]

    def submit(function, *_):
        future = Future()
        if function is not worker.execute_job:
            future.set_result(MachineInfo(devices=devices))
        return future

    monkeypatch.setattr(worker_process, "ProcessPoolExecutor", lambda *_: Mock(submit=submit))
    monkeypatch.setattr(worker_process.os, "kill", Mock())
    yield (instance := supervisor.Supervisor(store))
    for process in instance.workers:
        process.close(JobState.CANCELLED)


def enqueue_training(store, job_id, device="auto"):
    store.jobs.enqueue(Job(job_id, JobKind.TRAINING, QueueName.TRAINING, device=device))


def test_job_with_a_device_waits_for_that_devices_worker(store, mock_supervisor):
    for job_id, device in {"first": "cuda:1", "second": "cuda:1", "any": "auto"}.items():
        enqueue_training(store, job_id, device)
    mock_supervisor.register_devices()
    mock_supervisor.dispatch_jobs(store.jobs.list_active())
    busy_workers = [process for process in mock_supervisor.workers if process.job_lock]
    assert {process.device: process.job_lock.job.id for process in busy_workers} == {
        "cuda:1": "first",
        "auto": "any",
    }


def test_locked_database_is_logged_once_and_running_jobs_continue(
    store, mock_supervisor, monkeypatch, caplog
):
    monkeypatch.setattr(database, "BUSY_TIMEOUT_SECONDS", 0)
    enqueue_training(store, "job")
    assert mock_supervisor.poll_queue()
    with closing(sqlite3.connect(store.jobs.path, isolation_level=None)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        with pytest.raises(DabiasError, match="Another process has locked"):
            store.jobs.list_active()
        assert not mock_supervisor.poll_queue()
        assert not mock_supervisor.poll_queue()
    assert [record.name for record in caplog.records] == ["dabias_core.jobs.supervisor"]
    assert mock_supervisor.poll_queue()
    assert store.jobs.get("job").state == JobState.RUNNING


def test_supervisor_crash_requeues_its_jobs(store, mock_supervisor, monkeypatch):
    enqueue_training(store, "job")
    monkeypatch.setattr(
        mock_supervisor, "collect_finished_jobs", Mock(side_effect=[None, KeyError])
    )
    with pytest.raises(KeyError):
        mock_supervisor.run_loop()
    assert worker_process.os.kill.called
    assert store.jobs.get("job").state == JobState.QUEUED


def test_killing_an_exited_worker_on_windows_does_not_raise(mock_supervisor):
    worker_process.os.kill.side_effect = PermissionError
    (process := WorkerProcess(QueueName.VIEWS)).close(JobState.CANCELLED)
    assert process._executor.shutdown.called


@pytest.mark.parametrize("is_locked_elsewhere", [False, True])
def test_run_that_shares_weights_is_written_only_under_its_lock(
    store, small_digits, is_locked_elsewhere
):
    save_dataset(store, small_digits)
    request = make_short_request(small_digits, "nn", epochs=1).model_copy(
        update={"task": small_digits.make_task("0", "30")}
    )
    sibling_run = queue.create_run_directory(
        store, request.model_copy(update={"task": small_digits.make_task("0", "15")})
    )
    external_lock, lock_was_free = is_locked_elsewhere and store.try_lock(sibling_run.id), []

    def record_lock(progress):
        if progress.stage == "Testing":
            lock_was_free.append(bool(store.try_lock(sibling_run.id)))

    foreground.run_job(store, queue.enqueue_run(store, request).id, record_lock)
    assert lock_was_free == [False]
    assert sibling_run.is_finished == (not external_lock)
    assert bool(store.try_lock(sibling_run.id)) == (not external_lock)
