"""`mnist-usps`: MNIST and USPS, as in thesis sections 3.4 and 7.3.1."""

from pathlib import Path

from dabias_core.datasets.builtin.common.domains import LabeledImages, make_split_domain
from dabias_core.datasets.builtin.common.packaged_data import DIGIT_CLASSES, DIGIT_SIZE
from dabias_core.datasets.builtin.common.readers import read_hdf5_arrays, read_mnist
from dabias_core.datasets.builtin.common.transforms import quantize_to_uint8, resize_images
from dabias_core.datasets.dataset import DomainArrays

CLASSES = DIGIT_CLASSES


def _read_usps_split(path: Path, split: str) -> LabeledImages:
    pixels, labels = read_hdf5_arrays(path, f"{split}/data", f"{split}/target")
    return resize_images(quantize_to_uint8(pixels.reshape(-1, 16, 16)), DIGIT_SIZE), labels


def build_domains(*paths: Path) -> dict[str, DomainArrays]:
    """Read MNIST's four files and USPS's one, with their official splits."""
    *mnist_paths, usps_path = paths
    training, test = _read_usps_split(usps_path, "train"), _read_usps_split(usps_path, "test")
    return {
        "mnist": read_mnist(mnist_paths),
        "usps": make_split_domain(training, test, collection_index=1),
    }
