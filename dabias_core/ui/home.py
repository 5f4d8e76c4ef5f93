"""The sections of the Home page."""

import streamlit as st

from dabias_core.catalog.methods import METHODS
from dabias_core.errors import DabiasError
from dabias_core.experiments.requests import find_incompatibility, make_baseline_request
from dabias_core.inspection.registry import EmbeddingConfig
from dabias_core.jobs.starter_runs import STARTER_METHODS
from dabias_core.plotting import gallery as html
from dabias_core.plotting.embeddings import ColorBy
from dabias_core.plotting.sentences.overview import describe_accuracies
from dabias_core.plotting.style import escape_label
from dabias_core.plotting.verdicts import describe_baseline_comparison
from dabias_core.store.runs import Run
from dabias_core.ui import url_widgets
from dabias_core.ui.components import draw_gallery
from dabias_core.ui.embeddings import draw_embedding_panels
from dabias_core.ui.results import draw_training_prompt, get_default_method, load_ready_views
from dabias_core.ui.session import Session
from dabias_core.ui.url_state import normalize_url

SAMPLE_COUNT = 10
MAX_OTHER_METHODS = 3
COLOR_OPTIONS: tuple[ColorBy, ...] = ("Domain", "Class")
# The script name, label, Material icon and caption of each link.
PAGE_LINKS = [
    ("bias", "Audit the bias", "troubleshoot", "Measure the shift, here or in your own data."),
    ("train", "Train a method", "play_circle", "Select methods and follow their training."),
    ("lessons", "Take a lesson", "school", "Eight concepts, in a few minutes each."),
]


def draw_domain_samples(session: Session) -> None:
    """Draw a row of source samples beside a row of target samples."""
    dataset, task = session.dataset, session.task
    domains_by_role = {"Source": task.sources, "Target": (task.target,)}
    columns = st.columns(2, gap="medium")
    for column, (role, domains) in zip(columns, domains_by_role.items(), strict=True):
        sample_indices = [
            dataset.examples(domains[index % len(domains)], SAMPLE_COUNT)[index]
            for index in range(SAMPLE_COUNT)
        ]
        label = html.build_annotated_label(role, ", ".join(domains))
        tiles = html.build_sample_tiles(dataset, sample_indices)
        with column:
            draw_gallery(html.build_table([(label, tiles)]), f"home-{domains[0]}")


def _find_run_pair(session: Session, method: str) -> tuple[Run | None, Run | None]:
    """Return the baseline's run and the method's: with default settings, or else the latest."""
    info = METHODS[method]
    runs = [run for run in reversed(session.runs.values()) if run.request.method == method]
    run = max(
        runs, key=lambda run: (run.is_finished, run.request.label == info.short), default=None
    )
    if info.baseline is None:
        return None, run
    request = make_baseline_request(session.dataset, run.request) if run else None
    return session.runs.get(request.label if request else METHODS[info.baseline].short), run


def _list_methods(session: Session) -> list[str]:
    """Return the starter methods, then the latest other methods that have a run on the task."""
    starters = [get_default_method(session), *STARTER_METHODS]
    trained = dict.fromkeys(run.request.method for run in session.runs.values())
    excluded = {*starters, *(METHODS[name].baseline for name in (*starters, *trained))}
    others = [name for name in trained if name not in excluded][-MAX_OTHER_METHODS:]
    return [
        name
        for name in dict.fromkeys((*starters, *others))
        if not find_incompatibility(session.dataset, session.task, METHODS[name])
    ]


def _count_runs(session: Session, method: str) -> tuple[int, int]:
    """Return how many of the runs of `method` and its baseline are finished, and how many exist."""
    runs = [run for run in _find_run_pair(session, method) if run]
    return sum(run.is_finished for run in runs), len(runs)


def _describe_run_pair(session: Session, baseline: Run | None, run: Run | None) -> str:
    sentences = []
    first = baseline if baseline and baseline.is_finished else run
    if first and first.is_finished:
        accuracies = describe_accuracies(
            session.dataset, first.result.source_accuracy, first.result.target_accuracy
        )
        sentences.append(f"{first.request.label} scores {accuracies}.")
    if run and run.is_finished:
        info = run.request.info
        if first is baseline and run.result.target_accuracy is not None:
            sentences.append(f"{describe_baseline_comparison(session.evaluate_run(run))}.")
        sentences.append(f"{info.title} ({info.short}): {info.summary}")
    return " ".join(sentences)


def draw_method_comparison(session: Session) -> None:
    """Draw a method selector, and the embeddings of that method's baseline and of the method."""
    default_info = METHODS[get_default_method(session)]
    if reason := find_incompatibility(session.dataset, session.task, default_info):
        raise DabiasError(reason)
    methods = _list_methods(session)
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        method = url_widgets.segmented_control(
            "Method",
            methods,
            default=max(methods, key=lambda name: _count_runs(session, name)),
            key="method",
            format_func=lambda name: METHODS[name].short,
            label_visibility="collapsed",
        )
        color_by = url_widgets.segmented_control(
            "Color by", COLOR_OPTIONS, COLOR_OPTIONS[0], "colour", label_visibility="collapsed"
        )
    baseline, method_run = _find_run_pair(session, method)
    if method_run is None:
        draw_training_prompt(session, method)
    elif method_run.is_finished:
        normalize_url(method=method)  # the default changes as other runs finish
    runs = [run for run in (baseline, method_run) if run]
    embeddings = load_ready_views(session, runs, EmbeddingConfig())
    prefixes = {runs[0].id: "Before: ", runs[1].id: "After: "} if len(runs) == 2 else {}
    titles = [escape_label(prefixes.get(run.id, "") + run.request.label) for run, _ in embeddings]
    finding = _describe_run_pair(session, baseline, method_run)
    draw_embedding_panels(session, embeddings, color_by, finding, titles)


def draw_page_links() -> None:
    """Draw the cards that link to the Bias, Train and Lessons pages."""
    columns = st.columns(len(PAGE_LINKS), border=True)
    for column, (name, label, icon, caption) in zip(columns, PAGE_LINKS, strict=True):
        column.page_link(f"pages/{name}.py", label=f"**{label}**", icon=f":material/{icon}:")
        column.caption(caption)
