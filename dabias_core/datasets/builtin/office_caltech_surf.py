"""`office-caltech-surf`: SURF bag-of-words histograms of Office and Caltech-256."""

from pathlib import Path

from dabias_core.catalog.datasets import OFFICE_DOMAINS
from dabias_core.datasets.builtin.common.domains import make_vector_domain
from dabias_core.datasets.builtin.common.readers import OFFICE_CLASSES, read_mat_arrays
from dabias_core.datasets.builtin.common.transforms import standardize_features
from dabias_core.datasets.dataset import DomainArrays

CLASSES = OFFICE_CLASSES


def build_domains(*paths: Path) -> dict[str, DomainArrays]:
    """Read one MAT file per domain. Histograms are L1-normalized, then z-scored per domain."""
    domains = {}
    for index, (name, path) in enumerate(zip(OFFICE_DOMAINS, paths, strict=True)):
        counts, labels = read_mat_arrays(path, "fts", "labels")
        vectors = standardize_features(counts / counts.sum(1, keepdims=True))
        domains[name] = make_vector_domain(vectors, labels, index)
    return domains
