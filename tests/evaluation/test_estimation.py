"""Estimates of the target's accuracy and class priors without its labels."""

import numpy as np
import pytest

from dabias_core.evaluation.estimation import estimate_class_priors, estimate_target_accuracy


def make_logits(margins):
    return np.c_[margins, np.zeros(len(margins))]


@pytest.mark.parametrize(("error_count", "expected"), [(0, 0.75), (2, 0.5), (5, 0)])
def test_accuracy_estimate_thresholds_margins_at_the_source_error_rate(error_count, expected):
    source, target = make_logits([1, 2, 3, 4, 5]), make_logits([0, 2.5, 3, 9])
    assert estimate_target_accuracy(source, np.arange(5) >= error_count, target) == expected


def test_class_prior_estimate_inverts_the_confusion_matrix():
    labels = np.repeat([0, 1], 1000)
    predictions = np.repeat([0, 1, 1], [600, 400, 1000])  # 40% of class 0 is predicted as 1
    target_predictions = np.repeat([0, 1], [480, 520])
    priors = estimate_class_priors(labels, predictions, target_predictions, 2)
    assert priors == pytest.approx([0.8, 0.2], abs=0.002)
