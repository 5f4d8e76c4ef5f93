"""The chart and gallery components.

`st.plotly_chart` resets zoom and selection whenever its figure changes, and `st.image` interpolates
enlarged images. These components do neither, need no build step, and load nothing from other hosts.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from math import ceil, isqrt
from pathlib import Path
from typing import Any

import numpy as np
import plotly
import plotly.graph_objects as go
import streamlit as st
from markupsafe import Markup

from dabias_core.datasets.dataset import Dataset
from dabias_core.plotting.gallery import STYLESHEET_PATH, encode_data_uri
from dabias_core.plotting.serialization import SerializedFigure, serialize_figure
from dabias_core.ui.assets import read_asset

MAX_SPRITE_WIDTH = 4096  # in pixels; thumbnails are subsampled to fit
PLOTLY_FILE = Path(plotly.__file__).parent / "package_data" / "plotly.min.js"
PLOTLY_URL = f"dabias/plotly-{plotly.__version__}.js"


# Registered on first use, because the registry does not exist before the server has started.
@cache
def _register_chart() -> Callable[..., Any]:
    assets = {kind: read_asset(f"chart.{kind}") for kind in ("html", "css", "js")}
    # Plotly adds its styles to the document's head, which a shadow root does not inherit.
    return st.components.v2.component("dabias_chart", isolate_styles=False, **assets)


@cache
def _register_gallery() -> Callable[..., Any]:
    css, js = STYLESHEET_PATH.read_text(encoding="utf-8"), read_asset("gallery.js")
    return st.components.v2.component(
        "dabias_gallery", html='<div class="gallery"></div>', css=css, js=js
    )


def draw_serialized_chart(figure: SerializedFigure, key: str) -> None:
    """Draw a figure that is already serialized, such as a cached one."""
    _register_chart()(key=key, data=figure._asdict() | {"plotlyUrl": PLOTLY_URL})


def draw_chart(figure: go.Figure, key: str, description: str) -> None:
    """Draw `figure`, with `description` as its accessible name. Zoom persists for one `key`."""
    draw_serialized_chart(serialize_figure(figure, description), key)


@lru_cache(maxsize=8)
def _build_tooltip_data(dataset: Dataset, sample_indices: tuple[int, ...]) -> dict[str, Any]:
    """Return the samples' sprite sheet, domains and labels, so that hovering needs no request."""
    indices, column_count = np.array(sample_indices), isqrt(len(sample_indices) - 1) + 1
    images = dataset.images[np.resize(indices, column_count**2)]
    stride = ceil(column_count * images.shape[3] / MAX_SPRITE_WIDTH)
    images = images[..., ::stride, ::stride]
    channels, height, width = images.shape[1:]
    grid = images.reshape(column_count, column_count, channels, height, width)
    sprite = grid.transpose(2, 0, 3, 1, 4).reshape(channels, column_count * height, -1)
    return {
        "indices": sample_indices,
        "sprite": encode_data_uri(sprite, lossy=width > 32 or stride > 1),
        "columnCount": column_count,
        "domains": dataset.domains[indices].tolist(),
        "domainNames": dataset.domain_names,
        "labels": dataset.labels[indices].tolist(),
        "classNames": dataset.classes,
    }


def draw_sample_chart(
    figure: SerializedFigure, key: str, dataset: Dataset, sample_indices: np.ndarray
) -> np.ndarray:
    """Draw scatter plots of the same samples, with image tooltips and a shared lasso selection.

    Parameters
    ----------
    figure
        Has one trace per panel, with one point per entry of `sample_indices`.
    key
        Identifies the chart and its selection across reruns.
    dataset
        Provides the tooltips' images, domains and labels.
    sample_indices : int array of shape (n_points,)
        Each point's index in `dataset`.

    Returns
    -------
    int array of shape (n_selected,)
        The indices into `sample_indices` of the selected points.
    """
    # Not the component's own state, which is discarded while a projection is being computed.
    selection_key = f"{key}-selection"

    def save_selection() -> None:
        if lasso := st.session_state[key].get("lasso"):
            st.session_state[selection_key] = lasso["indices"]

    def clear_selection() -> None:
        st.session_state[selection_key] = []

    selected = st.session_state.get(selection_key) or []
    data = figure._asdict() | {
        "plotlyUrl": PLOTLY_URL,
        "samples": _build_tooltip_data(dataset, tuple(sample_indices.tolist())),
        "selected": selected,
    }
    _register_chart()(key=key, data=data, on_lasso_change=save_selection)
    point_indices = np.flatnonzero(np.isin(sample_indices, selected))
    if len(point_indices):
        st.button(
            "Clear the selection",
            on_click=clear_selection,
            icon=":material/deselect:",
            size="small",
        )
    return point_indices


def draw_gallery(markup: Markup, key: str, on_pick: Callable[[int], None] | None = None) -> None:
    """Draw `markup` from `plotting.gallery`. `on_pick` receives the value of a clicked cell."""
    widget_key = f"{key}-gallery"

    def handle_click() -> None:
        if on_pick and (picked := st.session_state[widget_key].get("picked")):
            on_pick(picked["value"])

    _register_gallery()(key=widget_key, data={"markup": str(markup)}, on_picked_change=handle_click)
