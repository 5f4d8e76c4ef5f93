"""The text of the pages on a store that has runs, and links that name something unavailable."""

import re

import pytest

from benchmarks.harness import PAGE_PATHS
from dabias_core import api
from dabias_core.inspection.registry import EmbeddingConfig
from tests.helpers import import_blobs, truncate_file
from tests.ui.app_driver import (
    get_component_data,
    get_text,
    get_url_parameters,
    get_widget,
    run_queued_jobs,
    switch_page,
)
from tests.ui.datasets import import_table

RUN_PAGES = ("home", "compare", "embeddings", "filters", "jacobians", "reconstructions")


@pytest.fixture(scope="module")
def blobs_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("blobs")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("DABIAS_HOME", str(home))
        import_blobs()
        for method in ("kpca", "sca"):
            api.run("blobs", "near", "far", method)
        api.audit("blobs", "near", "far")
    return home


@pytest.fixture
def open_blobs(blobs_home, monkeypatch, open_app):
    """`open_app` on a shared store with an audit, KPCA and SCA on blobs, from near to far."""
    monkeypatch.setenv("DABIAS_HOME", str(blobs_home))
    return lambda page_name, **parameters: open_app(page_name, dataset="blobs", **parameters)


# The values are those of existing links, so they must not follow a change of a tab's label.
@pytest.mark.parametrize(
    ("page_name", "parameter", "value", "expected"),
    [
        ("datasets", "look", "Samples", r"far \(target\)"),
        ("datasets", "look", "Class means", "mean absolute difference"),
        ("datasets", "look", "Counts", "Every class makes up"),
        ("datasets", "look", "Your own data", "near: 400 samples; 400 labeled, in 3 classes"),
        ("datasets", "look", "Store", "Data size"),
        ("bias", "part", "What differs", "Strongest first"),
        ("bias", "part", "How much", "The second row is the no-shift control"),
        ("bias", "part", "Class by class", "Click a class"),
        ("bias", "part", "Across domains", "Table 6.9"),
        ("compare", "detail", "Curves", "SCA (beats|ties with|loses to) KPCA(?s:.*)a fixed subset"),
        ("compare", "detail", "Classes", "Accuracy, averaged over the runs"),
        ("compare", "detail", "Confusions", "The highest confusion rate"),
        ("compare", "detail", "Fixed and broken", r"SCA newly misclassifies \d+ of"),
    ],
)
def test_a_link_opens_its_tab(open_blobs, page_name, parameter, value, expected):
    assert re.search(expected, get_text(open_blobs(page_name, **{parameter: value})))


def test_derived_domains_are_marked_and_class_means_name_the_closest_source(store, open_app):
    task = {"dataset": "rotated-digits", "source": ["0", "15"], "target": "30"}
    assert "30 (target, derived)" in get_text(open_app("datasets", **task))
    assert "is lowest for 15" in get_text(open_app("datasets", look="Class means", **task))


def test_a_missing_run_is_named_and_not_replaced(open_blobs):
    app = open_blobs("compare", runs=["MEDA", "SCA"])
    assert "Not trained on this task: MEDA." in get_text(app)
    assert app.multiselect(key="url-runs").value == ["SCA"]


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"source": "far", "target": "far"}, "'far' is both a source and the target"),
        ({"target": "nowhere"}, "domain 'nowhere'"),
    ],
)
def test_a_link_to_an_invalid_task_shows_an_error(open_blobs, parameters, expected):
    app = open_blobs("filters", **parameters)
    assert len(app.error) == 1
    assert expected in get_text(app)


def test_every_page_of_a_task_without_runs_has_a_train_button(store, open_app):
    for page_name in RUN_PAGES:
        app = open_app(page_name, dataset="rotated-digits", runs="<b>none</b>")
        button = get_widget(app.button, "Train DHN and its baseline")
    button.click().run()
    assert [run.request.label for _, run in store.list_runs()] == ["DBN", "DHN"]
    assert get_url_parameters(app)["runs"] == ["DBN", "DHN"]


def test_an_open_page_reports_that_its_dataset_was_removed(store, open_app):
    import_table("removed")
    app = open_app("datasets", dataset="removed")
    assert app.selectbox(key="url-target").value == "new"
    api.remove("removed")
    assert "The dataset 'removed' is unavailable" in get_text(app.run())
    assert get_url_parameters(app)["dataset"] == ["removed"]


def test_an_unlabeled_target_has_no_accuracy_on_home_or_train(store, open_app):
    import_table("unlabeled", has_target_labels=False)
    api.run("unlabeled", "old", "new", "sca", settings={"beta": 0.5})
    app = run_queued_jobs(store, open_app("home", dataset="unlabeled"))
    (chart,) = get_component_data(app, "chart")
    assert "SCA (beta=0.5)" in chart["figure_json"]
    assert get_url_parameters(app)["method"] == ["sca"]
    finding = re.compile("source rows.*its accuracy on the unlabeled target is unknown")
    assert finding.search(get_text(app))
    text = get_text(switch_page(app, "train"))
    assert finding.search(text)
    assert "target accuracy unknown" in text
    assert not re.search("estimated|% on the target", text)


def test_corrupt_runs_break_no_page(store, open_app):
    import_table("corrupt")
    methods = ("sca", "pca", "kpca", "raw", "logistic")
    intact, *corrupt = (api.run("corrupt", "old", "new", method) for method in methods)
    api.embed(intact)
    truncate_file(intact.get_view_file(EmbeddingConfig()))
    file_names = ("request.json", "model.safetensors", "predictions.npz", "history.json")
    for run, file_name in zip(corrupt, file_names, strict=True):
        truncate_file(run.folder / file_name)
    for page_name in PAGE_PATHS[3:]:
        app = run_queued_jobs(store, open_app(page_name, dataset="corrupt"))
        assert not app.exception
        assert get_component_data(app, "chart") or get_component_data(app, "gallery"), page_name
    assert get_text(open_app("train", dataset="corrupt")).count("train it again") == 3

    app = open_app("datasets", dataset="corrupt", look="Store")
    get_widget(app.button, "Remove the dataset").click().run()
    get_widget(app.button, "Remove").click().run()
    assert "corrupt" not in [dataset.name for dataset in api.datasets()]
    assert app.selectbox(key="url-dataset").value == "noisy-digits"
