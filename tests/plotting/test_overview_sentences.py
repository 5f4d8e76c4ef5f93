"""The sentences of Home, Datasets and Train, for ties, tables and unlabeled targets."""

from dataclasses import replace

import numpy as np

from dabias_core.plotting.sentences import overview


def test_accuracies_name_the_split_and_the_kind_of_sample(small_digits, small_vectors):
    assert overview.describe_accuracies(small_digits, 0.9, 0.0) == (
        "90.0% on held-out source images, and 0.0% on the target"
    )
    assert overview.describe_accuracies(small_vectors, 1, None) == (
        "100.0% on its own training rows; its accuracy on the unlabeled target is unknown"
    )


def test_the_size_claims_no_test_split_without_labels(small_digits, small_vectors):
    assert overview.describe_size(small_digits).startswith(
        "1,200 images in 3 domains. No labeled test"
    )
    assert overview.describe_size(small_vectors).startswith(
        "900 rows in 3 domains. Nothing is held out"
    )
    unlabeled = replace(small_digits, labels=np.full_like(small_digits.labels, -1))
    assert overview.describe_size(unlabeled) == "1,200 images in 3 domains, none with a label."


def test_no_source_is_nearest_in_a_tie_or_alone(small_digits, small_vectors):
    def describe_distances(dataset, **distances):
        return overview.describe_mean_distances(dataset, distances).partition(" is ")[2]

    assert (
        describe_distances(small_digits, a=0.1, b=0.2) == "lowest for a (10.0% of full brightness)."
    )
    assert (
        describe_distances(small_digits, a=0.1, b=0.1)
        == "10.0% of full brightness for every source."
    )
    assert describe_distances(small_vectors, a=0.0) == "0.0% of the gray scale for a."


def test_class_proportions_ignore_an_empty_split_and_give_no_empty_range():
    balanced, skewed = np.array([[5, 5], [0, 0]]), np.array([[5, 5], [1, 3]])
    assert overview.describe_class_proportions(balanced) == "Every class makes up 50.0% of its row."
    assert "between 25.0% and 75.0%" in overview.describe_class_proportions(skewed)
