"""Image galleries as HTML. Plain strings are escaped; only `Markup` is inserted verbatim."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
from markupsafe import Markup
from PIL import Image

from dabias_core.datasets.dataset import Dataset

GalleryRow = tuple[str, Iterable[str]]  # a label and its cells
STYLESHEET_PATH = Path(__file__).with_suffix(".css")
NEGATIVE_RGB, ZERO_RGB, POSITIVE_RGB = (24, 84, 160), (247, 247, 247), (184, 32, 40)
MAX_LOSSLESS_WIDTH = 32  # pixels; wider color images are encoded as JPEG


def encode_data_uri(pixels: np.ndarray, lossy: bool = False) -> str:
    """Encode uint8 `pixels` (1 or 3, height, width) as a PNG data URI, or as JPEG if `lossy`."""
    buffer, image_format = BytesIO(), "jpeg" if lossy else "png"
    image = Image.fromarray(pixels[0] if len(pixels) == 1 else np.moveaxis(pixels, 0, 2))
    image.save(buffer, image_format, compress_level=1, quality=90)
    return f"data:image/{image_format};base64,{b64encode(buffer.getvalue()).decode()}"


def colorize_weights(weights: np.ndarray) -> np.ndarray:
    """Map signed `weights` (1 or 3, height, width) to a uint8 RGB image, symmetrically about 0.

    One channel takes a blue-white-red colormap. Three channels map 0 to mid-gray.
    """
    scaled = weights.astype(np.float32) / max(float(np.abs(weights).max()), 1e-30)
    if len(weights) == 3:
        return (127.5 + 127.5 * scaled).astype(np.uint8)
    channel_stops = zip(NEGATIVE_RGB, ZERO_RGB, POSITIVE_RGB, strict=True)
    channels = [np.interp(scaled[0], (-1, 0, 1), stops) for stops in channel_stops]
    return np.stack(channels).astype(np.uint8)


def build_image_tile(pixels: np.ndarray, description: str) -> Markup:
    """Build an `<img>` of uint8 `pixels` (1 or 3, height, width), with `description` as alt."""
    channel_count, _, width = pixels.shape
    uri = encode_data_uri(pixels, lossy=channel_count == 3 and width > MAX_LOSSLESS_WIDTH)
    return Markup('<img src="{0}" alt="{1}" title="{1}">').format(uri, description)


def build_image_tiles(images: Iterable[np.ndarray], description: str) -> list[Markup]:
    """Build a tile for each of `images`, all with the same `description`."""
    return [build_image_tile(pixels, description) for pixels in images]


def build_sample_tiles(dataset: Dataset, indices: Iterable[int]) -> list[Markup]:
    """Build a tile for each sample at `indices`, described by its class, domain and file name."""
    index_array = np.fromiter(indices, int)
    class_names = dataset.get_class_names(dataset.labels[index_array])
    domain_names = dataset.get_domain_names(index_array)
    tiles = []
    for index, class_name, domain_name in zip(index_array, class_names, domain_names, strict=True):
        description = f"{class_name or 'unlabeled'} from {domain_name}"
        if dataset.names.size:
            description += f": {dataset.names[index]}"
        tiles.append(build_image_tile(dataset.images[index], description))
    return tiles


def build_selectable_cell(cell: str, value: int, selected_value: int) -> Markup:
    """Wrap `cell` in a toggle button that reports `value` when it is clicked."""
    button = Markup('<button data-pick="{}" aria-pressed="{}">{}</button>')
    return button.format(value, str(value == selected_value).lower(), cell)


def build_selectable_tiles(
    dataset: Dataset, indices: Sequence[int], selected_index: int
) -> list[Markup]:
    """Build sample tiles that report their dataset index when they are clicked."""
    return [
        build_selectable_cell(tile, index, selected_index)
        for index, tile in zip(indices, build_sample_tiles(dataset, indices), strict=True)
    ]


def build_prediction_cell(class_name: str, is_correct: bool) -> Markup:
    """Build a cell with a predicted class, shaded unless `is_correct`."""
    css_class = "correct" if is_correct else "misclassified"
    return Markup('<span class="{}">{}</span>').format(css_class, class_name)


def build_annotated_label(label: str, note: str) -> Markup:
    """Build `label` with `note` in small print below it."""
    return Markup("{}<small>{}</small>").format(label, note)


def _join_cells(cells: Iterable[str]) -> Markup:
    return Markup().join(Markup("<div>{}</div>").format(cell) for cell in cells)


def build_grid(cells: Iterable[str], column_count: int, size: int = 64) -> Markup:
    """Lay out `cells` row by row. A cell is at most `size` pixels wide, and shrinks to fit."""
    grid = Markup(
        '<div class="grid" style="grid-template-columns: repeat({}, minmax(0, {}px))">{}</div>'
    )
    return grid.format(column_count, size, _join_cells(cells))


def build_table(rows: Iterable[GalleryRow], header: Sequence[str] = (), size: int = 56) -> Markup:
    """Lay out labeled `rows` under an optional `header`. A cell is at most `size` pixels wide."""
    table_rows = [(label, list(cells)) for label, cells in rows]
    if header:
        table_rows.insert(0, ("", list(header)))
    column_count = max(1, *(len(cells) for _, cells in table_rows))
    body = Markup().join(
        Markup('<div class="label">{}</div>{}').format(label, _join_cells(cells))
        for label, cells in table_rows
    )
    template = "fit-content(30%) repeat({}, minmax(0, {}px))"
    grid = Markup(f'<div class="grid" style="grid-template-columns: {template}">{{}}</div>')
    return grid.format(column_count, size, body)
