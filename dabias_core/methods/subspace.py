"""Linear subspace methods, which chapters 4 and 6 compare with: PCA, SA and GFK."""

import torch
from torch import Tensor

from dabias_core.catalog import thesis_parameters as parameters
from dabias_core.methods.shallow import Projection, ProjectionData
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.linalg import compute_principal_axes, solve_symmetric_eigenproblem


def align_subspaces(source: Tensor, target: Tensor, component_count: int) -> tuple[Tensor, Tensor]:
    """Compute the maps of both domains into the target's principal subspace.

    Parameters
    ----------
    source : Tensor of shape (n, d)
    target : Tensor of shape (m, d)
    component_count : int
        The maximum dimension k of each domain's principal subspace, P_s and P_t.

    Returns
    -------
    source_map : Tensor of shape (d, k)
        P_s P_s' P_t.
    target_map : Tensor of shape (d, k)
        P_t.
    """
    source_axes = compute_principal_axes(source, component_count)
    target_axes = compute_principal_axes(target, component_count)
    return source_axes @ (source_axes.T @ target_axes), target_axes


def compute_geodesic_flow_map(source: Tensor, target: Tensor, component_count: int) -> Tensor:
    """Factorize the geodesic flow kernel G, the integral of P(t) P(t)' over t from 0 to 1.

    P(t) is the geodesic from the source's principal subspace to the target's.

    Parameters
    ----------
    source : Tensor of shape (n, d)
    target : Tensor of shape (m, d)
    component_count : int
        The maximum dimension k of each subspace.

    Returns
    -------
    Tensor of shape (d, at most 2 k)
        W, such that W W' = G.
    """
    source_axes = compute_principal_axes(source, component_count)
    target_axes = compute_principal_axes(target, component_count)
    k = min(source_axes.shape[1], target_axes.shape[1])
    source_axes, target_axes = source_axes[:, :k], target_axes[:, :k]
    u, cos_theta, vh = torch.linalg.svd(source_axes.T @ target_axes)
    theta = cos_theta.clamp_max(1).acos()  # the principal angles
    # P(t) = a cos(t theta) + b sin(t theta), where b is orthogonal to the source's subspace.
    a = source_axes @ u
    b = (target_axes @ vh.T - a * cos_theta) / theta.sin().clamp_min(1e-3)
    mean_cos = torch.sinc(2 * theta / torch.pi)  # the integral of cos(2 t theta)
    mean_sin = theta.sin() * torch.sinc(theta / torch.pi)  # the integral of sin(2 t theta)
    cross_terms = a * mean_sin @ b.T
    square_terms = a * (1 + mean_cos) @ a.T + b * (1 - mean_cos) @ b.T
    g = (square_terms + cross_terms + cross_terms.T) / 2
    eigenvalues, eigenvectors = solve_symmetric_eigenproblem(g, count=2 * k)
    return eigenvectors * eigenvalues.sqrt()


class PCA(Projection):
    """The directions of greatest variance of the pooled source and target samples."""

    def directions(self, sample: ProjectionData, p: parameters.Projection) -> Tensor:
        return compute_principal_axes(sample.phi, int(p.components))


class SA(Projection):
    """Subspace Alignment (Fernando et al., 2013).

    The encoder is the target's map. The classifier is fitted on the sources under the source map,
    which is stored in `source_state`.
    """

    def directions(self, sample: ProjectionData, p: parameters.Projection) -> Tensor:
        return compute_principal_axes(sample.phi[sample.in_target], int(p.components))

    def compute_training_features(self, sample: ProjectionData, directions: Tensor) -> Tensor:
        source_map, target_mean = self.align_source(sample, directions)
        source_mean = sample.phi[~sample.in_target].mean(0)
        aligned = (sample.labelled - source_mean) @ source_map + target_mean
        is_target = sample.in_target[: len(sample.y), None]
        return torch.where(is_target, sample.labelled @ directions, aligned)

    def align_source(self, sample: ProjectionData, directions: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (d, k) map of centered source samples, and the target's (k,) feature mean."""
        source, target = sample.phi[~sample.in_target], sample.phi[sample.in_target]
        source_map, target_map = align_subspaces(source, target, directions.shape[1])
        return source_map, target.mean(0) @ target_map

    def finish_fit(self, sample: ProjectionData, directions: Tensor, data: TrainingData) -> None:
        source_map, target_mean = self.align_source(sample, directions)
        source_mean = self.encoder[0](data.x[data.domains < self.sources]).mean(0)
        offset = source_mean @ source_map - target_mean
        self.source_state.update({"encoder.1.coefficients": source_map, "encoder.1.centre": offset})


class GFK(Projection):
    """The Geodesic Flow Kernel (Gong et al., 2012), as features z with z_i' z_j = x_i' G x_j."""

    nested = False

    def directions(self, sample: ProjectionData, p: parameters.Projection) -> Tensor:
        source, target = sample.phi[~sample.in_target], sample.phi[sample.in_target]
        return compute_geodesic_flow_map(source, target, int(p.components))
