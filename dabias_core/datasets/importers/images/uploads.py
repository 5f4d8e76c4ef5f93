"""Converting one uploaded image to a dataset's size and polarity."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from dabias_core.catalog.request import Task
from dabias_core.datasets.dataset import Dataset
from dabias_core.datasets.importers.images.decoding import decode_bytes, resize_to_array

SAMPLE_COUNT = 200  # source images that decide the polarity
MIN_AGREEMENT = 0.9  # the fraction of them that must have it
MIN_SKEW = 2  # |mean - median| of 255, under which an image has no polarity
MAX_GRAY_CHROMA = 8  # mean of max - min over the channels, of 255


class Polarity(StrEnum):
    """Whether the foreground is lighter or darker than the background."""

    LIGHT_ON_DARK = "light on dark"
    DARK_ON_LIGHT = "dark on light"


class UploadedImage(NamedTuple):
    """An uploaded image at the dataset's size."""

    original: np.ndarray  # uint8, (3, height, width)
    inverted_to: Polarity | None  # the source's polarity, if `original` has the opposite one

    @property
    def pixels(self) -> np.ndarray:
        """The image with the source's polarity."""
        return 255 - self.original if self.inverted_to else self.original


def detect_polarity(images: np.ndarray) -> Polarity | None:
    """Return the polarity that nearly all `images` (n, channels, height, width) share, if any.

    The background is the median, so the foreground pulls the mean to its own side of it.
    """
    gray = images.mean(axis=1).reshape(len(images), -1)
    skews = gray.mean(axis=1) - np.median(gray, axis=1)
    for polarity, sign in ((Polarity.LIGHT_ON_DARK, 1), (Polarity.DARK_ON_LIGHT, -1)):
        if np.mean(sign * skews > MIN_SKEW) >= MIN_AGREEMENT:
            return polarity
    return None


def detect_source_polarity(dataset: Dataset, task: Task) -> Polarity | None:
    """Return the sources' polarity. Color photos on white have none: a negative is unlike them."""
    indices = np.random.default_rng(0).permutation(
        dataset.get_split_indices(task.sources, test=False)
    )
    images = dataset.images[indices[:SAMPLE_COUNT]]
    polarity, is_color = detect_polarity(images), np.ptp(images, axis=1).mean() > MAX_GRAY_CHROMA
    return None if is_color and polarity == Polarity.DARK_ON_LIGHT else polarity


def prepare_upload(data: bytes, dataset: Dataset, task: Task) -> UploadedImage:
    """Decode and resize the image file `data`. Raises `DecodeError` with the cause."""
    height, width = dataset.images.shape[2:]
    original = resize_to_array(decode_bytes(data), (width, height))
    expected, actual = detect_source_polarity(dataset, task), detect_polarity(original[None])
    return UploadedImage(original, expected if actual and actual != expected else None)
