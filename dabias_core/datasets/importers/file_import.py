"""Importing files: choosing the reader for each path, and the domain of each sample."""

from contextlib import ExitStack
from pathlib import Path

from dabias_core.catalog.datasets import DATASETS
from dabias_core.catalog.imports import PHOTO_BENCHMARK, ImportRequest, resolve_existing_path
from dabias_core.catalog.layouts import ImportLayout
from dabias_core.datasets.downloads import get_file_paths
from dabias_core.datasets.importers.images.image_files import ImageSample, find_image_entries
from dabias_core.datasets.importers.images.image_import import import_images
from dabias_core.datasets.importers.images.layout import ImageSource, infer_layout
from dabias_core.datasets.importers.images.parquet_images import (
    find_image_column,
    read_parquet_images,
)
from dabias_core.datasets.importers.options import check_label_column_exists, reject_unused_options
from dabias_core.datasets.importers.tables.table_files import is_table_file, read_table
from dabias_core.datasets.importers.tables.table_import import import_tables
from dabias_core.datasets.importers.tables.table_parsing import ParsedTable, parse_table
from dabias_core.datasets.progress import ProgressCallback
from dabias_core.datasets.storage import lock_import
from dabias_core.errors import DabiasError
from dabias_core.store.home import Store
from dabias_core.store.import_manifest import ImportManifest, SkippedItem

DomainPaths = list[tuple[str | None, Path]]  # the domain is None if the user named none


def _resolve_paths(store: Store, request: ImportRequest) -> DomainPaths:
    if request.paths == ((None, PHOTO_BENCHMARK),):
        return [(None, path) for path in get_file_paths(store, DATASETS[PHOTO_BENCHMARK])]
    paths = [(domain, resolve_existing_path(path)) for domain, path in request.paths]
    if len(paths) == 1 and paths[0][1].is_dir():  # perhaps a directory with a table per domain
        children = sorted(path for path in paths[0][1].iterdir() if not path.name.startswith("."))
        if children and all(map(is_table_file, children)):
            return [(None, path) for path in children]
    return paths


def _list_image_samples(
    request: ImportRequest, paths: DomainPaths, stack: ExitStack, skipped: list[SkippedItem]
) -> tuple[list[ImageSample], ImportLayout]:
    parquet_paths = [(domain, path) for domain, path in paths if is_table_file(path)]
    sources = [
        ImageSource(
            name=domain or (path.name if path.is_dir() else path.stem),
            is_domain=bool(domain) or len(paths) > 1,
            entries=find_image_entries(path, stack, skipped),
        )
        for domain, path in paths
        if not is_table_file(path)
    ]
    reject_unused_options(request, has_columns=bool(parquet_paths), has_directories=bool(sources))
    samples, layout = infer_layout(sources, request.layout, skipped)
    for domain, path in parquet_paths:
        samples += read_parquet_images(path, domain, request.columns, stack)
    check_label_column_exists(request.columns, (sample.label for sample in samples))
    if request.paths[0][1] == PHOTO_BENCHMARK:  # Caltech's directory is called caltech10
        samples = [sample._replace(domain=sample.domain.removesuffix("10")) for sample in samples]
    return samples, layout


def _read_tables(
    request: ImportRequest,
    paths: DomainPaths,
    skipped: list[SkippedItem],
    on_progress: ProgressCallback,
) -> list[ParsedTable]:
    """A row's domain is the one named with its path, its domain column, or else the file name."""
    reject_unused_options(request, has_columns=True, has_directories=False)
    tables = []
    for index, (domain, path) in enumerate(paths):
        on_progress(f"Reading {path.name}", index / len(paths))
        frame = read_table(path, request.columns, skipped)
        table = parse_table(path.name, frame, request.columns, skipped)
        if domain or not any(table.domains):
            table = table._replace(domains=[domain or path.stem] * len(table.domains))
        tables.append(table)
    return tables


def import_files(
    store: Store, request: ImportRequest, on_progress: ProgressCallback
) -> ImportManifest:
    """Import the images or tables at `request.paths`. A failure leaves the store unchanged."""
    skipped: list[SkippedItem] = []
    with lock_import(store, request), ExitStack() as stack:
        paths = _resolve_paths(store, request)
        table_paths, image_paths = list[Path](), list[Path]()
        for _, path in paths:
            is_table = is_table_file(path) and not find_image_column(path, request.columns)
            (table_paths if is_table else image_paths).append(path)
        if table_paths and image_paths:
            raise DabiasError(
                f"{table_paths[0].name} is a table and {image_paths[0].name} is not; give either "
                "photos or feature tables for every domain."
            )
        if table_paths:
            tables = _read_tables(request, paths, skipped, on_progress)
            return import_tables(store, request, tables, skipped)
        if not image_paths:
            raise DabiasError("The list of paths is empty; give photos or feature tables.")
        samples, layout = _list_image_samples(request, paths, stack, skipped)
        return import_images(store, request, samples, skipped, on_progress, layout)
