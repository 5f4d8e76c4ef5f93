"""The two-sample tests agree with reference implementations, and are calibrated."""

import numpy as np
import pytest
import torch
from scipy.stats import mannwhitneyu
from sklearn.metrics import roc_auc_score

from dabias_core.audit.runner import run_audit
from dabias_core.audit.two_sample import run_domain_classifier_test, run_mann_whitney_test
from dabias_core.datasets.importers.assembly import assemble_dataset


def test_weighted_auc_with_ties_matches_scikit_learn():
    rng = np.random.default_rng(0)
    source, target, weights = rng.integers(9, size=50), rng.integers(2, 9, 30), rng.random(50)
    expected = roc_auc_score(
        np.arange(80) >= 50, np.r_[source, target], sample_weight=np.r_[weights, np.ones(30)]
    )
    assert run_mann_whitney_test(source, target, weights).auc == pytest.approx(expected)


def test_unweighted_p_value_without_ties_matches_scipy():
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=50), rng.normal(0.5, size=30)
    expected = mannwhitneyu(target, source, use_continuity=False, method="asymptotic")
    result = run_mann_whitney_test(source, target)
    assert result == pytest.approx((expected.statistic / (50 * 30), expected.pvalue))


def test_auc_interval_covers_chance_under_no_shift():
    rng, positions = np.random.default_rng(0), np.arange(160)
    samples = (torch.from_numpy(rng.normal(size=(160, 10))).float() for _ in range(150))
    intervals = [
        run_domain_classifier_test(x, positions % 2 == 1, positions % 4 > 1, rng).statistics.auc
        for x in samples
    ]
    assert 0.9 < np.mean([low < 0.5 < high for _, low, high in intervals]) < 1


@pytest.mark.slow
def test_false_positive_rate_on_halves_of_one_domain_is_at_most_5_percent(small_digits):
    indices, false_positives = np.flatnonzero(small_digits.get_domain_mask(["0"]))[:160], 0
    for seed in range(100):
        order = np.random.default_rng(seed).permutation(indices)
        labels = [*map(str, small_digits.labels[order[:80]]), *[""] * 80]
        dataset = assemble_dataset(
            "halves",
            ["a"] * 80 + ["b"] * 80,
            labels,
            True,
            images=small_digits.images[order].repeat(3, 1),
        )
        record = run_audit(dataset, dataset.make_task(["a"], "b"), lambda *_: None)
        false_positives += record.is_shifted
    assert false_positives <= 5
