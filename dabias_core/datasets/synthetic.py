"""Samples of the playground's 2-D datasets. A changed config transforms the same random draws."""

from typing import NamedTuple

import numpy as np

from dabias_core.catalog.playground import TRAIN_SAMPLE_COUNT, SyntheticDataset

# (domain, class, 2): six clusters, as thesis section 6.5.1 describes; it gives no coordinates.
CLUSTER_CENTERS = np.array(
    [[[-2, 1.3], [-0.2, -0.1], [-1.9, -1.5]], [[-0.7, 1.7], [1.1, 0.3], [-0.6, -1.1]]]
)
OVERSAMPLING_FACTOR = 20  # so that every class has enough candidates for any class priors


class PointCloud(NamedTuple):
    x: np.ndarray  # (n, 2)
    y: np.ndarray  # (n,) class indices


def _sample_candidates(
    config: SyntheticDataset, domain_index: int, count: int, rng: np.random.Generator
) -> PointCloud:
    translation = np.array([config.shift * domain_index, 0])
    y = rng.integers(3 if config.shape == "clusters" else 2, size=count)
    gaussian = rng.normal(size=(count, 2))
    if config.shape == "curve":  # one labeling function, so a translation is pure covariate shift
        x = 0.9 * gaussian + translation
        return PointCloud(x, (x[:, 1] > 0.4 * x[:, 0] ** 2 - 0.3).astype(int))
    if config.shape == "moons":
        angle = rng.uniform(0, np.pi, count)
        x = 1.5 * (1 - 2 * y[:, None]) * np.c_[np.cos(angle) - 0.5, np.sin(angle) - 0.25]
    elif config.shape == "blobs":
        x = np.c_[2.4 * y - 1.2, np.zeros(count)] + 0.55 * gaussian
    else:
        x = CLUSTER_CENTERS[domain_index, y] + 0.3 * gaussian
    return PointCloud(x + translation, y)


def sample_point_cloud(
    config: SyntheticDataset, domain_index: int, seed: int = 0, count: int = TRAIN_SAMPLE_COUNT
) -> PointCloud:
    """Sample `count` points, in random order, of the source (`domain_index` 0) or target (1)."""
    rng = np.random.default_rng([domain_index, seed])
    x, y = _sample_candidates(config, domain_index, OVERSAMPLING_FACTOR * count, rng)
    x += config.noise * rng.normal(size=x.shape)
    class_count, label_shift = y.max() + 1, config.mix * domain_index
    class_sizes = np.full(class_count, round(count * (1 - label_shift) / class_count))
    class_sizes[0] = count - class_sizes[1:].sum()
    indices_by_class = [np.flatnonzero(y == label)[:size] for label, size in enumerate(class_sizes)]
    indices = rng.permutation(np.concatenate(indices_by_class))
    angle = np.radians(config.degrees * domain_index)
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return PointCloud((x[indices] @ rotation).astype(np.float32), y[indices])
