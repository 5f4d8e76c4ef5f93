"""A decoder for a method that has none, fitted on its frozen features (section 7.3.1)."""

from math import prod

import torch
from torch import Tensor, nn

from dabias_core.methods.pretraining import compute_reconstruction_error
from dabias_core.methods.training import Descent, Losses, Objective, minibatches

HIDDEN_SIZE = 256
STEP_COUNT = 500
BATCH_SIZE = 64


class FittedDecoder(nn.Module):
    """An MLP from features (n, d) to reconstructions (n, 1, channels, height, width).

    Parameters
    ----------
    z : Tensor of shape (n, d)
        The features of the training samples.
    x : Tensor of shape (n, channels, height, width)
        The training samples.
    bounded : bool
        Whether `x` holds pixels in [0, 1].
    """

    def __init__(self, z: Tensor, x: Tensor, bounded: bool) -> None:
        super().__init__()
        self.z, self.x, self.bounded = z, x, bounded
        self.mean, self.std = z.mean(0), z.var(0).mean().sqrt().clamp_min(1e-12)
        self.network = nn.Sequential(
            nn.Linear(z.shape[1], HIDDEN_SIZE),
            nn.ReLU(),
            nn.Linear(HIDDEN_SIZE, prod(x.shape[1:])),
            nn.Unflatten(1, (1, *x.shape[1:])),
        ).to(z.device)

    def create_training_stage(self) -> Descent:
        """Create the stage that fits the decoder. Run it with `run_stages`."""

        def compute_losses(z: Tensor, x: Tensor) -> Losses:
            error = compute_reconstruction_error(self.network(z)[:, 0], x, self.bounded)
            return {"reconstruction": error}

        batches = minibatches(BATCH_SIZE, (self.z - self.mean) / self.std, self.x)
        optimizer = torch.optim.Adam(self.parameters(), 3e-3, fused=True)
        objective = Objective(compute_losses, batches)
        return Descent("Fitting a decoder", optimizer, [objective], STEP_COUNT, anneal=0.3)

    def forward(self, z: Tensor) -> Tensor:
        output = self.network((z - self.mean) / self.std)
        return output.sigmoid() if self.bounded else output
