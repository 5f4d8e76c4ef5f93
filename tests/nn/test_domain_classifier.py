import numpy as np
import pytest
import torch
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

from dabias_core.nn.domain_classifier import (
    cross_validate_domain_classifier,
    estimate_importance_weights,
    fit_predict_adaptive_ridge,
    fit_predict_knn,
)
from dabias_core.nn.linalg import fit_predict_ridge
from tests.nn.samples import sample_normal

IS_TARGET = torch.arange(400) >= 300
FOLD = torch.arange(400) % 2 == 1


def test_knn_scores_match_scikit_learn():
    z = sample_normal(0, 400) + IS_TARGET[:, None]
    folds = PredefinedSplit(FOLD.numpy())
    expected = cross_val_predict(
        KNeighborsRegressor(5), z.numpy(), 1.0 * IS_TARGET.numpy(), cv=folds
    )
    scores = cross_validate_domain_classifier(z, IS_TARGET, FOLD, fit_predict_knn)
    np.testing.assert_allclose(scores, expected - IS_TARGET.double().mean().item(), atol=1e-12)


@pytest.mark.parametrize("fit_predict", [fit_predict_ridge, fit_predict_adaptive_ridge])
@pytest.mark.parametrize(("shift", "expected_accuracy"), [(0, 0.5), (1, 1)])
def test_ridge_scores_are_out_of_fold(fit_predict, shift, expected_accuracy):
    z = sample_normal(0, 400, 500) + shift * IS_TARGET[:, None]  # any labels are separable
    correct = (cross_validate_domain_classifier(z, IS_TARGET, FOLD, fit_predict) > 0) == IS_TARGET
    assert float(correct.double().mean()) == pytest.approx(expected_accuracy, abs=0.08)


def test_importance_weights_approximate_the_density_ratio():
    torch.manual_seed(0)
    source, target = torch.randn(2000, 3), torch.randn(1000, 3) + torch.tensor([0.7, 0, 0])
    expected_log_ratio = 0.7 * source[:, 0] - 0.7**2 / 2
    weights = estimate_importance_weights(source, target)
    assert (weights.log() - expected_log_ratio).abs().mean() < 0.1
