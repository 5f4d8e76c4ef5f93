"""What a page does with a `ResultPending`: enqueue its jobs, and show their state."""

import time
from collections.abc import Callable

import streamlit as st

from dabias_core.jobs.class_mode import list_visible_jobs
from dabias_core.jobs.client import PendingJobs, ResultPending
from dabias_core.jobs.lifecycle import start_supervisor
from dabias_core.store.home import Store
from dabias_core.store.job_database import Job, QueueName
from dabias_core.ui.captions import escape_markdown
from dabias_core.ui.progress import (
    POLL_INTERVAL_SECONDS,
    draw_job_progress,
    format_job_label,
    get_cancelled_job_ids,
)

INTERACTIVE_TIMEOUT_SECONDS = 1.0
INTERACTIVE_POLL_INTERVAL_SECONDS = 0.01


def _enqueue_jobs(store: Store, jobs: PendingJobs) -> list[str]:
    """Enqueue as many of `jobs` as the queue accepts, and return their ids."""
    job_ids = ResultPending(jobs).enqueue_jobs()
    if jobs:
        start_supervisor(store)
    return job_ids


def _retry_jobs(store: Store, jobs: PendingJobs) -> None:
    get_cancelled_job_ids().difference_update(jobs)
    _enqueue_jobs(store, jobs)


def _submit_jobs(store: Store, jobs: PendingJobs) -> tuple[list[str], list[Job]]:
    """Enqueue those of `jobs` that have neither failed nor been cancelled in this session.

    Returns the ids of the jobs to wait for, and the jobs that only the user may restart.
    """
    cancelled_ids = get_cancelled_job_ids()
    withheld = {
        job_id: job
        for job_id in jobs
        if (job := store.jobs.get(job_id)) and (job.error or job_id in cancelled_ids)
    }
    awaited_ids = _enqueue_jobs(
        store, {job_id: enqueue for job_id, enqueue in jobs.items() if job_id not in withheld}
    )
    if withheld:  # a cancelled job may still be stopping, or someone else may need it
        awaited_ids += [job.id for job in list_visible_jobs(store) if job.id in withheld]
    return awaited_ids, [job for job in withheld.values() if job.id not in awaited_ids]


@st.fragment(run_every=4 * POLL_INTERVAL_SECONDS)
def _wait_for_queue_capacity(start_time: float) -> None:
    if time.monotonic() - start_time > 2 * POLL_INTERVAL_SECONDS:  # a timed rerun of the fragment
        st.rerun()
    st.caption("The queue is full; waiting for a job to finish.")


def _wait_for_interactive_job(store: Store, job_id: str) -> bool:
    """Block briefly if `job_id` is in the interactive queue, and return whether it has ended.

    Such a job ends before a progress bar could be read, and the previous output stays meanwhile.
    """
    deadline = time.monotonic() + INTERACTIVE_TIMEOUT_SECONDS
    while (job := store.jobs.get(job_id)) and job.queue == QueueName.INTERACTIVE:
        if not job.is_active:
            return True
        if time.monotonic() > deadline:
            break
        time.sleep(INTERACTIVE_POLL_INTERVAL_SECONDS)
    return False


def wait_for_jobs(store: Store, jobs: PendingJobs, column_count: int = 1) -> bool:
    """Enqueue `jobs`, and draw their progress. The page reruns when one of them ends.

    A job that failed, or that the user cancelled, gets a warning and a Try again button instead.

    Parameters
    ----------
    store
        The user's store.
    jobs
        The `jobs` of one or more `ResultPending` exceptions.
    column_count
        The number of progress bars per row.

    Returns
    -------
    bool
        True if the jobs have ended already. Nothing is drawn then, and the caller should read its
        results again.
    """
    awaited_ids, stopped_jobs = _submit_jobs(store, jobs)
    if awaited_ids and _wait_for_interactive_job(store, awaited_ids[-1]):
        return True
    for job in stopped_jobs:
        st.warning(escape_markdown(f"{format_job_label(store, job)}: {job.error or 'Cancelled.'}"))
    if stopped_jobs:
        retried = {job.id: jobs[job.id] for job in stopped_jobs}
        key = f"retry-{stopped_jobs[0].id}"
        st.button("Try again", key=key, on_click=_retry_jobs, args=(store, retried))
    if awaited_ids:
        draw_job_progress(store, awaited_ids, column_count)
    elif len(stopped_jobs) < len(jobs):
        _wait_for_queue_capacity(time.monotonic())
    return False


def load_or_wait[Result](store: Store, load: Callable[[], Result]) -> Result | None:
    """Return `load()`. If it raises `ResultPending`, call `wait_for_jobs` and return None."""
    while True:
        try:
            return load()
        except ResultPending as pending:
            if not wait_for_jobs(store, pending.jobs):
                return None
