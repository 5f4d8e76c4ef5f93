"""Aggregate and compare the finished runs of a sweep, which may still be incomplete."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from statistics import fmean
from typing import NamedTuple, Self

from dabias_core.catalog.request import Request, Task
from dabias_core.catalog.sweeps import SelectionRule
from dabias_core.evaluation import significance
from dabias_core.evaluation.intervals import Interval
from dabias_core.evaluation.significance import SIGNIFICANCE_LEVEL, Comparison, WelchTest
from dabias_core.experiments.scores import RunScore, compare_scores
from dabias_core.experiments.sweeps.plan import SweepEntry, SweepPlan
from dabias_core.store.home import Store
from dabias_core.store.runs import Run


class SearchResult(NamedTuple):
    """The hyperparameter search of one entry, on one task and with one seed."""

    selected: RunScore  # the trial with the highest validation accuracy
    best: RunScore  # the trial with the highest target accuracy
    seconds: float  # fitting time of all trials

    @property
    def run(self) -> Run:
        """The selected trial's run."""
        return self.selected.run

    @property
    def accuracy(self) -> float:
        """The selected trial's target accuracy."""
        return _get_accuracy(self.selected)

    @property
    def oracle(self) -> float:
        """The target accuracy if the trial were selected by the target's labels."""
        return _get_accuracy(self.best)


def _get_accuracy(score: RunScore) -> float:
    return score.run.result.target_accuracy or 0


def _select_trial(scores: Sequence[RunScore], rule: SelectionRule) -> SearchResult:
    """Select by `rule`. A tie goes to the earlier trial, and the first trial has the defaults."""
    return SearchResult(
        selected=max(scores, key=lambda score: score.run.result.validation.get(rule, 0)),
        best=max(scores, key=_get_accuracy),
        seconds=sum(score.run.result.fit_seconds for score in scores),
    )


@dataclass(frozen=True)
class AccuracyEstimate:
    """Target accuracy, averaged over tasks and then over seeds. Equality compares `by_seed`."""

    by_seed: dict[int, float]
    scores: dict[int, list[RunScore]] = field(compare=False, repr=False)  # [seed][task]

    @classmethod
    def from_scores(cls, scores: dict[int, list[RunScore]]) -> Self:
        """Average `scores`, which has one score per task for each seed."""
        by_seed = {seed: fmean(map(_get_accuracy, tasks)) for seed, tasks in scores.items()}
        return cls(by_seed, scores)

    @property
    def mean(self) -> float | None:
        """The mean over seeds; None without any."""
        return fmean(self.by_seed.values()) if self.scores else None

    @cached_property
    def interval(self) -> Interval | None:
        """The mean, with its 95% interval over test samples and seeds."""
        grid = [[score.observations for score in scores] for scores in self.scores.values()]
        return significance.compute_mean_accuracy_interval(grid) if grid else None

    @property
    def margin(self) -> float | None:
        """The longer side of the interval, which is asymmetric near 0 and 1."""
        if (interval := self.interval) is None:
            return None
        return max(interval.value - interval.low, interval.high - interval.value)


@dataclass(frozen=True)
class SweepRow:
    """The results of one entry."""

    entry: SweepEntry
    search_results: dict[Task, dict[int, SearchResult]]  # [task][seed], of completed searches
    failures: list[tuple[Request, str]]  # each failed request, with its error message

    @property
    def label(self) -> str:
        """The entry's label."""
        return self.entry.label

    @cached_property
    def seeds(self) -> list[int]:
        """The seeds that are complete on every task. A mean over fewer tasks would be biased."""
        return sorted(set.intersection(*map(set, self.search_results.values())))

    def get_task_accuracy(self, task: Task) -> AccuracyEstimate:
        """Return the accuracy on `task` alone, over the seeds that are complete on it."""
        return AccuracyEstimate.from_scores(
            {seed: [result.selected] for seed, result in self.search_results[task].items()}
        )

    def _collect_by_seed[T](self, get_value: Callable[[SearchResult], T]) -> dict[int, list[T]]:
        tasks = self.search_results.values()
        return {seed: [get_value(task[seed]) for task in tasks] for seed in self.seeds}

    @cached_property
    def accuracy(self) -> AccuracyEstimate:
        """The target accuracy of the selected trials."""
        return AccuracyEstimate.from_scores(self._collect_by_seed(lambda result: result.selected))

    @cached_property
    def oracle(self) -> AccuracyEstimate:
        """The target accuracy under selection by the target's labels, which is optimistic."""
        return AccuracyEstimate.from_scores(self._collect_by_seed(lambda result: result.best))

    @property
    def seconds(self) -> float | None:
        """The mean fitting time of one search."""
        by_seed = self._collect_by_seed(lambda result: result.seconds)
        return fmean(map(fmean, by_seed.values())) if by_seed else None


def _compare_rows(first: SweepRow, second: SweepRow) -> Comparison | None:
    first_scores, second_scores = first.accuracy.scores, second.accuracy.scores
    seeds = sorted(first_scores.keys() & second_scores.keys())
    return compare_scores(
        [list(zip(first_scores[seed], second_scores[seed], strict=True)) for seed in seeds]
    )


class SweepResults:
    """The results of `plan`, from the runs that `store` holds now.

    Attributes
    ----------
    rows : list of SweepRow
        One per entry of the plan.
    pending_requests : list of Request
        Those that have neither finished nor failed.
    """

    def __init__(self, store: Store, plan: SweepPlan) -> None:
        self.store, self.plan, self.sweep = store, plan, plan.sweep
        self._errors = {job.id: job.error for job in store.jobs.list_training_jobs() if job.error}
        self.pending_requests: list[Request] = []
        self.rows = [self._load_row(entry) for entry in plan.entries]

    def _load_row(self, entry: SweepEntry) -> SweepRow:
        row = SweepRow(entry, {task: {} for task in self.plan.tasks}, [])
        for task in self.plan.tasks:
            for seed, trials in enumerate(self.plan.trials[entry.label, task]):
                scores, pending = [], []
                for request in trials:
                    if (run := self.store.get_run(request.id)).is_finished:
                        scores.append(RunScore(run, self.plan.dataset, self.store))
                    elif run.id in self._errors:
                        row.failures.append((request, self._errors[run.id]))
                    else:
                        pending.append(request)
                self.pending_requests += pending
                if scores and not pending:
                    row.search_results[task][seed] = _select_trial(scores, self.sweep.selection)
        return row

    @property
    def runs(self) -> list[Run]:
        """The selected run of every finished row, task and seed."""
        cells = (by_seed for row in self.rows for by_seed in row.search_results.values())
        return [result.run for by_seed in cells for result in by_seed.values()]

    @property
    def compared_rows(self) -> list[SweepRow]:
        """The rows with a complete seed, except the target-supervised upper bounds."""
        return [row for row in self.rows if row.entry.role != "ceiling" and row.seeds]

    @cached_property
    def comparisons(self) -> dict[tuple[str, str], Comparison]:
        """The test of every ordered pair of labels, without the target-trained rows."""
        comparisons = {}
        for first, second in combinations(self.compared_rows, 2):
            if comparison := _compare_rows(first, second):
                comparisons[first.label, second.label] = comparison
                comparisons[second.label, first.label] = comparison.swap_sides()
        return comparisons

    @cached_property
    def adjusted_p_values(self) -> dict[tuple[str, str], float]:
        """The p-values of `comparisons`, after Holm's correction over all unordered pairs."""
        pairs = [(first, second) for first, second in self.comparisons if first < second]
        p_values = [self.comparisons[pair].p_value for pair in pairs]
        adjusted = dict(zip(pairs, significance.adjust_p_values_holm(p_values), strict=True))
        return adjusted | {(second, first): adjusted[first, second] for first, second in pairs}

    def get_baseline(self, row: SweepRow) -> SweepRow | None:
        """Return the row of the method's baseline, if the table has it."""
        baseline = row.entry.baseline
        return next((other for other in self.rows if other.entry == baseline), None)

    def get_gain(self, row: SweepRow) -> Comparison | None:
        """Return the test of `row` against its baseline, if both have results."""
        baseline = self.get_baseline(row)
        return self.comparisons.get((row.label, baseline.label)) if baseline else None

    @cached_property
    def leaders(self) -> list[str]:
        """The row with the highest mean, then those that it does not beat after Holm's correction.

        Empty until every other row has been tested against it over two or more seeds.
        """
        ranked = sorted(self.compared_rows, key=lambda row: -(row.accuracy.mean or 0))
        pairs = [(ranked[0].label, row.label) for row in ranked[1:]]
        tests = [self.comparisons.get(pair) for pair in pairs]
        if not tests or not all(test and test.seed_count > 1 for test in tests):
            return []
        significant_wins = {
            pair
            for pair in pairs
            if self.comparisons[pair].verdict == "win"
            and self.adjusted_p_values[pair] < SIGNIFICANCE_LEVEL
        }
        return [ranked[0].label, *(pair[1] for pair in pairs if pair not in significant_wins)]

    def run_welch_tests(self) -> list[tuple[SweepRow, Task, WelchTest | None]]:
        """Test each method against its baseline on each task, over seeds (thesis Table 7.4)."""
        tests = []
        for row in self.rows:
            if baseline := self.get_baseline(row):
                for task in self.plan.tasks:
                    accuracies = list(row.get_task_accuracy(task).by_seed.values())
                    baseline_accuracies = list(baseline.get_task_accuracy(task).by_seed.values())
                    test = significance.run_welch_test(accuracies, baseline_accuracies)
                    tests.append((row, task, test))
        return tests
