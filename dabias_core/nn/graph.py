"""Nearest-neighbor graphs and their Laplacian L = D - A, which is never stored as a matrix.

A graph is `edges`, of shape (2, edge_count), which lists each undirected edge once, and `weights`,
of shape (edge_count,), which holds the entries of the adjacency matrix A.
"""

import torch
from torch import Tensor

MAX_BLOCK_ELEMENTS = 2**22  # of the distance matrix in memory at once


def find_nearest_neighbors(x: Tensor, neighbor_count: int) -> tuple[Tensor, Tensor]:
    """Find each row's nearest other rows by exact search.

    Parameters
    ----------
    x : Tensor of shape (n, d)
    neighbor_count : int
        k. It is reduced to n - 1 if it is larger.

    Returns
    -------
    squared_distances : Tensor of shape (n, k)
        In ascending order.
    indices : Tensor of shape (n, k)
    """
    squared_norms, block_size = x.square().sum(1), max(64, MAX_BLOCK_ELEMENTS // len(x))
    blocks = []
    for start in range(0, len(x), block_size):
        # |x_j|^2 - 2 x_i' x_j ranks the neighbors j of x_i as the squared distance does.
        keys = torch.addmm(squared_norms, x[start : start + block_size], x.T, alpha=-2)
        keys.diagonal(start).fill_(torch.inf)
        blocks.append(keys.topk(min(neighbor_count, len(x) - 1), largest=False))
    keys, indices = map(torch.cat, zip(*blocks, strict=True))
    return (keys + squared_norms[:, None]).clamp_min(0), indices


def build_knn_edges(x: Tensor, neighbor_count: int) -> Tensor:
    """Build the symmetrized k-nearest-neighbor graph of the rows of `x`, of shape (n, d).

    Returns
    -------
    Tensor of shape (2, edge_count)
        The pairs i < j in which either row is among the `neighbor_count` nearest to the other.
    """
    n = len(x)
    nodes = torch.arange(n, device=x.device)[:, None]
    _, neighbors = find_nearest_neighbors(x, neighbor_count)
    flat_indices = (nodes.minimum(neighbors) * n + nodes.maximum(neighbors)).unique()
    return torch.stack([flat_indices // n, flat_indices % n])


def compute_degrees(edges: Tensor, node_count: int, weights: Tensor | None = None) -> Tensor:
    """Return the diagonal of D, of shape (node_count,); without `weights`, integer edge counts."""
    if weights is None:
        return edges.flatten().bincount(minlength=node_count)
    i, j = edges
    return weights.new_zeros(node_count).index_add(0, i, weights).index_add(0, j, weights)


def apply_laplacian(
    edges: Tensor, weights: Tensor | float, x: Tensor, add_to: Tensor | None = None
) -> Tensor:
    """Compute the product L X.

    Parameters
    ----------
    edges : Tensor of shape (2, edge_count)
    weights : Tensor of shape (edge_count,), or one weight for all edges
    x : Tensor of shape (n, d)
    add_to : Tensor of shape (n, d), optional
        If given, the product is accumulated into it in place.

    Returns
    -------
    Tensor of shape (n, d)
    """
    i, j = edges
    differences = (x[i] - x[j]) * (weights[:, None] if isinstance(weights, Tensor) else weights)
    product = torch.zeros_like(x) if add_to is None else add_to
    return product.index_add_(0, i, differences).index_add_(0, j, -differences)


def compute_laplacian_form(
    edges: Tensor, weights: Tensor, x: Tensor, normalized: bool = False
) -> Tensor:
    """Compute the quadratic form X' L X, whose trace is the sum of w_ij |x_i - x_j|^2.

    Parameters
    ----------
    edges : Tensor of shape (2, edge_count)
    weights : Tensor of shape (edge_count,)
    x : Tensor of shape (n, d)
    normalized : bool
        Whether to use the symmetric normalized Laplacian D^-1/2 L D^-1/2.

    Returns
    -------
    Tensor of shape (d, d)
    """
    if normalized:
        scaled = x / compute_degrees(edges, len(x), weights).clamp_min(1e-6).sqrt()[:, None]
        return scaled.T @ apply_laplacian(edges, weights, scaled)
    differences = x[edges[0]] - x[edges[1]]
    return differences.T @ (weights[:, None] * differences)
