"""Chapter 5: multi-task autoencoders and their single-task baselines."""

from typing import ClassVar, Literal

from pydantic import Field

from dabias_core.catalog.method_info import Family, MethodInfo
from dabias_core.catalog.parameters import (
    EpochBudget,
    Epochs,
    Gradient,
    InactiveReasons,
    LossWeight,
    Presets,
    Proportion,
    SearchSpace,
    TaskTraits,
    Width,
    mark_inactive,
)
from dabias_core.catalog.thesis_parameters.common import (
    NETWORK_CLASSIFIER_DESCRIPTION,
    NetworkClassifier,
)


class AE(Gradient):
    """An autoencoder with one hidden layer, and a classifier on that layer."""

    hidden: Width = Field(500, description="Number of hidden units.")
    classifier: NetworkClassifier = Field("svm", description=NETWORK_CLASSIFIER_DESCRIPTION)
    standardise: bool = Field(
        False,
        description="Subtract the mean input and divide by the standard deviation before encoding.",
    )
    tuning_epochs: Epochs = Field(10, description="Fine-tuning epochs, if classifier is finetune.")
    weight_decay: float = Field(
        3e-4, ge=0, le=1, description="L2 penalty on the weights, eta in (5.6)."
    )

    presets: ClassVar[Presets] = {
        "quick": {"epochs": EpochBudget(120_000, max_epochs=100), "learning_rate": 3e-3},
        "standard": {"epochs": EpochBudget(1_200_000, max_epochs=100), "learning_rate": 3e-3},
        "thesis": {"epochs": 100, "batch_size": 10, "optimizer": "sgd", "learning_rate": 0.1},
    }

    def find_inactive(self, task: TaskTraits) -> InactiveReasons:
        return super().find_inactive(task) | mark_inactive(
            "tuning_epochs", self.classifier != "finetune", f"classifier is {self.classifier}"
        )


class CAE(AE):
    """A contractive autoencoder."""

    contraction: LossWeight = Field(
        0.1, description="Weight of the squared Frobenius norm of the encoder's Jacobian, lambda."
    )

    search: ClassVar[SearchSpace] = {"contraction": 10}


class DAE(AE):
    """A denoising autoencoder."""

    corruption: Proportion = Field(
        0.3, description="Masking noise: fraction of the input values set to zero."
    )

    search: ClassVar[SearchSpace] = {"corruption": (0.1, 0.2, 0.3, 0.5)}


class MTAE(AE):
    """A multi-task autoencoder, with one decoder per source."""

    pairing: Literal["original", "class"] = Field(
        "original",
        description="How samples are paired across sources: original pairs views of the same "
        "image where the sources share originals; class pairs random samples of the "
        "same class.",
    )

    presets: ClassVar[Presets] = {"thesis": {"learning_rate": 0.03}}

    def find_inactive(self, task: TaskTraits) -> InactiveReasons:
        return super().find_inactive(task) | mark_inactive(
            "pairing", not task.has_shared_originals, "the sources share no originals"
        )


class DMTAE(MTAE, DAE):
    """A denoising multi-task autoencoder."""


# fmt: off
METHODS = [
    MethodInfo(
        "mtae", "MTAE", "Multi-task Autoencoder",
        "Reconstructs each sample's counterpart in every source domain.",
        ".mtae:MTAE", MTAE, Family.AUTOENCODERS, baseline="ae", min_sources=2,
    ),
    MethodInfo(
        "ae", "AE", "Autoencoder",
        "Learns features by reconstructing each input.",
        ".mtae:AE", AE, Family.AUTOENCODERS,
    ),
    MethodInfo(
        "d-mtae", "D-MTAE", "Denoising Multi-task Autoencoder",
        "MTAE that reconstructs from inputs with masking noise.",
        ".mtae:DMTAE", DMTAE, Family.AUTOENCODERS, baseline="dae", min_sources=2,
    ),
    MethodInfo(
        "dae", "DAE", "Denoising autoencoder",
        "Reconstructs each input from a copy with masking noise.",
        ".mtae:DAE", DAE, Family.AUTOENCODERS, cite="vincent2008",
    ),
    MethodInfo(
        "cae", "CAE", "Contractive autoencoder",
        "An autoencoder that penalizes the norm of its encoder's Jacobian.",
        ".mtae:CAE", CAE, Family.AUTOENCODERS, baseline="ae", cite="rifai2011",
    ),
]
# fmt: on
