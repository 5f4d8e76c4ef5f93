"""Conversions between uint8 images and the float arrays that methods take."""

from math import isqrt

import numpy as np

FEATURE_DISPLAY_RANGE = 5  # the width of the interval around 0 that maps from black to white


def downsample_images(images: np.ndarray, factor: int) -> np.ndarray:
    """Average-pool uint8 `images`, (n, channels, height, width), to float32 values in [0, 1]."""
    if factor == 1:
        return images.astype(np.float32) / 255
    count, channels, height, width = images.shape
    blocks = images.reshape(count, channels, height // factor, factor, width // factor, factor)
    return blocks.mean((3, 5), dtype=np.float32) / 255


def reshape_to_square(values: np.ndarray) -> np.ndarray:
    """Zero-pad and reshape vectors, (..., 1, d), to (..., side, side). Images are unchanged."""
    if values.shape[-2] > 1:
        return values
    side = isqrt(values.shape[-1] - 1) + 1
    padding = [(0, 0)] * (values.ndim - 1) + [(0, side**2 - values.shape[-1])]
    return np.pad(values, padding).reshape(*values.shape[:-2], side, side)


def to_uint8_image(inputs: np.ndarray, bounded: bool) -> np.ndarray:
    """Convert model inputs or reconstructions to displayable images.

    Parameters
    ----------
    inputs : ndarray of shape (..., height, width)
        Feature vectors, which have height 1, are reshaped to squares.
    bounded : bool
        Whether `inputs` are pixels in [0, 1]. Otherwise they are standardized features.
    """
    square = reshape_to_square(inputs)
    brightness = square if bounded else square / FEATURE_DISPLAY_RANGE + 0.5
    return (255 * brightness.clip(0, 1)).round().astype(np.uint8)
