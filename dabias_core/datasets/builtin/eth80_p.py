"""`eth80-p`: ETH-80 at five pitch angles, as in thesis section 5.3.1."""

from pathlib import Path

from dabias_core.catalog.datasets import ELEVATIONS
from dabias_core.datasets.builtin.common.readers import ETH80_CLASSES, read_eth80_views
from dabias_core.datasets.dataset import DomainArrays

CLASSES = ETH80_CLASSES


def build_domains(path: Path) -> dict[str, DomainArrays]:
    """Return the same 80 objects at each pitch, with a yaw of 0 degrees."""
    return read_eth80_views(path, {str(angle): f"{angle:03}-000" for angle in ELEVATIONS})
