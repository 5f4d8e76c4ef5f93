"""The Jacobian spectra page: the input directions that each encoder is sensitive to."""

import numpy as np
import streamlit as st

from dabias_core.inspection.registry import JacobiansConfig, JacobiansResult
from dabias_core.plotting import gallery
from dabias_core.plotting.sentences.inspection import (
    describe_effective_ranks,
    describe_leading_direction,
)
from dabias_core.plotting.sentences.nouns import get_input_noun, get_sample_noun
from dabias_core.plotting.spectra import build_singular_vector_table, build_spectra_figure
from dabias_core.ui import url_widgets
from dabias_core.ui.captions import (
    draw_caption,
    draw_page_heading,
    make_csv_download,
    make_npz_download,
)
from dabias_core.ui.components import draw_chart, draw_gallery
from dabias_core.ui.results import RunViews, draw_vector_input_note, load_ready_views, select_runs
from dabias_core.ui.session import load_page_session
from dabias_core.ui.url_state import get_option

EXAMPLES_PER_DOMAIN = 10
DEFAULT_POSITION = 3  # among the target's examples; for digits it is a 3
SCALE_LABELS = {"Normalised": "Normalized", "Raw": "Raw"}  # by the URL parameter's value
session = load_page_session()
dataset, task = session.dataset, session.task
noun, input_noun = get_sample_noun(dataset), get_input_noun(dataset)


def draw_sample_selector(indices: np.ndarray) -> tuple[int, int]:
    """Draw the samples at `indices` (domains, samples), and return the selected one's position."""
    selected_index = get_option(
        "sample", indices.ravel().tolist(), int(indices[-1, DEFAULT_POSITION])
    )
    rows = [
        (domain, gallery.build_selectable_tiles(dataset, row[:EXAMPLES_PER_DOMAIN], selected_index))
        for domain, row in zip(task.domains, indices.tolist(), strict=True)
    ]
    st.caption(f"Choose one {noun}")
    url_widgets.gallery(gallery.build_table(rows), "sample")
    domain_index, position = np.argwhere(indices == selected_index)[0]  # small domains repeat
    return domain_index, position


def draw_singular_vectors(jacobians: RunViews[JacobiansResult]) -> None:
    """Draw the sample selector, and each run's leading singular vectors at that sample."""
    st.subheader("Most sensitive input directions", anchor=False)
    draw_vector_input_note(session, jacobians)
    selector_column, vector_column = st.columns(2, gap="large")
    with selector_column:
        position = draw_sample_selector(jacobians[0][1].indices)
    with vector_column:
        draw_gallery(build_singular_vector_table(dataset, jacobians, position), "directions")
    values = {run.request.label: result.singular_values[position] for run, result in jacobians}
    draw_caption(
        "The leading right singular vectors. Adding the first to the input changes the features "
        "more than any other small perturbation of the same norm. Red is positive and blue "
        "negative (for color images, gray is zero).",
        describe_leading_direction(values, noun),
        make_npz_download("jacobians", jacobians),
    )


draw_page_heading(
    "Jacobian spectra", "What is each representation sensitive to, and what does it ignore?"
)
runs = select_runs(session)

with st.container(horizontal=True, vertical_alignment="center"):
    scale = url_widgets.segmented_control(
        "Scale", SCALE_LABELS, "Normalised", "scale", format_func=SCALE_LABELS.__getitem__,
        label_visibility="collapsed",
    )  # fmt: skip
    axis = url_widgets.segmented_control(
        "Axis", ("Log", "Linear"), "Log", "axis", label_visibility="collapsed"
    )
    value_count = url_widgets.segmented_control(
        "Values", (20, 50, 100, 500), 50, "values", format_func="First {}".format,
        label_visibility="collapsed",
    )  # fmt: skip
    by_domain = url_widgets.toggle("By domain", False, "by-domain")

jacobians = load_ready_views(session, runs, JacobiansConfig())
figure = build_spectra_figure(
    jacobians, value_count, normalize=scale != "Raw", log_scale=axis == "Log", by_domain=by_domain
)
figure.layout.uirevision = f"{scale} {axis} {value_count} {by_domain}"
draw_chart(figure, "spectra", "Mean singular values of each encoder's Jacobian")
effective_ranks = {run.request.label: result.effective_rank for run, result in jacobians}
draw_caption(
    f"The Jacobian is the derivative of the features with respect to the {input_noun}s. A spectrum "
    "that decays fast means that few input directions affect the features. Bands span the 10th to "
    f"90th percentile of the sampled test {noun}s. The effective rank estimates the number of such "
    "directions, and cannot exceed the number of features.",
    describe_effective_ranks(effective_ranks),
    make_csv_download("spectra", figure),
)
draw_singular_vectors(jacobians)
