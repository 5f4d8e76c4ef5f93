"""Noise and augmentation for batches of shape (n, channels, height, width), on their device."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F


def add_masking_noise(x: Tensor, level: float) -> Tensor:
    """Set each value to zero with probability `level`."""
    return x * (torch.rand_like(x) >= level)


def add_impulse_noise(x: Tensor, level: float) -> Tensor:
    """Set each pixel to black or white with probability `level` (salt-and-pepper noise)."""
    uniform = torch.rand_like(x[:, :1])
    return torch.where(uniform < level, (uniform < level / 2).to(x.dtype), x)


def add_gaussian_noise(x: Tensor, level: float) -> Tensor:
    """Add Gaussian noise of standard deviation `level`."""
    return x + level * torch.randn_like(x)


CORRUPTIONS = {
    "masking": add_masking_noise,
    "impulse": add_impulse_noise,
    "gaussian": add_gaussian_noise,
}


def apply_random_tone(x: Tensor, level: float) -> Tensor:
    """Give each image a gamma in [exp(-level), exp(level)] and a gain in [1 - level / 2, 1]."""
    gamma, dimming = torch.rand(2, len(x), 1, 1, 1, device=x.device, dtype=x.dtype)
    return x.clamp_min(1e-4) ** (level * (2 * gamma - 1)).exp() * (1 - level * dimming / 2)


def apply_random_affine(
    x: Tensor,
    *,
    shift: float,
    degrees: float,
    scale: float,
    skew: float,
    padding_mode: str = "reflection",
) -> Tensor:
    """Apply an independent random affine transform to each image.

    Parameters
    ----------
    x : Tensor of shape (n, channels, height, width)
    shift : float
        The maximum translation, as a fraction of the image size.
    degrees : float
        The maximum rotation.
    scale : float
        The size changes by a factor between 1 / (1 + scale) and 1 + scale.
    skew : float
        The maximum shear.
    padding_mode : str
        As in `torch.nn.functional.grid_sample`.
    """
    uniform = 2 * torch.rand(5, len(x), device=x.device, dtype=x.dtype) - 1
    angle, zoom = uniform[0] * math.radians(degrees), (1 + scale) ** uniform[1]
    return apply_affine(x, angle, zoom, uniform[2] * skew, shift * uniform[3:], padding_mode)


def apply_affine(
    x: Tensor, angle: Tensor, zoom: Tensor, shear: Tensor, shift: Tensor, padding_mode: str
) -> Tensor:
    """Apply a given affine transform to each image.

    Parameters
    ----------
    x : Tensor of shape (n, channels, height, width)
    angle : Tensor of shape (n,)
        The counterclockwise rotation, in radians.
    zoom : Tensor of shape (n,)
        The factor by which the content shrinks.
    shear : Tensor of shape (n,)
    shift : Tensor of shape (2, n)
        The horizontal and vertical translation, as fractions of the image size.
    padding_mode : str
        As in `torch.nn.functional.grid_sample`.
    """
    cos, sin = zoom * angle.cos(), zoom * angle.sin()
    shift_x, shift_y = 2 * shift  # the sampling grid spans [-1, 1]
    rows = [cos, shear * cos - sin, shift_x, sin, shear * sin + cos, shift_y]
    matrices = torch.stack(rows, dim=1).view(-1, 2, 3)
    grid = F.affine_grid(matrices, list(x.shape), align_corners=False)
    return F.grid_sample(x, grid, padding_mode=padding_mode, align_corners=False)
