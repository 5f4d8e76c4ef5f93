"""`svhn-mnist`: SVHN and MNIST, as in thesis section 7.3.1."""

from pathlib import Path

import numpy as np

from dabias_core.datasets.builtin.common.domains import LabeledImages, make_split_domain
from dabias_core.datasets.builtin.common.packaged_data import DIGIT_CLASSES
from dabias_core.datasets.builtin.common.readers import read_mat_arrays, read_mnist
from dabias_core.datasets.builtin.common.transforms import convert_to_grayscale, resize_images
from dabias_core.datasets.dataset import DomainArrays

CLASSES = DIGIT_CLASSES


def _read_svhn_split(path: Path) -> LabeledImages:
    pixels, labels = read_mat_arrays(path, "X", "y")
    return convert_to_grayscale(np.moveaxis(pixels, 3, 0)), labels.ravel() % 10  # 10 is the digit 0


def build_domains(
    training_path: Path, test_path: Path, *mnist_paths: Path
) -> dict[str, DomainArrays]:
    """Return both in grayscale at 32 x 32, with their official splits."""
    mnist = read_mnist(mnist_paths)
    training, test = _read_svhn_split(training_path), _read_svhn_split(test_path)
    return {
        "svhn": make_split_domain(training, test, collection_index=1),
        "mnist": mnist._replace(images=resize_images(mnist.images, 32)),
    }
