"""The Filters page: each selected run's first layer, and the samples that activate it most."""

from math import ceil

import streamlit as st

from dabias_core.inspection.registry import FiltersConfig, FiltersResult, FilterType
from dabias_core.plotting.filters import (
    build_feature_map_grid,
    build_filter_grid,
    build_top_sample_table,
)
from dabias_core.plotting.sentences.inspection import (
    compute_activation_shift,
    describe_activation_shift,
)
from dabias_core.plotting.sentences.nouns import get_sample_noun
from dabias_core.store.runs import Run
from dabias_core.ui import url_widgets
from dabias_core.ui.captions import draw_caption, draw_page_heading, make_npz_download
from dabias_core.ui.components import draw_gallery
from dabias_core.ui.results import (
    draw_vector_input_note,
    iterate_run_columns,
    load_ready_views,
    select_runs,
)
from dabias_core.ui.session import load_page_session
from dabias_core.ui.url_state import get_option

PAGE_SIZE = 36
FILTER_TYPE_LABELS: dict[FilterType, str] = {
    "weights": "first-layer weights",
    "kernels": "convolution kernels",
    "gradients": "input gradients",
}
session = load_page_session()
dataset, task = session.dataset, session.task


def get_unit_key(run: Run) -> str:
    """Return the name of the URL parameter that holds the selected unit of `run`."""
    return f"unit-{run.id[:8]}"


def get_selected_unit(run: Run, result: FiltersResult) -> int:
    """Return the unit in the URL or, by default, the one whose activation varies most."""
    units: list[int] = result.unit_order.tolist()
    return get_option(get_unit_key(run), units, units[0])


def count_pages(result: FiltersResult) -> int:
    """Count the pages that the units of `result` fill."""
    return ceil(len(result.unit_order) / PAGE_SIZE)


def draw_filters(run: Run, result: FiltersResult, page_number: int) -> None:
    """Draw the filters of the 1-based `page_number`, or of the last page if there are fewer."""
    start = PAGE_SIZE * (min(page_number, count_pages(result)) - 1)
    units = result.unit_order[start : start + PAGE_SIZE].tolist()
    label = FILTER_TYPE_LABELS[result.filter_type]
    st.caption(f"{start + 1} to {start + len(units)} of {len(result.unit_order)} {label}")
    filter_grid = build_filter_grid(result, units, get_selected_unit(run, result))
    url_widgets.gallery(filter_grid, get_unit_key(run))
    if feature_map_grid := build_feature_map_grid(dataset, result, units):
        st.caption("Their feature maps of the target image in the last cell")
        draw_gallery(feature_map_grid, f"maps-{run.id}")


draw_page_heading("Filters", "What does each model's first layer respond to?")
filters = load_ready_views(session, select_runs(session), FiltersConfig())
draw_vector_input_note(session, filters)

filter_container = st.container(gap="xsmall")
page_count = max(count_pages(result) for _, result in filters)
page_number = url_widgets.pagination(page_count, "units") if page_count > 1 else 1
with filter_container:
    for run, result in iterate_run_columns(filters):
        draw_filters(run, result, page_number)
mean_activations = {run.request.label: result.mean_activations for run, result in filters}
draw_caption(
    "Red is positive, blue negative and white zero (for color images, gray is zero). Units are "
    "sorted by the variance of their activation. Click one to select it.",
    describe_activation_shift(mean_activations),
    make_npz_download("filters", filters),
)

st.subheader("Top activations of the selected unit", anchor=False)
for run, result in iterate_run_columns(filters):
    unit = get_selected_unit(run, result)
    draw_gallery(build_top_sample_table(dataset, task.domains, result, unit), f"detail-{run.id}")
    shift = compute_activation_shift(result.mean_activations[unit])
    st.caption(f"On the target its mean activation shifts by {shift:.1f} standard deviations.")
draw_caption(
    f"The test {get_sample_noun(dataset)}s that activate the unit most, in each domain. A "
    "domain-invariant unit responds to the same pattern in each."
)
