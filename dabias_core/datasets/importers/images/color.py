"""Conversion to sRGB from the color space that an image file declares."""

from contextlib import suppress
from functools import lru_cache
from io import BytesIO
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageCms


class RgbSpace(NamedTuple):
    """An RGB color space with the D65 white point."""

    primaries: tuple[float, ...]  # CIE x and y of red, green and blue
    gamma: float | None = None  # None is the sRGB transfer function


SRGB = RgbSpace((0.64, 0.33, 0.30, 0.60, 0.15, 0.06))
ADOBE_RGB = RgbSpace((0.64, 0.33, 0.21, 0.71, 0.15, 0.06), 563 / 256)
NCLX_SPACES = {  # by ITU-T H.273 code
    9: RgbSpace((0.708, 0.292, 0.170, 0.797, 0.131, 0.046)),  # BT.2020
    12: RgbSpace((0.680, 0.320, 0.265, 0.690, 0.150, 0.060)),  # Display P3
}
D65_WHITE = (0.9505, 1.0, 1.0891)
ColorSpace = bytes | RgbSpace | None  # an ICC profile, a description, or sRGB


def get_color_space(image: Image.Image, exif: Image.Exif) -> ColorSpace:
    """Return the color space that the ICC profile, NCLX box, PNG chunks or `exif` declare."""
    info = image.info
    if profile := info.get("icc_profile"):
        return profile
    if nclx := info.get("nclx_profile"):  # HEIF
        return NCLX_SPACES.get(nclx["color_primaries"])
    if image.format == "PNG" and info.get("gamma") and "srgb" not in info:
        primaries, gamma = info.get("chromaticity", ())[2:] or SRGB.primaries, 1 / info["gamma"]
        # A gamma of 2.2 is how PNG writers approximate sRGB.
        is_srgb = np.allclose([*primaries, gamma], [*SRGB.primaries, 2.2], atol=0.03)
        return None if is_srgb else RgbSpace(primaries, gamma)
    with suppress(KeyError):  # cameras mark Adobe RGB in EXIF, and embed no profile
        if exif.get_ifd(ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex) == "R03":
            return ADOBE_RGB
    return None


@lru_cache(maxsize=16)
def _build_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform:
    return ImageCms.buildTransform(BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")


def _compute_xyz_matrix(space: RgbSpace) -> np.ndarray:
    x, y = np.reshape(space.primaries, (3, 2)).T
    primaries = np.stack([x, y, 1 - x - y])
    return primaries * np.linalg.solve(primaries, D65_WHITE)


def _convert_primaries(image: Image.Image, space: RgbSpace) -> Image.Image:
    codes = np.arange(256) / 255
    srgb_curve = np.where(codes <= 0.04045, codes / 12.92, ((codes + 0.055) / 1.055) ** 2.4)
    curve = codes**space.gamma if space.gamma else srgb_curve
    matrix = np.linalg.solve(_compute_xyz_matrix(SRGB), _compute_xyz_matrix(space))
    linear = curve[np.asarray(image.convert("RGB"))] @ matrix.T
    return Image.fromarray(np.interp(linear, srgb_curve, np.arange(256)).round().astype(np.uint8))


def convert_to_srgb(image: Image.Image, space: ColorSpace) -> Image.Image:
    """Convert an L, RGB or CMYK image. As in a viewer, an invalid color space is ignored."""
    with suppress(ImageCms.PyCMSError, np.linalg.LinAlgError):
        if isinstance(space, bytes):
            return _build_transform(space, image.mode).apply(image)
        if space:
            return _convert_primaries(image, space)
    return image.convert("RGB")
