"""The summary sentences of the Home, Datasets and Train pages."""

from collections.abc import Mapping

import numpy as np

from dabias_core.datasets.dataset import Dataset
from dabias_core.formatting import pluralize
from dabias_core.plotting.sentences.extremes import describe_extreme
from dabias_core.plotting.sentences.nouns import get_sample_noun


def describe_accuracies(
    dataset: Dataset, source_accuracy: float, target_accuracy: float | None
) -> str:
    """Return a clause such as "91.0% on held-out source images, and 60.0% on the target"."""
    noun = get_sample_noun(dataset)
    split = (
        f"held-out source {noun}s" if dataset.has_held_out_test_set else f"its own training {noun}s"
    )
    if target_accuracy is None:
        return f"{source_accuracy:.1%} on {split}; its accuracy on the unlabeled target is unknown"
    return f"{source_accuracy:.1%} on {split}, and {target_accuracy:.1%} on the target"


def describe_size(dataset: Dataset) -> str:
    """Count the samples and domains, and say whether test samples are held out."""
    noun = get_sample_noun(dataset)
    sample_count, domain_count = len(dataset.labels), len(dataset.domain_names)
    size = f"{pluralize(sample_count, noun)} in {pluralize(domain_count, 'domain')}"
    if not (dataset.labels >= 0).any():
        return f"{size}, none with a label."
    if dataset.has_held_out_test_set:
        return f"{size}. No labeled test {noun} is trained on."
    return (
        f"{size}. Nothing is held out: the setting is transductive, so adaptation methods "
        f"train on the target's test {noun}s, without their labels."
    )


def describe_mean_distances(dataset: Dataset, distances: Mapping[str, float]) -> str:
    """Name the source whose mean has the smallest mean absolute difference from the target's."""
    quantity = "The mean absolute difference from the target's means"
    scale = "the gray scale" if dataset.is_vector_data else "full brightness"
    return describe_extreme(quantity, distances, "lowest", f"{{:.1%}} of {scale}", noun="source")


def describe_class_proportions(counts: np.ndarray) -> str:
    """Give the range of class proportions in `counts` (splits, classes), ignoring empty splits."""
    counts = counts[counts.sum(1) > 0]
    proportions = counts / counts.sum(1, keepdims=True)
    lowest, highest = f"{proportions.min():.1%}", f"{proportions.max():.1%}"
    proportion = lowest if lowest == highest else f"between {lowest} and {highest}"
    return f"Every class makes up {proportion} of its row."
