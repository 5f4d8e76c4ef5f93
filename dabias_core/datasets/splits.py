"""Data splits: grouped folds and holdouts, and the samples that a run trains and is tested on.

Samples that share a group ID (augmented views or duplicates of one original) always land on the
same side of a split. scikit-learn's grouped splitters are not used: the dashboard imports this
module, and the assignments here are part of dataset fingerprints and of stored runs.
"""

from typing import Literal, NamedTuple

import numpy as np

from dabias_core.catalog.method_info import MethodInfo
from dabias_core.catalog.parameters import Parameters
from dabias_core.catalog.request import Request, Task
from dabias_core.datasets.dataset import Dataset, rank_within_groups

# "appearance" is the order of each group's first sample, and "id" is ascending group ID. An array
# is a permutation of the distinct groups, which it indexes in ascending ID.
GroupOrder = Literal["appearance", "id"] | np.ndarray
IMPORT_FOLD_COUNT = 4  # one fold of an imported dataset is its test set


def _rank_groups(groups: np.ndarray, strata: np.ndarray | None, order: GroupOrder) -> np.ndarray:
    """Return, for each sample, how many groups of its group's stratum precede it in `order`."""
    _, first_indices, group_indices = np.unique(groups, return_index=True, return_inverse=True)
    if isinstance(order, str):
        order = (
            np.argsort(first_indices) if order == "appearance" else np.arange(len(first_indices))
        )
    group_strata = np.zeros(len(first_indices), int) if strata is None else strata[first_indices]
    ranks = np.empty(len(first_indices), np.int64)
    ranks[order] = rank_within_groups(group_strata[order])
    return ranks[group_indices]


def assign_group_folds(
    groups: np.ndarray,
    fold_count: int,
    *,
    strata: np.ndarray | None = None,
    order: GroupOrder = "appearance",
) -> np.ndarray:
    """Assign the groups of each stratum to folds, round-robin.

    Parameters
    ----------
    groups : ndarray of shape (n,)
        Group ID of each sample.
    fold_count : int
        Number of folds.
    strata : ndarray of shape (n,), optional
        Stratum of each sample, such as its class. A group has the stratum of its first sample.
    order : {"appearance", "id"} or ndarray of shape (group_count,)
        Order in which the groups are assigned; see `GroupOrder`.

    Returns
    -------
    ndarray of shape (n,)
        Fold index of each sample, in `range(fold_count)`.
    """
    return _rank_groups(groups, strata, order) % fold_count


def select_group_holdout(
    groups: np.ndarray, fraction: float, *, strata: np.ndarray | None = None, seed: int = 0
) -> np.ndarray:
    """Hold out a random `fraction` of the groups of each stratum, rounded down.

    `groups` and `strata` are as in `assign_group_folds`. Returns a boolean mask of shape (n,).
    """
    order = np.random.default_rng(seed).permutation(len(np.unique(groups)))
    ranks = _rank_groups(groups, strata, order)
    return np.floor((ranks + 1) * fraction) > np.floor(ranks * fraction)


def split_imported_samples(
    domains: np.ndarray, labels: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Hold out a quarter of each class in each domain of an import.

    Parameters
    ----------
    domains, labels, groups : ndarray of shape (n,)
        Each sample's domain index, class index (-1 if unlabeled) and duplicate group.

    Returns
    -------
    training_mask, test_mask : ndarray of shape (n,)
        An unlabeled sample is in both, unless it duplicates a labeled test sample.
    """
    is_labeled = labels >= 0
    indices = np.random.default_rng(0).permutation(np.flatnonzero(is_labeled))
    indices = indices[np.argsort(domains[indices], kind="stable")]
    strata = domains[indices] * (labels.max() + 1) + labels[indices]
    folds = assign_group_folds(groups[indices], IMPORT_FOLD_COUNT, strata=strata)
    is_held_out = np.isin(groups, groups[indices[folds == 1]])
    return ~is_held_out, is_held_out | ~is_labeled


class DataSplit(NamedTuple):
    """Dataset indices of one run. Only the labels at `train_indices` may reach training."""

    train_indices: np.ndarray  # labeled: each source in turn, then any few-shot target samples
    target_indices: np.ndarray  # unlabeled target samples; empty for a source-only method
    validation_indices: np.ndarray  # held-out source samples, for model selection
    test_indices: np.ndarray  # of all the task's domains


def _select_holdout(
    dataset: Dataset, indices: np.ndarray, fraction: float, seed: int = 0
) -> np.ndarray:
    groups, strata = dataset.origins[indices], dataset.labels[indices]
    return select_group_holdout(groups, fraction, strata=strata, seed=seed)


def _sample_labeled_indices(
    dataset: Dataset, indices: np.ndarray, count: int | str, seed: int
) -> np.ndarray:
    """Return `count` labeled `indices` per class and domain, or all if `count` is not a number.

    Seed 0 takes the first samples, as the thesis does. Other seeds shuffle the dataset's origins,
    so that domains which show the same originals get corresponding samples.
    """
    indices = indices[dataset.labels[indices] >= 0]
    if isinstance(count, str):
        return indices
    if seed:
        origins, origin_indices = np.unique(dataset.origins, return_inverse=True)
        # A separate random stream keeps the subset independent of the validation split.
        ranks = np.random.default_rng([seed, 1]).permutation(len(origins))
        indices = indices[np.argsort(ranks[origin_indices[indices]], kind="stable")]
    return np.sort(dataset.select_first_per_class(indices, count))


def split_task(
    dataset: Dataset, task: Task, info: MethodInfo, parameters: Parameters, seed: int = 0
) -> DataSplit:
    """Split the samples of `task` for the method that `info` describes.

    `parameters` gives `source_images`, `target_labels` and `validation`. `seed` draws the few-shot
    subsets and the validation split.
    """
    target = dataset.get_split_indices([task.target], test=False)
    if info.ceiling or parameters.target_labels == "only":
        source = target[:0]
        labeled_target = _sample_labeled_indices(dataset, target, parameters.source_images, seed)
        if not dataset.has_held_out_test_set:  # half of the target is left for testing
            labeled_target = labeled_target[~_select_holdout(dataset, labeled_target, 0.5)]
    else:
        source = dataset.get_split_indices(task.sources, test=False)
        source = _sample_labeled_indices(dataset, source, parameters.source_images, seed)
        labeled_target = _sample_labeled_indices(dataset, target, parameters.target_labels, seed)
    validation = source[:0]
    if parameters.validation:
        validation = source[_select_holdout(dataset, source, parameters.validation, seed)]
    test = dataset.get_split_indices(task.domains, test=True)
    return DataSplit(
        train_indices=np.r_[source[~np.isin(source, validation)], labeled_target],
        target_indices=target if info.uses_target else target[:0],
        validation_indices=validation,
        test_indices=test[~np.isin(test, labeled_target)],
    )


def split_request(dataset: Dataset, request: Request) -> DataSplit:
    """Return the split of the run that `request` describes."""
    parameters = request.info.parameters.model_validate(request.parameters)
    return split_task(dataset, request.task, request.info, parameters, request.split_seed)
