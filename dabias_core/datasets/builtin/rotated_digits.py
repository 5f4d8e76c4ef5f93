"""`rotated-digits`: the packaged MNIST digits at six angles."""

from dabias_core.datasets.builtin.common.packaged_data import (
    DIGIT_CLASSES,
    load_packaged_mnist_subset,
)
from dabias_core.datasets.builtin.common.transforms import make_rotated_domains
from dabias_core.datasets.dataset import DomainArrays

CLASSES = DIGIT_CLASSES


def build_domains() -> dict[str, DomainArrays]:
    """Return the same 3,000 digits at each angle."""
    return make_rotated_domains(load_packaged_mnist_subset())
