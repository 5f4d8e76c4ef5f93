"""Accuracy of several runs: overall, against baselines, by class, and as confusion matrices."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
import plotly.graph_objects as go

from dabias_core.catalog.methods import BASELINE_METHODS
from dabias_core.evaluation.intervals import Interval
from dabias_core.experiments.scores import RunScore
from dabias_core.plotting import style
from dabias_core.store.runs import Run

VERDICT_COLORS = {"win": style.SUCCESS_COLOR, "tie": style.NEUTRAL_COLOR, "loss": style.ERROR_COLOR}


def _build_interval_trace(
    series: str, names: list[str], intervals: list[Interval], **options: Any
) -> go.Scatter:
    value, low, high = 100 * np.array(intervals).reshape(-1, 3).T
    return go.Scatter(
        x=value,
        y=names,
        customdata=np.c_[low, high],
        name=series,
        meta=style.declare_columns(
            {"series": series}, y="run", x="percent", customdata=("low", "high")
        ),
        error_x={
            "array": high - value,
            "arrayminus": value - low,
            "color": style.NEUTRAL_COLOR,
            "width": 3,
        },
        hovertemplate="%{x:.1f} (%{customdata[0]:.1f} to %{customdata[1]:.1f})<extra></extra>",
        mode="markers",
        showlegend=False,
        **options,
    )


def _build_source_accuracy_trace(runs: Sequence[Run]) -> go.Scatter:
    return go.Scatter(
        x=[100 * run.result.source_accuracy for run in runs],
        y=[style.escape_label(run.request.label) for run in runs],
        mode="markers",
        name="source accuracy",
        meta=style.declare_columns({"series": "source accuracy"}, y="run", x="percent"),
        marker={
            "symbol": "line-ns",
            "size": 12,
            "line": {"width": 2.5, "color": style.NEUTRAL_COLOR},
        },
        hovertemplate="%{x:.1f} on the source<extra></extra>",
    )


def _build_method_markers(methods: Sequence[str]) -> dict[str, Any]:
    return {
        "size": 11,
        "color": [style.get_method_color(method) for method in methods],
        "symbol": ["circle-open" if method in BASELINE_METHODS else "circle" for method in methods],
        "line_width": [2.5 if method in BASELINE_METHODS else 0 for method in methods],
    }


def build_source_accuracy_figure(runs: Sequence[Run]) -> go.Figure:
    """Plot source accuracy alone, for a target that has no labels."""
    figure = style.create_subplots(["Source accuracy (%)"], 1, 90 + 26 * len(runs))
    trace = _build_source_accuracy_trace(runs)
    labels = [f"{name}  {value:.1f}%" for name, value in zip(trace.y, trace.x, strict=True)]
    figure.add_trace(trace)
    figure.update_yaxes(
        type="category", range=[len(runs) - 0.5, -0.5], tickvals=trace.y, ticktext=labels
    )
    return figure.update_layout(showlegend=False, xaxis_range=[0, 101])


def build_accuracy_figure(scores: Sequence[RunScore]) -> go.Figure:
    """Plot each run's target accuracy and its gain over its baseline, with confidence intervals."""
    names = [style.escape_label(score.run.request.label) for score in scores]
    methods = [score.run.request.method for score in scores]
    figure = style.create_subplots(
        ["Accuracy (%)", "Gain over baseline (points)"],
        2,
        110 + 26 * len(scores),
        shared_yaxes=True,
        column_widths=[0.6, 0.4],
        horizontal_spacing=0.05,
    )
    figure.add_trace(_build_source_accuracy_trace([score.run for score in scores]))
    accuracies, marker = [score.accuracy for score in scores], _build_method_markers(methods)
    figure.add_trace(_build_interval_trace("target accuracy", names, accuracies, marker=marker))
    comparisons = {
        name: score.comparison
        for name, score in zip(names, scores, strict=True)
        if score.comparison
    }
    gains = {name: comparison.gain for name, comparison in comparisons.items()}
    colors = [VERDICT_COLORS[comparison.verdict] for comparison in comparisons.values()]
    marker = {"size": 11, "symbol": "diamond", "color": colors}
    figure.add_trace(
        _build_interval_trace(
            "gain", list(gains), list(gains.values()), marker=marker, **style.get_axis_references(1)
        )
    )
    tick_labels = [
        f"{name}  <b>{accuracy.value:.1%}</b>"
        for name, accuracy in zip(names, accuracies, strict=True)
    ]
    figure.update_yaxes(type="category", categoryarray=names, range=[len(names) - 0.5, -0.5])
    return figure.update_layout(
        showlegend=False,
        xaxis_range=[0, 101],
        xaxis2={"zeroline": True, "zerolinecolor": style.NEUTRAL_COLOR, "rangemode": "tozero"},
        yaxis={"tickvals": names, "ticktext": tick_labels},
    )


def _build_heatmap_trace(
    values: np.ndarray, x: Sequence[str], y: Sequence[str], **options: Any
) -> go.Heatmap:
    return go.Heatmap(
        z=values,
        x=[style.escape_label(name) for name in x],
        y=[style.escape_label(name) for name in y],
        colorscale=style.HEATMAP_COLORSCALE,
        zmin=0,
        showscale=False,
        xgap=2,
        ygap=2,
        **options,
    )


def build_heatmap_figure(
    values: np.ndarray,
    column_labels: Sequence[str],
    row_labels: Sequence[str],
    value_name: str,
    number_format: str,
    max_value: float,
    axis_names: tuple[str, str] = ("domain", "class"),
) -> go.Figure:
    """Plot a heatmap with each value printed in its cell.

    Parameters
    ----------
    values : (rows, columns)
        The cells of NaN values stay empty.
    column_labels, row_labels
    value_name
        The name of the values' column in the CSV download.
    number_format
        A d3-format specifier, such as ".0%".
    max_value
        The end of the color scale, which starts at 0.
    axis_names
        What the rows and the columns are, as named in the CSV download.
    """
    figure = style.create_subplots([""], 1, 60 + 34 * len(row_labels))
    meta = style.declare_columns(y=axis_names[0], x=axis_names[1], z=value_name)
    options = {"zmax": max_value, "texttemplate": f"%{{z:{number_format}}}", "hoverinfo": "skip"}
    figure.add_trace(_build_heatmap_trace(values, column_labels, row_labels, meta=meta, **options))
    figure.update_xaxes(
        type="category", side="top", showgrid=False, title_text=axis_names[1].capitalize()
    )
    return figure.update_yaxes(type="category", autorange="reversed", showgrid=False)


def mask_absent_classes(confusion: np.ndarray) -> np.ndarray:
    """Replace with NaN the rows of classes that have no test sample: they are not 0% correct."""
    return np.where(confusion.any(axis=1, keepdims=True), confusion, np.nan)


def build_class_accuracy_figure(scores: Sequence[RunScore]) -> go.Figure:
    """Plot a heatmap of target accuracy, with a row per run and a column per class."""
    accuracies = np.stack(
        [mask_absent_classes(score.confusion_matrix).diagonal() for score in scores]
    )
    names, classes = [score.run.request.label for score in scores], scores[0].dataset.classes
    return build_heatmap_figure(
        accuracies, classes, names, "accuracy", ".0%", max_value=1, axis_names=("run", "class")
    )


def build_confusion_figure(scores: Sequence[RunScore]) -> go.Figure:
    """Plot each run's row-normalized confusion matrix on the target."""
    column_count, classes = style.get_column_count(len(scores)), scores[0].dataset.classes
    row_count = ceil(len(scores) / column_count)
    titles = [style.format_panel_title(score.run.request.label) for score in scores]
    figure = style.create_subplots(
        titles,
        column_count,
        280 * row_count + 20,
        horizontal_spacing=0.04,
        vertical_spacing=0.35 / row_count,
    )
    for panel, score in enumerate(scores):
        hover_template = "%{z:.0%} of class %{y} is predicted as %{x}<extra></extra>"
        meta = style.declare_columns(
            {"run": score.run.request.label}, y="true class", x="predicted class", z="share"
        )
        options = {"meta": meta, "zmax": 1, "hovertemplate": hover_template, "hoverongaps": False}
        axes = style.get_axis_references(panel)
        figure.add_trace(
            _build_heatmap_trace(
                mask_absent_classes(score.confusion_matrix), classes, classes, **options, **axes
            )
        )
        figure.layout[f"yaxis{panel + 1}"].scaleanchor = axes["xaxis"]
    axis_options = {"type": "category", "showgrid": False, "dtick": 1, "constrain": "domain"}
    figure.update_xaxes(title_text="Predicted", tickangle=0, **axis_options)
    figure.update_yaxes(autorange="reversed", constraintoward="top", **axis_options)
    return figure.update_yaxes(title_text="True class", col=1).update_layout(
        plot_bgcolor=style.PANEL_COLOR
    )
