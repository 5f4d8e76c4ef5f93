"""Hyperparameters and presets that several of the thesis's chapters share."""

from typing import ClassVar, Literal

from pydantic import Field

from dabias_core.catalog.parameters import (
    EpochBudget,
    Epochs,
    Parameters,
    Presets,
    Proportion,
    SearchSpace,
)

NetworkClassifier = Literal["finetune", "1nn", "svm", "logistic"]
NETWORK_CLASSIFIER_DESCRIPTION = (
    "finetune trains the network with a softmax layer; the others fit a classifier on its frozen "
    "features: 1-nearest neighbor, linear SVM or logistic regression."
)

# Adam takes large steps on the weights of pixels that are rarely nonzero. That overwrites their
# pretrained values and makes a source-only network less robust, so chapters 3 and 4 use SGD.
SGD_PRESET = {"optimizer": "sgd", "momentum": 0.9}


class Pretrained(Parameters):
    """Layer-wise pretraining by denoising autoencoders."""

    pretraining_epochs: Epochs = Field(
        description="Pretraining epochs per layer, over the unlabeled samples."
    )
    corruption: Proportion = Field(
        0.3, description="Masking noise: fraction of the input values set to zero in pretraining."
    )

    presets: ClassVar[Presets] = {
        "quick": {
            "pretraining_epochs": EpochBudget(20_000, max_epochs=50, includes_unlabeled=True)
        },
        "standard": {
            "pretraining_epochs": EpochBudget(100_000, max_epochs=100, includes_unlabeled=True)
        },
        "thesis": {"pretraining_epochs": 100},
    }
    search: ClassVar[SearchSpace] = {"corruption": (0.1, 0.2, 0.3, 0.5)}


class Alternating(Parameters):
    """The schedule of a method with two losses."""

    schedule: Literal["joint", "alternating"] = Field(
        "joint",
        description="joint sums both losses in every step; alternating optimizes each in turn, "
        "once per epoch.",
    )

    presets: ClassVar[Presets] = {"thesis": {"schedule": "alternating"}}
