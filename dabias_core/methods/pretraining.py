"""Reconstruction losses and layer-wise pretraining, which several autoencoder methods share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dabias_core.catalog.thesis_parameters import Pretrained
from dabias_core.methods.training import Descent, Losses, Objective, Stage, count_steps, minibatches
from dabias_core.nn.augmentations import add_masking_noise
from dabias_core.nn.batch_source import Inputs

BATCH_SIZE = 64


def compute_reconstruction_error(output: Tensor, x: Tensor, bounded: bool) -> Tensor:
    """Return the mean error per value of a decoder's `output` against `x`, of the same shape.

    If `bounded`, `output` holds logits and the error is the binary cross-entropy. Otherwise it is
    half the squared error.
    """
    return F.binary_cross_entropy_with_logits(output, x) if bounded else F.mse_loss(output, x) / 2


def create_denoising_stages(
    p: Pretrained, blocks: Sequence[nn.Module], decoders: Sequence[nn.Module], x: Inputs
) -> list[Stage]:
    """Create one stage per block, which trains it as the encoder of a denoising autoencoder.

    Parameters
    ----------
    p : Pretrained
        Supplies `corruption` and `pretraining_epochs`.
    blocks : sequence of nn.Module
        Consecutive blocks of a network. Each is trained on the output of the frozen earlier ones.
    decoders : sequence of nn.Module
        `decoders[i]` maps the output shape of `blocks[i]` to its input shape.
    x : Tensor or BatchSource of shape (n, channels, height, width)
    """

    def create_stage(depth: int) -> Stage:
        lower_blocks = nn.Sequential(*blocks[:depth])
        autoencoder = nn.Sequential(blocks[depth], decoders[depth])

        def compute_denoising_loss(batch: Tensor) -> Losses:
            with torch.no_grad():
                clean = lower_blocks(batch)
            reconstruction = autoencoder(add_masking_noise(clean, p.corruption))
            return {"denoising": F.mse_loss(reconstruction, clean)}

        optimizer = torch.optim.Adam(autoencoder.parameters(), fused=True)
        objective = Objective(compute_denoising_loss, minibatches(BATCH_SIZE, x))
        steps = count_steps(p.pretraining_epochs, len(x), BATCH_SIZE)
        return Descent(f"Autoencoder, layer {depth + 1}", optimizer, [objective], steps, anneal=0.3)

    return [create_stage(depth) for depth in range(len(blocks))]
