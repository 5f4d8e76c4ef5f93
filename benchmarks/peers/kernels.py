"""Times SCA, TCA and TJM against dense solutions and skada, and SCA on large inputs."""

import resource
from functools import partial
from typing import Any

import numpy as np
import skada
import torch
from sklearn.neighbors import KNeighborsClassifier

from benchmarks import dense
from benchmarks.peers.timing import (
    Measurement,
    create_benchmark_case,
    measure_time,
    print_comparison_row,
)
from dabias_core.catalog.thesis_parameters import SCA as Parameters
from dabias_core.methods.sca import SCA
from dabias_core.methods.training import run_stages
from dabias_core.methods.training_data import TrainingData

COMPONENT_COUNT = 40
TJM_ITERATION_COUNT = 3  # for every implementation, since a dense iteration takes seconds
SEED_COUNT = 10  # the seed selects the landmarks
SETTINGS: dict[str, Any] = {
    "sca": {"beta": 0.1},
    "tca": {},
    "tjm": {"iterations": TJM_ITERATION_COUNT},
}


def compare_with_peers(method: str) -> None:
    """Print the time and the 1-NN accuracy of `method`, of its dense solution and of skada's."""
    model, data, test_x, test_y = create_benchmark_case(
        "mnist-usps-16", ["mnist"], "usps", method, components=COMPONENT_COUNT, **SETTINGS[method]
    )
    labels, n = data.y.numpy(), len(data.y)

    def fit_transform(seed: int) -> np.ndarray:
        torch.manual_seed(seed)
        list(run_stages(model.stages(data)))
        return model.encoder(data.pool_inputs()).numpy()

    def compute_accuracy(z: Any) -> float:
        classifier = KNeighborsClassifier(1).fit(np.real(z[:n]), labels)
        return float(classifier.score(np.real(z[n:]), test_y))

    measurements = np.array(
        [measure_time(partial(fit_transform, seed), compute_accuracy) for seed in range(SEED_COUNT)]
    )
    ours, accuracies = Measurement(*measurements.mean(0)), measurements[:, 1]
    title = (
        f"{method.upper()}, {n + len(test_x):,} samples "
        f"(accuracy {accuracies.min():.3f} to {accuracies.max():.3f} by seed)"
    )
    x = torch.nn.functional.normalize(data.pool_inputs().flatten(1)).double().numpy()
    bandwidth, domains = float(model.get_buffer("encoder.1.width")), (np.arange(len(x)) >= n) * 1

    def solve_dense() -> np.ndarray:
        if method == "sca":
            return dense.solve_sca(x, labels, domains, x, bandwidth, model.p)
        iteration_count = TJM_ITERATION_COUNT if method == "tjm" else 1
        return dense.solve_tjm(x, n, bandwidth, model.p, iteration_count)

    print_comparison_row(title, ours, "Dense", measure_time(solve_dense, compute_accuracy))
    if method == "sca":  # skada has no SCA
        return
    peer = (
        skada.TransferJointMatchingAdapter(COMPONENT_COUNT, max_iter=TJM_ITERATION_COUNT, tol=0)
        if method == "tjm"
        else skada.TransferComponentAnalysisAdapter(n_components=COMPONENT_COUNT)
    )
    try:
        peer_measurement = measure_time(
            lambda: peer.fit_transform(x, sample_domain=1 - 2 * domains), compute_accuracy
        )
    except np.linalg.LinAlgError:
        print(f"| {title} | {ours.seconds:.3g} | skada | | | Its eigensolver fails |")
    else:
        print_comparison_row(title, ours, "skada", peer_measurement)


def measure_sca_scaling(sample_count: int) -> None:
    """Print SCA's time and the process's peak memory, for `sample_count` random samples."""
    n = sample_count // 2  # per domain
    y = torch.randint(10, (n,))
    source, target = torch.randn(2, n, 1, 1, 256) + 3 * torch.eye(256)[y, None, None]
    model = SCA(Parameters.model_validate({"landmarks": 2000}), (1, 1, 256), 10, 1, False)
    data = TrainingData(source, y, 0 * y, torch.arange(n), target + 0.3)
    seconds = measure_time(lambda: list(run_stages(model.stages(data)))).seconds
    peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    title = f"SCA, {sample_count:,} x 256"
    print(f"| {title} | {seconds:.3g} | | | | {peak_gigabytes:.2f} GB at most |", flush=True)


def main() -> None:
    for sample_count in (10_000, 50_000, 100_000):  # first, because the peak memory is cumulative
        measure_sca_scaling(sample_count)
    for method in SETTINGS:
        compare_with_peers(method)
