"""The manual's commands, examples, links and generated pages."""

import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
import typer

from benchmarks.harness import ROOT
from dabias_core.cli.commands import app
from docs.generate import render_pages
from tests.helpers import darken_image, make_blobs, write_photos

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
# These commands need a download, a plug-in or minutes, or never exit. Other tests cover them.
PARSE_ONLY_PATTERN = "office-caltech|reproduce|prepare|serve|entropy"


def read_code_blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def read_commands(page):
    console_text = "".join(read_code_blocks(page, "console"))
    return re.findall(r"^(?:\.venv/bin/)?dabias (.*)", console_text, re.MULTILINE)


def run_python_example(page):
    """Execute the first Python block of `page`, and return its global variables."""
    variables = {}
    exec(read_code_blocks(page, "python")[0], variables)
    return variables


def list_runnable_commands(page):
    return [line for line in read_commands(page) if not re.search(PARSE_ONLY_PATTERN, line)]


def test_commands_that_are_not_run_have_valid_arguments():
    commands = typer.main.get_command(app).commands
    for page in PAGES:
        for line in read_commands(page):
            if re.search(PARSE_ONLY_PATTERN, line):
                name, *arguments = shlex.split(line, comments=True)
                commands[name].make_context(name, arguments)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [*filter(list_runnable_commands, PAGES)], ids=lambda page: page.name
)
def test_commands_exit_with_status_0(run_cli, tmp_path, page):
    write_photos(tmp_path / "data/train", 12)
    write_photos(tmp_path / "data/prod", 12, first_seed=100, flat=True, transform=darken_image)
    shutil.make_archive(tmp_path / "prod", "zip", tmp_path / "data/prod")
    x, y = make_blobs(np.random.default_rng(0), 80)
    table = pd.DataFrame({"vector": list(x), "species": y, "domain": ["a", "b"] * 40})
    table.to_parquet(tmp_path / "embeddings.parquet")
    (tmp_path / "sweep.toml").write_text(read_code_blocks(DOCS / "sweeps.md", "toml")[0])
    for line in list_runnable_commands(page):
        status, _, stderr = run_cli(line.replace("add ", "add --replace --encoder pixels "))
        assert status == 0, f"{line}: {stderr}"


def test_reference_lists_every_command_and_option():
    reference = (DOCS / "reference.md").read_text(encoding="utf-8")
    for name, command in typer.main.get_command(app).commands.items():
        row = re.search(rf"^\| .*`dabias {name}\b.*", reference, re.MULTILINE)[0]
        for parameter in command.params:
            spellings = {*parameter.opts, *parameter.secondary_opts} - {"--json"}
            flags = [spelling for spelling in spellings if spelling.startswith("-")]
            assert not flags or any(flag in row for flag in flags), f"dabias {name} {flags}"


@pytest.mark.slow
def test_reference_example_runs(store):
    variables = run_python_example(DOCS / "reference.md")
    assert variables["features"].shape == (10, 30)
    assert len(variables["embedding"].points) == 500


@pytest.mark.slow
def test_tutorial_example_exports_an_accurate_model(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = run_python_example(DOCS / "tutorial.md")
    assert variables["run"].result.target_accuracy > 0.9
    assert (tmp_path / "model/model.safetensors").is_file()
    assert variables["model"](np.zeros((2, 28, 28), np.uint8)).shape == (2, 10)


def test_backbone_example_fits_an_accurate_model():
    variables = run_python_example(DOCS / "backbones.md")
    assert variables["features"].shape == (300, 32)
    assert variables["accuracy"] > 0.9


def test_generated_pages_are_current():
    for path, expected_text in render_pages().items():
        is_current = path.read_text(encoding="utf-8") == expected_text
        assert is_current, f"{path.name} is out of date; run `python -m docs.generate`."


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for relative_path, anchor in links:
        target = page.parent / (relative_path or page.name)
        assert target.exists(), relative_path
        if anchor:
            text = target.read_text(encoding="utf-8").lower()
            headings = re.findall("^#+ (.*)", text, re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{relative_path}#{anchor}"


def test_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []
