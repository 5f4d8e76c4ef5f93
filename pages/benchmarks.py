"""Do the thesis's tables come out the same here?"""

import json
from functools import partial

import streamlit as st

from dabias_core.catalog.parameters import EFFORTS
from dabias_core.catalog.request import Request
from dabias_core.catalog.tables import CITATION, TABLES
from dabias_core.experiment.reproduction import Cell, cells, verdicts
from dabias_core.figures.reproduction import (
    NEAR,
    as_document,
    as_html,
    list_cell_groups,
    seeds_note,
)
from dabias_core.jobs.queue import enqueue_run
from dabias_core.store.index import Priority
from dabias_core.ui import url_widgets
from dabias_core.ui.components import gallery
from dabias_core.ui.confirmation import Confirmation, request_confirmation
from dabias_core.ui.datasets import offer_dataset, ready_dataset
from dabias_core.ui.notes import heading, plain, reading
from dabias_core.ui.progress import cancel_all, trainings
from dabias_core.ui.session import the_store, train
from dabias_core.ui.task_selector import open_runs
from dabias_core.ui.url_state import get_option, switch_page
from dabias_core.words import counted

SEEDS = (1, 3, 10)
DEFAULT_TABLE, DEFAULT_EFFORT = "6.2", "standard"
store = the_store()


def format_table_name(name: str) -> str:
    return f"{name} {TABLES[name].title}"


def load_cells() -> list[Cell]:
    """Return the cells of the table and effort in the URL."""
    table = TABLES[get_option("table", TABLES, DEFAULT_TABLE, format_table_name)]
    datasets = {each: found for each in table.datasets if (found := ready_dataset(store, each))}
    return cells(store, table, datasets, get_option("at", EFFORTS, DEFAULT_EFFORT), max(SEEDS))


def list_missing_requests(selected: list[Cell]) -> dict[str, Request]:
    """Map run ids to the cells' unfinished requests, for the URL's number of seeds."""
    seed_count = get_option("seeds", SEEDS, SEEDS[0])
    requests = (
        request
        for cell in selected
        for request in cell.requests[:seed_count]
        if request.seed not in cell.accuracies
    )
    return {request.id: request for request in sorted(requests, key=lambda each: each.seed)}


def list_unqueued_requests(selected: list[Cell]) -> list[Request]:
    missing = list_missing_requests(selected)
    return [request for run_id, request in missing.items() if run_id not in active_ids]


def inspect(cell: Cell) -> None:
    """Open the cell's first run, beside its baseline if that is trained."""
    runs = [store.run(cell.baseline.id)] if cell.baseline else []
    requests = [run.request for run in (*runs, cell.runs[0]) if run.finished]
    for request in requests:
        enqueue_run(store, request)  # lists a run that a twin's training finished
    open_runs(requests)
    switch_page("embeddings")


def queue_requests(requests: list[Request]) -> str:
    return f"Queued {counted(len(train(store, requests, priority=Priority.BATCH)), 'model')}."


def queue_table() -> None:
    """Read the selectors now: they may have changed since the button was drawn."""
    queue_requests(list_unqueued_requests(load_cells()))


def handle_pick(index: int) -> None:
    """Open a measured cell. For any other cell, row or column, offer to train what it lacks."""
    group = list_cell_groups(table, shown)[index]
    if index < len(shown) and shown[index].runs:
        inspect(shown[index])
    elif requests := list_unqueued_requests(group.cells):
        question = f"Train {group.title}: {counted(len(requests), 'model')} at {effort} effort?"
        request_confirmation(Confirmation(question, "Train", partial(queue_requests, requests)))


def is_trainable(cell: Cell) -> bool:
    return not store.visitor and bool(list_unqueued_requests([cell]))


heading("Benchmarks", "Do the thesis's tables come out the same here?")
controls = st.container(horizontal=True, vertical_alignment="bottom")
with controls:
    name = url_widgets.selectbox(
        "Table", TABLES, DEFAULT_TABLE, "table", width=330, format_func=format_table_name
    )
    effort = url_widgets.segmented_control("Effort", EFFORTS, DEFAULT_EFFORT, "at")
    url_widgets.segmented_control("Seeds to train", SEEDS, SEEDS[0], "seeds")

table, shown = TABLES[name], load_cells()
table_ids = {request.id for cell in shown for request in cell.requests}
active_ids = [job.id for job in trainings(store) if job.id in table_ids]
if (unqueued := list_unqueued_requests(shown)) and not store.visitor:
    controls.button(
        f"Train {counted(len(unqueued), 'model')}",
        key="train-table",
        on_click=queue_table,
        type="primary",
        icon=":material/play_arrow:",
    )
if active_ids and not store.visitor:
    controls.button(
        f"Cancel {len(active_ids)}",
        key="cancel-table",
        on_click=cancel_all,
        args=(store, active_ids),
    )
missing = list_missing_requests(shown)
failed = [job for run_id in missing if (job := store.index.get(run_id)) and job.error]
for job in failed[:1]:
    st.warning(plain(f"{len(failed)} failed. {missing[job.id].label}: {job.error}"))
# From the cells, and not from the store again: a dataset may have become ready meanwhile.
for each in dict.fromkeys(table.tasks[cell.task].dataset for cell in shown if not cell.requests):
    offer_dataset(store, each)

gallery(as_html(table, shown, is_trainable), f"cell-{name}-{effort}", on_pick=handle_pick)
training_hint = "" if store.visitor else "Click an empty cell or a heading to train it. "
reading(
    "Each cell has the measured accuracy in percent, over the published one and the difference. "
    f"Green is over {100 * NEAR:.0f} points above the thesis, and orange as far below. "
    f"Click a measured cell to look inside its run. {training_hint}"
    f"{plain(table.protocol)} {plain(seeds_note(shown))}",
    download=(f"table-{name}.json", lambda: json.dumps(as_document(table, shown, effort))),
)
st.markdown("\n".join(f"- {plain(verdict)}" for verdict in verdicts(shown)))
st.caption(plain(f"Published values: {CITATION}. Cells illegible in our copy are left out."))
