"""The store's directory layout, and access to its runs, audits, sweeps and signal files."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from dabias_core.catalog.imports import is_valid_dataset_name
from dabias_core.catalog.request import Task
from dabias_core.catalog.sweeps import Sweep
from dabias_core.errors import (
    CorruptFileError,
    DabiasError,
    SchemaError,
    StoreReadError,
    StoreWriteError,
)
from dabias_core.store import audits
from dabias_core.store.database import INDEX_FILE_NAME
from dabias_core.store.files import (
    QUARANTINE_SUFFIX,
    cache_by_mtime,
    make_write_error,
    read_record,
    write_record,
)
from dabias_core.store.import_manifest import ImportManifest
from dabias_core.store.job_database import Job, JobDatabase, JobState
from dabias_core.store.migrations import migrate_store
from dabias_core.store.records import MachineInfo, Progress
from dabias_core.store.runs import Run

CORRUPT_RUN_MESSAGE = "The run's files are corrupt or missing; train it again."
_read_audit_cached = cache_by_mtime(partial(read_record, audits.AuditRecord), 64)
_read_manifest_cached = cache_by_mtime(partial(read_record, ImportManifest), 64)


class Store:
    """The directory that holds datasets, runs, audits, sweeps and the job database.

    This class has the owner's rights. `jobs.class_mode.VisitorStore` restricts them.

    Parameters
    ----------
    home : Path, optional
        The store's directory. The default is `DABIAS_HOME`, or else the user's data directory;
        the job database is then opened at once, so that an unusable store fails early.
    cleanup_only : bool
        Open the store even if its disk is too full to complete a migration.

    Raises
    ------
    StoreWriteError
        If the directory cannot be created or written.
    """

    def __init__(self, home: Path | None = None, *, cleanup_only: bool = False) -> None:
        self._cleanup_only = cleanup_only
        path = home or os.environ.get("DABIAS_HOME") or user_data_path("dabias", appauthor=False)
        self.home = Path(path).expanduser().resolve()
        self.datasets_directory = self.home / "datasets"
        self.manifests_directory = self.datasets_directory / "imported"
        self.audits_directory = self.home / "audits"
        self.downloads_directory = self.home / "downloads"
        self.imports_directory = self.home / "imports"  # chunks of unfinished photo imports
        self.runs_directory = self.home / "runs"
        self.sweeps_directory = self.home / "sweeps"  # specifications; the runs are in runs/
        self.uploads_directory = self.home / "uploads"
        self.signals_directory = self.home / "signals"  # transient locks, flags and progress
        self.machine_file = self.signals_directory / "machine.json"
        self.heartbeat_file = self.signals_directory / "dashboard"  # touched while one is running
        self.stop_flag = self.signals_directory / "stop"
        try:
            self.home.mkdir(parents=True, exist_ok=True)
            if home is None:
                _ = self.jobs
            self.signals_directory.mkdir(exist_ok=True)
        except OSError as error:
            raise make_write_error(f"{error.strerror}: {self.home}") from error

    @cached_property
    def jobs(self) -> JobDatabase:
        """The job database. The first access migrates the store; worker processes never use it."""
        try:
            migrate_store(self.home)
        except StoreWriteError:
            if not self._cleanup_only:
                raise
        return self._open_job_database(self.home / INDEX_FILE_NAME)

    def _open_job_database(self, path: Path) -> JobDatabase:
        return JobDatabase(path)

    def authorize(self, action: str) -> None:
        """Raise `DabiasError` unless the user may perform `action`, such as "import data"."""

    def authorize_job(self, job: Job, job_input: object, from_lesson: bool) -> None:
        """Raise `DabiasError` unless the user may enqueue `job`, which computes `job_input`."""

    def try_lock(self, name: str, timeout: float = 0, suffix: str = ".lock") -> FileLock | None:
        """Acquire a job's or process's lock, or return None if another owner holds it."""
        path = self.signals_directory / f"{name}{suffix}"
        lock = FileLock(path, timeout=timeout, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            return None
        return lock

    def get_manifest_file(self, name: str) -> Path:
        """Return the path of the manifest of the imported dataset `name`."""
        return self.manifests_directory / f"{name}.json"

    def read_manifest(self, name: str) -> ImportManifest | None:
        """Return the manifest of the imported dataset `name`, or None if there is none."""
        path = self.get_manifest_file(name)
        exists = is_valid_dataset_name(name) and path.exists()
        return _read_manifest_cached(path) if exists else None

    def find_dataset_directory(self, task: Task) -> Path | None:
        """Return the directory of the dataset version that `task` uses, or None if it is absent."""
        directory = self.datasets_directory / task.fingerprint
        return directory if directory.exists() else None

    def get_playground_file(self, config_id: str) -> Path:
        """Return the path of the result of the playground config with `config_id`."""
        return self.home / "sketches" / f"{config_id}.npz"

    def get_run(self, run_id: str) -> Run:
        """Return a handle on the directory of `run_id`, which need not exist."""
        return Run(self.runs_directory / run_id)

    def _check_runs(self, task_id: str | None) -> Iterator[tuple[Job, Run, bool]]:
        """Yield each job, as failed if its files are unreadable, and whether it has a request."""
        for job in self.jobs.list_training_jobs(task_id):
            run, has_request, error_message = self.get_run(job.id), False, None
            try:
                has_request = bool(run.request)
                if run.is_finished:
                    _ = run.result
                elif job.state == JobState.DONE:
                    error_message = CORRUPT_RUN_MESSAGE
            except (FileNotFoundError, CorruptFileError):
                error_message = CORRUPT_RUN_MESSAGE
            except SchemaError as error:
                error_message = str(error)
            if error_message:
                job = replace(job, state=JobState.FAILED, error=error_message)
            yield job, run, has_request

    def list_runs(self, task_id: str | None = None) -> Iterator[tuple[Job, Run]]:
        """Yield the runs of `task_id` (default: all) that have a readable request, oldest first."""
        return ((job, run) for job, run, has_request in self._check_runs(task_id) if has_request)

    def list_runs_without_request(self, task_id: str | None = None) -> list[Job]:
        """List the jobs, failed with the cause, whose request.json is missing or unreadable."""
        return [job for job, _, has_request in self._check_runs(task_id) if not has_request]

    def find_run(self, prefix: str) -> Run:
        """Return the one run whose id starts with `prefix`, or raise `DabiasError`."""
        run_ids = [job.id for job in self.jobs.list_training_jobs() if job.id.startswith(prefix)]
        if len(run_ids) != 1 or not prefix:
            problem = "Several runs start with" if run_ids else "There is no run"
            raise DabiasError(f"{problem} {prefix!r}; `dabias runs` lists their ids.")
        return self.get_run(run_ids[0])

    def get_audit_file(self, task_id: str) -> Path:
        """Return the path of the audit of `task_id`, for the current audit version."""
        return self.audits_directory / f"{task_id}.v{audits.AUDIT_VERSION}.json"

    def read_audit(self, task_id: str) -> audits.AuditRecord | None:
        """Return the stored audit of `task_id`, or None if it has not been computed."""
        path = self.get_audit_file(task_id)
        return _read_audit_cached(path) if path.exists() else None

    def get_sweep_file(self, sweep: Sweep) -> Path:
        """Return the path of the stored specification of `sweep`."""
        return self.sweeps_directory / f"{sweep.id}.json"

    def save_sweep(self, sweep: Sweep) -> None:
        """Store the specification of `sweep`."""
        self.authorize("start sweeps")
        write_record(self.get_sweep_file(sweep), sweep)

    def list_sweeps(self) -> list[Sweep]:
        """List the stored sweeps, most recently saved first. Unreadable files are skipped."""
        paths = self.sweeps_directory.glob("[!.]*.json")
        sweeps = []
        for path in sorted(paths, key=lambda path: -path.stat().st_mtime_ns):
            with suppress(StoreReadError):
                sweeps.append(read_record(Sweep, path))
        return sweeps

    def list_quarantined_files(self) -> list[Path]:
        """List the files that were renamed because they are corrupt."""
        return sorted(self.home.rglob(f"*{QUARANTINE_SUFFIX}"))

    def get_cancel_flag(self, job_id: str) -> Path:
        """Return the path whose existence tells the running job `job_id` to stop."""
        return self.signals_directory / f"{job_id}.cancel"

    def get_progress_file(self, job_id: str) -> Path:
        """Return the path to which the running job `job_id` writes its `Progress`."""
        return self.signals_directory / f"{job_id}.json"

    def read_progress(self, job_id: str) -> Progress:
        """Return a job's last reported progress, or the initial value if there is none."""
        try:
            return Progress.model_validate_json(self.get_progress_file(job_id).read_bytes())
        except (OSError, ValueError):
            return Progress()

    def read_machine_info(self) -> MachineInfo | None:
        """Return the devices that a worker found, or None before the first worker has started."""
        try:
            return MachineInfo.model_validate_json(self.machine_file.read_bytes())
        except (OSError, ValueError):
            return None
