"""Training one stored run: load its data, fit its method, evaluate it and write its files."""

from contextlib import ExitStack
from typing import Any

import numpy as np
import torch

from dabias_core.catalog.request import Request
from dabias_core.datasets.dataset import Dataset
from dabias_core.datasets.splits import split_request
from dabias_core.errors import DabiasError
from dabias_core.evaluation.estimation import estimate_target_accuracy
from dabias_core.experiments.checkpointing import CheckpointCallback
from dabias_core.experiments.environment import describe_environment
from dabias_core.experiments.memory import should_preload_inputs
from dabias_core.experiments.metrics_callback import MetricsCallback
from dabias_core.experiments.models import (
    build_training_data,
    create_batch_source,
    fit_request,
    load_input_tensor,
    load_run_dataset,
    save_model,
)
from dabias_core.methods.base import Method
from dabias_core.methods.fitting import Callback, FitState
from dabias_core.methods.training import Step, get_training_dtype
from dabias_core.nn.devices import select_device
from dabias_core.nn.domain_classifier import estimate_importance_weights
from dabias_core.store.files import read_record, write_arrays, write_record
from dabias_core.store.home import Store
from dabias_core.store.import_manifest import ImportManifest
from dabias_core.store.progress import ProgressReporter
from dabias_core.store.records import PartialImport, Progress, RunResult
from dabias_core.store.runs import Run

IMPORTANCE_TARGET_SAMPLE_COUNT = 2000  # for the importance weights of the validation samples


class ReportingCallback(Callback):
    """Passes each step to `report`, which raises if the job is canceled, and keeps the state."""

    state: FitState

    def __init__(self, report: ProgressReporter) -> None:
        self.report = report

    def on_fit_start(self, state: FitState) -> None:
        self.state = state

    def on_step_end(self, state: FitState, step: Step) -> None:
        self.report(step.stage.name, step.fraction)


def train_run(store: Store, run: Run, device_name: str, report: ProgressReporter) -> None:
    """Train `run` on the device `device_name`, from its checkpoint if any, and write its files.

    Requested runs that would train the same weights for another target are finished with it.
    """
    request = run.request
    if request.version != request.info.version:
        raise DabiasError(
            f"dabias changed while this job waited: it requests version {request.version} of "
            f"{request.info.name!r}, and the worker has version {request.info.version}; run "
            "`dabias stop` and repeat the request."
        )
    device, unusable_devices = select_device(device_name)
    dataset = load_run_dataset(store, request)
    preload = should_preload_inputs(dataset, request, device)
    data = build_training_data(dataset, request, device, preload)

    with ExitStack() as locks:
        metrics = {run.id: MetricsCallback(dataset, request, report.progress)}
        for other_run in _lock_runs_with_same_weights(store, dataset, request, locks):
            metrics[other_run.id] = MetricsCallback(dataset, other_run.request, Progress())
        checkpointing = CheckpointCallback(run.checkpoint_file, metrics)
        progress = ReportingCallback(report)
        fit_request(dataset, request, data, [*metrics.values(), checkpointing, progress])

        report("Testing", 1)
        precision = get_training_dtype(progress.state.stages, device)
        provenance = {
            "fit_seconds": progress.state.seconds,
            "device": str(device),
            "environment": describe_environment(device, precision, unusable_devices),
            "partial_import": _find_partial_import(store, dataset),
        }
        for run_id, run_metrics in checkpointing.metrics.items():
            _write_run_outputs(store.get_run(run_id), dataset, run_metrics, device, provenance)


def _lock_runs_with_same_weights(
    store: Store, dataset: Dataset, request: Request, locks: ExitStack
) -> list[Run]:
    """Lock and return the unfinished runs that differ from `request` only in an unseen target.

    A run whose lock another process holds is skipped.
    """
    task = request.task
    if request.info.uses_target or request.info.ceiling or request.parameters["target_labels"]:
        return []
    runs = []
    for target in dataset.domain_names:
        if target in task.domains:
            continue
        other_task = dataset.make_task(task.sources, target)
        if dataset.get_input_shape(other_task) != dataset.get_input_shape(task):
            continue
        run = store.get_run(request.model_copy(update={"task": other_task}).id)
        if run.request_file.exists() and (lock := store.try_lock(run.id)):
            if run.is_finished:
                lock.release()
            else:
                locks.callback(lock.release)
                runs.append(run)
    return runs


def _find_partial_import(store: Store, dataset: Dataset) -> PartialImport | None:
    """Return the sample counts of the dataset's import, if that is still in progress."""
    path = store.datasets_directory / dataset.fingerprint / "intake.json"
    if not path.exists() or not (manifest := read_record(ImportManifest, path)).pending:
        return None
    return PartialImport(
        imported=manifest.sample_count, total=manifest.sample_count + manifest.pending
    )


def _compute_validation_accuracies(
    model: Method, dataset: Dataset, request: Request, device: torch.device
) -> dict[str, float]:
    """Return the plain and the importance-weighted accuracy on the source validation split.

    The weights depend only on the inputs, so they are equal for all methods and trials of a task.
    """
    task, indices = request.task, split_request(dataset, request).validation_indices
    if not len(indices):
        return {}
    target_indices = dataset.get_split_indices([task.target], test=False)
    target_indices = np.random.default_rng(0).permutation(target_indices)
    x = load_input_tensor(dataset, task, indices, device)
    target = load_input_tensor(
        dataset, task, target_indices[:IMPORTANCE_TARGET_SAMPLE_COUNT], device
    )
    logits = model.map_by_domain(model, x, is_target=False)
    is_correct = logits.argmax(1).cpu().numpy() == dataset.labels[indices]
    weights = estimate_importance_weights(x, target).cpu().numpy()
    return {"source": is_correct.mean(), "importance": np.average(is_correct, weights=weights)}


def _write_run_outputs(
    run: Run,
    dataset: Dataset,
    metrics: MetricsCallback,
    device: torch.device,
    provenance: dict[str, Any],
) -> None:
    """Evaluate the fitted model on the run's test split, and write its files, the result last."""
    task, model = run.request.task, metrics.model
    metrics.evaluate_model("Finished", 1, use_probe=False)
    indices = split_request(dataset, run.request).test_indices
    is_target = dataset.get_domain_mask([task.target])[indices]
    x = create_batch_source(dataset, task, indices, device)
    logits = model.map_by_domain(model, x, is_target).cpu().numpy()
    predicted, labels = logits.argmax(1), dataset.labels[indices]
    is_correct = predicted == labels
    source_mask, target_mask = ~is_target & (labels >= 0), is_target & (labels >= 0)
    estimated_accuracy = estimate_target_accuracy(
        logits[source_mask], is_correct[source_mask], logits[is_target]
    )

    run.result_file.unlink(missing_ok=True)  # a run that is being repaired is not finished yet
    save_model(run, model)
    write_arrays(run.snapshots_file, metrics.get_snapshots())
    write_arrays(run.predictions_file, {"rows": indices, "predicted": predicted})
    write_record(run.history_file, metrics.progress)
    result = RunResult(
        run_id=run.id,
        source_accuracy=float(np.mean(is_correct[source_mask])),
        target_accuracy=float(np.mean(is_correct[target_mask])) if target_mask.any() else None,
        estimated_accuracy=estimated_accuracy if dataset.has_held_out_test_set else None,
        **provenance,
        selected=model.selected,
        explanation=model.explanation,
        validation=_compute_validation_accuracies(model, dataset, run.request, device),
    )
    write_record(run.result_file, result)
    run.checkpoint_file.unlink(missing_ok=True)
