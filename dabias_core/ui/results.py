"""The runs and views of a page: select the runs, load their views, and lay them out."""

from collections.abc import Callable, Iterator, Sequence

import streamlit as st

from dabias_core.catalog.array_record import ArrayRecord
from dabias_core.catalog.datasets import DATASETS
from dabias_core.catalog.methods import METHODS
from dabias_core.catalog.views import ViewConfig
from dabias_core.errors import DabiasError
from dabias_core.experiments.requests import find_incompatibility
from dabias_core.formatting import format_list
from dabias_core.jobs.client import ResultClient, ResultPending
from dabias_core.jobs.starter_runs import STARTER_METHODS
from dabias_core.plotting.style import get_column_count
from dabias_core.store.runs import Run
from dabias_core.ui.captions import escape_markdown
from dabias_core.ui.session import NothingToShow, Session
from dabias_core.ui.waiting import wait_for_jobs

type RunViews[Result] = list[tuple[Run, Result]]


def get_default_method(session: Session) -> str:
    """Return the method to propose first: `auto` for imported data, else the first starter."""
    return STARTER_METHODS[0] if session.dataset.name in DATASETS else "auto"


def draw_training_prompt(session: Session, method: str | None = None) -> NothingToShow:
    """Draw a button that trains `method` (None: the default method) and its baseline.

    Returns the exception that ends the page. Raises `DabiasError` if the method cannot run.
    """
    info = METHODS[method or get_default_method(session)]
    if reason := find_incompatibility(session.dataset, session.task, info):
        raise DabiasError(reason)

    with st.container(border=True):
        task = f"**{escape_markdown(str(session.task))}**"
        if session.runs:
            st.markdown(f"{escape_markdown(info.short)} has no run yet for {task}.")
        else:
            st.markdown(f"There is no run yet for {task}.")
        label = escape_markdown(f"Train {info.short}{' and its baseline' if info.baseline else ''}")
        st.button(
            label,
            on_click=session.train_with_baseline,
            args=(info,),
            type="primary",
            icon=":material/play_arrow:",
        )
    return NothingToShow()


def select_runs(session: Session) -> list[Run]:
    """Draw the run selector, and return the selected runs. Raises `NothingToShow` if none is."""
    if not session.runs:
        raise draw_training_prompt(session)
    if not (runs := session.draw_run_selector()):
        st.caption("Select at least one run above.")
        raise NothingToShow
    return runs


def load_ready_views[Result: ArrayRecord](
    session: Session, runs: Sequence[Run], view: ViewConfig[Result]
) -> RunViews[Result]:
    """Return those of `runs` whose `view` is stored, each with its result.

    The other views are enqueued, and their progress is drawn. Raises `NothingToShow` if no view is
    stored yet.
    """
    client, views = ResultClient(session.store), []
    pending_jobs: dict[str, Callable[[], object]] = {}
    for run in runs:
        try:
            views.append((run, client.get_view(run, view)))
        except ResultPending as pending:
            pending_jobs |= pending.jobs
    with st.container():  # always present, so that the elements below keep their position
        if wait_for_jobs(session.store, pending_jobs, column_count=2):
            st.rerun()
    if not views:
        raise NothingToShow
    return views


def draw_vector_input_note(session: Session, views: RunViews) -> None:
    """Name the runs whose inputs are feature vectors, which look like noise as images."""
    dataset, labels = session.dataset, []
    for run, _ in views:
        inputs = dataset.select_inputs_for_method(run.request.info)
        if inputs.get_input_shape(session.task)[1] == 1:
            labels.append(run.request.label)
    if not labels:
        return
    note = f"The inputs of {format_list(labels)} are feature vectors, drawn as squares, row by row."
    if not dataset.is_vector_data:
        note += " DRCN and other ConvNets take the photos as input."
    st.caption(escape_markdown(note))


def iterate_run_columns[Result](views: RunViews[Result]) -> Iterator[tuple[Run, Result]]:
    """Yield each run and its result inside its own column, which has the run's label as title."""
    column_count = max(2, get_column_count(len(views)))
    for start in range(0, len(views), column_count):
        for column, (run, result) in zip(st.columns(column_count), views[start:], strict=False):
            with column:
                st.markdown(f"**{escape_markdown(run.request.label)}**")
                yield run, result
