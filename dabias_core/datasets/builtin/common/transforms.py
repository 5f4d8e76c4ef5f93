"""Image and feature transforms, including the synthetic domain shifts of 28 x 28 digits."""

import numpy as np
from PIL import Image

from dabias_core.catalog.datasets import ROTATION_ANGLES, SCALE_FACTORS
from dabias_core.datasets.builtin.common.packaged_data import DIGIT_SIZE, sample_photo_patches
from dabias_core.datasets.dataset import DomainArrays

TRANSFORMED_SIZE = 16  # pixels per side of a rotated or scaled digit


def resize_images(images: np.ndarray, size: int) -> np.ndarray:
    """Resize uint8 `images`, (n, height, width[, 3]), to `size` x `size` pixels."""
    resample = Image.Resampling.BICUBIC
    return np.array([Image.fromarray(image).resize((size, size), resample) for image in images])


def convert_to_grayscale(images: np.ndarray) -> np.ndarray:
    """Convert uint8 `images` from (n, height, width, 3) to (n, height, width)."""
    return np.array([Image.fromarray(image).convert("L") for image in images])


def quantize_to_uint8(pixels: np.ndarray) -> np.ndarray:
    """Convert `pixels` from floats in [0, 1] to uint8."""
    return (255 * pixels).round().astype(np.uint8)


def standardize_features(features: np.ndarray) -> np.ndarray:
    """Z-score `features` along the first axis. A constant feature becomes 0."""
    std = features.std(0)
    return (features - features.mean(0)) / np.where(std > 0, std, 1)


def _rotate_and_scale(digits: DomainArrays, degrees: float = 0, scale: float = 1) -> DomainArrays:
    """Transform each image about its center, and resize it to `TRANSFORMED_SIZE`."""
    margin = DIGIT_SIZE * (1 / scale - 1) / 2
    start, end = DIGIT_SIZE - margin, 2 * DIGIT_SIZE + margin
    padded_box = (-DIGIT_SIZE, -DIGIT_SIZE, 2 * DIGIT_SIZE, 2 * DIGIT_SIZE)
    size, resample = (TRANSFORMED_SIZE, TRANSFORMED_SIZE), Image.Resampling.BICUBIC
    images = [
        Image.fromarray(image)
        .rotate(degrees, resample)
        .crop(padded_box)
        .resize(size, resample, (start, start, end, end))
        for image in digits.images
    ]
    return digits._replace(images=np.array(images))


def make_rotated_domains(digits: DomainArrays) -> dict[str, DomainArrays]:
    """Return a domain for each of `ROTATION_ANGLES`, as in thesis section 5.3.1."""
    return {str(angle): _rotate_and_scale(digits, degrees=angle) for angle in ROTATION_ANGLES}


def make_scaled_domains(digits: DomainArrays) -> dict[str, DomainArrays]:
    """Return a domain for each of `SCALE_FACTORS`, as in thesis section 5.3.1."""
    return {str(scale): _rotate_and_scale(digits, scale=scale) for scale in SCALE_FACTORS}


def make_corrupted_domains(digits: DomainArrays) -> dict[str, DomainArrays]:
    """Return a domain for each of the four corruptions of thesis section 3.3.1."""
    images, rng = digits.images, np.random.default_rng(0)

    border = np.pad(images[:, 2:-2, 2:-2], [(0, 0), (2, 2), (2, 2)], constant_values=255)

    block_sizes = rng.integers(6, 15, size=(2, len(images), 1))
    offsets = np.arange(DIGIT_SIZE) - rng.integers(2, DIGIT_SIZE - 1 - block_sizes)
    row_mask, column_mask = (offsets >= 0) & (offsets < block_sizes)
    block = np.where(row_mask[:, :, None] & column_mask[:, None, :], 255, images)

    uniform = rng.random(images.shape)
    impulse = np.where(uniform < 0.4, 255 * (uniform < 0.2), images)

    # At full brightness, the sky would hide a white digit.
    background = np.maximum(images, sample_photo_patches(digits.test, rng).mean(3) / 2)

    corrupted = {"border": border, "block": block, "impulse": impulse, "background": background}
    return {name: digits._replace(images=x.astype(np.uint8)) for name, x in corrupted.items()}
