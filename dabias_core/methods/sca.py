"""Scatter Component Analysis (chapter 6), with kernel PCA as its baseline.

The thesis solves for the coefficients B (n, k) with n-by-n matrices. Here the samples first get
explicit coordinates Phi (n, d) in the kernel's feature space, by the Nystrom approximation. With
W = Phi' B, the problem is one between d-by-d scatter matrices, and its cost is linear in n:

    maximize  tr W' ((1 - beta) S_total + beta S_between) W
              -----------------------------------------------      (6.17)
              tr W' (I + delta S_domain + within_weight S_within) W

The identity matrix is the thesis's B' K B = W' W.
"""

from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

from dabias_core.catalog import thesis_parameters as parameters
from dabias_core.methods.shallow import LinearMap, Projection, ProjectionData
from dabias_core.methods.training import sample_rows
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.inference import apply_in_batches
from dabias_core.nn.kernels import compute_gaussian_kernel, compute_median_squared_distance
from dabias_core.nn.linalg import build_identity, solve_symmetric_eigenproblem
from dabias_core.nn.scatter import (
    compute_between_class_scatter,
    compute_domain_scatter,
    compute_total_scatter,
    compute_within_class_scatter,
)

NEGLIGIBLE_DOMAIN_VARIANCE_RATIO = 0.002


class NystromMap(LinearMap):
    """The kernel projection z = k(x, landmarks) B - mu W.

    Parameters
    ----------
    landmark_count : int
        The maximum number of training samples that span the feature space.
    rank : int
        The maximum number of coordinates, d.
    bandwidth_factor : float
        The Gaussian kernel's bandwidth, as a multiple of the median heuristic (6.19).
    """

    def __init__(self, landmark_count: int, rank: int, bandwidth_factor: float = 1) -> None:
        super().__init__()
        self.landmark_count, self.rank = landmark_count, rank
        self.bandwidth_factor = bandwidth_factor
        self.landmarks: Tensor = nn.Buffer(torch.empty(0))
        self.width: Tensor = nn.Buffer(torch.ones(()))  # the bandwidth

    def fit_coordinates(self, x: Tensor) -> Tensor:
        """Sample landmarks from `x`, and return its centered Nystrom coordinates, (n, d)."""
        self.landmarks = sample_rows(x, self.landmark_count)
        self.width = self.bandwidth_factor * compute_median_squared_distance(self.landmarks)
        kernel = compute_gaussian_kernel(self.landmarks, self.landmarks, self.width)
        eigenvalues, eigenvectors = solve_symmetric_eigenproblem(kernel, count=self.rank)
        self.coefficients = eigenvectors / eigenvalues.sqrt()
        self.centre = torch.zeros_like(eigenvalues)
        return super().fit_coordinates(apply_in_batches(self, x))

    def set_directions(self, directions: Tensor) -> None:
        basis = self.coefficients
        super().set_directions(directions)
        self.coefficients = basis @ directions

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(compute_gaussian_kernel(x, self.landmarks, self.width))


class KPCA(Projection):
    """Kernel PCA: the directions of greatest total scatter (6.4)."""

    p: parameters.KPCA

    def build_feature_map(self) -> LinearMap:
        return NystromMap(self.p.landmarks, self.p.rank, self.p.bandwidth)

    def estimate_workspace(self, row_count: int) -> int:
        landmark_count = min(row_count, self.p.landmarks)
        coordinates = row_count * (self.inputs + 2 * min(landmark_count, self.p.rank))
        return coordinates + 5 * landmark_count**2  # the kernel and its eigenvectors are float64

    def directions(self, sample: ProjectionData, p: Any) -> Tensor:
        # Algorithm 6 also divides by the square roots of the eigenvalues, which amplifies noise.
        return solve_symmetric_eigenproblem(*self.compute_scatters(sample, p), p.components)[1]

    def compute_scatters(self, sample: ProjectionData, p: Any) -> tuple[Tensor, Tensor]:
        """Return the (d, d) matrices in the numerator and the denominator of the trace ratio."""
        return compute_total_scatter(sample.phi), build_identity(sample.phi)


def compute_domain_variance_ratio(z: Tensor, domains: Tensor) -> float:
    """Return the domain scatter of the features `z` (n, k), divided by their total scatter."""
    total_scatter = compute_total_scatter(z).trace().clamp_min(1e-30)
    return float(compute_domain_scatter(z, domains).trace() / total_scatter)


class MMDProjection(KPCA):
    """A kernel projection with an MMD term. It sets `explanation` if the term has little effect."""

    def get_domain_labels(self, sample: ProjectionData) -> Tensor:
        """Return the (n,) labels of the groups whose means the MMD term matches."""
        return sample.domains

    @abstractmethod
    def describe_remedy(self) -> str:
        """Return a clause that says which hyperparameter strengthens the MMD term."""

    def finish_fit(self, sample: ProjectionData, directions: Tensor, data: TrainingData) -> None:
        phi, domains = sample.phi, self.get_domain_labels(sample)
        _, kpca_directions = solve_symmetric_eigenproblem(
            compute_total_scatter(phi), count=directions.shape[1]
        )
        kpca_ratio = compute_domain_variance_ratio(phi @ kpca_directions, domains)
        ratio = compute_domain_variance_ratio(phi @ directions, domains)
        if kpca_ratio < NEGLIGIBLE_DOMAIN_VARIANCE_RATIO:
            self.explanation = (
                "Its MMD term has almost nothing to remove on this data: the domains' means are "
                f"already nearly equal, and account for {kpca_ratio:.2%} of the variance of kernel "
                "PCA's features."
            )
        elif ratio > kpca_ratio / 2:
            self.explanation = (
                f"Its MMD term is weak on this data: the domains' means account for {ratio:.1%} of "
                f"its features' variance, against {kpca_ratio:.1%} for kernel PCA; "
                f"{self.describe_remedy()}."
            )


class USCA(MMDProjection):
    """Unsupervised SCA: total over domain scatter (section 6.3.5). Without a target it is uDICA."""

    p: parameters.USCA

    def describe_remedy(self) -> str:
        return f"raise delta from {self.p.delta:g}"

    def compute_scatters(self, sample: ProjectionData, p: parameters.USCA) -> tuple[Tensor, Tensor]:
        total_scatter, identity = super().compute_scatters(sample, p)
        domain_scatter = compute_domain_scatter(sample.phi, sample.domains)
        return total_scatter, identity + p.delta * domain_scatter


class SCA(USCA):
    """Adds between-class scatter to uSCA's numerator, and within-class to its denominator."""

    supervised = True

    def compute_scatters(self, sample: ProjectionData, p: Any) -> tuple[Tensor, Tensor]:
        """Return the numerator and the denominator of (6.17)."""
        total_scatter, denominator = super().compute_scatters(sample, p)
        between_class_scatter = compute_between_class_scatter(sample.labelled, sample.y)
        within_class_scatter = compute_within_class_scatter(sample.labelled, sample.y)
        return (
            (1 - p.beta) * total_scatter + p.beta * between_class_scatter,
            denominator + p.within_weight * within_class_scatter,
        )
