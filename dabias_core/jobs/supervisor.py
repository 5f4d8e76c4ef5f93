"""The detached process that dispatches queued jobs to workers. It listens on no port.

`lifecycle.start_supervisor` starts it. A file lock allows one for each store, and it exits when
there is neither an active job nor a running dashboard.
"""

import logging
import sys
import time
from pathlib import Path

from dabias_core.errors import DabiasError
from dabias_core.inspection.registry import list_prefetched_views
from dabias_core.jobs.cluster import DaskCluster
from dabias_core.jobs.locks import JobLock, list_active_jobs
from dabias_core.jobs.logs import configure_background_logging
from dabias_core.jobs.queue import enqueue_view
from dabias_core.jobs.scheduler_address import is_scheduler_address
from dabias_core.jobs.worker_process import WorkerProcess
from dabias_core.store.files import write_record
from dabias_core.store.home import Store
from dabias_core.store.job_database import Job, JobKind, JobPriority, JobState, QueueName
from dabias_core.store.migrations import migrate_store

logger = logging.getLogger("dabias_core.jobs.supervisor")  # `__name__` is "__main__"

POLL_INTERVAL_SECONDS = 0.1
INTERACTIVE_POLL_INTERVAL_SECONDS = 0.015  # for IDLE_TIMEOUT_SECONDS after an interactive job
IDLE_TIMEOUT_SECONDS = 15
LOCK_TIMEOUT_SECONDS = 0.5  # `is_supervisor_running` holds the lock for an instant


class Supervisor:
    """Owns the worker processes and Dask connections of `store`.

    The first worker trains on the best device. Workers for further GPUs start after its device
    probe, and those of the other queues on demand.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self.workers = [WorkerProcess(QueueName.TRAINING), WorkerProcess(QueueName.VIEWS)]
        self.clusters: dict[str, DaskCluster] = {}
        self._has_registered_devices = False
        self._last_interactive_time = 0.0
        self._last_error = ""

    def run_loop(self) -> None:
        """Poll the queue until the stop flag is set or the idle timeout passes."""
        last_busy_time = time.time()
        try:
            while not self.store.stop_flag.exists():
                if self.poll_queue() or any(worker.job_lock for worker in self.workers):
                    last_busy_time = time.time()
                last_activity_time = max(last_busy_time, self._read_heartbeat_time())
                if time.time() - last_activity_time > IDLE_TIMEOUT_SECONDS:
                    return
                time.sleep(self._get_poll_interval())
        finally:
            # Without a stop request, unfinished jobs are requeued for the next supervisor.
            state = JobState.CANCELLED if self.store.stop_flag.exists() else JobState.QUEUED
            for cluster in self.clusters.values():
                cluster.close(state)
            for worker in self.workers:
                worker.close(state)

    def _get_poll_interval(self) -> float:
        is_interactive = time.time() - self._last_interactive_time < IDLE_TIMEOUT_SECONDS
        return INTERACTIVE_POLL_INTERVAL_SECONDS if is_interactive else POLL_INTERVAL_SECONDS

    def _read_heartbeat_time(self) -> float:
        heartbeat_file = self.store.heartbeat_file
        return heartbeat_file.stat().st_mtime if heartbeat_file.exists() else 0

    def poll_queue(self) -> bool:
        """Collect finished jobs and dispatch queued ones. Return whether any job is active.

        A temporarily locked or full store is logged, and running jobs continue.
        """
        try:
            self.register_devices()
            self.collect_finished_jobs()
            self.dispatch_jobs(jobs := list_active_jobs(self.store))
        except (DabiasError, OSError) as error:
            if str(error) != self._last_error:
                self._last_error = str(error)
                logger.exception("The supervisor could not update the queue, and will retry.")
            return False
        return bool(jobs)

    def register_devices(self) -> None:
        """Once the device probe has finished, store its result and start a worker for each GPU."""
        probe = self.workers[0].machine_info
        if not self._has_registered_devices and probe.done() and not probe.exception():
            write_record(self.store.machine_file, probe.result())
            self._has_registered_devices = True
            other_gpus = probe.result().devices[1:-1]
            self.workers += [WorkerProcess(QueueName.TRAINING, gpu.name) for gpu in other_gpus]

    def collect_finished_jobs(self) -> None:
        """Record the outcomes of ended jobs, and prefetch the default views of new runs."""
        jobs = [job for worker in self.workers if (job := worker.collect_finished_job())]
        for cluster in self.clusters.values():
            jobs += cluster.collect_finished_jobs()
        for job in jobs:
            if job.kind == JobKind.TRAINING and job.priority < JobPriority.BATCH:
                for view in list_prefetched_views():
                    enqueue_view(self.store, self.store.get_run(job.id), view, JobPriority.PREFETCH)

    def dispatch_jobs(self, active_jobs: list[Job]) -> None:
        """Start, in the given order, each queued job for which a worker is idle."""
        can_prefetch = all(job.priority == JobPriority.PREFETCH for job in active_jobs)
        queued_jobs = [job for job in active_jobs if job.state == JobState.QUEUED]
        for address in {job.device for job in queued_jobs if is_scheduler_address(job.device)}:
            self._dispatch_to_cluster(address, [j for j in queued_jobs if j.device == address])
        for job in queued_jobs:
            if job.queue == QueueName.INTERACTIVE:
                self._last_interactive_time = time.time()
            is_deferred = job.priority == JobPriority.PREFETCH and not can_prefetch
            if is_deferred or is_scheduler_address(job.device):
                continue
            if all(worker.queue_name != job.queue for worker in self.workers):
                self.workers.append(WorkerProcess(job.queue))
            worker = self._find_idle_worker(job)
            if worker and (job_lock := JobLock.acquire(self.store, job)):
                worker.submit_job(job_lock)

    def _find_idle_worker(self, job: Job) -> WorkerProcess | None:
        """A job that names a device waits for that device's worker, or else for the first."""
        workers = [worker for worker in self.workers if worker.queue_name == job.queue]
        if job.queue == QueueName.TRAINING and job.device != "auto":
            probe = workers[0].machine_info
            if not (self._has_registered_devices or (probe.done() and probe.exception())):
                return None  # the other GPUs have no workers yet
            workers = [worker for worker in workers if worker.device == job.device] or workers[:1]
        return next((worker for worker in workers if worker.job_lock is None), None)

    def _dispatch_to_cluster(self, address: str, jobs: list[Job]) -> None:
        if (machine_info := self.store.read_machine_info()) is None:
            return
        if address in self.clusters and not self.clusters[address].is_connected:
            self.clusters.pop(address).close()
        try:
            cluster = self.clusters.get(address) or DaskCluster(address, machine_info.threads)
        except DabiasError as error:
            for job in jobs:
                self.store.jobs.update_state(job.id, JobState.QUEUED, JobState.FAILED, str(error))
            return
        self.clusters[address] = cluster
        for job, worker_address in zip(jobs, cluster.list_idle_workers(), strict=False):
            if job_lock := JobLock.acquire(self.store, job):
                cluster.submit_job(job_lock, worker_address)


def run_supervisor(store: Store) -> None:
    """Supervise `store` until it is idle. Return at once if another supervisor holds the lock."""
    migrate_store(store.home)  # before taking the lock, which a migration waits for
    while not store.stop_flag.exists() and (
        lock := store.try_lock("supervisor", LOCK_TIMEOUT_SECONDS)
    ):
        try:
            Supervisor(store).run_loop()
        finally:
            lock.release()
        # A client that enqueued a job while the lock was still held has started no supervisor.
        if not store.jobs.list_active():
            return


if __name__ == "__main__":
    configure_background_logging()
    run_supervisor(Store(Path(sys.argv[1])))
