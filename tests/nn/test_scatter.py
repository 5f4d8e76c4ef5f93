import numpy as np
import torch
from hypothesis import given
from torch.testing import assert_close

from dabias_core.nn.scatter import compute_between_class_scatter, compute_within_class_scatter
from tests.nn.samples import SEEDS, SIZES, sample_normal


@given(SEEDS, SIZES, SIZES)
def test_between_and_within_class_scatter_sum_to_the_covariance(seed, row_count, class_count):
    z = sample_normal(seed, row_count)
    labels = 3 * torch.from_numpy(np.random.default_rng(seed).integers(class_count, size=row_count))
    total = compute_between_class_scatter(z, labels) + compute_within_class_scatter(z, labels)
    assert_close(total, torch.cov(z.T, correction=0))
