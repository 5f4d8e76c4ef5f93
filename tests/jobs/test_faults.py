"""Divergence, memory limits and degenerate datasets give a result or a clear error."""

import json
import weakref

import numpy as np
import psutil
import pytest

from dabias_core import api
from dabias_core.errors import DabiasError
from dabias_core.experiments import memory
from dabias_core.experiments.metrics_callback import MetricsCallback
from dabias_core.experiments.requests import select_active_settings
from dabias_core.inspection.registry import (
    EmbeddingConfig,
    FiltersConfig,
    JacobiansConfig,
    ReconstructionsConfig,
)
from dabias_core.jobs import foreground, queue
from dabias_core.store.files import read_arrays
from tests.helpers import import_blobs, make_blobs, make_short_request, train_run

DEGENERATE_CASES = (
    "few samples",
    "singleton class",
    "one source class",
    "constant and duplicate columns",
    "constant target",
)


def test_loss_tensors_are_freed_after_their_step(store, small_digits, monkeypatch):
    loss_references, live_counts, on_step_end = [], [], MetricsCallback.on_step_end

    def count_live_losses(callback, state, step):
        on_step_end(callback, state, step)
        live_counts.append(sum(reference() is not None for reference in loss_references))
        loss_references.extend(map(weakref.ref, step.losses.values()))

    monkeypatch.setattr(MetricsCallback, "on_step_end", count_live_losses)
    train_run(store, small_digits, make_short_request(small_digits, "nn", "quick", epochs=200))
    assert len(live_counts) > 400  # several steps per point of the loss curve
    assert max(live_counts) <= 1


def test_divergence_error_names_the_learning_rate(store):
    import_blobs()
    with pytest.raises(
        DabiasError, match=r"diverged: .* \(learning_rate=10\); reduce the learning rate"
    ):
        api.run("blobs", "near", "far", "nn", settings={"learning_rate": 10, "weight_decay": 1})


def test_oversized_model_is_rejected_before_allocation(store, small_digits, monkeypatch):
    monkeypatch.setattr(memory, "get_free_bytes", lambda _: 2 * 10**9)
    request = make_short_request(small_digits, "convnet", channels=(4096,) * 3, hidden=3000)
    initial_rss = psutil.Process().memory_info().rss
    with pytest.raises(DabiasError, match=r"at least 6\.\d GB.* cpu has 2\.0 GB"):
        train_run(store, small_digits, request)
    assert psutil.Process().memory_info().rss < initial_rss + 10**9


def make_degenerate_domains(case=None):
    rng = np.random.default_rng(0)
    domains = {name: make_blobs(rng, 8 if case == "few samples" else 40) for name in "abc"}
    for name, (x, y) in domains.items():
        is_target = name == "c"
        if case == "few samples":
            y[:] = np.arange(8) % 2
        elif case == "singleton class":
            y[0] = 7
        elif case == "one source class" and not is_target:
            y[:] = 0
        elif case == "constant and duplicate columns":
            x[:, 1:6], x[:, 6:] = 3, x[:, :1]
        elif case == "constant target" and is_target:
            x[:, 1:] = 0
    return domains


def assert_views_are_finite(store, run):
    for view in (EmbeddingConfig(), FiltersConfig(), JacobiansConfig(), ReconstructionsConfig()):
        queue.enqueue_view(store, run, view)
        foreground.run_job(store, queue.get_view_job_id(run, view))
        arrays = read_arrays(run.get_view_file(view)).values()
        assert all(np.isfinite(array).all() for array in arrays if array.dtype.kind == "f")


@pytest.mark.slow
@pytest.mark.parametrize("case", DEGENERATE_CASES)
def test_degenerate_data_gives_finite_audits_runs_and_views(store, case):
    api.add("degenerate", make_degenerate_domains(case))
    json.dumps(api.audit("degenerate", ["a", "b"], "c").model_dump(), allow_nan=False)
    dataset = api.load("degenerate")
    task = dataset.make_task(["a", "b"], "c")
    for info in api.methods():
        if info.needs_images:
            continue
        epochs = {name: 1 for name in info.parameters.model_fields if name.endswith("epochs")}
        settings = select_active_settings(dataset, task, info.name, "quick", epochs)
        run = api.run("degenerate", ["a", "b"], "c", info.name, settings=settings)
        json.dumps(run.result.model_dump(), allow_nan=False)
        if info.name in ("sca", "mtae"):
            assert_views_are_finite(store, run)


def test_single_class_data_can_be_audited_but_not_trained_on(store):
    api.add("single", {name: (x, 0 * y) for name, (x, y) in make_degenerate_domains().items()})
    assert api.audit("single", "a", "b").source_accuracy is None
    with pytest.raises(DabiasError, match="one class"):
        api.run("single", "a", "b", "sca")
