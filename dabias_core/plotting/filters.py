"""Galleries of first-layer filters, and of the samples that activate them most."""

from collections.abc import Iterable, Sequence

from markupsafe import Markup

from dabias_core.datasets.dataset import Dataset
from dabias_core.inspection.registry import FiltersResult
from dabias_core.plotting import gallery

COLUMN_COUNT = 6
TOP_SAMPLE_COUNT = 5


def build_filter_tiles(result: FiltersResult, units: Iterable[int]) -> list[Markup]:
    """Build a tile with the filter of each of `units`."""
    return [
        gallery.build_image_tile(gallery.colorize_weights(result.filters[unit]), f"unit {unit}")
        for unit in units
    ]


def build_filter_grid(result: FiltersResult, units: Sequence[int], selected_unit: int) -> Markup:
    """Build a grid of the filters of `units`. A click reports the unit's index."""
    cells = [
        gallery.build_selectable_cell(tile, unit, selected_unit)
        for unit, tile in zip(units, build_filter_tiles(result, units), strict=True)
    ]
    return gallery.build_grid(cells, COLUMN_COUNT, size=80)


def build_feature_map_grid(
    dataset: Dataset, result: FiltersResult, units: Sequence[int]
) -> Markup | None:
    """Build a grid of the example's feature maps, then the example. None without a convolution."""
    if result.example_feature_maps is None or result.example_index is None:
        return None
    cells = [
        gallery.build_image_tile(result.example_feature_maps[unit][None], f"map of unit {unit}")
        for unit in units
    ]
    cells += gallery.build_sample_tiles(dataset, [result.example_index])
    return gallery.build_grid(cells, COLUMN_COUNT, size=80)


def build_top_sample_table(
    dataset: Dataset, domains: Sequence[str], result: FiltersResult, unit: int
) -> Markup:
    """Build a table of the samples that activate `unit` most, with a row per task domain."""
    rows: list[gallery.GalleryRow] = [(f"Unit {unit}", build_filter_tiles(result, [unit]))]
    for domain_index, domain in enumerate(domains):
        indices = result.top_indices[unit, domain_index, :TOP_SAMPLE_COUNT]
        rows.append((domain, gallery.build_sample_tiles(dataset, indices)))
        if result.top_feature_maps is not None:
            feature_maps = result.top_feature_maps[unit, domain_index, :TOP_SAMPLE_COUNT, None]
            tiles = gallery.build_image_tiles(feature_maps, f"map in {domain}")
            rows.append((gallery.build_annotated_label("Feature maps", domain), tiles))
    return gallery.build_table(rows, size=72)
