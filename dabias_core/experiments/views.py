"""Load a finished run from the store, compute one of its views, and write the result."""

from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name

from dabias_core.catalog.array_record import ArrayRecord
from dabias_core.catalog.views import ViewConfig
from dabias_core.datasets.progress import ProgressCallback
from dabias_core.experiments.models import load_model, load_run_dataset
from dabias_core.inspection.loaded_run import LoadedRun
from dabias_core.nn.devices import resolve_device
from dabias_core.store.files import write_arrays
from dabias_core.store.home import Store
from dabias_core.store.runs import Run


def _ignore_progress(stage: str, fraction: float) -> None:
    pass


def load_run(
    store: Store, run: Run, device: str = "cpu", report: ProgressCallback = _ignore_progress
) -> LoadedRun:
    """Load the dataset of the finished `run`, and its model onto the device named `device`."""
    dataset, torch_device = load_run_dataset(store, run.request), resolve_device(device)
    return LoadedRun(run, dataset, load_model(dataset, run).to(torch_device), torch_device, report)


@lru_cache(maxsize=8)
def _load_run_cached(store_directory: Path, run: Run) -> LoadedRun:
    return load_run(Store(store_directory), run)


def compute_view[Result: ArrayRecord](
    store: Store,
    run: Run,
    view: ViewConfig[Result],
    device: str = "cpu",
    report: ProgressCallback = _ignore_progress,
) -> Result:
    """Compute `view` of the finished `run` in this process, without storing it.

    An interactive view ignores `device` and `report`: its run stays loaded on the CPU.
    """
    if view.is_interactive:
        loaded_run = _load_run_cached(store.home, run)
    else:
        loaded_run = load_run(store, run, device, report)
    compute = resolve_name(f"dabias_core.inspection.{view.implementation}")
    result: Result = compute(loaded_run, view)
    return result


def write_view(
    store: Store, run: Run, view: ViewConfig, device: str, report: ProgressCallback
) -> None:
    """Compute `view` of the finished `run`, and write it to the run's directory."""
    result = compute_view(store, run, view, device, report)
    write_arrays(run.get_view_file(view), result.to_arrays())
