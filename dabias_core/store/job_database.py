"""The SQLite tables of jobs: the queue, each job's subscribers, and the list of runs."""

import json
import sqlite3
import time
from collections.abc import Collection
from dataclasses import dataclass, fields
from enum import IntEnum, StrEnum
from pathlib import Path
from typing import Any

from dabias_core.store.database import open_database, open_for_writing

OWNER = ""  # the subscriber id of the store's owner


class JobKind(StrEnum):
    """What a job computes. The comments name the content of `Job.payload`."""

    TRAINING = "training"  # none: the request is in the run's directory
    VIEW = "view"  # a view's config
    AUDIT = "audit"  # a task
    PLAYGROUND = "playground"  # a playground config
    IMPORT = "import"  # an import request
    DOWNLOAD = "download"  # {"name": the dataset's name}


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"
    REMOVED = "removed"  # a tombstone, which keeps a starter run from being enqueued again


class QueueName(StrEnum):
    """Each queue has its own workers, so a job waits only for jobs in the same queue."""

    TRAINING = "training"
    VIEWS = "views"  # views and audits
    UMAP = "umap"  # separate from the other views, because Numba compiles UMAP on first use
    INTERACTIVE = "interactive"  # playground models and single-image views: under a second each
    DATA = "data"  # downloads and imports


class JobPriority(IntEnum):
    """Jobs with lower values start first."""

    REQUESTED = 0  # a user is waiting for the result
    STARTER = 1  # one of the runs that an empty store begins with
    BATCH = 2  # one of the many runs of a sweep or a published table
    PREFETCH = 3  # starts only while no job of another priority is active


@dataclass(frozen=True)
class Job:
    """One row of the `jobs` table.

    Attributes
    ----------
    id : str
        Derived from what the job computes, so identical requests share one job. A training job
        has its run's id.
    kind : JobKind
    queue : QueueName
    payload : str or None
        The job's input as JSON; see `JobKind`.
    run_id : str or None
        The run of a training or view job.
    task_id : str or None
        The task of a training, view or audit job.
    device : str
        "auto", a torch device, or the address of a Dask scheduler.
    priority : JobPriority
    state : JobState
    crash_count : int
        How many times the process that ran the job has died.
    error : str or None
        The message of a failed job.
    """

    id: str
    kind: JobKind
    queue: QueueName
    payload: str | None = None
    run_id: str | None = None
    task_id: str | None = None
    device: str = "auto"
    priority: JobPriority = JobPriority.REQUESTED
    state: JobState = JobState.QUEUED
    crash_count: int = 0
    error: str | None = None

    @property
    def is_active(self) -> bool:
        return self.state in (JobState.QUEUED, JobState.RUNNING)

    @property
    def dataset_name(self) -> str | None:
        """The dataset of an import or download job, and None for other kinds."""
        if self.payload and self.kind in (JobKind.IMPORT, JobKind.DOWNLOAD):
            return str(json.loads(self.payload)["name"])
        return None


COLUMNS = [field.name for field in fields(Job)]
ENUM_COLUMNS = {"kind": JobKind, "queue": QueueName, "priority": JobPriority, "state": JobState}


class JobDatabase:
    """Access to the jobs in the SQLite file at `path`. Every method is one transaction.

    A subscriber of a job is a user who has requested it. Subscriptions end when the job does.
    """

    subscriber = OWNER

    def __init__(self, path: Path) -> None:
        self.path = path

    def _parse_row(self, row: dict[str, Any]) -> Job:
        return Job(**row | {name: enum(row[name]) for name, enum in ENUM_COLUMNS.items()})

    def _select(self, condition: str, *values: Any) -> list[Job]:
        with open_database(self.path) as connection:
            query = f"SELECT {', '.join(COLUMNS)} FROM jobs WHERE {condition}"
            rows = connection.execute(query, values).fetchall()
        return [self._parse_row(dict(zip(COLUMNS, row, strict=True))) for row in rows]

    def get(self, job_id: str) -> Job | None:
        """Return the job with `job_id`, or None if there is none."""
        return next(iter(self._select("id = ?", job_id)), None)

    def list_active(self) -> list[Job]:
        """List the running jobs, then the queued ones in the order in which they will start."""
        return self._select(
            "state IN ('queued', 'running') ORDER BY state DESC, priority, "
            "(SELECT MIN(round) FROM subscriptions WHERE job_id = id), submitted, rowid"
        )

    def list_training_jobs(self, task_id: str | None = None) -> list[Job]:
        """List the training jobs of `task_id` (default: of all tasks), oldest first."""
        return self._select(
            "kind = 'training' AND state != 'removed' AND task_id = COALESCE(?, task_id) "
            "ORDER BY submitted, rowid",
            task_id,
        )

    def list_by_kind(self, kind: JobKind) -> list[Job]:
        """List the jobs of `kind` in every state, in the order of their first submission."""
        return self._select("kind = ? ORDER BY rowid", kind)

    def delete_jobs(self, job_ids: Collection[str]) -> None:
        """Delete ended jobs. A training job leaves a tombstone, and its view jobs are deleted."""
        values, in_job_ids = [json.dumps(list(job_ids))], "IN (SELECT value FROM json_each(?1))"
        with open_for_writing(self.path) as connection:
            connection.execute(
                "DELETE FROM jobs "
                f"WHERE kind != 'training' AND (id {in_job_ids} OR run_id {in_job_ids})",
                values,
            )
            connection.execute(
                f"UPDATE jobs SET state = 'removed', error = NULL WHERE id {in_job_ids}", values
            )

    def enqueue(self, job: Job) -> None:
        """Insert `job`, and subscribe to it if it is active.

        An existing job with the same id is replaced if it has ended, or if it is queued with a
        less urgent priority. Otherwise it is unchanged.
        """
        placeholders = ", ".join(f":{name}" for name in COLUMNS)
        assignments = ", ".join(f"{name} = excluded.{name}" for name in [*COLUMNS, "submitted"])
        with open_for_writing(self.path) as connection:
            if job.is_active:
                connection.execute(
                    "INSERT OR IGNORE INTO subscriptions VALUES (?, ?, ?)",
                    (job.id, self.subscriber, self._assign_round(connection, job)),
                )
            connection.execute(
                f"INSERT INTO jobs VALUES ({placeholders}, :submitted) "
                f"ON CONFLICT (id) DO UPDATE SET {assignments} "
                "WHERE state NOT IN ('queued', 'running') "
                "OR (state = 'queued' AND priority > excluded.priority)",
                vars(job) | {"submitted": time.time()},
            )

    def _assign_round(self, connection: sqlite3.Connection, job: Job) -> int:
        """Return the round-robin round of a new subscription. The owner's jobs start first."""
        return 0

    def unsubscribe(self, job_id: str) -> bool:
        """Give up the job, and return whether it may now be cancelled. The owner's always may."""
        return True

    def update_state(
        self,
        job_id: str,
        expected_state: JobState,
        new_state: JobState,
        error: str | None = None,
        crashed: bool = False,
    ) -> bool:
        """Compare and set a job's state. Return False if it was not in `expected_state`.

        `error` replaces the job's message, and `crashed` increments its crash count.
        """
        with open_for_writing(self.path) as connection:
            cursor = connection.execute(
                "UPDATE jobs SET state = ?, error = ?, crash_count = crash_count + ? "
                "WHERE id = ? AND state = ?",
                (new_state, error, crashed, job_id, expected_state),
            )
            return cursor.rowcount > 0
