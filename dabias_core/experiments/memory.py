"""Estimating a run's memory before it starts. The estimates are lower bounds."""

from typing import NamedTuple

import psutil
import torch

from dabias_core.catalog.request import Request
from dabias_core.datasets.dataset import Dataset
from dabias_core.datasets.splits import split_request
from dabias_core.errors import DabiasError
from dabias_core.experiments.models import create_model
from dabias_core.nn.seeding import use_seed

BYTES_PER_FLOAT = 4
MAX_PRELOAD_FRACTION = 0.5  # of the free memory, for a method that can load batches on demand


class MemoryEstimate(NamedTuple):
    """The memory that a run needs, in bytes."""

    input_bytes: int  # to hold all its inputs at once
    model_bytes: int  # for the weights, their gradients and the method's workspace
    accepts_batch_source: bool  # if so, the inputs need not be held


def estimate_training_memory(dataset: Dataset, request: Request) -> MemoryEstimate:
    """Estimate the request's memory, without allocating its model."""
    split = split_request(dataset, request)
    sample_count = len(split.train_indices) + len(split.target_indices)
    with use_seed(0), torch.device("meta"):
        model = create_model(dataset, request)
    weight_count = sum(weight.numel() for weight in model.parameters())
    return MemoryEstimate(
        input_bytes=BYTES_PER_FLOAT * sample_count * model.inputs,
        model_bytes=BYTES_PER_FLOAT * (2 * weight_count + model.estimate_workspace(sample_count)),
        accepts_batch_source=model.accepts_batch_source,
    )


def get_free_bytes(device: torch.device) -> int:
    """Return the free memory of a CUDA device, or else the host's, including swap."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    return int(psutil.virtual_memory().available + psutil.swap_memory().free)


def should_preload_inputs(dataset: Dataset, request: Request, device: torch.device) -> bool:
    """Decide whether to hold all inputs on `device`, or to load each batch. Results are the same.

    Raises a `DabiasError` if the run fits in memory neither way.
    """
    estimate, free_bytes = estimate_training_memory(dataset, request), get_free_bytes(device)
    total_bytes = estimate.input_bytes + estimate.model_bytes
    preload = not estimate.accepts_batch_source or total_bytes <= MAX_PRELOAD_FRACTION * free_bytes
    if (required_bytes := total_bytes if preload else estimate.model_bytes) > free_bytes:
        raise DabiasError(
            f"{request.info.short} would need at least {required_bytes / 1e9:,.1f} GB of memory, "
            f"and {device} has {free_bytes / 1e9:,.1f} GB free; reduce batch_size, the layer sizes "
            "or source_images, or choose another device."
        )
    return preload
