"""Chapter 3: deep belief networks and Deep Hybrid Networks."""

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
    SearchSpace,
    TaskTraits,
    Widths,
    mark_inactive,
)
from dabias_core.catalog.thesis_parameters.common import (
    NETWORK_CLASSIFIER_DESCRIPTION,
    SGD_PRESET,
    NetworkClassifier,
)

FINE_TUNING_PARAMETERS = "epochs batch_size optimizer learning_rate momentum weight_decay anneal"


class DBN(Gradient):
    """A deep belief network: layer-wise pretraining, then fine-tuning or a classifier."""

    optimizer: Literal["adam", "sgd", "rmsprop", "cg"] = Field(  # type: ignore[assignment]
        "adam", description="Optimizer for fine-tuning; cg is nonlinear conjugate gradient."
    )
    hidden: Widths = Field(
        (400, 200, 200),
        min_length=1,
        max_length=3,
        description="Number of units in each hidden layer.",
    )
    depth: int = Field(
        3, ge=1, le=3, description="Number of hidden layers: the first entries of hidden."
    )
    classifier: NetworkClassifier = Field("finetune", description=NETWORK_CLASSIFIER_DESCRIPTION)
    first_layer_epochs: Epochs = Field(description="Pretraining epochs of the first layer.")
    upper_layer_epochs: Epochs = Field(description="Pretraining epochs of each later layer.")
    gibbs_steps: int = Field(
        1,
        ge=1,
        le=100,
        description="Number of Gibbs sampling steps, the k of contrastive divergence (CD-k).",
    )
    rbm_learning_rate: float = Field(
        0.1, gt=0, le=10, description="Learning rate of the restricted Boltzmann machines (RBMs)."
    )

    presets: ClassVar[Presets] = {
        "quick": {
            **SGD_PRESET,
            "learning_rate": 0.2,
            "batch_size": 64,
            "first_layer_epochs": EpochBudget(120_000),
            "upper_layer_epochs": EpochBudget(40_000),
            "epochs": EpochBudget(80_000),
        },
        "standard": {
            **SGD_PRESET,
            "learning_rate": 0.1,
            "batch_size": 64,
            "hidden": (500, 500, 2000),
            "first_layer_epochs": EpochBudget(1_000_000, max_epochs=400),
            "upper_layer_epochs": EpochBudget(200_000, max_epochs=100),
            "epochs": EpochBudget(200_000, max_epochs=100),
        },
        "thesis": {
            "hidden": (500, 500, 2000),
            "first_layer_epochs": 50,
            "upper_layer_epochs": 50,
            "gibbs_steps": 25,
            "epochs": 50,
            "batch_size": 1000,
            "optimizer": "cg",
        },
    }

    @property
    def layer_count(self) -> int:
        """The number of hidden layers."""
        return min(self.depth, len(self.hidden))

    @property
    def rbm_count(self) -> int:
        """The number of layers that are pretrained as RBMs."""
        return self.layer_count

    def find_inactive(self, task: TaskTraits) -> InactiveReasons:
        return (
            super().find_inactive(task)
            | mark_inactive("learning_rate anneal", self.optimizer == "cg", "optimizer is cg")
            | mark_inactive(
                FINE_TUNING_PARAMETERS,
                self.classifier != "finetune",
                f"classifier is {self.classifier}",
            )
            | mark_inactive("upper_layer_epochs", self.layer_count == 1, "there is only one layer")
            | mark_inactive(
                "gibbs_steps rbm_learning_rate", not self.rbm_count, "no layer is an RBM"
            )
        )


class LocalDBN(DBN):
    """A DBN whose first layer is locally connected."""

    patch: int = Field(
        7,
        ge=1,
        le=64,
        description="Side length in pixels of each first-layer unit's receptive field, s.",
    )


class SparseLayer(DBN):
    """A DBN whose first layer is pretrained as a sparse autoencoder."""

    sparsity_target: float = Field(
        0.1, gt=0, lt=1, description="Target mean activation of each hidden unit, gamma in (3.3)."
    )
    sparsity_weight: LossWeight = Field(
        3, description="Weight of the sparsity penalty, beta in (3.2)."
    )
    autoencoder_decay: float = Field(
        3e-3, ge=0, le=1, description="Weight decay of the first layer's autoencoder."
    )
    autoencoder_optimizer: Literal["adam", "lbfgs"] = Field(
        "adam",
        description="Optimizer of the sparse autoencoder; L-BFGS takes one full-batch step per "
        "epoch.",
    )

    presets: ClassVar[Presets] = {
        "thesis": {"autoencoder_optimizer": "lbfgs", "first_layer_epochs": 400}
    }
    search: ClassVar[SearchSpace] = {
        "sparsity_weight": 3,
        "sparsity_target": (0.05, 0.1, 0.15, 0.2),
    }

    @property
    def rbm_count(self) -> int:
        return self.layer_count - 1

    def find_inactive(self, task: TaskTraits) -> InactiveReasons:
        reasons = super().find_inactive(task)
        reasons.pop("anneal", None)  # the autoencoder's learning rate is annealed too
        return reasons


class SAE(SparseLayer):
    """A DBN whose layers are all pretrained as sparse autoencoders."""

    @property
    def rbm_count(self) -> int:
        return 0


class LocalSparseLayer(LocalDBN, SparseLayer):
    """A locally connected first layer, pretrained as a sparse autoencoder."""


# fmt: off
METHODS = [
    MethodInfo(
        "dhn", "DHN", "Deep Hybrid Network",
        "A sparse autoencoder under stacked RBMs, designed for robustness to unseen noise.",
        ".dhn:DHN", SparseLayer, Family.SPARSE, baseline="dbn",
    ),
    MethodInfo(
        "dbn", "DBN", "Deep Belief Network",
        "DHN's architecture, with every layer pretrained as a restricted Boltzmann machine.",
        ".dhn:DBN", DBN, Family.SPARSE, cite="hinton2006",
    ),
    MethodInfo(
        "sdhn", "sDHN", "Sparsely connected DHN",
        "DHN with a locally connected first layer.",
        ".dhn:LocalDHN", LocalSparseLayer, Family.SPARSE, baseline="sdbn",
        needs_images=True,
    ),
    MethodInfo(
        "sdbn", "sDBN", "Sparsely connected DBN",
        "A DBN with a locally connected first layer, so that local noise affects few units.",
        ".dhn:LocalDBN", LocalDBN, Family.SPARSE,
        baseline="dbn", needs_images=True, cite="tang2010",
    ),
    MethodInfo(
        "sae", "SAE", "Sparse autoencoders",
        "Every layer is pretrained as a sparse autoencoder.",
        ".dhn:SAE", SAE, Family.SPARSE, baseline="dbn",
    ),
]
# fmt: on
