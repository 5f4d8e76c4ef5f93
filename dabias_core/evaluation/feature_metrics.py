"""Metrics of a representation, computed in the full feature space and not in a 2-D projection."""

import torch
from torch import Tensor

from dabias_core.datasets.splits import assign_group_folds
from dabias_core.nn.domain_classifier import cross_validate_domain_classifier, fit_predict_knn
from dabias_core.nn.linalg import fit_predict_ridge
from dabias_core.nn.scatter import compute_between_class_scatter


def compute_domain_separability(z: Tensor, is_target: Tensor, origins: Tensor) -> float:
    """Return the cross-validated balanced accuracy of a domain classifier; 0.5 is chance.

    It is the better of a ridge and a k-nearest-neighbor classifier, because a linear classifier
    cannot separate domains that have the same mean.

    Parameters
    ----------
    z : Tensor of shape (n, d)
    is_target : bool Tensor of shape (n,)
    origins : integer Tensor of shape (n,)
        Samples derived from one original share an id, and are kept in the same fold.
    """
    folds = assign_group_folds(origins.cpu().numpy(), 2, order="id")
    is_first_fold = torch.from_numpy(folds == 0).to(z.device)

    accuracies = []
    for fit_predict in (fit_predict_ridge, fit_predict_knn):
        predicted = cross_validate_domain_classifier(z, is_target, is_first_fold, fit_predict) > 0
        target_recall = predicted[is_target].float().mean()
        source_recall = (~predicted[~is_target]).float().mean()
        accuracies.append(float(target_recall + source_recall) / 2)
    return max(accuracies)


def compute_class_separation(z: Tensor, labels: Tensor) -> float:
    """Return the between-class fraction of the variance of `z` (n, d), from 0 to 1."""
    total_variance = z.var(0, correction=0).sum().clamp_min(1e-30)
    return float(compute_between_class_scatter(z, labels).trace() / total_variance)
