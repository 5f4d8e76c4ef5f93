"""Which labels a run receives, and that no other label affects it."""

from dataclasses import replace

import numpy as np
import pytest

from dabias_core.datasets.splits import split_request
from dabias_core.errors import DabiasError
from dabias_core.experiments.models import build_training_data
from dabias_core.experiments.scores import RunScore
from dabias_core.nn.devices import CPU
from tests.helpers import make_short_request, train_run


def test_labeled_target_samples_are_the_first_per_class_and_are_not_tested(store, small_vectors):
    settings = {"source_images": 5, "target_labels": 3}
    request = make_short_request(small_vectors, "sca", **settings)
    target = small_vectors.get_split_indices(["30"], test=True)
    labeled = np.concatenate(
        [target[small_vectors.labels[target] == label][:3] for label in range(10)]
    )
    assert set(split_request(small_vectors, request).train_indices[100:]) == set(labeled)
    data = build_training_data(small_vectors, request, CPU)
    assert (10 * data.domains + data.y).bincount().tolist() == [5] * 20 + [3] * 10

    train_run(store, small_vectors, make_short_request(small_vectors, "kpca", **settings))
    score = RunScore(train_run(store, small_vectors, request), small_vectors, store)
    assert set(score.test_indices) == set(score.baseline.test_indices) == set(target) - set(labeled)
    assert score.run.history.checkpoints[-1].target_accuracy == pytest.approx(score.accuracy.value)


@pytest.mark.parametrize(
    ("method", "settings"), [("sca", {"components": "select", "beta": "select"}), ("dann-mmd", {})]
)
def test_test_labels_affect_neither_training_nor_selection(store, small_vectors, method, settings):
    request = make_short_request(small_vectors, method, target_labels=2, **settings)
    labels = small_vectors.labels.copy()
    # Earlier labels are kept, so that the same samples are the first of their classes.
    start = split_request(small_vectors, request).train_indices.max() + 1
    labels[start:] = (labels[start:] + 1) % 10
    relabeled = replace(small_vectors, fingerprint="relabeled", labels=labels)
    relabeled_request = make_short_request(relabeled, method, target_labels=2, **settings)
    run = train_run(store, small_vectors, request)
    relabeled_run = train_run(store, relabeled, relabeled_request)
    assert relabeled_run.result.target_accuracy < run.result.target_accuracy
    assert relabeled_run.weights_file.read_bytes() == run.weights_file.read_bytes()
    assert relabeled_run.result.selected.keys() == settings.keys()


def test_all_target_labels_need_a_held_out_test_set(small_vectors, small_digits):
    with pytest.raises(DabiasError, match="leaves 0 test samples"):
        make_short_request(small_vectors, "raw", target_labels="all")
    request = make_short_request(small_digits, "raw", target_labels="all")
    assert len(split_request(small_digits, request).train_indices) == 900


def test_target_supervised_run_is_labeled_as_such(small_digits):
    assert "target-trained" in make_short_request(small_digits, "ceiling").label
