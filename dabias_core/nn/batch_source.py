"""Inputs that are loaded one batch at a time, so that they need not fit in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dabias_core.nn.devices import CPU


@dataclass(frozen=True)
class BatchSource:
    """A read-only stand-in for a tensor of samples, which loads only the rows that are indexed.

    Like a tensor, it has `len`, `shape`, `device`, row indexing and `split`.

    Parameters
    ----------
    load_rows : callable
        Maps an integer array of k row indices to a float32 array or tensor of shape
        (k, *shape[1:]). It must not draw from torch's random number generators.
    shape : tuple of int
        (n, channels, height, width). Vectors of d features have shape (n, 1, 1, d).
    device : torch.device
        The device to which each batch is moved.
    """

    load_rows: Callable[[np.ndarray], np.ndarray | Tensor]
    shape: tuple[int, ...]
    device: torch.device = CPU

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, indices: Tensor | np.ndarray | slice) -> Tensor:
        """Load the rows at a slice or at a 1-D array of integer indices."""
        if isinstance(indices, slice):
            indices = np.arange(*indices.indices(len(self)))
        elif isinstance(indices, Tensor):
            indices = indices.numpy(force=True)
        if not len(indices):
            return torch.empty(0, *self.shape[1:], device=self.device)
        return torch.as_tensor(self.load_rows(indices), device=self.device)

    def split(self, batch_size: int) -> Iterator[Tensor]:
        """Load consecutive batches. As with `Tensor.split`, no rows give one empty batch."""
        for start in range(0, max(1, len(self)), batch_size):
            yield self[start : start + batch_size]


Inputs = Tensor | BatchSource


def concatenate_inputs(first: Inputs, second: Inputs) -> Inputs:
    """Concatenate rows. The result is a tensor if both arguments are, and else loads on demand."""
    if isinstance(first, Tensor) and isinstance(second, Tensor):
        return torch.cat([first, second])

    def load_rows(indices: np.ndarray) -> Tensor:
        in_second = indices >= len(first)
        rows = torch.cat([first[indices[~in_second]], second[indices[in_second] - len(first)]])
        return rows[in_second.argsort(kind="stable").argsort()]

    return BatchSource(load_rows, (len(first) + len(second), *first.shape[1:]), first.device)
