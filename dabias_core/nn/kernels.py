"""Pairwise distances and the Gaussian kernel. Rows are samples."""

from math import ceil

import torch
from torch import Tensor

from dabias_core.nn.precision import use_mixed_precision

MEDIAN_HEURISTIC_MAX_SAMPLES = 1000


def subsample_evenly(x: Tensor, max_count: int) -> Tensor:
    """Return at most `max_count` evenly spaced rows of `x`, without drawing random numbers."""
    return x[:: ceil(len(x) / max_count)]


def compute_squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """Compute all squared Euclidean distances. Unlike `torch.cdist`, it is differentiable at 0.

    Parameters
    ----------
    a : Tensor of shape (n, d)
    b : Tensor of shape (m, d)

    Returns
    -------
    Tensor of shape (n, m)
        |a_i - b_j|^2, in at least single precision.
    """
    # The three terms nearly cancel, so half precision would lose the result.
    a, b = (x.to(torch.promote_types(x.dtype, torch.float32)) for x in (a, b))
    with use_mixed_precision(a.device, enabled=False):
        return (a.square().sum(1, keepdim=True) + b.square().sum(1) - 2 * a @ b.T).clamp_min(0)


def compute_median_squared_distance(x: Tensor) -> Tensor:
    """Compute the median heuristic (6.19) for the bandwidth of the Gaussian kernel.

    Parameters
    ----------
    x : Tensor of shape (n, d)
        At most `MEDIAN_HEURISTIC_MAX_SAMPLES` evenly spaced rows are used.

    Returns
    -------
    Scalar tensor
        The median of |x_i - x_j|^2 over i < j, clamped to be positive.
    """
    x = subsample_evenly(x, MEDIAN_HEURISTIC_MAX_SAMPLES)
    i, j = torch.triu_indices(len(x), len(x), offset=1, device=x.device)
    return compute_squared_distances(x, x)[i, j].median().clamp_min(1e-12)


def compute_gaussian_kernel(a: Tensor, b: Tensor, bandwidth: Tensor | float) -> Tensor:
    """Return exp(-|a_i - b_j|^2 / bandwidth) of shape (n, m), for `a` (n, d) and `b` (m, d)."""
    return torch.exp(-compute_squared_distances(a, b) / bandwidth)
