"""Decoding and encoding many images, in chunks that are cached so that an import can resume."""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dabias_core.datasets.importers.images.bit_depth import WhiteLevels
from dabias_core.datasets.importers.images.decoding import (
    THUMBNAIL_SIZE,
    DecodedImage,
    DecodeError,
    compute_file_statistics,
    decode_image,
    estimate_white_levels,
    measure_maximum,
    resize_to_array,
    suppress_decoder_warnings,
)
from dabias_core.datasets.importers.images.image_files import EIGHT_BIT_SUFFIXES, ImageEntry
from dabias_core.datasets.progress import ProgressCallback
from dabias_core.store.files import Arrays, atomic_write, read_arrays
from dabias_core.store.import_manifest import SkipCause

if TYPE_CHECKING:
    from dabias_core.datasets.importers.images.encoders import ImageEncoder

CHUNK_SIZE, BATCH_SIZE = 256, 16  # images per cache file, and per call of the encoder
THREAD_COUNT = min(8, os.cpu_count() or 1)  # Pillow releases the GIL while it decodes


class DecodeTask(NamedTuple):
    """An image file, and the white levels of its domain."""

    entry: ImageEntry
    white_levels: WhiteLevels


class DecodeFailure(NamedTuple):
    """The fields of a `DecodeError`, without the traceback that would keep pixels in memory."""

    cause: SkipCause
    detail: str


class ProcessedChunk(NamedTuple):
    """The results of consecutive tasks, of which m succeeded.

    Attributes
    ----------
    failures : list of DecodeFailure or None
        One element per task, which is None if the task succeeded.
    arrays : dict of ndarray
        The `Dataset` fields `images` (m, 3, height, width), `properties` (m, statistic_count) and,
        with an encoder, `features` (m, 1, 1, d). It is empty if m is 0.
    """

    failures: list[DecodeFailure | None]
    arrays: Arrays


def measure_white_levels(
    entries: Sequence[ImageEntry],
    on_progress: ProgressCallback,
    known_levels: Mapping[str, Sequence[float]] | None = None,
) -> WhiteLevels:
    """Estimate one domain's white levels. Of an 8-bit file, at most the header is read."""
    openers = [entry.open for entry in entries if entry.suffix not in EIGHT_BIT_SUFFIXES]
    measurements: list[tuple[str, float] | None] = []
    with ThreadPoolExecutor(THREAD_COUNT) as pool, suppress_decoder_warnings():
        for start in range(0, len(openers), BATCH_SIZE):
            on_progress("Checking bit depths", start / len(openers))
            measurements += pool.map(measure_maximum, openers[start : start + BATCH_SIZE])
    return estimate_white_levels(measurements, known_levels)


def _try_decode(task: DecodeTask) -> DecodedImage | DecodeFailure:
    try:
        return decode_image(task.entry.open, task.white_levels)
    except DecodeError as error:
        return DecodeFailure(error.cause, error.detail)


def _process_batch(
    tasks: Sequence[DecodeTask],
    encoder: "ImageEncoder | None",
    size: tuple[int, int],
    pool: ThreadPoolExecutor,
) -> ProcessedChunk:
    with suppress_decoder_warnings():
        results = list(pool.map(_try_decode, tasks))
    failures = [result if isinstance(result, DecodeFailure) else None for result in results]
    if not (decoded := [result for result in results if isinstance(result, DecodedImage)]):
        return ProcessedChunk(failures, {})
    images = [result.image for result in decoded]
    arrays = {
        "images": np.stack([resize_to_array(image, size) for image in images]),
        "properties": np.array(list(pool.map(compute_file_statistics, decoded)), np.float32),
    }
    if encoder:
        arrays["features"] = encoder(images)
    return ProcessedChunk(failures, arrays)


def _concatenate_batches(batches: Sequence[ProcessedChunk]) -> ProcessedChunk:
    parts = [batch.arrays for batch in batches if batch.arrays]
    names = parts[0] if parts else ()
    return ProcessedChunk(
        [failure for batch in batches for failure in batch.failures],
        {name: np.concatenate([part[name] for part in parts]) for name in names},
    )


def _write_chunk(path: Path, chunk: ProcessedChunk) -> None:
    failures = np.array([failure or ("", "") for failure in chunk.failures], str)
    with atomic_write(path) as temporary_path:
        np.savez(temporary_path, allow_pickle=False, failures=failures, **chunk.arrays)


def _read_chunk(path: Path) -> ProcessedChunk:
    arrays = dict(read_arrays(path))
    failures = [
        DecodeFailure(SkipCause(cause), detail) if cause else None
        for cause, detail in arrays.pop("failures").tolist()
    ]
    return ProcessedChunk(failures, arrays)


def process_chunks(
    tasks: Sequence[DecodeTask],
    encoder: "ImageEncoder | None",
    on_progress: ProgressCallback,
    cache_directory: Path | None = None,
    size: tuple[int, int] = (THUMBNAIL_SIZE, THUMBNAIL_SIZE),
) -> Iterator[ProcessedChunk]:
    """Decode `tasks` in order, and yield the results of `CHUNK_SIZE` at a time.

    Parameters
    ----------
    encoder : ImageEncoder or None
        Computes the features.
    cache_directory : Path, optional
        Where chunks are written and reused. It must be specific to `tasks` and `encoder`.
    size : (width, height)
        The size of the thumbnails in `images`.
    """
    stage = "Encoding photos" if encoder else "Reading photos"
    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        for chunk_start in range(0, len(tasks), CHUNK_SIZE):
            cache_path = cache_directory / f"{chunk_start}.npz" if cache_directory else None
            if cache_path and cache_path.exists():
                yield _read_chunk(cache_path)
                continue
            chunk_tasks, batches = tasks[chunk_start : chunk_start + CHUNK_SIZE], []
            for start in range(0, len(chunk_tasks), BATCH_SIZE):
                on_progress(stage, (chunk_start + start) / len(tasks))
                batch_tasks = chunk_tasks[start : start + BATCH_SIZE]
                batches.append(_process_batch(batch_tasks, encoder, size, pool))
            chunk = _concatenate_batches(batches)
            if cache_path:
                _write_chunk(cache_path, chunk)
            yield chunk
