"""Timing, reporting and setup that the peer comparisons share."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from dabias_core import api
from dabias_core.experiments.models import build_training_data, create_model, load_input_tensor
from dabias_core.experiments.requests import make_request
from dabias_core.methods.base import Method
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.devices import CPU


class Measurement(NamedTuple):
    """A wall-clock time, and optionally the quality of the result."""

    seconds: float
    quality: float | None = None


def measure_time(
    function: Callable[[], Any], score: Callable[[Any], float] | None = None, repeats: int = 1
) -> Measurement:
    """Return the minimum time of `repeats` calls, and the untimed `score` of the last result."""
    seconds = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start_time)
    return Measurement(min(seconds), score(result) if score else None)


def print_comparison_row(title: str, ours: Measurement, peer: str, theirs: Measurement) -> None:
    """Print one Markdown row that compares dabias's measurement with that of `peer`."""
    quality = "" if ours.quality is None else f"{ours.quality:.3f}, {theirs.quality:.3f}"
    timings = f"{ours.seconds:.3g} | {peer} | {theirs.seconds:.3g}"
    print(f"| {title} | {timings} | {theirs.seconds / ours.seconds:.1f}x | {quality} |", flush=True)


class BenchmarkCase(NamedTuple):
    """An unfitted model, its training data and the target's test set."""

    model: Method
    data: TrainingData
    x: Tensor
    y: np.ndarray


def create_benchmark_case(
    dataset_name: str,
    sources: Sequence[str],
    target: str,
    method: str,
    effort: str = "quick",
    **settings: Any,
) -> BenchmarkCase:
    """Set up `method` on one task, with seed 0 and the hyperparameters in `settings`."""
    dataset = api.load(dataset_name)
    request = make_request(dataset, dataset.make_task(sources, target), method, effort, 0, settings)
    test_indices = dataset.get_split_indices([target], test=True)
    return BenchmarkCase(
        model=create_model(dataset, request),
        data=build_training_data(dataset, request, CPU),
        x=load_input_tensor(dataset, request.task, test_indices),
        y=dataset.labels[test_indices],
    )
