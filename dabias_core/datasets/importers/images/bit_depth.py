"""Images with more than 8 bits per sample: the sample value that is white, and scaling to 8 bits.

A 16-bit or floating-point file rarely declares how much of its range the camera used. Unless it
does, the white level is estimated once for a set of files: scaling each image by its own maximum
would erase real differences in brightness.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageFile
from PIL.ExifTags import Base as Tag

from dabias_core.catalog.imports import MIN_SAMPLES

WhiteLevels = Mapping[str, float]  # by sample type: "integer" or "float"
FULL_RANGE: WhiteLevels = {"integer": 65535, "float": 1}
INTEGER_LEVELS = [2**bits - 1 for bits in (8, 10, 12, 14, 16, 20, 24, 31, 32)]
OVERSHOOT = 0.25  # of the white level: resampled floating-point data leaves its nominal range
COLOR_16_BIT = re.compile(r"(RGB[AX]?;16)([BLN])")


def _get_tiff_tag(image: Image.Image, tag: Tag) -> int | None:
    value = getattr(image, "tag_v2", {}).get(tag)
    return value[0] if isinstance(value, tuple) else value


def _get_raw_mode(tile: ImageFile._Tile) -> str:
    return str(tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args)


def get_sample_type(image: ImageFile.ImageFile) -> str | None:
    """Return "integer", "float", or None for 8-bit samples. `image` must not be loaded yet."""
    if image.mode == "F":
        return "float"
    is_interleaved = _get_tiff_tag(image, Tag.PlanarConfiguration) != 2
    is_16_bit_color = any(COLOR_16_BIT.fullmatch(_get_raw_mode(tile)) for tile in image.tile)
    return "integer" if image.mode[0] == "I" or (is_16_bit_color and is_interleaved) else None


def get_declared_white_level(image: ImageFile.ImageFile) -> int | None:
    """Return the white level in the header, unless that only gives the container's range."""
    if image.format == "PPM" and image.tile[0].codec_name != "raw":
        return 65535  # Pillow scales by the header's maxval
    if _get_tiff_tag(image, Tag.BitsPerSample) == 12:
        return 4095
    maximum = _get_tiff_tag(image, Tag.MaxSampleValue)
    return maximum if maximum in INTEGER_LEVELS[1:4] else None


def select_low_bytes(image: ImageFile.ImageFile) -> None:
    """Make an unloaded 16-bit color image load each sample's low byte. Pillow keeps the high."""
    for index, tile in enumerate(image.tile):
        raw_mode = _get_raw_mode(tile)
        swapped = raw_mode[:-1] + ("L" if raw_mode.endswith("B") else "B")
        args = (swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped
        image.tile[index] = tile._replace(args=args)


def read_samples(
    image: Image.Image, box: tuple[int, int, int, int], low_bytes: Image.Image | None = None
) -> np.ndarray:
    """Return the gray or RGB samples in `box`, at their stored depth."""
    samples = np.asarray(image.crop(box))
    if samples.ndim == 3:
        low = np.asarray(low_bytes.crop(box))[..., :3] if low_bytes else 0
        return samples[..., :3].astype(np.uint16) * 256 + low
    is_unsigned = image.format == "TIFF" and _get_tiff_tag(image, Tag.SampleFormat) in (None, 1)
    return samples.view(np.uint32) if image.mode == "I" and is_unsigned else samples


def scale_samples(image: Image.Image, samples: np.ndarray, white_level: float) -> Image.Image:
    """Convert `samples` of `image` to 8 bits. Raises ValueError if they are out of range."""
    scaled = samples.astype(np.float32) / white_level
    if not -OVERSHOOT <= scaled.min() <= scaled.max() <= 1 + OVERSHOOT:
        raise ValueError(f"its values are not between 0 and {white_level:,.0f}")
    if _get_tiff_tag(image, Tag.PhotometricInterpretation) == 0:  # WhiteIsZero
        scaled = 1 - scaled
    return Image.fromarray((255 * scaled.clip(0, 1)).round().astype(np.uint8))


def estimate_white_level(
    sample_type: str, maxima: Sequence[float], known_levels: Sequence[float] = ()
) -> float:
    """Return the smallest usual white level that covers `maxima`, which has one value per file.

    `known_levels`, those of an earlier import, take precedence, so that dark images stay dark.
    The exception is a set of at least MIN_SAMPLES files that leaves four bits of them unused.
    """
    is_float = sample_type == "float"
    maximum = max(maxima) / (1 + OVERSHOOT * is_float)
    for level in sorted(known_levels):
        if maximum <= level and (len(maxima) < MIN_SAMPLES or maximum > level / 16):
            return level
    levels = [1, *INTEGER_LEVELS] if is_float else INTEGER_LEVELS
    return next((level for level in levels if maximum <= level), levels[-1])
