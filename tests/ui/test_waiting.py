"""What a page shows while a result is pending, and when it enqueues the job."""

import pytest

from dabias_core import api
from dabias_core.jobs import class_mode, queue
from dabias_core.store.job_database import JobState
from tests.ui.app_driver import get_component_data, get_text, get_widget, run_queued_jobs
from tests.ui.datasets import import_table

# Bias waits through `load_or_wait`, and Filters through `load_ready_views`.
for_both_loaders = pytest.mark.parametrize("page_name", ["bias", "filters"])


@pytest.fixture(autouse=True)
def finished_run(store):
    import_table("table")
    return api.run("table", "old", "new", "raw")


@for_both_loaders
def test_a_cancelled_job_is_enqueued_again_only_on_request(store, open_app, page_name):
    app = open_app(page_name, dataset="table")
    assert "Queued, position 1" in get_text(app)
    get_widget(app.button, "Cancel").click().run()
    assert "Cancelled." in get_text(app.run())
    assert not store.jobs.list_active()
    get_widget(app.button, "Try again").click().run()
    assert len(store.jobs.list_active()) == 1
    assert get_component_data(run_queued_jobs(store, app), "gallery")
    assert not app.warning


@for_both_loaders
def test_a_failed_job_is_enqueued_again_only_on_request(store, open_app, page_name):
    app = open_app(page_name, dataset="table")
    (job,) = store.jobs.list_active()
    store.jobs.update_state(job.id, JobState.QUEUED, JobState.FAILED, "Out of *memory*.")
    assert r"Out of \*memory\*." in app.run().warning[0].value
    assert not store.jobs.list_active()
    get_widget(app.button, "Try again").click().run()
    assert [job.id for job in store.jobs.list_active()] == [job.id]


@for_both_loaders
def test_a_page_waits_for_a_full_queue(store, monkeypatch, open_app, page_name):
    api.share("table")
    monkeypatch.setattr(class_mode, "MAX_JOBS_PER_VISITOR", 0)
    app = open_app(page_name, class_mode=True, dataset="table")
    assert "The queue is full" in get_text(app)
    assert not app.error
    monkeypatch.setattr(class_mode, "MAX_JOBS_PER_VISITOR", 1)
    assert "Queued, position 1" in get_text(app.run())


def test_stored_views_are_shown_beside_a_run_that_was_cancelled_and_restarted(
    store, open_app, finished_run
):
    app = run_queued_jobs(store, open_app("filters", dataset="table", runs="Raw"))
    request = finished_run.request.with_seed(1)
    queue.enqueue_run(store, request)
    app.run().multiselect(key="url-runs").select(request.label).run()
    assert get_component_data(app, "gallery")
    get_widget(app.button, "Cancel").click().run()
    assert not store.jobs.list_active()
    queue.enqueue_run(store, request)
    assert len(app.run().main.progress) == 1
    assert not app.warning
