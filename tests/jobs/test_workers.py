"""The queue with a real supervisor and real worker processes."""

import os
import signal
import subprocess
import sys

import pytest

from dabias_core.inspection.registry import EmbeddingConfig, FiltersConfig
from dabias_core.jobs import foreground, lifecycle, queue
from dabias_core.jobs.locks import list_active_jobs
from dabias_core.store.home import Store
from dabias_core.store.job_database import JobState
from tests.helpers import ENDLESS_SETTINGS, has_exited, list_store_processes, train_run, wait_until
from tests.jobs.test_resumption import assert_identical_runs

SUPERVISOR_INDEX, TRAINING_WORKER_INDEX = 0, 1  # in `list_store_processes`


def get_state(store, run):
    return store.jobs.get(run.id).state


def start_training(store, run):
    lifecycle.start_supervisor(store)
    wait_until(lambda: (progress := store.read_progress(run.id)).losses or progress.checkpoints)


@pytest.mark.slow
def test_background_run_outlives_its_client_and_equals_a_foreground_run(
    store, submit_run, small_digits, tmp_path
):
    run = submit_run()
    script = "from dabias_core.jobs import lifecycle; lifecycle.start_supervisor(lifecycle.Store())"
    subprocess.run([sys.executable, "-c", script], check=True)
    wait_until(run.get_view_file(EmbeddingConfig()).exists)  # it is prefetched
    reference_run = train_run(Store(tmp_path / "other"), small_digits, run.request)
    assert run.weights_file.read_bytes() == reference_run.weights_file.read_bytes()
    assert store.read_machine_info().devices[-1].name == "cpu"


@pytest.mark.slow
def test_cancellation_keeps_the_worker_and_views_do_not_wait_for_training(store, submit_run):
    finished = submit_run(seed=1)
    foreground.run_job(store, finished.id)
    running, queued, last = submit_run(**ENDLESS_SETTINGS), submit_run(seed=2), submit_run(seed=3)
    start_training(store, running)
    worker = list_store_processes(store)[TRAINING_WORKER_INDEX]

    queue.enqueue_view(store, finished, FiltersConfig())
    wait_until(finished.get_view_file(FiltersConfig()).exists)
    assert get_state(store, running) == JobState.RUNNING

    assert queue.cancel_job(store, queued.id)
    assert queue.cancel_job(store, running.id)
    wait_until(lambda: last.is_finished)
    assert get_state(store, running) == get_state(store, queued) == JobState.CANCELLED
    assert not running.is_finished
    assert not queued.is_finished
    assert not has_exited(worker)
    assert not queue.cancel_job(store, finished.id)


@pytest.mark.slow
def test_worker_that_ignores_cancellation_is_replaced(store, submit_run):
    unresponsive, last = submit_run(**ENDLESS_SETTINGS), submit_run()
    start_training(store, unresponsive)
    worker = list_store_processes(store)[TRAINING_WORKER_INDEX]
    worker.suspend()
    queue.cancel_job(store, unresponsive.id)
    wait_until(lambda: last.is_finished)
    assert get_state(store, unresponsive) == JobState.CANCELLED
    assert has_exited(worker)


def test_stop_terminates_every_process(store, submit_run):
    start_training(store, run := submit_run(**ENDLESS_SETTINGS))
    processes = list_store_processes(store)
    assert lifecycle.stop_all_jobs(store) == 1
    assert get_state(store, run) == JobState.CANCELLED
    wait_until(lambda: all(map(has_exited, processes)))


@pytest.mark.slow
def test_training_resumes_after_the_worker_and_the_supervisor_are_killed(
    store, submit_run, small_digits, tmp_path
):
    run = submit_run(epochs=1500)

    def read_checkpoint_mtime():
        return run.checkpoint_file.stat().st_mtime if run.checkpoint_file.exists() else 0

    def kill_after_next_checkpoint(process_index, expected_crash_count):
        previous_mtime = read_checkpoint_mtime()
        lifecycle.start_supervisor(store)
        wait_until(lambda: read_checkpoint_mtime() > previous_mtime)
        processes = list_store_processes(store)
        os.kill(processes[process_index].pid, signal.SIGKILL)
        wait_until(lambda: list_active_jobs(store)[0].crash_count == expected_crash_count)
        return processes

    kill_after_next_checkpoint(TRAINING_WORKER_INDEX, 1)
    processes = kill_after_next_checkpoint(SUPERVISOR_INDEX, 2)
    wait_until(lambda: all(map(has_exited, processes)))

    fractions = []
    foreground.run_job(store, run.id, lambda progress: fractions.append(progress.fraction))
    assert max(fractions[:2]) > 0.01
    assert_identical_runs(run, train_run(Store(tmp_path / "other"), small_digits, run.request))
