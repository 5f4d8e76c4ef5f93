import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from dabias_core.evaluation.intervals import compute_accuracy_interval


@given(st.integers(0, 50), st.integers(1, 50))
def test_accuracy_interval_is_the_wilson_interval(correct_count, error_count):
    sample_count = correct_count + error_count
    interval = compute_accuracy_interval(np.arange(sample_count) < correct_count)
    expected = scipy.stats.binomtest(correct_count, sample_count).proportion_ci(method="wilson")
    assert (interval.low, interval.high) == pytest.approx(tuple(expected), abs=1e-12)
