"""Empirical risk minimization on a given backbone: the objective that the other ones extend."""

from functools import partial
from math import ceil
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dabias_core.catalog import modern_parameters, thesis_parameters
from dabias_core.methods.supervised import Supervised
from dabias_core.methods.training import Losses, Solve, Stage
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.augmentations import apply_random_affine, apply_random_tone
from dabias_core.nn.backbones import (
    Backbone,
    create_backbone,
    extract_last_two_layers,
    find_batch_norm_layers,
)
from dabias_core.nn.batch_source import Inputs

BATCH_NORM_SAMPLE_COUNT = 4096
BATCH_NORM_BATCH_SIZE = 512


class ERM(Supervised):
    """Trains a backbone and a linear classifier on augmented labeled samples (7.1, 7.3).

        L = mean_i cross_entropy(classifier(encoder(augment(x_i))), y_i)

    It and its subclasses use the network only through the `Backbone` interface. A subclass sets
    `default_backbone`. Its `build` may also replace `encoder` with a plain `nn.Sequential`.

    Parameters
    ----------
    p, shape, classes, sources, bounded
        As in `Method`.
    backbone : str or nn.Module, optional
        A name in `nn.backbones.BACKBONES`, which is sized by `p.channels` and `p.hidden`, or a
        module, which is copied. By default, the class's `default_backbone`.
    """

    p: thesis_parameters.ConvNet
    encoder: Backbone
    classifier: nn.Sequential
    accepts_batch_source = True
    default_backbone: ClassVar[str]
    padding_mode: ClassVar[str] = "reflection"  # of the affine augmentation

    def __init__(
        self,
        p: thesis_parameters.ConvNet,
        shape: tuple[int, ...],
        classes: int,
        sources: int,
        bounded: bool = True,
        backbone: str | nn.Module | None = None,
    ) -> None:
        backbone = self.default_backbone if backbone is None else backbone
        self._create_backbone = partial(create_backbone, backbone, shape, p.channels, p.hidden)
        super().__init__(p, shape, classes, sources, bounded)
        del self._create_backbone  # it references the caller's module

    def build(self) -> None:
        self.encoder = self._create_backbone()
        self.classifier = nn.Sequential(
            nn.Dropout(self.p.dropout), nn.Linear(self.encoder.feature_count, self.classes)
        )

    def estimate_workspace(self, row_count: int) -> int:
        # A quarter, because the activations may be strided and in half precision.
        activation_count = getattr(self.encoder, "activation_count", 0)
        return min(row_count, self.p.batch_size) * activation_count // 4

    def compute_activations(self, x: Tensor) -> list[Tensor]:
        """Return the backbone's upper layers, ending in the features, and then the logits.

        In training mode this applies dropout between the layers, which `encoder(x)` never does.
        """
        dropout = self.p.dropout if self.training else 0
        if isinstance(self.encoder, Backbone):
            layers = self.encoder.extract_layers(x, dropout)
        else:
            layers = extract_last_two_layers(self.encoder, x, dropout)
        return [*layers, self.classifier(layers[-1])]

    def forward(self, x: Tensor) -> Tensor:
        return self.compute_activations(x)[-1]

    def augment(self, x: Tensor) -> Tensor:
        """Apply a random affine transform to each image. Feature vectors are left unchanged."""
        if self.shape[1] == 1:
            return x
        return apply_random_affine(
            x,
            shift=self.p.shift,
            degrees=self.p.rotation,
            scale=self.p.scaling,
            skew=self.p.skew,
            padding_mode=self.padding_mode,
        )

    def compute_classification_loss(self, x: Tensor, y: Tensor) -> Losses:
        return super().compute_classification_loss(self.augment(x), y)

    def stages(self, data: TrainingData[Inputs]) -> list[Stage]:
        stages = super().stages(data)
        if find_batch_norm_layers(self.encoder):
            update = partial(self.update_batch_norm_statistics, data.x)
            stages.append(Solve("Updating batch-norm statistics", update))
        return stages

    def update_batch_norm_statistics(self, x: Inputs) -> None:
        """Re-estimate the backbone's running statistics on a sample of `x`, unaugmented."""
        indices = torch.randperm(len(x), device=x.device)[:BATCH_NORM_SAMPLE_COUNT]
        batches = indices.tensor_split(ceil(len(indices) / BATCH_NORM_BATCH_SIZE))
        torch.optim.swa_utils.update_bn((x[batch] for batch in batches), self.encoder)


class RegularizedERM(ERM):
    """ERM with label smoothing and photometric augmentation, as in the methods since the thesis."""

    p: modern_parameters.BatchNormNet
    padding_mode = "zeros"

    def augment(self, x: Tensor) -> Tensor:
        """Apply a random affine transform and, to pixels in [0, 1], a random gamma and gain."""
        x = super().augment(x)
        return apply_random_tone(x, self.p.tone) if self.bounded else x

    def compute_sample_losses(self, logits: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(logits, y, reduction="none", label_smoothing=self.p.smoothing)


class ConvNet(ERM):
    """The source-only baseline of chapter 7."""

    default_backbone = "convnet"


class MLP(ERM):
    """The source-only baseline without convolutions."""

    default_backbone = "mlp"
