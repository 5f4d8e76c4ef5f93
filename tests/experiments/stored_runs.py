"""Write finished runs with prescribed predictions into a store, without training."""

import numpy as np

from dabias_core.datasets.splits import split_request
from dabias_core.store.files import write_arrays, write_record
from dabias_core.store.records import RunResult
from dabias_core.store.runs import REQUIRED_RUN_FILES


def write_run(store, dataset, request, is_correct, **result_fields):
    """Store a run that predicts the target's i-th test sample correctly if `is_correct(i)`."""
    run, indices = store.get_run(request.id), split_request(dataset, request).test_indices
    indices = indices[dataset.get_domain_mask([request.task.target])[indices]]
    correct = is_correct(np.arange(len(indices)))
    run.folder.mkdir(parents=True)
    for name in REQUIRED_RUN_FILES:
        (run.folder / name).touch()
    write_record(run.request_file, request)
    predicted = (dataset.labels[indices] + ~correct) % len(dataset.classes)
    write_arrays(run.predictions_file, {"rows": indices, "predicted": predicted})
    accuracies = {"source_accuracy": 1, "target_accuracy": correct.mean()}
    result = RunResult(run_id=run.id, fit_seconds=1, device="cpu", **accuracies, **result_fields)
    write_record(run.result_file, result)
    return run
