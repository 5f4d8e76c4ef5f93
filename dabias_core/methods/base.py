"""The base class of every method: a torch module with an encoder and a classifier."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from math import prod
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from dabias_core.catalog.parameters import Parameters
from dabias_core.methods.source_state import SourceState
from dabias_core.methods.training import Stage
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.batch_source import Inputs
from dabias_core.nn.inference import BATCH_SIZE, apply_in_batches

# Batch normalization of channels-last tensors is wrong on MPS before torch 2.16.
CONTIGUOUS_DEVICE_TYPES = ("mps",)


class Method(nn.Module, ABC):
    """A classifier of inputs (n, *shape), and the procedure that fits it.

    A subclass implements `build` and `stages`. `encoder`, `classifier` and `forward` apply the
    target's mapping. A method that maps the sources differently stores the tensors that differ
    in `source_state`.

    Parameters
    ----------
    p : Parameters
        The hyperparameters.
    shape : tuple of int
        (channels, height, width) of one sample. A vector of d features has shape (1, 1, d).
    classes : int
        The number of classes.
    sources : int
        The number of source domains.
    bounded : bool
        Whether the inputs are pixels in [0, 1].

    Attributes
    ----------
    inputs : int
        The number of values in one sample.
    encoder : nn.Module
        Maps inputs to features (n, feature_count).
    classifier : nn.Module
        Maps features to logits (n, classes).
    decoder : nn.Module or None
        Maps features to reconstructions (n, view_count, *shape).
    selected : dict of str to float
        The hyperparameters that cross-validation selected.
    explanation : str
        A note for the user on any decision that fitting made.
    accepts_batch_source : bool
        Whether `stages` works when `data.x` and `data.target` are `BatchSource`s.
    """

    encoder: nn.Module
    classifier: nn.Module
    decoder: nn.Module | None
    accepts_batch_source: ClassVar[bool] = False

    def __init__(
        self,
        p: Parameters,
        shape: tuple[int, ...],
        classes: int,
        sources: int,
        bounded: bool = True,
    ) -> None:
        super().__init__()
        self.p, self.shape, self.classes, self.sources = p, shape, classes, sources
        self.bounded = bounded
        self.inputs = prod(shape)
        self.selected: dict[str, float] = {}
        self.explanation = ""
        self.decoder = None
        self.source_state = SourceState()
        self.build()

    @abstractmethod
    def build(self) -> None:
        """Create `encoder`, `classifier` and any other submodule, with initial weights."""

    @abstractmethod
    def stages(self, data: TrainingData) -> list[Stage]:
        """Return the stages that fit the model to `data`, in order, without running them."""

    def estimate_workspace(self, row_count: int) -> int:
        """Return how many floats fitting `row_count` samples needs, beyond inputs and weights."""
        return 0

    @property
    def has_decoder(self) -> bool:
        """Whether there is a `decoder` that inverts the final `encoder`."""
        return self.decoder is not None

    def forward(self, x: Tensor) -> Tensor:
        """Map inputs (n, *shape) to logits (n, classes)."""
        return self.classifier(self.encoder(x))

    @contextmanager
    def use_mapping(self, is_target: bool) -> Iterator[None]:
        """Within the block, the modules apply the target's mapping or the sources'. Do not nest."""
        methods = [] if is_target else self._find_methods_with_source_state()
        for method in methods:
            method.source_state.swap_tensors(method)
        try:
            yield
        finally:
            for method in methods:
                method.source_state.swap_tensors(method)

    def map_by_domain(
        self,
        function: Callable[[Tensor], Tensor],
        x: Inputs,
        is_target: Tensor | np.ndarray | bool,
        batch_size: int = BATCH_SIZE,
    ) -> Tensor:
        """Apply `function` to each row of `x` under its domain's mapping, without gradients.

        Parameters
        ----------
        function : callable
            This model or one of its modules.
        x : Tensor or BatchSource of shape (n, ...)
        is_target : bool, or boolean array of shape (n,)
            Which rows take the target's mapping.
        batch_size : int

        Returns
        -------
        Tensor of shape (n, ...)
            The outputs, in the order of `x`.
        """
        if not self._find_methods_with_source_state():
            return apply_in_batches(function, x, batch_size)
        mask = torch.as_tensor(is_target, device=x.device).expand(len(x))
        outputs = []
        for value in mask.unique().tolist():
            indices = (mask == value).nonzero()[:, 0]
            with self.use_mapping(value):
                outputs.append(apply_in_batches(lambda i: function(x[i]), indices, batch_size))
        return torch.cat(outputs)[mask.byte().argsort(stable=True).argsort()]

    def _find_methods_with_source_state(self) -> list["Method"]:
        """Search this method and the methods among its submodules."""
        return [m for m in self.modules() if isinstance(m, Method) and len(m.source_state)]

    def load_weights(self, state_dict: Mapping[str, Tensor]) -> None:
        """As `load_state_dict`, but first resize the buffers whose shape depends on the data."""
        for name, buffer in self.named_buffers():
            buffer.resize_(state_dict[name].shape)
        self.load_state_dict(state_dict)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """As `nn.Module.to`, but never channels-last on `CONTIGUOUS_DEVICE_TYPES`."""
        super().to(*args, **kwargs)
        if any(weight.device.type in CONTIGUOUS_DEVICE_TYPES for weight in self.parameters()):
            super().to(memory_format=torch.contiguous_format)
        return self
