"""Full-batch minimization."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def minimize_with_lbfgs(
    compute_loss: Callable[[], Tensor], weights: Sequence[Tensor], steps: int = 200
) -> None:
    """Minimize a deterministic loss in place, by L-BFGS with a strong Wolfe line search.

    Parameters
    ----------
    compute_loss : callable
        Returns the scalar loss at the current `weights`. It runs with gradients enabled.
    weights : sequence of leaf tensors
        They require gradients only during the call.
    steps : int
        The maximum number of iterations.
    """
    optimizer = torch.optim.LBFGS(
        [weight.requires_grad_() for weight in weights],
        max_iter=steps,
        history_size=10,
        line_search_fn="strong_wolfe",
    )

    def closure() -> Tensor:
        optimizer.zero_grad()
        (loss := compute_loss()).backward()
        return loss.detach()

    optimizer.step(closure)
    for weight in weights:
        weight.requires_grad_(False).grad = None
