"""Disk usage, and the removal of runs and datasets."""

from pathlib import Path

import numpy as np
import pytest

from dabias_core import api
from dabias_core.catalog.datasets import DATASETS
from dabias_core.catalog.imports import ImportRequest
from dabias_core.errors import DabiasError
from dabias_core.jobs import lifecycle, queue
from dabias_core.jobs.locks import JobLock
from dabias_core.jobs.starter_runs import enqueue_starter_runs
from dabias_core.store.job_database import JobState
from tests.helpers import import_blobs, make_blobs, truncate_file, write_msrc_voc, write_photos


def list_files(store):
    paths = (path for path in store.home.rglob("*") if store.signals_directory not in path.parents)
    return {path for path in paths if path.is_file()}


def test_dataset_is_removed_only_with_its_runs_and_leaves_no_file(store):
    api.load("colored-digits")
    expected_files = list_files(store)
    import_blobs()
    first, second = (api.run("blobs", "near", "far", method) for method in ("raw", "sca"))
    api.embed(first, "pca")
    api.audit("blobs", "near", "far")
    api.sweep({"dataset": "blobs", "tasks": "all-pairs", "methods": ["raw"], "seeds": 1})
    rng = np.random.default_rng(1)
    api.add("blobs", {"near": make_blobs(rng, 40), "far": make_blobs(rng, 40)}, replace=True)
    _, usage = api.usage()
    assert (usage.name, usage.runs) == ("blobs", len(api.runs()))
    assert usage.run_bytes == sum(
        p.stat().st_size for p in store.runs_directory.rglob("*") if p.is_file()
    )

    for names, expected_message in (
        ((first, "blobs"), "add --with-runs"),
        ((first, "blob"), "did you mean 'blobs'"),
        ((first, "../runs"), "no dataset"),
        ((first, ""), "runs start with"),
    ):
        with pytest.raises(DabiasError, match=expected_message):
            api.remove(*names)
    assert first.is_finished

    assert api.remove(first.id[:8]) == [first.id]
    assert first.id not in [row["run_id"] for row in api.runs()]
    assert second.id in api.remove("blobs", with_runs=True)
    assert list_files(store) == expected_files
    assert api.runs() == []


def test_removed_starter_run_is_retrained_only_on_request(store):
    enqueue_starter_runs(store)
    starter = api.runs()[-1]
    job_lock = JobLock.acquire(store, store.jobs.get(starter["run_id"]))
    with pytest.raises(DabiasError, match=f"Job {starter['run_id']} is running"):
        api.remove(starter["dataset"], with_runs=True)
    assert "cancelled" not in {row["state"] for row in api.runs()}
    job_lock.release(JobState.CANCELLED)
    lifecycle.stop_all_jobs(store)
    api.remove(starter["dataset"], with_runs=True)
    enqueue_starter_runs(store)
    assert api.runs() == []
    assert (
        api.run(starter["dataset"], starter["sources"], starter["target"], "raw").id
        == starter["run_id"]
    )
    assert [row["state"] for row in api.runs()] == ["done"]


def test_removing_a_benchmark_deletes_its_download_but_not_the_users_copy(
    store, tmp_path, monkeypatch
):
    monkeypatch.setenv("DABIAS_DATA", str(tmp_path / "data"))
    (file,) = DATASETS["msrc-voc"].files
    user_copy, downloaded_copy = (
        write_msrc_voc(root / file.path) for root in (tmp_path / "data", store.downloads_directory)
    )
    api.load("msrc-voc")
    api.remove("msrc-voc")
    assert (user_copy.exists(), downloaded_copy.exists(), api.usage()) == (True, False, [])


def test_failed_dataset_removal_keeps_its_runs(store, monkeypatch):
    """Windows cannot rename or delete a directory while a process maps one of its files."""
    directory = store.datasets_directory / import_blobs().fingerprint
    run, rename_path = api.run("blobs", "near", "far", "raw"), Path.rename
    expected_files = list_files(store)

    def rename_unless_mapped(path, target):
        if path == directory:
            raise PermissionError(13, "Access is denied")
        return rename_path(path, target)

    monkeypatch.setattr(Path, "rename", rename_unless_mapped)
    with pytest.raises(DabiasError, match=r"Nothing was removed.*Access is denied"):
        api.remove("blobs", with_runs=True)
    assert list_files(store) == expected_files
    assert [(row["run_id"], row["state"]) for row in api.runs()] == [(run.id, "done")]


def test_dataset_cannot_be_removed_during_its_import(store, tmp_path):
    import_blobs()
    errors = []

    def try_removal(_):
        with pytest.raises(DabiasError) as raised:
            api.remove("blobs")
        errors.append(str(raised.value))

    paths = {name: write_photos(tmp_path / name, 4, first) for name, first in (("a", 0), ("b", 50))}
    api.add("blobs", paths, encoder="pixels", replace=True, on_progress=try_removal)
    assert errors
    assert all("'blobs' is being imported" in error for error in errors)


def test_killed_import_can_be_removed_and_does_not_restart(store):
    queue.enqueue_import(store, ImportRequest(name="mine", paths=()))
    for directory in (store.imports_directory / "mine", store.uploads_directory / "mine"):
        directory.mkdir(parents=True)
        (directory / "part").write_bytes(b"x" * 10)
    JobLock.acquire(store, store.jobs.get("data-mine")).file_lock.release()  # as SIGKILL would
    assert api.usage() == [("mine", 20, 0, 0)]
    api.remove("mine")
    assert (api.usage(), store.jobs.list_active()) == ([], [])


def test_partially_written_dataset_is_listed_and_removable(store):
    (directory := store.datasets_directory / "0123456789abcdef").mkdir(parents=True)
    (directory / "images.npy").write_bytes(b"x" * 10)
    assert api.usage() == [(directory.name, 10, 0, 0)]
    api.remove(directory.name)
    assert not directory.exists()


def test_removal_includes_quarantined_files_and_runs_without_a_job(store):
    expected_files = list_files(store)
    import_blobs()
    run = api.run("blobs", "near", "far", "raw")
    queue.create_run_directory(store, run.request.model_copy(update={"seed": 1}))
    truncate_file(store.manifests_directory / "blobs.json")
    with pytest.raises(DabiasError, match="corrupt"):
        api.load("blobs")
    api.remove("blobs", with_runs=True)
    assert list_files(store) == expected_files
