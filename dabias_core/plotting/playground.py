"""Figures of 2-D synthetic domains: decision regions, the MMD witness, and its permutation test.

The scatter figures are dicts, because Plotly's validation is too slow for an interactive widget.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import plotly.graph_objects as go

from dabias_core.catalog.playground import (
    GRID_EXTENT,
    GRID_SIZE,
    MmdResult,
    PlaygroundResult,
    PlaygroundSamples,
)
from dabias_core.plotting import style

PlotlyDict = dict[str, Any]
CLASS_COLORS = (style.CLASS_COLORS[0], style.CLASS_COLORS[1], style.CLASS_COLORS[4])
CLASS_COLORSCALE = [[label / 2, color] for label, color in enumerate(CLASS_COLORS)]
DOMAIN_COLORS = style.DOMAIN_COLORS[:2]
NEUTRAL_COLORS = (style.NEUTRAL_COLOR, style.NEUTRAL_COLOR)
DOMAIN_SYMBOLS = {"source": "circle-open", "target": "diamond"}
GRID_STEP = 2 * GRID_EXTENT / (GRID_SIZE - 1)


def _build_grid_heatmap(values: np.ndarray, **options: Any) -> PlotlyDict:
    return {
        "type": "heatmap", "z": values.tolist(), "hoverinfo": "skip", "showscale": False,
        "x0": -GRID_EXTENT, "y0": -GRID_EXTENT, "dx": GRID_STEP, "dy": GRID_STEP, **options,
    }  # fmt: skip


def _build_point_traces(points: np.ndarray, colors: Sequence[Any], panel: int) -> list[PlotlyDict]:
    """Build a trace per domain of `points` (2, samples, 2), given its color or its labels."""
    marker = {"size": 6, "colorscale": CLASS_COLORSCALE, "cmin": 0, "cmax": 2}
    coordinates = points.astype(float).round(2).transpose(0, 2, 1).tolist()
    return [
        {
            "type": "scatter", "mode": "markers", "hoverinfo": "skip", "showlegend": False,
            "x": x, "y": y, "marker": marker | {"symbol": symbol, "color": color},
            **style.get_axis_references(panel),
        }
        for (x, y), color, symbol in zip(coordinates, colors, DOMAIN_SYMBOLS.values(), strict=True)
    ]  # fmt: skip


def _build_legend_traces(colors: Sequence[str]) -> list[PlotlyDict]:
    return [
        {"type": "scatter", "mode": "markers", "x": [None], "y": [None], "name": name}
        | {"marker": {"symbol": symbol, "size": 9, "color": color}}
        for (name, symbol), color in zip(DOMAIN_SYMBOLS.items(), colors, strict=True)
    ]


@lru_cache
def _build_layout(column_count: int, has_feature_row: bool) -> PlotlyDict:
    """Build a row of input-space panels and, optionally, a row of feature-space panels."""
    row_heights = [0.6, 0.4] if has_feature_row else [0.6]
    panel_count = column_count * len(row_heights)
    figure = style.create_subplots(
        [" "] * panel_count, column_count, 590 if has_feature_row else 330,
        horizontal_spacing=0.02, vertical_spacing=0.07, row_heights=row_heights,
    )  # fmt: skip
    for panel in range(panel_count):
        x_axis, y_axis = figure.layout[f"xaxis{panel + 1}"], figure.layout[f"yaxis{panel + 1}"]
        x_limit = y_limit = 1.1
        if panel < column_count:  # an equal aspect ratio keeps rotations undistorted
            x_limit, y_limit = 0.9 * GRID_EXTENT, 0.75 * GRID_EXTENT
            x_reference = style.get_axis_references(panel)["xaxis"]
            x_axis.update(constrain="domain")
            y_axis.update(scaleanchor=x_reference, constrain="domain", constraintoward="top")
        x_axis.update(range=[-x_limit, x_limit], visible=False, fixedrange=True)
        y_axis.update(range=[-y_limit, y_limit], visible=False, fixedrange=True)
    figure.update_layout(plot_bgcolor=style.PANEL_COLOR, margin={"t": 48, "b": 34, "l": 0, "r": 0})
    layout: PlotlyDict = figure.to_dict()["layout"]
    return layout


def build_decision_figure(
    names: Sequence[str], results: Sequence[PlaygroundResult], show_features: bool = False
) -> PlotlyDict:
    """Plot each result's decision regions in a column, titled with its name and accuracies.

    With `show_features`, a second row has the learned features, and the training is animated.
    """
    column_count = len(names)
    layout = _build_layout(column_count, show_features)

    def build_frame(fraction: float) -> tuple[list[PlotlyDict], list[PlotlyDict]]:
        """Build the traces and the annotations at `fraction` of the training."""
        traces, titles = [], ["Features"] * len(layout["annotations"])
        for panel, (name, result) in enumerate(zip(names, results, strict=True)):
            frame, labels = np.abs(result.fractions - fraction).argmin(), result.y.tolist()
            regions = _build_grid_heatmap(
                result.regions[frame], opacity=0.2, colorscale=CLASS_COLORSCALE, zmin=0, zmax=2
            )
            traces.append(regions | style.get_axis_references(panel))
            traces += _build_point_traces(result.x, labels, panel)
            if show_features:
                traces += _build_point_traces(result.features[frame], labels, column_count + panel)
            source_accuracy, target_accuracy = result.accuracy[frame]
            titles[panel] = (
                f"<b>{style.escape_label(name)}</b><br>"
                f"source {source_accuracy:.0%}, target <b>{target_accuracy:.0%}</b>"
            )
        pairs = zip(layout["annotations"], titles, strict=True)
        return traces, [annotation | {"text": title} for annotation, title in pairs]

    traces, annotations = build_frame(1)
    figure = {
        "data": traces + _build_legend_traces(NEUTRAL_COLORS),
        "layout": layout | {"annotations": annotations},
    }
    fractions = max((result.fractions for result in results), key=len)
    if show_features and len(fractions) > 1:
        figure["frames"] = [
            {"name": f"{fraction:.0%}", "data": traces, "layout": {"annotations": annotations}}
            for fraction in fractions
            for traces, annotations in [build_frame(fraction)]
        ]
    return figure


def build_scatter_figure(samples: PlaygroundSamples, color_by_class: bool = True) -> PlotlyDict:
    """Plot the samples of both domains, colored by class or by domain."""
    traces = _build_point_traces(
        samples.x, samples.y.tolist() if color_by_class else DOMAIN_COLORS, 0
    )
    traces += _build_legend_traces(NEUTRAL_COLORS if color_by_class else DOMAIN_COLORS)
    layout = _build_layout(1, False)
    return {"data": traces, "layout": layout | {"margin": layout["margin"] | {"t": 8}}}


def build_witness_figure(result: MmdResult) -> PlotlyDict:
    """Plot the samples, colored by domain, over the MMD's witness function."""
    colorscale = [[0, DOMAIN_COLORS[0]], [0.5, "rgba(128,134,148,0)"], [1, DOMAIN_COLORS[1]]]
    witness = _build_grid_heatmap(
        result.witness.astype(float).round(3),
        zsmooth="best", colorscale=colorscale, zmin=-0.3, zmax=0.3, opacity=0.6,
    )  # fmt: skip
    figure = build_scatter_figure(result, color_by_class=False)
    return figure | {"data": [witness, *figure["data"]]}


def build_permutation_figure(result: MmdResult) -> go.Figure:
    """Plot a histogram of the null distribution, with a line at the observed squared MMD."""
    counts, edges = np.histogram(result.null_distribution, 30)
    figure = style.create_subplots([""], 1, 300)
    figure.add_bar(
        x=(edges[1:] + edges[:-1]) / 2, y=counts, marker_color=style.NEUTRAL_COLOR,
        name=f"{len(result.null_distribution)} permutations", hoverinfo="skip",
    )  # fmt: skip
    figure.add_scatter(
        x=[result.squared_mmd] * 2, y=[0, counts.max()], mode="lines", name="observed",
        line={"color": style.ERROR_COLOR, "width": 4}, hoverinfo="skip",
    )  # fmt: skip
    figure.update_xaxes(title_text="Squared MMD", rangemode="tozero")
    return figure.update_layout(yaxis_title="Permutations", bargap=0, margin={"t": 8, "b": 80})
