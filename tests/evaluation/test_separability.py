"""Domain separability and class separation, the metrics under each embedding."""

import pytest
import torch

from dabias_core.evaluation.feature_metrics import (
    compute_class_separation,
    compute_domain_separability,
)


@pytest.mark.parametrize(
    ("transform", "expected"),
    [(lambda z: z, 0.5), (lambda z: z + 3, 1), (lambda z: z / 10, 1)],
    ids=["no shift", "mean shift", "variance shift"],
)
def test_domain_separability_detects_mean_and_variance_shifts(transform, expected):
    torch.manual_seed(0)
    z = torch.cat([torch.randn(500, 4), transform(torch.randn(500, 4))])
    separability = compute_domain_separability(z, torch.arange(1000) >= 500, torch.arange(1000))
    assert separability == pytest.approx(expected, abs=0.06)


def test_duplicates_across_domains_do_not_lower_separability_below_chance():
    torch.manual_seed(0)
    z, groups = torch.randn(300, 100).repeat(2, 1), torch.arange(300).repeat(2)
    separability = compute_domain_separability(z, torch.arange(600) >= 300, groups)
    assert separability == pytest.approx(0.5, abs=0.02)


def test_class_separation_is_the_between_class_fraction_of_variance():
    z = torch.tensor([[-3.0], [-1.0], [1.0], [3.0]])
    assert compute_class_separation(z, torch.tensor([0, 0, 1, 1])) == pytest.approx(4 / 5)
