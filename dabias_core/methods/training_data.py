"""The data that a method is fitted on."""

from dataclasses import dataclass, replace
from typing import Any, Generic, cast

import numpy as np
import torch
from torch import Tensor
from typing_extensions import TypeVar  # `typing` has defaults only from Python 3.13

from dabias_core.errors import DabiasError
from dabias_core.nn.batch_source import BatchSource, Inputs, concatenate_inputs
from dabias_core.nn.devices import CPU

InputsT = TypeVar("InputsT", bound=Inputs, default=Tensor, covariant=True)


@dataclass(frozen=True)
class TrainingData(Generic[InputsT]):
    """Everything that a method may learn from, on one device.

    `x` and `target` are tensors, or `BatchSource`s for a method with `accepts_batch_source`.

    Attributes
    ----------
    x : shape (n, channels, height, width)
        The labeled inputs. Vectors of d features have shape (n, 1, 1, d).
    y : Tensor of shape (n,)
        Their class indices.
    domains : Tensor of shape (n,)
        Their source indices, from 0. Labeled target samples have the index after the last source.
    origins : Tensor of shape (n,)
        Group ids, equal for samples that are views of one original.
    target : shape (m, channels, height, width)
        The unlabeled target inputs. Empty unless the method's `MethodInfo.uses_target` is set.
    """

    x: InputsT
    y: Tensor
    domains: Tensor
    origins: Tensor
    target: InputsT

    @staticmethod
    def from_arrays(
        x: Any,
        y: Any,
        target: Any = None,
        *,
        domains: Any = None,
        origins: Any = None,
        device: torch.device | str = CPU,
    ) -> "TrainingData[Any]":
        """Validate NumPy arrays or tensors, and convert them to `TrainingData` on `device`.

        Parameters
        ----------
        x, target : array, tensor or BatchSource
            Vectors (n, d), grayscale images (n, height, width) or images (n, channels, height,
            width). They are converted to float32, and uint8 images are divided by 255. An
            `np.memmap` is read one batch at a time. A `BatchSource` is used as it is.
        y : array or tensor of shape (n,)
            Class indices, from 0.
        domains : array or tensor of shape (n,), optional
            Source indices, from 0. By default there is one source.
        origins : array or tensor of shape (n,), optional
            Group ids. By default each sample is its own group.
        device : torch.device or str
        """
        device = torch.device(device)
        x = _convert_inputs("x", x, device)
        target = x[:0] if target is None else _convert_inputs("target", target, device)
        if (count := len(x)) < 2:
            raise DabiasError(f"x has shape {tuple(x.shape)}; give at least 2 samples.")
        if tuple(target.shape[1:]) != tuple(x.shape[1:]):
            raise DabiasError(
                f"target has samples of shape {tuple(target.shape[1:])}, but x has "
                f"{tuple(x.shape[1:])}; give both the same shape."
            )
        columns = {
            "y": y,
            "domains": np.zeros(count, int) if domains is None else domains,
            "origins": np.arange(count) if origins is None else origins,
        }
        y, domains, origins = (
            _convert_indices(name, values, count).to(device) for name, values in columns.items()
        )
        return TrainingData(x, y, domains, origins, target)

    @property
    def device(self) -> torch.device:
        return self.y.device

    def pool_inputs(self) -> InputsT:
        """Concatenate the labeled and the unlabeled inputs: (n + m, channels, height, width)."""
        return cast(InputsT, concatenate_inputs(self.x, self.target))

    def load_inputs(self) -> "TrainingData[Tensor]":
        """Return a copy whose `x` and `target` are tensors."""
        return TrainingData(self.x[:], self.y, self.domains, self.origins, self.target[:])


def _convert_inputs(name: str, inputs: Any, device: torch.device) -> Inputs:
    if isinstance(inputs, BatchSource):
        return replace(inputs, device=device)
    array = inputs if isinstance(inputs, Tensor | np.ndarray) else np.asarray(inputs)
    is_numeric = isinstance(array, Tensor) or array.dtype.kind in "biuf"
    if array.ndim not in (2, 3, 4) or not is_numeric:
        raise DabiasError(
            f"{name} is {array.dtype} of shape {tuple(array.shape)}; give numbers of shape (n, d), "
            "(n, height, width) or (n, channels, height, width)."
        )
    sample_shape = (1, 1, *array.shape[1:])[-3:]
    is_uint8_image = sample_shape[1] > 1 and array.dtype in (np.uint8, torch.uint8)

    def load_rows(indices: np.ndarray | slice) -> Tensor:
        rows = array[indices]
        if not isinstance(rows, Tensor):
            rows = torch.from_numpy(np.require(rows, np.float32, ["C", "W"]))
        rows = rows.detach().float().reshape(len(rows), *sample_shape)
        if not rows.isfinite().all():
            raise DabiasError(f"{name} contains NaN or infinity; impute or remove those samples.")
        return rows / 255 if is_uint8_image else rows

    if isinstance(array, np.memmap):
        return BatchSource(load_rows, (len(array), *sample_shape), device)
    return load_rows(slice(None)).to(device)


def _convert_indices(name: str, values: Any, count: int) -> Tensor:
    array = values.numpy(force=True) if isinstance(values, Tensor) else np.asarray(values)
    if array.shape != (count,) or array.dtype.kind not in "biu":
        raise DabiasError(
            f"{name} is {array.dtype} of shape {array.shape}; give integers of shape ({count},), "
            "one for each sample of x."
        )
    if array.min() < 0:
        raise DabiasError(f"{name} contains {array.min()}; give indices from 0.")
    return torch.from_numpy(array.astype(np.int64))
