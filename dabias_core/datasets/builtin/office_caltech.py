"""`office-caltech`: photos of Office and Caltech-256, as in thesis section 4.3.3."""

from pathlib import Path

import numpy as np

from dabias_core.catalog.datasets import OFFICE_DOMAINS
from dabias_core.datasets.builtin.common.domains import make_transductive_domain
from dabias_core.datasets.builtin.common.readers import (
    GRAYSCALE_SIZE,
    OFFICE_CLASSES,
    read_zip_thumbnails,
)
from dabias_core.datasets.builtin.common.transforms import (
    convert_to_grayscale,
    resize_images,
    standardize_features,
)
from dabias_core.datasets.dataset import DomainArrays

CLASSES = OFFICE_CLASSES


def build_domains(path: Path) -> dict[str, DomainArrays]:
    """Read a zip of photos. The inputs are in grayscale, z-scored per domain."""
    pattern = rf"({'|'.join(OFFICE_DOMAINS)})(?:10)?/([^/]+)/[^/.][^/]*\.jpg"
    thumbnails, domains = list(read_zip_thumbnails(path, pattern)), {}
    for index, name in enumerate(OFFICE_DOMAINS):
        images = np.stack([image for (domain, _), image in thumbnails if domain == name])
        labels = [CLASSES.index(label) for (domain, label), _ in thumbnails if domain == name]
        grayscale = resize_images(convert_to_grayscale(images), GRAYSCALE_SIZE)
        features = standardize_features(grayscale)[:, None].astype(np.float32)
        domains[name] = make_transductive_domain(images, np.array(labels), index, features)
    return domains
