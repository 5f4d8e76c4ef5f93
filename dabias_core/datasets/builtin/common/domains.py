"""Constructors of `DomainArrays` for the benchmarks' splits."""

import numpy as np

from dabias_core.datasets.dataset import DomainArrays
from dabias_core.datasets.pixels import to_uint8_image

LabeledImages = tuple[np.ndarray, np.ndarray]  # images, and their labels
ORIGINS_PER_COLLECTION = 1_000_000  # keeps the origin IDs of different collections disjoint


def _check_lengths(images: np.ndarray, labels: np.ndarray) -> None:
    if len(images) != len(labels):
        raise ValueError(f"it has {len(images)} images but {len(labels)} labels")


def _make_origins(count: int, collection_index: int) -> np.ndarray:
    return ORIGINS_PER_COLLECTION * collection_index + np.arange(count)


def make_split_domain(
    training: LabeledImages, test: LabeledImages, collection_index: int = 0
) -> DomainArrays:
    """Return a domain with an official split: the `training` samples, then the `test` samples.

    Domains with the same `collection_index` show the same originals, in the same order.
    """
    _check_lengths(*training)
    _check_lengths(*test)
    images, labels = map(np.concatenate, zip(training, test, strict=True))
    is_test = np.arange(len(labels)) >= len(training[1])
    return DomainArrays(images, labels, is_test, _make_origins(len(labels), collection_index))


def make_transductive_domain(
    images: np.ndarray,
    labels: np.ndarray,
    collection_index: int = 0,
    features: np.ndarray | None = None,
) -> DomainArrays:
    """Return a domain in which every sample is both a training and a test sample."""
    _check_lengths(images, labels)
    mask = np.ones(len(labels), bool)
    origins = _make_origins(len(labels), collection_index)
    return DomainArrays(images, labels, mask, origins, mask, features)


def make_vector_domain(
    vectors: np.ndarray, one_based_labels: np.ndarray, collection_index: int
) -> DomainArrays:
    """Return a transductive domain of `vectors`, (n, d), with labels as MATLAB files have them."""
    features = vectors[:, None, None].astype(np.float32)
    images = to_uint8_image(features, bounded=False)[:, 0]
    labels = one_based_labels.ravel().astype(int) - 1
    return make_transductive_domain(images, labels, collection_index, features)
