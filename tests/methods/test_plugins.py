"""The plug-in package of docs/extending.md, with the file layout of a pip installation."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib

import pytest

from benchmarks.harness import ROOT
from dabias_core import api
from dabias_core.errors import DabiasError

MANUAL = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
ENTRY_MODULE = re.search(r'^entropy = "([\w.]+):INFO"', MANUAL, re.M)[1]


def install_plugin(directory, extra_entry_points=None):
    files = dict(re.findall(r"^`([\w/]+\.\w+)`[^`]*```\w+\n(.*?)```", MANUAL, re.M | re.S))
    project = tomllib.loads(files.pop("pyproject.toml"))["project"]
    ((group, entry_points),) = project["entry-points"].items()
    entry_points |= extra_entry_points or {}
    lines = [f"{name} = {value}" for name, value in entry_points.items()]
    files["plugin-1.dist-info/METADATA"] = "Name: plugin\nVersion: 1\n"
    files["plugin-1.dist-info/entry_points.txt"] = "\n".join([f"[{group}]", *lines])
    for name, text in files.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(text)


def run_command(plugin_directory, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "dabias_core", *arguments, "--json"],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(plugin_directory)},
        capture_output=True,
        text=True,
        check=True,
    )


@pytest.mark.slow
def test_documented_plugin_trains_and_its_run_remains_after_uninstalling(store, tmp_path):
    install_plugin(tmp_path)
    (command,) = re.findall(r"^dabias (run .*)", MANUAL, re.M)
    result = json.loads(run_command(tmp_path, *shlex.split(command)).stdout)
    assert result["source_accuracy"] > 0.5
    assert [run["label"] for run in api.runs()] == ["entropy (not installed)"]
    with pytest.raises(DabiasError, match="no method 'entropy'"):
        api.model(result["run_id"])


def test_invalid_entry_points_are_skipped_with_a_warning(store, tmp_path):
    invalid_entry_points = {
        "missing": "missing_module:INFO",
        "mistyped": f"{ENTRY_MODULE}:Field",
        "repeated": f"{ENTRY_MODULE}:INFO",
    }
    install_plugin(tmp_path, invalid_entry_points)
    process = run_command(tmp_path, "methods")
    assert json.loads(process.stdout)[-1]["name"] == "entropy"
    for cause in ("missing_module", "not a MethodInfo", "name is taken"):
        assert cause in process.stderr
