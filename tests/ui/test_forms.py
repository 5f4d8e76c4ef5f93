"""The state of the Train form, the sweep form and the Store tab."""

import re

import pytest

from dabias_core import api
from tests.helpers import truncate_file
from tests.ui.app_driver import get_text, get_url_parameters, get_widget
from tests.ui.datasets import import_table, list_requests


@pytest.fixture(autouse=True)
def table(store):
    import_table("table")


def test_a_method_stays_selected_while_its_expander_is_closed(open_app):
    app = open_app("train", dataset="table")

    def set_expanded(is_expanded):
        app.session_state["more-methods"] = is_expanded
        app.run()

    set_expanded(True)
    app.checkbox(key="method-gfk").check()
    set_expanded(True)
    assert app.button(key="train").label == "Train 4 models"
    set_expanded(False)
    assert "method-gfk" not in [checkbox.key for checkbox in app.checkbox]
    get_widget(app.toggle, "Include baselines").set_value(False).run()
    assert app.button(key="train").label == "Train 2 models"
    set_expanded(True)
    assert app.checkbox(key="method-gfk").value


def test_edits_persist_across_changes_of_the_effort_the_task_and_other_fields(open_app):
    app = open_app("train", dataset="table")
    app.checkbox(key="method-auto").uncheck()
    app.checkbox(key="method-sca").check().run()
    get_widget(app.text_input, "beta").set_value("0.3").run()
    get_widget(app.text_input, "source_images").set_value("20").run()
    get_widget(app.segmented_control, "Effort").set_value("standard").run()
    app.selectbox(key="url-target").select("old").run()
    assert get_url_parameters(app)["source"] == ["new"]
    assert "SCA (standard, source_images=20, beta=0.3)" in get_text(app)
    assert get_widget(app.text_input, "beta").value == "0.3"
    app.checkbox(key="method-dann-mmd").check().run()
    assert get_widget(app.text_input, "mmd_weight").value == ""


def test_compare_trains_a_missing_baseline(open_app):
    api.run("table", "old", "new", "sca")
    app = open_app("compare", dataset="table")
    get_widget(app.button, "Train 1 missing baseline").click().run()
    assert [request.method for request in list_requests("table")] == ["sca", "kpca"]
    assert "train-baselines" not in [button.key for button in app.button]


def test_a_sweep_names_its_task_and_can_be_cancelled_and_resumed(store, open_app):
    app = open_app("compare", dataset="table", scope="Sweeps")
    get_widget(app.number_input, "Seeds").set_value(1)
    get_widget(app.button, "Start").click().run()
    (sweep,) = store.list_sweeps()
    job_ids = {job.id for job in store.jobs.list_active()}
    assert f"0 of {len(job_ids)} runs finished" in get_text(app)
    app.button(key="cancel-sweep").click().run()
    assert not store.jobs.list_active()
    get_widget(app.button, "Resume").click().run()
    assert {job.id for job in store.jobs.list_active()} == job_ids

    app.selectbox(key="url-target").select("old").run()
    assert "does not include the task in the sidebar, new to old" in get_text(app)
    assert "old to new" in app.selectbox(key="url-sweep").options[0]
    assert get_url_parameters(app)["sweep"] == [sweep.id]


def test_a_run_removal_names_its_runs_and_includes_unreadable_ones(open_app):
    runs = [api.run("table", "old", "new", method) for method in ("raw", "pca", "kpca")]
    _, removed, corrupt = runs
    truncate_file(corrupt.folder / "request.json")
    app = open_app("datasets", dataset="table", look="Store")
    assert re.search("Quarantined as corrupt.*request.json", get_text(app))
    selector = get_widget(app.multiselect, "Runs on table")
    assert f"{corrupt.id} (unreadable request)" in selector.options
    selector.set_value([removed.id, corrupt.id]).run()
    for answer in ("Cancel", "Remove"):
        assert removed.folder.exists()
        get_widget(app.button, "Remove runs").click().run()
        get_widget(app.button, answer).click().run()
        assert answer not in [button.label for button in app.button]
    assert "Removed 2 runs: “PCA, old to new” and" in get_text(app)
    assert [run.folder.exists() for run in runs] == [True, False, False]
    assert get_widget(app.button, "Remove runs").disabled
