"""Domain generalization objectives, which use no target samples: Mixup, GroupDRO and IRM."""

from abc import abstractmethod
from itertools import count

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dabias_core.catalog import modern_parameters as parameters
from dabias_core.methods.erm import RegularizedERM
from dabias_core.methods.training import Batch, Losses, Objective, minibatches
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.batch_source import Inputs


class Mixup(RegularizedERM):
    """Interpolates pairs of samples from any sources, and their labels (Zhang et al., 2018).

    t ~ Beta(alpha, alpha),  x = (1 - t) x_i + t x_j
    L = mean((1 - t) * cross_entropy(f(x), y_i) + t * cross_entropy(f(x), y_j))
    """

    p: parameters.Mixup
    default_backbone = "convnet-bn"

    def compute_classification_loss(self, x: Tensor, y: Tensor) -> Losses:
        alpha = x.new_full((len(x),), self.p.alpha)
        t = torch.distributions.Beta(alpha, alpha, validate_args=False).sample()  # (n,)
        x = self.augment(x)
        logits = self(x.lerp(x.roll(1, 0), t[:, None, None, None]))
        losses_i = self.compute_sample_losses(logits, y)
        losses_j = self.compute_sample_losses(logits, y.roll(1))
        return {"classification": losses_i.lerp(losses_j, t).mean()}


class PerDomainObjective(RegularizedERM):
    """An objective that depends on each labeled sample's domain. Implement `compute_risk`."""

    default_backbone = "convnet-bn"

    def epoch(self, data: TrainingData[Inputs], source: Objective, steps: int) -> list[Objective]:
        def compute_losses(batch: Batch, step: int) -> Losses:
            x, y, domains = batch
            logits = self(self.augment(x)).float()
            domain_mask = F.one_hot(domains, self.sources + 1).to(logits)
            return self.compute_risk(logits, y, domain_mask, step / (steps * self.p.epochs))

        batches = minibatches(self.p.batch_size, data.x, data.y, data.domains)
        return [Objective(compute_losses, zip(batches, count()))] * steps

    @abstractmethod
    def compute_risk(
        self, logits: Tensor, y: Tensor, domain_mask: Tensor, progress: float
    ) -> Losses:
        """Return the weighted losses of one batch, by name.

        Parameters
        ----------
        logits : Tensor of shape (n, classes)
        y : Tensor of shape (n,)
        domain_mask : Tensor of shape (n, sources + 1)
            Each sample's domain, one-hot. The last column is for labeled target samples.
        progress : float
            The completed fraction of training.
        """


class GroupDRO(PerDomainObjective):
    """Upweights the sources with the highest risk R_g (Sagawa et al., 2020, Algorithm 1).

    q_g <- q_g * exp(step_size * R_g), normalized;  L = sum_g q_g R_g
    """

    p: parameters.GroupDRO

    def build(self) -> None:
        super().build()
        self.log_weights: Tensor = nn.Buffer(torch.zeros(self.sources + 1))

    def compute_risk(
        self, logits: Tensor, y: Tensor, domain_mask: Tensor, progress: float
    ) -> Losses:
        counts, sample_losses = domain_mask.sum(0), self.compute_sample_losses(logits, y)
        risks = (sample_losses[:, None] * domain_mask).sum(0) / counts.clamp_min(1)
        # A source absent from the batch counts as average, so that a small one keeps its weight.
        excess_risks = torch.where(counts > 0, risks - risks.sum() / (counts > 0).sum(), 0)
        self.log_weights += self.p.step_size * excess_risks.detach()
        q = self.log_weights.masked_fill(counts == 0, -torch.inf).softmax(0)
        return {"classification": (q * risks).sum()}


class IRM(PerDomainObjective):
    """IRMv1: rescaling the logits should lower no source's risk R_e (Arjovsky et al., 2019).

    L = L_classification + penalty * mean_e (d R_e(w * logits) / dw at w = 1)^2
    """

    p: parameters.IRM

    def compute_risk(
        self, logits: Tensor, y: Tensor, domain_mask: Tensor, progress: float
    ) -> Losses:
        p, losses = self.p, {"classification": self.compute_sample_losses(logits, y).mean()}
        if progress < p.warm_up:
            return losses
        soft_labels = (1 - p.smoothing) * F.one_hot(y, self.classes) + p.smoothing / self.classes
        # Each sample's derivative with respect to w, in its source's column: (n, sources + 1).
        gradients = ((logits.softmax(1) - soft_labels) * logits).sum(1, keepdim=True) * domain_mask
        # The mean product over distinct samples is an unbiased estimate of the squared mean.
        products, counts = gradients.sum(0).square() - gradients.square().sum(0), domain_mask.sum(0)
        squared_gradients = products / (counts * (counts - 1)).clamp_min(1)
        return losses | {"invariance": p.penalty * squared_gradients.sum() / self.sources}
