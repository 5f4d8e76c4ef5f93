"""Decoding an image file to upright 8-bit sRGB, whatever its container, depth and color space."""

import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from io import BytesIO
from itertools import product
from typing import IO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from dabias_core.catalog.imports import MAX_PIXELS
from dabias_core.datasets.image_statistics import compute_image_statistics
from dabias_core.datasets.importers.images import bit_depth
from dabias_core.datasets.importers.images.bit_depth import FULL_RANGE, WhiteLevels
from dabias_core.datasets.importers.images.color import ColorSpace, convert_to_srgb, get_color_space
from dabias_core.errors import DabiasError
from dabias_core.store.import_manifest import SkipCause, format_skip_reason

THUMBNAIL_SIZE, DOWNSAMPLING_FACTOR = 64, 2  # pixel inputs are thumbnails at half their size
STATISTICS_SIZE = 128  # pixels per side at which image statistics are computed
MIN_SIDE, MAX_SIDE = 448, 4096  # an image is reduced by whole factors, to sides of about these
TILE_SIDE = 1024  # conversions run on tiles, so that a full-size image is never copied
MIN_VISIBLE_CONTRAST = 32  # of 255, against a white background

Opener = Callable[[], IO[bytes]]
Box = tuple[int, int, int, int]


class DecodeError(DabiasError):
    """An image file cannot be decoded. `detail` is the decoder's message, if there is one."""

    def __init__(self, cause: SkipCause, detail: str = "") -> None:
        self.cause, self.detail, self.reason = cause, detail, format_skip_reason(cause, detail)
        super().__init__(f"The file is {self.reason}; choose another image.")


class DecodedImage(NamedTuple):
    """An upright sRGB image, downsampled if the file is large."""

    image: Image.Image
    original_size: tuple[int, int]  # (width, height), upright


class PixelBudget:
    """A weighted semaphore that bounds the pixels held at full size, over all threads."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self._reserved, self._condition = capacity, 0, threading.Condition()

    @contextmanager
    def reserve(self, pixel_count: int) -> Iterator[None]:
        """Block until `pixel_count` pixels are free, and hold them within the context."""
        pixel_count = min(pixel_count, self.capacity)
        with self._condition:
            self._condition.wait_for(lambda: self._reserved + pixel_count <= self.capacity)
            self._reserved += pixel_count
        try:
            yield
        finally:
            with self._condition:
                self._reserved -= pixel_count
                self._condition.notify_all()


PIXEL_BUDGET = PixelBudget(MAX_PIXELS)
# glibc keeps freed blocks of up to 32 MiB in each thread's arena, and returns larger ones.
Image.core.set_block_size(64 * 2**20)


@contextmanager
def suppress_decoder_warnings() -> Iterator[None]:
    """Silence Pillow on damaged metadata and large images. Enter it outside the worker threads."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.|pillow_heif\.")
        yield


@contextmanager
def _open_image(open_file: Opener) -> Iterator[ImageFile.ImageFile]:
    """Read the header. Every error, in the caller's block too, is raised as DecodeError."""
    try:
        with open_file() as file:
            if file.read(8)[4:] == b"ftyp":  # the container of HEIF
                from pillow_heif import register_heif_opener

                register_heif_opener()
            image = Image.open(file)
            if image.width * image.height > MAX_PIXELS:
                raise DecodeError(SkipCause.TOO_MANY_PIXELS)
            yield image
    except DecodeError:
        raise
    except Image.DecompressionBombError as error:
        raise DecodeError(SkipCause.TOO_MANY_PIXELS) from error
    except Image.UnidentifiedImageError as error:
        raise DecodeError(SkipCause.NOT_AN_IMAGE) from error
    except Exception as error:  # each format's decoder, and zipfile, raises its own types
        detail = " ".join(str(error).split()) or type(error).__name__
        raise DecodeError(SkipCause.UNREADABLE_IMAGE, detail) from error


@contextmanager
def _reserve_pixels(image: Image.Image, copy_count: int = 1) -> Iterator[None]:
    """Reserve memory for loading `image`, and free it before the reservation ends."""
    with PIXEL_BUDGET.reserve(copy_count * image.width * image.height):
        try:
            yield
        finally:
            image.close()


def _list_tiles(size: tuple[int, int], factors: tuple[int, int] = (1, 1)) -> Iterator[Box]:
    """Cover `size` with boxes whose origins are multiples of `factors`."""
    (width, height), (step_x, step_y) = (
        size,
        (max(1, TILE_SIDE // factor) * factor for factor in factors),
    )
    for top, left in product(range(0, height, step_y), range(0, width, step_x)):
        yield left, top, min(left + step_x, width), min(top + step_y, height)


def _reduce_by_tiles(size: tuple[int, int], read_tile: Callable[[Box], Image.Image]) -> Image.Image:
    factor_x, factor_y = (max(1, min(size) // MIN_SIDE, side // MAX_SIDE) for side in size)
    tiles = {
        (box[0] // factor_x, box[1] // factor_y): read_tile(box).reduce((factor_x, factor_y))
        for box in _list_tiles(size, (factor_x, factor_y))
    }
    reduced = Image.new(tiles[0, 0].mode, (-(-size[0] // factor_x), -(-size[1] // factor_y)))
    for origin, tile in tiles.items():
        reduced.paste(tile, origin)
    return reduced


def _read_8_bit_tile(image: Image.Image, box: Box) -> Image.Image:
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    mode += "A" if image.has_transparency_data else ""
    return image.crop(box).convert("CMYK" if image.mode == "CMYK" else mode)


def _read_high_depth_tile(
    image: Image.Image, low_bytes: Image.Image | None, white_level: float, box: Box
) -> Image.Image:
    samples = bit_depth.read_samples(image, box, low_bytes)
    tile = bit_depth.scale_samples(image, samples, white_level)
    if image.mode == "RGBA":
        tile.putalpha(image.crop(box).getchannel("A"))
    return tile


def _read_metadata(image: Image.Image) -> tuple[int, ColorSpace]:
    """Return the orientation and color space of a loaded image. Damaged EXIF counts as absent."""
    with suppress(Exception):  # the parser raises whatever the damage leads to
        exif = image.getexif()
        return int(exif.get(ExifTags.Base.Orientation, 1)), get_color_space(image, exif)
    return 1, get_color_space(image, Image.Exif())


def _flatten_to_srgb(image: Image.Image, space: ColorSpace) -> Image.Image:
    """Composite on white, or on black if nothing would be visible on white."""
    if image.mode not in ("LA", "RGBA"):
        return convert_to_srgb(image, space)
    colors, alpha = convert_to_srgb(image.convert(image.mode[:-1]), space), image.getchannel("A")
    on_white, on_black = (
        Image.composite(colors, Image.new("RGB", image.size, background), alpha)
        for background in ("white", "black")
    )
    is_invisible = np.asarray(on_white).min() > 255 - MIN_VISIBLE_CONTRAST and alpha.getbbox()
    return on_black if is_invisible else on_white


def decode_image(open_file: Opener, white_levels: WhiteLevels = FULL_RANGE) -> DecodedImage:
    """Decode the file that `open_file` opens. Raises DecodeError.

    `white_levels` apply above 8 bits per sample, where the header declares none.
    """
    with _open_image(open_file) as image, ExitStack() as stack:
        size, sample_type = image.size, bit_depth.get_sample_type(image)
        if image.format in ("JPEG", "MPO"):
            image.draft(None, (MIN_SIDE, MIN_SIDE))
        has_low_bytes = bool(sample_type) and image.mode.startswith("RGB")
        stack.enter_context(_reserve_pixels(image, 1 + has_low_bytes))
        read_tile = partial(_read_8_bit_tile, image)
        if sample_type:
            low_bytes = None
            if has_low_bytes:
                low_bytes = stack.enter_context(_open_image(open_file))
                stack.callback(low_bytes.close)
                bit_depth.select_low_bytes(low_bytes)
            default_level = white_levels.get(sample_type, FULL_RANGE[sample_type])
            white_level = bit_depth.get_declared_white_level(image) or default_level
            read_tile = partial(_read_high_depth_tile, image, low_bytes, white_level)
        image.load()  # which rotates a TIFF, and removes its orientation tag
        orientation, space = _read_metadata(image)
        result = _flatten_to_srgb(_reduce_by_tiles(image.size, read_tile), space)
    result.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(result, in_place=True)
    return DecodedImage(result, (size[1], size[0]) if orientation in (5, 6, 7, 8) else size)


def measure_maximum(open_file: Opener) -> tuple[str, float] | None:
    """Return the sample type and largest sample of a file whose white level must be estimated."""
    with suppress(DecodeError), _open_image(open_file) as image:
        sample_type = bit_depth.get_sample_type(image)
        if sample_type and not bit_depth.get_declared_white_level(image):
            with _reserve_pixels(image):
                tiles = _list_tiles(image.size)
                maximum = np.max([bit_depth.read_samples(image, box).max() for box in tiles])
            return (sample_type, float(maximum)) if np.isfinite(maximum) else None
    return None


def estimate_white_levels(
    measurements: Iterable[tuple[str, float] | None],
    known_levels: Mapping[str, Sequence[float]] | None = None,
) -> WhiteLevels:
    """Combine the results of `measure_maximum` for one domain."""
    maxima: dict[str, list[float]] = {}
    for sample_type, maximum in filter(None, measurements):
        maxima.setdefault(sample_type, []).append(maximum)
    return {
        name: bit_depth.estimate_white_level(name, values, (known_levels or {}).get(name, ()))
        for name, values in maxima.items()
    }


def decode_bytes(data: bytes) -> Image.Image:
    """Decode one uploaded file to RGB. Raises DecodeError."""
    open_file = partial(BytesIO, data)
    with suppress_decoder_warnings():
        return decode_image(open_file, estimate_white_levels([measure_maximum(open_file)])).image


def resize_to_array(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
    """Resize an RGB `image` to `size`, (width, height), and return uint8 (3, height, width)."""
    return np.moveaxis(np.array(image.resize(size, Image.Resampling.BICUBIC)), 2, 0)


def compute_file_statistics(decoded: DecodedImage) -> np.ndarray:
    """Return the values of `FILE_STATISTICS`, in that order."""
    (width, height), pixels = (
        decoded.original_size,
        resize_to_array(decoded.image, (STATISTICS_SIZE,) * 2),
    )
    return np.r_[compute_image_statistics(pixels[None])[0], (width * height) ** 0.5, width / height]
