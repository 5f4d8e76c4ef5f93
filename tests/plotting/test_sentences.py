"""Summary sentences are true for ties, degenerate values, missing labels and tables."""

from types import SimpleNamespace

import numpy as np
import pytest

from dabias_core.plotting.sentences import comparison, inspection
from dabias_core.plotting.sentences.extremes import describe_extreme
from dabias_core.plotting.sentences.nouns import get_input_noun, get_sample_noun

NAN = float("nan")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"A": 0.6, "B": 0.9}, "Error is lowest for A (60%)."),
        ({"A": 0.601, "B": 0.9, "C": 0.599}, "Error is lowest for A and C (60%)."),
        ({"A": 1.0, "B": 0.999}, "Error is 100% for every run."),
        ({"A": 0.0, "B": 0.0}, "Error is 0% for every run."),
        ({"A": 0.6}, "Error is 60% for A."),
        ({"A": NAN, "B": 0.9, "C": None}, "Error is 90% for B."),
        ({"A": NAN, "B": 0.9, "C": 0.2}, "Error is lowest for C (20%)."),
        ({"A": NAN}, "Error is unknown."),
        ({}, "Error is unknown."),
        (dict.fromkeys("ABCDEF", 0) | {"G": 1}, "Error is lowest for A, B, C and 3 others (0%)."),
    ],
)
def test_a_superlative_is_used_only_if_not_all_values_tie(values, expected):
    assert describe_extreme("Error", values, "lowest", "{:.0%}") == expected


def test_a_table_has_rows_and_columns(small_digits, small_vectors):
    assert (get_sample_noun(small_digits), get_input_noun(small_digits)) == ("image", "pixel")
    assert (get_sample_noun(small_vectors), get_input_noun(small_vectors)) == ("row", "column")


@pytest.mark.parametrize(
    ("separabilities", "expected"),
    [
        ({"A": 1.0, "B": 1.0}, "No run mixes the domains: separability is 100%."),
        ({"A": 1.0, "B": 0.98}, "No run mixes the domains: separability is at least 98%."),
        ({"A": 1.0}, "A does not mix the domains: separability is 100%."),
        ({"A": 1.0, "B": 0.7}, "Domain separability is lowest for B (70%)."),
        ({"A": 0.47, "B": 0.52}, "Domain separability is no better than about chance for A and B."),
        ({"A": NAN}, "Domain separability is unknown."),
    ],
)
def test_domain_mixing_is_described_by_its_thresholds(separabilities, expected):
    assert inspection.describe_domain_mixing(separabilities) == expected


def test_runs_without_a_baseline_are_not_ranked():
    scores = [SimpleNamespace(comparison=None)] * 2
    assert "no gain to report" in comparison.describe_gains(scores)


def test_a_perfect_run_has_no_hardest_class_and_no_confusion():
    confusions, classes = {"A": np.diag([1.0, 1, 0])}, ("x", "y", "absent")
    hardest = comparison.describe_hardest_class(confusions, classes)
    assert hardest == "Accuracy is 100% for every target class."
    assert "No test sample" in comparison.describe_largest_confusion(confusions, classes)


def test_tied_confusions_are_all_named():
    confusions = dict.fromkeys("AB", np.array([[1.0, 0], [0.4, 0.6]]))
    assert comparison.describe_largest_confusion(confusions, "xy") == (
        "The highest confusion rate is 40.0%: class y as x by A and class y as x by B."
    )
    assert "lowest for class y (60%)" in comparison.describe_hardest_class(confusions, "xy")


def test_unlabeled_predictions_are_counted():
    predictions = {"A": np.array([0, 1, 2]), "B": np.array([0, 0, 0])}
    agreement = comparison.describe_agreement(predictions, "row")
    assert agreement == "Both runs predict the same class for 1 of 3 target rows."
    assert comparison.describe_unpredicted_classes(predictions, "xyz").endswith("3: B only 1.")
    assert "two or more runs" in comparison.describe_agreement({"A": predictions["A"]}, "row")


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([-1], "1 row selected, 1 from the target. Without labels, accuracy is unknown."),
        ([0, 1], "2 rows selected, 1 from the target. Accuracy: A 50%."),
        ([0, -1], "2 rows selected, 1 from the target. Accuracy on the 1 with a label: A 100%."),
    ],
)
def test_a_selection_reports_accuracy_on_its_labeled_samples(labels, expected):
    predictions = {"A": np.zeros(len(labels), int)}
    assert inspection.describe_selection(predictions, np.array(labels), 1, "row") == expected


def test_equal_activation_shifts_are_reported_as_a_tie():
    assert inspection.describe_activation_shift(dict.fromkeys("AB", np.ones((4, 2)))) == (
        "The mean activation shift from source to target is 0.00 standard deviations for every run."
    )


def test_a_zero_jacobian_has_no_leading_direction():
    values = {"A": np.zeros(2), "B": np.array([3.0, 1.0])}
    assert inspection.describe_leading_direction(values, "row") == (
        "At this row, the leading direction's fraction of the squared Jacobian norm is 90% for B. "
        "The Jacobian of A is zero at this row."
    )


def test_reconstruction_errors_in_different_input_spaces_are_not_ranked():
    def make_pair(side, error):
        return np.zeros((side, side), np.uint8), np.full((side, side), error, np.uint8)

    pairs = {"A": make_pair(4, 51), "B": make_pair(4, 102)}
    assert "lowest for A (20%)" in inspection.describe_reconstruction_errors(pairs, "image")
    sentence = inspection.describe_reconstruction_errors(pairs | {"B": make_pair(8, 102)}, "image")
    assert "is 20% for A and 40% for B" in sentence
