"""The built wheel, in a separate environment outside the checkout."""

import ast
import json
import re
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import packages_distributions
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder
from playwright.sync_api import expect

from benchmarks.harness import ROOT, run_dashboard
from dabias_core.jobs import lifecycle
from dabias_core.jobs.starter_runs import enqueue_starter_runs
from tests.browser_helpers import open_page


def run_command(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_installed_wheel_trains_and_serves_the_themed_dashboard(store, page, tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    venv.create(tmp_path / "env")
    paths = sysconfig.get_paths("venv", {"base": tmp_path / "env", "platbase": tmp_path / "env"})
    python, dabias = (Path(paths["scripts"], name) for name in ("python", "dabias"))
    pip = (sys.executable, "-m", "pip", "--python", python)
    run_command(*pip, "install", "--no-deps", "--no-index", wheel, cwd=tmp_path)
    # Reuse the installed libraries. Their .pth files, which name the checkout, are not read.
    Path(paths["purelib"], "libraries.pth").write_text(sysconfig.get_path("purelib"))
    package_path = run_command(
        python, "-c", "import dabias_core; print(dabias_core.__file__)", cwd=tmp_path
    )
    assert package_path.startswith(paths["purelib"])

    line = "run noisy-digits --source clean --target border --method sca --json"
    assert json.loads(run_command(dabias, *line.split(), cwd=tmp_path))["source_accuracy"] > 0.8
    enqueue_starter_runs(store)
    lifecycle.stop_all_jobs(store)
    with run_dashboard(store, dabias=[dabias]) as url:
        page.goto(f"{url}/filters?source=clean")
        expect(page.get_by_text("input gradients")).to_be_visible()  # which a worker computed
        open_page(page, "Train")
        expect(page.locator(".st-key-train button")).to_have_css(
            "background-color", "rgb(26, 115, 176)"
        )
        open_page(page, "Lessons")
        expect(page.get_by_text("Name that dataset")).to_be_visible()


def test_every_library_that_is_imported_is_required_and_pinned():
    def parse_package_names(lines):
        return {re.match(r"[\w-]+", line)[0].lower().replace("_", "-") for line in lines}

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required = parse_package_names(project["dependencies"])
    assert parse_package_names((ROOT / "requirements.txt").read_text().splitlines()) == required
    modules = {
        (node.module if isinstance(node, ast.ImportFrom) else node.names[0].name).split(".")[0]
        for file in (ROOT / "app.py", *ROOT.glob("pages/*.py"), *ROOT.glob("dabias_core/**/*.py"))
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Import | ast.ImportFrom)
    } - {*sys.stdlib_module_names, "dabias_core", "distributed"}
    providers = packages_distributions()
    assert {
        name for name in modules if not parse_package_names(providers[name]) & required
    } == set()
