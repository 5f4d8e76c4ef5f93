"""The state that every page starts from: the store, the sidebar's task and the selected runs.

The task and the runs are part of `url_state`, so a reload or a shared link restores them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import streamlit as st

from dabias_core.catalog.method_info import MethodInfo
from dabias_core.catalog.request import Request, Task
from dabias_core.datasets.dataset import Dataset
from dabias_core.experiments.requests import make_request
from dabias_core.experiments.scores import RunScore
from dabias_core.formatting import format_list
from dabias_core.jobs.lifecycle import start_supervisor
from dabias_core.jobs.queue import enqueue_run
from dabias_core.jobs.scheduler_address import get_default_device
from dabias_core.store.home import Store
from dabias_core.store.job_database import Job, JobPriority, JobState
from dabias_core.store.runs import Run
from dabias_core.ui.access_control import open_store
from dabias_core.ui.captions import escape_markdown
from dabias_core.ui.datasets import DatasetNotReady, load_dataset_if_ready
from dabias_core.ui.task_selector import read_task
from dabias_core.ui.url_state import get_values, normalize_url, update_url
from dabias_core.ui.url_widgets import bind_widget

DEFAULT_RUN_COUNT = 4
MAX_SELECTED_RUNS = 16


class NothingToShow(Exception):
    """Ends a page early. Unlike after `st.stop`, the sidebar and the overlays are still drawn."""


def get_session_store() -> Store:
    """Return this browser session's store, which enforces the user's permissions."""
    if "store" not in st.session_state:
        st.session_state["store"] = open_store()
    store: Store = st.session_state["store"]
    return store


def submit_requests(
    store: Store,
    requests: Iterable[Request],
    device: str | None = None,
    priority: JobPriority = JobPriority.REQUESTED,
) -> list[Run]:
    """Enqueue `requests` on `device` (None: the default), start the supervisor, return the runs."""
    device = device or get_default_device()
    try:
        return [enqueue_run(store, request, device, priority) for request in requests]
    finally:
        start_supervisor(store)


@dataclass(frozen=True)
class Session:
    """The sidebar's task and its runs, as of one script run."""

    store: Store
    dataset: Dataset
    task: Task

    @cached_property
    def training_jobs(self) -> list[tuple[Job, Run]]:
        """The task's training jobs in any state, with their runs, oldest first."""
        return list(self.store.list_runs(self.task.id))

    @cached_property
    def runs(self) -> dict[str, Run]:
        """The task's finished and active runs by label, without a sweep's search trials."""
        return {
            run.request.label: run
            for job, run in self.training_jobs
            if (job.state == JobState.DONE or job.is_active or (run.is_finished and not job.error))
            and run.request.is_method_installed
            and not (job.priority == JobPriority.BATCH and "validation" in run.request.changes)
        }

    def evaluate_run(self, run: Run) -> RunScore:
        """Return the metrics of finished `run` on the target's test samples."""
        return RunScore(run, self.dataset, self.store)

    def submit_runs(self, requests: Iterable[Request], device: str | None = None) -> list[Run]:
        """Enqueue `requests` on `device`, and return their runs."""
        return submit_requests(self.store, requests, device)

    def set_selected_runs(self, runs: Sequence[Run]) -> None:
        """Put `runs` in the run selector and the URL."""
        update_url(runs=[run.request.label for run in runs])

    def train_with_baseline(self, info: MethodInfo) -> None:
        """Enqueue method `info` and its baseline with default hyperparameters, and select both."""
        requests = (
            make_request(self.dataset, self.task, name) for name in info.names_with_baseline
        )
        self.set_selected_runs(self.submit_runs(requests))

    def _get_default_labels(self) -> list[str]:
        """Return the labels of the latest requested runs, or else of the first starter runs."""
        requested = {
            job.id for job, _ in self.training_jobs if job.priority == JobPriority.REQUESTED
        }
        latest = [label for label, run in self.runs.items() if run.id in requested]
        return latest[-DEFAULT_RUN_COUNT:] or list(self.runs)[:DEFAULT_RUN_COUNT]

    def draw_run_selector(self) -> list[Run]:
        """Draw the run selector, and return the runs that the URL's `runs` parameter names."""
        if (requested := get_values("runs")) is None:
            normalize_url(runs=(requested := self._get_default_labels()))
        labels = [label for label in dict.fromkeys(requested) if label in self.runs][
            :MAX_SELECTED_RUNS
        ]
        st.multiselect(
            "Runs",
            self.runs,
            labels,
            max_selections=MAX_SELECTED_RUNS,
            placeholder="Select runs to compare",
            label_visibility="collapsed",
            **bind_widget("runs", labels, lambda selected: update_url(runs=selected)),
        )
        if missing := [label for label in requested if label not in self.runs]:
            st.caption(
                escape_markdown(
                    f"Not trained on this task: {format_list(missing[:MAX_SELECTED_RUNS])}."
                )
            )
        return [self.runs[label] for label in labels]


def load_session() -> Session:
    """Load the task in the URL. Raises `DatasetNotReady`, or `DabiasError` if it is invalid."""
    store = get_session_store()
    name, sources, target = read_task(store)
    if (dataset := load_dataset_if_ready(store, name)) is None:
        raise DatasetNotReady(name)
    return Session(store, dataset, dataset.make_task(sources, target))


def load_page_session() -> Session:
    """Call `load_session`, and draw a notice if the dataset is only partially imported."""
    session = load_session()
    manifest = session.store.read_manifest(session.dataset.name)
    if manifest and manifest.partial_import_warning:
        st.info(escape_markdown(manifest.partial_import_warning))
    return session
