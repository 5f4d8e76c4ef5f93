"""`cifar-stl`: the eight shared classes of CIFAR-10 and STL-10, as in thesis section 7.3.1."""

from pathlib import Path

import numpy as np

from dabias_core.datasets.builtin.common.domains import LabeledImages, make_split_domain
from dabias_core.datasets.builtin.common.readers import read_tar_members
from dabias_core.datasets.builtin.common.transforms import resize_images
from dabias_core.datasets.dataset import DomainArrays

CLASSES = ("airplane", "bird", "cat", "deer", "dog", "horse", "ship", "truck")


def _parse_cifar_records(data: bytes) -> LabeledImages:
    records = np.frombuffer(data, np.uint8).reshape(-1, 1 + 3 * 32 * 32)
    return np.moveaxis(records[:, 1:].reshape(-1, 3, 32, 32), 1, 3), records[:, 0]


def _read_cifar(path: Path) -> tuple[list[str], DomainArrays]:
    """Return CIFAR-10's class names and samples."""
    batch_names = [f"data_batch_{number}.bin" for number in range(1, 6)]
    members = ["batches.meta.txt", "test_batch.bin", *batch_names]
    class_names, test_batch, *training_batches = read_tar_members(path, members)
    training, test = map(_parse_cifar_records, (b"".join(training_batches), test_batch))
    return class_names.decode().split(), make_split_domain(training, test)


def _parse_stl_split(pixels: bytes, one_based_labels: bytes) -> LabeledImages:
    column_major = np.frombuffer(pixels, np.uint8).reshape(-1, 3, 96, 96)
    images = resize_images(column_major.transpose(0, 3, 2, 1), 32)
    return images, np.frombuffer(one_based_labels, np.uint8) - 1


def _read_stl(path: Path) -> tuple[list[str], DomainArrays]:
    """Return STL-10's class names and samples."""
    members = ["class_names.txt", "train_X.bin", "train_y.bin", "test_X.bin", "test_y.bin"]
    class_names, *contents = read_tar_members(path, members)
    training, test = _parse_stl_split(*contents[:2]), _parse_stl_split(*contents[2:])
    return class_names.decode().split(), make_split_domain(training, test, collection_index=1)


def _select_shared_classes(class_names: list[str], domain: DomainArrays) -> DomainArrays:
    """Keep the samples of `CLASSES`, and relabel them by name."""
    label_names = np.take(class_names, domain.labels)
    indices = np.flatnonzero(np.isin(label_names, CLASSES))
    labels = np.searchsorted(CLASSES, label_names[indices])
    return domain.select_rows(indices)._replace(labels=labels)


def _standardize_pixels(domain: DomainArrays) -> DomainArrays:
    """Set `features` to the pixels, z-scored by the mean and std of all training pixels."""
    training_images = domain.images[~domain.test]
    mean, std = np.float32(training_images.mean()), np.float32(training_images.std())
    features = (np.moveaxis(domain.images, 3, 1).astype(np.float32) - mean) / std
    return domain._replace(features=features.astype(np.float16))


def build_domains(cifar_path: Path, stl_path: Path) -> dict[str, DomainArrays]:
    """Return both at 32 x 32 with their official splits, z-scored per domain."""
    return {
        "cifar": _standardize_pixels(_select_shared_classes(*_read_cifar(cifar_path))),
        "stl": _standardize_pixels(_select_shared_classes(*_read_stl(stl_path))),
    }
