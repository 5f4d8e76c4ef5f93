"""SciPy's nonlinear conjugate gradient as a torch optimizer, for the fine-tuning of chapter 3."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

LINE_SEARCHES_PER_STEP = 3


class ConjugateGradient(torch.optim.Optimizer):
    """Runs `LINE_SEARCHES_PER_STEP` conjugate gradient iterations on each batch.

    Parameters
    ----------
    groups : list of dict
        torch parameter groups, each with an optional `weight_decay`.
    lr : float
        Ignored, since the line search determines the step size.
    """

    def __init__(self, groups: list[dict[str, Any]], lr: float) -> None:
        super().__init__(groups, {"lr": lr, "weight_decay": 0})

    @torch.no_grad()
    def step(self, closure: Callable[[], Tensor]) -> None:  # type: ignore[override]
        """Update the weights. `closure` recomputes the loss and its gradients."""
        from scipy.optimize import minimize  # slow to import, and rarely needed

        pairs = [(w, group["weight_decay"]) for group in self.param_groups for w in group["params"]]
        weights = [w for w, _ in pairs]

        def assign_weights(vector: np.ndarray) -> None:
            chunks = torch.from_numpy(vector).split([w.numel() for w in weights])
            for w, chunk in zip(weights, chunks, strict=True):
                w.copy_(chunk.view_as(w))

        def compute_loss_and_gradient(vector: np.ndarray) -> tuple[float, np.ndarray]:
            assign_weights(vector)
            with torch.enable_grad():
                loss = closure()
            penalty = sum(decay / 2 * w.square().sum() for w, decay in pairs)
            gradient = parameters_to_vector(w.grad + decay * w for w, decay in pairs)
            return float(loss + penalty), gradient.cpu().double().numpy()

        solution = minimize(
            compute_loss_and_gradient,
            parameters_to_vector(weights).cpu().double().numpy(),
            jac=True,
            method="CG",
            options={"maxiter": LINE_SEARCHES_PER_STEP},
        )
        assign_weights(solution.x)
