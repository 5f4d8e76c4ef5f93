"""Domain classifiers, which predict whether a sample comes from the source or from the target."""

from collections.abc import Callable

import torch
from torch import Tensor

from dabias_core.nn.classifiers import fit_logistic_regression
from dabias_core.nn.kernels import compute_squared_distances, subsample_evenly
from dabias_core.nn.linalg import compute_principal_axes, fit_predict_ridge

# (training features, training targets, query features) -> predictions for the queries
Regressor = Callable[[Tensor, Tensor, Tensor], Tensor]

DENSITY_RATIO_COMPONENT_COUNT = 20
PCA_MAX_SAMPLES = 2000
MAX_IMPORTANCE_WEIGHT = 10


def fit_predict_knn(x: Tensor, targets: Tensor, queries: Tensor, neighbor_count: int = 5) -> Tensor:
    """Return, for each of the `queries` (q, d), the mean target of its nearest rows of `x`."""
    distances = compute_squared_distances(queries, x)
    return targets[distances.topk(min(neighbor_count, len(x)), largest=False).indices].mean(1)


def fit_predict_adaptive_ridge(x: Tensor, targets: Tensor, queries: Tensor) -> Tensor:
    """Call `fit_predict_ridge` with a penalty that grows with the features per training sample."""
    return fit_predict_ridge(x, targets, queries, strength=0.1 + 3 * x.shape[1] / len(x))


def cross_validate_domain_classifier(
    z: Tensor, is_target: Tensor, fold: Tensor, fit_predict: Regressor = fit_predict_ridge
) -> Tensor:
    """Compute out-of-fold domain scores by 2-fold cross-validation.

    Parameters
    ----------
    z : Tensor of shape (n, d)
        The features of both domains.
    is_target : bool Tensor of shape (n,)
    fold : bool Tensor of shape (n,)
        Each sample's fold. Views of one original must be in the same fold.
    fit_predict : callable
        The regressor of the 0/1 domain label: `fit_predict_ridge`, `fit_predict_adaptive_ridge`
        or `fit_predict_knn`.

    Returns
    -------
    Tensor of shape (n,)
        The prediction minus the training fold's target fraction. A positive score means "target".
    """
    scores = z.new_empty(len(z))
    for held_out in (fold, ~fold):
        domain_labels = is_target[~held_out].to(z.dtype)
        predictions = fit_predict(z[~held_out], domain_labels, z[held_out])
        scores[held_out] = predictions - domain_labels.mean()
    return scores


def estimate_importance_weights(source: Tensor, target: Tensor) -> Tensor:
    """Estimate p_target(x) / p_source(x) by a logistic domain classifier (Bickel et al., 2007).

    The classifier sees only the leading principal components, and the weights are clipped. In the
    full space two domains barely overlap, and one sample would receive all the weight.

    Parameters
    ----------
    source : Tensor of shape (n, ...)
    target : Tensor of shape (m, ...)

    Returns
    -------
    Tensor of shape (n,)
        The odds of each source sample, normalized to mean 1 and clipped at `MAX_IMPORTANCE_WEIGHT`.
    """
    x = torch.cat([source, target]).flatten(1)
    axes = compute_principal_axes(
        subsample_evenly(x, PCA_MAX_SAMPLES), DENSITY_RATIO_COMPONENT_COUNT
    )
    z, is_target = x @ axes, torch.arange(len(x), device=x.device) >= len(source)
    classifier = fit_logistic_regression(z, is_target.long(), class_count=2)
    log_odds = classifier(z[: len(source)]).diff()[:, 0]
    return (len(source) * log_odds.softmax(0)).clamp_max(MAX_IMPORTANCE_WEIGHT)
