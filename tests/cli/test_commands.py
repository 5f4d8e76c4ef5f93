"""The commands, their JSON documents and their error messages."""

import json
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dabias_core import api
from tests.helpers import darken_image, import_blobs, wait_until, write_photos

TASK = "digits --source mnist --target optdigits"


def parse_json_output(result):
    status, output, _ = result
    assert status == 0
    return json.loads(output)


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    """One store for the invalid commands, so that its datasets are built once."""
    return tmp_path_factory.mktemp("home")


def test_listings_name_datasets_methods_and_runs(run_cli):
    assert "colored-digits" in [
        entry["name"] for entry in parse_json_output(run_cli("datasets --json"))
    ]
    assert "d-mtae" in [entry["name"] for entry in parse_json_output(run_cli("methods --json"))]
    assert parse_json_output(run_cli("runs --json")) == []
    assert "dann-mmd" in run_cli("methods")[1]
    assert "rotated-digits" in run_cli("datasets")[1]


def test_run_then_list_then_embed(run_cli):
    arguments = f"run {TASK} --source printed,mnist --method sca --set components=20 --json"
    result = parse_json_output(run_cli(arguments))
    assert result["source_accuracy"] > 0.9 > result["target_accuracy"] > 0.4
    assert parse_json_output(run_cli(arguments)) == result
    (row,) = parse_json_output(run_cli("runs --json"))
    assert row.items() >= result.items()
    assert (row["state"], row["parameters"]["components"]) == ("done", 20)
    assert result["run_id"] in run_cli("runs")[1]

    embedded = parse_json_output(
        run_cli(f"embed {result['run_id'][:6]} --points 300 --out p.csv --json")
    )
    points = pd.read_csv("p.csv")
    assert embedded["trustworthiness"] > 0.9
    assert list(points) == ["x", "y", "domain", "label", "predicted"]
    assert len(points) == 300
    target = points[points.domain == "optdigits"]
    assert (target.label == target.predicted).mean() == pytest.approx(
        result["target_accuracy"], abs=0.1
    )
    for invalid_option in ("--with isomap", "--points 3", "--perplexity 0"):
        assert run_cli(f"embed {result['run_id']} --out p.csv {invalid_option}")[0] == 2


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("run digit --source mnist --target printed --method raw", "did you mean 'digits'"),
        ("run digits --source usps --target printed --method raw", "choose from mnist, optdigits"),
        ("run digits --source mnist --target mnist --method raw", "both a source and the target"),
        (f"run {TASK} --method dann", "'dann-mmd'.*'reversegrad'"),
        (f"run {TASK} --method DRCN", "did you mean 'drcn'"),
        (f"run {TASK} --method mtae", "two or more sources"),
        (f"run {TASK} --method nn --set epoch=2", "did you mean 'epochs'"),
        (f"run {TASK} --method nn --set epochs=-1", "'epochs' cannot be '-1'.*greater than 0"),
        (f"run {TASK} --method nn --set epochs=nan", "'epochs' cannot be 'nan'"),
        (f"run {TASK} --method nn --set epochs", "key=value"),
        (f"run {TASK} --method drcn --set channels=8,8", "at least 3"),
        (f"run {TASK} --method nn --effort hard", "quick, standard, thesis"),
        (f"run {TASK} --method nn --seed -1", "seed=-1 is invalid"),
        (f"run {TASK} --method nn --seed one", "--seed"),
        (f"run {TASK} --method nn --device tpu", "no device 'tpu'"),
        (f"run {TASK}", "--method"),
        ("train", "train"),
        (f"run {TASK} --method sca --set components=best", "'components' cannot be 'best'"),
        (f"run {TASK} --method nn --set target_labels=-1", "'target_labels' cannot be"),
        (f"run {TASK} --method ceiling --set target_labels=3", "target_labels=3 does not apply"),
        ("run cifar-stl --source stl --target cifar --method raw", "dabias download cifar-stl"),
        ("download mnist", "no dataset 'mnist'"),
        ("reproduce 6.3", "choose from 3.1"),
        ("reproduce 6.2 --seeds 0", "seeds=0 is invalid"),
        ("reproduce 6.2 --method drcn", "choose from raw"),
        ("reproduce 7.3", r"save https://.*cifar-10-binary.tar.gz as .*cifar"),
        ("embed ../x --out p.csv", "no run '../x'"),
        ("embed abc --out missing/p.csv", "an existing directory"),
        ("cancel abc", "dabias runs"),
    ],
)
def test_invalid_command_prints_one_line_and_stores_nothing(
    run_cli, shared_home, monkeypatch, arguments, expected_message
):
    monkeypatch.setenv("DABIAS_HOME", str(shared_home))
    status, output, errors = run_cli(arguments)
    assert (status, output) == (2, "")
    assert re.search(expected_message, errors)
    assert errors.count("\n") == 1
    assert api.runs() == []


def test_serve_reports_a_port_in_use(run_cli):
    with socket.create_server(("127.0.0.1", 0)) as server:
        status, _, errors = run_cli(f"serve --no-browser --port {server.getsockname()[1]}")
    assert status == 2
    assert "choose another" in errors


@pytest.mark.slow
@pytest.mark.parametrize("stop_method", ["cancel", "stop", "interrupt"])
def test_foreground_run_can_be_stopped_by_another_process(run_cli, store, stop_method):
    arguments = f"run {TASK} --method nn --set epochs=100000"
    command = [sys.executable, "-m", "dabias_core", *arguments.split()]
    # A test process in the background ignores SIGINT, and the child would inherit that.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    signal.signal(signal.SIGINT, previous_handler)
    with process, ExitStack() as cleanup:
        cleanup.callback(process.kill)
        (row,) = wait_until(api.runs)
        wait_until(lambda: store.read_progress(row["run_id"]).checkpoints)
        if stop_method == "interrupt":
            process.send_signal(signal.SIGINT)
        else:
            assert run_cli(f"cancel {row['run_id']}" if stop_method == "cancel" else "stop")[0] == 0
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode != 0
    assert [(row["state"], row["target_accuracy"]) for row in api.runs()] == [("cancelled", None)]


def test_add_audit_train_export_and_predict(run_cli, tmp_path):
    write_photos(tmp_path / "train", 12)
    (tmp_path / "train" / "disc").rename(tmp_path / "train" / "=1+1")
    write_photos(tmp_path / "prod", 12, first_seed=100, flat=True, transform=darken_image)
    (tmp_path / "prod" / "bad.jpg").write_text("no")
    added = parse_json_output(run_cli("add mine '<b>old=train' new=prod --encoder pixels --json"))
    assert added["domains"]["<b>old"]["classes"]["=1+1"] == 12
    assert [entry["item"] for entry in added["skipped"]] == ["new: bad.jpg"]
    assert parse_json_output(run_cli("datasets --json"))[0]["name"] == "mine"

    task = "mine --source '<b>old' --target new"
    audit = parse_json_output(run_cli(f"audit {task} --html report.html --json"))
    assert audit["shifted"]
    assert audit["p_value"] < 0.05 < 0.9 < audit["domain_auc"]
    report = Path("report.html").read_text()
    assert "new is darker" in report
    assert not re.search(r"<b>old|<script|https?:|src=\"(?!data:)", report)
    status, output, _ = run_cli(f"audit {task} --fail-on-shift")
    assert (status, "Its accuracy on new is unknown" in output) == (3, True)

    run = parse_json_output(run_cli(f"run {task} --method sca --json"))
    assert run["target_accuracy"] is None
    assert run_cli(f"export {run['run_id']} --out train")[0] == 2
    assert run_cli(f"export {run['run_id']} --out model")[0] == 0
    exported = pd.read_csv("model/predictions.csv")
    assert len(np.load("model/features.npy")) == len(exported) == 72
    assert set(exported.label.dropna()) == {"'=1+1", "square", "étoile filante"}
    assert {"model.safetensors", "request.json", "coordinates.csv"} < {
        p.name for p in Path("model").iterdir()
    }
    assert parse_json_output(run_cli(f"predict {run['run_id']} prod --out new.csv --json"))[
        "skipped"
    ]
    columns = ["name", "predicted"]
    assert pd.read_csv("new.csv").values.tolist() == exported[columns][36:].values.tolist()


def test_predict_matches_table_columns_by_name(run_cli):
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    table = pd.DataFrame({"a": 100 + 50 * labels + rng.random(40), "b": rng.random(40)})
    api.add("mine", {"old": (table[:20], labels[:20]), "new": (table[20:], labels[20:])})
    run = api.run("mine", "old", "new", "raw")
    table[["b", "a"]].assign(id=range(100, 140))[:3].to_csv("new.csv", index=False, sep=";")
    assert run_cli(f"predict {run.id} new.csv --out new.csv")[0] == 2
    assert run_cli(f"predict {run.id} new.csv --out out.csv")[0] == 0
    assert Path("out.csv").read_text().split() == ["name,predicted", "100,0", "101,1", "102,0"]
    assert run_cli("audit mine --source old --target new --fail-on-shift")[0] == 0


def test_store_reports_its_size_and_remove_frees_space(run_cli):
    import_blobs(("near, left", "twin", "far"))
    run = parse_json_output(
        run_cli("run blobs --source 'near, left' --target far --method raw --json")
    )
    initial_usage = parse_json_output(run_cli("store --json"))
    assert initial_usage["datasets"][0].items() >= {"name": "blobs", "runs": 1}.items()
    assert run_cli("remove blobs")[0] == 2
    assert parse_json_output(run_cli("remove blobs --with-runs --json")) == {
        "runs": [run["run_id"]]
    }
    assert parse_json_output(run_cli("store --json"))["bytes"] < initial_usage["bytes"] / 2
