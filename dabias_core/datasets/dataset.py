"""`Dataset`: the samples of all domains in one set of arrays, addressed by index."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from dabias_core.catalog.method_info import MethodInfo
from dabias_core.catalog.request import Task
from dabias_core.datasets import pixels
from dabias_core.errors import DabiasError, check_known_name


class DomainArrays(NamedTuple):
    """The n samples of one domain. The fields are those of `Dataset`, except for `images`."""

    images: np.ndarray  # uint8, (n, height, width) or (n, height, width, 3)
    labels: np.ndarray
    test: np.ndarray
    origins: np.ndarray
    training: np.ndarray | None = None  # defaults to ~test
    features: np.ndarray | None = None

    def select_rows(self, indices: np.ndarray) -> Self:
        """Return the samples at `indices`."""
        arrays = self._asdict().items()
        return self._replace(
            **{name: array[indices] for name, array in arrays if array is not None}
        )


def rank_within_groups(groups: np.ndarray) -> np.ndarray:
    """Return, for each element of `groups`, (n,), the number of equal elements before it."""
    order, ranks = np.argsort(groups, kind="stable"), np.empty(len(groups), int)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _make_empty_array() -> np.ndarray:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class Dataset:
    """The n samples of all domains. The field names are also the keys and file names in the store.

    Attributes
    ----------
    fingerprint : str
        Hash of the contents. It is part of every run's ID.
    classes, domain_names : tuple of str
        The names that `labels` and `domains` index.
    colour_domains : tuple of str
        The domains with RGB images. Beside those, a grayscale domain has three equal channels.
    images : uint8 ndarray of shape (n, channels, height, width)
        For vector data, the features rendered as squares.
    labels : int64 ndarray of shape (n,)
        Class index, or -1 for an unlabeled sample.
    test, training : bool ndarray of shape (n,)
        Split masks. Under a transductive protocol a sample is in both.
    origins : int64 ndarray of shape (n,)
        Group ID, shared by the views or duplicates of one original image in any domain.
    domains : int64 ndarray of shape (n,)
        Domain index.
    features : ndarray of shape (n, channels, height, width), or empty
        Inputs that replace the pixels, with a mean square near 1. A d-vector is (1, 1, d).
    names : str ndarray of shape (n,), or empty
        For imported data, the file names or the table's IDs.
    properties : ndarray of shape (n, len(property_names)), or empty
        For imported images, the statistics of the original files.
    property_names : tuple of str
        For imported data, the names of the image statistics or of the table's columns.
    reduction : int
        Factor by which `images` are downsampled to give pixel inputs.
    """

    name: str
    fingerprint: str
    classes: tuple[str, ...]
    domain_names: tuple[str, ...]
    colour_domains: tuple[str, ...]
    images: np.ndarray
    labels: np.ndarray
    test: np.ndarray
    training: np.ndarray
    origins: np.ndarray
    domains: np.ndarray
    features: np.ndarray = field(default_factory=_make_empty_array)
    names: np.ndarray = field(default_factory=_make_empty_array)
    properties: np.ndarray = field(default_factory=_make_empty_array)
    property_names: tuple[str, ...] = ()
    reduction: int = 1

    @classmethod
    def from_arrays(cls, **values: Any) -> Self:
        """Build a dataset from its fields, and compute `fingerprint` from them."""
        names = (values["name"], list(values["classes"]), list(values["domain_names"]))
        digest = hashlib.sha256(repr((*names, values["images"].shape)).encode())
        for field_name in ARRAY_FIELDS:
            if field_name in values:
                digest.update(np.ascontiguousarray(values[field_name]).data)
        digest.update("".join(values.get("property_names", ())).encode())
        return cls(fingerprint=digest.hexdigest()[:16], **values)

    @classmethod
    def from_domains(
        cls, name: str, classes: Sequence[str], domains: Mapping[str, DomainArrays]
    ) -> Self:
        """Concatenate `domains`, which are keyed by name and have images of one size."""
        color_domains = tuple(key for key, domain in domains.items() if domain.images.ndim == 4)
        channel_count = 3 if color_domains else 1
        images = [
            np.moveaxis(domain.images, 3, 1)
            if key in color_domains
            else domain.images[:, None].repeat(channel_count, 1)
            for key, domain in domains.items()
        ]
        parts = domains.values()
        training = [~part.test if part.training is None else part.training for part in parts]
        features = [
            _make_empty_array() if part.features is None else part.features for part in parts
        ]
        return cls.from_arrays(
            name=name,
            classes=tuple(classes),
            domain_names=tuple(domains),
            colour_domains=color_domains,
            images=np.ascontiguousarray(np.concatenate(images)),
            labels=np.concatenate([part.labels for part in parts]).astype(np.int64),
            test=np.concatenate([part.test for part in parts]),
            training=np.concatenate(training),
            origins=np.concatenate([part.origins for part in parts]).astype(np.int64),
            domains=np.arange(len(domains), dtype=np.int64).repeat(list(map(len, images))),
            features=np.concatenate(features),
        )

    @property
    def has_pixel_inputs(self) -> bool:
        """Whether `inputs` returns pixels in [0, 1], rather than `features`."""
        return not self.features.size

    @property
    def is_vector_data(self) -> bool:
        """Whether the samples are feature vectors, with no real images behind them."""
        return not self.has_pixel_inputs and self.features.shape[2] == 1 and not self.colour_domains

    @cached_property
    def has_held_out_test_set(self) -> bool:
        """Whether the labeled test samples are disjoint from the training samples."""
        return not (self.test & self.training & (self.labels >= 0)).any()

    def select_inputs_for_method(self, info: MethodInfo) -> "Dataset":
        """Return the dataset without its encoder features, if the method takes pixels."""
        return self._without_features if self.reduction > 1 and info.uses_pixels else self

    @cached_property
    def _without_features(self) -> "Dataset":
        return replace(self, features=_make_empty_array())

    def make_task(self, sources: str | Sequence[str], target: str) -> Task:
        """Validate the domain names and return their task. The order of `sources` is ignored."""
        sources = [sources] if isinstance(sources, str) else sources
        for domain in (*sources, target):
            check_known_name(f"{self.name} domain", domain, self.domain_names)
        if not sources:
            raise DabiasError("The list of sources is empty; choose at least one source domain.")
        if target in sources:
            raise DabiasError(f"'{target}' is both a source and the target; keep it as only one.")
        ordered = tuple(domain for domain in self.domain_names if domain in sources)
        return Task(dataset=self.name, fingerprint=self.fingerprint, sources=ordered, target=target)

    def has_labels(self, domain: str) -> bool:
        """Return whether any sample of `domain` is labeled."""
        return bool((self.labels[self.get_domain_mask([domain])] >= 0).any())

    def count_per_class(self, indices: np.ndarray | slice) -> np.ndarray:
        """Return the labeled sample count of each class among `indices`, which may be a mask."""
        return np.bincount(self.labels[indices] + 1, minlength=len(self.classes) + 1)[1:]

    def get_domain_mask(self, domain_names: Sequence[str]) -> np.ndarray:
        """Return a boolean mask, (n,), of the samples in `domain_names`."""
        is_selected = np.zeros(len(self.domain_names), bool)
        is_selected[[self.domain_names.index(name) for name in domain_names]] = True
        return is_selected[self.domains]

    def get_split_indices(self, domain_names: Sequence[str], *, test: bool) -> np.ndarray:
        """Return the sorted indices of the test, or else training, samples in `domain_names`."""
        split_mask = self.test if test else self.training
        return np.flatnonzero(self.get_domain_mask(domain_names) & split_mask)

    def get_sample_names(self, indices: np.ndarray) -> np.ndarray:
        """Return the name of each sample at `indices`. In a built-in dataset it is the index."""
        return self.names[indices] if self.names.size else indices.astype(str)

    def get_domain_names(self, indices: np.ndarray) -> np.ndarray:
        """Return the domain name of each sample at `indices`."""
        return np.array(self.domain_names)[self.domains[indices]]

    def get_class_names(self, labels: np.ndarray) -> np.ndarray:
        """Return the class name of each of `labels`, with "" for -1."""
        return np.array([*self.classes, ""])[labels]

    def get_input_shape(self, task: Task) -> tuple[int, ...]:
        """Return an input's (channels, height, width). An all-grayscale task has one channel."""
        if not self.has_pixel_inputs:
            return self.features.shape[1:]
        is_color = any(domain in self.colour_domains for domain in task.domains)
        return (3 if is_color else 1, *(size // self.reduction for size in self.images.shape[2:]))

    def inputs(self, task: Task, rows: np.ndarray) -> np.ndarray:
        """Return the model inputs of the samples at the indices `rows`.

        Returns
        -------
        float32 ndarray of shape (len(rows), *get_input_shape(task))
        """
        if not self.has_pixel_inputs:
            return self.features[rows].astype(np.float32)
        return pixels.downsample_images(
            self.images[rows, : self.get_input_shape(task)[0]], self.reduction
        )

    def convert_images_to_inputs(self, task: Task, rgb_images: np.ndarray) -> np.ndarray:
        """Convert new uint8 images, (m, 3, height, width) as in `images`, to pixel inputs."""
        is_grayscale = self.get_input_shape(task)[0] == 1
        images = rgb_images.mean(1, keepdims=True) if is_grayscale else rgb_images
        return pixels.downsample_images(images, self.reduction)

    def select_first_per_class(self, indices: np.ndarray, count: int) -> np.ndarray:
        """Return the first `count` of `indices` in each class of each domain."""
        strata = self.domains[indices] * (len(self.classes) + 1) + self.labels[indices]
        return indices[rank_within_groups(strata) < count]

    @cached_property
    def _shuffled_indices(self) -> np.ndarray:
        """All indices in one fixed random order, test samples first."""
        order = np.random.default_rng(0).permutation(len(self.labels))
        return order[np.argsort(~self.test[order], kind="stable")]

    def sample_task_indices(self, task: Task, count: int) -> np.ndarray:
        """Return up to `count` indices, alternating source and target, test samples first.

        The sample is the same for every run of `task`, and a smaller one is a prefix of a larger.
        """
        source_and_target = [
            self._shuffled_indices[self.get_domain_mask(names)[self._shuffled_indices]]
            for names in (task.sources, [task.target])
        ]
        ranks = np.concatenate([np.arange(len(indices)) for indices in source_and_target])
        return np.concatenate(source_and_target)[np.argsort(ranks, kind="stable")][:count]

    def examples(self, domain: str, count: int, label: int | None = None) -> np.ndarray:
        """Return `count` test indices of `domain`, cycling through the classes.

        Indices repeat if the domain is smaller. With `label`, return up to `count` of that class.
        Domains that show the same originals return corresponding samples.
        """
        indices = self.get_split_indices([domain], test=True)
        if not self.has_labels(domain):  # adjacent files often belong to one class
            indices = np.random.default_rng(0).permutation(indices)
        labels = self.labels[indices]
        if label is not None:
            return indices[labels == label][:count]
        return np.resize(indices[np.lexsort((labels, rank_within_groups(labels)))], count)


# Their order is part of the fingerprint.
ARRAY_FIELDS = [
    array_field.name for array_field in fields(Dataset) if array_field.type is np.ndarray
]
