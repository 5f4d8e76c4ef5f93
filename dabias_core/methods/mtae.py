"""Multi-task Autoencoders (chapter 5), and the single-task autoencoders that they extend."""

from collections.abc import Iterator
from itertools import islice
from typing import cast

import torch
from torch import Tensor, nn

from dabias_core.catalog import thesis_parameters as parameters
from dabias_core.errors import DabiasError
from dabias_core.methods.classifiers import build_classifier, build_classifier_stage
from dabias_core.methods.pretraining import compute_reconstruction_error
from dabias_core.methods.supervised import Supervised
from dabias_core.methods.training import (
    Batch,
    Losses,
    Objective,
    Stage,
    carried,
    count_steps,
    create_descent_stage,
    minibatches,
)
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.augmentations import add_masking_noise


def select_random_tuples(groups: Tensor, domains: Tensor, domain_count: int) -> Tensor:
    """Draw tuples with one sample per domain, all from one group: RAND-SEL (section 5.2.3).

    Parameters
    ----------
    groups : Tensor of shape (n,)
        Each sample's class or origin. A group yields as many tuples as its smallest domain has.
    domains : Tensor of shape (n,)
        Each sample's domain index, below `domain_count`.
    domain_count : int

    Returns
    -------
    Tensor of shape (tuple_count, domain_count)
        Sample indices, without repeats.
    """
    _, groups = groups.unique(return_inverse=True)
    group_count = int(groups.max()) + 1
    strata = domains * group_count + groups
    shuffled = torch.randperm(len(strata), device=strata.device)
    order = shuffled[strata[shuffled].argsort(stable=True)]
    sizes = strata.bincount(minlength=domain_count * group_count)
    starts = sizes.cumsum(0) - sizes
    ranks = torch.arange(len(strata), device=strata.device) - starts[strata[order]]
    tuple_counts = sizes.view(domain_count, group_count).amin(0)
    return order[ranks < tuple_counts[groups[order]]].view(domain_count, -1).T


class Standardize(nn.Module):
    """Flattens inputs to (n, input_size) and, once fitted, centers and scales them."""

    def __init__(self, input_size: int) -> None:
        super().__init__()
        # The mean and the standard deviation. These names are keys of stored weights.
        self.centre: Tensor = nn.Buffer(torch.zeros(input_size))
        self.spread: Tensor = nn.Buffer(torch.ones(()))

    def fit(self, x: Tensor) -> None:
        """Estimate a mean for each input value, and one standard deviation for all of them."""
        self.centre, self.spread = x.flatten(1).mean(0), x.std().clamp_min(1e-6)

    def forward(self, x: Tensor) -> Tensor:
        return (x.flatten(1) - self.centre) / self.spread


class AE(Supervised):
    """A one-layer autoencoder, with a classifier on its hidden layer h, (n, hidden).

    h = sigmoid(W x + b),  reconstruction = sigmoid(V h + c)    (5.1)
    """

    p: parameters.AE
    encoder: nn.Sequential
    decoder: nn.Sequential
    stage_name = "Fine-tuning"

    @property
    def view_count(self) -> int:
        """The number of reconstructions of each input."""
        return 1

    @property
    def has_decoder(self) -> bool:
        return self.p.classifier != "finetune"  # fine-tuning changes only the encoder

    def build(self) -> None:
        hidden_size = self.p.hidden
        self.encoder = nn.Sequential(
            Standardize(self.inputs), nn.Linear(self.inputs, hidden_size), nn.Sigmoid()
        )
        self.classifier = build_classifier(self.p.classifier, hidden_size, self.classes)
        # All the decoders V(l) of (5.4), as one matrix product.
        self.decoder = nn.Sequential(
            nn.Linear(hidden_size, self.view_count * self.inputs),
            nn.Unflatten(1, (self.view_count, *self.shape)),
            nn.Sigmoid() if self.bounded else nn.Identity(),
        )

    def stages(self, data: TrainingData) -> list[Stage]:
        p = self.p
        if p.standardise:
            cast(Standardize, self.encoder[0]).fit(data.x)
        objective = Objective(self.compute_reconstruction_loss, self.create_view_batches(data))
        steps = count_steps(p.epochs, len(data.x), p.batch_size)
        pretraining = create_descent_stage("Autoencoding", p, self.parameters(), [objective], steps)
        if p.classifier == "finetune":  # the 1HNN of section 5.4.2
            return [pretraining, self.create_supervised_stage(data, p.tuning_epochs)]
        return [pretraining, build_classifier_stage(self, data)]

    def create_view_batches(self, data: TrainingData) -> Iterator[Batch]:
        """Return an endless iterator of batches, each one tensor (n, view_count, *shape)."""
        return minibatches(self.p.batch_size, data.x[:, None])

    def corrupt_inputs(self, x: Tensor) -> Tensor:
        """Add the training noise, if any, to standardized inputs (n, inputs)."""
        return x

    def compute_reconstruction_loss(self, x: Tensor) -> Losses:
        """Return (5.5): the error of each view from each view of `x`, (n, view_count, *shape)."""
        h = self.encoder[1:](self.corrupt_inputs(self.encoder[0](x.flatten(0, 1))))
        logits = self.decoder[:-1](h).unflatten(0, x.shape[:2])  # (n, input view, output view, ...)
        error = compute_reconstruction_error(logits, x[:, None].expand_as(logits), self.bounded)
        return {"reconstruction": error * self.inputs} | self.compute_penalties(h)

    def compute_penalties(self, h: Tensor) -> Losses:
        """Return the weighted regularizers of the hidden activations `h`, (n, hidden)."""
        return {}


class CAE(AE):
    """Penalizes the squared norm of the encoder's Jacobian (Rifai et al., 2011).

    |dh/dx|_F^2 = sum_j (h_j (1 - h_j))^2 |W_j|^2
    """

    p: parameters.CAE

    def compute_penalties(self, h: Tensor) -> Losses:
        derivatives = h.float() * (1 - h.float())
        squared_row_norms = self.encoder[1].get_parameter("weight").square().sum(1)
        squared_jacobian_norm = (derivatives.square().mean(0) * squared_row_norms).sum()
        return {"contraction": self.p.contraction * squared_jacobian_norm}


class DAE(AE):
    """A denoising autoencoder, which reconstructs its input from a copy with masking noise."""

    p: parameters.DAE

    def corrupt_inputs(self, x: Tensor) -> Tensor:
        return add_masking_noise(x, self.p.corruption)


class MTAE(AE):
    """One decoder for each source domain, trained on corresponding samples (Algorithm 5)."""

    p: parameters.MTAE

    @property
    def view_count(self) -> int:
        return self.sources

    def create_view_batches(self, data: TrainingData) -> Iterator[Batch]:
        # Labeled target samples have no decoder, so they are excluded.
        indices = (data.domains < self.view_count).nonzero()[:, 0]
        groups, origins, domains = data.y[indices], data.origins[indices], data.domains[indices]
        if self.p.pairing == "original":
            tuple_count = len(select_random_tuples(origins, domains, self.view_count))
            if tuple_count > domains.bincount().min() / 2:  # more than a few duplicates
                groups = origins
        if not len(tuples := carried(select_random_tuples(groups, domains, self.view_count))):
            raise DabiasError(
                f"No class occurs in all {self.view_count} sources, so MTAE has no corresponding "
                "samples; choose other sources."
            )
        batch_size = max(1, self.p.batch_size // self.view_count)
        tuple_batches = minibatches(batch_size, tuples)

        def generate_batches() -> Iterator[Batch]:
            while True:
                tuples.copy_(select_random_tuples(groups, domains, self.view_count))
                for (batch,) in islice(tuple_batches, count_steps(1, len(tuples), batch_size)):
                    yield (data.x[indices[batch]],)

        return generate_batches()


class DMTAE(MTAE, DAE):
    """MTAE with the denoising criterion."""

    p: parameters.DMTAE
