"""The Playground page's synthetic mode: two methods trained on an adjustable 2D dataset."""

from typing import NamedTuple

import streamlit as st

from dabias_core.catalog.methods import METHODS
from dabias_core.catalog.playground import (
    PLAYGROUND_HYPERPARAMETERS,
    SYNTHETIC_SHAPES,
    TEST_SAMPLE_COUNT,
    PlaygroundConfig,
    SyntheticDataset,
)
from dabias_core.jobs.client import ResultClient
from dabias_core.plotting.playground import build_decision_figure
from dabias_core.plotting.serialization import SerializedFigure, serialize_figure
from dabias_core.store.home import Store
from dabias_core.ui import url_widgets
from dabias_core.ui.captions import draw_caption
from dabias_core.ui.components import draw_serialized_chart
from dabias_core.ui.waiting import load_or_wait


class SliderSpec(NamedTuple):
    label: str
    options: tuple[float, ...]
    default: float
    template: str  # formats an option


# By field of `SyntheticDataset`, which is also the URL parameter.
SLIDERS = {
    "shift": SliderSpec("Shift", (0.0, 0.25, 0.5, 1.0, 1.5, 2.0), 0.0, "{:g}"),
    "degrees": SliderSpec("Rotation", (0, 15, 30, 45, 60, 90, 135, 180), 30, "{}°"),
    "mix": SliderSpec("Label shift toward blue", (0.0, 0.2, 0.4, 0.6, 0.8), 0.0, "{:.0%}"),
    "noise": SliderSpec("Noise", (0.0, 0.1, 0.2, 0.4, 0.6, 1.0), 0.2, "{:g}"),
}
METHOD_LABELS = {name: METHODS[name].short for name in PLAYGROUND_HYPERPARAMETERS}


def _draw_controls() -> tuple[SyntheticDataset, list[str]]:
    """Draw the dataset and method controls, and return the dataset and the two methods."""
    default_shape = next(iter(SYNTHETIC_SHAPES))
    shape = url_widgets.selectbox(
        "Shape", SYNTHETIC_SHAPES, default_shape, "shape", format_func=SYNTHETIC_SHAPES.get
    )
    slider_values = {
        name: url_widgets.select_slider(label, options, default, name, format_func=template.format)
        for name, (label, options, default, template) in SLIDERS.items()
    }
    dataset = SyntheticDataset.model_validate({"shape": shape, **slider_values})
    methods = [
        url_widgets.selectbox(
            f"{side.capitalize()} method",
            METHOD_LABELS,
            default,
            side,
            format_func=METHOD_LABELS.get,
        )
        for side, default in zip(("left", "right"), METHOD_LABELS, strict=False)
    ]
    return dataset, methods


@st.cache_resource(
    show_spinner=False, max_entries=100, hash_funcs={SyntheticDataset: lambda dataset: dataset.id}
)
def _build_output(
    _store: Store, dataset: SyntheticDataset, methods: list[str]
) -> tuple[SerializedFigure, str]:
    """Return the figure and its finding, cached for all sessions. Raises `ResultPending`."""
    configs = [PlaygroundConfig(toy=dataset, method=method) for method in methods]
    results = ResultClient(_store).get_playground_results(*configs)
    labels = [METHOD_LABELS[method] for method in methods]
    left, right = (result.target_accuracy for result in results)
    finding = f"Target accuracy is {left:.0%} for {labels[0]} and {right:.0%} for {labels[1]}."
    figure = build_decision_figure(labels, results, show_features=True)
    return serialize_figure(figure, "Decision regions and features"), finding


def draw_synthetic_playground(store: Store) -> None:
    """Draw the controls, and the decision regions and features of the two selected methods."""
    chart_column, control_column = st.columns([3, 1], gap="medium")
    with control_column:
        dataset, methods = _draw_controls()
    with chart_column:
        if output := load_or_wait(store, lambda: _build_output(store, dataset, methods)):
            figure, finding = output
            draw_serialized_chart(figure, "playground")
            draw_caption(
                "Colors are classes, and shading is each method's predicted class. No method sees "
                f"target labels. Accuracy is on {TEST_SAMPLE_COUNT:,} test points per domain. The "
                "lower row shows the first two principal components of each method's features.",
                finding,
            )
