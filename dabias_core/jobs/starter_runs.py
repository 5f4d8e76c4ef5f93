"""The runs that an empty store begins with."""

from dabias_core.catalog.datasets import DATASETS, DEFAULT_DATASET
from dabias_core.catalog.methods import METHODS
from dabias_core.datasets.storage import list_dataset_infos, load_dataset
from dabias_core.experiments.requests import make_request
from dabias_core.jobs.queue import enqueue_run
from dabias_core.store.home import Store
from dabias_core.store.job_database import JobPriority

# The thesis's five methods, each trained just after its baseline. Home opens on the first.
STARTER_METHODS = ("dhn", "drcn", "sca", "dann-mmd", "d-mtae")


def is_store_empty(store: Store) -> bool:
    """Return whether `store` has neither a run nor an imported dataset."""
    return (
        not store.jobs.list_training_jobs() and list_dataset_infos(store).keys() == DATASETS.keys()
    )


def enqueue_starter_runs(store: Store) -> None:
    """Enqueue the starter runs that have no job. A cancelled or removed one is not repeated."""
    dataset = load_dataset(store, DEFAULT_DATASET.name)
    task = dataset.make_task(DEFAULT_DATASET.sources, DEFAULT_DATASET.target)
    method_names = [
        name for method in STARTER_METHODS for name in METHODS[method].names_with_baseline
    ]
    for name in (*method_names, "raw"):  # the raw-pixel baseline, for reference
        request = make_request(dataset, task, name)
        if store.jobs.get(request.id) is None:
            enqueue_run(store, request, priority=JobPriority.STARTER)
