import pytest

from dabias_core.datasets.storage import save_dataset
from dabias_core.jobs import queue
from dabias_core.store.job_database import JobPriority
from tests.helpers import make_short_request


@pytest.fixture
def submit_run(store, small_digits):
    """A function that enqueues a short training on `small_digits`, and returns its run."""
    save_dataset(store, small_digits)

    def submit_run(method="nn", priority=JobPriority.REQUESTED, **settings):
        request = make_short_request(small_digits, method, **settings)
        return queue.enqueue_run(store, request, priority=priority)

    return submit_run
