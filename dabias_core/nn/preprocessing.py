"""Modules that map raw samples to model inputs of shape (n, channels, height, width)."""

from collections.abc import Callable, Sequence
from math import prod
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from dabias_core.errors import DabiasError


def _convert_to_tensor(inputs: Any) -> Tensor:
    return inputs if isinstance(inputs, Tensor) else torch.from_numpy(np.array(inputs))


class Preprocessing(nn.Module):
    """The first module of a fitted model. `forward` maps raw samples to float32 model inputs."""

    def restore_units(self, x: Tensor) -> Tensor:
        """Map model inputs or reconstructions, (..., channels, height, width), to raw units."""
        return x


class TablePreprocessing(Preprocessing):
    """Standardizes and reorders a table's columns.

    Parameters
    ----------
    column_names : sequence of d str
        In the table's order.
    mean, std : ndarray of shape (d,)
        In the table's order. They are not buffers, so that they stay float64 when the module is
        cast: float32 cannot resolve a column of timestamps.
    model_order : ndarray of shape (d,)
        The table's column index for each model input.
    normalize_name : callable
        Maps a DataFrame's column label to its spelling in `column_names`.
    """

    def __init__(
        self,
        column_names: Sequence[str],
        mean: np.ndarray,
        std: np.ndarray,
        model_order: np.ndarray,
        normalize_name: Callable[[str], str] = str,
    ) -> None:
        super().__init__()
        self.column_names, self.normalize_name = list(column_names), normalize_name
        self.mean, self.std = torch.tensor(mean), torch.tensor(std)
        self.model_order = model_order

    def forward(self, inputs: pd.DataFrame | np.ndarray | Tensor) -> Tensor:
        """Map a DataFrame, or raw values (n, d) or (n, 1, 1, d), to model inputs (n, 1, 1, d)."""
        if isinstance(inputs, pd.DataFrame):
            inputs = self._select_columns(inputs)
        rows = _convert_to_tensor(inputs)
        if rows.ndim < 2 or prod(rows.shape[1:]) != len(self.column_names):
            raise DabiasError(
                f"The inputs have shape {tuple(rows.shape)}; the model takes "
                f"(n, {len(self.column_names)}), the columns "
                f"{shorten(', '.join(self.column_names), 200)}."
            )
        standardized = (rows.flatten(1) - self.mean.to(rows.device)) / self.std.to(rows.device)
        return standardized.float()[:, None, None, self.model_order]

    def _select_columns(self, table: pd.DataFrame) -> pd.DataFrame:
        table = table.rename(columns=lambda name: self.normalize_name(str(name)))
        if missing_names := [name for name in self.column_names if name not in table]:
            raise DabiasError(
                f"The DataFrame lacks the model's column {missing_names[0]!r}; add it."
            )
        return table[self.column_names].astype(float)

    def restore_units(self, x: Tensor) -> Tensor:
        """Map (..., d) standardized values to the table's column order and units."""
        return x[..., self.model_order.argsort()] * self.std.to(x.device) + self.mean.to(x.device)


class ImagePreprocessing(Preprocessing):
    """Converts uint8 images. Floating-point inputs count as preprocessed, and are only reshaped.

    Parameters
    ----------
    input_shape : tuple of int
        (channels, height, width) of one model input, or (1, 1, d) for an encoder's features.
    convert_images : callable
        Resizes or encodes uint8 images, (n, height, width) or (n, height, width, 3), to float32
        model inputs (n, *input_shape).
    """

    def __init__(
        self, input_shape: tuple[int, ...], convert_images: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        super().__init__()
        self.input_shape, self.convert_images = input_shape, convert_images

    def forward(self, inputs: np.ndarray | Tensor) -> Tensor:
        """Map uint8 images, channels first or last, or floats, to (n, *input_shape)."""
        x, shape = _convert_to_tensor(inputs), self.input_shape
        if x.dtype == torch.uint8 and x.ndim > 2:
            if x.ndim == 4 and x.shape[3] not in (1, 3):
                x = x.movedim(1, 3)  # from channels first
            images = x.squeeze(3) if x.ndim == 4 else x
            return torch.from_numpy(self.convert_images(images.numpy(force=True))).to(x.device)
        if x.shape[1:] not in (shape, (prod(shape),)):
            raise DabiasError(
                f"The inputs are {x.dtype} of shape {tuple(x.shape)}; the model takes floats of "
                f"shape (n, {', '.join(map(str, shape))}), or uint8 images if trained on images."
            )
        return x.float().reshape(-1, *shape)
