"""Exporting a finished run's weights, features and predictions."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from dabias_core.datasets.storage import load_preprocessing_config
from dabias_core.experiments.models import load_input_tensor, load_model, load_run_dataset
from dabias_core.store.files import save_array
from dabias_core.store.home import Store
from dabias_core.store.runs import Run

MAX_BATCH_SIZE = 4096


def export_model(store: Store, run: Run, output_directory: Path) -> pd.DataFrame:
    """Write the run's weights, request and result, with features.npy and inputs.json.

    Returns
    -------
    DataFrame
        One row for each sample of the task's domains, in the order of features.npy. The columns
        are `name`, `domain`, `held_out`, `label` and `predicted`.
    """
    task, dataset = run.request.task, load_run_dataset(store, run.request)
    model = load_model(dataset, run)
    indices = np.flatnonzero(dataset.get_domain_mask(task.domains))
    is_target = dataset.get_domain_mask([task.target])
    feature_batches = []
    for batch in np.array_split(indices, math.ceil(len(indices) / MAX_BATCH_SIZE)):
        inputs = load_input_tensor(dataset, task, batch)
        feature_batches.append(model.map_by_domain(model.encoder, inputs, is_target[batch]))
    features = torch.cat(feature_batches)
    logits = model.map_by_domain(model.classifier, features, is_target[indices])

    save_array(output_directory / "features.npy", features.numpy())
    for path in (run.weights_file, run.request_file, run.result_file):
        shutil.copyfile(path, output_directory / path.name)
    input_spec = {"classes": dataset.classes, "shape": dataset.get_input_shape(task)}
    if preprocessing := load_preprocessing_config(store, task):
        input_spec |= preprocessing.model_dump()
    (output_directory / "inputs.json").write_text(
        json.dumps(input_spec, indent=2), encoding="utf-8"
    )
    return pd.DataFrame({
        "name": dataset.get_sample_names(indices),
        "domain": dataset.get_domain_names(indices),
        "held_out": ~dataset.training[indices],
        "label": dataset.get_class_names(dataset.labels[indices]),
        "predicted": dataset.get_class_names(logits.argmax(1).numpy()),
    })  # fmt: skip
