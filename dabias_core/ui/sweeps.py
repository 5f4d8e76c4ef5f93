"""The Compare page's sweeps: the form that starts one, its progress and its tables."""

from functools import lru_cache, partial

import streamlit as st

from dabias_core.catalog.methods import METHODS
from dabias_core.catalog.parameters import EFFORTS
from dabias_core.catalog.sweeps import SELECTION_RULE_LABELS, Sweep
from dabias_core.datasets.dataset import Dataset
from dabias_core.errors import DabiasError
from dabias_core.experiments.requests import validate_settings
from dabias_core.experiments.sweeps.plan import SweepPlan, make_sweep_plan
from dabias_core.experiments.sweeps.results import SweepResults
from dabias_core.plotting import sweep_tables
from dabias_core.plotting.sentences.extremes import format_names
from dabias_core.plotting.sweep_exports import SWEEP_COMMAND, SWEEP_EXPORTERS
from dabias_core.store.home import Store
from dabias_core.store.job_database import JobPriority
from dabias_core.ui import url_widgets
from dabias_core.ui.access_control import get_access_policy
from dabias_core.ui.captions import draw_caption, escape_markdown, make_csv_download
from dabias_core.ui.components import draw_chart, draw_gallery
from dabias_core.ui.progress import cancel_jobs_in_reverse, list_training_jobs
from dabias_core.ui.session import Session, submit_requests
from dabias_core.ui.url_state import get_value, normalize_url, update_url
from dabias_core.ui.url_widgets import Tab

TASK_SET_LABELS = {
    "this": "This task",
    "all-pairs": "All pairs",
    "leave-one-out": "Leave one domain out",
}
EXPORT_LABELS = ("CSV", "Markdown", "LaTeX", "BibTeX", "TOML")  # in the order of SWEEP_EXPORTERS
MAX_LISTED_FAILURES = 5
SHORT_ID_LENGTH = 6


@lru_cache(maxsize=16)
def _make_cached_plan(dataset: Dataset, sweep_json: str) -> SweepPlan:
    return make_sweep_plan(dataset, Sweep.model_validate_json(sweep_json))


def _start_sweep(store: Store, plan: SweepPlan) -> None:
    store.save_sweep(plan.sweep)
    submit_requests(store, plan.requests, priority=JobPriority.BATCH)


def _draw_form(session: Session) -> None:
    if not get_access_policy().can_run_batches:
        st.info("In class mode, the server's owner starts sweeps, with `dabias sweep`.")
        return
    with st.form("new-sweep", border=False, enter_to_submit=False):
        methods = st.multiselect(
            "Methods",
            [name for name, info in METHODS.items() if not info.ceiling],
            ["sca", "meda"],
            format_func=lambda name: METHODS[name].short,
            help="Each method's baseline, a source-only baseline and a target-supervised upper "
            "bound are added.",
        )
        with st.container(horizontal=True):
            task_set = st.segmented_control(
                "Tasks",
                TASK_SET_LABELS,
                default="this",
                required=True,
                format_func=TASK_SET_LABELS.__getitem__,
            )
            effort = st.segmented_control("Effort", EFFORTS, default="quick", required=True)
            # With limits, the browser would show a rejected value and send the previous one.
            seed_count = st.number_input("Seeds", value=3, width=130)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            trial_count = st.number_input(
                "Trials",
                value=1,
                width=130,
                help="Hyperparameter settings per method: its defaults, then a random search.",
            )
            selection = st.segmented_control(
                "Model selection",
                SELECTION_RULE_LABELS,
                default="source",
                required=True,
                format_func=SELECTION_RULE_LABELS.__getitem__,
            )
            if not st.form_submit_button("Start", type="primary", icon=":material/play_arrow:"):
                return
    task = session.task
    values = {
        "dataset": task.dataset,
        "tasks": [{"source": task.sources, "target": task.target}]
        if task_set == "this"
        else task_set,
        "methods": methods,
        "effort": effort,
        "seeds": seed_count,
        "trials": trial_count,
        "selection": selection,
    }
    try:
        if not methods:
            raise DabiasError("Methods is empty; select at least one.")
        sweep = validate_settings(Sweep, values)
        _start_sweep(session.store, _make_cached_plan(session.dataset, sweep.model_dump_json()))
    except DabiasError as error:
        st.error(escape_markdown(str(error)))
        return
    update_url(sweep=sweep.id)
    st.rerun()


def _format_title(sweep: Sweep) -> str:
    names = (METHODS[name].short if name in METHODS else name for name in sweep.methods)
    if isinstance(sweep.tasks, str):
        tasks = TASK_SET_LABELS[sweep.tasks]
    else:
        tasks = format_names(
            [f"{' + '.join(task.source)} to {task.target}" for task in sweep.tasks]
        )
    return f"{', '.join(names)}. {tasks}, {sweep.effort} ({sweep.id[:SHORT_ID_LENGTH]})"


def _draw_cancel_or_resume_button(store: Store, results: SweepResults) -> None:
    run_ids = {request.id for request in results.plan.requests}
    if active_ids := [job.id for job in list_training_jobs(store) if job.id in run_ids]:
        st.button(
            "Cancel", key="cancel-sweep", on_click=cancel_jobs_in_reverse, args=(store, active_ids)
        )
    else:
        label = "Resume" if results.pending_requests else "Try again"
        st.button(label, on_click=_start_sweep, args=(store, results.plan))


def _draw_progress(store: Store, results: SweepResults) -> None:
    run_count, failures = len(results.plan.requests), list(sweep_tables.describe_failures(results))
    if unfinished_count := len(results.pending_requests) + len(failures):
        with st.container(horizontal=True, vertical_alignment="center"):
            finished_count = max(0, run_count - unfinished_count)
            st.progress(
                finished_count / run_count, f"{finished_count} of {run_count} runs finished"
            )
            if get_access_policy().can_run_batches:
                _draw_cancel_or_resume_button(store, results)
    for failure in failures[:MAX_LISTED_FAILURES]:
        st.warning(escape_markdown(failure))


def _draw_summary(results: SweepResults) -> None:
    selection_rule = escape_markdown(sweep_tables.describe_selection_rule(results))
    st.markdown(f"**{selection_rule}** {escape_markdown(sweep_tables.describe_scope(results))}")
    draw_gallery(
        sweep_tables.render_table_html(sweep_tables.build_summary_table(results)), "sweep-summary"
    )
    draw_caption(
        escape_markdown(sweep_tables.describe_columns(results)),
        sweep_tables.describe_leaders(results),
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        for label, (file_name, export) in zip(EXPORT_LABELS, SWEEP_EXPORTERS.items(), strict=True):
            st.download_button(
                label,
                partial(export, results),
                file_name,
                on_click="ignore",
                icon=":material/download:",
            )
        st.caption(f"`{SWEEP_COMMAND}` reproduces this table.", width="content")


def _draw_accuracy_against_time(results: SweepResults) -> None:
    figure = sweep_tables.plot_accuracy_against_time(results)
    draw_chart(figure, "time", "Accuracy against training time")
    draw_caption(
        "Up and to the left is better. Baselines are hollow, and target-supervised upper bounds "
        "are stars.",
        download=make_csv_download("accuracy-against-time", figure),
    )


def _draw_task_table(results: SweepResults) -> None:
    draw_gallery(sweep_tables.render_table_html(sweep_tables.build_task_table(results)), "per-task")


def _draw_welch_table(results: SweepResults) -> None:
    draw_gallery(sweep_tables.render_table_html(sweep_tables.build_welch_table(results)), "welch")
    draw_caption(
        f"{sweep_tables.WELCH_CAPTION} The test is that of thesis Table 7.4, and is undefined if "
        "all seeds give the same accuracy."
    )


def _draw_sweep_selector(session: Session, sweeps: dict[str, Sweep]) -> Sweep:
    requested = get_value("sweep") or ""
    # An older link has the sweep's title, which ends with its short id in parentheses.
    linked_ids = [sweep_id for sweep_id in sweeps if f"({sweep_id[:SHORT_ID_LENGTH]})" in requested]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        selected_id = url_widgets.selectbox(
            "Sweep",
            sweeps,
            next(iter(linked_ids or sweeps)),
            "sweep",
            format_func=lambda sweep_id: _format_title(sweeps[sweep_id]),
            label_visibility="collapsed",
        )
        with st.popover("New sweep", icon=":material/add:"):
            _draw_form(session)
    if requested and selected_id[:SHORT_ID_LENGTH] not in requested:
        st.warning(escape_markdown(f"The sweep {requested!r} is unavailable; this is another one."))
    else:
        normalize_url(sweep=selected_id)
    return sweeps[selected_id]


def draw_sweeps(session: Session) -> None:
    """Draw the selected sweep of the session's dataset, or the form if the dataset has none."""
    store, dataset, task = session.store, session.dataset, session.task
    sweeps = {sweep.id: sweep for sweep in store.list_sweeps() if sweep.dataset == dataset.name}
    if not sweeps:
        st.caption(
            "A sweep gives every method the same tasks, seeds and search budget, and tests whether "
            "their differences are significant."
        )
        _draw_form(session)
        return
    sweep = _draw_sweep_selector(session, sweeps)
    if not any(
        sweep_task.target == task.target and set(sweep_task.source) == set(task.sources)
        for sweep_task in sweep.expand_tasks(dataset.domain_names)
    ):
        st.caption(escape_markdown(f"This sweep does not include the task in the sidebar, {task}."))
    results = SweepResults(store, _make_cached_plan(dataset, sweep.model_dump_json()))
    _draw_progress(store, results)
    _draw_summary(results)
    tabs = [
        Tab("Accuracy against time", partial(_draw_accuracy_against_time, results)),
        Tab("Per task", partial(_draw_task_table, results), url_value="Task by task"),
        Tab("Welch's test", partial(_draw_welch_table, results)),
    ]
    url_widgets.tabs(tabs, "sweep-detail")
