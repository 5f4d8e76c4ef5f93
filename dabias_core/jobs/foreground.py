"""Running queued jobs in the calling process, for the command line and the Python API."""

import time
from collections.abc import Callable

from dabias_core.errors import DabiasError, JobCancelledError
from dabias_core.jobs import worker
from dabias_core.jobs.client import ResultPending
from dabias_core.jobs.lifecycle import JOB_POLL_INTERVAL_SECONDS
from dabias_core.jobs.locks import JobLock, list_active_jobs
from dabias_core.jobs.scheduler_address import is_scheduler_address
from dabias_core.store.home import Store
from dabias_core.store.job_database import JobState
from dabias_core.store.progress import ProgressListener


def compute_result[Result](
    store: Store, fetch: Callable[[], Result], listener: ProgressListener | None = None
) -> Result:
    """Call `fetch` until it returns, running the jobs of each `ResultPending` that it raises.

    Raises `DabiasError` if a job fails, or if it ends without providing its result.
    """
    previous_job_ids: set[str] = set()
    while True:
        try:
            return fetch()
        except ResultPending as pending:
            jobs = pending.jobs
        if jobs.keys() == previous_job_ids:
            raise DabiasError(
                f"Job {next(iter(jobs))} ended without storing its result; request it again."
            )
        previous_job_ids = set(jobs)
        for enqueue in jobs.values():  # all first, so that runs with equal weights train once
            enqueue()
        for job_id in jobs:
            run_job(store, job_id, listener)


def run_job(store: Store, job_id: str, listener: ProgressListener | None = None) -> None:
    """Like `try_run_job`, but raise `DabiasError` if the job fails."""
    if error := try_run_job(store, job_id, listener):
        raise DabiasError(error)


def try_run_job(store: Store, job_id: str, listener: ProgressListener | None) -> str | None:
    """Run a queued job in this process, or wait for the process that is running it.

    Return its error message, or None on success. Raise `JobCancelledError` if it is cancelled.
    """
    while (job := store.jobs.get(job_id)) and job.is_active:
        if job.state == JobState.QUEUED and (job_lock := JobLock.acquire(store, job)):
            _execute_locked_job(job_lock, listener)
        else:
            time.sleep(JOB_POLL_INTERVAL_SECONDS)
            list_active_jobs(store)  # requeues the job if its process has died
            if listener:
                listener(store.read_progress(job_id))
    if job and job.state == JobState.CANCELLED:
        raise JobCancelledError
    return job.error if job else None


def _execute_locked_job(job_lock: JobLock, listener: ProgressListener | None) -> None:
    job = job_lock.job
    outcome = worker.JobOutcome(JobState.CANCELLED)  # recorded on KeyboardInterrupt
    device = "auto" if is_scheduler_address(job.device) else job.device
    try:
        outcome = worker.execute_job(job_lock.store.home, job, device, listener)
    finally:
        job_lock.release(*outcome)
