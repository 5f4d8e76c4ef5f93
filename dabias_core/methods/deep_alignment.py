"""Objectives that align a network's source and target features: chapter 7's compared methods."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from itertools import count
from math import tanh

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dabias_core.catalog import thesis_parameters as parameters
from dabias_core.methods.erm import ERM
from dabias_core.methods.subspace import align_subspaces
from dabias_core.methods.training import Batch, Losses, Objective, Solve, Stage, minibatches
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.batch_source import Inputs
from dabias_core.nn.classifiers import LinearSVM
from dabias_core.nn.inference import apply_in_batches
from dabias_core.nn.kernels import compute_median_squared_distance
from dabias_core.nn.mmd import compute_linear_mmd, compute_squared_mmd

Layers = Sequence[Tensor]  # activations, each (n, width); the last two are features and logits

DISCRIMINATOR_HIDDEN_SIZE = 100
BANDWIDTH_FACTORS = (0.25, 0.5, 1, 2, 4)  # of DAN's kernels, relative to the median heuristic


def compute_ramp(step: int, step_count: float) -> float:
    """Return Ganin and Lempitsky's schedule 2 / (1 + exp(-10 t)) - 1 at t = step / step_count."""
    return tanh(5 * step / step_count)


class Aligning(ERM):
    """Passes a source and a target batch through the network together. Implement `alignment`.

    L = L_classification(source) + alignment(source layers, target layers)
    """

    default_backbone = "convnet"

    def epoch(self, data: TrainingData[Inputs], source: Objective, steps: int) -> list[Objective]:
        def compute_losses(source_batch: Batch, target_batch: Batch, step: int) -> Losses:
            (x, y), (x_target,) = source_batch, target_batch
            activations = self.compute_activations(self.augment(torch.cat([x, x_target])))
            layers = [z.flatten(1).float() for z in activations]
            source_layers = [z[: len(x)] for z in layers]
            target_layers = [z[len(x) :] for z in layers]
            ramp = compute_ramp(step, steps * self.p.epochs)
            losses = {"classification": self.compute_sample_losses(source_layers[-1], y).mean()}
            return losses | self.alignment(source_layers, target_layers, ramp)

        target_batches = minibatches(self.p.batch_size, data.target)
        return [Objective(compute_losses, zip(source.batches, target_batches, count()))] * steps

    @abstractmethod
    def alignment(self, source: Layers, target: Layers, ramp: float) -> Losses:
        """Return the weighted alignment losses of one step, by name.

        Parameters
        ----------
        source, target : sequence of Tensor, each of shape (n, width)
            The backbone's upper layers and then the logits, so index -2 is the features. With the
            default backbone they are FC4, FC5 and the logits.
        ramp : float
            Rises from 0 to 1 during training. As a factor, it delays alignment until the features
            are informative.
        """


def reverse_gradient(z: Tensor, scale: float) -> Tensor:
    """Return the value of `z`, with its gradient multiplied by -`scale`."""
    return z.detach() - scale * (z - z.detach())


class ReverseGrad(Aligning):
    """Trains the features z against a domain discriminator (Ganin and Lempitsky, 2015).

    L_domain = binary_cross_entropy(critic(reverse_gradient(z, ramp * domain_weight)), is_target)
    """

    p: parameters.ReverseGrad

    def build(self) -> None:
        super().build()
        self.critic = nn.Sequential(
            nn.Linear(self.encoder.feature_count, DISCRIMINATOR_HIDDEN_SIZE),
            nn.ReLU(),
            nn.Linear(DISCRIMINATOR_HIDDEN_SIZE, 1),
        )

    def alignment(self, source: Layers, target: Layers, ramp: float) -> Losses:
        z = reverse_gradient(torch.cat([source[-2], target[-2]]), ramp * self.p.domain_weight)
        is_target = (torch.arange(len(z), device=z.device) >= len(source[-2])).to(z.dtype)
        return {"domain": F.binary_cross_entropy_with_logits(self.critic(z)[:, 0], is_target)}


class DDC(Aligning):
    """Penalizes the linear-kernel MMD of the features z (Tzeng et al., 2014).

    L_MMD = ramp * mmd_weight * |mean(z_source) - mean(z_target)|^2
    """

    p: parameters.DDC

    def alignment(self, source: Layers, target: Layers, ramp: float) -> Losses:
        return {"MMD": ramp * self.p.mmd_weight * compute_linear_mmd(source[-2], target[-2])}


class DAN(Aligning):
    """Penalizes a multi-kernel MMD (4.3) in every upper layer l (Long et al., 2015).

    L_MMD = ramp * mmd_weight * sum_l mean_k MMD_k^2(source_l, target_l)
    """

    p: parameters.DAN

    def alignment(self, source: Layers, target: Layers, ramp: float) -> Losses:
        terms = []
        for a, b in zip(source, target, strict=True):
            median = compute_median_squared_distance(torch.cat([a, b]).detach())
            for factor in BANDWIDTH_FACTORS:
                terms.append(compute_squared_mmd(a, b, factor * median) / len(BANDWIDTH_FACTORS))
        return {"MMD": ramp * self.p.mmd_weight * torch.stack(terms).sum()}


def fold_centering(weight: Tensor, bias: Tensor, features: Tensor) -> dict[str, Tensor]:
    """Return the state dict of the linear layer z -> weight (z - mean(features)) + bias."""
    return {"weight": weight, "bias": bias - weight @ features.mean(0)}


class ConvNetSVM(ERM):
    """After training, replaces the output layer with a linear SVM on the centered features."""

    default_backbone = "convnet"

    def stages(self, data: TrainingData[Inputs]) -> list[Stage]:
        solve = partial(self.fit_output_layer, data)
        return [*super().stages(data), Solve("Fitting the classifier", solve)]

    def fit_output_layer(self, data: TrainingData[Inputs]) -> None:
        """Fit the SVM on the frozen features, and copy its weights to `classifier`."""
        source = apply_in_batches(self.encoder.eval(), data.x)
        svm = self.fit_svm(source - source.mean(0), data.y)
        self.classifier[-1].load_state_dict(fold_centering(svm.weight, svm.bias, source))

    def fit_svm(self, features: Tensor, y: Tensor) -> LinearSVM:
        """Fit a new SVM on `features` (n, d) and class indices `y` (n,)."""
        with features.device:
            svm = LinearSVM(self.classes)
        svm.fit(features, y)
        return svm


class AlignedConvNet(ConvNetSVM):
    """Subspace alignment of a trained network's features: SA in Table 7.2.

    Each domain's output layer is its projection, (d, components), followed by one shared SVM.
    """

    p: parameters.AlignedConvNet

    def fit_output_layer(self, data: TrainingData[Inputs]) -> None:
        source, target = (apply_in_batches(self.encoder.eval(), x) for x in (data.x, data.target))
        source_map, target_map = align_subspaces(source, target, self.p.components)
        svm = self.fit_svm((source - source.mean(0)) @ source_map, data.y)
        source_layer = fold_centering(svm.weight @ source_map.T, svm.bias, source)
        target_layer = fold_centering(svm.weight @ target_map.T, svm.bias, target)
        self.source_state.update({f"classifier.1.{k}": v for k, v in source_layer.items()})
        self.classifier[-1].load_state_dict(target_layer)
