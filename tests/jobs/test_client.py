"""The get-or-enqueue client."""

from unittest.mock import Mock

import pytest

from dabias_core.errors import DabiasError, QueueFullError
from dabias_core.experiments.requests import make_request
from dabias_core.inspection.registry import FiltersConfig
from dabias_core.jobs import foreground, queue
from dabias_core.jobs.client import ResultClient, ResultPending
from tests.helpers import import_blobs


@pytest.fixture
def raw_request(store):
    dataset = import_blobs()
    return make_request(dataset, dataset.make_task(["near"], "far"), "raw")


def test_missing_result_is_enqueued_only_on_demand(store, raw_request):
    with pytest.raises(ResultPending) as pending:
        ResultClient(store).get_runs(raw_request)
    assert not store.jobs.list_active()
    assert pending.value.enqueue_jobs() == [raw_request.id]
    assert [job.id for job in store.jobs.list_active()] == [raw_request.id]


def test_compute_result_runs_dependent_jobs_in_turn(store, raw_request):
    client, view = ResultClient(store), FiltersConfig()
    ((run, result),) = foreground.compute_result(
        store, lambda: client.get_views(client.get_runs(raw_request), view)
    )
    assert run.id == raw_request.id
    assert isinstance(result, view.result_type)


def test_view_of_an_unfinished_run_does_not_restart_its_training(store, raw_request):
    client, run = ResultClient(store), queue.enqueue_run(store, raw_request)
    queue.cancel_job(store, run.id)
    with pytest.raises(ResultPending) as pending:
        client.get_view(run, FiltersConfig())
    assert pending.value.enqueue_jobs() == [run.id]
    assert not store.jobs.list_active()


def test_enqueueing_stops_at_a_full_queue():
    jobs = {"first": Mock(), "second": Mock(side_effect=QueueFullError), "third": Mock()}
    assert ResultPending(jobs).enqueue_jobs() == ["first"]


def test_compute_result_fails_if_a_job_stores_no_result(store):
    with pytest.raises(DabiasError, match="Job absent ended without storing its result"):
        foreground.compute_result(store, Mock(side_effect=ResultPending({"absent": Mock()})))
