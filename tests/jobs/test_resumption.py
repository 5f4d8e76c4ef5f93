"""An interrupted training resumes from its checkpoint, and gives the same run."""

from contextlib import suppress

import pytest

from dabias_core.datasets.storage import save_dataset
from dabias_core.errors import JobCancelledError
from dabias_core.experiments import checkpointing, runner
from dabias_core.experiments.metrics_callback import MetricsCallback
from dabias_core.jobs import queue
from dabias_core.store.home import Store
from dabias_core.store.progress import ProgressReporter
from tests.helpers import make_short_request, train_run

STEPS_BETWEEN_INTERRUPTIONS = 7


def assert_identical_runs(run, reference_run):
    assert run.weights_file.read_bytes() == reference_run.weights_file.read_bytes()
    assert run.history.losses == reference_run.history.losses
    assert run.history.checkpoints == reference_run.history.checkpoints
    assert not run.checkpoint_file.exists()


def mark_slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("method", "effort", "settings"),
    [
        ("dae-dann", "quick", {}),
        mark_slow("sdhn", "quick", {"hidden": (30, 30)}),
        # L-BFGS and conjugate gradient.
        mark_slow("dhn", "thesis", {"hidden": (30, 30), "gibbs_steps": 1}),
        mark_slow("d-mtae", "quick", {"hidden": 30}),
        # RMSprop, with objectives that alternate by epoch.
        mark_slow("drcn", "thesis", {"channels": (4, 4, 4), "hidden": 16}),
        mark_slow("groupdro", "quick", {"channels": (4, 4, 4)}),
        mark_slow("auto", "quick", {"channels": (8, 8, 8)}),  # includes FixMatch
    ],
)
def test_repeatedly_interrupted_training_equals_an_uninterrupted_one(
    store, small_digits, tmp_path, monkeypatch, method, effort, settings
):
    request = make_short_request(small_digits, method, effort, epochs=3, **settings)
    steps, on_step_end = [], MetricsCallback.on_step_end

    def record_step(callback, state, step):
        steps.append(step)
        on_step_end(callback, state, step)

    class InterruptingReporter(ProgressReporter):
        def __call__(self, stage, fraction):
            is_due = len(steps) % STEPS_BETWEEN_INTERRUPTIONS == 0
            if is_due and steps[-1].losses and stage != "Testing":
                raise JobCancelledError

    monkeypatch.setattr(MetricsCallback, "on_step_end", record_step)
    reference_run = train_run(Store(tmp_path / "other"), small_digits, request)
    expected_step_count = len(steps)

    monkeypatch.setattr(checkpointing, "CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(checkpointing, "CHECKPOINT_OVERHEAD_RATIO", 0)
    save_dataset(store, small_digits)
    run = queue.create_run_directory(store, request)
    steps.clear()
    while not run.is_finished and len(steps) < 2 * expected_step_count:
        with suppress(JobCancelledError):
            runner.train_run(store, run, "cpu", InterruptingReporter(store, run.id))
    assert len(steps) == expected_step_count > STEPS_BETWEEN_INTERRUPTIONS
    assert_identical_runs(run, reference_run)


def test_corrupt_checkpoint_restarts_the_training(store, small_digits):
    run = queue.create_run_directory(store, make_short_request(small_digits, "nn"))
    run.checkpoint_file.write_bytes(b"truncated")
    assert train_run(store, small_digits, run.request).result.source_accuracy > 0.4
