"""Adaptation with per-domain batch normalization: AdaBN, Deep CORAL and FixMatch."""

from itertools import count

import torch
from torch import Tensor

from dabias_core.catalog import modern_parameters as parameters
from dabias_core.methods.deep_alignment import compute_ramp
from dabias_core.methods.erm import RegularizedERM
from dabias_core.methods.training import (
    Batch,
    Losses,
    Objective,
    Solve,
    Stage,
    carried,
    joint,
    minibatches,
)
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.backbones import find_batch_norm_layers
from dabias_core.nn.batch_source import Inputs
from dabias_core.nn.scatter import compute_total_scatter

PRIOR_UPDATE_RATE = 0.05  # of FixMatch's moving average of the predicted class probabilities


class BatchNormNet(RegularizedERM):
    """The source-only baseline of the methods since the thesis."""

    default_backbone = "convnet-bn"


class AdaBN(RegularizedERM):
    """Normalizes each domain by its own batch-norm statistics (Li et al., 2018).

    h = gamma * (a - mean_domain(a)) / std_domain(a) + beta
    """

    default_backbone = "convnet-bn"

    def stages(self, data: TrainingData[Inputs]) -> list[Stage]:
        if not find_batch_norm_layers(self.encoder):
            self.explanation = (
                "The backbone has no batch normalization layers, so the domains are not "
                "normalized separately."
            )
            return super().stages(data)

        def adapt_statistics() -> None:
            self.store_source_statistics()
            self.update_batch_norm_statistics(data.target)

        return [*super().stages(data), Solve("Adapting batch-norm statistics", adapt_statistics)]

    def store_source_statistics(self) -> None:
        """Copy the running statistics to `source_state`, before target batches change them."""
        for name, layer in find_batch_norm_layers(self.encoder).items():
            self.source_state.update(dict(layer.named_buffers(f"encoder.{name}")))

    def compute_classification_loss(self, x: Tensor, y: Tensor) -> Losses:
        with self.use_mapping(is_target=False):
            return super().compute_classification_loss(x, y)


class DeepCORAL(AdaBN):
    """Aligns the covariances C, (d, d), of the domains' features (Sun and Saenko, 2016).

        L = L_classification + ramp * coral_weight * |C_source - C_target|_F^2 / (4 d^2)

    Each domain's batch is normalized separately, so with `coral_weight` 0 this is AdaBN.
    """

    p: parameters.DeepCORAL

    def epoch(self, data: TrainingData[Inputs], source: Objective, steps: int) -> list[Objective]:
        self.store_source_statistics()

        def compute_losses(source_batch: Batch, target_batch: Batch, step: int) -> Losses:
            (x, y), (x_target,) = source_batch, target_batch
            with self.use_mapping(is_target=False):
                *_, source_features, logits = self.compute_activations(self.augment(x))
            *_, target_features, _ = self.compute_activations(self.augment(x_target))
            source_covariance = compute_total_scatter(source_features.float())
            target_covariance = compute_total_scatter(target_features.float())
            difference = (source_covariance - target_covariance).float()
            weight = self.p.coral_weight * compute_ramp(step, steps * self.p.epochs)
            return {
                "classification": self.compute_sample_losses(logits.float(), y).mean(),
                "CORAL": weight * difference.square().mean() / 4,
            }

        target_batches = minibatches(self.p.batch_size, data.target)
        return [Objective(compute_losses, zip(source.batches, target_batches, count()))] * steps


class FixMatch(AdaBN):
    """Trains on augmented target samples with confident pseudo-labels (Sohn et al., 2020).

        q = softmax(f(x)) * (source_priors / predicted_priors) ^ exponent, normalized
        L = L_classification + mean([max q > threshold] * cross_entropy(f(augment(x)), argmax q))

    The ratio is distribution alignment (Berthelot et al., 2020). It keeps the pseudo-labels from
    collapsing onto few classes, and its exponent decays to 0. Each domain's batch is normalized
    separately, as in AdaBN. Both assume that there is little label shift.
    """

    p: parameters.FixMatch

    def epoch(self, data: TrainingData[Inputs], source: Objective, steps: int) -> list[Objective]:
        p = self.p
        source_priors = (data.y.bincount(minlength=self.classes) + 1) / (len(data.y) + self.classes)
        predicted_priors = carried(source_priors.clone())

        def compute_consistency_loss(target_batch: Batch, step: int) -> Losses:
            (x,), progress = target_batch, step / (steps * p.epochs)
            if progress < p.warm_up:
                return {}
            if not len(self.source_state):
                self.store_source_statistics()
            with torch.no_grad():
                logits = self.classifier[-1](self.encoder(x))  # without dropout
                q = logits.float().softmax(1)  # (n, classes)
                predicted_priors.lerp_(q.mean(0), PRIOR_UPDATE_RATE)
                q *= (source_priors / predicted_priors) ** (p.balance * (1 - progress) ** 2)
                confidence, pseudo_labels = (q / q.sum(1, keepdim=True)).max(1)
            sample_losses = self.compute_sample_losses(self(self.augment(x)), pseudo_labels)
            return {"consistency": (sample_losses * (confidence > p.threshold)).mean()}

        target_batches = minibatches(p.batch_size, data.target)
        consistency = Objective(compute_consistency_loss, zip(target_batches, count()))
        return [joint(source, consistency)] * steps
