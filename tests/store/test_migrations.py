"""A schema change is migrated without loss. Only corruption is quarantined, and visibly."""

import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from dabias_core import api
from dabias_core.errors import SchemaError
from dabias_core.store import migrations
from dabias_core.store.files import rewrite_file
from dabias_core.store.home import Store
from tests.helpers import import_blobs, truncate_file
from tests.test_released import LISTING, extract_archive

CURRENT_FORMAT = max(migrations.MIGRATIONS)


def rename_key(path, old_key, new_key):
    record = json.loads(path.read_bytes())
    if old_key in record:
        record[new_key] = record.pop(old_key)
        rewrite_file(path, json.dumps(record).encode())


def read_files(home):
    paths = [*home.glob("runs/**/[!.]*.*"), *home.glob("datasets/**/[!.]*.*")]
    return {path.relative_to(home): path.read_bytes() for path in paths}


def extract_store_with_partial_import(directory):
    """The released store, as if its encoded photos were a sample with 64 more to import."""
    home = extract_archive(directory)
    for path in home.glob("datasets/*/intake.json"):
        if (manifest := json.loads(path.read_bytes()))["name"] == "encoded":
            path.write_text(json.dumps(manifest | {"pending": 64}))
    return home


def test_results_on_a_partial_import_are_marked(tmp_path, monkeypatch):
    monkeypatch.setenv("DABIAS_HOME", str(extract_store_with_partial_import(tmp_path)))
    counts = {row["dataset"]: row["partial_import"] for row in api.runs()}
    assert counts == {"table": None, "pixels": None, "encoded": {"imported": 36, "total": 100}}


def test_migration_interrupted_at_any_write_loses_nothing(tmp_path, monkeypatch):
    reference_home, home = (extract_store_with_partial_import(tmp_path / name) for name in "ab")
    migrations.migrate_store(reference_home)
    replace_path = Path.replace
    for allowed_write_count in count():
        write_counter = count()

        def interrupt(path, target, counter=write_counter, limit=allowed_write_count):
            if next(counter) == limit:
                raise KeyboardInterrupt
            return replace_path(path, target)

        monkeypatch.setattr(Path, "replace", interrupt)
        try:
            migrations.migrate_store(home)
            break
        except KeyboardInterrupt:
            assert migrations.read_format(home) == 2
    assert allowed_write_count >= 2
    assert migrations.read_format(home) == CURRENT_FORMAT
    assert read_files(home) == read_files(reference_home)
    assert len(list(Store(home).list_runs())) == len(LISTING)


def test_concurrent_opens_all_see_the_migrated_store(tmp_path):
    home = extract_archive(tmp_path)
    with ThreadPoolExecutor(6) as pool:
        run_counts = list(pool.map(lambda _: len(Store(home).jobs.list_training_jobs()), range(6)))
    assert run_counts == [len(LISTING)] * 6


def test_migration_first_stops_the_earlier_supervisor(tmp_path):
    home = extract_archive(tmp_path)
    script = (
        "import filelock, pathlib, time; lock = filelock.FileLock('signals/supervisor.lock'); "
        "lock.acquire(); print(flush=True)\n"
        "while not pathlib.Path('signals/stop').exists(): time.sleep(0.01)\n"
        "pathlib.Path('last-write').touch()"
    )
    (home / "signals").mkdir()
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=home, stdout=subprocess.PIPE
    ) as supervisor:
        supervisor.stdout.readline()
        migrations.migrate_store(home)
        assert (home / "last-write").exists()


def test_renamed_key_is_not_quarantined_and_a_migration_restores_it(store, monkeypatch):
    import_blobs()
    run = api.run("blobs", "near", "far", "raw")
    expected_accuracy = run.result.source_accuracy
    rename_key(run.result_file, "source_accuracy", "train_accuracy")
    with pytest.raises(SchemaError, match="field 'source_accuracy'"):
        _ = store.get_run(run.id).result
    ((state, error),) = [(row["state"], row["error"]) for row in api.runs()]
    assert (state, "'source_accuracy'" in error) == ("failed", True)
    assert not store.list_quarantined_files()

    def restore_key(home):
        for path in home.glob("runs/*/result.json"):
            rename_key(path, "train_accuracy", "source_accuracy")

    monkeypatch.setitem(migrations.MIGRATIONS, CURRENT_FORMAT + 1, [restore_key])
    assert [row["source_accuracy"] for row in api.runs()] == [expected_accuracy]
    with closing(sqlite3.connect(store.home / "index.sqlite")) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (CURRENT_FORMAT + 1,)


@pytest.mark.parametrize("fault", ["truncated", "deleted", "renamed key"])
def test_run_with_an_unreadable_request_stays_listed_and_can_be_removed(store, run_cli, fault):
    import_blobs()
    run = api.run("blobs", "near", "far", "raw")
    {
        "truncated": truncate_file,
        "deleted": Path.unlink,
        "renamed key": lambda path: rename_key(path, "method", "algorithm"),
    }[fault](run.request_file)
    for _ in range(2):  # the first listing quarantines a corrupt file
        assert [(row["run_id"], row["state"]) for row in api.runs()] == [(run.id, "failed")]
    assert run.id in run_cli("runs")[1]
    expected = [f"runs/{run.id}/request.json.damaged"] if fault == "truncated" else []
    assert json.loads(run_cli("store --json")[1])["quarantined"] == expected
    assert api.remove(run.id) == [run.id]
    assert (api.runs(), list(store.runs_directory.iterdir())) == ([], [])
