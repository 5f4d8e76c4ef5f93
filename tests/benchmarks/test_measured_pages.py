"""The measuring scripts rewrite only the sections that they are given."""

from statistics import fmean

import pytest
import torch

from benchmarks import modern, tables
from benchmarks.sections import DOCS_DIRECTORY, read_sections
from dabias_core import api
from tests.helpers import import_blobs, write_msrc_voc

ENVIRONMENT = f"torch {torch.__version__.partition('+')[0]}."


@pytest.fixture
def page_file(tmp_path):
    return tmp_path / "page.md"


def test_modern_rewrites_one_section(store, page_file, monkeypatch):
    import_blobs()
    monkeypatch.setattr(modern, "SWEEPS", {"blobs": (["centroids"], "quick", "")})
    monkeypatch.setattr(
        modern, "HEADINGS", {name: f"`{name}`" for name in ("first", "blobs", "last")}
    )
    monkeypatch.setattr(modern, "SEED_COUNT", 1)
    page_file.write_text("# Title\n\n## `first`\n\nA: 1\n\n## `blobs`\n\nOLD\n\n## `last`\n\nB\n")
    modern.main(["blobs", "--device", "cpu", "--page", str(page_file)])
    first, blobs, last = read_sections(page_file).values()
    assert (first, last) == ("## `first`\n\nA: 1", "## `last`\n\nB")
    assert "OLD" not in blobs
    assert "| Centroids" in blobs
    assert "device `cpu`" in blobs
    assert ENVIRONMENT in blobs


def test_the_networks_section_averages_over_targets(store, monkeypatch):
    import_blobs()
    monkeypatch.setattr(modern, "NETWORK_METHODS", ("logistic", "svm"))
    monkeypatch.setattr(modern, "NETWORK_ROWS", [("blobs", ["near", "far"], ["logistic"], "X 1")])
    monkeypatch.setattr(modern, "SEED_COUNT", 1)
    _, _, table = modern.measure_networks("cpu").split("\n\n")
    first, second = (run["target_accuracy"] for run in api.runs())
    expected = ["`blobs`", "each in turn", f"{50 * (first + second):.1f}", "", "X 1"]
    assert tables.parse_markdown_table(table)[1] == expected


@pytest.fixture
def table_page(store, page_file, monkeypatch, tmp_path):
    """A copy of docs/benchmarks.md, and a store in which Table 6.1 has only `msrc-voc`."""
    monkeypatch.setenv("DABIAS_DATA", str(tmp_path))
    write_msrc_voc(tmp_path / "msrc-voc" / "MSRC_vs_VOC.mat")
    return (DOCS_DIRECTORY / "benchmarks.md").copy(page_file)


def test_tables_rewrites_only_the_named_table(table_page, monkeypatch):
    before = read_sections(table_page)
    monkeypatch.setattr(tables, "train_table", lambda *_: api.reproduce("6.1", methods=["raw"]))
    tables.main(["6.1", "--page", str(table_page)])
    after = read_sections(table_page)
    assert list(after) == list(before)
    assert [heading for heading in after if after[heading] != before[heading]] == ["Table 6.1"]
    assert "- (48.0)" in after["Table 6.1"]
    assert after["Table 6.1"].endswith(ENVIRONMENT)


def test_stored_rewrites_only_the_cells_that_the_store_holds(table_page):
    def read_table():
        return tables.parse_markdown_table(read_sections(table_page)["Table 6.1"].split("\n\n")[2])

    expected = read_table()
    for cell in (cell for cell in api.reproduce("6.1", methods=["raw"]) if cell.runs):
        percentages = 100 * cell.measured, 100 * cell.published, 100 * cell.difference
        expected[1][expected[0].index(cell.task)] = "{:.1f} ({:.1f}, {:+.1f})".format(*percentages)
    api.run("msrc-voc", "voc", "msrc", "gfk", effort="standard")  # one of its two tasks
    for _ in range(2):
        tables.main(["6.1", "--stored", "--page", str(table_page)])
    assert read_table() == expected
    assert len(api.runs()) == 3
    assert table_page.read_text("utf-8").count("Except Raw (MSRC → VOC and VOC → MSRC): ") == 1


def test_headlines_replace_only_the_measured_rows(table_page):
    before = read_sections(table_page)["Headlines"].splitlines()
    cells = api.reproduce("6.1", effort="quick", methods=["kpca", "sca"])
    after = tables.update_headlines("\n".join(before), "6.1", cells).splitlines()
    (changed_row,) = (new for old, new in zip(before, after, strict=True) if old != new)
    sca_accuracy = fmean(cell.measured for cell in cells if cell.runs and cell.method == "SCA")
    assert changed_row.startswith(f"| 6.1 | all tasks | SCA {100 * sca_accuracy:.1f} (")
