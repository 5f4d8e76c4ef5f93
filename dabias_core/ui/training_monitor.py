"""The Train page's learning curves, queue and list of recent runs."""

import streamlit as st

from dabias_core.datasets.storage import load_task_dataset
from dabias_core.plotting.sentences.overview import describe_accuracies
from dabias_core.plotting.training import build_progress_figure
from dabias_core.store.home import Store
from dabias_core.store.job_database import Job
from dabias_core.store.records import Progress
from dabias_core.store.runs import Run
from dabias_core.ui.captions import (
    describe_source_split,
    draw_caption,
    escape_markdown,
    make_csv_download,
)
from dabias_core.ui.components import draw_chart
from dabias_core.ui.progress import POLL_INTERVAL_SECONDS, draw_job_row, list_training_jobs
from dabias_core.ui.session import Session

MAX_LISTED_JOBS = 12


def _draw_learning_curves(store: Store, run: Run, progress: Progress) -> None:
    task = run.request.task
    dataset = load_task_dataset(store, task)
    figure = build_progress_figure(dataset, task, progress).update_layout(uirevision=run.id)
    draw_chart(figure, "live", "Accuracy, loss and features in training")
    accuracies = "not evaluated yet"
    if progress.checkpoints:
        record = run.result if run.is_finished else progress.checkpoints[-1]
        accuracies = describe_accuracies(dataset, record.source_accuracy, record.target_accuracy)
    target_note = "The target has no labels, so it has no curve."
    if dataset.has_labels(task.target):
        target_note = (
            "The gap between the source and target curves is the cost of the shift. Target labels "
            "are used only for evaluation."
        )
    draw_caption(
        f"{target_note} Hollow points are from a linear probe, before the classifier is trained."
        + describe_source_split(dataset),
        f"{run.request.label}, {task}: {accuracies}.",
        make_csv_download("training", figure),
    )


def draw_training_monitor(session: Session) -> None:
    """Draw the curves of the running job, or else of the latest finished run, and the queue."""
    store = session.store
    finished_runs = (run for run in reversed(session.runs.values()) if run.is_finished)
    # Read outside the fragment: app.py recovers from a corrupt file, and a fragment would not.
    latest = next(((run, run.history) for run in finished_runs), None)

    @st.fragment(run_every=2 * POLL_INTERVAL_SECONDS if list_training_jobs(store) else None)
    def draw_current_state() -> None:
        jobs = list_training_jobs(store)
        with st.container():  # always present, so that the chart keeps its position and state
            if jobs:
                draw_job_row(store, jobs[0], jobs, "train")
        with st.container():
            if jobs:
                run = store.get_run(jobs[0].id)
                _draw_learning_curves(store, run, store.read_progress(run.id))
            elif latest:
                _draw_learning_curves(store, *latest)
            else:
                st.info("Select methods and press Train to see their learning curves here.")
        for job in jobs[1:MAX_LISTED_JOBS]:
            draw_job_row(store, job, jobs, "train")
        if len(jobs) > MAX_LISTED_JOBS:
            st.caption(f"and {len(jobs) - MAX_LISTED_JOBS} more in the queue")

    draw_current_state()


def _describe_result(run: Run) -> str:
    result = run.result
    accuracy = result.target_accuracy
    details = [
        "target accuracy unknown" if accuracy is None else f"{accuracy:.1%} on the target",
        f"fitted in {result.fit_seconds:.1f} s on {result.device}",
        *(f"selected {name}={value}" for name, value in result.selected.items()),
    ]
    return f"{', '.join(details)}. {result.explanation} {result.partial_import_warning}".strip()


def _format_outcome(job: Job, run: Run) -> str:
    """Return one line of Markdown for a job that has ended."""
    if job.error:
        icon, outcome = ":red[:material/error:]", job.error
    elif run.is_finished:
        icon, outcome = ":green[:material/check:]", _describe_result(run)
    else:
        icon, outcome = ":gray[:material/block:]", "Cancelled"
    return f"{icon} **{escape_markdown(run.request.label)}** {escape_markdown(outcome)}"


def draw_recent_runs(session: Session) -> None:
    """List the task's finished, failed and cancelled runs, the latest first."""
    ended = [(job, run) for job, run in session.training_jobs if not job.is_active]
    if lines := [_format_outcome(job, run) for job, run in reversed(ended[-MAX_LISTED_JOBS:])]:
        st.subheader("Runs on this task", anchor=False)
        st.markdown("  \n".join(lines))
        st.page_link("pages/compare.py", label="Compare them", icon=":material/leaderboard:")
