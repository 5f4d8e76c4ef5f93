"""The scatters of thesis section 6.3, as (d, d) matrices whose trace is the scatter.

The features `z` have shape (n, d), and `labels` and `domains` have shape (n,). The class scatters
are means over the samples, where (6.11) and (6.12) are sums, so that one weight suits any n.
"""

import torch
from torch import Tensor


def _compute_group_means(z: Tensor, groups: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean of each group that occurs, and each sample's index into those means."""
    unique_groups, indices = groups.unique(return_inverse=True)
    membership = indices == torch.arange(len(unique_groups), device=z.device)[:, None]
    membership = membership.to(z.dtype)
    return membership @ z / membership.sum(1, keepdim=True), indices


def compute_total_scatter(z: Tensor) -> Tensor:
    """Return the covariance matrix of the features (6.2)."""
    centered = z - z.mean(0)
    return centered.T @ centered / len(z)


def compute_domain_scatter(z: Tensor, domains: Tensor) -> Tensor:
    """Return the scatter of the domain means (6.5). For two domains its trace is MMD^2 / 4."""
    domain_means, _ = _compute_group_means(z, domains)
    return compute_total_scatter(domain_means)


def compute_between_class_scatter(z: Tensor, labels: Tensor) -> Tensor:
    """Return the scatter of the class means, each weighted by its class frequency (6.11)."""
    class_means, indices = _compute_group_means(z, labels)
    offsets = class_means - z.mean(0)
    return offsets.T @ (offsets * indices.bincount()[:, None]) / len(z)


def compute_within_class_scatter(z: Tensor, labels: Tensor) -> Tensor:
    """Return the scatter of the samples around their class means (6.12)."""
    class_means, indices = _compute_group_means(z, labels)
    return compute_total_scatter(z - class_means[indices])
