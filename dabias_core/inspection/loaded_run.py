"""A finished run with its dataset and model in memory: the input of every view."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from dabias_core.catalog.request import Task
from dabias_core.datasets.dataset import Dataset
from dabias_core.datasets.progress import ProgressCallback
from dabias_core.methods.base import Method
from dabias_core.methods.fitted_decoder import FittedDecoder
from dabias_core.methods.training import run_stages
from dabias_core.nn.inference import apply_in_batches
from dabias_core.store.runs import Run

EXAMPLES_PER_DOMAIN = 10
MAX_DECODER_TRAIN_SAMPLES = 2000


@dataclass(frozen=True, eq=False)
class LoadedRun:
    """A finished run, ready for inference. Its methods take and return dataset indices.

    Attributes
    ----------
    run
    dataset
        With the inputs that the run's method takes: pixels or feature vectors.
    model
        In evaluation mode, without gradients, on `device`.
    device
    report_progress
        Called with a stage's name and its completed fraction.
    """

    run: Run
    dataset: Dataset
    model: Method
    device: torch.device
    report_progress: ProgressCallback

    @property
    def task(self) -> Task:
        """The run's sources and target."""
        return self.run.request.task

    def load_inputs(self, indices: np.ndarray) -> Tensor:
        """Load model inputs of shape (len(indices), channels, height, width) onto `device`."""
        return torch.from_numpy(self.dataset.inputs(self.task, indices)).to(self.device)

    def get_target_mask(self, indices: np.ndarray) -> np.ndarray:
        """Return whether each sample takes the target's mapping, as all non-source samples do."""
        return ~self.dataset.get_domain_mask(self.task.sources)[indices]

    def get_example_indices(self, count: int = EXAMPLES_PER_DOMAIN) -> np.ndarray:
        """Return indices of shape (domains, count), which are the same for every run of a task."""
        return np.stack([self.dataset.examples(domain, count) for domain in self.task.domains])

    def apply_to_samples(self, function: Callable[[Tensor], Tensor], indices: np.ndarray) -> Tensor:
        """Apply a submodule of the model to samples, each under its own domain's mapping."""
        x, is_target = self.load_inputs(indices), self.get_target_mask(indices)
        return self.model.map_by_domain(function, x, is_target)

    def get_or_fit_decoder(self) -> nn.Module:
        """Return the method's decoder, or fit one that reconstructs the target's training split."""
        if self.model.decoder and self.model.has_decoder:
            return self.model.decoder
        indices = self.dataset.get_split_indices([self.task.target], test=False)
        x = self.load_inputs(indices[:MAX_DECODER_TRAIN_SAMPLES])
        decoder = FittedDecoder(apply_in_batches(self.model.encoder, x), x, self.model.bounded)
        for step in run_stages([decoder.create_training_stage()]):
            self.report_progress(step.stage.name, step.fraction)
        return decoder
