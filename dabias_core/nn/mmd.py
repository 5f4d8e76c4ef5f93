"""The maximum mean discrepancy (MMD) between two samples: estimators, tests and linear forms.

Unless stated otherwise, `source` has shape (n, d) and `target` has shape (m, d). Equation numbers
are the thesis's.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from dabias_core.nn.kernels import compute_gaussian_kernel, compute_median_squared_distance

PERMUTATION_COUNT = 999


def _combine_kernel_blocks(k_ss: Tensor, k_tt: Tensor, k_st: Tensor, unbiased: bool) -> Tensor:
    """Return the squared MMD from the source-source, target-target and source-target kernels."""

    def average_within(kernel: Tensor) -> Tensor:
        if not unbiased:
            return kernel.mean()
        return (kernel.sum() - kernel.diagonal().sum()) / (len(kernel) * (len(kernel) - 1))

    return average_within(k_ss) + average_within(k_tt) - 2 * k_st.mean()


def compute_squared_mmd(
    source: Tensor, target: Tensor, bandwidth: Tensor | float, unbiased: bool = True
) -> Tensor:
    """Compute the squared MMD under the Gaussian kernel. It is differentiable in both samples.

    Parameters
    ----------
    source : Tensor of shape (n, d)
    target : Tensor of shape (m, d)
    bandwidth : float or scalar tensor
        See `compute_gaussian_kernel`.
    unbiased : bool
        If true, the U-statistic (4.3), which omits the kernel's diagonal and can be negative.
        Otherwise the squared distance between the samples' mean embeddings (2.67).

    Returns
    -------
    Scalar tensor
    """
    k_ss = compute_gaussian_kernel(source, source, bandwidth)
    k_tt = compute_gaussian_kernel(target, target, bandwidth)
    k_st = compute_gaussian_kernel(source, target, bandwidth)
    return _combine_kernel_blocks(k_ss, k_tt, k_st, unbiased)


def compute_linear_mmd(source: Tensor, target: Tensor) -> Tensor:
    """Return the squared MMD under the linear kernel, |mean(source) - mean(target)|^2."""
    return (source.mean(0) - target.mean(0)).square().sum()


def compute_pooled_kernel(source: Tensor, target: Tensor) -> Tensor:
    """Return the (n + m, n + m) Gaussian kernel of both samples, at the median bandwidth."""
    pooled = torch.cat([source, target])
    bandwidth = compute_median_squared_distance(pooled)
    return compute_gaussian_kernel(pooled, pooled, bandwidth).fill_diagonal_(1)


def compute_squared_mmd_from_kernel(kernel: Tensor, source_count: int) -> Tensor:
    """Return the unbiased squared MMD (4.3) from a pooled kernel whose source rows come first."""
    n = source_count
    return _combine_kernel_blocks(kernel[:n, :n], kernel[n:, n:], kernel[:n, n:], unbiased=True)


def run_mmd_permutation_test(
    kernel: Tensor, source_count: int, rng: np.random.Generator
) -> tuple[Tensor, float]:
    """Test whether two samples have the same distribution, by permuting their domain labels.

    Parameters
    ----------
    kernel : float32 CPU tensor of shape (n + m, n + m)
        The output of `compute_pooled_kernel`.
    source_count : int
        n, the number of leading rows that belong to the source.
    rng : numpy.random.Generator
        Draws the permutations.

    Returns
    -------
    statistics : Tensor of shape (1 + PERMUTATION_COUNT,)
        The biased squared MMD of the true labels, and then of each permutation.
    p_value : float
        The fraction of `statistics` that is at least the first.
    """
    n, m = source_count, len(kernel) - source_count
    observed = np.r_[np.full(n, 1 / n), np.full(m, -1 / m)].astype(np.float32)
    permuted = rng.permuted(np.tile(observed, (PERMUTATION_COUNT, 1)), axis=1)
    coefficients = torch.from_numpy(np.r_[observed[None], permuted])
    statistics = (coefficients @ kernel * coefficients).sum(1)
    return statistics, float((statistics >= statistics[0] - 1e-7).sum()) / len(statistics)


def compute_mmd_z_score(source: Tensor, target: Tensor, source_weights: Tensor) -> float:
    """Compute a weighted squared MMD, divided by its standard error under the null hypothesis.

    Parameters
    ----------
    source : Tensor of shape (n, d)
    target : Tensor of shape (m, d)
    source_weights : Tensor of shape (n,)
        Non-negative sample weights, at any scale.

    Returns
    -------
    float
        Of mean 0 and variance about 1 if the weighted source and the target have one distribution.
    """
    pooled = torch.cat([source, target])
    kernel = compute_gaussian_kernel(pooled, pooled, compute_median_squared_distance(pooled))
    kernel += kernel.mean() - kernel.mean(0) - kernel.mean(1, keepdim=True)  # double centering
    kernel.fill_diagonal_(0)
    target_coefficients = target.new_full((len(target),), -1 / len(target))
    e = torch.cat([source_weights / source_weights.sum(), target_coefficients])
    standard_error = (2 * e.square() @ kernel.square() @ e.square()).sqrt()
    return float(e @ kernel @ e / standard_error.clamp_min(1e-30))


def compute_witness_function(source: Tensor, target: Tensor, queries: Tensor) -> Tensor:
    """Evaluate the MMD's witness function at the median bandwidth.

    Parameters
    ----------
    source : Tensor of shape (n, d)
    target : Tensor of shape (m, d)
    queries : Tensor of shape (q, d)

    Returns
    -------
    Tensor of shape (q,)
        The target's mean embedding minus the source's: positive where the target is denser.
    """
    bandwidth = compute_median_squared_distance(torch.cat([source, target]))
    source_embedding = compute_gaussian_kernel(queries, source, bandwidth).mean(1)
    return compute_gaussian_kernel(queries, target, bandwidth).mean(1) - source_embedding


def build_marginal_mmd_coefficients(is_target: Tensor) -> Tensor:
    """Return e, shaped like the mask `is_target`, such that e' Z = mean(source) - mean(target)."""
    return torch.where(is_target, -1 / is_target.sum(), 1 / (~is_target).sum())


def build_mmd_coefficients(labels: Tensor, pseudo_labels: Tensor, class_count: int) -> Tensor:
    """Build the coefficients of the marginal and the class-conditional linear MMDs.

    Parameters
    ----------
    labels : Tensor of shape (n,)
        The classes of the source samples.
    pseudo_labels : Tensor of shape (m,)
        The predicted classes of the target samples.
    class_count : int

    Returns
    -------
    Tensor of shape (n + m, 1 + class_count)
        E, such that for stacked source and target features Z, row 0 of E' Z is the difference of
        the domains' means and row 1 + c is that difference within class c. The column of a class
        that either domain lacks is zero. The MMD matrix of JDA and MEDA is M = E E'.
    """
    memberships = (
        F.pad(F.one_hot(y, class_count), (1, 0), value=1).float() for y in (labels, pseudo_labels)
    )
    source, target = (one_hot / one_hot.sum(0).clamp_min(1) for one_hot in memberships)
    return torch.cat([source, -target]) * (source.any(0) & target.any(0))
