"""Training a list of requests to completion, in this process or on a Dask cluster."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing
from functools import partial

from dabias_core.catalog.request import Request
from dabias_core.errors import DabiasError, JobCancelledError
from dabias_core.jobs import foreground, queue, worker
from dabias_core.jobs.cluster import DaskCluster
from dabias_core.jobs.lifecycle import JOB_POLL_INTERVAL_SECONDS
from dabias_core.jobs.locks import JobLock, list_active_jobs
from dabias_core.jobs.scheduler_address import is_scheduler_address
from dabias_core.store.home import Store
from dabias_core.store.job_database import JobPriority, JobState
from dabias_core.store.progress import ProgressListener
from dabias_core.store.records import Progress


def train_requests(
    store: Store, requests: Sequence[Request], device: str, listener: ProgressListener | None
) -> list[str]:
    """Train those of `requests` that are not finished. A failure does not stop the others.

    Parameters
    ----------
    store : Store
    requests : sequence of Request
    device : str
        "auto", a torch device, or the address of a Dask scheduler.
    listener : callable or None
        Receives the progress of the whole batch.

    Returns
    -------
    list of str
        The error messages of the failed runs.
    """
    priority = JobPriority.BATCH if len(requests) > 1 else JobPriority.REQUESTED
    if is_scheduler_address(device):
        with closing(DaskCluster(device, worker.probe_machine().threads)) as cluster:
            _train_on_cluster(store, requests, cluster, priority, listener)
    else:
        _train_in_process(store, requests, device, priority, listener)
    jobs = (store.jobs.get(request.id) for request in requests)
    return [job.error for job in jobs if job and job.error]


def _report_batch_progress(
    listener: ProgressListener, requests: Sequence[Request], index: int, progress: Progress
) -> None:
    if len(requests) > 1:
        stage = f"Run {index + 1} of {len(requests)}, {requests[index].label}: {progress.stage}"
        progress = Progress(stage=stage, fraction=(index + progress.fraction) / len(requests))
    listener(progress)


def _train_in_process(
    store: Store,
    requests: Sequence[Request],
    device: str,
    priority: JobPriority,
    listener: ProgressListener | None,
) -> None:
    if device != "auto":
        from dabias_core.nn.devices import resolve_device

        resolve_device(device)  # reject a missing device before anything is stored
    # With all directories created first, source-only runs that differ only in target train once.
    for request in requests:
        queue.create_run_directory(store, request)
    for index, request in enumerate(requests):
        run = queue.enqueue_run(store, request, device, priority)
        report = partial(_report_batch_progress, listener, requests, index) if listener else None
        foreground.try_run_job(store, run.id, report)


def _train_on_cluster(
    store: Store,
    requests: Sequence[Request],
    cluster: DaskCluster,
    priority: JobPriority,
    listener: ProgressListener | None,
) -> None:
    """Enqueue a job only when a worker is idle, so that an interruption leaves none queued."""
    remaining_requests, enqueued_ids = deque(requests), set[str]()
    while remaining_requests or enqueued_ids:
        cluster.collect_finished_jobs()
        if not cluster.is_connected:
            for job_id in enqueued_ids:
                queue.cancel_job(store, job_id)
            raise DabiasError(
                f"The connection to the scheduler at {cluster.address} was lost; repeat the "
                "command to resume."
            )
        idle_workers = cluster.list_idle_workers()
        ended_ids = enqueued_ids - {job.id for job in list_active_jobs(store)}
        if any(job and job.state == JobState.CANCELLED for job in map(store.jobs.get, ended_ids)):
            raise JobCancelledError
        enqueued_ids -= ended_ids

        capacity = len(idle_workers) + cluster.running_job_count
        while remaining_requests and (
            store.get_run(remaining_requests[0].id).is_finished or len(enqueued_ids) < capacity
        ):
            run = queue.enqueue_run(store, remaining_requests.popleft(), cluster.address, priority)
            if not run.is_finished:
                enqueued_ids.add(run.id)
        for job in store.jobs.list_active():
            if idle_workers and job.id in enqueued_ids and (lock := JobLock.acquire(store, job)):
                cluster.submit_job(lock, idle_workers.pop())

        if listener:
            done_count = len(requests) - len(remaining_requests) - len(enqueued_ids)
            stage = "Waiting for a Dask worker"
            if enqueued_ids:
                stage = f"{done_count} of {len(requests)} runs done"
            listener(Progress(stage=stage, fraction=done_count / len(requests)))
        time.sleep(JOB_POLL_INTERVAL_SECONDS)
