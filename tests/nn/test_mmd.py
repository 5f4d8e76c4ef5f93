from itertools import permutations, product

import numpy as np
import pytest
import torch
from hypothesis import given
from scipy.spatial.distance import pdist
from torch.testing import assert_close

from dabias_core.nn import mmd
from dabias_core.nn.kernels import compute_median_squared_distance
from tests.nn.samples import SEEDS, SIZES, sample_normal


@given(SEEDS, SIZES, SIZES)
def test_squared_mmd_matches_equation_4_3(seed, n, m):
    source, target = sample_normal(seed, n), sample_normal(seed + 1, m) + 0.5

    def average_kernel(pairs):
        return np.mean([np.exp(-float((x - y).square().sum()) / 3) for x, y in pairs])

    expected = (
        average_kernel(permutations(source, 2))
        + average_kernel(permutations(target, 2))
        - 2 * average_kernel(product(source, target))
    )
    assert float(mmd.compute_squared_mmd(source, target, 3)) == pytest.approx(expected, abs=1e-12)


def test_squared_mmd_has_a_finite_gradient_for_duplicate_samples():
    source = torch.ones(4, 3, requires_grad=True)
    mmd.compute_squared_mmd(source, torch.ones(5, 3), 1).backward()
    assert source.grad.isfinite().all()


def test_median_heuristic_excludes_the_diagonal():
    x = sample_normal(0, 6)
    expected = np.median(pdist(x.numpy(), "sqeuclidean"))
    assert float(compute_median_squared_distance(x)) == pytest.approx(expected)


def test_all_forms_of_the_gaussian_mmd_agree():
    source, target = sample_normal(0, 30).float(), sample_normal(1, 20).float() + 1
    bandwidth = compute_median_squared_distance(torch.cat([source, target]))
    kernel = mmd.compute_pooled_kernel(source, target)
    unbiased = mmd.compute_squared_mmd(source, target, bandwidth)
    assert_close(mmd.compute_squared_mmd_from_kernel(kernel, 30), unbiased)

    biased = mmd.compute_squared_mmd(source, target, bandwidth, unbiased=False)
    statistics, p_value = mmd.run_mmd_permutation_test(kernel, 30, np.random.default_rng(0))
    assert_close(statistics[0], biased)
    assert p_value == 1 / (1 + mmd.PERMUTATION_COUNT)

    on_source, on_target = (
        mmd.compute_witness_function(source, target, queries) for queries in (source, target)
    )
    assert_close(on_target.mean() - on_source.mean(), biased)


def test_z_score_is_standardized_under_the_null_hypothesis():
    z_scores = [
        mmd.compute_mmd_z_score(
            sample_normal(seed, 40), sample_normal(seed + 200, 30), torch.ones(40).double()
        )
        for seed in range(200)
    ]
    assert np.mean(z_scores) == pytest.approx(0, abs=0.2)
    assert np.std(z_scores) == pytest.approx(1, abs=0.25)


def test_coefficients_give_the_differences_of_the_means():
    source, target = sample_normal(0, 6).float(), sample_normal(1, 4).float()
    labels, pseudo_labels = torch.tensor([0, 0, 1, 1, 2, 2]), torch.tensor([0, 1, 1, 1])
    pooled = torch.cat([source, target])
    expected = [
        source.mean(0) - target.mean(0),
        source[:2].mean(0) - target[0],
        source[2:4].mean(0) - target[1:].mean(0),
        torch.zeros(4),  # the target lacks class 2
    ]
    coefficients = mmd.build_mmd_coefficients(labels, pseudo_labels, 3)
    assert_close(coefficients.T @ pooled, torch.stack(expected))
    assert_close(mmd.build_marginal_mmd_coefficients(torch.arange(10) >= 6) @ pooled, expected[0])
    assert_close(mmd.compute_linear_mmd(source, target), expected[0].square().sum())
