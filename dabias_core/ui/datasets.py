"""Benchmark datasets that are not in the store yet: their download prompt and progress."""

import streamlit as st

from dabias_core.catalog.dataset_info import format_download_size
from dabias_core.catalog.datasets import DATASETS
from dabias_core.datasets.dataset import Dataset
from dabias_core.datasets.downloads import find_missing_files, list_data_directories
from dabias_core.datasets.storage import get_dataset_info, load_dataset, load_stored_dataset
from dabias_core.jobs.lifecycle import start_supervisor
from dabias_core.jobs.queue import enqueue_dataset, get_dataset_job_id
from dabias_core.store.home import Store
from dabias_core.store.job_database import JobState
from dabias_core.ui.access_control import get_access_policy
from dabias_core.ui.captions import escape_markdown
from dabias_core.ui.progress import draw_job_progress


class DatasetNotReady(Exception):
    """Dataset `name` has to be downloaded or preprocessed first."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name


def load_dataset_if_ready(store: Store, name: str) -> Dataset | None:
    """Return dataset `name`, or None if it needs a background job. A bundled one never does."""
    if get_dataset_info(store, name).files:
        return load_stored_dataset(store, name)
    return load_dataset(store, name)


def draw_download_prompt(store: Store, name: str) -> None:
    """Offer to download dataset `name`. If its files are present, enqueue its preprocessing."""
    info, job = DATASETS[name], store.jobs.get(get_dataset_job_id(name))
    missing_files = find_missing_files(store, info)
    if not missing_files and (job is None or job.is_active or job.state == JobState.DONE):
        enqueue_dataset(store, name)
        job = store.jobs.get(get_dataset_job_id(name))
    with st.container(border=True):
        st.markdown(f"**{escape_markdown(name)}**: {escape_markdown(info.summary)}")
        st.caption(escape_markdown(" ".join(info.credits)))
        if missing_files and not get_access_policy().can_download_datasets:
            st.info(
                f"In class mode, the server's owner downloads it with `dabias download {name}`."
            )
            return
        if job and job.is_active:
            start_supervisor(store)
            draw_job_progress(store, [job.id], column_count=1)
            return
        if job and job.error:
            st.warning(escape_markdown(job.error))
        st.button(
            f"Download ({format_download_size(missing_files)})" if missing_files else "Preprocess",
            key=f"download-{name}",
            on_click=enqueue_dataset,
            args=(store, name),
            type="primary",
            icon=":material/download:",
        )
        if missing_files:
            with st.expander("Offline download"):
                directory = list_data_directories(store)[0]
                st.caption(escape_markdown(f"Save these in {directory}, then reload the page."))
                st.code(
                    "\n".join(f"{file.path}\n  from {file.url}" for file in missing_files), None
                )
