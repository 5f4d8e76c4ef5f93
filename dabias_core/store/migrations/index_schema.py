"""The SQLite index as format 2 defined it, and its journal mode."""

from pathlib import Path

from dabias_core.store.database import INDEX_FILE_NAME, open_database

SCHEMA = """
BEGIN;
CREATE TABLE IF NOT EXISTS jobs (
    id TEXT PRIMARY KEY,
    run_id TEXT NOT NULL,
    task_id TEXT NOT NULL,
    lane TEXT NOT NULL,
    view TEXT,
    device TEXT NOT NULL,
    priority INTEGER NOT NULL,
    state TEXT NOT NULL,
    crashes INTEGER NOT NULL,
    error TEXT,
    submitted REAL NOT NULL
);
CREATE INDEX IF NOT EXISTS jobs_by_state ON jobs (state);
CREATE INDEX IF NOT EXISTS jobs_by_task ON jobs (lane, task_id);
CREATE TABLE IF NOT EXISTS interests (
    job_id TEXT NOT NULL,
    visitor TEXT NOT NULL,
    turn INTEGER NOT NULL,
    PRIMARY KEY (job_id, visitor)
);
CREATE TRIGGER IF NOT EXISTS job_ended AFTER UPDATE OF state ON jobs
WHEN new.state NOT IN ('queued', 'running')
BEGIN DELETE FROM interests WHERE job_id = new.id; END;
COMMIT;
"""


def create_tables(home: Path) -> None:
    """Create the tables that are missing: all in a new store, and `interests` in format 1."""
    with open_database(home / INDEX_FILE_NAME) as connection:
        connection.executescript(SCHEMA)


def disable_write_ahead_log(home: Path) -> None:
    """Checkpoint and delete the log. These two modes need no free disk space."""
    with open_database(home / INDEX_FILE_NAME) as connection:
        connection.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = MEMORY")
