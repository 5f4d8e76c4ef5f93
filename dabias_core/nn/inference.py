"""Batched inference."""

from collections.abc import Callable

import torch
from torch import Tensor

from dabias_core.nn.batch_source import Inputs

BATCH_SIZE = 256


@torch.no_grad()
def apply_in_batches(
    function: Callable[[Tensor], Tensor], x: Inputs, batch_size: int = BATCH_SIZE
) -> Tensor:
    """Apply `function` to batches of the rows of `x` without gradients; concatenate the outputs."""
    return torch.cat([function(batch) for batch in x.split(batch_size)])
