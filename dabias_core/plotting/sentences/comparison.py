"""Sentences of the Compare page. Only `describe_gains` says that one run beats another."""

from collections.abc import Mapping, Sequence

import numpy as np

from dabias_core.experiments.scores import RunScore
from dabias_core.formatting import format_list, pluralize
from dabias_core.plotting.predictions import Predictions
from dabias_core.plotting.sentences.extremes import describe_extreme, find_extreme, format_names
from dabias_core.plotting.verdicts import describe_baseline_comparison

Confusions = Mapping[str, np.ndarray]  # run label -> `RunScore.confusion_matrix`


def describe_gains(scores: Sequence[RunScore]) -> str:
    """Compare each run with its baseline, if that is trained."""
    if verdicts := [describe_baseline_comparison(score) for score in scores if score.comparison]:
        return f"{format_list(verdicts)}."
    return "No run here has a trained baseline, so there is no gain to report."


def describe_accuracy_changes(scores: Sequence[RunScore]) -> str:
    """List each run's target accuracy minus its source accuracy, in percentage points."""
    changes = (
        f"{score.run.request.label} "
        f"{100 * (score.accuracy.value - score.run.result.source_accuracy):+z.1f}"
        for score in scores
    )
    return (
        f"Change in accuracy from source to target, in percentage points: {format_list(changes)}."
    )


def describe_hardest_class(confusions: Confusions, classes: Sequence[str]) -> str:
    """Name the class with the lowest mean accuracy, among those with test samples."""
    stacked = np.stack(list(confusions.values()))
    has_samples = stacked.any(axis=2)  # (runs, classes)
    accuracies = {
        f"class {name}": float(stacked[has_samples[:, index], index, index].mean())
        for index, name in enumerate(classes)
        if has_samples[:, index].any()
    }
    quantity = "Accuracy" if len(confusions) == 1 else "Accuracy, averaged over the runs,"
    return describe_extreme(quantity, accuracies, "lowest", "{:.0%}", noun="target class")


def describe_largest_confusion(confusions: Confusions, classes: Sequence[str]) -> str:
    """Name the largest off-diagonal entry of any of the confusion matrices."""
    rates = {
        f"class {classes[true]} as {classes[predicted]} by {label}": confusion[true, predicted]
        for label, confusion in confusions.items()
        for true, predicted in zip(*confusion.nonzero(), strict=True)
        if true != predicted
    }
    if (largest := find_extreme(rates, "highest", "{:.1%}")) is None:
        return "No test sample of the target is misclassified."
    return f"The highest confusion rate is {largest.text}: {format_names(largest.names)}."


def describe_unknown_accuracy(target: str, noun: str) -> str:
    """Explain that the unlabeled domain `target` has no accuracy, and how to get one."""
    return (
        f"Target accuracy is unknown, because {target} has no labels, so the runs are not ranked. "
        f"To measure it, label a random sample of its {noun}s and import the data again."
    )


def describe_agreement(predictions: Predictions, noun: str) -> str:
    """Count the target samples for which all runs predict the same class."""
    if len(predictions) < 2:
        return "Choose two or more runs to see how often they agree."
    stacked = np.stack(list(predictions.values()))
    agreed_count = int((stacked == stacked[0]).all(axis=0).sum())
    subject = "Both runs" if len(predictions) == 2 else f"All {len(predictions)} runs"
    total = pluralize(stacked.shape[1], f"target {noun}")
    return f"{subject} predict the same class for {agreed_count:,} of {total}."


def describe_unpredicted_classes(predictions: Predictions, classes: Sequence[str]) -> str:
    """Name the runs that never predict some class on the target."""
    counts = {label: len(np.unique(predicted)) for label, predicted in predictions.items()}
    incomplete_runs = [
        f"{label} only {count}" for label, count in counts.items() if count < len(classes)
    ]
    if not incomplete_runs:
        subject = "every run" if len(counts) > 1 else next(iter(counts))
        return f"Each class is predicted at least once by {subject}."
    return (
        f"Classes predicted at least once, out of {len(classes):,}: {format_list(incomplete_runs)}."
    )
