"""Figures for an unlabeled target: the runs' predicted classes, and their agreement."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from dabias_core.datasets.dataset import Dataset
from dabias_core.plotting.comparison import build_heatmap_figure
from dabias_core.store.runs import Run

Predictions = Mapping[str, np.ndarray]  # run label -> predicted class of each target sample


def get_target_predictions(dataset: Dataset, runs: Sequence[Run]) -> Predictions:
    """Select each run's predictions on the target, whose test samples all runs share."""
    is_target = dataset.get_domain_mask([runs[0].request.task.target])
    return {
        run.request.label: run.predictions["predicted"][is_target[run.predictions["rows"]]]
        for run in runs
    }


def build_agreement_figure(predictions: Predictions) -> go.Figure:
    """Plot, for each pair of runs, the fraction of samples with the same predicted class."""
    labels, stacked = list(predictions), np.stack(list(predictions.values()))
    agreement = np.stack([(stacked == predicted).mean(axis=1) for predicted in stacked])
    return build_heatmap_figure(
        agreement, labels, labels, "agreement", ".0%", max_value=1, axis_names=("run", "other run")
    )


def build_class_distribution_figure(predictions: Predictions, classes: Sequence[str]) -> go.Figure:
    """Plot the fraction of the target that each run assigns to each class."""
    proportions = np.stack([
        np.bincount(predicted, minlength=len(classes)) / len(predicted)
        for predicted in predictions.values()
    ])  # fmt: skip
    return build_heatmap_figure(
        proportions, classes, list(predictions), "share", ".0%", max_value=proportions.max(),
        axis_names=("run", "predicted class"),
    )  # fmt: skip
