"""The store's disk usage, and the removal of runs and datasets."""

import json
import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from dabias_core.catalog.datasets import DATASETS
from dabias_core.catalog.request import Task
from dabias_core.datasets.storage import METADATA_FILE
from dabias_core.errors import DabiasError, StoreReadError, check_known_name
from dabias_core.formatting import pluralize
from dabias_core.jobs.locks import list_active_jobs
from dabias_core.jobs.queue import cancel_job, get_audit_job_id, get_dataset_job_id
from dabias_core.store.files import QUARANTINE_SUFFIX
from dabias_core.store.home import Store
from dabias_core.store.job_database import JobKind, JobState
from dabias_core.store.runs import Run

REMOVED_PREFIX = ".removed-"
VIEW_STOP_TIMEOUT_SECONDS = 5


class DiskUsage(NamedTuple):
    """The disk usage of the dataset `name`, and the number and size of its runs."""

    name: str
    data_bytes: int
    runs: int
    run_bytes: int


def measure_size_bytes(path: Path) -> int:
    """Return the size of the file at `path`, or of all files below it."""
    total_bytes = 0
    for file in (path, *path.rglob("*")):
        with suppress(FileNotFoundError):  # running jobs delete temporary files
            total_bytes += file.stat().st_size if file.is_file() else 0
    return total_bytes


def _list_dataset_directories(store: Store) -> Iterator[tuple[str, Path]]:
    """Yield each stored dataset version with its name.

    A directory without a readable metadata file, as a killed process leaves, has its own name.
    """
    for directory in store.datasets_directory.glob("[!.]*/"):
        if directory != store.manifests_directory:
            name = directory.name
            for file_name in (METADATA_FILE, "intake.json"):
                with suppress(OSError, ValueError, KeyError, TypeError):
                    name = json.loads((directory / file_name).read_bytes())["name"]
            yield name, directory


def _list_downloads(store: Store, name: str) -> set[Path]:
    files = DATASETS[name].files if name in DATASETS else ()
    return {store.downloads_directory / file.path for file in files}


def _list_dataset_paths(store: Store, name: str, versions: list[tuple[str, Path]]) -> list[Path]:
    """List a dataset's files, except downloads that another stored benchmark was built from."""
    shared_downloads = [_list_downloads(store, other) for other, _ in versions if other != name]
    return [
        manifest_path := store.get_manifest_file(name),
        manifest_path.with_name(manifest_path.name + QUARANTINE_SUFFIX),
        store.imports_directory / name,
        store.uploads_directory / name,
        *(directory for version_name, directory in versions if version_name == name),
        *_list_downloads(store, name).difference(*shared_downloads),
    ]


def _list_dataset_names(store: Store, versions: list[tuple[str, Path]]) -> set[str]:
    """Collect the names from paths alone, so that a dataset with unreadable files has one too."""
    return {
        *DATASETS,
        *(
            path.name.rpartition(".json")[0]
            for path in store.manifests_directory.glob("[!.]*.json*")
        ),
        *(
            path.name
            for root in (store.imports_directory, store.uploads_directory)
            for path in root.glob("[!.]*")
        ),
        *dict(versions),
    }


def measure_disk_usage(store: Store) -> list[DiskUsage]:
    """Measure each dataset that has files or runs in the store, largest first."""
    store.authorize("inspect the store")
    run_counts, run_bytes = Counter[str](), Counter[str]()
    for _, run in store.list_runs():
        run_counts[run.request.task.dataset] += 1
        run_bytes[run.request.task.dataset] += measure_size_bytes(run.folder)
    versions = list(_list_dataset_directories(store))
    usages = [
        DiskUsage(name, data_bytes, run_counts[name], run_bytes[name])
        for name in _list_dataset_names(store, versions) | {*run_counts}
        if (data_bytes := sum(map(measure_size_bytes, _list_dataset_paths(store, name, versions))))
        or run_counts[name]
    ]
    return sorted(usages, key=lambda row: (-row.data_bytes - row.run_bytes, row.name))


def _delete_path(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _delete_atomically(paths: Iterable[Path]) -> None:
    """Rename every path aside and then delete them. If one cannot be renamed, restore the rest."""
    renamed_paths: dict[Path, Path] = {}
    try:
        for path in filter(Path.exists, paths):
            renamed_paths[path] = path.rename(path.with_name(REMOVED_PREFIX + uuid4().hex))
    except OSError as error:
        for original_path, renamed_path in renamed_paths.items():
            renamed_path.rename(original_path)
        raise DabiasError(
            f"Nothing was removed, because {path} cannot be moved ({error.strerror}); close any "
            "program that has it open, and try again."
        ) from error
    for directory in {path.parent for path in renamed_paths}:
        for path in directory.glob(f"{REMOVED_PREFIX}*"):  # also those of an interrupted removal
            _delete_path(path)


def _stop_jobs(
    store: Store, job_ids: Collection[str], datasets: Sequence[str], locks: ExitStack
) -> None:
    """Cancel the queued jobs and the runs' views, and lock out imports. Raise if a job runs."""
    for name in datasets:
        if (import_lock := store.try_lock(get_dataset_job_id(name), suffix=".import")) is None:
            raise DabiasError(
                f"{name!r} is being imported; stop the import or wait, and try again."
            )
        locks.callback(import_lock.release)

    def check_not_running() -> None:
        for job_id in job_ids:
            if (lock := store.try_lock(job_id)) is None:
                raise DabiasError(
                    f"Job {job_id} is running; cancel it, or run `dabias stop`, and try again."
                )
            lock.release()

    check_not_running()
    for job in list_active_jobs(store):
        if job.id in job_ids:
            store.jobs.update_state(job.id, JobState.QUEUED, JobState.CANCELLED)
        elif job.run_id in job_ids and job.kind == JobKind.VIEW:
            cancel_job(store, job.id)
            if lock := store.try_lock(job.id, VIEW_STOP_TIMEOUT_SECONDS):  # it may still write
                lock.release()
    check_not_running()  # a worker may have locked a job before it was cancelled


def _list_run_directories(store: Store, datasets: Collection[str]) -> Iterator[Run]:
    """Yield these datasets' run directories, also those of an interrupted sweep, never queued."""
    for run in map(Run, store.runs_directory.glob("[!.]*/") if datasets else ()):
        with suppress(FileNotFoundError, StoreReadError):
            if run.request.task.dataset in datasets:
                yield run


def remove_from_store(store: Store, names: Sequence[str], with_runs: bool = False) -> list[Run]:
    """Remove datasets by name and runs by id: all of them, or none. Return the removed runs."""
    store.authorize("remove runs or datasets")
    listed_runs = [run for _, run in store.list_runs()]
    versions = list(_list_dataset_directories(store))
    known_names = _list_dataset_names(store, versions)
    known_names |= {run.request.task.dataset for run in listed_runs}
    known_names |= {job.dataset_name for job in store.jobs.list_active() if job.dataset_name}
    datasets = list(dict.fromkeys(name for name in names if name in known_names))
    runs = [_find_run(store, name, known_names) for name in names if name not in known_names]
    for name in datasets:
        dataset_runs = [
            run for run in listed_runs if run.request.task.dataset == name and run not in runs
        ]
        if dataset_runs and not with_runs:
            raise DabiasError(
                f"{name} has {pluralize(len(dataset_runs), 'run')}; "
                "add --with-runs to remove them with it."
            )
        runs += dataset_runs
    all_runs = {*runs, *_list_run_directories(store, datasets)}
    audited_tasks = [
        task
        for job in store.jobs.list_by_kind(JobKind.AUDIT)
        if job.payload
        if (task := Task.model_validate_json(job.payload)).dataset in datasets
    ]
    job_ids = {
        *(run.id for run in all_runs),
        *map(get_dataset_job_id, datasets),
        *map(get_audit_job_id, audited_tasks),
    }
    with ExitStack() as locks:
        _stop_jobs(store, job_ids, datasets, locks)
        paths = [
            *(run.folder for run in all_runs),
            *(
                path
                for task in audited_tasks
                for path in store.audits_directory.glob(f"{task.id}.*")
            ),
            *(
                store.get_sweep_file(sweep)
                for sweep in store.list_sweeps()
                if sweep.dataset in datasets
            ),
            *(path for name in datasets for path in _list_dataset_paths(store, name, versions)),
        ]
        _delete_atomically(paths)
        store.jobs.delete_jobs(job_ids)
    return list(dict.fromkeys(runs))


def _find_run(store: Store, prefix: str, datasets: set[str]) -> Run:
    if prefix.strip("0123456789abcdef"):  # not hexadecimal, so report an unknown dataset
        check_known_name("dataset", prefix, sorted(datasets))
    return store.find_run(prefix)
