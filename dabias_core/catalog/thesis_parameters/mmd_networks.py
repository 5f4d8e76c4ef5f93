"""Chapter 4: the Domain Adaptive Neural Network and its baselines."""

from typing import ClassVar

from pydantic import Field

from dabias_core.catalog.method_info import Family, MethodInfo
from dabias_core.catalog.parameters import (
    EpochBudget,
    Gradient,
    LossWeight,
    Presets,
    Proportion,
    SearchSpace,
    Width,
)
from dabias_core.catalog.thesis_parameters.common import SGD_PRESET, Alternating, Pretrained


class NN(Gradient):
    """A network with one hidden layer."""

    hidden: Width = Field(256, description="Number of hidden units.")
    dropout: Proportion = Field(0.5, description="Dropout probability of the hidden units.")
    weight_decay: float = Field(3e-4, ge=0, le=1, description="L2 penalty on the weights.")

    presets: ClassVar[Presets] = {
        "quick": {
            **SGD_PRESET,
            "learning_rate": 0.05,
            "epochs": EpochBudget(200_000, max_epochs=300),
        },
        "standard": {
            **SGD_PRESET,
            "learning_rate": 0.05,
            "epochs": EpochBudget(2_500_000, max_epochs=300),
        },
        "thesis": {
            "epochs": 900,
            "batch_size": 20,
            "optimizer": "sgd",
            "learning_rate": 0.02,
            "momentum": 0.05,
            "weight_decay": 3e-3,
        },
    }
    search: ClassVar[SearchSpace] = {"dropout": (0, 0.25, 0.5)}


class DaNN(Alternating, NN):
    """An NN with an MMD penalty on the hidden layer."""

    mmd_weight: LossWeight = Field(1, description="Weight of the squared MMD, gamma in (4.1).")

    presets: ClassVar[Presets] = {"thesis": {"mmd_weight": 100}}
    search: ClassVar[SearchSpace] = {"mmd_weight": 10}


class PretrainedNN(Pretrained, NN):
    """An NN initialized by a denoising autoencoder."""


class PretrainedDaNN(Pretrained, DaNN):
    """A DaNN initialized by a denoising autoencoder."""


# fmt: off
METHODS = [
    MethodInfo(
        "dann-mmd", "DaNN", "Domain Adaptive Neural Network",
        "Penalizes the MMD between source and target in the hidden layer.",
        ".dann:DaNN", DaNN, Family.MMD, baseline="nn", uses_target=True,
    ),
    MethodInfo(
        "nn", "NN", "Neural network",
        "DaNN's network with one hidden layer, without the MMD penalty.",
        ".dann:NN", NN, Family.MMD,
    ),
    MethodInfo(
        "dae-dann", "DAE+DaNN", "Pretrained DaNN",
        "DaNN, initialized by a denoising autoencoder trained on both domains.",
        ".dann:PretrainedDaNN", PretrainedDaNN, Family.MMD, baseline="dae-nn",
        uses_target=True,
    ),
    MethodInfo(
        "dae-nn", "DAE+NN", "Pretrained neural network",
        "The same denoising pretraining, without the MMD penalty.",
        ".dann:PretrainedNN", PretrainedNN, Family.MMD, baseline="nn",
        uses_target=True,
    ),
]
# fmt: on
