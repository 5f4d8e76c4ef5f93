"""Training curves: one run's live progress, and several runs' accuracies."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from dabias_core.catalog.request import Task
from dabias_core.datasets.dataset import Dataset
from dabias_core.inspection.registry import SNAPSHOT_SAMPLE_COUNT
from dabias_core.plotting import style
from dabias_core.plotting.embeddings import (
    build_domain_legend_entries,
    build_legend_traces,
    build_marker_style,
)
from dabias_core.store.records import LossRecord, Progress
from dabias_core.store.runs import Run

DOMAIN_ROLES = ("source", "target")
PROGRESS_AXIS = {"range": [0, 1.02], "tickformat": ".0%", "title_text": "Training progress"}
ACCURACY_AXIS = {"range": [0, 1.02], "tickformat": ".0%"}


def _declare_curve_columns(series: str, **constants: str) -> dict[str, Any]:
    return style.declare_columns(constants | {"series": series}, x="training fraction", y="value")


def _build_accuracy_trace(progress: Progress, role: str, **options: object) -> go.Scatter:
    """Build a curve. Hollow markers are a linear probe's, before the classifier is trained."""
    points = progress.checkpoints
    return go.Scatter(
        x=[point.fraction for point in points],
        y=[getattr(point, f"{role}_accuracy") for point in points],
        mode="lines+markers",
        marker={
            "size": 6,
            "symbol": ["circle-open" if point.probed else "circle" for point in points],
        },
        hovertemplate="%{y:.1%}",
        **options,
    )


def _build_loss_traces(progress: Progress) -> list[go.Scatter]:
    """Build a curve per loss term, with a gap between stages, whose losses are not comparable."""
    curves: dict[str, dict[str, list[LossRecord]]] = defaultdict(lambda: defaultdict(list))
    for point in progress.losses:
        for name in point.losses:
            curves[name][point.stage].append(point)
    traces = []
    for index, (name, stages) in enumerate(curves.items()):
        points = [point for stage in stages.values() for point in (*stage, None)]
        traces.append(
            go.Scatter(
                x=[point and point.fraction for point in points],
                y=[point and point.losses[name] for point in points],
                mode="lines",
                name=name,
                meta=_declare_curve_columns(f"loss: {name}"),
                line={"color": style.get_cyclic_item(style.LOSS_COLORS, index), "width": 2},
                hovertemplate="%{y:.3g}",
                **style.get_axis_references(2),
            )
        )
    return traces


def build_progress_figure(dataset: Dataset, task: Task, progress: Progress) -> go.Figure:
    """Plot one training's accuracies, losses, and the PCA of its latest features."""
    is_closed_form = progress.checkpoints and not progress.losses
    figure = style.create_subplots(
        ["Accuracy", "Features (PCA)", "" if is_closed_form else "Loss", ""],
        2,
        430,
        specs=[
            [{"rowspan": 2 if is_closed_form else 1}, {"rowspan": 2}],
            [None if is_closed_form else {}, None],
        ],
        horizontal_spacing=0.04,
        vertical_spacing=0.2,
    )
    legend_entries = build_domain_legend_entries(dataset, task)
    line_styles = (
        {"color": style.NEUTRAL_COLOR, "dash": "dash"},
        {"color": legend_entries[-1].color},
    )
    for role, line in zip(DOMAIN_ROLES, line_styles, strict=True):
        if role == "source" or dataset.has_labels(task.target):
            name = f"{role} accuracy"
            figure.add_trace(
                _build_accuracy_trace(
                    progress, role, name=name, meta=_declare_curve_columns(name), line=line
                )
            )
    figure.add_traces(_build_loss_traces(progress))
    indices = dataset.sample_task_indices(task, SNAPSHOT_SAMPLE_COUNT)[: len(progress.cloud)]
    x, y = np.array(progress.cloud, np.float32).reshape(-1, 2).T
    marker = build_marker_style(
        dataset, indices, dataset.domains[indices], style.DOMAIN_COLORS, 4.5
    )
    figure.add_scatter(
        x=x, y=y, mode="markers", marker=marker, name="features", showlegend=False,
        hoverinfo="skip", **style.get_axis_references(1),
    )  # fmt: skip
    figure.add_traces(
        [
            trace.update(**style.get_axis_references(1))
            for trace in build_legend_traces(legend_entries)
        ]
    )
    return figure.update_layout(
        xaxis=PROGRESS_AXIS | {"title_text": ""},
        yaxis=ACCURACY_AXIS,
        xaxis2_visible=False,
        yaxis2={"visible": False, "scaleanchor": "x2"},
        xaxis3=PROGRESS_AXIS | {"visible": not is_closed_form},
        margin_b=110,
    )


def build_accuracy_curves_figure(runs: Sequence[Run]) -> go.Figure:
    """Plot source and target accuracy through training, as in thesis Figure 7.5."""
    titles = [f"{role.capitalize()} accuracy" for role in DOMAIN_ROLES]
    figure = style.create_subplots(titles, 2, 380, shared_yaxes=True, horizontal_spacing=0.04)
    for run, line in zip(
        runs, style.build_run_line_styles([run.request for run in runs]), strict=True
    ):
        label = run.request.label
        for panel, role in enumerate(DOMAIN_ROLES):
            columns = _declare_curve_columns(f"{role} accuracy", run=label)
            options = {"name": style.escape_label(label), "meta": columns, "legendgroup": run.id}
            options |= style.get_axis_references(panel)
            figure.add_trace(
                _build_accuracy_trace(
                    run.history, role, line=line, showlegend=panel == 0, **options
                )
            )
    return (
        figure.update_xaxes(**PROGRESS_AXIS)
        .update_yaxes(**ACCURACY_AXIS)
        .update_layout(margin_b=90)
    )
