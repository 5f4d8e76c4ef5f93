"""`noisy-mnist`: MNIST under the four corruptions of thesis section 3.3.1."""

from pathlib import Path

import numpy as np

from dabias_core.datasets.builtin.common.packaged_data import DIGIT_CLASSES
from dabias_core.datasets.builtin.common.readers import read_mnist
from dabias_core.datasets.builtin.common.transforms import make_corrupted_domains
from dabias_core.datasets.dataset import DomainArrays

CLASSES = DIGIT_CLASSES


def build_domains(*mnist_paths: Path) -> dict[str, DomainArrays]:
    """Return all of MNIST, and 10,000 training and 10,000 test digits under each corruption."""
    clean = read_mnist(mnist_paths)
    # The last training digits, so that they are disjoint from a few-shot subset of the first.
    indices = np.r_[np.flatnonzero(~clean.test)[-10_000:], np.flatnonzero(clean.test)]
    return {"clean": clean} | make_corrupted_domains(clean.select_rows(indices))
