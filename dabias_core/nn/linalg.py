"""Eigenproblems, matrix functions and least squares.

Decompositions run in double precision, on the CPU for MPS tensors because MPS lacks float64.
Results have the device and dtype of the input.
"""

import torch
from torch import Tensor
from torch.nn import functional as F


def _to_float64(matrix: Tensor) -> Tensor:
    return (matrix.cpu() if matrix.is_mps else matrix).double()


def _canonicalize_signs(columns: Tensor) -> Tensor:
    """Make each column's largest entry positive, since an eigenvector's sign is arbitrary."""
    return columns * columns.gather(0, columns.abs().argmax(0, keepdim=True)).sign()


def build_identity(x: Tensor) -> Tensor:
    """Return the (d, d) identity matrix with the device and dtype of `x`, of shape (n, d)."""
    return torch.eye(x.shape[1], device=x.device, dtype=x.dtype)


def solve_symmetric_eigenproblem(
    a: Tensor, b: Tensor | None = None, count: int | None = None
) -> tuple[Tensor, Tensor]:
    """Find the leading solutions of A v = lambda B v, normalized so that v' B v = 1.

    Parameters
    ----------
    a : symmetric Tensor of shape (d, d)
    b : positive definite Tensor of shape (d, d), optional
        The identity by default.
    count : int, optional
        The maximum number of solutions. Those beyond the numerical rank are always dropped.

    Returns
    -------
    eigenvalues : Tensor of shape (k,)
        In descending order, with k >= 1.
    eigenvectors : Tensor of shape (d, k)
    """
    matrix = _to_float64(a)
    if b is not None:  # with B = L L', reduce to the standard problem of L^-1 A L^-T
        lower = torch.linalg.cholesky(_to_float64(b))
        matrix = torch.linalg.solve_triangular(lower, matrix, upper=False)
        matrix = torch.linalg.solve_triangular(lower, matrix.T, upper=False)
    values, vectors = torch.linalg.eigh(matrix)
    rank = int((values > values[-1] * 10 * torch.finfo(a.dtype).eps).sum())
    k = max(1, min(rank, count or rank))
    values, vectors = values[-k:].flip(0), vectors[:, -k:].flip(1)
    if b is not None:
        vectors = torch.linalg.solve_triangular(lower.T, vectors, upper=True)
    return values.to(a), _canonicalize_signs(vectors).to(a)


def solve_nonsymmetric_eigenproblem(a: Tensor, b: Tensor, count: int) -> Tensor:
    """Find the solutions of A v = lambda B v with the largest real parts of lambda.

    Parameters
    ----------
    a : Tensor of shape (d, d)
    b : positive definite Tensor of shape (d, d)
    count : int

    Returns
    -------
    Tensor of shape (d, min(count, d))
        Real vectors with v' B v = 1. A complex conjugate pair is replaced by its real and
        imaginary parts, which span the same plane.
    """
    values, vectors = torch.linalg.eig(torch.linalg.solve(_to_float64(b), _to_float64(a)))
    vectors = torch.where(values.imag < 0, vectors.imag, vectors.real)
    vectors = vectors[:, values.real.argsort(descending=True, stable=True)[:count]]
    norms = (vectors * (_to_float64(b) @ vectors)).sum(0).sqrt()
    return _canonicalize_signs(vectors / norms).to(a)


def compute_regularized_inverse(matrix: Tensor, ridge: float = 1e-7) -> Tensor:
    """Return (A + ridge * max(diag(A)) * I)^-1 for a positive semi-definite `matrix` A."""
    values, vectors = torch.linalg.eigh(_to_float64(matrix))
    values = values.clamp_min(0) + ridge * float(matrix.diagonal().max()) + 1e-30
    return (vectors / values @ vectors.T).to(matrix)


def compute_matrix_power(matrix: Tensor, exponent: float) -> Tensor:
    """Raise a symmetric positive definite `matrix` to a real `exponent`."""
    values, vectors = torch.linalg.eigh(_to_float64(matrix))
    return (vectors * values.clamp_min(1e-30) ** exponent @ vectors.T).to(matrix)


def shrink_singular_values(matrix: Tensor, threshold: float) -> Tensor:
    """Soft-threshold the singular values: argmin_F threshold * |F|_* + |F - matrix|^2 / 2."""
    u, singular_values, vh = torch.linalg.svd(_to_float64(matrix), full_matrices=False)
    return (u * (singular_values - threshold).relu() @ vh).to(matrix)


def compute_truncated_svd(x: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Compute all singular values and the leading right singular vectors.

    It decomposes the smaller Gram matrix, which is several times faster than an SVD of `x`.

    Parameters
    ----------
    x : Tensor of shape (n, d)
    count : int
        The maximum number of singular vectors.

    Returns
    -------
    singular_values : Tensor of shape (min(n, d),)
        In descending order.
    vh : Tensor of shape (min(count, n, d), d)
        The right singular vectors, as rows.
    """
    matrix = _to_float64(x)
    is_wide = len(matrix) < matrix.shape[1]
    values, vectors = torch.linalg.eigh(matrix @ matrix.T if is_wide else matrix.T @ matrix)
    vectors = vectors[:, -count:].flip(1)
    if is_wide:
        vectors = F.normalize(matrix.T @ vectors, dim=0, eps=1e-30)
    return values.flip(0).clamp_min(0).sqrt().to(x), _canonicalize_signs(vectors).T.to(x)


def compute_principal_axes(x: Tensor, count: int) -> Tensor:
    """Return the principal axes of `x` (n, d) as (d, k), for k = min(count, numerical rank)."""
    singular_values, axes = compute_truncated_svd(x - x.mean(0), count)
    rank = int((singular_values > 1e-4 * singular_values[0]).sum())
    return axes[: max(1, rank)].T


def project_onto_principal_axes(x: Tensor, count: int) -> Tensor:
    """Return the PCA scores of `x` (n, d) as (n, count), zero-padded if count > min(n, d)."""
    centered = x - x.mean(0)
    _, axes = compute_truncated_svd(centered, count)
    return F.pad(centered @ axes.T, (0, count - len(axes)))


def fit_predict_ridge(x: Tensor, targets: Tensor, queries: Tensor, strength: float = 0.1) -> Tensor:
    """Fit a ridge regression with an intercept, and return its predictions.

    Parameters
    ----------
    x : Tensor of shape (n, d)
    targets : Tensor of shape (n,) or (n, k)
    queries : Tensor of shape (q, d)
    strength : float
        The L2 penalty, in units of n times the mean variance of the columns of `x`.

    Returns
    -------
    Tensor of shape (q,) or (q, k)
    """
    x_mean, target_mean = x.mean(0), targets.mean(0)
    x, targets = x - x_mean, targets - target_mean
    use_dual = len(x) < x.shape[1]  # the smaller system, with the same solution
    gram = _to_float64(x @ x.T if use_dual else x.T @ x)
    gram.diagonal().add_(strength * gram.trace() / x.shape[1] + 1e-30)
    solution = torch.linalg.solve(gram, _to_float64(targets if use_dual else x.T @ targets)).to(x)
    return (queries - x_mean) @ (x.T @ solution if use_dual else solution) + target_mean


def align_by_procrustes(points: Tensor, reference: Tensor) -> Tensor:
    """Rotate or reflect centered `points` (n, d) to minimize their distance to `reference`."""
    u, _, vh = torch.linalg.svd(_to_float64(points.T @ reference))
    return points @ (u @ vh).to(points)
