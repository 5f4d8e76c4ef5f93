"""The runner's handling of divergence, of large inputs and of runs that share their weights."""

import pytest

from dabias_core.datasets.storage import save_dataset
from dabias_core.errors import DabiasError
from dabias_core.experiments import memory
from dabias_core.jobs import queue
from dabias_core.nn.devices import CPU
from dabias_core.store.home import Store
from tests.helpers import make_short_request, train_run


@pytest.fixture(autouse=True)
def evaluate_rarely(monkeypatch):
    monkeypatch.setattr("dabias_core.experiments.metrics_callback.EVALUATION_FRACTIONS", (0, 0.5))


def assert_same_run(actual, expected):
    assert actual.weights_file.read_bytes() == expected.weights_file.read_bytes()
    assert actual.history.checkpoints == expected.history.checkpoints


def test_diverged_run_raises_and_stores_no_result(store, small_digits):
    request = make_short_request(small_digits, "nn", learning_rate=10, weight_decay=1)
    with pytest.raises(DabiasError, match=r"diverged.*learning_rate=10"):
        train_run(store, small_digits, request)
    assert not store.get_run(request.id).is_finished


def test_inputs_larger_than_memory_are_loaded_in_batches(
    store, small_digits, tmp_path, monkeypatch
):
    request = make_short_request(small_digits, "adabn", epochs=1, channels=(4, 4, 4), hidden=8)
    assert memory.should_preload_inputs(small_digits, request, CPU)
    expected = train_run(Store(tmp_path / "other"), small_digits, request)

    input_bytes = memory.estimate_training_memory(small_digits, request).input_bytes
    monkeypatch.setattr(memory, "get_free_bytes", lambda _: input_bytes // 2)
    assert not memory.should_preload_inputs(small_digits, request, CPU)
    assert_same_run(train_run(store, small_digits, request), expected)
    with pytest.raises(DabiasError, match="would need at least"):
        train_run(store, small_digits, make_short_request(small_digits, "coral"))


@pytest.mark.parametrize(
    ("method", "settings", "is_shared"),
    [("nn", {}, True), ("dann-mmd", {}, False), ("nn", {"target_labels": 1}, False)],
)
def test_one_training_finishes_the_runs_for_every_unseen_target(
    store, small_digits, tmp_path, method, settings, is_shared
):
    request = make_short_request(small_digits, method, **settings)
    first, second = (
        request.model_copy(update={"task": small_digits.make_task(["0"], target)})
        for target in ("15", "30")
    )
    save_dataset(store, small_digits)
    second_run = queue.create_run_directory(store, second)
    train_run(store, small_digits, first)
    assert second_run.is_finished == is_shared
    expected = train_run(Store(tmp_path / "other"), small_digits, second)
    assert_same_run(train_run(store, small_digits, second), expected)
    assert [job.state for job in store.jobs.list_training_jobs()] == ["done", "done"]
