"""Format 3: a job has an explicit kind and a payload.

Format 2 implied the kind by which of `run_id`, `task_id` and `view` were empty, kept the payload
in `view`, and kept the dataset name of a download or an import in `task_id`.
"""

import json
import sqlite3
from pathlib import Path
from typing import Any

from dabias_core.store.database import INDEX_FILE_NAME, open_for_writing

CREATE_STATEMENTS = (
    """CREATE TABLE jobs (
        id TEXT PRIMARY KEY,
        kind TEXT NOT NULL,
        queue TEXT NOT NULL,
        payload TEXT,
        run_id TEXT,
        task_id TEXT,
        device TEXT NOT NULL,
        priority INTEGER NOT NULL,
        state TEXT NOT NULL,
        crash_count INTEGER NOT NULL,
        error TEXT,
        submitted REAL NOT NULL
    )""",
    """CREATE TABLE subscriptions (
        job_id TEXT NOT NULL,
        subscriber TEXT NOT NULL,
        round INTEGER NOT NULL,
        PRIMARY KEY (job_id, subscriber)
    )""",
    """CREATE TRIGGER job_ended AFTER UPDATE OF state ON jobs
    WHEN new.state NOT IN ('queued', 'running')
    BEGIN DELETE FROM subscriptions WHERE job_id = new.id; END""",
)
INSERT_JOB = """INSERT INTO jobs VALUES (
    :id, :kind, :queue, :payload, :run_id, :task_id, :device, :priority, :state, :crashes, :error,
    :submitted
)"""


def _convert_job(row: sqlite3.Row) -> dict[str, Any]:
    payload, run_id, task_id = (row[name] or None for name in ("view", "run_id", "task_id"))
    if row["lane"] == "data":
        kind = "import" if payload else "download"
        payload, task_id = payload or json.dumps({"name": task_id}), None
    elif run_id:
        kind = "view" if payload else "training"
    else:
        kind = "audit" if task_id else "playground"
    return dict(row) | {
        "id": _convert_job_id(row["id"]),
        "kind": kind,
        "queue": "interactive" if row["lane"] == "play" else row["lane"],
        "payload": payload,
        "run_id": run_id,
        "task_id": task_id,
    }


def _convert_job_id(job_id: str) -> str:
    return job_id.replace("sketch-", "playground-") if job_id.startswith("sketch-") else job_id


def add_job_kinds(home: Path) -> None:
    """Rebuild the tables in one transaction.

    The old tables and their indexes are dropped first, so the new rows reuse their pages. The file
    does not grow, and a store on a full disk can still be cleaned up.
    """
    with open_for_writing(home / INDEX_FILE_NAME) as connection:
        connection.row_factory = sqlite3.Row
        if any(
            column["name"] == "kind" for column in connection.execute("PRAGMA table_info(jobs)")
        ):
            return
        jobs = list(map(_convert_job, connection.execute("SELECT * FROM jobs ORDER BY rowid")))
        subscriptions = [
            (_convert_job_id(job_id), visitor, turn)
            for job_id, visitor, turn in connection.execute("SELECT * FROM interests")
        ]
        for statement in ("DROP TABLE jobs", "DROP TABLE interests", *CREATE_STATEMENTS):
            connection.execute(statement)
        connection.executemany(INSERT_JOB, jobs)
        connection.executemany("INSERT INTO subscriptions VALUES (?, ?, ?)", subscriptions)


def create_job_indexes(home: Path) -> None:
    """Create the secondary indexes. This is a separate step, because it may need disk space."""
    with open_for_writing(home / INDEX_FILE_NAME) as connection:
        connection.execute("CREATE INDEX IF NOT EXISTS jobs_by_state ON jobs (state)")
        connection.execute("CREATE INDEX IF NOT EXISTS jobs_by_task ON jobs (kind, task_id)")
