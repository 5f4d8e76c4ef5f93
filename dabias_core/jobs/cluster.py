"""Running training jobs on a Dask cluster whose workers share the store's directory.

Each worker process runs one job at a time, on the first GPU that it sees. Dask reschedules the job
of a killed worker on another.
"""

import os
import threading
import time
from concurrent.futures import CancelledError
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dabias_core.errors import DabiasError
from dabias_core.jobs import worker
from dabias_core.jobs.locks import JobLock
from dabias_core.store.job_database import Job, JobState

if TYPE_CHECKING:
    from distributed import Future

CONNECT_TIMEOUT_SECONDS = 10
CANCEL_TIMEOUT_SECONDS = 2  # for running jobs to notice their cancel flags
_execution_lock = threading.Lock()  # two jobs in one process would share torch's global RNG


def execute_on_dask_worker(home: Path, job: Job, thread_count: int) -> worker.JobOutcome:
    """Run a training job inside a Dask worker, with at most `thread_count` torch threads."""
    import torch

    if not (home / "runs" / job.id).exists():
        return worker.JobOutcome(
            JobState.FAILED,
            "A Dask worker cannot see the store; mount its directory on every worker, at the "
            "same path.",
        )
    if hasattr(os, "sched_getaffinity"):
        thread_count = min(thread_count, len(os.sched_getaffinity(0)))
    with _execution_lock:
        # Dask sets one thread. The count determines the summation order, and so the exact result.
        torch.set_num_threads(thread_count)
        return worker.execute_job(home, job, "auto")


class _SubmittedJob(NamedTuple):
    job_lock: JobLock
    worker_address: str  # the preferred worker; Dask may move the job to another


class DaskCluster:
    """A connection to the scheduler at `address`, and the locks of the jobs submitted to it.

    `thread_count` is this machine's torch thread count, which the workers reproduce. Raises
    `DabiasError` if Dask is not installed or the scheduler does not respond.
    """

    def __init__(self, address: str, thread_count: int) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise DabiasError(
                "A scheduler requires Dask; run `pip install 'dask[distributed]'`."
            ) from error
        try:
            self._client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise DabiasError(
                f"No Dask scheduler responds at {address}; check the address and the TLS settings."
            ) from error
        self.address, self._thread_count = address, thread_count
        self._running: dict[Future, _SubmittedJob] = {}

    @property
    def is_connected(self) -> bool:
        return self._client.status == "running"

    @property
    def running_job_count(self) -> int:
        return len(self._running)

    def list_idle_workers(self) -> list[str]:
        """List the addresses of workers without a job, at most one for each unused worker."""
        try:
            addresses = sorted(self._client.nthreads()) if self.is_connected else []
        except OSError:
            return []
        busy_addresses = {submitted.worker_address for submitted in self._running.values()}
        idle_addresses = [address for address in addresses if address not in busy_addresses]
        return idle_addresses[: max(0, len(addresses) - len(self._running))]

    def submit_job(self, job_lock: JobLock, worker_address: str) -> None:
        """Start the locked job, preferably on the worker at `worker_address`."""
        future = self._client.submit(
            execute_on_dask_worker, job_lock.store.home, job_lock.job, self._thread_count,
            pure=False, workers=[worker_address], allow_other_workers=True,
        )  # fmt: skip
        self._running[future] = _SubmittedJob(job_lock, worker_address)

    def collect_finished_jobs(self) -> list[Job]:
        """Record the outcomes of the jobs that have ended, and return those that succeeded."""
        succeeded_jobs = []
        for future, (job_lock, _) in list(self._running.items()):
            if future.done() or not self.is_connected:
                del self._running[future]
                if self._record_outcome(future, job_lock):
                    succeeded_jobs.append(job_lock.job)
        return succeeded_jobs

    def _record_outcome(self, future: "Future", job_lock: JobLock) -> bool:
        from distributed import KilledWorker

        try:
            outcome = future.result(CONNECT_TIMEOUT_SECONDS)
        except (KilledWorker, CancelledError, OSError):  # its workers or the scheduler died
            job_lock.release_after_crash()
            return False
        except Exception as error:
            message = f"The worker failed ({error}); install the same dabias on every worker."
            outcome = worker.JobOutcome(JobState.FAILED, message)
        job_lock.release(*outcome)
        return outcome.state == JobState.DONE

    def close(self, state: JobState = JobState.CANCELLED) -> None:
        """Stop the unfinished jobs, move them to `state`, and disconnect."""
        for job_lock, _ in self._running.values():
            job_lock.store.get_cancel_flag(job_lock.job.id).touch()
        deadline = time.monotonic() + CANCEL_TIMEOUT_SECONDS
        while not all(future.done() for future in self._running) and time.monotonic() < deadline:
            time.sleep(0.05)
        for job_lock, _ in self._running.values():
            is_finished = job_lock.store.get_run(job_lock.job.id).is_finished
            job_lock.release(JobState.DONE if is_finished else state)
        self._running.clear()
        self._client.close()
