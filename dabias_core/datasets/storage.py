"""Datasets in the store. Each fingerprint has its own directory, so old runs keep their data."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from filelock import FileLock
from pydantic import BaseModel

from dabias_core.catalog.dataset_info import DatasetInfo, DomainInfo
from dabias_core.catalog.datasets import DATASETS, IMPORTED_DATASET_DEFAULTS
from dabias_core.catalog.imports import ImportRequest, validate_dataset_name
from dabias_core.catalog.request import Task
from dabias_core.datasets.builtin import build_builtin_dataset
from dabias_core.datasets.dataset import ARRAY_FIELDS, Dataset
from dabias_core.datasets.downloads import find_missing_files, get_file_paths
from dabias_core.errors import DabiasError, StoreReadError, StoreWriteError, check_known_name
from dabias_core.store.files import (
    atomic_write,
    cache_by_mtime,
    make_write_error,
    quarantine_if_corrupt,
    read_record,
    save_array,
    write_record,
)
from dabias_core.store.home import Store
from dabias_core.store.import_manifest import ImportManifest, PreprocessingConfig

METADATA_FILE, MANIFEST_FILE = "dataset.json", "intake.json"
REQUIRED_FILES = {METADATA_FILE, *(f"{name}.npy" for name in ARRAY_FIELDS)}
# Windows cannot rename or delete a file while it is memory-mapped.
MMAP_MODE: Literal["r"] | None = None if os.name == "nt" else "r"


class DatasetVersion(BaseModel):
    """The stored build of a built-in dataset, and the state of the files that it was built from."""

    fingerprint: str
    stamps: list[tuple[int, int]]  # each file's size and mtime


def _write_dataset(directory: Path, dataset: Dataset) -> None:
    metadata = {}
    for name in (field.name for field in fields(Dataset)):
        if name in ARRAY_FIELDS:
            with atomic_write(directory / f"{name}.npy") as temporary_path:
                save_array(temporary_path, getattr(dataset, name))
        else:
            metadata[name] = getattr(dataset, name)
    with atomic_write(directory / METADATA_FILE) as temporary_path:
        temporary_path.write_text(json.dumps(metadata), encoding="utf-8")


def _read_dataset(metadata_path: Path) -> Dataset:
    with quarantine_if_corrupt(metadata_path):
        metadata = json.loads(metadata_path.read_bytes())
    values: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in metadata.items()
    }
    for name in ARRAY_FIELDS:
        with quarantine_if_corrupt(metadata_path.with_name(f"{name}.npy")) as path:
            values[name] = np.asarray(np.load(path, mmap_mode=MMAP_MODE))
    return Dataset(**values)


_read_dataset_cached = cache_by_mtime(_read_dataset, 32)
_read_manifest_cached = cache_by_mtime(partial(read_record, ImportManifest), 64)


def _read_dataset_if_complete(directory: Path) -> Dataset | None:
    if directory.exists() and REQUIRED_FILES.issubset(path.name for path in directory.iterdir()):
        return _read_dataset_cached(directory / METADATA_FILE)
    return None


def save_dataset(store: Store, dataset: Dataset) -> None:
    """Write `dataset` to the directory of its fingerprint."""
    _write_dataset(store.datasets_directory / dataset.fingerprint, dataset)


def check_name_available(store: Store, request: ImportRequest) -> None:
    """Raise DabiasError unless the user may import a dataset under `request.name`."""
    store.authorize("import data")
    validate_dataset_name(request.name)
    existing = None if request.replace else store.read_manifest(request.name)
    if existing and not existing.pending:
        raise DabiasError(
            f"There is a dataset {request.name!r}; choose another name, or replace it."
        )


@contextmanager
def lock_import(store: Store, request: ImportRequest) -> Iterator[None]:
    """Hold the lock that `remove` tests. An interrupted import keeps its cache, to resume."""
    check_name_available(store, request)  # the name becomes part of a path
    with FileLock(store.signals_directory / f"data-{request.name}.import"):
        check_name_available(store, request)  # another import may have finished meanwhile
        yield
        shutil.rmtree(store.imports_directory / request.name, ignore_errors=True)


def publish_import(store: Store, dataset: Dataset, manifest: ImportManifest) -> None:
    """Store an import. A killed process leaves a complete dataset, or files in `imports/NAME`."""
    directory = store.datasets_directory / dataset.fingerprint
    staging_directory = store.imports_directory / dataset.name / "dataset"
    is_new = not directory.exists()  # otherwise identical arrays are overwritten in place
    output_directory = staging_directory if is_new else directory
    try:
        _write_dataset(output_directory, dataset)
        write_record(output_directory / MANIFEST_FILE, manifest)  # outlives a replacement
        if is_new:
            try:
                store.datasets_directory.mkdir(exist_ok=True)
                staging_directory.rename(directory)
            except OSError as error:
                raise make_write_error(error.strerror) from error
        write_record(store.get_manifest_file(dataset.name), manifest)
    except StoreWriteError:
        shutil.rmtree(staging_directory, ignore_errors=True)
        with suppress(OSError):
            staging_directory.parent.rmdir()
        if is_new:
            shutil.rmtree(directory, ignore_errors=True)
        raise


def discard_uploads(store: Store, name: str) -> None:
    """Delete the uploads for dataset `name`, except those that a layout correction would need."""
    needed_paths = []
    with suppress(StoreReadError):
        manifest = store.read_manifest(name)
        request = manifest.request if manifest else None
        if manifest and request and (manifest.layout.ambiguities or request.layout):
            needed_paths = [Path(path) for _, path in request.paths]
    for directory in (store.uploads_directory / name).glob("*"):
        if not any(path.is_relative_to(directory) for path in needed_paths):
            shutil.rmtree(directory, ignore_errors=True)
    with suppress(OSError):
        (store.uploads_directory / name).rmdir()  # succeeds only if it is empty


def load_preprocessing_config(store: Store, task: Task) -> PreprocessingConfig | None:
    """Return the preprocessing of the dataset version of `task`, or None if it is built in."""
    path = store.datasets_directory / task.fingerprint / MANIFEST_FILE
    return _read_manifest_cached(path).recipe if path.exists() else None


def save_preprocessing_config(store: Store, task: Task, config: PreprocessingConfig) -> None:
    """Replace the preprocessing in the manifest of the dataset version of `task`."""
    path = store.datasets_directory / task.fingerprint / MANIFEST_FILE
    write_record(path, _read_manifest_cached(path).model_copy(update={"recipe": config}))


def _make_imported_info(manifest: ImportManifest) -> DatasetInfo:
    """The default source has the highest labeled fraction, and the default target the lowest."""
    counts = manifest.domains
    source, *_, target = sorted(counts, key=lambda name: -counts[name].labeled_fraction)
    return DatasetInfo(
        manifest.name,
        manifest.summary,
        {name: DomainInfo(f"{counts[name].samples:,} samples.", derived=False) for name in counts},
        sources=(source,),
        target=target,
        hyperparameter_defaults=IMPORTED_DATASET_DEFAULTS,
    )


def list_dataset_infos(store: Store) -> dict[str, DatasetInfo]:
    """Return the imported, then the built-in datasets by name. Unreadable manifests are omitted."""
    imported = {}
    for path in sorted(store.manifests_directory.glob("[!.]*.json")):
        with suppress(StoreReadError):
            if manifest := store.read_manifest(path.stem):
                imported[manifest.name] = _make_imported_info(manifest)
    return imported | DATASETS


def get_dataset_info(store: Store, name: str) -> DatasetInfo:
    """Return the description of the built-in or imported dataset `name`."""
    store.read_manifest(name)  # raises if this dataset's manifest is unreadable
    infos = DATASETS if name in DATASETS else list_dataset_infos(store)
    check_known_name("dataset", name, infos)
    return infos[name]


def _read_file_stamps(paths: list[Path]) -> list[tuple[int, int]]:
    return [(stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, paths)]


def _get_version_path(store: Store, info: DatasetInfo) -> Path:
    return store.datasets_directory / f"{info.name}.v{info.version}.json"


def load_stored_dataset(store: Store, name: str) -> Dataset | None:
    """Return the current version of dataset `name`, or None if it must be built first.

    A build is stale once its source files change, but stays valid if they are deleted.
    """
    if manifest := store.read_manifest(name):
        if imported := _read_dataset_if_complete(store.datasets_directory / manifest.fingerprint):
            return imported
        raise DabiasError(
            f"The stored arrays of dataset {name!r} are missing; import it again with --replace."
        )
    info = get_dataset_info(store, name)
    if not (version_path := _get_version_path(store, info)).exists():
        return None
    version = read_record(DatasetVersion, version_path)
    has_files = not find_missing_files(store, info)
    if has_files and version.stamps != _read_file_stamps(get_file_paths(store, info)):
        return None
    return _read_dataset_if_complete(store.datasets_directory / version.fingerprint)


def is_dataset_available(store: Store, name: str) -> bool:
    """Return whether dataset `name` can be loaded without a download."""
    return (
        not find_missing_files(store, get_dataset_info(store, name))
        or load_stored_dataset(store, name) is not None
    )


def load_dataset(store: Store, name: str) -> Dataset:
    """Return the current version of dataset `name`, built on first use. It never downloads."""
    info = get_dataset_info(store, name)
    if dataset := load_stored_dataset(store, name):  # without the lock, so readers never contend
        return dataset
    with FileLock(store.signals_directory / f"{name}.lock"):
        if dataset := load_stored_dataset(store, name):
            return dataset
        paths = get_file_paths(store, info)
        dataset = build_builtin_dataset(name, paths)
        save_dataset(store, dataset)
        version = DatasetVersion(fingerprint=dataset.fingerprint, stamps=_read_file_stamps(paths))
        write_record(_get_version_path(store, info), version)
    return _read_dataset_cached(store.datasets_directory / dataset.fingerprint / METADATA_FILE)


def load_task_dataset(store: Store, task: Task) -> Dataset:
    """Return the dataset version with `task.fingerprint`, rebuilding it if necessary."""
    directory = store.find_dataset_directory(task)
    if directory and (dataset := _read_dataset_if_complete(directory)):
        return dataset
    if (dataset := load_dataset(store, task.dataset)).fingerprint == task.fingerprint:
        return dataset
    raise DabiasError(
        f"This run's version of {task.dataset} (fingerprint {task.fingerprint}) is no longer in "
        "the store; train the run again."
    )
