"""Embeddings side by side. Every panel has the same samples in the same order."""

from collections.abc import Sequence
from math import ceil
from typing import Any, Literal, NamedTuple

import numpy as np
import plotly.graph_objects as go

from dabias_core.catalog.request import Task
from dabias_core.datasets.dataset import Dataset
from dabias_core.inspection.registry import PROJECTIONS, EmbeddingResult, Projection
from dabias_core.plotting import style
from dabias_core.store.runs import Run

ColorBy = Literal["Domain", "Class", "Right or wrong"]  # the values of a URL parameter
COLOR_BY_LABELS: dict[ColorBy, str] = {
    "Domain": "Domain",
    "Class": "Class",
    "Right or wrong": "Errors",
}
PALETTES: dict[ColorBy, Sequence[str]] = {
    "Domain": style.DOMAIN_COLORS,
    "Class": style.CLASS_COLORS,
    "Right or wrong": (style.ERROR_COLOR, "#7fb3e0", style.NEUTRAL_COLOR),
}
LINE_HEIGHT, TITLE_HEIGHT, TOP_MARGIN = 21, 34, 50  # pixels
MAX_SVG_POINTS = 2000  # more points are drawn with WebGL, and with smaller markers
MAX_LEGEND_CLASSES = 16  # the tooltip names every class


class LegendEntry(NamedTuple):
    """A legend's label and marker. `symbol` is a Plotly symbol code."""

    name: str
    color: str
    symbol: int = 0


def is_misclassified(predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return a mask of the errors. An unlabeled sample, with label -1, is not an error."""
    return (predictions != labels) & (labels >= 0)


def build_domain_legend_entries(dataset: Dataset, task: Task) -> list[LegendEntry]:
    """Build one entry for each of `task.domains`, with its dataset-wide color and symbol."""
    return [
        LegendEntry(
            f"{name} ({'target' if name == task.target else 'source'})",
            style.get_cyclic_item(style.DOMAIN_COLORS, dataset.domain_names.index(name)),
            style.get_cyclic_item(style.DOMAIN_SYMBOLS, dataset.domain_names.index(name)),
        )
        for name in task.domains
    ]


def build_legend_traces(entries: Sequence[LegendEntry]) -> list[go.Scatter]:
    """Build one empty trace per entry.

    The points themselves are one shuffled trace, so that no group hides another.
    """
    return [
        go.Scatter(
            x=[None], y=[None], mode="markers", name=style.escape_label(name),
            marker={"color": color, "symbol": symbol, "size": 10},
        )
        for name, color, symbol in entries
    ]  # fmt: skip


def build_marker_style(
    dataset: Dataset,
    indices: np.ndarray,
    color_codes: np.ndarray,
    palette: Sequence[str],
    size: float,
) -> dict[str, Any]:
    """Build a trace's `marker`, with the domains of the samples at `indices` as symbols.

    `color_codes` (samples,) index `palette` cyclically. Both stay numeric, which Plotly
    serializes as compact typed arrays.
    """
    symbols = np.take(style.DOMAIN_SYMBOLS, dataset.domains[indices], mode="wrap")
    return {
        "color": (color_codes % len(palette)).astype(np.int8),
        "colorscale": [[code / (len(palette) - 1), color] for code, color in enumerate(palette)],
        "cmin": 0,
        "cmax": len(palette) - 1,
        "symbol": symbols.astype(np.int8),
        "size": size,
        "opacity": 0.8,
    }


def _build_legend_entries(
    dataset: Dataset, task: Task, indices: np.ndarray, color_by: ColorBy
) -> list[LegendEntry]:
    domain_entries = build_domain_legend_entries(dataset, task)
    if color_by == "Domain":
        return domain_entries
    if color_by == "Class":
        names = list(dataset.classes[:MAX_LEGEND_CLASSES])
    else:
        names = ["misclassified", "correct"]
        if (dataset.labels[indices] < 0).any():
            names.append("unlabeled")
    color_entries = [
        LegendEntry(name, style.get_cyclic_item(PALETTES[color_by], code))
        for code, name in enumerate(names)
    ]
    if not color_entries:
        return domain_entries
    return color_entries + [entry._replace(color=style.NEUTRAL_COLOR) for entry in domain_entries]


def _compute_color_codes(
    dataset: Dataset, indices: np.ndarray, predictions: np.ndarray, color_by: ColorBy
) -> np.ndarray:
    """Compute each sample's index into `PALETTES[color_by]`."""
    labels = dataset.labels[indices]
    if color_by == "Domain":
        return np.asarray(dataset.domains[indices])
    if color_by == "Class":
        return np.where(labels < 0, predictions, labels)
    return np.where(labels < 0, 2, predictions == labels)


def _find_nearest_frame(run: Run, fraction: float) -> int:
    """Return the negative index of the evaluation nearest to `fraction` of the training."""
    fractions = np.array([evaluation.fraction for evaluation in run.history.checkpoints])
    return int(np.abs(fractions - fraction).argmin()) - len(fractions)


def _format_metrics(
    run: Run, embedding: EmbeddingResult, frame: int, projection: Projection
) -> list[str]:
    evaluation = run.history.checkpoints[frame]
    accuracy = (run.result if frame == -1 else evaluation).target_accuracy
    accuracy_text = "unknown" if accuracy is None else f"{accuracy:.1%}"
    probe_note = " (linear probe)" if evaluation.probed else ""
    return [
        f"<b>{accuracy_text}</b> target accuracy{probe_note}",
        f"<b>{evaluation.domain_separability:.0%}</b> domain separability",
        f"<b>{evaluation.class_separation:.2f}</b> class separation",
        f"<b>{embedding.trustworthiness[frame]:.2f}</b> {PROJECTIONS[projection]} trustworthiness",
    ]


def _build_caption_annotation(lines: Sequence[str], panel: int) -> dict[str, Any]:
    axes = style.get_axis_references(panel)
    return {
        "text": "<br>".join(lines) or " ", "showarrow": False, "align": "left",
        "xref": f"{axes['xaxis']} domain", "x": 0, "xanchor": "left",
        "yref": f"{axes['yaxis']} domain", "y": 0, "yanchor": "top", "yshift": -4,
    }  # fmt: skip


def _create_panels(titles: Sequence[str], metric_count: int, legend_entry_count: int) -> go.Figure:
    """Create empty subplots with a lasso, and room for `metric_count` lines under each."""
    column_count = style.get_column_count(len(titles))
    row_count = ceil(len(titles) / column_count)
    panel_height = 310 if column_count < 4 else 240
    row_gap = metric_count * LINE_HEIGHT + TITLE_HEIGHT
    plot_height = row_count * (panel_height + row_gap) - row_gap
    bottom_margin = metric_count * LINE_HEIGHT + (30 if legend_entry_count < 9 else 52)
    figure = style.create_subplots(
        titles,
        column_count,
        TOP_MARGIN + plot_height + bottom_margin,
        horizontal_spacing=0.012,
        vertical_spacing=row_gap / plot_height,
    )
    return figure.update_layout(
        dragmode="drawclosedpath",
        newshape={
            "line": {"color": style.NEUTRAL_COLOR, "width": 2},
            "fillcolor": style.GRID_COLOR,
        },
        hovermode="closest",
        plot_bgcolor=style.PANEL_COLOR,
        margin={"t": TOP_MARGIN, "b": bottom_margin, "l": 0, "r": 0},
        legend={"itemclick": False, "itemdoubleclick": False, "itemsizing": "constant"},
    )


def build_embedding_figure(
    dataset: Dataset,
    embeddings: Sequence[tuple[Run, EmbeddingResult]],
    color_by: ColorBy,
    titles: Sequence[str] | None = None,
    *,
    projection: Projection = "tsne",
    metric_count: int = 4,
) -> go.Figure:
    """Build one scatter panel per run, animated if an embedding has several frames.

    Parameters
    ----------
    dataset
    embeddings
        Runs of one task, each with its result for the same `EmbeddingConfig`.
    color_by
    titles
        Escaped panel titles. By default, the runs' labels.
    projection
        That of the config, to name in the captions.
    metric_count
        How many of target accuracy, domain separability, class separation and trustworthiness
        to print under each panel.
    """
    first_run, first_embedding = embeddings[0]
    indices = first_embedding.indices
    legend_entries = _build_legend_entries(dataset, first_run.request.task, indices, color_by)
    titles = titles or [style.format_panel_title(run.request.label) for run, _ in embeddings]
    figure = _create_panels(titles, metric_count, len(legend_entries))
    title_annotations = [annotation.to_plotly_json() for annotation in figure.layout.annotations]
    marker_size = (6 if len(embeddings) < 3 else 4.5) * min(
        1, MAX_SVG_POINTS / len(indices)
    ) ** 0.25

    def build_frame(fraction: float) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        """Build the traces and the annotations at `fraction` of the training."""
        traces, annotations = [], list(title_annotations)
        for panel, (run, embedding) in enumerate(embeddings):
            frame = _find_nearest_frame(run, fraction)
            predictions = embedding.predictions[frame]
            points = embedding.points[frame].astype(np.float32)  # the lasso decodes float32
            x, y = (points / max(np.abs(points).max(), 1e-30)).T  # frames share one scale
            color_codes = _compute_color_codes(dataset, indices, predictions, color_by)
            marker = build_marker_style(
                dataset, indices, color_codes, PALETTES[color_by], marker_size
            )
            trace = {"x": x, "y": y, "marker": marker, "customdata": predictions.astype(np.int16)}
            traces.append(style.get_axis_references(panel) | trace)
            metrics = _format_metrics(run, embedding, frame, projection)
            annotations.append(_build_caption_annotation(metrics[:metric_count], panel))
        return traces, annotations

    traces, figure.layout.annotations = build_frame(1)
    trace_type = go.Scattergl if len(indices) > MAX_SVG_POINTS else go.Scatter
    trace_options = {
        "mode": "markers",
        "hoverinfo": "none",
        "showlegend": False,
        "unselected_marker_opacity": 0.12,
    }
    figure.add_traces([trace_type(**trace, **trace_options) for trace in traces])
    figure.add_traces(build_legend_traces(legend_entries))
    for panel, (run, embedding) in enumerate(embeddings):
        # Plotly keeps the zoom while `uirevision`, and so the panel's data, stays the same.
        axis = {"visible": False, "uirevision": f"{run.id} {embedding.points[-1, 0]}"}
        x_reference = style.get_axis_references(panel)["xaxis"]
        figure.layout[f"xaxis{panel + 1}"].update(axis)
        figure.layout[f"yaxis{panel + 1}"].update(axis, scaleanchor=x_reference)

    longest_run, longest_embedding = max(embeddings, key=lambda pair: len(pair[1].points))
    if len(longest_embedding.points) > 1:
        fractions = [evaluation.fraction for evaluation in longest_run.history.checkpoints]
        figure.frames = [
            go.Frame(name=f"{fraction:.0%}", data=traces, layout={"annotations": annotations})
            for fraction in fractions
            for traces, annotations in [build_frame(fraction)]
        ]
    return figure
