"""The training loop, and the stages and objectives with which a method describes its training."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from math import ceil
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.optim import Optimizer

from dabias_core.catalog.parameters import Gradient
from dabias_core.nn.batch_source import Inputs
from dabias_core.nn.conjugate_gradient import ConjugateGradient
from dabias_core.nn.precision import get_autocast_dtype, use_mixed_precision

Losses = dict[str, Tensor]  # weighted scalar terms by name; their sum is minimized
Batch = tuple[Any, ...]


class Objective(NamedTuple):
    """A loss function and an endless iterator of its batches. A step computes `losses(*batch)`."""

    losses: Callable[..., Losses]
    batches: Iterator[Batch]


CARRIED_TENSORS: ContextVar[list[Tensor]] = ContextVar("CARRIED_TENSORS")


def carried(tensor: Tensor) -> Tensor:
    """Register `tensor` to be saved in checkpoints, and return it.

    Use it in `stages` or `epoch` for a tensor that the steps update in place. Parameters, buffers
    and optimizer state are saved without it.
    """
    CARRIED_TENSORS.get([]).append(tensor)
    return tensor


def minibatches(size: int, *columns: Inputs) -> Iterator[Batch]:
    """Return an endless iterator of shuffled batches, each a tuple with one tensor per column.

    Parameters
    ----------
    size : int
        The batch size, capped at n. Each epoch is reshuffled and drops its incomplete last batch.
    *columns : Tensor or BatchSource of shape (n, ...)
        A batch has the same rows of each.
    """
    row_count = len(columns[0])
    size = min(size, row_count)
    order = carried(torch.arange(row_count, device=columns[0].device))

    def generate_batches() -> Iterator[Batch]:
        while True:
            order.copy_(torch.randperm(row_count, device=order.device))
            for indices in order[: row_count - row_count % size].view(-1, size):
                yield tuple(_select_rows(column, indices) for column in columns)

    return generate_batches()


def _select_rows(column: Inputs, indices: Tensor) -> Tensor:
    return column.index_select(0, indices) if isinstance(column, Tensor) else column[indices]


def sample_rows(x: Inputs, count: int) -> Tensor:
    """Draw up to `count` rows of `x` without replacement."""
    return x[torch.randperm(len(x), device=x.device)[:count]]


def count_steps(epochs: float, row_count: int, batch_size: int) -> int:
    """Return the number of batches that `minibatches` yields in `epochs` epochs."""
    return ceil(epochs * max(1, row_count // batch_size))


def joint(*objectives: Objective) -> Objective:
    """Return the sum of `objectives`, each evaluated on its own batch."""

    def compute_losses(*batches: Batch) -> Losses:
        losses: Losses = {}
        for objective, batch in zip(objectives, batches, strict=True):
            losses |= objective.losses(*batch)
        return losses

    iterators = (objective.batches for objective in objectives)
    return Objective(compute_losses, zip(*iterators, strict=True))


@dataclass
class Descent:
    """A stage of gradient descent. It is the only kind of stage that checkpoints can resume.

    Attributes
    ----------
    name : str
        The label in progress reports.
    optimizer : Optimizer
    objectives : sequence of Objective
        Step i minimizes `objectives[i % len(objectives)]` on its next batch.
    steps : int
        The number of optimizer steps.
    classifies : bool
        Whether the stage trains the classifier. If not, metrics use a linear probe.
    anneal : float
        The final fraction of the steps, over which the learning rate decays linearly to 0.
    completed_steps : int
    """

    name: str
    optimizer: Optimizer
    objectives: Sequence[Objective]
    steps: int
    classifies: bool = False
    anneal: float = 0
    completed_steps: int = 0

    @property
    def weights(self) -> list[Tensor]:
        return [w for group in self.optimizer.param_groups for w in group["params"]]

    @property
    def cost(self) -> int:
        """The stage's relative duration, for progress reports."""
        return self.steps * sum(w.numel() for w in self.weights)

    @property
    def allows_autocast(self) -> bool:
        """False for line searches, which compare losses closer than bfloat16 can resolve."""
        return not isinstance(self.optimizer, torch.optim.LBFGS | ConjugateGradient)

    def skip_steps(self, step_count: int) -> None:
        """Advance the batch iterators without optimizer updates, to resume from a checkpoint."""
        for objective in islice(cycle(self.objectives), step_count):
            next(objective.batches)
        self.completed_steps = step_count

    def run(self) -> Iterator[Losses]:
        """Take the remaining steps, and yield the detached losses of each."""
        initial_rates = [(group, group["lr"]) for group in self.optimizer.param_groups]
        for objective in islice(cycle(self.objectives), self.completed_steps, self.steps):
            if self.anneal:
                factor = min(1, (1 - self.completed_steps / self.steps) / self.anneal)
                for group, initial_rate in initial_rates:
                    group["lr"] = initial_rate * factor
            losses: Losses = {}
            # A line search evaluates the same batch several times, so it needs a closure.
            closure = partial(self._compute_gradients, objective, next(objective.batches), losses)
            self.optimizer.step(closure)  # type: ignore[arg-type]
            self.completed_steps += 1
            yield losses

    def _compute_gradients(self, objective: Objective, batch: Batch, output: Losses) -> Tensor:
        """Backpropagate and return the total loss. Its terms are stored in `output`."""
        self.optimizer.zero_grad()
        device = self.optimizer.param_groups[0]["params"][0].device
        with use_mixed_precision(device, self.allows_autocast):
            losses = {name: loss.float() for name, loss in objective.losses(*batch).items()}
        total = torch.stack(list(losses.values())).sum()
        total.backward()
        output.update({name: loss.detach() for name, loss in losses.items()})
        return total.detach()


@dataclass
class Solve:
    """A stage of one step, which calls `solve` without gradients. `name` labels its progress."""

    name: str
    solve: Callable[[], None]
    steps = cost = 1
    completed_steps, classifies = 0, False

    def run(self) -> Iterator[Losses]:
        """Call `solve`, and yield one empty dict of losses."""
        with torch.no_grad():
            self.solve()
        yield {}


@dataclass
class Rounds:
    """A stage of `steps` iterations of a custom solver. `rounds` yields the losses of each."""

    name: str
    rounds: Iterator[Losses]
    steps: int
    completed_steps, classifies = 0, False

    @property
    def cost(self) -> int:
        """The stage's relative duration, for progress reports."""
        return 10 * self.steps

    def run(self) -> Iterator[Losses]:
        """Run the iterations, and yield the losses of each."""
        return islice(self.rounds, self.steps)


Stage = Descent | Solve | Rounds


def get_training_dtype(stages: Sequence[Stage], device: torch.device) -> torch.dtype:
    """Return the lowest precision in which any of `stages` computes on `device`."""
    uses_autocast = any(isinstance(stage, Descent) and stage.allows_autocast for stage in stages)
    return get_autocast_dtype(device) if uses_autocast else torch.float32


class Step(NamedTuple):
    """The outcome of one training step. `losses` is empty at a stage's start and after `Solve`."""

    stage: Stage
    fraction: float  # of the cost of all stages, completed after this step
    losses: Losses


def run_stages(stages: Sequence[Stage], start_index: int = 0) -> Iterator[Step]:
    """Run `stages[start_index:]` lazily, yielding at the start of each and after every step."""
    costs = [stage.cost for stage in stages]
    total_cost, completed_cost = sum(costs), sum(costs[:start_index])
    for stage, cost in zip(stages[start_index:], costs[start_index:], strict=True):
        if not stage.completed_steps:
            yield Step(stage, completed_cost / total_cost, {})
        for step, losses in enumerate(stage.run(), start=stage.completed_steps + 1):
            yield Step(stage, (completed_cost + cost * step / stage.steps) / total_cost, losses)
        completed_cost += cost


def create_descent_stage(
    name: str,
    p: Gradient,
    weights: Iterable[Tensor],
    objectives: Sequence[Objective],
    steps: int,
    classifies: bool = False,
) -> Descent:
    """Create a `Descent` over `weights`, with the optimizer and schedule that `p` specifies."""
    weights = list(weights)
    groups = [
        {"params": [w for w in weights if w.ndim > 1], "weight_decay": p.weight_decay},
        {"params": [w for w in weights if w.ndim <= 1]},  # biases and scales have no weight decay
    ]
    optimizers: dict[str, Callable[..., Optimizer]] = {
        "adam": partial(torch.optim.Adam, fused=True),
        "adamw": partial(torch.optim.AdamW, weight_decay=0, fused=True),
        "sgd": partial(torch.optim.SGD, momentum=p.momentum, fused=True),
        "rmsprop": partial(torch.optim.RMSprop, momentum=p.momentum, alpha=0.9),
        "cg": ConjugateGradient,
    }
    optimizer = optimizers[p.optimizer](groups, lr=p.learning_rate)
    return Descent(name, optimizer, objectives, steps, classifies, p.anneal)
