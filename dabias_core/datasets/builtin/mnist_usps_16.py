"""`mnist-usps-16`: subsets of MNIST and USPS at 16 x 16, as in thesis section 6.5.2."""

from pathlib import Path

from dabias_core.datasets.builtin.common.domains import make_transductive_domain
from dabias_core.datasets.builtin.common.packaged_data import DIGIT_CLASSES
from dabias_core.datasets.builtin.common.readers import read_hdf5_arrays
from dabias_core.datasets.builtin.common.transforms import quantize_to_uint8
from dabias_core.datasets.dataset import DomainArrays

CLASSES = DIGIT_CLASSES


def build_domains(path: Path) -> dict[str, DomainArrays]:
    """Read both domains from one MAT v7.3 file."""
    domains = {}
    for index, (name, suffix) in enumerate([("mnist", "t"), ("usps", "s")]):
        pixels, one_based_labels = read_hdf5_arrays(path, f"X{suffix}", f"Y{suffix}")
        images = quantize_to_uint8(pixels.reshape(-1, 16, 16))
        labels = one_based_labels.ravel().astype(int) - 1
        domains[name] = make_transductive_domain(images, labels, index)
    return domains
