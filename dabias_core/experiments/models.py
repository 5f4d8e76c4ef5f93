"""A run's model and training data: building them from its request, saving and loading weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from dabias_core.catalog.request import Request, Task
from dabias_core.datasets.dataset import Dataset
from dabias_core.datasets.splits import split_request
from dabias_core.datasets.storage import load_task_dataset
from dabias_core.methods.base import Method
from dabias_core.methods.fitting import Callback, create_method, fit_method
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.batch_source import BatchSource
from dabias_core.nn.devices import CPU
from dabias_core.nn.seeding import use_seed
from dabias_core.store.files import atomic_write, quarantine_if_corrupt
from dabias_core.store.home import Store
from dabias_core.store.runs import Run


def load_run_dataset(store: Store, request: Request) -> Dataset:
    """Load the request's dataset, with the inputs that its method takes: pixels or features."""
    return load_task_dataset(store, request.task).select_inputs_for_method(request.info)


def create_model(dataset: Dataset, request: Request) -> Method:
    """Create the request's model, unfitted."""
    return create_method(
        request.info,
        request.info.parameters.model_validate(request.parameters),
        dataset.get_input_shape(request.task),
        class_count=len(dataset.classes),
        source_count=len(request.task.sources),
        bounded=dataset.has_pixel_inputs,
    )


def fit_request(
    dataset: Dataset, request: Request, data: TrainingData[Any], callbacks: Sequence[Callback] = ()
) -> Method:
    """Call `fit_method` with the request's settings. `data` is from `build_training_data`."""
    return fit_method(
        request.info,
        data,
        request.info.parameters.model_validate(request.parameters),
        class_count=len(dataset.classes),
        source_count=len(request.task.sources),
        bounded=dataset.has_pixel_inputs,
        seed=request.seed,
        callbacks=callbacks,
    )


def load_input_tensor(
    dataset: Dataset, task: Task, indices: np.ndarray, device: torch.device = CPU
) -> Tensor:
    """Load the model inputs of the samples at `indices`, as (n, channels, height, width)."""
    return torch.from_numpy(dataset.inputs(task, indices)).to(device)


def create_batch_source(
    dataset: Dataset, task: Task, indices: np.ndarray, device: torch.device = CPU
) -> BatchSource:
    """Return the inputs of `load_input_tensor` as a source that loads each batch on demand."""
    shape = (len(indices), *dataset.get_input_shape(task))
    return BatchSource(lambda batch: dataset.inputs(task, indices[batch]), shape, device)


def build_training_data(
    dataset: Dataset, request: Request, device: torch.device, preload: bool = True
) -> TrainingData[Any]:
    """Build `TrainingData` on `device`. Only the labels at the split's `train_indices` are in it.

    Its inputs are tensors if `preload` is set, and `BatchSource`s otherwise.
    """
    task, split = request.task, split_request(dataset, request)
    task_indices = {name: index for index, name in enumerate(task.domains)}
    domain_map = np.array([task_indices.get(name, -1) for name in dataset.domain_names])
    y, domains, origins = (
        torch.from_numpy(column[split.train_indices]).to(device)
        for column in (dataset.labels, domain_map[dataset.domains], dataset.origins)
    )
    x, target = (
        create_batch_source(dataset, task, indices, device)
        for indices in (split.train_indices, split.target_indices)
    )
    data = TrainingData(x, y, domains, origins, target)
    return data.load_inputs() if preload else data


def save_model(run: Run, model: Method) -> None:
    """Write the model's state dict to the run's weights file, atomically."""
    state_dict = {key: tensor.cpu().contiguous() for key, tensor in model.state_dict().items()}
    with atomic_write(run.weights_file) as temporary_path:
        save_file(state_dict, temporary_path)


def load_model(dataset: Dataset, run: Run) -> Method:
    """Load a finished run's model on the CPU, in evaluation mode. It takes preprocessed inputs."""
    with use_seed(0):
        model = create_model(dataset, run.request)
    with quarantine_if_corrupt(run.weights_file):
        state_dict = load_file(run.weights_file)
    model.load_weights(state_dict)
    return model.eval().requires_grad_(False)
