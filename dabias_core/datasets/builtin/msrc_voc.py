"""`msrc-voc`: SIFT bag-of-words histograms of MSRC and PASCAL VOC."""

from pathlib import Path

import numpy as np

from dabias_core.datasets.builtin.common.domains import make_vector_domain
from dabias_core.datasets.builtin.common.readers import read_mat_arrays
from dabias_core.datasets.dataset import DomainArrays

CLASSES = ("aeroplane", "bicycle", "bird", "car", "cow", "sheep")


def build_domains(path: Path) -> dict[str, DomainArrays]:
    """Read both domains from one MAT file. Each histogram is scaled to a mean square of 1."""
    domains = {}
    for index, (name, suffix) in enumerate([("msrc", "src"), ("voc", "tar")]):
        counts, labels = read_mat_arrays(path, f"X_{suffix}", f"Y_{suffix}")
        vectors = counts / np.sqrt(np.mean(counts**2, 1, keepdims=True))
        domains[name] = make_vector_domain(vectors, labels, index)
    return domains
