"""The result client of the lessons, with shortcuts for building their tasks and requests."""

from collections.abc import Sequence
from typing import Any

from dabias_core.catalog.request import Request, Task
from dabias_core.datasets.dataset import Dataset
from dabias_core.datasets.storage import load_dataset
from dabias_core.experiments.requests import make_request
from dabias_core.experiments.scores import RunScore
from dabias_core.jobs.client import ResultClient
from dabias_core.store.home import Store
from dabias_core.store.runs import Run

TaskSpec = tuple[str, Sequence[str], str]  # (dataset name, source domains, target domain)


class LessonClient(ResultClient):
    """What a scene receives. Class mode does not restrict its requests to the presets."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, from_lesson=True)

    def get_dataset(self, name: str) -> Dataset:
        """Return the current version of the dataset `name`."""
        return load_dataset(self.store, name)

    def make_task(self, spec: TaskSpec) -> Task:
        """Build the task of `spec` on the current version of its dataset."""
        dataset_name, sources, target = spec
        return self.get_dataset(dataset_name).make_task(sources, target)

    def make_request(self, spec: TaskSpec, method: str, seed: int = 0, **settings: Any) -> Request:
        """Build a request at `quick` effort, with the hyperparameters in `settings`."""
        dataset, task = self.get_dataset(spec[0]), self.make_task(spec)
        return make_request(dataset, task, method, "quick", seed, settings)

    def get_score(self, run: Run) -> RunScore:
        """Return the test accuracies of the finished `run`."""
        return RunScore(run, self.get_dataset(run.request.task.dataset), self.store)
