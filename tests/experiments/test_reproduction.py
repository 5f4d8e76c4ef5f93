"""The thesis's tables. Tests on the real files run when DABIAS_DATA holds them."""

import os
from pathlib import Path

import numpy as np
import pytest

from dabias_core import api
from dabias_core.catalog.datasets import DATASETS
from dabias_core.catalog.thesis_tables import THESIS_TABLES
from dabias_core.datasets.downloads import find_missing_files
from dabias_core.datasets.storage import is_dataset_available
from dabias_core.experiments.reproduction import (
    compute_cell_means,
    load_table_cells,
)
from dabias_core.plotting.reproduction import (
    build_reproduction_document,
    describe_table_comparisons,
    render_reproduction_markdown,
)
from dabias_core.store.home import Store
from tests.helpers import write_msrc_voc


@pytest.fixture(scope="module")
def shared_store(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("benchmarks"))


@pytest.fixture
def load_benchmark(shared_store, monkeypatch):
    """Return a function that loads a benchmark, or skips the test if its files are missing."""
    monkeypatch.setenv("DABIAS_HOME", str(shared_store.home))

    def load(name):
        if find_missing_files(shared_store, DATASETS[name]):
            pytest.skip(f"DABIAS_DATA does not have {name}")
        return api.load(name)

    return load


@pytest.mark.parametrize("table", THESIS_TABLES.values(), ids=THESIS_TABLES)
def test_published_cells_cover_all_methods_and_tasks(store, table):
    assert len(load_table_cells(store, table, {}, "quick", 1)) == len(table.published)
    assert {method for method, _ in table.published} == set(table.methods)
    assert {task for _, task in table.published} == set(table.tasks)


@pytest.mark.parametrize(
    ("table", "dataset", "method", "published_mean"),
    [
        ("5.1", "mnist-r", "D-MTAE", 87.58),
        ("5.1", "mnist-s", "CAE", 87.12),
        ("5.2", "eth80-y", "DAE", 96.23),
        ("6.2", "office-caltech-surf", "SCA", 44.29),
    ],
)
def test_published_cells_average_to_the_published_means(
    store, table, dataset, method, published_mean
):
    cells = load_table_cells(store, THESIS_TABLES[table], {}, "quick", 1)
    method_cells = [
        cell
        for cell in cells
        if cell.method == method and THESIS_TABLES[table].tasks[cell.task].dataset == dataset
    ]
    assert compute_cell_means(method_cells) == (pytest.approx(published_mean / 100, abs=1e-4), None)


def test_reproduction_skips_missing_datasets_and_shares_runs_with_api_run(
    store, monkeypatch, tmp_path
):
    monkeypatch.setenv("DABIAS_DATA", str(tmp_path))
    write_msrc_voc(tmp_path / "msrc-voc" / "MSRC_vs_VOC.mat")
    cells = api.reproduce("6.1", seeds=2, methods=["kpca", "sca"])
    assert len(api.runs()) == 8
    runs = [
        api.run("msrc-voc", "voc", "msrc", "sca", effort="standard", seed=seed) for seed in (0, 1)
    ]
    assert len(api.runs()) == 8

    first, *_, last = build_reproduction_document(THESIS_TABLES["6.1"], cells, "standard")["cells"]
    assert (first["published"], first["measured"], first["seeds"]) == (0.48, None, [])
    accuracy = np.mean([run.result.target_accuracy for run in runs])
    assert last["run_ids"] == [run.id for run in runs]
    assert last["difference"] == pytest.approx(accuracy - 0.4894)
    gain = compute_cell_means([cell for cell in cells if cell.method == "SCA"])[1]
    gain -= compute_cell_means([cell for cell in cells if cell.method == "KPCA"])[1]
    (verdict,) = describe_table_comparisons(cells)
    assert f"KPCA: {100 * gain:+.1f} points" in verdict
    assert verdict.endswith("on msrc-voc, over 2 tasks and 2 seeds (published +2.6).")
    text = render_reproduction_markdown(THESIS_TABLES["6.1"], cells, "standard")
    assert f"{100 * accuracy:.1f} (48.9, " in text
    assert "- (48.0)" in text
    assert "dabias download mnist-usps-16" in text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "training", "test", "shape"),
    [
        ("mnist-usps", [60_000, 7291], [10_000, 2007], (1, 28, 28)),
        ("mnist-usps-16", [2000, 1800], None, (1, 16, 16)),
        ("mnist-r", [1000] * 6, None, (1, 16, 16)),
        ("mnist-s", [1000] * 5, None, (1, 16, 16)),
        ("noisy-mnist", [60_000] + [10_000] * 4, [10_000] * 5, (1, 28, 28)),
        ("office-caltech-surf", [958, 1123, 157, 295], None, (1, 1, 800)),
        ("office-caltech", [958, 1123, 157, 295], None, (1, 28, 28)),
        ("msrc-voc", [1269, 1530], None, (1, 1, 240)),
        ("eth80-p", [80] * 5, None, (1, 28, 28)),
        ("eth80-y", [80] * 5, None, (1, 28, 28)),
    ],
)
def test_benchmark_sizes_match_the_thesis(load_benchmark, name, training, test, shape):
    dataset, info = load_benchmark(name), DATASETS[name]
    assert dataset.domain_names == tuple(info.domains)
    assert np.bincount(dataset.domains[dataset.training]).tolist() == training
    assert np.bincount(dataset.domains[dataset.test]).tolist() == (test or training)
    assert dataset.get_input_shape(dataset.make_task(info.sources, info.target)) == shape
    if test:
        assert not set(dataset.origins[dataset.test]) & set(dataset.origins[dataset.training])


@pytest.mark.slow
@pytest.mark.parametrize("table", THESIS_TABLES.values(), ids=THESIS_TABLES)
def test_every_cell_is_a_valid_request(load_benchmark, shared_store, table):
    names = [
        name for name in table.datasets if is_dataset_available(shared_store, name)
    ] or table.datasets
    cells = load_table_cells(
        shared_store, table, {name: load_benchmark(name) for name in names}, "standard", 1
    )
    request_keys = [(cell.requests[0].id, cell.in_domain) for cell in cells if cell.requests]
    assert len(set(request_keys)) == len(request_keys) > 0


@pytest.mark.slow
def test_mnist_r_rotation_matches_the_reference_file(load_benchmark):
    dataset, path = (
        load_benchmark("mnist-r"),
        Path(os.environ["DABIAS_DATA"], "mnist-r-author/mnist_6rot.npz"),
    )
    if not path.exists():
        pytest.skip("DABIAS_DATA does not have the author's MNIST-r")
    with np.load(path) as file:
        images, labels = file["images"], np.broadcast_to(file["labels"], (6, 1000))
    reference_means = [images[view][labels[view] == 1].mean(0).ravel() for view in range(6)]
    means = [
        dataset.images[(dataset.domains == view) & (dataset.labels == 1)].mean(0).ravel()
        for view in range(6)
    ]
    assert np.corrcoef(means, reference_means)[:6, 6:].argmax(1).tolist() == list(range(6))


@pytest.mark.slow
def test_raw_surf_gives_table_6_2_exactly(load_benchmark):
    load_benchmark("office-caltech-surf")
    cells = api.reproduce("6.2", methods=["raw"])
    assert [cell.measured for cell in cells] == pytest.approx(
        [cell.published for cell in cells], abs=5e-5
    )
    assert len(cells) == 12


@pytest.mark.slow
def test_sca_reaches_table_6_2(load_benchmark):
    load_benchmark("office-caltech-surf")
    published, measured = compute_cell_means(api.reproduce("6.2", effort="quick", methods=["sca"]))
    assert measured > published - 0.01


@pytest.mark.slow
@pytest.mark.parametrize("name", ["office-caltech", "office-caltech-surf"])
@pytest.mark.parametrize("other", ["caltech", "dslr", "webcam"])
def test_amazon_differs_from_every_other_domain(load_benchmark, name, other):
    load_benchmark(name)
    assert api.audit(name, "amazon", other).shifted
    assert api.audit(name, other, "amazon").shifted
