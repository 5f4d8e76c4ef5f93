import numpy as np
import pytest
import torch
from scipy.sparse.csgraph import laplacian
from sklearn.neighbors import NearestNeighbors, kneighbors_graph

from dabias_core.nn import graph
from tests.nn.samples import sample_normal


def test_nearest_neighbors_match_scikit_learn_across_blocks(monkeypatch):
    monkeypatch.setattr(graph, "MAX_BLOCK_ELEMENTS", 1)
    x = sample_normal(0, 150)
    squared_distances, indices = graph.find_nearest_neighbors(x, 3)
    distances, expected_indices = NearestNeighbors(n_neighbors=3).fit(x.numpy()).kneighbors()
    np.testing.assert_array_equal(indices, expected_indices)
    np.testing.assert_allclose(squared_distances, distances**2)


def test_edges_are_the_symmetrized_knn_graph():
    x = sample_normal(0, 30)
    adjacency = kneighbors_graph(x.numpy(), 3).toarray()
    adjacency, edges = np.maximum(adjacency, adjacency.T), graph.build_knn_edges(x, 3)
    np.testing.assert_array_equal(edges, np.triu(adjacency).nonzero())
    np.testing.assert_array_equal(graph.compute_degrees(edges, 30), adjacency.sum(1))


@pytest.fixture
def weighted_graph():
    """Node features, edges, edge weights and the dense adjacency matrix."""
    x = sample_normal(0, 30)
    i, j = edges = graph.build_knn_edges(x, 3)
    weights, adjacency = sample_normal(1, len(i))[:, 0].exp(), torch.zeros(30, 30).double()
    adjacency[i, j] = adjacency[j, i] = weights
    return x, edges, weights, adjacency.numpy()


def test_laplacian_product_matches_scipy(weighted_graph):
    x, edges, weights, adjacency = weighted_graph
    expected = laplacian(adjacency) @ x.numpy()
    np.testing.assert_allclose(graph.apply_laplacian(edges, weights, x), expected)
    accumulated = graph.apply_laplacian(edges, 2.0, x, add_to=torch.ones_like(x))
    np.testing.assert_allclose(accumulated, 1 + laplacian(2.0 * (adjacency > 0)) @ x.numpy())


@pytest.mark.parametrize("normalized", [False, True])
def test_laplacian_form_matches_scipy(weighted_graph, normalized):
    x, edges, weights, adjacency = weighted_graph
    expected = x.numpy().T @ laplacian(adjacency, normed=normalized) @ x.numpy()
    actual = graph.compute_laplacian_form(edges, weights, x, normalized)
    np.testing.assert_allclose(actual, expected)
