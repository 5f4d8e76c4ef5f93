"""The Store tab: disk usage, and the removal of runs and datasets."""

from functools import partial

import streamlit as st

from dabias_core.catalog.datasets import DEFAULT_DATASET
from dabias_core.datasets.storage import load_stored_dataset
from dabias_core.errors import DabiasError
from dabias_core.formatting import format_file_size, pluralize
from dabias_core.jobs import cleanup
from dabias_core.plotting import gallery as html
from dabias_core.plotting.sentences.extremes import format_names
from dabias_core.store.home import Store
from dabias_core.store.job_database import JobState
from dabias_core.ui.captions import escape_markdown
from dabias_core.ui.components import draw_gallery
from dabias_core.ui.confirmation import Confirmation, request_confirmation
from dabias_core.ui.session import Session
from dabias_core.ui.task_selector import open_dataset

SELECTION_KEY = "runs-to-remove"
WARNING = "This cannot be undone."


def _describe_removable_runs(store: Store, dataset_name: str) -> dict[str, str]:
    """Map run ids to descriptions: the dataset's ended runs, and runs of an unknown dataset."""
    descriptions = {}
    for job, run in store.list_runs():
        if run.request.task.dataset == dataset_name and not job.is_active:
            suffix = "" if job.state == JobState.DONE else f" ({job.state})"
            descriptions[run.id] = f"{run.request.label}, {run.request.task}{suffix}"
    unreadable = store.list_runs_without_request()
    return descriptions | {job.id: f"{job.id} (unreadable request)" for job in unreadable}


def _remove_runs(store: Store, run_ids: list[str], description: str) -> str:
    cleanup.remove_from_store(store, run_ids)
    st.session_state[SELECTION_KEY] = []
    return f"Removed {description}."


def _confirm_run_removal(store: Store, descriptions: dict[str, str]) -> None:
    selected_ids = st.session_state[SELECTION_KEY]
    if run_ids := [run_id for run_id in selected_ids if run_id in descriptions]:
        names = format_names([f"“{descriptions[run_id]}”" for run_id in run_ids])
        description = f"{pluralize(len(run_ids), 'run')}: {names}"
        action = partial(_remove_runs, store, run_ids, description)
        request_confirmation(Confirmation(f"Remove {description}? {WARNING}", "Remove", action))


def _get_dataset_contents(store: Store, name: str) -> tuple[str | None, set[str]]:
    """Return the fingerprint of dataset `name`, and the ids of its runs."""
    dataset = load_stored_dataset(store, name)
    run_ids = {run.id for _, run in store.list_runs() if run.request.task.dataset == name}
    return dataset.fingerprint if dataset else None, run_ids


def _confirm_dataset_removal(store: Store, name: str) -> None:
    _, run_ids = contents = _get_dataset_contents(store, name)
    description = f"the dataset {name} and its {pluralize(len(run_ids), 'run')}"

    def remove_dataset() -> str:
        if _get_dataset_contents(store, name) != contents:
            raise DabiasError(
                f"Nothing was removed, because the data or runs of {name!r} changed while the "
                "dialog was open; try again."
            )
        cleanup.remove_from_store(store, [name], with_runs=True)
        open_dataset(store, DEFAULT_DATASET.name)
        return f"Removed {description}."

    request_confirmation(Confirmation(f"Remove {description}? {WARNING}", "Remove", remove_dataset))


def _draw_disk_usage(store: Store) -> None:
    total_size = format_file_size(cleanup.measure_size_bytes(store.home))
    st.markdown(f"**{total_size}** in {escape_markdown(str(store.home))}")
    rows = []
    for usage in cleanup.measure_disk_usage(store):
        data_size, run_size = map(format_file_size, (usage.data_bytes, usage.run_bytes))
        rows.append((usage.name, [data_size, f"{usage.runs:,}", run_size]))
    draw_gallery(html.build_table(rows, ["Data size", "Runs", "Size of runs"], size=120), "usage")


def draw_store_tab(session: Session) -> None:
    """Draw each dataset's disk usage, and the removal controls for the session's dataset."""
    store, name = session.store, session.dataset.name
    _draw_disk_usage(store)
    descriptions = _describe_removable_runs(store, name)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        selected = st.multiselect(
            escape_markdown(f"Runs on {name}"),
            descriptions,
            format_func=descriptions.__getitem__,
            key=SELECTION_KEY,
        )
        st.button(
            "Remove runs",
            on_click=_confirm_run_removal,
            args=(store, descriptions),
            disabled=not selected,
            icon=":material/delete:",
        )
        st.button(
            "Remove the dataset",
            key=f"remove-{session.dataset.fingerprint}",
            on_click=_confirm_dataset_removal,
            args=(store, name),
            icon=":material/delete:",
        )
    st.caption("Files that you imported from, and those in DABIAS_DATA, are never removed.")
    if files := [str(path.relative_to(store.home)) for path in store.list_quarantined_files()]:
        st.warning(escape_markdown(f"Quarantined as corrupt: {format_names(files)}."))
