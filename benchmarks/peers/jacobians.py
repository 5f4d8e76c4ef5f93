"""Jacobian spectra, against `torch.autograd.functional.jacobian` and an SVD per sample."""

import torch

from benchmarks.peers.timing import create_benchmark_case, measure_time, print_comparison_row
from dabias_core.inspection.jacobians import compute_effective_rank, iter_jacobian_spectra
from dabias_core.methods.training import run_stages

SAMPLE_COUNT = 100


def compare_spectra(method: str) -> None:
    """Train `method`, and print the time and mean effective rank of both implementations."""
    model, data, x, _ = create_benchmark_case("digits", ["printed", "optdigits"], "mnist", method)
    list(run_stages(model.stages(data)))
    encoder, x = model.eval().requires_grad_(False).encoder, x[:SAMPLE_COUNT]

    def compute_reference_spectra() -> list[torch.Tensor]:
        jacobians = (torch.autograd.functional.jacobian(encoder, sample[None]) for sample in x)
        return [
            torch.linalg.svd(jacobian[0].flatten(1), full_matrices=False)[1]
            for jacobian in jacobians
        ]

    def compute_mean_rank(values: list[torch.Tensor]) -> float:
        return float(compute_effective_rank(torch.stack(values)).mean())

    measurement = measure_time(
        lambda: [spectrum.singular_values for spectrum in iter_jacobian_spectra(encoder, x)],
        compute_mean_rank,
    )
    print_comparison_row(
        f"Spectra of {method}, {SAMPLE_COUNT} samples",
        measurement,
        "autograd",
        measure_time(compute_reference_spectra, compute_mean_rank),
    )


def main() -> None:
    for method in ("dann-mmd", "drcn", "dhn", "mtae", "sca"):
        compare_spectra(method)
