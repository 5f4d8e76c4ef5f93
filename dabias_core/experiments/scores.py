"""Evaluate a finished run's stored predictions against the target's labels, without torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dabias_core.datasets.dataset import Dataset
from dabias_core.evaluation.intervals import Interval
from dabias_core.evaluation.significance import (
    Comparison,
    Observations,
    compare_paired,
    compute_mean_accuracy_interval,
)
from dabias_core.experiments.requests import make_baseline_request
from dabias_core.store.home import Store
from dabias_core.store.runs import Run


@dataclass(frozen=True)
class RunScore:
    """The metrics of `run` on the labeled test samples of its target, computed on demand."""

    run: Run
    dataset: Dataset
    store: Store

    @cached_property
    def _is_labeled_target(self) -> np.ndarray:
        is_target = self.dataset.get_domain_mask([self.run.request.task.target])
        return (is_target & (self.dataset.labels >= 0))[self.run.predictions["rows"]]

    @cached_property
    def test_indices(self) -> np.ndarray:
        """The dataset indices of the labeled target test samples, of shape (n,)."""
        return self.run.predictions["rows"][self._is_labeled_target]

    @cached_property
    def predicted(self) -> np.ndarray:
        """The predicted class indices, of shape (n,)."""
        return self.run.predictions["predicted"][self._is_labeled_target]

    @cached_property
    def correct(self) -> np.ndarray:
        """Whether each prediction is correct, of shape (n,)."""
        return self.predicted == self.dataset.labels[self.test_indices]

    @property
    def observations(self) -> Observations:
        """`correct`, in the form that the significance tests take."""
        return Observations(self.correct.astype(int), self.dataset.origins[self.test_indices])

    @cached_property
    def accuracy(self) -> Interval:
        """The target accuracy, with its 95% interval over test samples."""
        return compute_mean_accuracy_interval([[self.observations]])

    @cached_property
    def confusion_matrix(self) -> np.ndarray:
        """Of shape (true classes, predicted classes). A row sums to 1, or to 0 if it is empty."""
        counts = np.zeros((len(self.dataset.classes),) * 2)
        np.add.at(counts, (self.dataset.labels[self.test_indices], self.predicted), 1)
        return counts / counts.sum(1, keepdims=True).clip(min=1)

    @cached_property
    def baseline(self) -> "RunScore | None":
        """The score of the baseline with the same task, seed and settings, if it is trained."""
        request = make_baseline_request(self.dataset, self.run.request)
        if request is None or not (run := self.store.get_run(request.id)).is_finished:
            return None
        return RunScore(run, self.dataset, self.store)

    @cached_property
    def comparison(self) -> Comparison | None:
        """The test against the baseline. None without a trained baseline or target labels."""
        return compare_scores([[(self, self.baseline)]]) if self.baseline else None

    @property
    def gain(self) -> Interval | None:
        """The accuracy minus the baseline's, with its 95% interval."""
        return self.comparison.gain if self.comparison else None


def _share_test_samples(first: RunScore, second: RunScore) -> bool:
    return len(first.test_indices) > 0 and np.array_equal(first.test_indices, second.test_indices)


def _subtract_scores(first: RunScore, second: RunScore) -> Observations:
    values, origins = first.observations
    return Observations(values - second.correct, origins)


def compare_scores(pairs: Sequence[Sequence[tuple[RunScore, RunScore]]]) -> Comparison | None:
    """Test the gain of each pair's first run over its second. `pairs` is indexed by seed and task.

    Return None if there are no pairs, or a pair was not scored on the same labeled samples.
    """
    all_pairs = [pair for tasks in pairs for pair in tasks]
    if not all_pairs or not all(_share_test_samples(*pair) for pair in all_pairs):
        return None
    return compare_paired([[_subtract_scores(*pair) for pair in tasks] for tasks in pairs])
