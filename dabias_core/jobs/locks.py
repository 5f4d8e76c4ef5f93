"""Job ownership. The process that runs a job holds its file lock, which the OS frees on exit."""

from dataclasses import dataclass
from typing import Self

from filelock import FileLock

from dabias_core.store.home import Store
from dabias_core.store.job_database import Job, JobState

MAX_CRASHES = 3


@dataclass(frozen=True)
class JobLock:
    """The exclusive right to run `job` and to record its outcome."""

    store: Store
    job: Job
    file_lock: FileLock

    @classmethod
    def acquire(cls, store: Store, job: Job) -> Self | None:
        """Lock a queued job and mark it as running. Return None if it is locked or not queued."""
        if (file_lock := store.try_lock(job.id)) is None:
            return None
        store.get_cancel_flag(job.id).unlink(missing_ok=True)
        if store.jobs.update_state(job.id, JobState.QUEUED, JobState.RUNNING):
            return cls(store, job, file_lock)
        file_lock.release()
        return None

    def release(self, state: JobState, error: str | None = None, crashed: bool = False) -> None:
        """Move the job to `state`, delete its signal files, and unlock it."""
        try:
            self.store.jobs.update_state(self.job.id, JobState.RUNNING, state, error, crashed)
            self.store.get_progress_file(self.job.id).unlink(missing_ok=True)
            self.store.get_cancel_flag(self.job.id).unlink(missing_ok=True)
        finally:
            # A job whose state could not be written is later recovered as an orphan.
            self.file_lock.release()

    def release_after_crash(self) -> None:
        """Requeue a job whose process died, unless it was cancelled or reached `MAX_CRASHES`."""
        if self.store.get_cancel_flag(self.job.id).exists():
            self.release(JobState.CANCELLED)
        elif self.job.crash_count + 1 < MAX_CRASHES:
            self.release(JobState.QUEUED, crashed=True)
        else:
            error = (
                f"The job's process died {MAX_CRASHES} times, possibly out of memory; reduce the "
                "batch size or the layer sizes."
            )
            self.release(JobState.FAILED, error, crashed=True)


def list_active_jobs(store: Store) -> list[Job]:
    """List the running and queued jobs, after recovering running jobs whose process has died."""
    jobs = store.jobs.list_active()
    orphan_locks = [
        JobLock(store, job, file_lock)
        for job in jobs
        if job.state == JobState.RUNNING and (file_lock := store.try_lock(job.id))
    ]
    for job_lock in orphan_locks:
        job_lock.release_after_crash()
    return store.jobs.list_active() if orphan_locks else jobs
