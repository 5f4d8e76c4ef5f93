"""The base class of the networks that are trained on the source labels by gradient descent."""

from math import ceil
from typing import Any

from torch import Tensor
from torch.nn import functional as F

from dabias_core.catalog.parameters import Gradient
from dabias_core.methods.base import Method
from dabias_core.methods.training import (
    Losses,
    Objective,
    Stage,
    count_steps,
    create_descent_stage,
    minibatches,
)
from dabias_core.methods.training_data import TrainingData


class Supervised(Method):
    """Minimizes the cross-entropy on the labeled samples.

    A subclass implements `build`, and overrides `epoch` to add a loss.
    """

    p: Gradient
    stage_name = "Training"

    def stages(self, data: TrainingData[Any]) -> list[Stage]:
        return [self.create_supervised_stage(data, self.p.epochs)]

    def create_supervised_stage(self, data: TrainingData[Any], epochs: float) -> Stage:
        """Create the stage that trains all parameters on `epochs` repetitions of `epoch`."""
        p = self.p
        batches = minibatches(p.batch_size, data.x, data.y)
        source = Objective(self.compute_classification_loss, batches)
        objectives = self.epoch(data, source, count_steps(1, len(data.x), p.batch_size))
        steps = ceil(epochs * len(objectives))
        return create_descent_stage(
            self.stage_name, p, self.parameters(), objectives, steps, classifies=True
        )

    def epoch(self, data: TrainingData[Any], source: Objective, steps: int) -> list[Objective]:
        """Return the objectives of one epoch, one for each optimizer step.

        Parameters
        ----------
        data : TrainingData
        source : Objective
            The classification loss, on batches (x, y) of the labeled samples.
        steps : int
            The number of labeled batches in one epoch.
        """
        return [source] * steps

    def compute_classification_loss(self, x: Tensor, y: Tensor) -> Losses:
        """Return the mean loss of inputs `x` (n, *shape) against class indices `y` (n,)."""
        return {"classification": self.compute_sample_losses(self(x), y).mean()}

    def compute_sample_losses(self, logits: Tensor, y: Tensor) -> Tensor:
        """Return the cross-entropies (n,) of `logits` (n, classes) against class indices (n,)."""
        return F.cross_entropy(logits, y, reduction="none")
