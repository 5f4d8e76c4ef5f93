"""The jobs in the index of an earlier format survive the migration, whatever their kind."""

import json
import sqlite3
from contextlib import closing

import pytest

from dabias_core import api
from dabias_core.jobs import foreground, queue
from dabias_core.jobs.class_mode import VisitorStore
from dabias_core.store import migrations
from dabias_core.store.home import Store
from dabias_core.store.migrations.job_kinds import add_job_kinds
from tests.test_released import LISTING, extract_archive

# What release 1.0.0 writes into the released store when it enqueues one job of each kind.
TASK = {
    "dataset": "table",
    "fingerprint": "8186976765346af3",
    "sources": ["north"],
    "target": "south",
}
TASK_ID, NEW_RUN_ID, FINISHED_RUN_ID = "75948557cc9f", "e732c2ab2562", "d89120323a47"
REQUEST = {
    "task": TASK, "method": "raw", "version": 1, "effort": "quick", "seed": 0, "changes": {},
    "parameters": {
        "source_images": "all", "target_labels": 0, "validation": 0.0, "unit_length": False,
        "classifier": "logistic",
    },
}  # fmt: skip
VIEW = {"version": 1, "kind": "filters"}
PLAYGROUND = {
    "toy": {"shape": "moons", "shift": 0.0, "degrees": 0, "mix": 0.0, "noise": 0.2},
    "method": None,
    "version": 1,
}
IMPORT = {
    "name": "again",
    "paths": [["a", "new.csv"], ["b", "new.csv"]],
    "encoder": "facebook/dinov2-small",
    "columns": {"label": None, "domain": None, "features": None, "ignore": []},
    "replace": False,
}
RELEASED_JOBS = [  # id, run_id, task_id, lane, view
    (NEW_RUN_ID, NEW_RUN_ID, TASK_ID, "training", None),
    (f"{FINISHED_RUN_ID}-620279029756", FINISHED_RUN_ID, "95f1ff83c7f9", "views", json.dumps(VIEW)),
    (f"audit-{TASK_ID}", "", TASK_ID, "views", json.dumps(TASK)),
    ("sketch-12f22b52cb7e", "", "", "play", json.dumps(PLAYGROUND)),
    ("data-colored-digits", "", "colored-digits", "data", None),
    ("data-again", "", "again", "data", json.dumps(IMPORT)),
]


def execute_script(home, script):
    with closing(sqlite3.connect(home / "index.sqlite")) as connection:
        connection.executescript(script)


@pytest.fixture
def released_home(tmp_path, monkeypatch):
    """The released store with `RELEASED_JOBS` queued, each by the visitor "ann"."""
    home = extract_archive(tmp_path)
    (home / "runs" / NEW_RUN_ID).mkdir()
    (home / "runs" / NEW_RUN_ID / "request.json").write_text(json.dumps(REQUEST))
    with closing(sqlite3.connect(home / "index.sqlite")) as connection, connection:
        connection.executemany(
            "INSERT INTO jobs VALUES (?, ?, ?, ?, ?, 'auto', 0, 'queued', 1, NULL, 2e9)",
            RELEASED_JOBS,
        )
        connection.execute("INSERT INTO interests SELECT id, 'ann', 1 FROM jobs WHERE crashes = 1")
    monkeypatch.setenv("DABIAS_HOME", str(home))
    monkeypatch.chdir(tmp_path)  # the import's paths are relative
    return home


def test_queued_jobs_of_every_kind_are_migrated_and_run(released_home):
    store = Store()
    jobs = store.jobs.list_active()
    assert [(job.kind, job.queue, job.run_id, job.task_id, job.dataset_name) for job in jobs] == [
        ("training", "training", NEW_RUN_ID, TASK_ID, None),
        ("view", "views", FINISHED_RUN_ID, "95f1ff83c7f9", None),
        ("audit", "views", None, TASK_ID, None),
        ("playground", "interactive", None, None, None),
        ("download", "data", None, None, "colored-digits"),
        ("import", "data", None, None, "again"),
    ]
    assert {job.crash_count for job in jobs} == {1}

    for job in jobs:
        foreground.run_job(store, job.id)
    assert store.get_run(NEW_RUN_ID).is_finished
    assert list(store.get_run(FINISHED_RUN_ID).folder.glob("views/filters-*.npz"))
    assert store.read_audit(TASK_ID) is not None
    assert list(released_home.glob("sketches/*.npz"))
    assert {usage.name for usage in api.usage()} >= {"colored-digits", "again"}


def test_visitor_keeps_the_right_to_cancel_migrated_jobs(released_home):
    ann, bob = VisitorStore("ann"), VisitorStore("bob")
    job_ids = [job.id for job in ann.jobs.list_active()]
    assert len(job_ids) == len(RELEASED_JOBS)
    assert not any(queue.cancel_job(bob, job_id) for job_id in job_ids)
    assert all(queue.cancel_job(ann, job_id) for job_id in job_ids)


def test_step_is_idempotent_and_does_not_grow_the_file(released_home):
    execute_script(
        released_home,
        """WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT 5000)
        INSERT INTO jobs SELECT id, id, hex(randomblob(6)), 'training', NULL, 'auto', 2, 'done', 0,
            NULL, n + 0.5
        FROM (SELECT n, printf('%012x', n * 2654435761 % 4294967296) AS id FROM numbers);
        VACUUM;""",
    )
    migrations.disable_write_ahead_log(released_home)
    original_size = (released_home / "index.sqlite").stat().st_size
    add_job_kinds(released_home)
    assert (released_home / "index.sqlite").stat().st_size <= original_size
    assert len(Store().jobs.list_training_jobs()) == len(LISTING) + 5001  # repeats the step


def test_format_1_without_subscriptions_keeps_its_jobs(released_home):
    execute_script(
        released_home, "DROP TRIGGER job_ended; DROP TABLE interests; PRAGMA user_version = 1"
    )
    assert len(Store().jobs.list_active()) == len(RELEASED_JOBS)
