"""95% intervals and tests over both test samples and seeds, and the definition of a tie."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import hypot, sqrt
from typing import Literal, NamedTuple, Self

import numpy as np

from dabias_core.evaluation.intervals import Interval, compute_wilson_interval

SIGNIFICANCE_LEVEL = 0.05
Verdict = Literal["win", "tie", "loss"]


class Observations(NamedTuple):
    """One value per test sample, for one task and seed."""

    values: np.ndarray  # correctness (0 or 1), or its difference between two runs (-1, 0 or 1)
    origins: np.ndarray  # samples made from one original share an id and are not independent


type ObservationGrid = Sequence[Sequence[Observations]]  # indexed by seed, then by task


class Variance(NamedTuple):
    """The estimated variance of a mean."""

    value: float
    degrees_of_freedom: float

    def compute_margin(self, level: float = SIGNIFICANCE_LEVEL) -> float:
        """Return the half-width of the t interval with coverage 1 - `level`."""
        from scipy.special import stdtrit  # slow to import

        return -float(stdtrit(max(1, self.degrees_of_freedom), level / 2)) * sqrt(self.value)


class _Moments(NamedTuple):
    mean: float
    seed_variance: Variance
    sampling_variance: float
    sample_count: float  # of independent samples with equal weights (Kish's effective size)


def _compute_variance_of_mean(values: Sequence[float]) -> Variance:
    variance = np.var(values, ddof=1) / len(values) if np.ptp(values) else 0
    return Variance(float(variance), len(values) - 1)


def _compute_moments(grid: ObservationGrid) -> _Moments:
    """Average over samples, tasks and seeds. The sampling variance is clustered by original."""
    seed_means = [float(np.mean([cell.values.mean() for cell in tasks])) for tasks in grid]
    cells = [cell for tasks in grid for cell in tasks]
    sizes = [len(cell.values) for cell in cells]
    weights = np.repeat(1 / np.array(sizes), sizes) / len(cells)
    residuals = np.concatenate([cell.values - cell.values.mean() for cell in cells])
    _, clusters = np.unique(np.concatenate([cell.origins for cell in cells]), return_inverse=True)
    return _Moments(
        mean=float(np.mean(seed_means)),
        seed_variance=_compute_variance_of_mean(seed_means),
        sampling_variance=float(np.square(np.bincount(clusters, weights * residuals)).sum()),
        sample_count=float(1 / np.square(np.bincount(clusters, weights)).sum()),
    )


def compute_mean_accuracy_interval(grid: ObservationGrid) -> Interval:
    """Return the mean of 0/1 observations, with a 95% interval over test samples and seeds.

    Wilson's interval at the effective sample size covers the test set. The t interval over seeds
    is added to each side in quadrature.
    """
    mean, seed_variance, sampling_variance, sample_count = _compute_moments(grid)
    # The terms in 1 / sample_count make the ratio equal sample_count where nothing varies.
    effective_count = (mean * (1 - mean) + 1 / sample_count) / (
        sampling_variance + 1 / sample_count**2
    )
    wilson = compute_wilson_interval(mean, effective_count)
    seed_margin = seed_variance.compute_margin()
    return Interval(
        mean,
        max(0, mean - hypot(mean - wilson.low, seed_margin)),
        min(1, mean + hypot(wilson.high - mean, seed_margin)),
    )


@dataclass(frozen=True)
class Comparison:
    """The gain in accuracy of one method over another, paired by seed, task and test sample."""

    difference: float
    center: float  # of the interval: the difference, shrunk toward zero
    sampling_variance: Variance
    seed_variance: Variance
    seed_count: int

    def _compute_margin(self, level: float) -> float:
        """Add the two t margins in quadrature (Banerjee's interval).

        Satterthwaite's pooled degrees of freedom would undercover with two or three seeds.
        """
        variances = (self.sampling_variance, self.seed_variance)
        return hypot(*(variance.compute_margin(level) for variance in variances))

    @property
    def gain(self) -> Interval:
        """The difference in accuracy, with its 95% interval."""
        margin = self._compute_margin(SIGNIFICANCE_LEVEL)
        return Interval(
            self.difference, max(-1, self.center - margin), min(1, self.center + margin)
        )

    @property
    def verdict(self) -> Verdict:
        """The only definition of a tie: the gain's 95% interval includes zero."""
        gain = self.gain
        return "win" if gain.low > 0 else "loss" if gain.high < 0 else "tie"

    @property
    def method_verdict(self) -> Verdict | Literal["undecided"]:
        """The verdict on the methods, not on these runs. One seed cannot show a win or a loss."""
        return "undecided" if self.seed_count == 1 and self.verdict != "tie" else self.verdict

    @property
    def p_value(self) -> float:
        """The largest level whose interval includes zero, to 0.01%, and at least 1e-30."""
        low, high = 1e-30, 1.0
        for _ in range(20):  # geometric bisection
            level = sqrt(low * high)
            includes_zero = self._compute_margin(level) >= abs(self.center)
            low, high = (level, high) if includes_zero else (low, level)
        return high

    def swap_sides(self) -> Self:
        """Return the comparison of the second method with the first."""
        return replace(self, difference=-self.difference, center=-self.center)


def compare_paired(grid: ObservationGrid) -> Comparison:
    """Test the mean of -1/0/1 differences in correctness.

    As in Agresti and Min's interval, half a sample is added to each cell of the 2 x 2 table, so
    the standard error is never zero.
    """
    mean, seed_variance, variance, count = _compute_moments(grid)
    shrinkage = count / (count + 2)
    adjusted_variance = (count**2 * variance + 1 + 2 * shrinkage * mean**2) / (count + 2) ** 2
    sampling_variance = Variance(adjusted_variance, count - 1)
    return Comparison(mean, shrinkage * mean, sampling_variance, seed_variance, len(grid))


class WelchTest(NamedTuple):
    """The result of Welch's two-sided t test."""

    t: float
    degrees_of_freedom: float
    p_value: float


def run_welch_test(first: Sequence[float], second: Sequence[float]) -> WelchTest | None:
    """Test whether two samples have equal means, without assuming equal variances.

    Return None if a sample has fewer than two values, or if both are constant.
    """
    from scipy.stats import ttest_ind  # slow to import

    if min(len(first), len(second)) < 2 or not (np.ptp(first) or np.ptp(second)):
        return None
    # SciPy warns of cancellation in the variance of a constant sample, unless the constant is 0.
    offset = second[0] if np.ptp(first) else first[0]
    result = ttest_ind(np.subtract(first, offset), np.subtract(second, offset), equal_var=False)
    return WelchTest(float(result.statistic), float(result.df), float(result.pvalue))


def adjust_p_values_holm(p_values: Sequence[float]) -> list[float]:
    """Return `p_values` after Holm's correction, which controls the family-wise error rate."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.maximum.accumulate(scaled).clip(max=1)
    return adjusted.tolist()
