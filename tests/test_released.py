"""Stores and programs of release 1.0.0 keep working. The files in tests/released are frozen."""

import json
import os
import runpy
import shutil
import subprocess
import sys
import tarfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarks.harness import ROOT
from dabias_core import api
from dabias_core.store.home import Store

RELEASED = Path(__file__).parent / "released"
ARCHIVE = RELEASED / "store-format-2.tar.xz"
with tarfile.open(ARCHIVE) as archive:
    EXPECTED = json.load(archive.extractfile("expected.json"))
LISTING = {row["run_id"]: row for row in EXPECTED["listing"]}


def extract_archive(directory):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(directory, filter="data")
    return directory / "store"


@pytest.fixture(scope="module")
def extracted_home(tmp_path_factory):
    return extract_archive(tmp_path_factory.mktemp("released"))


@pytest.fixture
def released_store(extracted_home, monkeypatch):
    monkeypatch.setenv("DABIAS_HOME", str(extracted_home))
    with chdir(extracted_home.parent):  # the encoder's path is relative
        yield Store()
    assert not list(extracted_home.rglob("*.damaged"))


def test_every_run_is_listed_with_its_accuracy(released_store):
    rows = {row["run_id"]: row for row in api.runs()}
    for run_id, expected in LISTING.items():
        keys = ("state", "dataset", "method", "seed", "source_accuracy", "target_accuracy")
        assert [rows[run_id][key] for key in keys] == [expected[key] for key in keys]


@pytest.mark.parametrize(
    "run_id",
    EXPECTED["runs"],
    ids=lambda key: f"{LISTING[key]['dataset']}-{LISTING[key]['method']}",
)
def test_a_run_predicts_what_it_did(released_store, run_id):
    expected, request = EXPECTED["runs"][run_id], released_store.get_run(run_id).request
    predictions, skipped = api.predict(run_id, expected["new_data"])
    assert (predictions["predicted"].tolist(), skipped) == (expected["predicted"], [])

    dataset = api.load(request.task.dataset).select_inputs_for_method(request.info)
    inputs = dataset.inputs(request.task, dataset.examples(request.task.target, 4))
    scores = api.model(run_id)(torch.from_numpy(inputs))
    np.testing.assert_allclose(scores, expected["target_scores"], rtol=1e-3, atol=1e-3)


def test_an_embedding_opens(released_store):
    expected = EXPECTED["embedding"]
    points = api.embed(expected["run_id"], "pca", points=40).points
    np.testing.assert_allclose(points["x"], expected["x"], atol=1e-3)


def test_an_audit_opens(released_store):
    audit, expected = api.audit("table", ["north", "south"], "west"), EXPECTED["audit"]
    assert audit.shifted == expected["shifted"]
    assert audit.domain_auc == pytest.approx(expected["domain_auc"], abs=0.01)
    assert audit.target_accuracy == expected["target_accuracy"]


def test_a_sweep_opens_and_trains_only_its_outdated_runs(released_store):
    (sweep,) = released_store.list_sweeps()
    results = api.sweep(EXPECTED["sweep"]["spec"])
    assert results.sweep == sweep
    assert any(request.id in LISTING for request in results.plan.requests)
    accuracies = {row.label: row.accuracy.mean for row in results.rows}
    assert accuracies["MEDA"] == pytest.approx(EXPECTED["sweep"]["accuracy"]["MEDA"], abs=0.1)


def test_the_python_example_runs(store):
    names = runpy.run_path(str(RELEASED / "examples/reference.py"))
    assert names["run"].result.target_accuracy > 0.5
    assert names["features"].shape == (10, 30)
    assert len(names["picture"].points) == 500


def test_the_plugin_trains(store, tmp_path):
    shutil.copytree(RELEASED / "examples/sure", tmp_path / "sure")
    (metadata := tmp_path / "sure-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: sure\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[dabias.methods]\nentropy = sure.entry:INFO\n")
    arguments = "run rotated-digits --source 0 --target 30 --method entropy --set epochs=2 --json"
    process = subprocess.run(
        [sys.executable, "-m", "dabias_core", *arguments.split()],
        cwd=ROOT, env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True, text=True, check=True,
    )  # fmt: skip
    result = json.loads(process.stdout)
    assert result["source_accuracy"] > 0.5
    assert "entropy" in store.get_run(result["run_id"]).history.losses[-1].losses
