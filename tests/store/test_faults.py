"""Corrupt files and unusable stores lose no other result, and give a clear error."""

import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from dabias_core import api
from dabias_core.errors import CorruptFileError, DabiasError
from dabias_core.store.files import atomic_write
from dabias_core.store.runs import REQUIRED_RUN_FILES
from tests.helpers import import_blobs, make_blobs, truncate_file


def run_command(arguments, setup_code):
    script = f"from dabias_core.cli.commands import main; import dabias_core.api; {setup_code}"
    command = [sys.executable, "-c", f"{script}; main()", *arguments.split()]
    return subprocess.run(command, capture_output=True, text=True)


def read_directory(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def test_failed_atomic_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "result.json").write_text("old")
    with pytest.raises(DabiasError, match="full"), atomic_write(path) as temporary_path:
        temporary_path.write_text("partial")
        raise OSError("full")
    assert read_directory(tmp_path) == {path: b"old"}


@pytest.mark.parametrize("file_name", sorted(REQUIRED_RUN_FILES))
def test_truncated_file_fails_only_its_run_until_that_is_retrained(store, file_name):
    import_blobs()
    corrupt_run, intact_run = (
        api.run("blobs", "near", "far", "raw", seed=seed) for seed in range(2)
    )
    expected_weights = corrupt_run.weights_file.read_bytes()
    truncate_file(corrupt_run.folder / file_name)
    with pytest.raises(DabiasError, match=f"{file_name} was corrupt"):
        run = store.get_run(corrupt_run.id)  # a new handle, with nothing cached
        _ = run.request, run.result, run.history, run.predictions, api.embed(run, "pca")

    states = {row["run_id"]: row["state"] for row in api.runs()}
    assert states == {intact_run.id: "done", corrupt_run.id: "failed"}
    assert api.run("blobs", "near", "far", "raw").weights_file.read_bytes() == expected_weights
    assert [row["state"] for row in api.runs()] == ["done", "done"]


def test_listing_detects_a_corrupt_result(store):
    import_blobs()
    truncate_file(api.run("blobs", "near", "far", "raw").result_file)
    (row,) = api.runs()
    assert "train it again" in row["error"]
    assert row["target_accuracy"] is None


def test_corrupt_builtin_dataset_is_rebuilt(store):
    dataset = api.load("colored-digits")
    directory = store.datasets_directory / dataset.fingerprint
    expected_labels = dataset.labels.copy()
    (directory / "labels.npy").unlink()  # `dataset` maps the file, so do not truncate it in place
    (directory / "labels.npy").write_bytes(b"\x93NUMPY")
    (directory / "dataset.json").touch()
    with pytest.raises(CorruptFileError):
        api.load("colored-digits")
    assert np.array_equal(api.load("colored-digits").labels, expected_labels)


def test_run_keeps_its_dataset_version_and_reports_its_deletion(store):
    old_dataset = import_blobs()
    run, rng = api.run("blobs", "near", "far", "raw"), np.random.default_rng(1)
    api.add("blobs", {"near": make_blobs(rng, 40), "far": make_blobs(rng, 40)}, replace=True)
    assert api.run("blobs", "near", "far", "raw") != run
    assert len(api.embed(run, "pca").points) == 800
    shutil.rmtree(store.datasets_directory / old_dataset.fingerprint)
    with pytest.raises(DabiasError, match=r"version of .*blobs.* the store"):
        api.model(run)
    shutil.rmtree(store.datasets_directory / api.load("blobs").fingerprint)
    with pytest.raises(DabiasError, match="import it again"):
        api.load("blobs")
    assert len(api.runs()) == 2


@pytest.mark.slow
def test_full_disk_fails_one_run_and_leaves_no_partial_file(store):
    import_blobs()
    earlier_run = api.run("blobs", "near", "far", "raw")
    process = run_command(
        "run blobs --source near --target far --method nn --set hidden=4000 --set epochs=1",
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000,) * 2)",
    )
    assert (process.returncode, process.stderr.count("\n")) == (2, 1)
    assert "free space on its disk" in process.stderr
    assert [row["state"] for row in api.runs()] == ["done", "failed"]
    assert earlier_run.is_finished
    assert not list(store.runs_directory.rglob(".*"))
    assert api.run("blobs", "near", "far", "nn", settings={"hidden": 4000, "epochs": 1}).is_finished


def test_read_only_store_is_rejected_unchanged(monkeypatch):
    with tempfile.TemporaryDirectory() as home:
        monkeypatch.setenv("DABIAS_HOME", home)
        import_blobs()
        expected_files = read_directory(Path(home))
        for path in (Path(home), *expected_files):
            path.chmod(0o555)
        # Root ignores permissions, so drop privileges, after the imports that only root can read.
        process = run_command(
            "audit blobs --source near --target far",
            "import os, dabias_core.plotting.audit_report; os.getuid() or os.setuid(65534)",
        )
        assert (process.returncode, process.stderr.count("\n")) == (2, 1)
        assert "set DABIAS_HOME to a writable directory" in process.stderr
        assert read_directory(Path(home)) == expected_files


def test_store_of_a_newer_format_is_rejected_unchanged(tmp_path, monkeypatch):
    monkeypatch.setenv("DABIAS_HOME", str(tmp_path))
    with closing(sqlite3.connect(tmp_path / "index.sqlite")) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA user_version = 99")
    expected_files = read_directory(tmp_path)
    for operation in (import_blobs, api.runs, api.stop, lambda: api.load("digits")):
        with pytest.raises(DabiasError, match="newer dabias"):
            operation()
    assert read_directory(tmp_path) == expected_files


def test_corrupt_job_database_loses_no_result(store):
    import_blobs()
    original_mtime = api.run("blobs", "near", "far", "raw").result_file.stat().st_mtime_ns
    store.jobs.path.write_text("not a database" * 20)
    with pytest.raises(DabiasError, match=r"delete .*index.sqlite"):
        api.runs()
    store.jobs.path.unlink()
    assert api.run("blobs", "near", "far", "raw").result_file.stat().st_mtime_ns == original_mtime
    assert len(api.runs()) == 1
