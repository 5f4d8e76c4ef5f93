"""The get-or-enqueue client, through which the API, the pages and the lessons read results."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from dabias_core.audit.document import Audit
from dabias_core.audit.sentences import describe_audit
from dabias_core.catalog.array_record import ArrayRecord
from dabias_core.catalog.playground import (
    MmdResult,
    PlaygroundConfig,
    PlaygroundResult,
    SyntheticDataset,
)
from dabias_core.catalog.request import Request, Task
from dabias_core.catalog.views import ViewConfig
from dabias_core.errors import QueueFullError
from dabias_core.jobs import queue
from dabias_core.store.files import Arrays, read_arrays_cached
from dabias_core.store.home import Store
from dabias_core.store.runs import Run

PendingJobs = Mapping[str, Callable[[], object]]


class ResultPending(Exception):
    """A result is not in the store yet.

    Attributes
    ----------
    jobs : mapping of str to callable
        For each job that must finish first, its id and the function that enqueues it. None has
        been enqueued, so the caller can decide not to repeat a failed or cancelled job.
    """

    def __init__(self, jobs: PendingJobs) -> None:
        super().__init__(f"Waiting for the jobs {', '.join(jobs)}.")
        self.jobs = jobs

    def enqueue_jobs(self) -> list[str]:
        """Enqueue the jobs in order until the queue is full, and return the ids of those."""
        enqueued_ids = []
        with suppress(QueueFullError):
            for job_id, enqueue in self.jobs.items():
                enqueue()
                enqueued_ids.append(job_id)
        return enqueued_ids


def _raise_if_pending(jobs: PendingJobs) -> None:
    if jobs:
        raise ResultPending(jobs)


class ResultClient:
    """Returns stored results, and raises `ResultPending` for missing ones. It never computes.

    A page catches the exception, enqueues its jobs and shows their progress.
    `foreground.compute_result` runs them in the calling process instead.

    Parameters
    ----------
    store : Store
    from_lesson : bool
        Passed to `queue.enqueue_run`.
    """

    def __init__(self, store: Store, *, from_lesson: bool = False) -> None:
        self.store = store
        self._enqueue_run = partial(queue.enqueue_run, store, from_lesson=from_lesson)

    def get_runs(self, *requests: Request) -> list[Run]:
        """Return the finished run of each of `requests`."""
        runs = [self.store.get_run(request.id) for request in requests]
        _raise_if_pending({
            run.id: partial(self._enqueue_run, request)
            for run, request in zip(runs, requests, strict=True)
            if not run.is_finished
        })  # fmt: skip
        return runs

    def get_view[Result: ArrayRecord](self, run: Run, view: ViewConfig[Result]) -> Result:
        """Return the result of `view` for `run`."""
        ((_, result),) = self.get_views([run], view)
        return result

    def get_views[Result: ArrayRecord](
        self, runs: Sequence[Run], view: ViewConfig[Result]
    ) -> list[tuple[Run, Result]]:
        """Return each of `runs` with its result of `view`.

        An unfinished run is pending on its training job, which is not enqueued again.
        """
        jobs: dict[str, Callable[[], object]] = {}
        for run in runs:
            if run.get_view_file(view).exists():
                continue
            if run.is_finished:
                job_id = queue.get_view_job_id(run, view)
                jobs[job_id] = partial(queue.enqueue_view, self.store, run, view)
            else:
                jobs[run.id] = lambda: None
        _raise_if_pending(jobs)
        return [
            (run, view.result_type.from_arrays(read_arrays_cached(run.get_view_file(view))))
            for run in runs
        ]

    def get_audit(self, task: Task) -> Audit:
        """Return the audit of `task`."""
        if (record := self.store.read_audit(task.id)) is None:
            enqueue = partial(queue.enqueue_audit, self.store, task)
            raise ResultPending({queue.get_audit_job_id(task): enqueue})
        return describe_audit(record)

    def get_playground_results(self, *configs: PlaygroundConfig) -> list[PlaygroundResult]:
        """Return the result of each of `configs`, which must all have a method."""
        return list(map(PlaygroundResult.from_arrays, self._get_playground_arrays(configs)))

    def get_mmd_results(self, *datasets: SyntheticDataset) -> list[MmdResult]:
        """Return the MMD test between the domains of each of the playground's `datasets`."""
        configs = [PlaygroundConfig(toy=dataset) for dataset in datasets]
        return list(map(MmdResult.from_arrays, self._get_playground_arrays(configs)))

    def _get_playground_arrays(self, configs: Sequence[PlaygroundConfig]) -> list[Arrays]:
        paths = [self.store.get_playground_file(config.id) for config in configs]
        enqueue = partial(queue.enqueue_playground, self.store)
        _raise_if_pending({
            queue.get_playground_job_id(config): partial(enqueue, config)
            for config, path in zip(configs, paths, strict=True)
            if not path.exists()
        })  # fmt: skip
        return [read_arrays_cached(path) for path in paths]
