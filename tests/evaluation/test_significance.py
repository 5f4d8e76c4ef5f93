"""Coverage and false-positive rates of the intervals, by seeded simulation."""

from math import sqrt

import numpy as np
import pytest
from scipy import stats

from dabias_core.evaluation.significance import (
    Observations,
    adjust_p_values_holm,
    compare_paired,
    compute_mean_accuracy_interval,
    run_welch_test,
)

REPETITIONS = 500
# (seed_count, sample_count, seed_std): deterministic, test set dominant, seeds dominant.
DESIGNS = [(1, 300, 0), (3, 60, 0), (3, 200, 0.02), (2, 1000, 0.05), (3, 1000, 0.05)]


def make_grid(values):
    """Wrap a (seeds, samples) array as one task whose samples are independent."""
    return [[Observations(np.asarray(row, int), np.arange(len(row)))] for row in values]


def simulate_correctness(rng, accuracy, seed_count, sample_count, seed_std):
    difficulty = rng.random(sample_count)
    return (difficulty < rng.normal(accuracy, seed_std, (seed_count, 1))).astype(int)


@pytest.mark.parametrize("design", DESIGNS, ids=str)
def test_accuracy_interval_covers_the_true_accuracy(design):
    rng = np.random.default_rng(0)
    grids = (make_grid(simulate_correctness(rng, 0.7, *design)) for _ in range(REPETITIONS))
    coverage = np.mean(
        [low <= 0.7 <= high for _, low, high in map(compute_mean_accuracy_interval, grids)]
    )
    assert 0.93 <= coverage <= 0.99


@pytest.mark.parametrize("design", DESIGNS, ids=str)
@pytest.mark.parametrize("true_gain", [0, 0.1])
def test_gain_interval_covers_the_true_gain(design, true_gain):
    """At true_gain=0, one minus the coverage is the false-positive rate."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(REPETITIONS):
        method, baseline = (
            simulate_correctness(rng, 0.7 + offset, *design) for offset in (true_gain, 0)
        )
        gain = compare_paired(make_grid(method - baseline)).gain
        covered.append(gain.low <= true_gain <= gain.high)
    assert 0.93 <= np.mean(covered) <= 0.99


def test_a_deterministic_method_has_wilsons_interval_at_any_seed_count():
    expected = stats.binomtest(38, 40).proportion_ci(method="wilson")
    for seed_count in (1, 3):
        interval = compute_mean_accuracy_interval(make_grid([np.arange(40) < 38] * seed_count))
        assert (interval.low, interval.high) == pytest.approx(tuple(expected))


def test_views_of_one_original_count_once():
    correct = (np.arange(50) < 40).astype(int)
    repeated = Observations(np.tile(correct, 4), np.tile(np.arange(50), 4))
    assert compute_mean_accuracy_interval([[repeated]]) == pytest.approx(
        compute_mean_accuracy_interval(make_grid([correct]))
    )


def test_one_pair_of_runs_has_agresti_and_mins_interval():
    gain = compare_paired(make_grid([np.repeat([1, -1, 0], [20, 6, 74])])).gain
    margin = stats.t.ppf(0.975, 99) * sqrt(20 + 6 + 1 - 14**2 / 102) / 102
    assert gain == pytest.approx((0.14, 14 / 102 - margin, 14 / 102 + margin))


@pytest.mark.parametrize(
    ("difference", "sample_count", "verdict"),
    [(1, 50, "win"), (-1, 50, "loss"), (0, 50, "tie"), (1, 1, "tie"), (1, 3, "tie")],
)
def test_a_difference_without_variance_gets_the_right_verdict(difference, sample_count, verdict):
    comparison = compare_paired(make_grid(np.full((2, sample_count), difference)))
    assert comparison.verdict == verdict
    assert (comparison.p_value >= 0.05) == (verdict == "tie")
    assert comparison.gain.low < comparison.gain.high
    assert comparison.gain.low <= difference <= comparison.gain.high


def test_the_p_value_is_students_where_seeds_agree():
    comparison = compare_paired(make_grid([np.repeat([1, -1, 0], [20, 6, 74])] * 3))
    expected = 2 * stats.t.sf(14 / sqrt(27 - 14**2 / 102), 99)
    assert comparison.p_value == pytest.approx(expected, rel=1e-3)
    assert comparison.swap_sides().p_value == comparison.p_value


def test_false_positive_rate_is_calibrated_when_tasks_share_test_samples():
    rng, false_positives = np.random.default_rng(0), 0
    for _ in range(400):
        difficulties, accuracies = rng.random((2, 1, 200)), rng.normal(0.7, 0.02, (2, 3, 1))
        first, second = (difficulties < accuracies).astype(int)
        grid = [[Observations(values, np.arange(200))] * 3 for values in first - second]
        false_positives += compare_paired(grid).verdict != "tie"
    assert 5 <= false_positives <= 30


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("first", "second", "t", "degrees_of_freedom"),
    [
        ([0.1, 0.2, 0.3], [0.4, 0.8], -0.4 / sqrt(0.13 / 3), 0.13**2 / (0.01**2 / 2 + 0.12**2)),
        ([0.7, 0.7, 0.7], [0.4, 0.6], 2, 1),
        ([0.4, 0.6], [0.7, 0.7, 0.7], -2, 1),
    ],
)
def test_welch_test_does_not_pool_variances(first, second, t, degrees_of_freedom):
    expected = (t, degrees_of_freedom, 2 * stats.t.sf(abs(t), degrees_of_freedom))
    assert run_welch_test(first, second) == pytest.approx(expected)


@pytest.mark.parametrize(("first", "second"), [([0.1], [0.2, 0.3]), ([0.1] * 3, [0.2] * 3)])
def test_welch_test_is_undefined_without_variance(first, second):
    assert run_welch_test(first, second) is None


def test_holm_correction_is_monotonic():
    assert adjust_p_values_holm([0.04, 0.01, 0.5, 0.03]) == pytest.approx([0.09, 0.04, 0.5, 0.09])
