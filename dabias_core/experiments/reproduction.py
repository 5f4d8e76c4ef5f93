"""Load the published and the measured accuracies of a thesis table, without torch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import fmean
from typing import NamedTuple

from dabias_core.catalog.request import Request
from dabias_core.catalog.thesis_tables import THESIS_TABLES, ThesisTable
from dabias_core.datasets.dataset import Dataset
from dabias_core.evaluation.significance import Comparison
from dabias_core.experiments.requests import make_baseline_request, make_request
from dabias_core.experiments.scores import RunScore, compare_scores
from dabias_core.store.home import Store
from dabias_core.store.runs import Run


@dataclass(frozen=True)
class TableCell:
    """One method on one task. Accuracies are fractions."""

    method: str  # its heading in the table
    task: str  # its heading in the table
    published: float
    in_domain: bool  # the cell holds source test accuracy, not target accuracy
    requests: tuple[Request, ...]  # one per seed; empty while the dataset is missing
    scores: dict[int, RunScore]  # of the finished runs, by seed
    baseline: Request | None  # of the first seed

    @property
    def runs(self) -> tuple[Run, ...]:
        """The finished runs, one per seed."""
        return tuple(score.run for score in self.scores.values())

    @cached_property
    def accuracies(self) -> dict[int, float]:
        """The measured accuracy of each finished seed."""
        metric = "source_accuracy" if self.in_domain else "target_accuracy"
        return {run.request.seed: getattr(run.result, metric) for run in self.runs}

    @property
    def measured(self) -> float | None:
        """The mean accuracy over finished seeds; None without any."""
        return fmean(self.accuracies.values()) if self.runs else None

    @property
    def difference(self) -> float | None:
        """`measured` minus `published`."""
        return None if self.measured is None else self.measured - self.published


@lru_cache(maxsize=4096)
def _make_cell_requests(
    dataset: Dataset, table_name: str, method: str, task: str, effort: str, seed_count: int
) -> tuple[tuple[Request, ...], Request | None]:
    """Return a cell's request for each seed, and the request of the first one's baseline."""
    table = THESIS_TABLES[table_name]
    table_method, table_task = table.methods[method], table.tasks[task]
    run_task = dataset.make_task(table_task.sources, table_task.target)
    settings = {**table_method.settings, **table_task.settings}
    request = make_request(dataset, run_task, table_method.name, effort, 0, settings)
    requests = tuple(request.with_seed(seed) for seed in range(seed_count))
    return requests, make_baseline_request(dataset, request)


def load_table_cells(
    store: Store, table: ThesisTable, datasets: Mapping[str, Dataset], effort: str, seed_count: int
) -> list[TableCell]:
    """Return the published cells of `table`, ordered by task, with their finished runs.

    `datasets` holds the available datasets by name. Cells on other datasets have no requests.
    """
    cells, published = [], table.published
    for task, table_task in table.tasks.items():
        for method in (method for method in table.methods if (method, task) in published):
            requests: tuple[Request, ...] = ()
            baseline, scores = None, {}
            if dataset := datasets.get(table_task.dataset):
                requests, baseline = _make_cell_requests(
                    dataset, table.name, method, task, effort, seed_count
                )
                scores = {
                    request.seed: RunScore(run, dataset, store)
                    for request in requests
                    if (run := store.get_run(request.id)).is_finished
                }
            accuracy, in_domain = published[method, task], table_task.in_domain
            cells.append(TableCell(method, task, accuracy, in_domain, requests, scores, baseline))
    return cells


def compute_cell_means(cells: Sequence[TableCell]) -> tuple[float, float | None]:
    """Return the mean published and measured accuracies, both over the measured cells.

    If no cell is measured, return the mean published accuracy of all, and None.
    """
    pairs = [(cell.published, cell.measured) for cell in cells if cell.measured is not None]
    if not pairs:
        return fmean(cell.published for cell in cells), None
    return fmean(published for published, _ in pairs), fmean(measured for _, measured in pairs)


class TableComparison(NamedTuple):
    """The paired test of a method against its baseline, on one dataset of a table."""

    dataset: str
    method: str
    baseline: str
    task_count: int
    comparison: Comparison
    published_gain: float  # on the same tasks


def compare_table_cells(cells: Sequence[TableCell]) -> Iterator[TableComparison]:
    """Test each method against its baseline on each dataset, where `cells` has both.

    The test covers the tasks that both have finished, and the seeds common to all of those tasks.
    """
    measured_cells = [cell for cell in cells if cell.scores and not cell.in_domain]
    cells_by_request = {cell.requests[0].id: cell for cell in measured_cells}
    groups: dict[tuple[str, str, str], list[tuple[TableCell, TableCell]]] = {}
    for cell in measured_cells:
        if cell.baseline and (baseline := cells_by_request.get(cell.baseline.id)):
            key = (cell.baseline.task.dataset, cell.method, baseline.method)
            groups.setdefault(key, []).append((cell, baseline))
    for key, pairs in groups.items():
        seeds = set.intersection(*(set(cell.scores) for pair in pairs for cell in pair))
        scores = [
            [(cell.scores[seed], baseline.scores[seed]) for cell, baseline in pairs]
            for seed in sorted(seeds)
        ]
        if comparison := compare_scores(scores):
            published_gain = fmean(cell.published - baseline.published for cell, baseline in pairs)
            yield TableComparison(*key, len(pairs), comparison, published_gain)
