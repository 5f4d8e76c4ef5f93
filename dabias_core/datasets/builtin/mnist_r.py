"""`mnist-r`: MNIST digits at six angles, as in thesis section 5.3.1."""

from pathlib import Path

from dabias_core.datasets.builtin.common.packaged_data import DIGIT_CLASSES
from dabias_core.datasets.builtin.common.readers import read_mnist_subset
from dabias_core.datasets.builtin.common.transforms import make_rotated_domains
from dabias_core.datasets.dataset import DomainArrays

CLASSES = DIGIT_CLASSES


def build_domains(*mnist_paths: Path) -> dict[str, DomainArrays]:
    """Return the same 1,000 digits at each angle."""
    return make_rotated_domains(read_mnist_subset(mnist_paths))
