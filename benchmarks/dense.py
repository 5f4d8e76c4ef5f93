"""The thesis's n-by-n equations in float64: the reference for the tests and the benchmarks.

Capital letters are the thesis's matrices.
"""

from typing import Any

import numpy as np
import scipy.linalg
from numpy import ndarray


def compute_dense_kernel(a: ndarray, b: ndarray, bandwidth: float) -> ndarray:
    """Return the (n, m) Gaussian kernel matrix of `a` (n, d) and `b` (m, d)."""
    a, b = a.astype(float), b.astype(float)
    return np.exp((2 * a @ b.T - (a**2).sum(1)[:, None] - (b**2).sum(1)) / bandwidth)


def center_kernel(kernel: ndarray) -> ndarray:
    """Return H K H, where H is the centering matrix."""
    return kernel - kernel.mean(0) - kernel.mean(1, keepdims=True) + kernel.mean()


def maximize_trace_ratio(
    numerator: ndarray, denominator: ndarray, count: int
) -> tuple[ndarray, ndarray]:
    """Return the `count` leading generalized eigenvalues, and their eigenvectors as columns."""
    values, vectors = scipy.linalg.eigh(numerator, denominator)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def solve_sca(
    x: ndarray, y: ndarray, domains: ndarray, queries: ndarray, bandwidth: float, p: Any
) -> ndarray:
    """Run Algorithm 6, with the departures that docs/methods.md lists.

    Parameters
    ----------
    x : ndarray of shape (n, d)
        The labeled samples, followed by the unlabeled ones.
    y : ndarray of shape (labeled_count,)
    domains : ndarray of shape (n,)
    queries : ndarray of shape (q, d)
    bandwidth : float
    p : thesis_parameters.SCA

    Returns
    -------
    ndarray of shape (q, p.components)
        The features of the queries.
    """
    n, m, uncentered = len(x), len(set(domains)), compute_dense_kernel(x, x, bandwidth)
    K = center_kernel(uncentered)
    domain_sizes, same_domain = np.bincount(domains)[domains], domains[:, None] == domains
    L = np.where(same_domain, m - 1, -1) / (m**2 * np.outer(domain_sizes, domain_sizes))
    P, Q, K_labeled = np.zeros((n, n)), np.zeros((n, n)), K[:, : len(y)]
    for label in set(y):
        K_k = K_labeled[:, y == label]
        n_k, offset = K_k.shape[1], K_k.mean(1) - K_labeled.mean(1)
        P += n_k * np.outer(offset, offset) / len(y)
        Q += K_k @ (np.eye(n_k) - 1 / n_k) @ K_k.T / len(y)
    numerator = (1 - p.beta) / n * K @ K + p.beta * P
    denominator = p.delta * K @ L @ K + K + p.within_weight * Q + 1e-9 * np.eye(n)
    _, B = maximize_trace_ratio(numerator, denominator, p.components)
    return (compute_dense_kernel(queries, x, bandwidth) - uncentered.mean(0)) @ (B - B.mean(0))


def solve_tjm(
    x: ndarray, source_count: int, bandwidth: float, p: Any, iteration_count: int
) -> ndarray:
    """Solve (2.73), and return the (n, p.components) features of `x` on unit-norm directions.

    The first `source_count` rows of `x` are the source. One iteration gives TCA (2.71).
    """
    K, g = center_kernel(compute_dense_kernel(x, x, bandwidth)), np.ones(len(x))
    is_source = np.arange(len(x)) < source_count
    Ke, KHK = K @ np.where(is_source, 1 / source_count, -1 / (len(x) - source_count)), K @ K
    for _ in range(iteration_count):
        denominator = np.outer(Ke, Ke) + p.penalty * np.diag(g)
        values, B = maximize_trace_ratio(KHK, denominator, p.components)
        B = B / np.sqrt(values)
        g = np.where(is_source, 1 / (2 * np.linalg.norm(B, axis=1)), 1)
    return K @ B / np.sqrt((B * (K @ B)).sum(0))
