"""The supervisor's handle on one long-lived worker process and its current job."""

import multiprocessing
import os
import signal
import time
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress

from dabias_core.jobs import worker
from dabias_core.jobs.locks import JobLock
from dabias_core.store.job_database import Job, JobState, QueueName
from dabias_core.store.records import MachineInfo

CANCEL_GRACE_SECONDS = 0.7  # for a cancelled job to stop by itself, before its worker is killed


class WorkerProcess:
    """Runs the jobs of `queue_name` one at a time, and is respawned if it dies.

    Attributes
    ----------
    device : str
        The device for jobs whose own device is "auto".
    job_lock : JobLock or None
        The lock of the current job, or None while idle.
    machine_info : Future of MachineInfo
        The result of the device probe. Only training workers have it.
    """

    job_lock: JobLock | None = None
    machine_info: Future[MachineInfo]
    _outcome: Future[worker.JobOutcome]
    _kill_deadline: float | None = None

    def __init__(self, queue_name: QueueName, device: str = "auto") -> None:
        self.queue_name, self.device = queue_name, device
        self._spawn_process()

    def _spawn_process(self) -> None:
        context = multiprocessing.get_context("spawn")  # a forked process cannot use CUDA
        self._executor = ProcessPoolExecutor(
            1, context, worker.initialize_worker, (self.queue_name,)
        )
        self._pid = self._executor.submit(os.getpid)
        if self.queue_name == QueueName.TRAINING:
            self.machine_info = self._executor.submit(worker.probe_machine)
        self._executor.submit(worker.preload_modules, self.queue_name)

    def submit_job(self, job_lock: JobLock) -> None:
        """Start the locked job in the worker process, without waiting for it."""
        job = job_lock.job
        arguments = (job_lock.store.home, job, self.device if job.device == "auto" else job.device)
        try:
            self._outcome = self._executor.submit(worker.execute_job, *arguments)
        except BrokenProcessPool:  # the worker died while idle, so this is no crash of the job
            self._spawn_process()
            self._outcome = self._executor.submit(worker.execute_job, *arguments)
        self.job_lock, self._kill_deadline = job_lock, None

    def collect_finished_job(self) -> Job | None:
        """Record the current job's outcome if it has ended, and return the job if it succeeded.

        A cancelled job that is still running after `CANCEL_GRACE_SECONDS` is killed.
        """
        if (job_lock := self.job_lock) is None:
            return None
        if not self._outcome.done():
            if job_lock.store.get_cancel_flag(job_lock.job.id).exists():
                self._kill_deadline = self._kill_deadline or time.monotonic() + CANCEL_GRACE_SECONDS
                if time.monotonic() > self._kill_deadline:
                    self._kill_process()
            return None
        self.job_lock = None
        try:
            outcome = self._outcome.result()
        except BrokenProcessPool:
            job_lock.release_after_crash()
            self._spawn_process()
            return None
        except Exception as error:  # raised outside the job, for example by a failed import
            message = f"The worker failed ({error}); reinstall dabias."
            outcome = worker.JobOutcome(JobState.FAILED, message)
        job_lock.release(*outcome)
        return job_lock.job if outcome.state == JobState.DONE else None

    def _kill_process(self) -> None:
        # For a process that has exited, Windows raises PermissionError.
        with suppress(ProcessLookupError, PermissionError, BrokenProcessPool):
            os.kill(self._pid.result(), getattr(signal, "SIGKILL", signal.SIGTERM))

    def close(self, state: JobState) -> None:
        """Kill the worker process, and move its unfinished job to `state`."""
        with suppress(BrokenProcessPool):
            self._executor.submit(int)  # raises if the worker is dead, when its pid may be reused
            self._kill_process()
        self._executor.shutdown(cancel_futures=True)
        if self.job_lock:
            self.job_lock.release(state)
