"""Enqueueing, locking and running jobs in the foreground."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from dabias_core.catalog.imports import ImportRequest
from dabias_core.catalog.playground import PlaygroundConfig
from dabias_core.errors import DabiasError
from dabias_core.inspection.registry import EmbeddingConfig, FiltersConfig, ProbeConfig
from dabias_core.jobs import foreground, lifecycle, queue
from dabias_core.jobs.locks import MAX_CRASHES, JobLock, list_active_jobs
from dabias_core.jobs.starter_runs import enqueue_starter_runs
from dabias_core.store.job_database import JobPriority, JobState
from tests.helpers import make_short_request, train_run

TRAIN_RUN = "dabias_core.experiments.runner.train_run"


def list_active_ids(store):
    return [job.id for job in list_active_jobs(store)]


def test_each_job_has_its_kind_and_queue(store, submit_run):
    run = submit_run()
    for view in (FiltersConfig(), EmbeddingConfig(projection="umap"), ProbeConfig()):
        queue.enqueue_view(store, run, view)
    queue.enqueue_audit(store, run.request.task)
    queue.enqueue_playground(store, PlaygroundConfig())
    queue.enqueue_import(store, ImportRequest(name="mine", paths=()))
    queue.enqueue_dataset(store, "digits")
    assert [(job.kind, job.queue, job.dataset_name) for job in list_active_jobs(store)] == [
        ("training", "training", None),
        ("view", "views", None),
        ("view", "umap", None),
        ("view", "interactive", None),
        ("audit", "views", None),
        ("playground", "interactive", None),
        ("import", "data", "mine"),
        ("download", "data", "digits"),
    ]


def test_identical_request_is_served_from_the_store(store, submit_run):
    run = submit_run("raw")
    foreground.run_job(store, run.id)
    original_mtime = run.result_file.stat().st_mtime_ns
    assert submit_run("raw") == run
    assert not list_active_jobs(store)
    assert run.result_file.stat().st_mtime_ns == original_mtime


def test_concurrent_requests_create_one_job_with_one_lock_holder(store, submit_run):
    def submit_and_lock(_):
        return JobLock.acquire(store, store.jobs.get(submit_run().id))

    with ThreadPoolExecutor(8) as pool:
        (job_lock,) = filter(None, pool.map(submit_and_lock, range(40)))
    assert len(store.jobs.list_training_jobs()) == 1
    job_lock.release(JobState.CANCELLED)


def test_requested_jobs_start_before_starter_runs(store, submit_run):
    first, second = (submit_run(seed=seed, priority=JobPriority.STARTER) for seed in (1, 2))
    requested = submit_run(seed=3)
    assert list_active_ids(store) == [requested.id, first.id, second.id]
    submit_run(seed=2)
    assert list_active_ids(store) == [requested.id, second.id, first.id]


def test_job_fails_after_max_crashes_and_can_be_resubmitted(store, submit_run):
    run = submit_run("raw")
    for _ in range(MAX_CRASHES):
        (job,) = list_active_jobs(store)
        JobLock.acquire(store, job).file_lock.release()  # as if its process had died
    assert not list_active_jobs(store)
    assert "died 3 times" in store.jobs.get(run.id).error
    foreground.run_job(store, submit_run("raw").id)
    assert run.is_finished


def test_unexpected_error_is_logged_once_and_reported_in_one_line(store, submit_run, monkeypatch):
    monkeypatch.setattr(TRAIN_RUN, lambda *_: 1 / 0)
    runs = [submit_run(seed=seed) for seed in range(2)]
    for run in runs:
        with pytest.raises(DabiasError, match=r"^The job failed .*errors\.log[^\n]*$"):
            foreground.run_job(store, run.id)
    log_text = (store.home / "errors.log").read_text()
    assert log_text.count("Traceback") == 2
    assert all(log_text.count(f"Job {run.id} (training) failed") == 1 for run in runs)


def test_out_of_memory_is_reported_and_the_job_can_be_retried(store, submit_run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(TRAIN_RUN, lambda *_: torch.empty(2**50))
        with pytest.raises(DabiasError, match="ran out of memory; reduce"):
            foreground.run_job(store, submit_run("raw").id)
    foreground.run_job(store, (run := submit_run("raw")).id)
    assert run.is_finished


def test_request_for_another_method_version_is_not_trained(store, small_digits):
    request = make_short_request(small_digits, "raw").model_copy(update={"version": 0})
    with pytest.raises(DabiasError, match="dabias stop"):
        train_run(store, small_digits, request)


def test_starter_runs_are_enqueued_once_and_stay_cancelled(store):
    enqueue_starter_runs(store)
    methods = {store.get_run(job.id).request.method for job in list_active_jobs(store)}
    assert methods >= {"dhn", "dann-mmd", "d-mtae", "sca", "drcn"}
    lifecycle.stop_all_jobs(store)
    enqueue_starter_runs(store)
    assert not list_active_jobs(store)
