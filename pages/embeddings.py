"""The Embeddings page: 2-D projections of the selected runs' features."""

from typing import Any

import streamlit as st

from dabias_core.inspection.registry import (
    MAX_VISITOR_POINTS,
    NEIGHBOR_COUNTS,
    PERPLEXITIES,
    POINT_COUNTS,
    PROJECTIONS,
    EmbeddingConfig,
    Projection,
)
from dabias_core.plotting.embeddings import COLOR_BY_LABELS, ColorBy
from dabias_core.plotting.sentences.inspection import (
    describe_class_separation,
    describe_domain_mixing,
)
from dabias_core.ui import url_widgets
from dabias_core.ui.access_control import get_access_policy
from dabias_core.ui.captions import draw_page_heading
from dabias_core.ui.embeddings import draw_embedding_panels
from dabias_core.ui.results import load_ready_views, select_runs
from dabias_core.ui.session import load_page_session

DEFAULTS = EmbeddingConfig()


def draw_settings(projection: Projection, replay: bool) -> EmbeddingConfig:
    """Draw the widgets that apply to `projection`, and return the resulting config."""
    is_unrestricted = get_access_policy().can_customize_settings
    counts = [count for count in POINT_COUNTS if is_unrestricted or count <= MAX_VISITOR_POINTS]
    points = url_widgets.select_slider("Points", counts, DEFAULTS.points, "points", disabled=replay)
    settings: dict[str, Any] = {} if replay else {"points": points}
    if projection == "tsne":
        settings["perplexity"] = url_widgets.select_slider(
            "Perplexity", PERPLEXITIES, DEFAULTS.perplexity, "perplexity",
            help="The effective number of nearest neighbors per sample in t-SNE.",
        )  # fmt: skip
    if projection == "umap":
        settings["neighbours"] = url_widgets.select_slider(
            "Neighbors", NEIGHBOR_COUNTS, DEFAULTS.neighbours, "neighbors",
            help="The number of nearest neighbors per sample in UMAP's graph.",
        )  # fmt: skip
    return EmbeddingConfig(projection=projection, replay=replay, **settings)


session = load_page_session()
draw_page_heading("Embeddings", "Do the domains overlap, and do the classes separate?")
runs = select_runs(session)

with st.container(horizontal=True, vertical_alignment="center"):
    projection = url_widgets.segmented_control(
        "Projection", PROJECTIONS, DEFAULTS.projection, "with",
        format_func=PROJECTIONS.__getitem__, label_visibility="collapsed",
    )  # fmt: skip
    color_by: ColorBy = url_widgets.segmented_control(
        "Color by", COLOR_BY_LABELS, "Domain", "colour",
        format_func=COLOR_BY_LABELS.__getitem__, label_visibility="collapsed",
    )  # fmt: skip
    replay = url_widgets.toggle("Play through training", False, "replay")
    with st.popover("Settings", icon=":material/tune:"):
        config = draw_settings(projection, replay)

embeddings = load_ready_views(session, runs, config)
evaluations = {run.request.label: run.history.checkpoints[-1] for run, _ in embeddings}
separabilities = {label: record.domain_separability for label, record in evaluations.items()}
separations = {label: record.class_separation for label, record in evaluations.items()}
summary = f"{describe_domain_mixing(separabilities)} {describe_class_separation(separations)}"
draw_embedding_panels(session, embeddings, color_by, summary, projection=projection)
