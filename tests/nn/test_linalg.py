import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import given
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from torch.testing import assert_close

from dabias_core.nn import linalg
from tests.nn.samples import SEEDS, SIZES, sample_normal


@given(SEEDS, SIZES)
def test_generalized_eigenvectors_match_scipy(seed, dimension):
    a, b = (x.T @ x for x in (sample_normal(seed + i, 40, dimension) for i in (0, 1)))
    values, vectors = linalg.solve_symmetric_eigenproblem(a, b, 2)
    expected_values, expected_vectors = scipy.linalg.eigh(a.numpy(), b.numpy())
    np.testing.assert_allclose(values, expected_values[:-3:-1])
    np.testing.assert_allclose(vectors.abs(), np.abs(expected_vectors[:, :-3:-1]), atol=1e-8)


def test_eigensolver_drops_the_null_space():
    x = sample_normal(0, 3, 8)
    assert linalg.solve_symmetric_eigenproblem(x.T @ x, count=6)[1].shape == (8, 3)


@given(SEEDS, SIZES, SIZES)
def test_truncated_svd_matches_numpy(seed, row_count, column_count):
    x = sample_normal(seed, row_count, column_count)
    values, vh = linalg.compute_truncated_svd(x, 2)
    _, expected_values, expected_vh = np.linalg.svd(x.numpy())
    np.testing.assert_allclose(values, expected_values, atol=1e-7)
    np.testing.assert_allclose(vh.abs(), np.abs(expected_vh[:2]), atol=1e-6)


def test_pca_scores_match_scikit_learn_and_are_zero_padded():
    x = sample_normal(0, 30) + 5
    scores = linalg.project_onto_principal_axes(x, 6)
    np.testing.assert_allclose(scores[:, :4], PCA().fit_transform(x.numpy()), atol=1e-8)
    assert scores[:, 4:].tolist() == [[0, 0]] * 30


@pytest.mark.parametrize("dimension", [4, 50], ids=["primal", "dual"])
def test_ridge_matches_scikit_learn(dimension):
    x, y = sample_normal(0, 30, dimension) + 2, sample_normal(1, 30, 2)
    queries, alpha = sample_normal(2, 5, dimension), 0.1 * 30 * float(x.var(0, correction=0).mean())
    expected = Ridge(alpha).fit(x.numpy(), y.numpy()).predict(queries.numpy())
    np.testing.assert_allclose(linalg.fit_predict_ridge(x, y, queries), expected)


def test_procrustes_alignment_inverts_a_reflection():
    points = sample_normal(0, 20, 2)
    reflected = points @ torch.tensor([[0.6, 0.8], [0.8, -0.6]]).double()
    assert_close(linalg.align_by_procrustes(reflected, points), points)
