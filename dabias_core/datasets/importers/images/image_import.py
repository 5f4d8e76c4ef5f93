"""Importing images: decoded in random order, resumable, and with a preview published early."""

import hashlib
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dabias_core.catalog.imports import PIXEL_ENCODER, ImportRequest
from dabias_core.catalog.layouts import ImportLayout
from dabias_core.datasets.dataset import Dataset, rank_within_groups
from dabias_core.datasets.image_statistics import FILE_STATISTICS
from dabias_core.datasets.importers.assembly import (
    assemble_dataset,
    build_manifest,
    validate_domains_and_classes,
)
from dabias_core.datasets.importers.images.bit_depth import WhiteLevels
from dabias_core.datasets.importers.images.decoding import DOWNSAMPLING_FACTOR
from dabias_core.datasets.importers.images.image_files import ImageSample
from dabias_core.datasets.importers.images.image_processing import (
    CHUNK_SIZE,
    DecodeFailure,
    DecodeTask,
    measure_white_levels,
    process_chunks,
)
from dabias_core.datasets.importers.names import encode_names, normalize_name
from dabias_core.datasets.progress import ProgressCallback
from dabias_core.datasets.storage import publish_import
from dabias_core.errors import DabiasError, JobCancelledError
from dabias_core.store.files import Arrays
from dabias_core.store.home import Store
from dabias_core.store.import_manifest import ImportManifest, PreprocessingConfig, SkippedItem

if TYPE_CHECKING:
    from dabias_core.datasets.importers.images.encoders import ImageEncoder

# An import of over twice this many images first publishes a random sample of this size.
PREVIEW_SAMPLE_COUNT = 4 * CHUNK_SIZE


def _create_encoder(name: str, on_progress: ProgressCallback) -> "ImageEncoder | None":
    if name == PIXEL_ENCODER:
        return None
    from dabias_core.datasets.importers.images.encoders import create_encoder  # imports torch

    on_progress("Loading the encoder", 0)
    return create_encoder(name)


def _merge_white_levels(levels_by_domain: Sequence[WhiteLevels]) -> dict[str, list[float]]:
    """Return the sorted distinct levels of each sample type."""
    merged: dict[str, set[float]] = {}
    for levels in levels_by_domain:
        for sample_type, level in levels.items():
            merged.setdefault(sample_type, set()).add(level)
    return {sample_type: sorted(levels) for sample_type, levels in merged.items()}


def _shuffle_and_interleave(domain_indices: np.ndarray) -> np.ndarray:
    """Return a permutation that alternates the domains, so that any prefix is a random sample."""
    order = np.random.default_rng(0).permutation(len(domain_indices))
    return order[np.argsort(rank_within_groups(domain_indices[order]), kind="stable")]


def _get_cache_directory(
    store: Store, name: str, config: PreprocessingConfig, samples: Sequence[ImageSample]
) -> Path:
    files = [
        (sample.domain, sample.name, sample.entry.byte_count, sample.entry.version)
        for sample in samples
    ]
    digest = hashlib.sha256(repr([config, files]).encode())
    return store.imports_directory / name / digest.hexdigest()[:16]


def _scatter_chunks(chunks: list[Arrays], indices: np.ndarray) -> Arrays:
    """Write the rows of `chunks` to `indices`. The list is emptied, to bound the peak memory."""
    arrays: Arrays = {}
    end = len(indices)
    while chunks:
        chunk = chunks.pop()
        start = end - len(chunk["images"])
        for name, array in chunk.items():
            if name not in arrays:
                arrays[name] = np.empty((len(indices), *array.shape[1:]), array.dtype)
            arrays[name][indices[start:end]] = array
        end = start
    return arrays


def _assemble_decoded_images(
    name: str,
    samples: Sequence[ImageSample],
    failures: dict[int, DecodeFailure | None],
    chunks: list[Arrays],
) -> tuple[Dataset, list[SkippedItem]]:
    """Return the dataset of the samples decoded so far, and those that failed.

    `failures` is keyed by sample index, in decoding order. `chunks` is emptied.
    """
    skipped = [
        SkippedItem.from_cause(f"{samples[index].domain}: {samples[index].name}", *failure)
        for index in sorted(failures)
        if (failure := failures[index])
    ]
    decoded_indices = np.array([index for index in failures if not failures[index]], int)
    decoded = [samples[index] for index in np.sort(decoded_indices)]
    all_domains, decoded_domains = (
        {normalize_name(sample.domain) for sample in group} for group in (samples, decoded)
    )
    if empty_domains := all_domains - decoded_domains:
        raise DabiasError(
            f"No photo of domain {min(empty_domains)!r} can be read; {skipped[0].item} is "
            f"{skipped[0].reason}."
        )
    dataset = assemble_dataset(
        name,
        [sample.domain for sample in decoded],
        [sample.label for sample in decoded],
        is_image=True,
        names=np.array([sample.name for sample in decoded]),
        property_names=FILE_STATISTICS,
        reduction=DOWNSAMPLING_FACTOR,
        **_scatter_chunks(chunks, decoded_indices.argsort().argsort()),
    )
    return dataset, skipped


def import_images(
    store: Store,
    request: ImportRequest,
    samples: list[ImageSample],
    skipped: list[SkippedItem],
    on_progress: ProgressCallback,
    layout: ImportLayout | None = None,
) -> ImportManifest:
    """Decode `samples`, encode them with `request.encoder`, and store the dataset.

    A canceled import keeps its cache and its preview; a failed one removes both. `skipped` and
    `layout` are recorded in the manifest.
    """
    domains = [sample.domain for sample in samples]
    validate_domains_and_classes(domains, [sample.label for sample in samples])
    encoder = _create_encoder(request.encoder, on_progress)
    domain_names, domain_indices = encode_names(domains, sort=False)
    white_levels = []
    for domain_index in range(len(domain_names)):
        entries = [samples[index].entry for index in np.flatnonzero(domain_indices == domain_index)]
        white_levels.append(measure_white_levels(entries, on_progress))
    config = PreprocessingConfig(
        encoder=request.encoder,
        encoder_config=encoder.config if encoder else None,
        white_levels=_merge_white_levels(white_levels),
    )
    order = _shuffle_and_interleave(domain_indices).tolist()
    tasks = [
        DecodeTask(samples[index].entry, white_levels[domain_indices[index]]) for index in order
    ]
    cache_directory = _get_cache_directory(store, request.name, config, samples)
    failures: list[DecodeFailure | None] = []

    def publish_chunks(chunks: list[Arrays]) -> ImportManifest:
        failure_by_index = dict(zip(order, failures, strict=False))
        dataset, failed = _assemble_decoded_images(request.name, samples, failure_by_index, chunks)
        manifest = build_manifest(
            dataset,
            skipped + failed,
            config,
            pending=len(samples) - len(failures),
            layout=layout or ImportLayout(),
            request=request,
        )
        publish_import(store, dataset, manifest)
        return manifest

    chunks: list[Arrays] = []
    preview = None
    try:
        for chunk in process_chunks(tasks, encoder, on_progress, cache_directory):
            failures += chunk.failures
            if chunk.arrays:
                chunks.append(chunk.arrays)
            is_preview_ready = len(failures) == PREVIEW_SAMPLE_COUNT < len(samples) / 2
            if is_preview_ready and not store.read_manifest(request.name):
                with suppress(DabiasError):  # the sample may be too small where the whole is not
                    preview = publish_chunks(chunks.copy())
        on_progress("Looking for duplicates", 1)
        return publish_chunks(chunks)
    except JobCancelledError:
        raise
    except DabiasError:
        shutil.rmtree(cache_directory.parent, ignore_errors=True)
        if preview:
            store.get_manifest_file(request.name).unlink()
            shutil.rmtree(store.datasets_directory / preview.fingerprint)
        raise
