"""Two-sample tests: Mann-Whitney, MMD and the domain classifier. Samples must be independent."""

from math import erfc, sqrt
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dabias_core.evaluation.intervals import Z_95, Interval, compute_accuracy_interval
from dabias_core.nn.domain_classifier import (
    cross_validate_domain_classifier,
    fit_predict_adaptive_ridge,
)
from dabias_core.nn.kernels import compute_gaussian_kernel, compute_median_squared_distance
from dabias_core.nn.mmd import (
    compute_pooled_kernel,
    compute_squared_mmd_from_kernel,
    run_mmd_permutation_test,
)
from dabias_core.store.audits import ShiftStatistics

MAX_MMD_SAMPLES_PER_SIDE = 1000
LANDMARK_COUNT = 200


class MannWhitneyResult(NamedTuple):
    """The result of a Mann-Whitney U test."""

    auc: float  # probability that a target value exceeds a source value; 0.5 is chance
    p_value: float  # two-sided

    @property
    def rank_biserial(self) -> float:
        """The rank-biserial correlation, an effect size from -1 to 1."""
        return 2 * self.auc - 1


def compute_effective_sample_size(weights: np.ndarray) -> float:
    """Return Kish's effective sample size of a sample with these `weights`."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def run_mann_whitney_test(
    source: np.ndarray, target: np.ndarray, source_weights: np.ndarray | None = None
) -> MannWhitneyResult:
    """Run a Mann-Whitney U test with sample weights, which `scipy.stats.mannwhitneyu` lacks.

    The p-value is the normal approximation at the effective sample size. It has no correction for
    ties, so it is conservative for discrete values.

    Parameters
    ----------
    source : ndarray of shape (n,)
    target : ndarray of shape (m,)
    source_weights : ndarray of shape (n,), optional
    """
    weights = np.ones(len(source)) if source_weights is None else source_weights
    order = np.argsort(source)
    source_cdf = np.r_[0, weights[order].cumsum()] / weights.sum()
    # The mean of the left and right limits counts a tie as one half.
    ranks = [np.searchsorted(source[order], target, side) for side in ("left", "right")]
    auc = float(np.mean(source_cdf[np.array(ranks)]))
    n, m = compute_effective_sample_size(weights), len(target)
    null_variance = (n + m + 1) / (12 * n * m)
    return MannWhitneyResult(auc, erfc(abs(auc - 0.5) / sqrt(2 * null_variance)))


class MmdResult(NamedTuple):
    """The result of an MMD permutation test."""

    squared_mmd: float  # unbiased (4.3)
    p_value: float
    domain_scatter: float  # (6.5)


def run_mmd_test(source: Tensor, target: Tensor, rng: np.random.Generator) -> MmdResult:
    """Test `source` (n, d) against `target` (m, d), with a Gaussian kernel of median bandwidth."""
    kernel = compute_pooled_kernel(source, target)
    biased_mmds, p_value = run_mmd_permutation_test(kernel, len(source), rng)
    return MmdResult(
        squared_mmd=float(compute_squared_mmd_from_kernel(kernel, len(source))),
        p_value=p_value,
        domain_scatter=max(0.0, float(biased_mmds[0]) / 4),
    )


def _compute_auc_interval(auc: float, n: int, m: int) -> Interval:
    """Return Hanley and McNeil's 95% interval for the AUC of `n` source and `m` target scores.

    The variance is doubled, because the estimates of the two cross-validation folds are correlated.
    """
    a = min(auc, 1 - 0.5 / min(n, m))  # the variance would be 0 at an AUC of 1
    pair_terms = (n - 1) * (1 - a) / (2 - a) + (m - 1) * a / (1 + a)
    margin = Z_95 * sqrt(2 * a * (1 - a) * (1 + pair_terms) / (n * m))
    return Interval(auc, max(0, auc - margin), min(1, auc + margin))


def _append_landmark_features(x: Tensor, rng: np.random.Generator) -> Tensor:
    """Concatenate `x` and its kernel values at random landmarks, each with total variance 1."""
    landmarks = x[rng.permutation(len(x))[:LANDMARK_COUNT]]
    bandwidth = compute_median_squared_distance(landmarks) / 2
    blocks = (x, compute_gaussian_kernel(x, landmarks, bandwidth))
    return torch.cat([block / block.var(0).sum().sqrt().clamp_min(1e-9) for block in blocks], dim=1)


class DomainClassifierResult(NamedTuple):
    """The result of a classifier two-sample test."""

    statistics: ShiftStatistics
    scores: np.ndarray  # out-of-fold, of shape (n,); positive means target
    p_value: float  # one-sided


def run_domain_classifier_test(
    x: Tensor, is_target: np.ndarray, is_test_fold: np.ndarray, rng: np.random.Generator
) -> DomainClassifierResult:
    """Cross-validate a ridge domain classifier in two folds, and also run the MMD test.

    Parameters
    ----------
    x : Tensor of shape (n, d)
        Samples in random order: the MMD test takes the first of each side.
    is_target : boolean ndarray of shape (n,)
    is_test_fold : boolean ndarray of shape (n,)
        Each fold must contain both sides. The p-value comes from this fold alone, because the
        scores of the two folds are not independent.
    rng : Generator
        Draws the kernel landmarks and the MMD permutations.
    """
    scores = cross_validate_domain_classifier(
        _append_landmark_features(x, rng),
        torch.from_numpy(is_target),
        torch.from_numpy(is_test_fold),
        fit_predict_adaptive_ridge,
    ).numpy()
    is_source, is_correct = ~is_target, (scores > 0) == is_target
    recalls = [compute_accuracy_interval(is_correct[mask]) for mask in (is_source, is_target)]
    accuracy, accuracy_low, accuracy_high = np.mean(recalls, axis=0)
    source_count, target_count = int(is_source.sum()), int(is_target.sum())
    auc = run_mann_whitney_test(scores[is_source], scores[is_target]).auc
    mmd = run_mmd_test(
        x[is_source][:MAX_MMD_SAMPLES_PER_SIDE], x[is_target][:MAX_MMD_SAMPLES_PER_SIDE], rng
    )
    statistics = ShiftStatistics(
        samples=(source_count, target_count),
        accuracy=(accuracy, accuracy_low, accuracy_high),
        auc=_compute_auc_interval(auc, source_count, target_count),
        a_distance=max(0, 2 * (2 * accuracy - 1)),
        mmd=mmd.squared_mmd,
        mmd_p_value=mmd.p_value,
        domain_scatter=mmd.domain_scatter,
    )
    test = run_mann_whitney_test(scores[is_test_fold & is_source], scores[is_test_fold & is_target])
    return DomainClassifierResult(statistics, scores, test.p_value / 2 if test.auc > 0.5 else 1)
