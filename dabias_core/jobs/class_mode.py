"""The class-mode policy: what a visitor may see, enqueue and cancel.

The dashboard gives each visitor a `VisitorStore`. It overrides the store's authorization hooks and
reads, so no other core module checks who the user is.
"""

import sqlite3
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from dabias_core.catalog.datasets import DATASETS
from dabias_core.catalog.imports import ImportRequest
from dabias_core.catalog.layouts import ImportLayout
from dabias_core.catalog.parameters import Parameters
from dabias_core.catalog.request import Request, Task, format_parameter_value
from dabias_core.catalog.views import ViewConfig
from dabias_core.datasets.downloads import find_missing_files
from dabias_core.datasets.storage import get_dataset_info, load_task_dataset
from dabias_core.errors import DabiasError, QueueFullError, redact_paths
from dabias_core.experiments.requests import make_request
from dabias_core.formatting import format_list
from dabias_core.jobs.locks import list_active_jobs
from dabias_core.store.database import open_database, open_for_writing
from dabias_core.store.home import Store
from dabias_core.store.import_manifest import ImportManifest
from dabias_core.store.job_database import OWNER, Job, JobDatabase, JobKind, JobPriority

# Visitors choose among few values, so that their requests often coincide and share one job.
PRESET_EFFORT = "quick"
PRESET_SEEDS = (0, 1, 2)
AUGMENTATION_PARAMETERS = ("shift", "rotation", "scaling", "skew", "tone")
# Limits on the active jobs in each queue.
MAX_JOBS_PER_VISITOR = 8
MAX_VISITOR_JOBS_PER_QUEUE = 80


def list_preset_values(parameters_class: type[Parameters], name: str, default: Any) -> list[Any]:
    """List the values that a visitor may choose for the hyperparameter `name`.

    They are `default`, then the ends of its search space; an augmentation can also be 0.
    """
    search_space = parameters_class.get_search_space().get(name)
    annotation = parameters_class.model_fields[name].annotation
    values: list[Any] = [0] if name in AUGMENTATION_PARAMETERS else []
    if isinstance(search_space, tuple):
        values = list(search_space)
    elif search_space and not isinstance(default, str):
        values = [float(f"{default * factor:.2g}") for factor in (1 / search_space, search_space)]
        if isinstance(default, int):
            values = [max(1, round(value)) for value in values]
    elif name == "classifier" and get_origin(annotation) is Literal:
        values = list(get_args(annotation))
    return [default, *(value for value in dict.fromkeys(values) if value != default)]


def _check_preset_value(name: str, value: Any, preset_values: list[Any]) -> None:
    if value not in preset_values:
        raise DabiasError(
            f"In class mode, {name}={format_parameter_value(value)} is not a preset; choose from "
            f"{format_list(map(format_parameter_value, preset_values))}."
        )


def _get_sharing_flag(store: Store, fingerprint: str) -> Path:
    """The flag is in the dataset version's directory, so a replacement is private again."""
    return store.datasets_directory / fingerprint / "shared"


def share_dataset(store: Store, name: str, shared: bool) -> None:
    """Make the imported dataset `name`, its runs and its audits visible to visitors, or not."""
    store.authorize("share data")
    if (manifest := store.read_manifest(get_dataset_info(store, name).name)) is None:
        raise DabiasError(f"{name!r} is a built-in dataset, which visitors can always see.")
    flag = _get_sharing_flag(store, manifest.fingerprint)
    if shared:
        flag.touch()
    else:
        flag.unlink(missing_ok=True)


class VisitorJobDatabase(JobDatabase):
    """The job database with quotas, round-robin scheduling, and errors that contain no paths."""

    def __init__(self, path: Path, visitor_id: str) -> None:
        super().__init__(path)
        self.subscriber = visitor_id

    def _parse_row(self, row: dict[str, Any]) -> Job:
        job = super()._parse_row(row)
        return replace(job, error=redact_paths(job.error)) if job.error else job

    def _assign_round(self, connection: sqlite3.Connection, job: Job) -> int:
        """Return the round after both the current one and that of the visitor's last job.

        Raises `QueueFullError` if `job` is new and would exceed a quota.
        """
        subscriptions = connection.execute(
            "SELECT job_id, subscriber, round FROM subscriptions JOIN jobs ON job_id = id "
            "WHERE queue = ? AND subscriber != ?",
            (job.queue, OWNER),
        ).fetchall()
        job_ids = {job_id for job_id, _, _ in subscriptions}
        visitor_rounds = [
            number for _, subscriber, number in subscriptions if subscriber == self.subscriber
        ]
        if job.id not in job_ids and (
            len(visitor_rounds) >= MAX_JOBS_PER_VISITOR
            or len(job_ids) >= MAX_VISITOR_JOBS_PER_QUEUE
        ):
            raise QueueFullError
        current_round = min((number for _, _, number in subscriptions), default=0)
        return int(1 + max([current_round, *visitor_rounds]))

    def is_subscribed(self, job_id: str) -> bool:
        """Return whether the visitor has requested the active job `job_id`."""
        with open_database(self.path) as connection:
            query = "SELECT 1 FROM subscriptions WHERE job_id = ? AND subscriber = ?"
            return bool(connection.execute(query, (job_id, self.subscriber)).fetchall())

    def unsubscribe(self, job_id: str) -> bool:
        """End the visitor's subscription. Return True if it was the job's last one."""
        with open_for_writing(self.path) as connection:
            deleted_count = connection.execute(
                "DELETE FROM subscriptions WHERE job_id = ? AND subscriber = ?",
                (job_id, self.subscriber),
            ).rowcount
            query = "SELECT 1 FROM subscriptions WHERE job_id = ?"
            return deleted_count > 0 and not connection.execute(query, (job_id,)).fetchall()


class VisitorStore(Store):
    """The store with the rights of one visitor in class mode.

    Parameters
    ----------
    visitor_id : str
        Identifies the visitor's subscriptions. It must not be empty.
    home : Path, optional
        As for `Store`.
    """

    jobs: VisitorJobDatabase

    def __init__(self, visitor_id: str, home: Path | None = None) -> None:
        if visitor_id == OWNER:
            raise ValueError(f"visitor_id cannot be {OWNER!r}, which identifies the owner.")
        self.visitor_id = visitor_id
        super().__init__(home)

    def _open_job_database(self, path: Path) -> VisitorJobDatabase:
        return VisitorJobDatabase(path, self.visitor_id)

    def authorize(self, action: str) -> None:
        raise DabiasError(
            f"In class mode, visitors cannot {action}; ask the person who runs the server."
        )

    def authorize_job(self, job: Job, job_input: object, from_lesson: bool) -> None:
        match job.kind, job_input:
            case JobKind.TRAINING, Request() as request:
                self._authorize_task(request.task)
                if job.is_active and not from_lesson:
                    self._authorize_training(request, job.priority)
            case JobKind.VIEW, ViewConfig() as view if job.run_id:
                self._authorize_task(self.get_run(job.run_id).request.task)
                if view.restricted_action:
                    self.authorize(view.restricted_action)
            case JobKind.AUDIT, Task() as task:
                self._authorize_task(task)
            case JobKind.PLAYGROUND, _:
                pass
            case JobKind.DOWNLOAD, str() as name:
                if find_missing_files(self, get_dataset_info(self, name)):
                    self.authorize("download benchmarks")
            case JobKind.IMPORT, ImportRequest():
                self.authorize("import data")
            case _:
                self.authorize(f"enqueue {job.kind} jobs")

    def _authorize_task(self, task: Task) -> None:
        if not self.can_access(task):
            self.authorize("use data that is not shared")

    def _authorize_training(self, request: Request, priority: JobPriority) -> None:
        if priority == JobPriority.BATCH:
            self.authorize("train whole tables")
        _check_preset_value("effort", request.effort, [PRESET_EFFORT])
        _check_preset_value("seed", request.seed, list(PRESET_SEEDS))
        dataset = load_task_dataset(self, request.task)
        defaults = make_request(dataset, request.task, request.method).parameters
        for name, value in request.parameters.items():
            preset_values = list_preset_values(request.info.parameters, name, defaults[name])
            _check_preset_value(name, value, preset_values)

    def can_access(self, task: Task) -> bool:
        """Return whether the dataset of `task` is built in or shared."""
        return task.dataset in DATASETS or _get_sharing_flag(self, task.fingerprint).exists()

    def can_see_job(self, job: Job) -> bool:
        """Return whether `job` is for an accessible run, or was requested by this visitor."""
        if job.run_id:
            return self.can_access(self.get_run(job.run_id).request.task)
        return self.jobs.is_subscribed(job.id)

    def find_dataset_directory(self, task: Task) -> Path | None:
        return super().find_dataset_directory(task) if self.can_access(task) else None

    def read_manifest(self, name: str) -> ImportManifest | None:
        """Return the manifest of a shared dataset, without the fields that contain paths."""
        manifest = super().read_manifest(name)
        if manifest is None or not _get_sharing_flag(self, manifest.fingerprint).exists():
            return None
        return manifest.model_copy(
            update={"skipped": [], "duplicates": [], "layout": ImportLayout(), "request": None}
        )


def list_visible_jobs(store: Store) -> list[Job]:
    """List the active jobs that the user of `store` may see."""
    jobs = list_active_jobs(store)
    return list(filter(store.can_see_job, jobs)) if isinstance(store, VisitorStore) else jobs


def can_cancel_job(store: Store, job_id: str) -> bool:
    """Return whether the user of `store` is the owner, or has requested `job_id`."""
    return not isinstance(store, VisitorStore) or store.jobs.is_subscribed(job_id)
