"""Conversion of new files and arrays to model inputs, with the preprocessing of the import."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dabias_core.catalog.imports import ColumnConfig
from dabias_core.catalog.request import Task
from dabias_core.datasets.dataset import Dataset
from dabias_core.datasets.importers.images.bit_depth import FULL_RANGE
from dabias_core.datasets.importers.images.image_arrays import is_image_array, wrap_image_array
from dabias_core.datasets.importers.images.image_files import ImageEntry, find_image_entries
from dabias_core.datasets.importers.images.image_processing import (
    DecodeTask,
    measure_white_levels,
    process_chunks,
)
from dabias_core.datasets.importers.images.parquet_images import (
    find_image_column,
    read_parquet_images,
)
from dabias_core.datasets.importers.tables.table_files import is_table_file, read_table
from dabias_core.datasets.importers.tables.table_parsing import (
    parse_table,
    stack_features,
)
from dabias_core.datasets.progress import ProgressCallback
from dabias_core.datasets.storage import load_preprocessing_config, save_preprocessing_config
from dabias_core.errors import DabiasError
from dabias_core.store.home import Store
from dabias_core.store.import_manifest import EncoderConfig, PreprocessingConfig, SkippedItem

if TYPE_CHECKING:
    from dabias_core.datasets.importers.images.encoders import ImageEncoder

InputBatch = tuple[list[str], np.ndarray]  # n sample names, and inputs (n, channels, height, width)


def read_model_inputs(
    store: Store,
    dataset: Dataset,
    task: Task,
    path: Path,
    skipped: list[SkippedItem],
    on_progress: ProgressCallback,
) -> Iterator[InputBatch]:
    """Yield the samples at `path` in batches, preprocessed as those of `dataset` were.

    Parameters
    ----------
    dataset : Dataset
        The dataset of `task`, as returned by `select_inputs_for_method`.
    path : Path
        A table file if `dataset` is a table; otherwise an image, directory, zip or Parquet file.
    skipped : list of SkippedItem
        Every file, row or column that is left out is appended to it.
    """
    config = load_preprocessing_config(store, task)
    if config and config.scaling:
        _check_input_kind(dataset, config, is_table_file(path))
        yield _read_table_inputs(path, config, skipped)
        return
    has_image_column = bool(find_image_column(path, ColumnConfig()))
    _check_input_kind(dataset, config, is_table_file(path) and not has_image_column)
    sample_count = 0
    with ExitStack() as stack:
        entries = (
            [sample.entry for sample in read_parquet_images(path, None, ColumnConfig(), stack)]
            if has_image_column
            else find_image_entries(path, stack, skipped)
        )
        for names, inputs in _read_image_inputs(
            store, dataset, task, entries, skipped, on_progress
        ):
            sample_count += len(names)
            yield names, inputs
    if not sample_count:
        raise DabiasError(f"No photo could be read; {skipped[-1].item} is {skipped[-1].reason}.")


def convert_image_array(
    store: Store, dataset: Dataset, task: Task, images: np.ndarray
) -> np.ndarray:
    """Convert uint8 `images`, (n, height, width[, 3]), to float32 (n, *input_shape) inputs.

    `dataset` is as in `read_model_inputs`.
    """
    if not (is_image_array(images) and images.size):
        raise DabiasError(
            f"images is {images.dtype} of shape {images.shape}; give uint8 as (n, height, width) "
            "or (n, height, width, 3)."
        )
    _check_input_kind(dataset, load_preprocessing_config(store, task), is_table=False)
    skipped: list[SkippedItem] = []
    entries = wrap_image_array(images)
    batches = list(_read_image_inputs(store, dataset, task, entries, skipped, lambda *_: None))
    if skipped:
        raise DabiasError(
            f"images has shape {images.shape}, so each is {skipped[0].reason}; downscale them."
        )
    return np.concatenate([inputs for _, inputs in batches], dtype=np.float32)


def _check_input_kind(dataset: Dataset, config: PreprocessingConfig | None, is_table: bool) -> None:
    if config is None and not dataset.has_pixel_inputs:
        raise DabiasError(
            f"{dataset.name}'s inputs cannot be made from new files; import your data with "
            "`dabias add`, and train on that."
        )
    if is_table != bool(config and config.scaling):
        expected, actual = ("photos", "a table") if is_table else ("a table", "photos")
        raise DabiasError(
            f"This run was trained on {expected}, not {actual}; give new data of the same kind."
        )


def _read_table_inputs(
    path: Path, config: PreprocessingConfig, skipped: list[SkippedItem]
) -> InputBatch:
    columns = config.columns.model_copy(update={"domain": None, "label": None})
    table = parse_table(path.name, read_table(path, columns, skipped), columns, skipped)
    mean, std = np.array(list(config.scaling.values())).T
    _, values = stack_features([table], list(config.scaling))
    return table.names, ((values - mean) / std)[:, None, None]


def _load_encoder(store: Store, dataset: Dataset, task: Task) -> "ImageEncoder | None":
    """Return the encoder of the import, or None if the model takes pixels."""
    config = load_preprocessing_config(store, task)
    if dataset.has_pixel_inputs or not (config and config.encoder):
        return None
    from dabias_core.datasets.importers.images.encoders import restore_encoder  # imports torch

    encoder = restore_encoder(config.encoder, config.encoder_config or EncoderConfig(), dataset)
    if config.encoder_config is None:  # pin it, so that any later change is detected exactly
        pinned = config.model_copy(update={"encoder_config": encoder.config})
        save_preprocessing_config(store, task, pinned)
    return encoder


def _read_image_inputs(
    store: Store,
    dataset: Dataset,
    task: Task,
    entries: list[ImageEntry],
    skipped: list[SkippedItem],
    on_progress: ProgressCallback,
) -> Iterator[InputBatch]:
    encoder, config = _load_encoder(store, dataset, task), load_preprocessing_config(store, task)
    known_levels = config.white_levels if config else {}
    white_levels = FULL_RANGE
    if known_levels is not None:
        white_levels = measure_white_levels(entries, on_progress, known_levels)
    decode_tasks = [DecodeTask(entry, white_levels) for entry in entries]
    remaining_names = (entry.relative_path for entry in entries)
    height, width = dataset.images.shape[2:]
    for chunk in process_chunks(decode_tasks, encoder, on_progress, size=(width, height)):
        names = []
        for failure in chunk.failures:
            name = next(remaining_names)
            if failure:
                skipped.append(SkippedItem.from_cause(name, *failure))
            else:
                names.append(name)
        if names and dataset.has_pixel_inputs:
            yield names, dataset.convert_images_to_inputs(task, chunk.arrays["images"])
        elif names:
            yield names, chunk.arrays["features"]
