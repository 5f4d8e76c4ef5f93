"""The sections of the Benchmarks page: one thesis table, and the controls that train its cells."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import streamlit as st

from dabias_core.catalog.parameters import EFFORTS
from dabias_core.catalog.request import Request
from dabias_core.catalog.thesis_tables import THESIS_CITATION, THESIS_TABLES, ThesisTable
from dabias_core.experiments.reproduction import TableCell, load_table_cells
from dabias_core.formatting import pluralize
from dabias_core.jobs.queue import enqueue_run
from dabias_core.plotting.reproduction import (
    MATCH_TOLERANCE,
    build_reproduction_document,
    describe_seed_counts,
    describe_table_comparisons,
    list_cell_groups,
    render_reproduction_html,
)
from dabias_core.store.home import Store
from dabias_core.store.job_database import JobPriority
from dabias_core.ui import url_widgets
from dabias_core.ui.access_control import get_access_policy
from dabias_core.ui.captions import draw_caption, escape_markdown
from dabias_core.ui.components import draw_gallery
from dabias_core.ui.confirmation import Confirmation, request_confirmation
from dabias_core.ui.datasets import draw_download_prompt, load_dataset_if_ready
from dabias_core.ui.progress import cancel_jobs_in_reverse, list_training_jobs
from dabias_core.ui.session import submit_requests
from dabias_core.ui.task_selector import open_runs
from dabias_core.ui.url_state import get_option, switch_page

SEED_COUNTS = (1, 3, 10)
DEFAULT_TABLE = "6.2"
DEFAULT_EFFORT = "standard"


@dataclass(frozen=True)
class TableState:
    """The table that the URL selects, with its cells and their active jobs."""

    store: Store
    name: str
    effort: str
    seed_count: int  # to train per cell
    cells: list[TableCell]
    missing_datasets: list[str]
    active_run_ids: list[str]

    @property
    def table(self) -> ThesisTable:
        return THESIS_TABLES[self.name]

    def list_unfinished_requests(self, cells: Sequence[TableCell]) -> list[Request]:
        """Return the distinct requests of `cells` that have no result, ordered by seed."""
        requests = {
            request.id: request
            for cell in cells
            for request in cell.requests[: self.seed_count]
            if request.seed not in cell.accuracies
        }
        return sorted(requests.values(), key=lambda request: request.seed)

    def list_unqueued_requests(self, cells: Sequence[TableCell]) -> list[Request]:
        """Return the unfinished requests of `cells` that have no active job."""
        requests = self.list_unfinished_requests(cells)
        return [request for request in requests if request.id not in self.active_run_ids]


def _format_table_name(name: str) -> str:
    return f"{name} {THESIS_TABLES[name].title}"


def draw_selectors() -> None:
    """Draw the table, effort and seed selectors, whose values `load_table_state` reads."""
    url_widgets.selectbox(
        "Table", THESIS_TABLES, DEFAULT_TABLE, "table", width=330, format_func=_format_table_name
    )
    url_widgets.segmented_control("Effort", EFFORTS, DEFAULT_EFFORT, "at")
    url_widgets.segmented_control("Seeds to train", SEED_COUNTS, SEED_COUNTS[0], "seeds")


def load_table_state(store: Store) -> TableState:
    """Load the table, effort and seed count in the URL."""
    name = get_option("table", THESIS_TABLES, DEFAULT_TABLE, _format_table_name)
    table, effort = THESIS_TABLES[name], get_option("at", EFFORTS, DEFAULT_EFFORT)
    datasets = {
        dataset_name: dataset
        for dataset_name in table.datasets
        if (dataset := load_dataset_if_ready(store, dataset_name))
    }
    cells = load_table_cells(store, table, datasets, effort, max(SEED_COUNTS))
    run_ids = {request.id for cell in cells for request in cell.requests}
    return TableState(
        store,
        name,
        effort,
        get_option("seeds", SEED_COUNTS, SEED_COUNTS[0]),
        cells,
        missing_datasets=[name for name in table.datasets if name not in datasets],
        active_run_ids=[job.id for job in list_training_jobs(store) if job.id in run_ids],
    )


def _enqueue_batch(store: Store, requests: list[Request]) -> str:
    """Enqueue `requests` at batch priority, and return the notice that says so."""
    runs = submit_requests(store, requests, priority=JobPriority.BATCH)
    return f"Queued {pluralize(len(runs), 'model')}."


def _enqueue_table(store: Store) -> None:
    state = load_table_state(store)  # the selectors may have changed since the button was drawn
    _enqueue_batch(store, state.list_unqueued_requests(state.cells))


def draw_training_buttons(state: TableState) -> None:
    """Draw the buttons that enqueue the table's missing runs, and cancel its active ones."""
    if requests := state.list_unqueued_requests(state.cells):
        st.button(
            f"Train {pluralize(len(requests), 'model')}",
            key="train-table",
            on_click=_enqueue_table,
            args=(state.store,),
            type="primary",
            icon=":material/play_arrow:",
        )
    if state.active_run_ids:
        st.button(
            f"Cancel {pluralize(len(state.active_run_ids), 'job')}",
            key="cancel-table",
            on_click=cancel_jobs_in_reverse,
            args=(state.store, state.active_run_ids),
        )


def draw_blockers(state: TableState) -> None:
    """Draw what keeps cells empty: the first failed run's error, and datasets to download."""
    errors = [
        f"{request.label}: {job.error}"
        for request in state.list_unfinished_requests(state.cells)
        if (job := state.store.jobs.get(request.id)) and job.error
    ]
    if errors:
        st.warning(escape_markdown(f"{pluralize(len(errors), 'run')} failed. {errors[0]}"))
    for name in state.missing_datasets:
        draw_download_prompt(state.store, name)


def _open_cell(store: Store, cell: TableCell) -> None:
    """Open the cell's first run on the Embeddings page, beside its baseline if that is trained."""
    baselines = [store.get_run(cell.baseline.id)] if cell.baseline else []
    requests = [run.request for run in (*baselines, cell.runs[0]) if run.is_finished]
    for request in requests:
        enqueue_run(store, request)  # a run that shared another's training has no job record yet
    open_runs(requests)
    switch_page("embeddings")


def _handle_click(state: TableState, index: int) -> None:
    """Open a measured cell. For any other cell, row or column, offer to train its missing runs."""
    group = list_cell_groups(state.table, state.cells)[index]
    if index < len(state.cells) and state.cells[index].runs:
        _open_cell(state.store, state.cells[index])
    elif requests := state.list_unqueued_requests(group.cells):
        model_count = pluralize(len(requests), "model")
        question = f"Train {group.title}: {model_count} at {state.effort} effort?"
        action = partial(_enqueue_batch, state.store, requests)
        request_confirmation(Confirmation(question, "Train", action))


def draw_table(state: TableState) -> None:
    """Draw the table, its caption, and how each method compares with its baseline."""
    table, cells, can_train = state.table, state.cells, get_access_policy().can_run_batches

    def is_trainable(cell: TableCell) -> bool:
        return can_train and bool(state.list_unqueued_requests([cell]))

    def export_json() -> str:
        return json.dumps(build_reproduction_document(table, cells, state.effort))

    markup = render_reproduction_html(table, cells, is_trainable)
    draw_gallery(markup, f"cell-{state.name}-{state.effort}", partial(_handle_click, state))
    training_hint = "Click an empty cell or a heading to train it. " if can_train else ""
    draw_caption(
        "Each cell has the measured accuracy in percent, above the published one and the "
        f"difference. Green is over {100 * MATCH_TOLERANCE:.0f} points above the thesis, and "
        f"orange as far below. Click a measured cell to inspect its run. {training_hint}"
        + escape_markdown(f"{table.protocol} {describe_seed_counts(cells)}"),
        download=(f"table-{state.name}.json", export_json),
    )
    comparisons = describe_table_comparisons(cells)
    st.markdown("\n".join(f"- {escape_markdown(sentence)}" for sentence in comparisons))
    citation = escape_markdown(THESIS_CITATION)
    st.caption(f"Published values: {citation}. Cells illegible in our copy are left out.")
