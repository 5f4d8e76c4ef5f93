"""Training steps against a plain loop, and the time to 95% accuracy against skada.

The plain loop has the same network and losses, so only the loop differs: it uses float32, torch's
default memory format and Adam, and a DataLoader.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from itertools import islice
from typing import Any

import numpy as np
import torch
from skada.deep import DANN, DeepCoral
from skorch.callbacks import Callback
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.peers.timing import (
    Measurement,
    create_benchmark_case,
    measure_time,
    print_comparison_row,
)
from dabias_core.methods.training import Descent
from dabias_core.nn.inference import apply_in_batches

STEP_COUNT = 100
GOAL_ACCURACY = 0.95
EVALUATION_INTERVAL_STEPS = 10
TIMEOUT_SECONDS = 90


def generate_loader_batches(batch: Any) -> Iterator[Any]:
    """Yield batches of the structure of `batch`, which a DataLoader collates row by row."""
    if not isinstance(batch[0], Tensor):
        yield from zip(*map(generate_loader_batches, batch), strict=True)
    dataset = TensorDataset(*(torch.cat([column] * 20) for column in batch))
    while True:
        yield from DataLoader(dataset, len(batch[0]), shuffle=True)


def compare_step_times(method: str, effort: str) -> None:
    """Print the time of `STEP_COUNT` steps in `Descent` and in a plain loop."""
    model, data, *_ = create_benchmark_case(
        "noisy-digits", ["clean", "block", "impulse"], "border", method, effort
    )
    stage = model.stages(data)[0]
    assert isinstance(stage, Descent)
    steps, (compute_losses, batches) = stage.run(), stage.objectives[0]
    dabias_time = measure_time(lambda: list(islice(steps, STEP_COUNT)), repeats=4)

    model.to(memory_format=torch.contiguous_format)
    optimizer = torch.optim.Adam(stage.weights)
    loader_batches = generate_loader_batches(next(batches))

    def run_plain_loop() -> None:
        for batch in islice(loader_batches, STEP_COUNT):
            optimizer.zero_grad()
            torch.stack(list(compute_losses(*batch).values())).sum().backward()
            optimizer.step()

    label = f"{STEP_COUNT} steps of {method}, {effort}"
    print_comparison_row(label, dabias_time, "Plain loop", measure_time(run_plain_loop, repeats=4))


class StopTraining(Exception):
    """The accuracy reached `GOAL_ACCURACY`, or the training timed out."""


class AccuracyTimer(Callback):
    """Times the training of `network` until it is accurate on (x, y). Evaluation is not timed."""

    def __init__(self, network: nn.Module, x: Tensor, y: np.ndarray) -> None:
        self.network, self.x, self.y = network, x, y
        self.step_count, self.seconds, self.best_accuracy = 0, 0.0, 0.0
        self.start_time = time.perf_counter()

    def on_batch_end(self, *_: Any, **__: Any) -> None:
        self.step_count += 1
        if self.step_count % EVALUATION_INTERVAL_STEPS:
            return
        self.seconds += time.perf_counter() - self.start_time
        predicted = apply_in_batches(self.network.eval(), self.x).argmax(1).numpy()
        self.network.train()
        self.best_accuracy = max(self.best_accuracy, float(np.mean(predicted == self.y)))
        if self.best_accuracy >= GOAL_ACCURACY or self.seconds > TIMEOUT_SECONDS:
            raise StopTraining
        self.start_time = time.perf_counter()


class AugmentedNetwork(nn.Module):
    """A method's encoder, classifier and augmentation, as a module for skada."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.encoder, self.classifier, self.augment = model.encoder, model.classifier, model.augment
        self.to(memory_format=torch.contiguous_format)

    def forward(self, x: Tensor, sample_weight: Any = None) -> Tensor:
        return self.classifier(self.encoder(self.augment(x) if self.training else x))


def measure_times_to_accuracy(
    method: str, peer: Callable[..., Any], options: dict[str, Any]
) -> tuple[Measurement, Measurement]:
    """Train `method`, and then skada's `peer` from the same initial weights."""
    model, data, x, y = create_benchmark_case("mnist-usps", ["mnist"], "usps", method, epochs=3)
    peer_network, p = AugmentedNetwork(deepcopy(model)), dict(model.p)
    domains = np.r_[np.ones(len(data.x), int), -np.ones(len(data.target), int)]
    labels = np.r_[data.y.numpy(), -np.ones(len(data.target), int)]
    inputs = data.pool_inputs().numpy()

    timer = AccuracyTimer(model, x, y)
    with suppress(StopTraining):
        for _ in model.stages(data)[0].run():
            timer.on_batch_end()

    peer_timer = AccuracyTimer(peer_network, x, y)
    with suppress(StopTraining):
        peer(
            peer_network, "encoder", batch_size=p["batch_size"], max_epochs=3, train_split=None,
            optimizer=torch.optim.Adam, lr=p["learning_rate"], callbacks=[peer_timer], verbose=0,
            **options,
        ).fit(inputs, labels, sample_domain=domains)  # fmt: skip
    return (
        Measurement(timer.seconds, timer.best_accuracy),
        Measurement(peer_timer.seconds, peer_timer.best_accuracy),
    )


def compare_times_to_accuracy(method: str, peer: Callable[..., Any], **options: Any) -> None:
    """Print the medians of `measure_times_to_accuracy` over three seeds."""
    results = []
    for seed in range(3):
        torch.manual_seed(seed)
        results.append(measure_times_to_accuracy(method, peer, options))
    dabias_time, peer_time = (Measurement(*row) for row in np.median(np.array(results), axis=0))
    label = f"{method} to 95% on USPS, median of 3"
    print_comparison_row(label, dabias_time, f"skada's {peer.__name__}", peer_time)


def main() -> None:
    for method in ("drcn", "mtae", "dhn"):
        compare_step_times(method, "standard")
    compare_times_to_accuracy("deep-coral", DeepCoral)
    compare_times_to_accuracy("reversegrad", DANN, num_features=128, reg=0.1)
