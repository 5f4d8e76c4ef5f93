"""The samples of an audit, and the classifiers that its tests and detectors share."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from dabias_core.audit.two_sample import DomainClassifierResult, run_domain_classifier_test
from dabias_core.catalog.request import Task
from dabias_core.datasets.dataset import Dataset, rank_within_groups
from dabias_core.datasets.duplicates import find_duplicate_groups
from dabias_core.datasets.image_statistics import PIXEL_STATISTICS, compute_image_statistics
from dabias_core.datasets.splits import assign_group_folds
from dabias_core.errors import DabiasError
from dabias_core.evaluation.estimation import estimate_class_priors
from dabias_core.nn.classifiers import LogisticRegression, fit_logistic_regression
from dabias_core.nn.linalg import compute_principal_axes
from dabias_core.store.audits import ExampleIndices

MAX_SAMPLES_PER_SIDE = 5000
MIN_SAMPLES_PER_SIDE = 4  # after deduplication
MAX_INPUT_DIMENSIONS = 1024  # wider inputs are reduced by PCA
PCA_COMPONENT_COUNT, PCA_SAMPLE_COUNT = 256, 1500
MAX_EXAMPLES = 12
MIN_CLASS_WEIGHT, MAX_CLASS_WEIGHT = 1e-6, 20


def truncate_examples(indices: np.ndarray) -> list[int]:
    """Return the first `MAX_EXAMPLES` of `indices` as a list."""
    return indices[:MAX_EXAMPLES].tolist()


def fit_linear_classifier(x: Tensor, labels: np.ndarray, class_count: int) -> LogisticRegression:
    """Fit logistic regression to `x` of shape (n, d) and `labels` of shape (n,)."""
    return fit_logistic_regression(x, torch.from_numpy(labels), class_count, steps=60)


def _assign_duplicate_groups(dataset: Dataset, indices: np.ndarray) -> np.ndarray:
    """Return a group id for each sample of `dataset`, which duplicates among `indices` share."""
    if dataset.names.size:
        return dataset.origins  # an import has already grouped all its duplicates
    groups = np.arange(len(dataset.labels))
    samples = (dataset.features if dataset.is_vector_data else dataset.images)[indices]
    groups[indices] = len(groups) + find_duplicate_groups(samples, not dataset.is_vector_data)
    return groups


class AuditContext:
    """A random subsample of a task's source and target, without duplicates, in two folds.

    Arrays of shape (n,) have one entry per subsampled row, the source's before the target's.

    Attributes
    ----------
    domain_indices : tuple of two ndarrays
        The dataset indices of all source samples and of all target samples.
    duplicate_groups : ndarray of shape (dataset size,)
        Samples with the same id are duplicates.
    indices : ndarray of shape (n,)
        The dataset indices of the subsample: at most `MAX_SAMPLES_PER_SIDE` per side.
    is_target, is_test_fold : boolean ndarrays of shape (n,)
    labels, origins : ndarrays of shape (n,)
        A label of -1 means unlabeled.
    x : Tensor of shape (n, d)
        Flattened inputs, or their principal components.
    rng : Generator
        Seeded. Results depend on the order in which the audit's steps draw from it.

    Raises
    ------
    DabiasError
        If a side has fewer than `MIN_SAMPLES_PER_SIDE` distinct samples.
    """

    def __init__(self, dataset: Dataset, task: Task) -> None:
        self.dataset, self.task, self.rng = dataset, task, np.random.default_rng(0)
        self.domain_indices = (
            np.flatnonzero(dataset.get_domain_mask(task.sources)),
            np.flatnonzero(dataset.get_domain_mask([task.target])),
        )
        sides = [self.rng.permutation(side)[:MAX_SAMPLES_PER_SIDE] for side in self.domain_indices]
        self.duplicate_groups = _assign_duplicate_groups(dataset, np.concatenate(sides))
        # The tests assume independent samples, so keep one sample of each duplicate group.
        source, target = (
            side[rank_within_groups(self.duplicate_groups[side]) == 0] for side in sides
        )
        for name, side in ((" + ".join(task.sources), source), (task.target, target)):
            if len(side) < MIN_SAMPLES_PER_SIDE:
                raise DabiasError(
                    f"An audit needs at least {MIN_SAMPLES_PER_SIDE} distinct samples in the "
                    f"source and in the target, and {name!r} has {len(side)}; add more."
                )
        self.indices = np.r_[source, target]
        self.is_target = np.arange(len(self.indices)) >= len(source)
        self.labels, self.origins = dataset.labels[self.indices], dataset.origins[self.indices]
        self.is_test_fold = assign_group_folds(self.origins, 2, strata=self.is_target) == 1
        if np.bincount(2 * self.is_target + self.is_test_fold, minlength=4).min() == 0:
            # Each fold needs both sides, even if that splits a group.
            self.is_test_fold = rank_within_groups(self.is_target) % 2 == 1
        self._principal_axes: Tensor | None = None
        if np.prod(dataset.get_input_shape(task)) > MAX_INPUT_DIMENSIONS:
            pca_inputs = self.load_inputs(self.rng.permutation(self.indices)[:PCA_SAMPLE_COUNT])
            self._principal_axes = compute_principal_axes(pca_inputs, PCA_COMPONENT_COUNT)
        self.x = self.load_inputs(self.indices)

    def load_inputs(self, indices: np.ndarray) -> Tensor:
        """Return the samples at dataset `indices` in the space of `x`, with shape (len, d)."""
        x = torch.from_numpy(self.dataset.inputs(self.task, indices)).flatten(1)
        return x if self._principal_axes is None else x @ self._principal_axes

    @cached_property
    def domain_classifier(self) -> DomainClassifierResult:
        """The two-sample tests of the source against the target."""
        return run_domain_classifier_test(self.x, self.is_target, self.is_test_fold, self.rng)

    @cached_property
    def properties(self) -> dict[str, np.ndarray]:
        """The values, of shape (n,), of each table column or image statistic, by name."""
        dataset = self.dataset
        if dataset.is_vector_data:
            values = dataset.features[self.indices, 0, 0]
            names = dataset.property_names or tuple(map(str, range(values.shape[1])))
        elif dataset.properties.size:
            values, names = dataset.properties[self.indices], dataset.property_names
        else:
            batches = np.array_split(self.indices, 1 + len(self.indices) // 1000)
            values = np.concatenate(
                [compute_image_statistics(dataset.images[batch]) for batch in batches]
            )
            names = PIXEL_STATISTICS
        return dict(zip(names, np.ascontiguousarray(values.T), strict=True))

    @cached_property
    def is_target_labeled(self) -> bool:
        """Whether more than half of the target samples have a label."""
        return bool((self.labels[self.is_target] >= 0).mean() > 0.5)

    @cached_property
    def is_labeled_source(self) -> np.ndarray:
        """Mask of the labeled source samples."""
        return ~self.is_target & (self.labels >= 0)

    @cached_property
    def is_source_train(self) -> np.ndarray:
        """Mask of the labeled source samples that the linear classifier is trained on."""
        return self.is_labeled_source & ~self.is_test_fold

    @cached_property
    def is_source_test(self) -> np.ndarray:
        """Mask of the labeled source samples that the linear classifier is tested on."""
        return self.is_labeled_source & self.is_test_fold

    @cached_property
    def logits(self) -> np.ndarray | None:
        """The linear classifier's logits, of shape (n, classes); None without two classes."""
        train_labels = self.labels[self.is_source_train]
        if len(np.unique(train_labels)) < 2 or not self.is_source_test.any():
            return None
        classifier = fit_linear_classifier(
            self.x[self.is_source_train], train_labels, len(self.dataset.classes)
        )
        return classifier(self.x).numpy()

    @cached_property
    def imputed_labels(self) -> np.ndarray:
        """Each sample's label or, if it has none, its pseudo-label; 0 without a classifier."""
        pseudo_labels = 0 if self.logits is None else self.logits.argmax(1)
        return np.where(self.labels >= 0, self.labels, pseudo_labels)

    @cached_property
    def class_priors(self) -> np.ndarray:
        """Class priors of shape (2, classes): the source's, and the target's or their estimate."""
        class_count = max(1, len(self.dataset.classes))
        sides = self.split_by_domain(self.imputed_labels)
        priors = np.array([np.bincount(side, minlength=class_count) / len(side) for side in sides])
        if self.logits is not None and not self.is_target_labeled:
            predicted = self.logits.argmax(1)
            priors[1] = estimate_class_priors(
                self.labels[self.is_source_test],
                predicted[self.is_source_test],
                predicted[self.is_target],
                class_count,
            )
        return priors

    @cached_property
    def source_weights(self) -> np.ndarray:
        """One importance weight per source sample, which gives the source the target's priors."""
        labels = self.imputed_labels[~self.is_target]
        source_priors, target_priors = self.class_priors
        weights = target_priors[labels] / source_priors[labels]
        return weights.clip(MIN_CLASS_WEIGHT, MAX_CLASS_WEIGHT)

    def split_by_domain(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Split `values` of shape (n,) into the source's and the target's."""
        return values[~self.is_target], values[self.is_target]

    def select_random_examples(self, label: int | None = None) -> ExampleIndices:
        """Select random samples of each side, or only those with the imputed label `label`."""
        mask = True if label is None else self.imputed_labels == label
        return ExampleIndices(
            source=truncate_examples(self.indices[mask & ~self.is_target]),
            target=truncate_examples(self.indices[mask & self.is_target]),
        )

    def select_top_target_examples(self, values: np.ndarray) -> list[int]:
        """Return the dataset indices of the target samples with the highest `values`."""
        return truncate_examples(self.indices[self.is_target][np.argsort(-values[self.is_target])])

    def select_typical_examples(self) -> ExampleIndices:
        """Select the samples of each side that the domain classifier is most confident about."""
        scores, is_source = self.domain_classifier.scores, ~self.is_target
        return ExampleIndices(
            source=truncate_examples(self.indices[is_source][np.argsort(scores[is_source])]),
            target=self.select_top_target_examples(scores),
        )
