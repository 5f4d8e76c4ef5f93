"""Progress bars for queued and running jobs. Only these fragments poll, not the page."""

from collections.abc import Sequence
from itertools import cycle

import streamlit as st

from dabias_core.jobs.class_mode import can_cancel_job, list_visible_jobs
from dabias_core.jobs.queue import cancel_job
from dabias_core.store.home import Store
from dabias_core.store.job_database import Job, JobKind, JobState
from dabias_core.ui.captions import escape_markdown

POLL_INTERVAL_SECONDS = 0.5
MAX_SIDEBAR_JOBS = 2


def get_cancelled_job_ids() -> set[str]:
    """Return the mutable set of jobs cancelled in this session, which pages do not re-enqueue."""
    job_ids: set[str] = st.session_state.setdefault("cancelled-jobs", set())
    return job_ids


def _handle_cancel(store: Store, job_id: str) -> None:
    get_cancelled_job_ids().add(job_id)
    cancel_job(store, job_id)


def cancel_jobs_in_reverse(store: Store, job_ids: Sequence[str]) -> None:
    """Cancel `job_ids`, the last first, so that none starts when the one before it stops."""
    for job_id in reversed(job_ids):
        cancel_job(store, job_id)


def list_training_jobs(store: Store) -> list[Job]:
    """Return the queued and running training jobs that the current user may see."""
    return [job for job in list_visible_jobs(store) if job.kind == JobKind.TRAINING]


def format_job_label(store: Store, job: Job) -> str:
    """Return the label of the job's run, the name of its dataset, or else its kind."""
    if job.run_id:
        return store.get_run(job.run_id).request.label
    return job.dataset_name or job.kind.capitalize()


def draw_job_row(
    store: Store, job: Job, active_jobs: Sequence[Job], key_prefix: str, cancellable: bool = True
) -> None:
    """Draw the stage and remaining time of `job`, or its queue position among `active_jobs`."""
    progress = store.read_progress(job.id)
    status = progress.summary
    if job.state == JobState.QUEUED:
        queued_ids = [
            other.id
            for other in active_jobs
            if (other.queue, other.state) == (job.queue, job.state)
        ]
        status = f"Queued, position {queued_ids.index(job.id) + 1}"
    key, label = f"{key_prefix}-{job.id}", escape_markdown(format_job_label(store, job))
    with st.container(horizontal=True, vertical_alignment="center", wrap=False, key=f"job-{key}"):
        st.progress(min(progress.fraction, 1.0), f"**{label}** :gray[{escape_markdown(status)}]")
        if cancellable and can_cancel_job(store, job.id):
            st.button(
                "Cancel",
                key=f"cancel-{key}",
                on_click=_handle_cancel,
                args=(store, job.id),
                size="small",
            )


@st.fragment(run_every=POLL_INTERVAL_SECONDS)
def draw_job_progress(store: Store, job_ids: Sequence[str], column_count: int = 2) -> None:
    """Draw the progress of `job_ids`, and rerun the page as soon as one of them ends."""
    active_jobs = list_visible_jobs(store)
    jobs = [job for job in active_jobs if job.id in job_ids]
    if len(jobs) < len(job_ids):
        st.rerun()
    for job, column in zip(jobs, cycle(st.columns(column_count, gap="medium"))):
        with column:
            draw_job_row(store, job, active_jobs, "page")


@st.fragment(run_every=2 * POLL_INTERVAL_SECONDS)
def draw_sidebar_jobs(store: Store, watched_job_ids: set[str]) -> None:
    """List the active training jobs, and rerun the page when one of `watched_job_ids` ends."""
    jobs = list_training_jobs(store)
    if watched_job_ids - {job.id for job in jobs}:
        st.rerun()
    for job in jobs[:MAX_SIDEBAR_JOBS]:
        draw_job_row(store, job, jobs, "sidebar", cancellable=False)
    if len(jobs) > MAX_SIDEBAR_JOBS:
        st.caption(f"and {len(jobs) - MAX_SIDEBAR_JOBS} more in the queue")
