"""Interpretable image statistics, each as independent of the others as possible."""

import numpy as np

PIXEL_STATISTICS = ("brightness", "contrast", "sharpness", "saturation", "warmth", "tint", "hue")
# Size is the side of a square of equal area, and aspect is width over height.
FILE_STATISTICS = (*PIXEL_STATISTICS, "size", "aspect")
EPSILON = 1e-3  # added to denominators


def compute_image_statistics(images: np.ndarray) -> np.ndarray:
    """Compute `PIXEL_STATISTICS`.

    Parameters
    ----------
    images : uint8 ndarray of shape (n, 1 or 3, height, width)

    Returns
    -------
    float32 ndarray of shape (n, len(PIXEL_STATISTICS))
    """
    pixels = images.astype(np.float32, order="C") / 255  # channels-last memory is ten times slower
    gray = pixels.mean(1)
    brightness, std = gray.mean((1, 2)), gray.std((1, 2))
    scale = brightness + EPSILON
    curvature = sum(np.abs(np.diff(gray, 2, axis)).mean((1, 2)) for axis in (1, 2))
    contrast, sharpness = std / scale, curvature / (std + EPSILON)
    saturation = (pixels.max(1) - pixels.min(1)).mean((1, 2)) / scale
    red, green, blue = np.broadcast_to(pixels.mean((2, 3)), (len(pixels), 3)).T
    warmth, tint = (red - blue) / scale, (2 * green - red - blue) / scale / 3**0.5
    hue = np.arctan2(tint, warmth)
    return np.stack([brightness, contrast, sharpness, saturation, warmth, tint, hue], axis=1)
