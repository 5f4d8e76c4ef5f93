"""In-memory images presented as files, so that they are decoded exactly as files are."""

from functools import partial
from io import BytesIO
from zlib import crc32

import numpy as np
from PIL import Image

from dabias_core.datasets.importers.images.image_files import ImageEntry


def _encode_bmp(image: np.ndarray) -> BytesIO:
    buffer = BytesIO()
    Image.fromarray(image).save(buffer, "BMP")
    buffer.seek(0)
    return buffer


def is_image_array(array: np.ndarray) -> bool:
    """Return whether `array` is uint8 of shape (n, height, width) or (n, height, width, 3)."""
    return array.dtype == np.uint8 and (array.ndim == 3 or array.shape[3:] == (3,))


def wrap_image_array(images: np.ndarray) -> list[ImageEntry]:
    """Return an entry for each of `images`, which is encoded when it is opened."""
    return [
        ImageEntry(
            (f"{index}.bmp",), image.size, crc32(image.tobytes()), partial(_encode_bmp, image)
        )
        for index, image in enumerate(images)
    ]
