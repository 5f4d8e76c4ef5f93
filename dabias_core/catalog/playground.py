"""Configs and result types of the playground: methods fitted on 2-D synthetic domains."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from dabias_core.catalog.array_record import ArrayRecord
from dabias_core.catalog.request import HashedRecord

SyntheticShape = Literal["clusters", "moons", "blobs", "curve"]
SYNTHETIC_SHAPES: dict[SyntheticShape, str] = {
    "moons": "Moons",
    "blobs": "Blobs",
    "clusters": "Thesis Figure 6.1",
    "curve": "Curve",
}
TRAIN_SAMPLE_COUNT = 150  # per domain; as many test samples are plotted
TEST_SAMPLE_COUNT = 2000  # per domain
# Decision regions are evaluated on a square grid, from -GRID_EXTENT to GRID_EXTENT on each axis.
GRID_EXTENT = 4.2
GRID_SIZE = 72

_SHALLOW_NETWORK = {
    "hidden": 32,
    "dropout": 0,
    "epochs": 50,
    "batch_size": 75,
    "optimizer": "adam",
    "learning_rate": 0.03,
    "momentum": 0,
}
_DEEP_NETWORK = _SHALLOW_NETWORK | {"learning_rate": 0.01}
_KERNEL_METHOD = {"components": 2, "landmarks": 100, "rank": 30}
# The playground's methods, each with overrides of its "quick" hyperparameters.
PLAYGROUND_HYPERPARAMETERS: dict[str, dict[str, Any]] = {
    "nn": _SHALLOW_NETWORK,
    "dann-mmd": _SHALLOW_NETWORK | {"mmd_weight": 10},
    "reversegrad": _DEEP_NETWORK | {"domain_weight": 1},
    "deep-coral": _DEEP_NETWORK | {"optimizer": "adamw", "epochs": 40},
    "fixmatch": _DEEP_NETWORK | {"optimizer": "adamw", "epochs": 40},
    "raw": {},
    "logistic": {},
    "kpca": _KERNEL_METHOD,
    "sca": _KERNEL_METHOD,
    "tca": _KERNEL_METHOD,
    "coral": {"classifier": "logistic", "ridge": 0.01},
    "reweighting": {},
    "label-shift": {},
}


class SyntheticDataset(HashedRecord):
    """A 2-D source and target. `shift`, `degrees` and `mix` change the target only."""

    shape: SyntheticShape = "moons"
    shift: float = Field(default=0, ge=0, le=2)  # translation along the first axis
    degrees: int = Field(default=0, ge=0, le=180)  # counterclockwise rotation
    mix: float = Field(default=0, ge=0, le=0.9)  # label shift: the fraction moved to class 0
    noise: float = Field(default=0.2, ge=0, le=1)  # standard deviation of added Gaussian noise


class PlaygroundConfig(HashedRecord):
    """Fit `method` on a dataset for a `PlaygroundResult` or, if it is None, get an `MmdResult`."""

    toy: SyntheticDataset = SyntheticDataset()
    method: str | None = None
    version: int = 2  # increase it whenever the same config would give other arrays


@dataclass(frozen=True, kw_only=True, eq=False)
class PlaygroundSamples(ArrayRecord):
    """The plotted test samples. Every `domains` axis is (source, target).

    Attributes
    ----------
    x : (domains, TRAIN_SAMPLE_COUNT, 2)
    y : (domains, TRAIN_SAMPLE_COUNT)
    """

    x: np.ndarray
    y: np.ndarray


@dataclass(frozen=True, kw_only=True, eq=False)
class PlaygroundResult(PlaygroundSamples):
    """A method's outputs at several points of its training. The last frame is the final model's.

    Attributes
    ----------
    fractions : (frames,)
        The completed fraction of the training.
    regions : (frames, GRID_SIZE, GRID_SIZE)
        The class predicted at each grid point, by the target's mapping.
    accuracy : (frames, domains)
        On `TEST_SAMPLE_COUNT` samples per domain.
    features : (frames, domains, TRAIN_SAMPLE_COUNT, 2)
        The features of `x` on their first two principal axes, scaled into [-1, 1].
    """

    fractions: np.ndarray
    regions: np.ndarray
    accuracy: np.ndarray
    features: np.ndarray

    @property
    def source_accuracy(self) -> float:
        """The final model's accuracy on the source."""
        return float(self.accuracy[-1, 0])

    @property
    def target_accuracy(self) -> float:
        """The final model's accuracy on the target."""
        return float(self.accuracy[-1, 1])


@dataclass(frozen=True, kw_only=True, eq=False)
class MmdResult(PlaygroundSamples):
    """The MMD permutation test between the two domains of `x`.

    Attributes
    ----------
    witness : (GRID_SIZE, GRID_SIZE)
        The witness function: the target's kernel mean embedding minus the source's.
    statistics : (1 + permutations,)
        The squared MMD of the observed split, then of each permutation.
    p_value
    """

    witness: np.ndarray
    statistics: np.ndarray
    p_value: float

    stored_keys: ClassVar = {"statistics": "gaps"}

    @property
    def squared_mmd(self) -> float:
        """The statistic of the observed split."""
        return float(self.statistics[0])

    @property
    def null_distribution(self) -> np.ndarray:
        """The statistics of the permutations."""
        return self.statistics[1:]
