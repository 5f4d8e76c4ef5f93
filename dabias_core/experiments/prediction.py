"""Predicting the classes of new photos or table rows with a finished run."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from dabias_core.datasets.importers.model_inputs import convert_image_array, read_model_inputs
from dabias_core.datasets.progress import ProgressCallback
from dabias_core.experiments.models import load_model, load_run_dataset
from dabias_core.nn.inference import apply_in_batches
from dabias_core.store.home import Store
from dabias_core.store.import_manifest import SkippedItem
from dabias_core.store.runs import Run


def predict_files(
    store: Store, run: Run, path: Path, on_progress: ProgressCallback
) -> tuple[pd.DataFrame, list[SkippedItem]]:
    """Predict the class of each photo or table row at `path`.

    Returns
    -------
    predictions : DataFrame
        One row for each sample, with the columns `name` and `predicted` (a class name).
    skipped : list of SkippedItem
        The files, rows and columns that were not used.
    """
    task, dataset = run.request.task, load_run_dataset(store, run.request)
    model = load_model(dataset, run)
    skipped: list[SkippedItem] = []
    names: list[str] = []
    predicted_labels: list[int] = []
    for batch_names, inputs in read_model_inputs(store, dataset, task, path, skipped, on_progress):
        names += batch_names
        logits = apply_in_batches(model, torch.from_numpy(inputs).float())
        predicted_labels += logits.argmax(1).tolist()
    class_names = dataset.get_class_names(np.array(predicted_labels))
    return pd.DataFrame({"name": names, "predicted": class_names}), skipped


def preprocess_images(store: Store, run: Run, images: np.ndarray) -> np.ndarray:
    """Convert uint8 `images`, (n, height, width[, 3]), to `run`'s inputs, as its import did."""
    dataset = load_run_dataset(store, run.request)
    return convert_image_array(store, dataset, run.request.task, images)
