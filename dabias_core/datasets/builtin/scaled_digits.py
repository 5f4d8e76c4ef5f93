"""`scaled-digits`: the packaged MNIST digits at five scales."""

from dabias_core.datasets.builtin.common.packaged_data import (
    DIGIT_CLASSES,
    load_packaged_mnist_subset,
)
from dabias_core.datasets.builtin.common.transforms import make_scaled_domains
from dabias_core.datasets.dataset import DomainArrays

CLASSES = DIGIT_CLASSES


def build_domains() -> dict[str, DomainArrays]:
    """Return the same 3,000 digits at each scale."""
    return make_scaled_domains(load_packaged_mnist_subset())
