"""The datasets whose target accuracy guided the defaults, which every result table discloses."""

from collections.abc import Iterable

from dabias_core.catalog.datasets import DATASETS
from dabias_core.formatting import format_list

TUNING_DATASETS = {name for name, info in DATASETS.items() if not info.collections} | {
    "eth80-p",
    "mnist-r",
    "mnist-usps",
    "mnist-usps-16",
    "msrc-voc",
    "office-caltech",
    "office-caltech-surf",
}


def describe_tuning(dataset_names: Iterable[str]) -> str:
    """Return the disclosure for a table of results on `dataset_names`."""
    opening = "Some of dabias's defaults were tuned with target accuracy in view"
    if tuned_datasets := [name for name in dataset_names if name in TUNING_DATASETS]:
        names = format_list(tuned_datasets)
        return f"{opening}, on {names} among others, so these results may be optimistic."
    # An imported dataset may be a copy of one of these, so the sentence does not deny that.
    return f"{opening}, on digits, Office-Caltech, MSRC-VOC and ETH-80."
