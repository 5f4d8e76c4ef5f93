"""95% intervals for accuracies. They cover test set sampling, not the training seed."""

from math import sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

Z_95 = NormalDist().inv_cdf(0.975)


class Interval(NamedTuple):
    """An estimate, and the bounds of its 95% confidence interval."""

    value: float
    low: float
    high: float


def compute_wilson_interval(proportion: float, count: float) -> Interval:
    """Return Wilson's score interval for a `proportion` of `count` independent samples.

    `count` may be an effective sample size, whereas `scipy.stats.binomtest` needs an integer.
    """
    center = (count * proportion + Z_95**2 / 2) / (count + Z_95**2)
    margin = Z_95 * sqrt(count * proportion * (1 - proportion) + Z_95**2 / 4) / (count + Z_95**2)
    return Interval(proportion, center - margin, center + margin)


def compute_accuracy_interval(correct: np.ndarray) -> Interval:
    """Return the mean of the boolean array `correct`, with Wilson's score interval."""
    return compute_wilson_interval(float(correct.mean()), len(correct))
